"""Spectra that lie beyond every pixel, found from the facets of the cone that the pixels fill.

A pixel that lacks material k lies on facet k. So a scene can show its facets without holding one
pure pixel, and each spectrum is the ray in which all the other facets meet. Facet k is the row q
of a matrix that turns a pixel into its amounts, and it is found by two steps in turn:

- Its *tilt*. The pixels that fall outside the facet should hold the other materials in the same
  proportions as the whole scene. If they are rich in one, the facet cuts into that corner.
- Its *offset*. The low end of the amounts' histogram is fitted by a power law that starts at the
  facet, blurred by noise. The power allows for scenes in which the material is often absent, and
  for those in which it seldom is.

docs/unmixing.md gives the equations.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from hsilab.algorithms.archetypes import largest_simplex
from hsilab.typing import Array

_MOST_STRUCTURE = 0.08
"""The share of the residual that position may explain, if the mixing is to count as linear."""
_STEPS = 40
_PARALLEL, _STILL, _SETTLED = 0.03, 0.002, 0.12
"""Moves of a facet, in standard deviations of its amount. The rough fit must get below the first.
The fit to the edges stops below the second, and is accepted if it ends below the third."""

# The histogram's bins, and the true amounts that feed them, in standard deviations of the amount.
_BIN = 1 / 16
_OBSERVED = np.arange(-32, 25) * _BIN
# The first true bins are narrow, because a material that is often absent piles up at zero.
_TRUE_ENDS = np.r_[1 / 16, 1 / 4, 1 / 2, 1:32, 32:65:2] * _BIN
_TRUE_WIDTHS = np.diff(_TRUE_ENDS, prepend=0)
_TRUE = _TRUE_ENDS - _TRUE_WIDTHS / 2
_BINNING = _BIN**2 / 6 + _TRUE_WIDTHS[:, None] ** 2 / 12
"""The variance that the two kinds of bin add to the noise."""
_TREND = np.array([np.ones_like(_TRUE), _TRUE, np.minimum(_TRUE, 2) ** 2])
_OUTLIERS = 3e-5
"""The share of the pixels that may fall in any bin for other reasons."""


class _Noise(NamedTuple):
    """The noise in points that have n coordinates."""

    root: Array
    """(n, n). The noise is this matrix times a standard normal vector."""
    uncertainty: float
    """The standard error of the logarithm of its size."""

    def across(self, facets: Array) -> Array:
        """Return the standard deviation of the noise in each facet's amount."""
        return np.asarray(np.linalg.norm(facets @ self.root, axis=1))


def is_linear(points: Array, n: int) -> bool:
    """Say whether a scene is close enough to a linear mixture of n materials to trust its facets.

    If it is, then what n principal axes leave of a pixel is noise, and cannot be predicted from
    the pixel's position. Further materials, and mixing that is not linear, make it predictable.

    Parameters
    ----------
    points : (m, d) array
        A sample on the principal axes, each times the root of how many pixels it stands for.
    n : int
        The number of materials.
    """
    leading, residual = points[:, : min(n, 8)], points[:, n : n + 2]
    leading = leading / np.linalg.norm(leading, axis=0).clip(1e-100)
    first, second = np.triu_indices(leading.shape[1])
    products = leading[:, first] * leading[:, second]
    products /= np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-100)
    overlap = products.T @ residual
    explained = np.sum(overlap * np.linalg.lstsq(products.T @ products, overlap)[0])
    by_chance = len(first) / len(points)
    return bool(explained <= (_MOST_STRUCTURE + by_chance) * np.sum(residual**2))


