rule job:
    """One scene × algorithm × parameters × backend × device × threads × seed."""
    input:
        plan.job_scene,
    output:
        record="results/jobs/{job}.json",
        arrays="results/jobs/{job}.npz",
    log:
        "results/logs/jobs/{job}.log",
    conda:
        "../../envs/conda.yaml"
    threads: lambda wildcards: plan.job_cores(wildcards, workflow.cores)
    resources:
        gpu=plan.job_gpus,
        slurm_extra=plan.job_slurm_flags,
    params:
        python=PYTHON,
        command=plan.job_command,
        code=plan.job_code,
    shell:
        # A --threads in the command comes later, and wins.
        "{params.python:q} -m hsilab run --threads={threads} {params.command:q}"
        " --skip-missing --overwrite -o {output.record:q} >{log:q} 2>&1"
