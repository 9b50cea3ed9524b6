"""Sparse abundances over a large library."""

import numpy as np
from numpy.typing import ArrayLike

from hsilab.algorithms import checks, known_spectra, registry
from hsilab.algorithms.blocks import Pixels, prepared
from hsilab.algorithms.moments import rank
from hsilab.backends import Crossover, factors, linear
from hsilab.cube import CubeLike
from hsilab.library import Library
from hsilab.pixels import memory
from hsilab.pixels.stages import stage
from hsilab.typing import Array

RELATIVE_SPARSITY = 1e-4
_EXTRA_BAND = 1e-4
"""Every spectrum gets one more band with this value, where the longest has length 1. The penalty
is then the same as a negative value in that band of the pixel, so `nnls`'s solvers can be used.
The band itself adds only 1e-8·Σa to λ."""
_BLOCK_BYTES = 2**27


@registry.algorithm(
    "estimate",
    "abundances",
    "Bioucas-Dias 2010",
    cost=registry.projection,
    gpu_from=Crossover(pixels=2000, nanoseconds=150),
)
def sunsal(
    cube: CubeLike,
    spectra: ArrayLike,
    *,
    sparsity: float | None = None,
    backend: str = "auto",
    device: int = 0,
) -> Array:
    """Find sparse non-negative abundances over a library of up to 8,192 spectra.

    For each pixel y, and the spectra as the rows of E, this is the a ≥ 0 that minimises
    ½‖Eᵀa − y‖² + λ·Σa. It is the constrained sparse regression that SUnSAL solves.

    Parameters
    ----------
    cube : Cube or (rows, cols, bands) array
    spectra : Library or (n, bands) array
        As for `uls`. There may be many more spectra than bands.
    sparsity : float, optional
        λ, in the units of the spectra times those of the cube. The paper leaves it to the user.
        The default is 1e-4 times the median length of the spectra times that of the pixels,
        which is about 0.005 for reflectance in 224 bands. At 0 the result is that of `nnls`.
    backend : {"auto", "numpy", "numba", "cupy", "opencl"}
        Where to compute.
    device : int
        Which of the backend's devices to use.

    Returns
    -------
    (rows, cols, n) float32 array
        As for `uls`. Most values are exactly 0, and a pixel's values need not sum to one.

    Notes
    -----
    The paper approaches the minimum by alternating directions (ADMM), and its result depends on
    when that is stopped. This finds the minimum itself by an active-set method, which is faster
    because a pixel uses few of the spectra.

    References
    ----------
    Bioucas-Dias, J. M. and Figueiredo, M. A. T. (2010). Alternating direction algorithms for
    constrained sparse regression: application to hyperspectral unmixing. 2nd Workshop on
    Hyperspectral Image and Signal Processing (WHISPERS). doi:10.1109/WHISPERS.2010.5594963

    Examples
    --------
    >>> library = [[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0]]
    >>> sunsal([[[2, 2, 0], [0, 0, 3]]], library, sparsity=1, backend="numpy").round(3).tolist()
    [[[0.0, 0.0, 0.0, 1.5], [0.0, 0.0, 2.0, 0.0]]]
    """
    sparsity = None if sparsity is None else checks.real("sparsity", sparsity, 0, 1e300)
    with prepared(cube, sunsal, backend, device) as pixels:
        squares = pixels.map(linear.on(pixels.backend).squared_lengths)
        matrix, chosen = known_spectra.usable(pixels, spectra, most=known_spectra.MAX_SPARSE)
        if isinstance(spectra, Library):
            known_spectra.check_units(pixels, matrix, chosen)
        if sparsity is None:
            usual_spectrum = np.median(np.linalg.norm(matrix, axis=1))
            sparsity = RELATIVE_SPARSITY * usual_spectrum * np.sqrt(np.median(squares))
        found = memory.allocate((pixels.count, len(chosen.kept)), np.float32)
        found[:, ~chosen.kept] = np.where(chosen.is_shade, 0, np.nan)[~chosen.kept]
        with stage("estimate"):
            _solve(
                pixels, matrix, sparsity, found, slice(None) if chosen.kept.all() else chosen.kept
            )
        return pixels.image(found)


def _solve(
    pixels: Pixels, spectra: Array, sparsity: float, out: Array, columns: Array | slice
) -> None:
    """Write each pixel's abundances to some columns of its row in `out`."""
    backend, n, length = pixels.backend, len(spectra), np.linalg.norm(spectra, axis=1).max()
    memory.require(24 * n**2, f"sunsal with {n} spectra")
    extended = np.column_stack([spectra / length, np.full(n, _EXTRA_BAND)])
    gram = extended @ extended.T
    independent = rank(np.linalg.eigvalsh(gram if n <= pixels.bands else extended.T @ extended))
    (rows, cols), origin = pixels.valid.shape, np.zeros(pixels.bands)
    weights, penalty = spectra.T / length**2, sparsity / length**2
    block_bytes = min(_BLOCK_BYTES, memory.budget() // 4)
    runs = memory.row_runs(rows, 8 * cols * max(n, pixels.bands), block_bytes)
    for span, block in pixels.blocks(runs):
        targets = linear.on(backend).project(block, origin, weights, np.float64)
        solved = factors.on(backend).lasso(backend, targets, penalty, gram, independent)
        out[span, columns] = backend.get(solved)