def reach_beyond(archetypes: Array, points: Array, axes: Array, floor: Array) -> Array:
    """Return the archetypes, with each replaced by its corner of the cone where that is better.

    Parameters
    ----------
    archetypes : (n, bands) array
        Averages of the purest pixels.
    points : (m, n) array
        An even sample of the pixels, on the axes.
    axes : (bands, n) array
        The leading principal axes.
    floor : array
        The variances of the noise along the next few axes, with the largest first.
    """
    inner = archetypes @ axes
    # White noise is as large along the leading axes as along the next. Other noise may not be.
    uncertainty = np.clip(np.log(floor[0] / floor[-1]), 0.05, 0.3) if len(floor) > 1 else 0.3
    noise = _Noise(np.sqrt(floor[0]) * np.eye(len(inner)), uncertainty)
    fitted = _facets(*_flattened(points, noise), inner) if np.linalg.cond(inner) < 1e6 else None
    if fitted is None:
        return archetypes
    # Scale the corners so that each pixel's amounts sum to one, as nearly as its lighting allows.
    amounts = points @ fitted.T
    scales = np.linalg.lstsq(amounts, np.ones(len(points)))[0]
    if scales.min() <= 0:
        return archetypes
    facets = fitted * scales[:, None] / np.mean(amounts @ scales)
    corners = np.linalg.inv(facets).T @ axes.T
    order = linear_sum_assignment(inner @ facets.T, maximize=True)[1]
    facets, corners = facets[order], corners[order]

    # How far each archetype is inside the facets that meet at its corner, in units of the noise.
    depths = inner @ facets.T / noise.across(facets) * (1 - np.eye(len(inner)))
    gaps = np.sqrt(np.mean(depths**2, axis=1))
    # Noise alone puts 0.1% of the pixels on a facet more than 3 units outside it.
    inner_facets = np.linalg.inv(inner).T
    outside = points @ inner_facets.T < -3 * noise.across(inner_facets)
    falls_short = (outside.mean(axis=0).max() > 0.003) & (depths.sum(axis=1) > 0)
    is_possible = corners.min(axis=1) > -0.1 * corners.max(axis=1)  # Light is not negative.
    # If a corner narrowly misses a cluster of pure pixels, it is the corner that is wrong.
    is_pure = _is_cluster(inner, points, floor[0]) & (gaps > 0.5) & (gaps < 5)
    is_better = is_possible & ~is_pure & ((gaps < 2) | falls_short)
    return np.where(is_better[:, None], corners, archetypes)


def _flattened(points: Array, noise: _Noise) -> tuple[Array, _Noise]:
    """Return the points and their noise, without most of the noise that even lighting reveals.

    Under even lighting the amounts sum to one, so the pixels lie in a plane. What lifts a pixel
    off that plane can only be noise. A tenth of it is left, so that no amount is free of noise.
    """
    variances, directions = np.linalg.eigh(np.cov(points.T))
    normal, mean = directions[:, 0], points.mean(axis=0)
    if variances[0] > 1.5 * noise.across(normal[None])[0] ** 2:
        return points, noise
    # Uneven lighting leaves pixels in a plane only if it is near the origin. Such a plane is thin
    # because the spectra are nearly dependent, and its thickness may be more than noise.
    if noise.uncertainty > 0.1 and (normal @ mean) ** 2 < 5**2 * variances[0]:
        return points, noise
    squeeze = np.eye(len(mean)) - 0.9 * np.outer(normal, normal)
    return mean + (points - mean) @ squeeze, noise._replace(root=squeeze @ noise.root)


def _is_cluster(spectra: Array, points: Array, variance: float) -> Array:
    """Say for each spectrum whether far more pixels are within the noise of it than just beyond."""
    along = points @ (spectra / np.linalg.norm(spectra, axis=1, keepdims=True)).T
    squared_distances = np.vecdot(points, points)[:, None] - along**2
    squared_radius = 1.5**2 * (len(spectra) - 1) * variance
    near = np.mean(squared_distances < squared_radius, axis=0)
    beyond = np.mean(squared_distances < 2**2 * squared_radius, axis=0) - near
    return np.asarray(near > 2 * beyond + 0.005)


