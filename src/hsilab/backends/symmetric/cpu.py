"""Symmetric algebra on all threads. Small matrices go to LAPACK, which needs no compiling."""

import numpy as np

from hsilab.backends.symmetric import reference
from hsilab.backends.symmetric.cpu_cholesky import eliminate
from hsilab.backends.symmetric.cpu_eigen import EXACT, Tridiagonal
from hsilab.typing import Array

_SMALL = 80


def eigenpairs(matrix: Array, n: int) -> tuple[Array, Array]:
    if len(matrix) <= _SMALL:
        return reference.eigenpairs(matrix, n)
    return Tridiagonal(matrix).eigenpairs(n)


def eigenvectors_above(matrix: Array, floor: float) -> Array:
    if len(matrix) <= _SMALL:
        return reference.eigenvectors_above(matrix, floor)
    reduced = Tridiagonal(matrix)
    rough = reduced.eigenvalues(np.arange(len(matrix)), 0.1)
    return reduced.eigenpairs(max(1, int(np.count_nonzero(rough > 0.9 * floor))))[1]


def raised_eigenvalues(matrix: Array, vector: Array, ratio: float) -> tuple[Array, Array]:
    if len(matrix) <= _SMALL:
        return reference.raised_eigenvalues(matrix, vector, ratio)
    reduced, ranks = Tridiagonal(matrix, vector), np.arange(len(matrix))
    error = min(0.1, max(np.log(ratio) / 8, EXACT))
    raised, plain = (reduced.eigenvalues(ranks, error, side) for side in (True, False))
    close = ranks[np.abs(raised - ratio * plain) <= 3 * error * raised]
    raised[close], plain[close] = (reduced.eigenvalues(close, EXACT, s) for s in (True, False))
    return raised, plain


def inverse_factor(matrix: Array) -> Array:
    if len(matrix) <= _SMALL:
        return reference.inverse_factor(matrix)
    return eliminate(matrix, invert=False).T


def inverse(matrix: Array) -> Array:
    if len(matrix) > _SMALL:
        found = eliminate(matrix, invert=True)
        if np.isfinite(np.diag(found)).all():  # rounding can leave a singular matrix indefinite
            return found
    return reference.inverse(matrix)
