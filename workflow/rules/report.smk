rule page:
    """Run a notebook through papermill; it also writes results/figures and results/tables."""
    input:
        plan.other_machines(),
        metrics="results/metrics.csv",
        notebook=plan.page_notebook,
    output:
        report("results/report/{page}.html", category="Report"),
    log:
        "results/logs/report/{page}.log",
    localrule: True
    conda:
        "../../envs/conda.yaml"
    params:
        python=PYTHON,
        inputs=plan.report_inputs,
        code=plan.report_code(),
    shell:
        "{params.python:q} -m hsilab.cli.steps report {input.notebook:q} {output:q}"
        " {params.inputs:q} >{log:q} 2>&1"
