"""How much of each known spectrum every pixel holds."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import lapack

from hsilab.algorithms import checks, known_spectra, registry
from hsilab.algorithms.blocks import Pixels, prepared
from hsilab.algorithms.moments import rank
from hsilab.backends import ONLY_IF_THERE, Backend, Crossover, Matrix, linear, solvers
from hsilab.cube import CubeLike
from hsilab.errors import InputError
from hsilab.library import Library
from hsilab.pixels.stages import stage
from hsilab.typing import Array

METHODS = ("uls", "nnls", "fcls", "isra")
_NEARLY_PARALLEL = (1e-11, 3e-4)
"""A Gram matrix cannot tell apart two spectra whose angle is in this range, in radians. At a
smaller angle they count as the same spectrum."""

Operation = Callable[[Matrix], Matrix]


@registry.algorithm(
    "estimate", "abundances", "Keshava 2002", cost=registry.projection, gpu_from=ONLY_IF_THERE
)
def uls(cube: CubeLike, spectra: ArrayLike, *, backend: str = "auto", device: int = 0) -> Array:
    """Find unconstrained least-squares abundances.

    For each pixel y, and the spectra as the rows of E, this is the a that minimises ‖Eᵀa − y‖.
    Spectra that repeat or combine others share their abundance.

    Parameters
    ----------
    cube : Cube or (rows, cols, bands) array
    spectra : Library or (n, bands) array
        A `Library` is resampled to the cube's wavelengths, and must be in the cube's units.
        Bands at which a spectrum is NaN or masked are left out of the fit. A spectrum that would
        take away over a quarter of the bands is left out instead, with a warning.
    backend : {"auto", "numpy", "numba", "cupy", "opencl"}
        Where to compute.
    device : int
        Which of the backend's devices to use.

    Returns
    -------
    (rows, cols, n) float32 array
        NaN at invalid pixels, and for a spectrum that is left out. Shade, a spectrum that is
        nearly black, gets 0.

    References
    ----------
    Keshava, N. and Mustard, J. F. (2002). Spectral unmixing. IEEE Signal Processing Magazine
    19(1), 44-57. doi:10.1109/79.974727

    Examples
    --------
    >>> uls([[[1, 3, 1], [6, -2, 1]]], [[4, 0, 1], [0, 4, 1]]).round(3).tolist()
    [[[0.25, 0.75], [1.5, -0.5]]]
    """
    with prepared(cube, uls, backend, device) as pixels:
        return estimate(pixels, spectra, "uls")


@registry.algorithm(
    "estimate",
    "abundances",
    "Lawson 1974",
    cost=registry.projection,
    gpu_from=Crossover(pixels=1500),
)
def nnls(cube: CubeLike, spectra: ArrayLike, *, backend: str = "auto", device: int = 0) -> Array:
    """Find non-negative least-squares abundances, by an active-set method.

    For each pixel y, and the spectra as the rows of E, this is the a ≥ 0 that minimises ‖Eᵀa − y‖.

    Parameters
    ----------
    cube : Cube or (rows, cols, bands) array
    spectra : Library or (n, bands) array
        As for `uls`. There may be more spectra than bands.
    backend : {"auto", "numpy", "numba", "cupy", "opencl"}
        Where to compute.
    device : int
        Which of the backend's devices to use.

    Returns
    -------
    (rows, cols, n) float32 array
        As for `uls`.

    Notes
    -----
    If two spectra differ by less than 0.0003 radians, as when they share a large offset, every
    backend solves the pixels on the host, by a slower method that loses fewer digits.

    References
    ----------
    Lawson, C. L. and Hanson, R. J. (1974). Solving Least Squares Problems. Prentice-Hall.

    Examples
    --------
    >>> nnls([[[2, 6, 0], [6, -2, 1]]], [[4, 0, 0], [0, 4, 0]]).tolist()
    [[[0.5, 1.5], [1.5, 0.0]]]
    """
    with prepared(cube, nnls, backend, device) as pixels:
        return estimate(pixels, spectra, "nnls")


@registry.algorithm(
    "estimate",
    "abundances",
    "Heinz 2001",
    cost=registry.projection,
    gpu_from=Crossover(pixels=1500),
)
def fcls(cube: CubeLike, spectra: ArrayLike, *, backend: str = "auto", device: int = 0) -> Array:
    """Find fully constrained least-squares abundances, which are non-negative and sum to one.

    For each pixel y, and the spectra as the rows of E, this is the a ≥ 0 with Σa = 1 that
    minimises ‖Eᵀa − y‖.

    Parameters
    ----------
    cube : Cube or (rows, cols, bands) array
    spectra : Library or (n, bands) array
        As for `uls`, but at least two, and always in the cube's units. Shade, a spectrum that is
        nearly black, takes a share like any other.
    backend : {"auto", "numpy", "numba", "cupy", "opencl"}
        Where to compute.
    device : int
        Which of the backend's devices to use.

    Returns
    -------
    (rows, cols, n) float32 array
        NaN at invalid pixels, and for a spectrum that is left out.

    References
    ----------
    Heinz, D. C. and Chang, C.-I (2001). Fully constrained least squares linear spectral mixture
    analysis method for material quantification in hyperspectral imagery. IEEE Transactions on
    Geoscience and Remote Sensing 39(3), 529-545. doi:10.1109/36.911111

    Examples
    --------
    >>> fcls([[[1, 3, 1], [9, 0, 1]]], [[4, 0, 1], [0, 4, 1]]).tolist()
    [[[0.25, 0.75], [1.0, 0.0]]]
    """
    with prepared(cube, fcls, backend, device) as pixels:
        return estimate(pixels, spectra, "fcls")


@registry.algorithm(
    "estimate",
    "abundances",
    "Daube-Witherspoon 1986",
    cost=lambda size: size.n * (size.bands + size.params["iterations"] * size.n),
    gpu_from=Crossover(pixels=1500),
)
def isra(
    cube: CubeLike,
    spectra: ArrayLike,
    iterations: int = 100,
    *,
    backend: str = "auto",
    device: int = 0,
) -> Array:
    """Find non-negative abundances by the image space reconstruction algorithm.

    For each pixel y, and the spectra as the rows of E, it repeats a ← a·(Ey)/(EEᵀa). It starts
    from the result of `uls`, raised to just above zero, and slowly approaches that of `nnls`.

    Parameters
    ----------
    cube : Cube or (rows, cols, bands) array
    spectra : Library or (n, bands) array
        As for `uls`. Their values must be mostly positive.
    iterations : int
        How many steps to take.
    backend : {"auto", "numpy", "numba", "cupy", "opencl"}
        Where to compute.
    device : int
        Which of the backend's devices to use.

    Returns
    -------
    (rows, cols, n) float32 array
        As for `uls`.

    References
    ----------
    Daube-Witherspoon, M. E. and Muehllehner, G. (1986). An iterative image space reconstruction
    algorithm suitable for volume ECT. IEEE Transactions on Medical Imaging 5, 61-66.

    Examples
    --------
    >>> isra([[[2, 6, 0], [6, -2, 1]]], [[4, 0, 0], [0, 4, 0]]).round(3).tolist()
    [[[0.5, 1.5], [1.5, 0.0]]]
    """
    with prepared(cube, isra, backend, device) as pixels:
        return estimate(pixels, spectra, "isra", iterations)


def shares_and_scale(amounts: Array) -> tuple[Array, Array]:
    """Divide non-negative `amounts`, in place, by each pixel's sum. Return them and the sums."""
    scale = amounts.sum(axis=2)
    amounts[scale == 0] = 1  # This pixel is unlike every material, and its scale of 0 says so.
    amounts /= np.where(scale == 0, amounts.shape[2], scale)[:, :, None]
    return amounts, scale


