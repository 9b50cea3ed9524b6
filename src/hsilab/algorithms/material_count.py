"""How many materials `unmix` looks for when it is not told.

`vd` and `hysime` count every component that is not noise. In a real scene, most of those are ways
in which a few materials vary. This count tries to leave them out.
"""

import numpy as np

from hsilab.algorithms import lone_pixels
from hsilab.algorithms.blocks import Pixels
from hsilab.algorithms.components import eigensolver
from hsilab.algorithms.derived_bands import above_flat_floor, measured
from hsilab.algorithms.moments import moments, rank
from hsilab.typing import Array

_MOST_COUNTED = 20
_EXAMINED = _MOST_COUNTED + 8
_FAINTEST = 0.015
"""The least singular value that counts as a material in any scene, as a share of the first."""
_CLIFF = 3
"""A fainter singular value counts too, if it is this many times the one two places after it."""
_SKEWED = 7
"""`_skewness` is near 1 for symmetric scores, and a few times that if they come in patches."""


def count_materials(pixels: Pixels) -> int:
    """Count the eigenvalues that are too large to come from noise or from materials that vary."""
    solve, own = eigensolver(pixels), measured(pixels)
    if own.materials:
        return own.materials
    values, axes = solve(moments(pixels).correlation, min(_EXAMINED, pixels.bands))
    own_values, wanted = values, min(_EXAMINED, len(own.bands))
    if len(own.bands) < pixels.bands:
        own_values = solve(own.moments.correlation, wanted)[0]
    if rank(own_values) < wanted:
        return rank(own_values)
    kept = rank(values)
    leverages = lone_pixels.leverages(pixels, values[:kept], axes[:, :kept])
    if len(lone := np.flatnonzero(lone_pixels.are_lone(leverages, kept, pixels.count))):
        spectra, whole = pixels.take(lone), moments(pixels).correlation
        rest = lone_pixels.correlation_without(whole, pixels.count, spectra)
        axes = solve(rest, len(values))[1]
        own_values = solve(rest[np.ix_(own.bands, own.bands)], wanted)[0]

    strong, floor = _count_strong(own_values), _count_above_floor(own_values)
    if floor <= strong:
        return min(floor or strong, _MOST_COUNTED)
    # Between the two lie faint materials, whose amounts are skewed, and then the ways in which
    # the materials vary, which are symmetric.
    even = np.linspace(0, pixels.count - 1, min(pixels.count, 3000)).astype(int)
    scores, count = pixels.take(np.setdiff1d(even, lone)) @ axes[:, :floor], strong
    while count < floor - 1 and _skewness(scores[:, count:]) > _SKEWED:
        count += 1
    return min(floor if count == floor - 1 else count, _MOST_COUNTED)


def _count_strong(values: Array) -> int:
    """Count the eigenvalues that are materials whatever their scores look like."""
    # With many bands, the last eigenvalue is noise, and coloured noise has larger ones too.
    noise = 8 * values[-1] if len(values) > _MOST_COUNTED else 0
    count = max(1, int(np.sum(values > max(_FAINTEST**2 * values[0], noise))))
    # Variation fades slowly from one eigenvalue to the next. Similar materials end in a cliff.
    while count + 2 < len(values) and values[count] > max(_CLIFF**2 * values[count + 2], noise):
        count += 1
    return count


def _count_above_floor(values: Array) -> int:
    """Count the eigenvalues above a flat floor of noise. Return 0 if there is no such floor."""
    # A gentle step down to the floor could be chance, unless a long floor follows it.
    if (gentle := above_flat_floor(values, 1.2, 2)) and gentle <= len(values) / 2:
        return gentle
    return above_flat_floor(values, 2, 2) or 0


def _skewness(scores: Array) -> float:
    """Return the mean square of the scores' third moments, each over its standard error."""
    scores = scores - scores.mean(axis=0)
    scores /= scores.std(axis=0) + 1e-100
    pairs = (scores[:, :, None] * scores[:, None]).reshape(len(scores), -1)
    return float(np.mean((pairs.T @ scores) ** 2 / (pairs.T**2 @ scores**2 + 1e-100)))
