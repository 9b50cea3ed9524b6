"""Beside a device, too, the host's cores do it: the steps are too short and too many for a GPU."""

from hsilab.backends.symmetric.cpu import (
    eigenpairs,
    eigenvectors_above,
    inverse,
    inverse_factor,
    raised_eigenvalues,
)

__all__ = ["eigenpairs", "eigenvectors_above", "inverse", "inverse_factor", "raised_eigenvalues"]
