"""The blind unmixing that hsilab recommends."""

import logging
from typing import NamedTuple

import numpy as np

from hsilab.algorithms import abundances, checks, facets, lone_pixels, registry
from hsilab.algorithms.archetypes import Sample, averaging_weights
from hsilab.algorithms.blocks import Pixels, prepared
from hsilab.algorithms.components import eigensolver
from hsilab.algorithms.extraction import too_many
from hsilab.algorithms.material_count import count_materials
from hsilab.algorithms.moments import moments, rank
from hsilab.algorithms.osp import orthogonal_picks
from hsilab.algorithms.results import Unmixing
from hsilab.backends import Crossover
from hsilab.cube import CubeLike
from hsilab.pixels import sampling
from hsilab.pixels.stages import stage
from hsilab.typing import Array

_SPARE_DIMENSIONS = 8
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
    the spectra are its corners. A pixel that is like no other, such as a corrupted one, does not
    become a material if the rest of the scene can supply all n.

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
        count = None
        if n is None:
            n = count = count_materials(pixels)
            _log.info("unmix chose %d materials; give n to change that.", n)
        wanted = min(checks.whole("n", n, 1) + _SPARE_DIMENSIONS, pixels.bands)
        values, axes = eigensolver(pixels)(moments(pixels).correlation, wanted)
        if n > rank(values):
            raise too_many(n, rank(values))
        with stage("extract"):
            spectra = pixels.all_bands(_spectra(pixels, n, _survey(pixels, n, values, axes), rng))
        shares, scale = abundances.shares_and_scale(abundances.estimate(pixels, spectra, "nnls"))
        return Unmixing(spectra, shares, scale, count)


class _Survey(NamedTuple):
    """What passes over the whole cube have shown, which guides the sampling."""

    values: Array
    axes: Array
    """The leading eigenvalues and eigenvectors of the correlation matrix."""
    leverages: Array
    """Each pixel's leverage in the first n axes."""
    picks: Array
    """The indices of the pixels that `osp` picks."""
    lone: Array
    """The indices of the pixels that no spectrum may come from."""


def _survey(pixels: Pixels, n: int, values: Array, axes: Array) -> _Survey:
    """Find the unusual pixels, and set the lone ones aside.

    They are set aside only if the rest hold n components that are not noise. Otherwise one of the
    n materials can only be a lone pixel.
    """
    kept, picks = rank(values), orthogonal_picks(pixels, n)
    leverages = lone_pixels.leverages(pixels, values[:n], axes[:, :n])
    # Looking only at the likely pixels saves a pass over the cube.
    suspects = np.union1d(picks, np.flatnonzero(leverages > 0.05))
    spectra = pixels.take(suspects)
    in_all_axes = np.square(spectra @ axes[:, :kept]) @ (1 / values[:kept]) / pixels.count
    if (is_lone := lone_pixels.are_lone(in_all_axes, kept, pixels.count)).any():
        lone, correlation = suspects[is_lone], moments(pixels).correlation
        rest = lone_pixels.correlation_without(correlation, pixels.count, spectra[is_lone])
        rest_values, rest_axes = eigensolver(pixels)(rest, len(values))
        if rank(rest_values) >= n and rest_values[n - 1] > 2 * rest_values[-1]:
            _log.info("unmix took no spectrum from %d pixels that are like no other.", len(lone))
            leverages = lone_pixels.leverages(pixels, rest_values[:n], rest_axes[:, :n])
            rest_axes, picks = rest_axes[:, : rank(rest_values)], np.setdiff1d(picks, lone)
            return _Survey(rest_values, rest_axes, leverages, picks, lone)
    return _Survey(values, axes[:, :kept], leverages, picks, picks[:0])