def estimate(pixels: Pixels, spectra: ArrayLike, method: str, iterations: int = 100) -> Array:
    """Return the (rows, cols, n) abundances that one of `METHODS` finds."""
    iterations, sum_to_one = checks.whole("iterations", iterations, 0), method == "fcls"
    matrix, chosen = known_spectra.usable(pixels, spectra, keep_shade=sum_to_one)
    if sum_to_one and (matrix == matrix[0]).all():
        raise InputError(
            "fcls needs two different spectra: the share of a single one is 1 in every pixel. "
            "Add the scene's other materials, or use nnls."
        )
    # Only fcls needs the cube's units, so the others accept a plain array in any units.
    if sum_to_one or isinstance(spectra, Library):
        known_spectra.check_units(pixels, matrix, chosen)
    with stage("estimate"):
        if method == "uls":
            operation = _unconstrained(pixels.backend, matrix)
        elif method == "isra":
            operation = _multiplicative(pixels.backend, matrix, iterations)
        else:
            operation = nonnegative(pixels.backend, matrix, sum_to_one)
        return known_spectra.maps(pixels, operation, chosen, np.where(chosen.is_shade, 0, np.nan))


def nonnegative(backend: Backend, spectra: Array, sum_to_one: bool) -> Operation:
    """Return the function from a block of pixels to its `nnls` or `fcls` abundances."""
    ops, origin = linear.on(backend), np.zeros(spectra.shape[1])
    if sum_to_one:
        # Shares that sum to one do not depend on the origin, so the common offset is removed.
        origin = spectra.mean(axis=0)
    spectra = spectra - origin
    length = np.linalg.norm(spectra, axis=1).max()
    spectra /= length
    # Adding 1 does not change shares that sum to one, and it allows a spectrum of zeros.
    gram = spectra @ spectra.T + sum_to_one
    if _blurs_spectra(gram, spectra, sum_to_one):
        axes, triangle = np.linalg.qr(spectra.T)

        def solve_on_host(block: Matrix) -> Matrix:
            points = backend.get(ops.project(block, origin, axes / length, np.float64))
            return backend.put(solvers.nearest_mixtures(triangle, points, sum_to_one))

        return solve_on_host
    weights, independent = spectra.T / length, rank(np.linalg.eigvalsh(gram))

    def solve(block: Matrix) -> Matrix:
        targets = ops.project(block, origin, weights, np.float64)
        return solvers.on(backend).nonnegative(targets, gram, independent, sum_to_one)

    return solve


