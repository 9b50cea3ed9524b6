"""Finding known materials: the spectral angle, the matched filter and ACE."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from hsilab.algorithms import backgrounds, known_spectra, registry
from hsilab.algorithms.backgrounds import Background
from hsilab.algorithms.blocks import Pixels, prepared
from hsilab.algorithms.rx import whitened_background
from hsilab.algorithms.selecting_spectra import Selection
from hsilab.backends import Crossover, Matrix, comparing, linear
from hsilab.cube import CubeLike
from hsilab.errors import InputError
from hsilab.pixels.stages import stage
from hsilab.typing import Array

_LEAST_DISTANCE = 1e-6
"""A target that is fewer standard deviations than this from the mean has no direction."""


@registry.algorithm(
    "find",
    "targets",
    "Kruse 1993",
    cost=lambda size: 2 * size.bands * (size.n + 1),
    gpu_from=Crossover(values=20_000_000),
    lower_is_closer=True,
)
def sam(cube: CubeLike, spectra: ArrayLike, *, backend: str = "auto", device: int = 0) -> Array:
    """Map the spectral angle between each pixel and each target.

    The angle between a pixel x and a target t is arccos(xᵀt / (‖x‖·‖t‖)). It does not depend on
    the brightness or the units of either.

    Parameters
    ----------
    cube : Cube or (rows, cols, bands) array
    spectra : (n, bands) array, Endmembers or Library
        The targets. They are compared on the bands that they all cover.
    backend : {"auto", "numpy", "numba", "cupy", "opencl"}
        Where to compute.
    device : int
        Which of the backend's devices to use.

    Returns
    -------
    (rows, cols, n) float32 array
        Radians, so lower is a better match. It is NaN at invalid pixels, and for a target that
        was left out with a warning.

    References
    ----------
    Kruse, F. A., Lefkoff, A. B., Boardman, J. W., Heidebrecht, K. B., Shapiro, A. T., Barloon,
    P. J. and Goetz, A. F. H. (1993). The spectral image processing system (SIPS): interactive
    visualization and analysis of imaging spectrometer data. Remote Sensing of Environment
    44(2-3), 145-163. doi:10.1016/0034-4257(93)90013-N

    Examples
    --------
    >>> angles = sam([[[2, 0], [3, 3], [0, 1]]], [[1, 0]], backend="numpy")
    >>> np.degrees(angles).round().ravel().tolist()
    [0.0, 45.0, 90.0]
    """
    with prepared(cube, sam, backend, device) as pixels:
        targets, chosen = known_spectra.usable(pixels, spectra)
        directions = targets.T / np.linalg.norm(targets, axis=1)
        ops, used = comparing.on(pixels.backend), chosen.bands[pixels.good_bands]
        return _maps(pixels, lambda block: ops.angles(block, directions, used), chosen)


@registry.algorithm(
    "find",
    "targets",
    "Manolakis 2002",
    cost=lambda size: size.moments + 2 * size.bands * size.n,
    gpu_from=Crossover(values=400_000),
)
def matched_filter(
    cube: CubeLike,
    spectra: ArrayLike,
    *,
    background: Background | None = None,
    backend: str = "auto",
    device: int = 0,
) -> Array:
    """Estimate how much of each target each pixel holds, against a Gaussian background.

    For a background with the mean m and the covariance K, the score of a pixel x for a target t is

        (t − m)ᵀK⁻¹(x − m) / (t − m)ᵀK⁻¹(t − m).

    Parameters
    ----------
    cube : Cube or (rows, cols, bands) array
    spectra : (n, bands) array, Endmembers or Library
        The targets, in the cube's units. They are compared on the bands that they all cover.
    background : Background, optional
        Where m and K come from. If it is left out, they are the cube's own, which then needs more
        valid pixels than bands.
    backend : {"auto", "numpy", "numba", "cupy", "opencl"}
        Where to compute.
    device : int
        Which of the backend's devices to use.

    Returns
    -------
    (rows, cols, n) float32 array
        0 at the background's mean and 1 at the target. It is NaN at invalid pixels, and for a
        target that was left out with a warning.

    References
    ----------
    Manolakis, D. and Shaw, G. (2002). Detection algorithms for hyperspectral imaging
    applications. IEEE Signal Processing Magazine 19(1), 29-43. doi:10.1109/79.974724

    Examples
    --------
    >>> cube = np.random.default_rng(0).normal(5, 1, size=(20, 30, 4))
    >>> cube[4, 7] = target = [9, 2, 9, 2]
    >>> round(float(matched_filter(cube, [target], backend="numpy")[4, 7, 0]), 3)
    1.0
    """
    with prepared(cube, matched_filter, backend, device) as pixels:
        mean, whitening, targets, chosen = _whitened_targets(pixels, spectra, background)
        filters = whitening @ (targets.T / np.sum(targets**2, axis=1))
        ops = linear.on(pixels.backend)
        return _maps(pixels, lambda block: ops.project(block, mean, filters, np.float32), chosen)


@registry.algorithm(
    "find",
    "targets",
    "Kraut 1999",
    cost=lambda size: size.moments + size.bands**2 + 2 * size.bands * size.n,
    gpu_from=Crossover(values=100_000, nanoseconds=6),
)
def ace(
    cube: CubeLike,
    spectra: ArrayLike,
    *,
    background: Background | None = None,
    backend: str = "auto",
    device: int = 0,
) -> Array:
    """Score each pixel for each target by the adaptive coherence estimator (ACE).

    The score is the squared cosine between the pixel x and the target t, after whitening by a
    background with the mean m and the covariance K. With y = x − m and s = t − m, it is

        (sᵀK⁻¹y)² / (sᵀK⁻¹s · yᵀK⁻¹y).

    Parameters
    ----------
    cube : Cube or (rows, cols, bands) array
    spectra : (n, bands) array, Endmembers or Library
        The targets, in the cube's units. They are compared on the bands that they all cover.
    background : Background, optional
        Where m and K come from. If it is left out, they are the cube's own, which then needs more
        valid pixels than bands.
    backend : {"auto", "numpy", "numba", "cupy", "opencl"}
        Where to compute.
    device : int
        Which of the backend's devices to use.

    Returns
    -------
    (rows, cols, n) float32 array
        From 0 to 1, and higher is a better match. It is NaN at invalid pixels, and for a target
        that was left out with a warning.

    References
    ----------
    Kraut, S. and Scharf, L. L. (1999). The CFAR adaptive subspace detector is a scale-invariant
    GLRT. IEEE Transactions on Signal Processing 47(9), 2538-2541. doi:10.1109/78.782198

    Examples
    --------
    >>> cube = np.random.default_rng(0).normal(5, 1, size=(20, 30, 4))
    >>> cube[4, 7] = target = [9, 2, 9, 2]
    >>> divmod(int(ace(cube, [target], backend="numpy").argmax()), 30)
    (4, 7)
    """
    with prepared(cube, ace, backend, device) as pixels:
        mean, whitening, targets, chosen = _whitened_targets(pixels, spectra, background)
        filters = whitening @ (targets.T / np.linalg.norm(targets, axis=1))
        ops = linear.on(pixels.backend)

        def score(block: Matrix) -> Matrix:
            products = ops.project(block, mean, filters, np.float32)
            squares = ops.squared_norms(block, mean, whitening)
            return comparing.on(pixels.backend).squared_ratios(products, squares)

        return _maps(pixels, score, chosen)


def _whitened_targets(
    pixels: Pixels, spectra: ArrayLike, background: Background | None
) -> tuple[Array, Array, Array, Selection]:
    """Return the background's mean and whitening, the whitened targets, and which they are."""
    targets, chosen = known_spectra.usable(pixels, spectra)
    found, _, mean, whitening = whitened_background(pixels, background, True, chosen.bands)
    known_spectra.check_units(pixels, targets, chosen, backgrounds.typical_value(found))
    whitened = (targets - mean) @ whitening
    if (distances := np.linalg.norm(whitened, axis=1)).min() < _LEAST_DISTANCE:
        raise InputError(
            f"spectra[{np.flatnonzero(chosen.kept)[distances.argmin()]}] is the background's mean, "
            "so no pixel can stand out as that target. Leave it out, or use sam."
        )
    return mean, whitening, whitened, chosen


def _maps(pixels: Pixels, score: Callable[[Matrix], Matrix], chosen: Selection) -> Array:
    """Return a map for each spectrum that was given, with NaN for those that were left out."""
    with stage("score"):
        return known_spectra.maps(pixels, score, chosen, np.nan)
