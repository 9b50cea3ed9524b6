"""The report: a page per study, drawn from results/metrics.csv."""