def _blurs_spectra(gram: Array, spectra: Array, sum_to_one: bool) -> bool:
    """Say whether two spectra differ, but by too little for their Gram matrix to show it."""
    least, most = _NEARLY_PARALLEL
    lengths = np.sqrt(gram.diagonal())
    is_close = gram > np.cos(most) * np.outer(lengths, lengths)
    if np.count_nonzero(is_close) == np.count_nonzero(lengths):  # No two spectra are close.
        return False
    directions = spectra if sum_to_one else spectra / np.where(lengths, lengths, 1)[:, None]
    apart = directions - directions[is_close.argmax(axis=1)]
    return bool(np.linalg.norm(apart[lengths > 0], axis=1).max() > least)


def _unconstrained(backend: Backend, spectra: Array) -> Operation:
    weights, origin = _inverse(spectra), np.zeros(spectra.shape[1])
    sizes = np.abs(weights)
    # Use float32 products unless they could change the abundances by more than about 1e-5.
    exact = bool((np.abs(spectra) @ sizes).max() > 500 or not 1e-20 < sizes.max() < 1e20)
    return lambda block: linear.on(backend).project(block, origin, weights, np.float32, exact)


def _multiplicative(backend: Backend, spectra: Array, iterations: int) -> Operation:
    gram, origin = spectra @ spectra.T, np.zeros(spectra.shape[1])
    if gram.min() < -0.01 * gram.max():
        raise InputError(
            "ISRA needs spectra that are mostly positive, and two of these point apart. Use nnls."
        )
    # One projection gives each pixel's start and its Ey. The division keeps both within float32.
    weights = np.hstack([_inverse(spectra), spectra.T / gram.max()])
    gram = np.maximum(gram, 0) / gram.max()

    def solve(block: Matrix) -> Matrix:
        rows = linear.on(backend).project(block, origin, weights, np.float32)
        return solvers.on(backend).isra(rows, gram, iterations)

    return solve


def _inverse(spectra: Array) -> Array:
    """Return the pseudo-inverse. For spectra that are clearly independent, QR is quicker."""
    if len(spectra) <= spectra.shape[1]:
        packed, factors, _, _ = lapack.dgeqrf(spectra.T)
        inverse, is_singular = lapack.dtrtri(np.triu(packed[: len(spectra)]))
        if not is_singular and np.abs(inverse).max() < 1e6 / np.abs(packed.diagonal()).max():
            return np.asarray(lapack.dorgqr(packed, factors)[0] @ inverse.T)
    return np.linalg.pinv(spectra, rtol=1e-10)
