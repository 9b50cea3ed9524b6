"""Bands that were computed from other bands: copied, interpolated, resampled or denoised.

Such a band has no noise of its own, so it and its sources would pass for signal in a count.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from hsilab.algorithms.blocks import Pixels
from hsilab.algorithms.moments import INDEPENDENT, Moments, moments
from hsilab.backends import symmetric
from hsilab.typing import Array

_ROUNDING = 0.14
"""A bound on the variance that rounding adds, in squared steps of the stored values. It adds 1/12
to one value, and 1/8 to the average of two."""
_MOST_MATERIALS = 40


@dataclass(frozen=True)
class Measured:
    """The bands that were measured and not derived, and their moments."""

    moments: Moments
    bands: Array
    """Which of the good bands these are."""
    materials: int | None = None
    """If the cube was reduced to a few dimensions, how many of them stand above its noise."""


def measured(pixels: Pixels, least_noise: float = 0) -> Measured:
    """Leave out each band that the others predict to within the rounding of the stored values.

    `least_noise` is a lower bound on how much of a band's variance the others leave unexplained.
    If it is above the rounding, no band is derived, and the search is skipped.
    """
    found = moments(pixels)
    everything, variances = Measured(found, np.arange(pixels.bands)), np.diag(found.covariance)
    if found.count <= 1.1 * pixels.bands + 1 or not variances.any():
        return everything
    exact = 100 * INDEPENDENT * variances.mean()
    rounded = _ROUNDING * _value_spacing(pixels) ** 2
    # A fit of many bands to few pixels leaves less than the true noise.
    floor = max(exact, rounded * (1 - pixels.bands / found.count))
    if least_noise > floor:
        return everything
    # A dark band has little variance without being derived, so it gets a lower floor.
    floors = np.clip(variances / 100, exact, floor)
    kept = everything.bands
    suspects, precision = _predictable(pixels, kept, floors)
    if len(suspects) == 0:
        return everything
    are_all_predicted = len(suspects) >= 0.9 * pixels.bands
    # The measured ends of an interpolated run are predicted too, so remove its inner bands first.
    is_average = _variance_about_neighbours(found.covariance) < 2 * floors
    if len(averages := suspects[is_average[suspects]]):
        kept = np.setdiff1d(kept, averages)
        suspects, precision = _predictable(pixels, kept, floors)
    if len(suspects):  # Each pivot removes the band that the remaining ones predict best.
        _, order, count, _ = lapack.dpstrf(precision, tol=1 / floor)
        kept = np.setdiff1d(kept, suspects[order[:count] - 1])
    subset = Moments(found.count, found.mean[kept], found.covariance[np.ix_(kept, kept)])
    if len(kept) > _MOST_MATERIALS or not are_all_predicted:
        return Measured(subset, kept)
    # A few bands predict all others. If the weakest dimensions are a floor of noise, the cube was
    # denoised. Otherwise it is a scene without noise, and all its bands are kept.
    materials = above_flat_floor(np.linalg.eigvalsh(found.correlation)[::-1][: len(kept)], 10, 4)
    return everything if materials is None else Measured(subset, kept, materials)


def above_flat_floor(values: Array, drop: float, slope: float) -> int | None:
    """Count the eigenvalues, given largest first, that stand above a floor of noise, if any.

    A floor begins with a fall by the factor `drop`, and then falls by less than the factor `slope`
    in all.
    """
    for n in range(2, len(values) - 3):
        is_flat = values[n] < min(0.6 * slope * values[n + 3], slope * values[-1])
        if values[n - 1] > drop * values[n] and is_flat:
            return n
    return None


def _predictable(pixels: Pixels, bands: Array, floors: Array) -> tuple[Array, Array]:
    """Return those of `bands` that the rest predict, last first, and their inverse covariance."""
    covariance = moments(pixels).covariance[np.ix_(bands, bands)]
    covariance[np.diag_indices(len(bands))] += INDEPENDENT * covariance.diagonal().mean()
    precision = symmetric.on(pixels.backend).inverse(covariance)
    found = np.flatnonzero(np.abs(np.diag(precision)) * floors[bands] > 1)[::-1]
    return bands[found], precision[np.ix_(found, found)]


def _variance_about_neighbours(covariance: Array) -> Array:
    """Return the variance of each band about the mean of its two neighbours."""
    steps = np.diff(np.diff(covariance, 2, axis=0), 2, axis=1).diagonal() / 4
    return np.concatenate([[np.inf], steps, [np.inf]])[: len(covariance)]


def _value_spacing(pixels: Pixels) -> float:
    """Return the least step between values. For scaled integers, that is the scale factor."""
    if pixels.dtype.kind != "f":
        return 1
    steps = np.diff(np.unique(pixels.typical()))
    return float(steps.min()) if len(steps) else 0
