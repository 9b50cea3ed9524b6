"""The blind unmixing that hsilab recommends."""

import logging

import numpy as np

from hsilab.algorithms import abundances, checks, facets, registry
from hsilab.algorithms.archetypes import Sample, averaging_weights
from hsilab.algorithms.blocks import Pixels, prepared
from hsilab.algorithms.components import eigensolver
from hsilab.algorithms.derived_bands import above_flat_floor, measured
from hsilab.algorithms.extraction import too_many
from hsilab.algorithms.moments import moments, rank
from hsilab.algorithms.osp import orthogonal_picks
from hsilab.algorithms.results import Unmixing
from hsilab.backends import Crossover, linear
from hsilab.cube import CubeLike
from hsilab.pixels.stages import stage
from hsilab.typing import Array

_SPARE_DIMENSIONS = 8
_MOST_COUNTED = 20
_FAINTEST = 0.015
"""The least singular value that counts as a material in any scene, as a share of the first."""
_SKEWED = 4
"""`_skewness` is near 1 for symmetric scores."""
_FACET_PIXELS = 12_000
_LEAST_FACET_PIXELS = 100
"""With fewer pixels than this for each material, the facets are too uncertain to use."""
_log = logging.getLogger("hsilab")


@registry.algorithm(
    "unmix",
    "unmixing",
    "Cutler 1994",
    cost=registry.moments_and_projection,
    gpu_from=Crossover(pixels=1000),
)
def unmix(
    cube: CubeLike, n: int | None = None, seed: int = 0, *, backend: str = "auto", device: int = 0
) -> Unmixing:
    """Find a cube's materials and each pixel's share of them.

    This is hsilab's own method, which docs/unmixing.md describes. The references describe only
    its parts.

    Each pixel y is fitted as s·Eᵀa, with a scale s ≥ 0 and shares a ≥ 0 that sum to one. Each
    spectrum, a row of E, starts as an average of the purest pixels of its material, found by
    archetypal analysis. If the scene is a linear mixture whose pixels spill outside those
    averages, no pixel is pure. The facets of the cone that the pixels fill are then fitted, and
    the spectra are its corners.

    Parameters
    ----------
    cube : Cube or (rows, cols, bands) array
    n : int, optional
        How many materials to find. By default they are counted from the eigenvalues, without
        the bands that were computed from other bands. The count is logged and returned.
    seed : int
        The seed that draws the sample and the starting points.
    backend : {"auto", "numpy", "numba", "cupy", "opencl"}
        Where to compute.
    device : int
        Which of the backend's devices to use.

    Returns
    -------
    Unmixing
        The spectra are in the cube's units, with the most abundant first. An abundance is the
        share of the pixel's area that a material would cover if it were as bright as its
        spectrum. `scale` is the remaining brightness, from slope and shade.

    References
    ----------
    Cutler, A. and Breiman, L. (1994). Archetypal analysis. Technometrics 36(4), 338-347.
    doi:10.1080/00401706.1994.10485840

    Lawson, C. L. and Hanson, R. J. (1974). Solving Least Squares Problems. Prentice-Hall.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> cube = rng.dirichlet([0.2] * 3, (10, 10)) @ rng.random((3, 30))
    >>> result = unmix(cube, backend="numpy")
    >>> result.count, result.abundances.shape
    (3, (10, 10, 3))
    """
    rng = checks.random(seed)
    with prepared(cube, unmix, backend, device) as pixels:
        wanted = (_MOST_COUNTED if n is None else checks.whole("n", n, 1)) + _SPARE_DIMENSIONS
        values, axes = eigensolver(pixels)(moments(pixels).correlation, min(wanted, pixels.bands))
        count = None
        if n is None:
            n = count = _count_materials(pixels, values, axes)
            _log.info("unmix chose %d materials; give n to change that.", n)
        if n > rank(values):
            raise too_many(n, rank(values))
        kept = min(n + _SPARE_DIMENSIONS, rank(values))
        with stage("extract"):
            spectra = pixels.all_bands(_spectra(pixels, n, values, axes[:, :kept], rng))
        shares, scale = abundances.shares_and_scale(abundances.estimate(pixels, spectra, "nnls"))
        return Unmixing(spectra, shares, scale, count)


