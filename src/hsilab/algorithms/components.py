"""Principal components, by a full eigensolver or by simultaneous iteration."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.linalg

from hsilab.algorithms import backgrounds, checks, registry
from hsilab.algorithms.blocks import Pixels, prepared
from hsilab.algorithms.moments import Moments, moments, rough_moments
from hsilab.algorithms.results import Components
from hsilab.backends import Crossover, linear, symmetric
from hsilab.cube import CubeLike
from hsilab.errors import InputError
from hsilab.pixels.stages import stage
from hsilab.typing import Array

Solver = Callable[[Array, int], tuple[Array, Array]]
"""Returns a symmetric matrix's n largest eigenvalues, largest first, and their column vectors."""

LEAST_ROUGH_VARIANCE = 1e-7
"""`rough_moments` gives about four digits of a variance that is this share of the largest."""


@dataclass(frozen=True)
class Subspace:
    """Principal components, in which a pixel x has the coordinates (x − origin)·weights."""

    origin: Array
    weights: Array
    directions: Array
    variances: Array


def _cost(size: registry.Size) -> float:
    return min(size.moments, size.bands**2 / 2) + registry.projection(size)


@registry.algorithm(
    "reduce", "components", "Hotelling 1933", cost=_cost, gpu_from=Crossover(values=400_000)
)
def pca(
    cube: CubeLike, n: int, *, standardize: bool = False, backend: str = "auto", device: int = 0
) -> Components:
    """Find the leading principal components.

    The components are the eigenvectors v of the covariance matrix, Kv = λv, that have the largest
    variances λ. The score of a pixel x is vᵀ(x − m), where m is the mean spectrum.

    Parameters
    ----------
    cube : Cube or (rows, cols, bands) array
    n : int
        How many components to find, at most the number of good bands.
    standardize : bool
        Whether to scale every band to unit variance first.
    backend : {"auto", "numpy", "numba", "cupy", "opencl"}
        Where to compute.
    device : int
        Which of the backend's devices to use.

    Returns
    -------
    Components
        The `scores`, `components` and `variances`.

    References
    ----------
    Hotelling, H. (1933). Analysis of a complex of statistical variables into principal components.
    Journal of Educational Psychology 24(6), 417-441. doi:10.1037/h0071325

    Examples
    --------
    >>> cube = np.random.default_rng(0).normal(size=(40, 40, 3)) * [1, 5, 2]
    >>> np.abs(pca(cube, 2, backend="numpy").components).round().tolist()
    [[0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]
    """
    with prepared(cube, pca, backend, device) as pixels:
        return _components(pixels, n, standardize, eigensolver(pixels))


@registry.algorithm(
    "reduce", "components", "Sánchez 2014", cost=_cost, gpu_from=Crossover(values=400_000)
)
def spca(
    cube: CubeLike,
    n: int,
    *,
    standardize: bool = False,
    tol: float = 1e-8,
    backend: str = "auto",
    device: int = 0,
) -> Components:
    """Find the leading principal components by simultaneous iteration.

    It repeats V ← orthonormalise(KV), for the covariance matrix K, and so approaches the result
    of `pca` without a full eigendecomposition.

    Parameters
    ----------
    cube : Cube or (rows, cols, bands) array
    n : int
        How many components to find, at most the number of good bands.
    standardize : bool
        Whether to scale every band to unit variance first.
    tol : float
        The iteration stops when no variance changes by more than this share of itself, or after
        10,000 steps.
    backend : {"auto", "numpy", "numba", "cupy", "opencl"}
        Where to compute.
    device : int
        Which of the backend's devices to use.

    Returns
    -------
    Components
        The `scores`, `components` and `variances`.

    References
    ----------
    Sánchez, S., León, G., Plaza, A. and Quintana-Ortí, E. S. (2014). Assessing the
    performance-energy balance of graphics processors for spectral unmixing. IEEE Journal of
    Selected Topics in Applied Earth Observations and Remote Sensing.
    doi:10.1109/JSTARS.2014.2322035

    Examples
    --------
    >>> cube = np.random.default_rng(0).normal(size=(40, 40, 3)) * [1, 5, 2]
    >>> np.abs(spca(cube, 2, backend="numpy").components).round().tolist()
    [[0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]
    """
    tol = checks.real("tol", tol, 0, 1)
    with prepared(cube, spca, backend, device) as pixels:
        return _components(pixels, n, standardize, lambda matrix, k: iterate(matrix, k, tol))


