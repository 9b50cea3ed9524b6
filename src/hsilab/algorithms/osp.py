"""Orthogonal subspace projection: the pivots of a QR factorisation with column pivoting."""

import numpy as np
from scipy.linalg import blas

from hsilab.algorithms import checks, registry
from hsilab.algorithms.blocks import Blocks, Pixels, prepared
from hsilab.algorithms.extraction import endmembers, too_many
from hsilab.algorithms.moments import INDEPENDENT
from hsilab.algorithms.results import Endmembers
from hsilab.backends import Crossover, linear
from hsilab.cube import CubeLike
from hsilab.pixels.stages import stage
from hsilab.typing import Array


@registry.algorithm(
    "extract",
    "endmembers",
    "Ren 2003",
    cost=registry.projection,
    gpu_from=Crossover(values=400_000),
)
def osp(cube: CubeLike, n: int, *, backend: str = "auto", device: int = 0) -> Endmembers:
    """Find endmembers by orthogonal subspace projection, also known as ATGP.

    The first is the brightest pixel. Each later one is the pixel x that maximises ‖(I − UU⁺)x‖,
    its distance from the span of the earlier ones, which are the columns of U.

    Parameters
    ----------
    cube : Cube or (rows, cols, bands) array
    n : int
        How many endmembers to find.
    backend : {"auto", "numpy", "numba", "cupy", "opencl"}
        Where to compute.
    device : int
        Which of the backend's devices to use.

    Returns
    -------
    Endmembers
        Their `spectra` and `positions`, in the order in which they were found.

    References
    ----------
    Ren, H. and Chang, C.-I (2003). Automatic spectral target recognition in hyperspectral imagery.
    IEEE Transactions on Aerospace and Electronic Systems 39(4), 1232-1249.

    Examples
    --------
    >>> shares = np.random.default_rng(0).dirichlet(np.ones(3), (10, 10))
    >>> shares[0, :3] = np.eye(3)
    >>> cube = shares @ [[1, 2, 3, 4], [4, 1, 1, 1], [2, 5, 1, 3]]
    >>> osp(cube, 3, backend="numpy").positions.tolist()
    [[0, 2], [0, 1], [0, 0]]
    """
    with prepared(cube, osp, backend, device) as pixels:
        return endmembers(pixels, orthogonal_picks(pixels, n))


def orthogonal_picks(pixels: Pixels, n: int) -> Array:
    """Return the indices of the pixels that `osp` picks.

    A pixel's distance from the span can only fall as the span grows. So one pass over the cube
    finds a few candidates and a bound on all other distances, and picks are made among those
    candidates for as long as the best of them exceeds the bound.
    """
    n, picks, floor = checks.whole("n", n, 1), list[int](), 0.0
    basis = np.empty((min(n, pixels.bands), pixels.bands))
    with stage("extract"):
        distances = pixels.derive(linear.on(pixels.backend).squared_lengths, 8)
        while True:
            candidates, bound = _farthest_few(pixels, distances)
            residuals, known = pixels.take(candidates), len(picks)
            for _ in range(2 if picks else 0):  # The second round removes the first one's rounding.
                residuals -= residuals @ basis[:known].T @ basis[:known]
            lengths = np.vecdot(residuals, residuals)
            floor = floor or INDEPENDENT / 10 * lengths.max()
            while lengths[best := lengths.argmax()] > bound or len(picks) == known:
                if lengths[best] <= floor or len(picks) == pixels.bands:
                    raise too_many(n, len(picks))
                picks.append(candidates[best])
                if len(picks) == n:
                    return np.array(picks)
                axis = basis[len(picks) - 1] = residuals[best] / np.sqrt(lengths[best])
                residuals = blas.dger(-1, axis, residuals @ axis, a=residuals.T, overwrite_a=True).T
                lengths = np.vecdot(residuals, residuals)
            distances = _after_adding(pixels, distances, basis[known : len(picks)])


def _farthest_few(pixels: Pixels, distances: Blocks) -> tuple[Array, float]:
    """Return the indices of some of the farthest pixels, and a bound on all other distances."""
    ops = linear.on(pixels.backend)
    found = [(span.start, *ops.leaders(values)) for span, values in distances()]
    rows = np.concatenate([first + rows for first, rows, _, _ in found])
    values, bound = np.concatenate([part[2] for part in found]), max(part[3] for part in found)
    is_kept = values > bound
    is_kept[values.argmax()] = True
    return rows[is_kept], bound


def _after_adding(pixels: Pixels, distances: Blocks, axes: Array) -> Blocks:
    """Return the squared distances from the span once the orthonormal `axes` have joined it."""
    ops, before, origin = linear.on(pixels.backend), distances(), np.zeros(pixels.bands)
    return pixels.derive(
        lambda block: ops.subtract(next(before)[1], ops.squared_norms(block, origin, axes.T)), 8
    )
