"""N-FINDR: the pixels that span the largest simplex."""

import numpy as np
import scipy.linalg
from scipy.linalg import lapack

from hsilab.algorithms import checks, registry
from hsilab.algorithms.blocks import Pixels, prepared
from hsilab.algorithms.components import Solver, eigensolver, fitted_subspace
from hsilab.algorithms.extraction import endmembers, farthest, reduced_blocks, too_many
from hsilab.algorithms.moments import rank
from hsilab.algorithms.results import Endmembers
from hsilab.backends import Crossover
from hsilab.cube import CubeLike
from hsilab.pixels.stages import stage
from hsilab.typing import Array

_GROWTH = 1 + 1e-9
"""A swap must enlarge the simplex by more than rounding could."""


@registry.algorithm(
    "extract",
    "endmembers",
    "Winter 1999",
    cost=registry.moments_and_projection,
    gpu_from=Crossover(values=400_000),
)
def nfindr(
    cube: CubeLike,
    n: int,
    seed: int = 0,
    *,
    standardize: bool = False,
    backend: str = "auto",
    device: int = 0,
) -> Endmembers:
    """Find the pixels that span the largest simplex, by N-FINDR.

    In the leading n − 1 principal components, pixels z₁ … zₙ span a volume proportional to
    |det V|, where row k of V is [1, zₖ]. Pixels are swapped in until no single swap enlarges it.

    Parameters
    ----------
    cube : Cube or (rows, cols, bands) array
    n : int
        How many endmembers to find, at least 2.
    seed : int
        The seed that draws the first simplex.
    standardize : bool
        Whether to scale every band to unit variance before the components are found.
    backend : {"auto", "numpy", "numba", "cupy", "opencl"}
        Where to compute.
    device : int
        Which of the backend's devices to use.

    Returns
    -------
    Endmembers
        Their `spectra` and `positions`, in the order of their positions.

    References
    ----------
    Winter, M. E. (1999). N-FINDR: an algorithm for fast autonomous spectral end-member
    determination in hyperspectral data. Proceedings of SPIE 3753, 266. doi:10.1117/12.366289

    Examples
    --------
    >>> shares = np.random.default_rng(0).dirichlet(np.ones(3), (10, 10))
    >>> shares[0, :3] = np.eye(3)
    >>> cube = shares @ [[1, 2, 3, 4], [4, 1, 1, 1], [2, 5, 1, 3]]
    >>> nfindr(cube, 3, backend="numpy").positions.tolist()
    [[0, 0], [0, 1], [0, 2]]
    """
    with prepared(cube, nfindr, backend, device) as pixels:
        indices = largest_simplex(pixels, n, seed, standardize, eigensolver(pixels))
        return endmembers(pixels, indices)


def largest_simplex(pixels: Pixels, n: int, seed: int, standardize: bool, solve: Solver) -> Array:
    """Return the indices of the pixels that `nfindr` picks."""
    n = checks.whole("n", n, 2)
    _, subspace = fitted_subspace(pixels, min(n - 1, pixels.bands), standardize, solve)
    if (most := rank(subspace.variances) + 1) < n:
        raise too_many(n, most)
    weights = subspace.weights / np.sqrt(subspace.variances)  # This scales every volume alike.
    with stage("reduce"):
        blocks = reduced_blocks(pixels, subspace.origin, weights)

    def points(indices: Array) -> Array:
        coordinates = (pixels.take(indices) - subspace.origin) @ weights
        return np.hstack([np.ones((len(indices), 1)), coordinates])

    with stage("extract"):
        pool = checks.random(seed).choice(pixels.count, min(pixels.count, 4 * n), replace=False)
        # Add pixels until the pool spans every dimension, or the first simplex would be flat.
        while True:
            candidates = points(pool)
            packed, order, *_ = lapack.dgeqp3(candidates.T)
            if abs(packed[n - 1, n - 1]) > 1e-3 * abs(packed[0, 0]):  # It is clearly not flat.
                break
            if not (missing := scipy.linalg.null_space(candidates, rcond=1e-6)).size:
                break
            pool = np.append(pool, farthest(pixels, blocks, missing[1:], missing[0])[1])
        chosen = order[:n] - 1
        # Putting z in place k multiplies the volume by |([1, z]V⁻¹)ₖ|. One pass over the cube finds
        # the best pixel for each place. Swaps among the pixels found so far need no further pass.
        while True:
            inverse = np.linalg.inv(candidates[chosen])
            ratios, found = farthest(pixels, blocks, inverse[1:], inverse[0])
            fresh = np.array(sorted({*found[ratios > _GROWTH].tolist()} - {*pool[chosen].tolist()}))
            if not len(fresh):
                return np.sort(pool[chosen])
            pool, candidates = np.append(pool, fresh), np.vstack([candidates, points(fresh)])
            if not swap_to_grow(candidates @ inverse, chosen):
                return np.sort(pool[chosen])


def swap_to_grow(ratios: Array, chosen: Array) -> bool:
    """Swap candidates into `chosen` until none enlarges the simplex, and say whether any did.

    `ratios` is candidates·V⁻¹, where V holds the chosen rows. Both arguments change in place.
    """
    swapped = False
    while True:
        candidate, place = divmod(int(np.abs(ratios).argmax()), ratios.shape[1])
        if abs(ratios[candidate, place]) <= _GROWTH:
            return swapped
        column = ratios[:, place] / ratios[candidate, place]
        ratios -= np.outer(column, ratios[candidate])
        ratios[:, place], chosen[place], swapped = column, candidate, True
