"""Factorisations on the CPU. Their time goes to BLAS and to NumPy's vectorised functions."""

from hsilab.backends.factors.reference import descend, divided, hinge, largest, lasso, multiply

__all__ = ["descend", "divided", "hinge", "largest", "lasso", "multiply"]