def _facets(points: Array, noise: _Noise, archetypes: Array) -> Array | None:
    """Return the facets, or None if they do not settle."""
    for corners in (points[largest_simplex(points)], archetypes):
        rough = _settle(points, np.linalg.pinv(corners).T, noise, None)
        if rough is not None and (facets := _settle(points, rough, noise, 1)) is not None:
            # With little noise, an edge is sharper than a bin. Look closer, if pixels allow.
            blur = noise.across(facets) / (points @ facets.T).std(axis=0)
            zoom = np.clip(blur / _BIN, min(1, 250 * len(facets) / len(points)), 1)
            closer = _settle(points, facets, noise, zoom) if zoom.min() < 0.5 else None
            return facets if closer is None else closer
    return None


def _settle(
    points: Array, facets: Array, noise: _Noise, zoom: Array | float | None
) -> Array | None:
    """Tilt and shift the facets until they stop moving. Return None if they do not.

    Amounts are measured in their standard deviations times `zoom`. A histogram shows no edge until
    its facet is nearly parallel to it, so if `zoom` is None, 5% of the pixels are left outside.
    """
    columns, mean = np.ascontiguousarray(points.T), points.mean(axis=0)
    correlation = columns @ points / len(points)
    covariance, edges = correlation - np.outer(mean, mean), None
    for _ in range(_STEPS):
        if (facets @ mean).min() <= 0 or np.linalg.cond(facets) > 1e8:
            return None
        facets = facets / (facets @ mean)[:, None]
        spreads = np.sqrt(np.vecdot(facets @ covariance, facets).clip(1e-12))
        spreads *= 1 if zoom is None else zoom
        amounts = (facets / spreads[:, None]) @ columns
        normals = facets @ noise.root / noise.across(facets)[:, None]
        blur = noise.across(facets) / spreads
        if zoom is None:
            offsets, softness = np.quantile(amounts[:, ::4], 0.05, axis=1), np.maximum(blur, 0.15)
        else:
            steps, edges = 1 if edges else 4, edges or _Edges(blur, noise.uncertainty)
            offsets, blur = edges.update(amounts, blur, steps)
            softness = np.maximum(blur, 0.05)

        # A smooth measure of being outside each facet, and its mean slope.
        signs = np.tanh((offsets[:, None] - amounts) / (1.2 * softness[:, None]))
        density = (1 - np.vecdot(signs, signs) / len(points)) / (2.4 * softness * spreads) + 1e-9
        contents = (signs @ points / len(points) + mean) @ facets.T / 2
        # The noise that pushes a pixel out of one facet changes its other amounts too. Stein's
        # lemma gives that change, which is taken off.
        blurs = normals * (blur * spreads)[:, None]
        contents += blurs @ blurs.T * density[:, None]
        products = facets @ correlation @ facets.T
        tilts = 0.7 * _balancing_tilts(contents, products) / density[:, None]
        moves = np.sqrt(np.vecdot(tilts @ products, tilts).clip(0)) / spreads
        tilts /= np.maximum(1, moves / 0.25)[:, None]
        facets = facets + (tilts - (offsets * spreads / len(facets))[:, None]) @ facets
        if (moved := max(moves.max(), np.abs(offsets).max())) < (_STILL if edges else _PARALLEL):
            return facets
    return facets if edges and moved < _SETTLED else None


def _balancing_tilts(contents: Array, products: Array) -> Array:
    """Return Newton's step towards equal `contents` within each row, the diagonal aside.

    Row k is the t that maximises t·contents[k] − ½·t·products·t, where tₖ = 0 and Σt = 0.
    """
    n = len(contents)
    systems = np.zeros((n, n + 2, n + 2))
    systems[:, :n, :n] = products
    systems[:, n, :n] = systems[:, :n, n] = 1
    systems[:, n + 1, :n] = systems[:, :n, n + 1] = np.eye(n)
    return np.linalg.solve(systems, np.pad(contents, ((0, 0), (0, 2)))[..., None])[:, :n, 0]