def _spectra(pixels: Pixels, n: int, survey: _Survey, rng: np.random.Generator) -> Array:
    """Return the materials' spectra over the good bands, with the most abundant first."""
    values, axes = survey.values, survey.axes
    indices, multiplicity, few, few_multiplicity = _samples(survey, n, rng)
    drawn = pixels.take(indices)
    lengths = np.maximum(np.linalg.norm(drawn, axis=1), 1e-12 * np.sqrt(values[0]))
    directions = drawn @ axes / lengths[:, None]
    brightness = lengths / lengths.mean()
    large = Sample(pixels.backend, directions, brightness, multiplicity, indices)
    small = Sample(pixels.backend, directions[few], brightness[few], few_multiplicity, indices[few])
    weights = averaging_weights(small, large, n, rng) / lengths
    weights /= weights.sum(axis=1, keepdims=True)
    spectra = weights @ drawn
    # What lies outside the leading axes is noise, unless many pixels agree on it.
    spectra -= np.square(weights).sum(axis=1, keepdims=True) * (spectra - spectra @ axes @ axes.T)

    scaled = directions * (brightness * np.sqrt(multiplicity))[:, None]
    if n > 1 and pixels.count >= _LEAST_FACET_PIXELS * n and facets.is_linear(scaled, n):
        uniform = np.sort(rng.choice(pixels.count, min(pixels.count, _FACET_PIXELS), replace=False))
        uniform = np.setdiff1d(uniform, survey.lone, assume_unique=True)
        parts = np.array_split(uniform, 1 + len(uniform) // 500)  # Each part stays in the cache.
        points = np.vstack([pixels.take(part) @ axes[:, :n] for part in parts])
        floor = np.maximum(values[n:] if n < len(values) else [0], 1e-12 * values[0])
        # The largest eigenvalue of white noise is above its variance by this factor.
        floor /= (1 + np.sqrt(pixels.bands / pixels.count)) ** 2
        spectra = facets.reach_beyond(spectra, points, axes[:, :n], floor)
    return spectra[np.argsort(-((multiplicity * lengths) @ large.solve(spectra @ axes)))]


def _samples(
    survey: _Survey, n: int, rng: np.random.Generator
) -> tuple[Array, Array, Array, Array]:
    """Draw a large sample of the pixels, and a small sample of that. Return both as `_draw` does.

    Pixels of high leverage are more likely to be drawn, and those that `osp` picks always are.
    Those that were set aside never are.
    """
    oddness, multiplicity = survey.leverages**2, np.ones(len(survey.leverages))
    multiplicity[survey.lone] = 0
    # A pick is drawn anyway, so a very odd one must not use up the other odd pixels' chances.
    oddness[survey.picks] = np.minimum(
        oddness[survey.picks], np.delete(oddness, survey.picks).max(initial=1e-30)
    )
    size = min(1024 + 512 * n, 4096 + 32 * n)
    # Each pixel keeps its lot whatever the others hold, so a similar cube gives a similar sample.
    lots = np.arange(len(oddness)) * sampling.GOLDEN + rng.random()
    lots -= np.floor(lots)
    indices, multiplicity = _draw(oddness, multiplicity, survey.picks, size, lots)
    picks, lots = np.searchsorted(indices, survey.picks), lots[indices] * multiplicity
    return indices, multiplicity, *_draw(oddness[indices], multiplicity, picks, 768 + 32 * n, lots)


def _draw(
    oddness: Array, multiplicity: Array, always: Array, size: int, lots: Array
) -> tuple[Array, Array]:
    """Return the indices of about `size` pixels, and how many of the cube's each stands for.

    Half are drawn evenly, and half in proportion to `oddness`. `lots` are uniform from 0 to 1.
    """
    share = multiplicity * (1 / multiplicity.sum() + oddness / (multiplicity @ oddness))
    chance = np.minimum(1, size / 2 * share)
    chance[multiplicity > 0 if len(chance) <= size else always] = 1
    indices = np.flatnonzero(lots < chance)
    return indices, multiplicity[indices] / chance[indices]
