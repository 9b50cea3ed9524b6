"""Linear operations in Numba."""

from hsilab.backends.linear.cpu_products import extremes, project, squared_lengths, squared_norms
from hsilab.backends.linear.cpu_sums import sums

__all__ = ["extremes", "project", "squared_lengths", "squared_norms", "sums"]
