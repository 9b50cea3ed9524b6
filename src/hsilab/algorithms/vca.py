"""Vertex component analysis."""

import numpy as np

from hsilab.algorithms import checks, registry
from hsilab.algorithms.blocks import Pixels, prepared
from hsilab.algorithms.components import LEAST_ROUGH_VARIANCE, eigensolver, with_positive_peaks
from hsilab.algorithms.extraction import endmembers, farthest, reduced_blocks, too_many
from hsilab.algorithms.moments import moments, rank, rough_moments
from hsilab.algorithms.results import Endmembers
from hsilab.backends import Crossover
from hsilab.cube import CubeLike
from hsilab.pixels.stages import stage
from hsilab.typing import Array


@registry.algorithm(
    "extract",
    "endmembers",
    "Nascimento 2005",
    cost=registry.moments_and_projection,
    gpu_from=Crossover(values=400_000),
)
def vca(
    cube: CubeLike, n: int, seed: int = 0, *, backend: str = "auto", device: int = 0
) -> Endmembers:
    """Find endmembers by vertex component analysis.

    The pixels are first reduced. If the signal-to-noise ratio is above 15 + 10·log₁₀(n) dB, they
    are scaled onto a plane through the mean, which removes shading. Otherwise they are projected
    onto the leading n − 1 components. Each endmember is then the reduced pixel y that maximises
    |fᵀy|, for a random direction f that is orthogonal to the earlier endmembers.

    Parameters
    ----------
    cube : Cube or (rows, cols, bands) array
    n : int
        How many endmembers to find.
    seed : int
        The seed that draws the directions.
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
    Nascimento, J. M. P. and Bioucas-Dias, J. M. (2005). Vertex component analysis: a fast
    algorithm to unmix hyperspectral data. IEEE Transactions on Geoscience and Remote Sensing
    43(4), 898-910. doi:10.1109/TGRS.2005.844293

    Examples
    --------
    >>> shares = np.random.default_rng(0).dirichlet(np.ones(3), (10, 10))
    >>> shares[0, :3] = np.eye(3)
    >>> cube = shares @ [[1, 2, 3, 4], [4, 1, 1, 1], [2, 5, 1, 3]]
    >>> sorted(vca(cube, 3, backend="numpy").positions.tolist())
    [[0, 0], [0, 1], [0, 2]]
    """
    with prepared(cube, vca, backend, device) as pixels:
        return endmembers(pixels, vertices(pixels, n, seed))


def vertices(pixels: Pixels, n: int, seed: int) -> Array:
    """Return the indices of the pixels that `vca` picks."""
    n, rng, rough = checks.whole("n", n, 1), checks.random(seed), rough_moments(pixels)
    found = rough or moments(pixels)
    with stage("extract"):
        values, axes = eigensolver(pixels)(found.correlation, min(n, pixels.bands))
        if rough and values[-1] < LEAST_ROUGH_VARIANCE * rough.covariance.trace():
            found = moments(pixels)  # The rough moments are too coarse for the weakest axis.
            values, axes = eigensolver(pixels)(found.correlation, len(values))
        if rank(values) < n:
            raise too_many(n, rank(values))
        total = np.trace(found.correlation)
        is_low_noise = values.sum() - n / pixels.bands * total > 10**1.5 * n * (
            total - values.sum()
        )
        origin, constant = np.zeros(pixels.bands), np.zeros(n)
        if not is_low_noise and n > 1:
            values, axes = eigensolver(pixels)(found.covariance, n)
            origin, axes[:, -1], constant[-1] = found.mean, 0, 3 * np.sqrt(values.sum())
        axes = with_positive_peaks(axes)
        blocks, indices = reduced_blocks(pixels, origin, axes), list[int]()
        plane_normal = (found.mean - origin) @ axes + constant
        basis = np.eye(n)[-1:]  # Each direction is made orthogonal to these rows.
        for known in range(n):
            direction = rng.standard_normal(n)
            if n > 1:
                direction -= basis @ direction @ basis
            weights = np.column_stack([direction, plane_normal])
            indices.append(farthest(pixels, blocks, weights, constant @ weights, n > 1)[1][0])
            point = (pixels.take(np.array(indices[-1:])) - origin) @ axes + constant
            for _ in range(2):  # The second round removes the first one's rounding.
                point -= point @ basis[:known].T @ basis[:known]
            basis = np.vstack([basis[:known], point / (np.linalg.norm(point) or 1)])
        return np.array(indices)
