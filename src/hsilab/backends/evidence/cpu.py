"""Scores on the CPU. They take so little of a call's time that NumPy's are fast enough."""

from hsilab.backends.evidence.reference import (
    join,
    log_lengths,
    place_for,
    sample,
    sampler,
    soft_maximum,
)

__all__ = ["join", "log_lengths", "place_for", "sample", "sampler", "soft_maximum"]
