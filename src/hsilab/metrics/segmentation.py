"""How well regions agree with the true classes."""

import numpy as np
from numpy.typing import ArrayLike

from hsilab.errors import InputError
from hsilab.metrics.entries import paired
from hsilab.typing import Array


def majority_accuracy(labels: ArrayLike, classes: ArrayLike) -> float:
    """Return the share of the labelled pixels whose class is the commonest in their region.

    Parameters
    ----------
    labels, classes : arrays of whole numbers, of one shape
        Each pixel's region, and its true class. A pixel with 0 or less in either is left out.

    Returns
    -------
    float

    Examples
    --------
    >>> majority_accuracy([1, 1, 1, 2, 2], [4, 4, 5, 5, 0])
    0.75
    """
    counts, region, _ = _contingency(labels, classes)
    best = np.zeros(region.max() + 1)
    np.maximum.at(best, region, counts)
    return float(best.sum() / counts.sum())


def adjusted_rand(labels: ArrayLike, classes: ArrayLike) -> float:
    """Return the adjusted Rand index over the labelled pixels.

    It is (B − E) / (M − E). B counts the pairs of pixels that share both a region and a class, and
    E is the count that chance would give. M is the mean of the numbers of pairs that share a
    region and that share a class.

    Parameters
    ----------
    labels, classes : arrays
        As for `majority_accuracy`.

    Returns
    -------
    float
        1 for the same partition, and about 0 for a random one.

    References
    ----------
    Hubert, L. and Arabie, P. (1985). Comparing partitions. Journal of Classification 2, 193-218.
    doi:10.1007/BF01908075

    Examples
    --------
    >>> adjusted_rand([1, 1, 2, 2], [7, 7, 3, 3])
    1.0
    """
    counts, region, kind = _contingency(labels, classes)
    groups = (counts, np.bincount(region, counts), np.bincount(kind, counts), counts.sum())
    both, ours, theirs, every = (np.sum(sizes * (sizes - 1.0)) for sizes in groups)
    chance = ours * theirs / every if every else 0
    return float((both - chance) / most) if (most := (ours + theirs) / 2 - chance) else 1.0


def _contingency(labels: ArrayLike, classes: ArrayLike) -> tuple[Array, Array, Array]:
    """For each pair of a region and a class that occurs, return its count, region and class."""
    pairs = np.stack(paired(labels, classes))
    if not (np.isfinite(pairs) & (pairs == np.rint(pairs))).all():
        raise InputError("Labels and classes must be whole numbers.")
    pairs = pairs[:, (pairs > 0).all(axis=0)]
    if not pairs.size:
        raise InputError("No pixel has both a region and a class above 0.")
    region, kind = (np.unique(row, return_inverse=True)[1] for row in pairs)
    base = kind.max() + 1
    codes, counts = np.unique(region * base + kind, return_counts=True)
    return counts, codes // base, codes % base