def eigensolver(pixels: Pixels) -> Solver:
    return symmetric.on(pixels.backend).eigenpairs


def iterate(matrix: Array, n: int, tol: float = 1e-8) -> tuple[Array, Array]:
    """Find the `n` largest eigenpairs by simultaneous iteration. This is a `Solver`."""
    width = min(len(matrix), n + n // 2 + 8)  # Spare vectors make the wanted ones converge faster.
    basis = np.random.default_rng(0).standard_normal((len(matrix), width))
    product, values = matrix @ basis, np.zeros(n)
    for _ in range(10_000):
        basis = scipy.linalg.qr(product, mode="economic", check_finite=False)[0]
        product = matrix @ basis
        rising, vectors = np.linalg.eigh(basis.T @ product)
        before, values, rotation = values, rising[::-1][:n], vectors[:, ::-1][:, :n]
        if (np.abs(values - before) <= tol * values + 1e-14 * values[0]).all():
            break
    return values, basis @ rotation


def with_positive_peaks(vectors: Array) -> Array:
    """Make each column's largest entry positive, so that signs do not depend on the solver."""
    return vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(vectors.shape[1])])


def principal_subspace(found: Moments, n: int, standardize: bool, solve: Solver) -> Subspace:
    with stage("reduce"):
        matrix, scale = found.covariance, np.ones(len(found.mean))
        if standardize:
            scale = np.sqrt(np.where(np.diag(matrix) > 0, np.diag(matrix), 1))
            matrix = matrix / np.outer(scale, scale)
        values, vectors = solve(matrix, int(n))
        vectors = with_positive_peaks(vectors)
        return Subspace(found.mean, vectors / scale[:, None], vectors, np.maximum(values, 0))


def fitted_subspace(
    pixels: Pixels, n: int, standardize: bool, solve: Solver
) -> tuple[Moments, Subspace]:
    """Return the pixels' moments and leading components, from `rough_moments` if those suffice."""
    if rough := rough_moments(pixels):
        subspace = principal_subspace(rough, n, standardize, solve)
        if subspace.variances[-1] >= LEAST_ROUGH_VARIANCE * subspace.variances[0]:
            return rough, subspace
    return moments(pixels), principal_subspace(moments(pixels), n, standardize, solve)


def _components(pixels: Pixels, n: int, standardize: bool, solve: Solver) -> Components:
    if checks.whole("n", n, 1) > pixels.bands:
        raise InputError(
            f"{n} components need as many bands; this cube has {pixels.bands} good ones."
        )
    found, subspace = fitted_subspace(pixels, n, standardize, solve)
    return scored(pixels, found, subspace.weights, subspace.directions, subspace.variances)


def scored(
    pixels: Pixels,
    found: Moments,
    weights: Array,
    directions: Array,
    variances: Array,
    exact: bool = False,
) -> Components:
    """Return the components whose scores are (x − mean)·weights. Each column is a component."""
    ops = linear.on(pixels.backend)
    with stage("reduce"):
        scores = pixels.map_to_image(
            lambda x: ops.project(x, found.mean, weights, np.float32, exact)
        )
    fitted_to = backgrounds.from_moments(found, pixels.good_bands, pixels.cube.wavelengths)
    components = pixels.all_bands(directions.T)
    return Components(scores, components, variances, pixels.all_bands(weights.T), fitted_to)
