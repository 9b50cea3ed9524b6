# hsilab reproduce --profile slurm --default-resources slurm_partition=NAME slurm_account=NAME
executor: slurm
jobs: 50
cores: 16 # what a timed job asks for
local-cores: 2
latency-wait: 30
set-resources:
  job:
    mem_mb: 8000
    runtime: 60