def _count_materials(pixels: Pixels, values: Array, axes: Array) -> int:
    """Count the eigenvalues that are too large to come from noise or from materials that vary."""
    own, own_values = measured(pixels), values
    if own.materials:
        return own.materials
    if len(own.bands) < pixels.bands:
        wanted = min(len(values), len(own.bands))
        own_values = eigensolver(pixels)(own.moments.correlation, wanted)[0]
    if rank(own_values) < len(own_values):
        return rank(own_values)
    # With many bands, the last eigenvalue is noise, and coloured noise has larger ones too.
    noise = 8 * own_values[-1] if len(own_values) > _MOST_COUNTED else 0
    strong = max(1, int(np.sum(own_values > max(_FAINTEST**2 * own_values[0], noise))))
    # A gentle step down to the floor could be chance, unless a long floor follows it.
    floor = above_flat_floor(own_values, 2, 2) or 0
    if (gentle := above_flat_floor(own_values, 1.2, 2)) and gentle <= len(own_values) / 2:
        floor = gentle
    if floor <= strong:
        return min(floor or strong, _MOST_COUNTED)
    # Between the two lie faint materials, whose amounts are skewed, and then the ways in which
    # the materials vary, which are symmetric.
    even = np.linspace(0, pixels.count - 1, min(pixels.count, 3000)).astype(int)
    scores, count = pixels.take(even) @ axes[:, :floor], strong
    while count < floor - 1 and _skewness(scores[:, count:]) > _SKEWED:
        count += 1
    return min(floor if count == floor - 1 else count, _MOST_COUNTED)


def _skewness(scores: Array) -> float:
    """Return the mean square of the scores' third moments, each over its standard error."""
    scores = scores - scores.mean(axis=0)
    scores /= scores.std(axis=0) + 1e-100
    pairs = (scores[:, :, None] * scores[:, None]).reshape(len(scores), -1)
    return float(np.mean((pairs.T @ scores) ** 2 / (pairs.T**2 @ scores**2 + 1e-100)))


def _spectra(pixels: Pixels, n: int, values: Array, axes: Array, rng: np.random.Generator) -> Array:
    """Return the materials' spectra over the good bands, with the most abundant first."""
    indices, multiplicity, few, few_multiplicity = _samples(pixels, n, values, axes, rng)
    drawn = pixels.take(indices)
    lengths = np.maximum(np.linalg.norm(drawn, axis=1), 1e-12 * np.sqrt(values[0]))
    directions = drawn @ axes / lengths[:, None]
    brightness = lengths / lengths.mean()
    large = Sample(pixels.backend, directions, brightness, multiplicity)
    small = Sample(pixels.backend, directions[few], brightness[few], few_multiplicity)
    weights = averaging_weights(small, large, n, rng) / lengths
    weights /= weights.sum(axis=1, keepdims=True)
    spectra = weights @ drawn
    # What lies outside the leading axes is noise, unless many pixels agree on it.
    spectra -= np.square(weights).sum(axis=1, keepdims=True) * (spectra - spectra @ axes @ axes.T)

    scaled = directions * (brightness * np.sqrt(multiplicity))[:, None]
    if n > 1 and pixels.count >= _LEAST_FACET_PIXELS * n and facets.is_linear(scaled, n):
        uniform = np.sort(rng.choice(pixels.count, min(pixels.count, _FACET_PIXELS), replace=False))
        parts = np.array_split(uniform, 1 + len(uniform) // 500)  # Each part stays in the cache.
        points = np.vstack([pixels.take(part) @ axes[:, :n] for part in parts])
        floor = np.maximum(values[n:] if n < len(values) else [0], 1e-12 * values[0])
        # The largest eigenvalue of white noise is above its variance by this factor.
        floor /= (1 + np.sqrt(pixels.bands / pixels.count)) ** 2
        spectra = facets.reach_beyond(spectra, points, axes[:, :n], floor)
    return spectra[np.argsort(-((multiplicity * lengths) @ large.solve(spectra @ axes)))]


def _samples(
    pixels: Pixels, n: int, values: Array, axes: Array, rng: np.random.Generator
) -> tuple[Array, Array, Array, Array]:
    """Draw a large sample of the pixels, and a small sample of that. Return both as `_draw` does.

    Unusual pixels are more likely to be drawn, and those that `osp` picks always are.
    """
    ops, origin = linear.on(pixels.backend), np.zeros(pixels.bands)
    whitener = axes[:, :n] / np.sqrt(values[:n])
    oddness = pixels.map(lambda block: ops.squared_norms(block, origin, whitener)) ** 2
    picks, size = orthogonal_picks(pixels, n), min(1024 + 512 * n, 4096 + 32 * n)
    indices, multiplicity = _draw(oddness, np.ones(pixels.count), picks, size, rng)
    picks = np.searchsorted(indices, picks)
    return indices, multiplicity, *_draw(oddness[indices], multiplicity, picks, 768 + 32 * n, rng)


def _draw(
    oddness: Array, multiplicity: Array, always: Array, size: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return the indices of about `size` pixels, and how many of the cube's each stands for.

    Half are drawn evenly, and half in proportion to `oddness`.
    """
    share = multiplicity * (1 / multiplicity.sum() + oddness / (multiplicity @ oddness))
    chance = np.minimum(1, size / 2 * share)
    chance[slice(None) if len(chance) <= size else always] = 1
    indices = np.flatnonzero(np.diff(np.floor(chance.cumsum() + rng.random()), prepend=0))
    return indices, multiplicity[indices] / chance[indices]
