"""The Reed-Xiaoli (RX) anomaly detector."""

import numpy as np

from hsilab.algorithms import backgrounds, checks, registry
from hsilab.algorithms.backgrounds import Background
from hsilab.algorithms.blocks import Pixels, prepared
from hsilab.algorithms.moments import Moments, moments, whitening_of
from hsilab.backends import Crossover, linear
from hsilab.cube import CubeLike
from hsilab.errors import InputError
from hsilab.pixels.stages import stage
from hsilab.typing import Array


@registry.algorithm(
    "detect",
    "scores",
    "Reed 1990",
    cost=lambda size: size.moments + size.bands**2,
    gpu_from=Crossover(values=100_000, nanoseconds=6),
)
def rx(
    cube: CubeLike,
    center: bool = True,
    *,
    background: Background | None = None,
    backend: str = "auto",
    device: int = 0,
) -> Array:
    """Score each pixel by its squared Mahalanobis distance from the whole scene.

    The score of a pixel x is (x − m)ᵀK⁻¹(x − m), where m is the mean of the N valid pixels and K
    is their covariance, divided by N. Bands that repeat or combine others are left out.

    Parameters
    ----------
    cube : Cube or (rows, cols, bands) array
        It needs more valid pixels than bands, unless a background is given.
    center : bool
        If False, the score is xᵀR⁻¹x with R = XᵀX / N, as in Molero et al.
    background : Background, optional
        Statistics to use instead of the cube's own.
    backend : {"auto", "numpy", "numba", "cupy", "opencl"}
        Where to compute.
    device : int
        Which of the backend's devices to use.

    Returns
    -------
    (rows, cols) float32 array
        Higher where a pixel is more anomalous, and NaN at invalid pixels.

    References
    ----------
    Reed, I. S. and Yu, X. (1990). Adaptive multiple-band CFAR detection of an optical pattern with
    unknown spectral distribution. IEEE Transactions on Acoustics, Speech, and Signal Processing
    38(10), 1760-1770. doi:10.1109/29.60107

    Molero, J. M., Garzón, E. M., García, I., Quintana-Ortí, E. S. and Plaza, A. (2014). Efficient
    implementation of hyperspectral anomaly detection techniques on GPUs and multicore processors.
    IEEE Journal of Selected Topics in Applied Earth Observations and Remote Sensing.
    doi:10.1109/JSTARS.2014.2328614

    Examples
    --------
    >>> cube = np.random.default_rng(0).normal(size=(20, 30, 5))
    >>> cube[4, 7] += 10
    >>> divmod(int(rx(cube, backend="numpy").argmax()), 30)
    (4, 7)
    """
    with prepared(cube, rx, backend, device) as pixels:
        _, _, origin, weights = whitened_background(pixels, background, center, pixels.good_bands)
        ops = linear.on(pixels.backend)
        with stage("score"):
            return pixels.map_to_image(
                lambda block: ops.squared_norms(block, origin, weights, np.float32)
            )


def no_variation() -> InputError:
    return InputError("Every valid pixel of this cube is the same, so none is an anomaly.")


def whitened_background(
    pixels: Pixels, background: Background | None, center: bool, bands: Array
) -> tuple[Moments, Array, Array, Array]:
    """Whiten a given background, or else the cube's own, on some bands.

    Return the moments, the bands that they cover, and the origin and weights for which
    (x − origin)·weights has unit second moments. Those two span all the cube's good bands, and are
    zero at the ones that are not covered.
    """
    checks.one_of("center", center, (True, False))
    if background is None:
        found = backgrounds.moments_at(moments(pixels), bands[pixels.good_bands])
    else:
        bands = bands & backgrounds.bands_for(pixels, background)
        found = backgrounds.moments_at(background, bands)
    if not bands.any():
        raise InputError("The spectra cover none of the background's good bands.")
    own = whitening_of(found.covariance if center else found.correlation, pixels.backend)
    _check_rank(found.count, own, center, "this cube" if background is None else "the background")
    if len(own) == pixels.bands:
        return found, bands, found.mean * center, own
    origin, weights = np.zeros(pixels.bands), np.zeros((pixels.bands, own.shape[1]))
    origin[bands[pixels.good_bands]], weights[bands[pixels.good_bands]] = found.mean * center, own
    return found, bands, origin, weights


def _check_rank(count: int, weights: Array, center: bool, source: str) -> None:
    if count <= weights.shape[1] + center:
        raise InputError(
            f"This detector needs more valid pixels than bands; {source} has {count} pixels and "
            f"{len(weights)} bands. Use a larger area or fewer bands."
        )
    if weights.shape[1] == 0:
        raise no_variation()
