"""Linear operations in NumPy."""

import numpy as np

from hsilab.typing import Array

_LEADERS = 256


def sums(block: Array, origin: Array, exact: bool = True) -> tuple[Array, Array]:
    shifted = block - origin
    return shifted.sum(axis=0), shifted.T @ shifted


def project(block: Array, origin: Array, weights: Array, dtype: type, exact: bool = True) -> Array:
    return (block - origin) @ weights


def project_each(block: Array, weights: Array, kinds: Array) -> Array:
    out = np.empty((len(block), weights.shape[2]), np.float32)
    for kind in np.unique(kinds):
        rows = np.flatnonzero(kinds == kind)
        out[rows] = block[rows] @ weights[kind]
    return out


def squared_norms(block: Array, origin: Array, weights: Array, dtype: type = np.float64) -> Array:
    return squared_lengths(project(block, origin, weights, np.float64))


def squared_lengths(block: Array) -> Array:
    return np.einsum("ij,ij->i", block, block)


def subtract(values: Array, less: Array) -> Array:
    return np.subtract(values, less, out=less)


def leaders(values: Array) -> tuple[Array, Array, float]:
    """Estimate from a sample the bound that a few values exceed, and return those."""
    step = max(1, len(values) // 8192)
    sample, wanted = values[::step], min(_LEADERS, 8 + len(values) // 200)
    place = -min(len(sample), 1 + wanted // step)
    bound = np.partition(sample, place)[place]
    above = np.flatnonzero(values > bound)
    if len(above) > 4 * _LEADERS:
        above = above[np.argsort(-values[above], kind="stable")[: 4 * _LEADERS]]
        bound = values[above[-1]]
    rows = np.sort(above) if len(above) else values.argmax(0, keepdims=True)
    return rows, values[rows], float(bound)


def extremes(block: Array, weights: Array, offsets: Array, relative: bool) -> tuple[Array, Array]:
    values = weights.T @ block.T + offsets[:, None]
    if relative:
        values = values / np.where(values[-1] > 0, values[-1], np.inf)
    values = np.abs(values)
    return values.max(axis=1), values.argmax(axis=1)
