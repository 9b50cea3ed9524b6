if workflow.is_main_process:
    plan.write_study_plans(Path("results/plans"))


rule score:
    """Score a study's outputs against the truth; a new metric reruns no algorithm."""
    input:
        records=plan.study_records,
        plan="results/plans/{study}.json",
    output:
        "results/scores/{study}.csv",
    log:
        "results/logs/scores/{study}.log",
    localrule: True
    conda:
        "../../envs/conda.yaml"
    params:
        python=PYTHON,
        code=plan.scoring_code(),
    shell:
        "{params.python:q} -m hsilab.cli.steps score {input.plan:q} {output:q} >{log:q} 2>&1"


rule metrics:
    """Join the studies into one table, a row per job."""
    input:
        expand("results/scores/{study}.csv", study=plan.studies),
    output:
        report("results/metrics.csv", category="Measurements"),
    log:
        "results/logs/metrics.log",
    localrule: True
    conda:
        "../../envs/conda.yaml"
    params:
        python=PYTHON,
    shell:
        "{params.python:q} -m hsilab.cli.steps collect {output:q} {input:q} >{log:q} 2>&1"