class _Edges:
    """A model of the low end of each material's histogram, fitted by Fisher scoring.

    The true amount a has the density a^(α − 1)·exp(c₀ + c₁a + c₂a²), and is seen with an offset
    and Gaussian noise σ. Each row of parameters holds the offset, log σ, log α and the three c.
    """

    def __init__(self, blur: Array, uncertainty: float) -> None:
        self._precision = [1, 1 / uncertainty**2, 0, 0.1, 0.3, 1]
        self._parameters = np.tile([0, 0, 0, -0.3, -0.7, 0], (len(blur), 1))
        self._parameters[:, 1] = np.log(blur)
        self._doubt = 2.0
        """Extra variance in the prior of log α. It fades, and lets α leave its start."""

    def update(self, amounts: Array, blur: Array, steps: int) -> tuple[Array, Array]:
        """Return how far the caller must move each facet towards its edge, and each σ."""
        histograms, found = _histograms(amounts), self._parameters
        likely = np.zeros_like(found)
        likely[:, 1] = np.log(blur)
        for _ in range(steps):
            # The priors keep σ near the scene's noise, and α near 1 unless the data insist.
            precision = np.tile(self._precision, (len(found), 1))
            precision[:, 2] = 1 / (0.1**2 + np.mean(found[:, 2] ** 2) + self._doubt)
            self._doubt *= 0.6
            precision /= amounts.shape[1]
            expected, slopes = self._expected()
            information = (slopes / expected[:, None]) @ slopes.mT
            information += precision[:, None] * np.eye(6)
            score = np.vecdot(slopes, (histograms / expected - 1)[:, None])
            score -= precision * (found - likely)
            step = np.linalg.solve(information, score[..., None])[..., 0]
            excess = np.abs(step) / [0.2, 0.4, 0.4, 1, 1, 1]
            found += step / np.maximum(1, excess.max(axis=1, keepdims=True))
            found[:, 2] = np.minimum(found[:, 2], 3)
        offsets = 0.6 * found[:, 0]  # A whole move can overshoot, and swing to and fro for ever.
        found[:, 0] -= offsets
        return offsets, np.exp(found[:, 1])

    def _expected(self) -> tuple[Array, Array]:
        """Return the (n, bins) expected histograms, and their (n, 6, bins) derivatives."""
        offset, (sigma, alpha) = self._parameters[:, :1], np.exp(self._parameters.T[1:3, :, None])
        trend, below = np.exp(self._parameters[:, 3:] @ _TREND), _TRUE_ENDS**alpha
        mass = np.diff(below, prepend=0) * trend
        mass_slope = np.diff(below * alpha * np.log(_TRUE_ENDS), prepend=0) * trend
        width = np.sqrt(sigma[..., None] ** 2 + _BINNING)
        gaps = (_OBSERVED - _TRUE[:, None] - offset[..., None]) / width
        kernel = np.exp(-np.minimum(gaps**2, 60) / 2) * (_BIN / np.sqrt(2 * np.pi) / width)
        mass = mass[:, None]
        by_offset = mass @ (kernel * gaps / width)
        by_sigma = mass @ (kernel * (gaps**2 - 1) * (sigma[..., None] / width) ** 2)
        by_trend = (mass * _TREND) @ kernel
        slopes = np.hstack([by_offset, by_sigma, mass_slope[:, None] @ kernel, by_trend])
        return by_trend[:, 0] + _OUTLIERS, slopes


def _histograms(amounts: Array) -> Array:
    """Return the share of each row in each bin. A value is split between its two nearest bins."""
    (n, count), size = amounts.shape, len(_OBSERVED) + 3  # The spare bins take what is outside.
    places = np.clip((amounts - _OBSERVED[0]) / _BIN + 1, 0, size - 2)
    places = (places + size * np.arange(n)[:, None]).ravel()
    lower = places.astype(np.intp)
    upper_parts = np.bincount(lower, places - lower, n * size)
    totals = np.bincount(lower, minlength=n * size) - upper_parts + np.roll(upper_parts, 1)
    return totals.reshape(n, size)[:, 1:-2] / count
