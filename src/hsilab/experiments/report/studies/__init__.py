"""A module per study: its tables and figures, and `claims`, the verdicts on its paper."""
