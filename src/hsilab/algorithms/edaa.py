"""Archetypal analysis by entropic descent."""

import numpy as np

from hsilab.algorithms import checks, registry, subspace
from hsilab.algorithms.blocks import prepared
from hsilab.algorithms.results import Unmixing
from hsilab.backends import Crossover, factors, linear
from hsilab.cube import CubeLike
from hsilab.jit.threads import thread_count
from hsilab.pixels.stages import stage
from hsilab.typing import Array

GOOD_FIT = 1.05
"""A start is a candidate if its absolute error is within this factor of the least."""


@registry.algorithm(
    "unmix",
    "unmixing",
    "Zouaoui 2023",
    cost=lambda size: (
        size.params["starts"] * size.params["iterations"] * size.n
        * (18 * size.n + 12 * subspace.SPARE_DIMENSIONS)
    ),
    gpu_from=Crossover(pixels=500, nanoseconds=1500, precision=np.float32),
)  # fmt: skip
def edaa(
    cube: CubeLike,
    n: int,
    seed: int = 0,
    *,
    starts: int = 50,
    iterations: int = 100,
    dimensions: int | None = None,
    backend: str = "auto",
    device: int = 0,
) -> Unmixing:
    """Unmix by entropic descent archetypal analysis (EDAA).

    Each pixel, a row of Y, is scaled to unit length. The method minimises ½‖Y − ABY‖², where each
    row of A and of B is non-negative and sums to one. The rows of BY are the spectra. A round
    takes five steps of entropic descent on A, and then five on B.

    Each start draws B, and a factor from 1/8 to 8 for the length of its steps. Among the starts
    whose absolute error is within 5% of the least, the one is returned whose two most correlated
    spectra are the least correlated.

    Parameters
    ----------
    cube : Cube or (rows, cols, bands) array
        It must fit in memory.
    n : int
        How many materials to find; at least 2.
    seed : int
        The seed that draws the starts.
    starts : int
        How many starts to try. The time is proportional to it.
    iterations : int
        How many rounds each start gets.
    dimensions : int, optional
        The descent sees Y in this many of its leading directions, by default n + 16. Give the
        number of bands to use all of Y, which is several times slower. The errors and the spectra
        always come from all bands.
    backend : {"auto", "numpy", "numba", "cupy", "opencl"}
        Where to compute.
    device : int
        Which of the backend's devices to use.

    Returns
    -------
    Unmixing
        The abundances are A, so they weight spectra of about equal length. The spectra are BY
        times the pixels' mean length, and `scale` is each pixel's length over that mean.

    References
    ----------
    Zouaoui, A., Muhawenayo, G., Rasti, B., Chanussot, J. and Mairal, J. (2023). Entropic descent
    archetypal analysis for blind hyperspectral unmixing. IEEE Transactions on Image Processing
    32, 4649-4663. doi:10.1109/TIP.2023.3301769

    Examples
    --------
    >>> shares = np.random.default_rng(0).dirichlet([0.1, 0.1], (10, 10))
    >>> found = edaa(shares @ [[6, 0, 8], [0, 8, 6]], 2, starts=5, backend="numpy")
    >>> sorted(found.spectra.round().tolist())
    [[0.0, 8.0, 6.0], [6.0, 0.0, 8.0]]
    """
    n, iterations = checks.whole("n", n, 2), checks.whole("iterations", iterations, 1)
    streams = checks.random(seed).spawn(checks.whole("starts", starts, 1, 10_000))
    with prepared(cube, edaa, backend, device) as pixels:
        place, data = subspace.placed(pixels, 8 * n * (starts + 6 * thread_count()), "edaa")
        ops, lengths = factors.on(place), np.sqrt(place.get(linear.on(place).squared_lengths(data)))
        units = ops.divided(data, np.where(lengths, lengths, 1), -1.0)
        with stage("extract"):
            axes = subspace.leading_axes(pixels, subspace.sums(place, units)[1], n, dimensions)
            trials = ops.descend(place, units, axes, streams, n, iterations)
        least = min(trial.error for trial in trials)
        good = [trial for trial in trials if trial.error <= GOOD_FIT * least]
        best = min(good, key=lambda trial: largest_correlation(trial.spectra))
        return Unmixing(
            pixels.all_bands(lengths.mean() * best.spectra),
            pixels.image(best.shares()),
            pixels.image(lengths / lengths.mean()),
        )


def largest_correlation(spectra: Array) -> float:
    """Return the largest correlation between two of the spectra. A flat one gives 1."""
    with np.errstate(invalid="ignore", divide="ignore"):
        pairs = np.corrcoef(spectra)[np.tril_indices(len(spectra), -1)]
    return float(np.nan_to_num(pairs, nan=1).max())
