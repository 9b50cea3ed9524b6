"""Pixels that are like no other, such as those that a sensor or a download has corrupted.

One such pixel can be so far from the rest that it makes a principal axis of its own. A fit by
least squares then spends a whole material on it.
"""

import numpy as np

from hsilab.algorithms.blocks import Pixels
from hsilab.backends import linear
from hsilab.typing import Array

_LONE = 1 / 3
"""A pixel is lone above this leverage. Three pixels that are alike stay just below it."""


def leverages(pixels: Pixels, values: Array, axes: Array) -> Array:
    """Return the largest share that each pixel holds of the sum of squares along any direction.

    The directions are those within the span of `axes`, which are eigenvectors of the correlation
    matrix with the eigenvalues `values`.
    """
    ops, origin = linear.on(pixels.backend), np.zeros(pixels.bands)
    whitener = axes / np.sqrt(values * pixels.count)
    return pixels.map(lambda block: ops.squared_norms(block, origin, whitener))


def are_lone(leverages: Array, dimensions: int, count: int) -> Array:
    """Say which leverages, in this many dimensions of `count` pixels, are those of lone pixels."""
    mean = dimensions / count  # In a tiny cube, every pixel has a high leverage.
    return np.asarray(leverages > max(_LONE, 10 * mean))


def correlation_without(correlation: Array, count: int, spectra: Array) -> Array:
    """Return the correlation matrix of `count` pixels after these of them are taken out."""
    return (count * correlation - spectra.T @ spectra) / (count - len(spectra))
