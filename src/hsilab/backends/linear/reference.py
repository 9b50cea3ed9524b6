"""Linear operations in NumPy."""

import numpy as np

from hsilab.cube import Array


def sums(block: Array, origin: Array) -> tuple[Array, Array]:
    shifted = block - origin
    return shifted.sum(axis=0), shifted.T @ shifted


def project(block: Array, origin: Array, weights: Array, dtype: type) -> Array:
    return (block - origin) @ weights


def squared_norms(block: Array, origin: Array, weights: Array) -> Array:
    projected = project(block, origin, weights, np.float64)
    return np.einsum("ij,ij->i", projected, projected)
