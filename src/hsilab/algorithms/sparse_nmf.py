"""Non-negative matrix factorisation with an L½ penalty on the abundances."""

import numpy as np

from hsilab.algorithms import abundances, checks, registry, subspace
from hsilab.algorithms.blocks import prepared
from hsilab.algorithms.results import Unmixing
from hsilab.algorithms.vca import vertices
from hsilab.backends import Crossover, factors
from hsilab.cube import CubeLike
from hsilab.errors import InputError
from hsilab.pixels.stages import stage
from hsilab.typing import Array

LEAST_START = 1e-3
"""Spectra and shares start at no less than this, because multiplying never moves a zero."""


@registry.algorithm(
    "unmix",
    "unmixing",
    "Qian 2011",
    cost=lambda size: (
        size.moments
        + 2 * size.params["iterations"] * size.n * (2 * size.n + subspace.SPARE_DIMENSIONS)
    ),
    gpu_from=Crossover(pixels=1000, nanoseconds=250, precision=np.float32),
)
def sparse_nmf(
    cube: CubeLike,
    n: int,
    seed: int = 0,
    *,
    sparsity: float | None = None,
    delta: float = 15.0,
    iterations: int = 3000,
    dimensions: int | None = None,
    backend: str = "auto",
    device: int = 0,
) -> Unmixing:
    """Unmix by non-negative matrix factorisation with an L½ penalty (L½-NMF).

    The pixels X are clipped at zero and divided by their largest value. The method minimises
    ½‖X − AE‖² + ½δ²‖A1 − 1‖² + λ·Σ√A over spectra E ≥ 0 and abundances A ≥ 0, by the paper's
    multiplicative updates. It starts from `vca` and `fcls`.

    Parameters
    ----------
    cube : Cube or (rows, cols, bands) array
        It must fit in memory.
    n : int
        How many materials to find; at least 2.
    seed : int
        The seed of `vca`.
    sparsity : float, optional
        λ. The default is the paper's estimate from the band images x of N pixels:
        Σ (√N − ‖x‖₁/‖x‖₂) / (√N − 1), divided by the root of the number of bands.
    delta : float
        δ, which sets how closely each pixel's abundances must sum to one.
    iterations : int
        How many updates to make. All are made: the paper's early stop is not used.
    dimensions : int, optional
        The updates see X in this many of its leading directions, by default n + 16. Give the
        number of bands to use all of X, which is several times slower.
    backend : {"auto", "numpy", "numba", "cupy", "opencl"}
        Where to compute.
    device : int
        Which of the backend's devices to use.

    Returns
    -------
    Unmixing
        The spectra are in the cube's units. The abundances are A divided by each pixel's sum,
        which is `scale`.

    References
    ----------
    Qian, Y., Jia, S., Zhou, J. and Robles-Kelly, A. (2011). Hyperspectral unmixing via L1/2
    sparsity-constrained nonnegative matrix factorization. IEEE Transactions on Geoscience and
    Remote Sensing 49(11), 4282-4297. doi:10.1109/TGRS.2011.2144605

    Examples
    --------
    >>> shares = np.random.default_rng(0).dirichlet([0.1, 0.1], (10, 10))
    >>> found = sparse_nmf(shares @ [[9, 1, 5], [2, 8, 4]], 2, iterations=50, backend="numpy")
    >>> sorted(found.spectra.round().tolist())
    [[2.0, 8.0, 4.0], [9.0, 1.0, 5.0]]
    """
    n, iterations = checks.whole("n", n, 2), checks.whole("iterations", iterations, 0)
    delta = checks.real("delta", delta, 0, 1000)
    sparsity = None if sparsity is None else checks.real("sparsity", sparsity, 0, 1e6)
    with prepared(cube, sparse_nmf, backend, device) as pixels:
        start = pixels.take(vertices(pixels, n, seed))
        place, data = subspace.placed(pixels, 32 * n, "sparse_nmf")
        ops = factors.on(place)
        if (peak := ops.largest(data)) <= 0:
            raise InputError("sparse_nmf needs positive values, and this cube has none.")
        data = ops.divided(data, np.array([peak]), 0.0)
        shares = pixels.map(abundances.nonnegative(pixels.backend, start, True), n)
        with stage("extract"):
            sums, products = subspace.sums(place, data)
            axes = subspace.leading_axes(pixels, products, n, dimensions)
            if sparsity is None:
                sparsity = estimated_sparsity(pixels.count, sums, np.sqrt(products.diagonal()))
            first = np.maximum(shares, LEAST_START), np.maximum(start / peak, LEAST_START)
            shares, spectra = ops.multiply(place, data, axes, first, (sparsity, delta), iterations)
        amounts = pixels.image(shares)
        return Unmixing(pixels.all_bands(peak * spectra), *abundances.shares_and_scale(amounts))


def estimated_sparsity(count: int, sums: Array, lengths: Array) -> float:
    """Return the paper's λ from the sums and lengths of non-negative images of `count` pixels."""
    root, ratios = np.sqrt(count), sums[lengths > 0] / lengths[lengths > 0]
    return float(np.sum(root - ratios) / (root - 1) / np.sqrt(len(ratios)))
