# For Snakemake's --report and --lint. Jobs run on the interpreter that started the workflow.
channels: [conda-forge]
dependencies: [python>=3.11]
