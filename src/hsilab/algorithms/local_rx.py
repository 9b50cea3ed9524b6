"""RX against a sliding window."""

import numpy as np

from hsilab.algorithms import checks, registry
from hsilab.algorithms.blocks import Pixels, prepared
from hsilab.algorithms.rx import whitened_background
from hsilab.backends import Crossover, linear, windows
from hsilab.backends.windows import Slab, Window
from hsilab.cube import CubeLike, as_cube
from hsilab.errors import InputError
from hsilab.pixels import memory
from hsilab.pixels.stages import stage, tracked
from hsilab.typing import Array

PAPER_WINDOW = 23
_LEAST_PER_BAND = 4 / 3
"""A background with fewer pixels for each band is completed. Otherwise chance would scatter its
scores over twice as widely as a large window's, and without bound as the ratio nears 1."""


def _cost(size: registry.Size) -> float:
    """Count a Cholesky factorisation, and the columns of pixels that enter and leave a window."""
    sliding = (size.params["window"] or PAPER_WINDOW) + size.params["guard"] + 2
    return size.bands**3 / 6 + sliding * size.bands**2


@registry.algorithm(
    "detect",
    "scores",
    "Molero 2014",
    cost=_cost,
    gpu_from=Crossover(pixels=200, nanoseconds=500, precision=np.float32),
)
def local_rx(
    cube: CubeLike,
    window: int | None = None,
    guard: int = 7,
    center: bool = True,
    *,
    backend: str = "auto",
    device: int = 0,
) -> Array:
    """Score each pixel by its squared Mahalanobis distance from the pixels around it.

    The score of a pixel x is (x − m)ᵀK⁻¹(x − m), where m and K are the mean and covariance of its
    background: the valid pixels inside the window and outside the guard. At the borders the
    window shifts inside the image and the guard is clipped.

    Parameters
    ----------
    cube : Cube or (rows, cols, bands) array
    window : int, optional
        The odd side of the square around each pixel. By default it is 23, or the least size with
        two background pixels for each band if that is larger, as far as the image allows.
    guard : int
        The odd side of the inner square that is left out of the background, or 0 for none.
    center : bool
        If False, no mean is removed. The paper's form is `guard=0, center=False`.
    backend : {"auto", "numpy", "numba", "cupy", "opencl"}
        Where to compute.
    device : int
        Which of the backend's devices to use.

    Returns
    -------
    (rows, cols) float32 array
        Higher where a pixel is more anomalous, and NaN at invalid pixels.

    Notes
    -----
    A background that is singular, or has fewer than 4 pixels for every 3 bands, is completed with
    one imaginary pixel for each band. Together these have the whole scene's mean and covariance.

    References
    ----------
    Molero, J. M., Garzón, E. M., García, I., Quintana-Ortí, E. S. and Plaza, A. (2014). Efficient
    implementation of hyperspectral anomaly detection techniques on GPUs and multicore processors.
    IEEE Journal of Selected Topics in Applied Earth Observations and Remote Sensing.
    doi:10.1109/JSTARS.2014.2328614

    Reed, I. S. and Yu, X. (1990). Adaptive multiple-band CFAR detection of an optical pattern with
    unknown spectral distribution. IEEE Transactions on Acoustics, Speech, and Signal Processing
    38(10), 1760-1770. doi:10.1109/29.60107

    Examples
    --------
    >>> cube = np.random.default_rng(0).normal(size=(20, 30, 5))
    >>> cube[4, 7] += 10
    >>> divmod(int(local_rx(cube, window=9, guard=3, backend="numpy").argmax()), 30)
    (4, 7)
    """
    cube = as_cube(cube)
    rows, cols, _ = cube.shape
    guard = checks.whole("guard", guard, 0)
    if guard % 2 == 0 and guard:
        raise InputError(f"guard must be odd, or 0; got {guard}. Use {guard - 1} or {guard + 1}.")
    if window is not None:
        _check_window(checks.whole("window", window, 3), guard, rows, cols)
    with prepared(cube, local_rx, backend, device) as pixels:
        if window is None:
            window = _default_window(pixels.bands, guard, min(rows, cols))
            _check_window(window, guard, rows, cols)
        _, _, origin, weights = whitened_background(pixels, None, center, pixels.good_bands)
        shape = Window(int(window), guard, bool(center))
        scores = np.full((rows, cols), np.nan, np.float32)
        row_bytes = cols * pixels.bands * 8
        # Runs of rows overlap by a window, so a shorter run would mostly repeat its neighbours.
        limit = max(pixels.backend.scratch_bytes(), shape.size * row_bytes)
        with stage("windows"):
            for run in tracked(memory.row_runs(rows, row_bytes, limit)):
                _score_rows(pixels, run, origin, weights, shape, scores)
        return scores


def _check_window(window: int, guard: int, rows: int, cols: int) -> None:
    if window % 2 == 0:
        raise InputError(
            f"window must be odd, to have a centre; got {window}. Use {window - 1} or {window + 1}."
        )
    if window > min(rows, cols):
        raise InputError(
            f"A window of {window} does not fit in a {rows}x{cols} image. "
            f"Use at most {(min(rows, cols) - 1) | 1}, or rx."
        )
    if guard >= window:
        raise InputError(
            f"A guard of {guard} leaves no background in a window of {window} "
            f"({rows}x{cols} image). Use a smaller guard or a larger window."
        )


def _default_window(bands: int, guard: int, side: int) -> int:
    needed = int(np.ceil(np.sqrt(2 * bands + guard**2))) | 1
    return max(3, min(max(PAPER_WINDOW, needed), (side - 1) | 1))


def _score_rows(
    pixels: Pixels, run: slice, origin: Array, weights: Array, window: Window, scores: Array
) -> None:
    """Fill `scores[run]`. A window that fails is tried in higher precision, and then completed.

    Scores do not change under an invertible linear map, so the pixels are whitened first, in
    float64. That leaves most windows well enough conditioned for float32.
    """
    ops, rank, height = windows.on(pixels.backend), weights.shape[1], len(scores)
    top, last_top = window.start(run.start, height), window.start(run.stop - 1, height)
    needed = slice(top, last_top + window.size)
    valid = pixels.valid[needed]
    pending = np.zeros_like(valid)
    pending[run.start - top : run.stop - top] = pixels.valid[run]
    if not pending.any():
        return
    block = pixels.rows(needed)
    has_enough = _background_sizes(valid, window) >= _LEAST_PER_BAND * rank
    for imaginary_pixels, may_try in ((0, has_enough), (rank, True)):
        for precision in ops.precisions(pixels.backend, rank):
            if (tried := pending & may_try).any():
                white = linear.on(pixels.backend).project(block, origin, weights, precision)
                found = ops.score(Slab(white, valid, tried), window, imaginary_pixels)
                np.copyto(scores[needed], found, where=tried)
                pending &= ~tried | np.isnan(found)


def _background_sizes(valid: Array, window: Window) -> Array | int:
    """Count the valid pixels of each background, as if no guard were clipped at the borders."""
    if valid.all():
        return window.size**2 - window.guard**2
    totals = np.zeros(np.add(valid.shape, 1), np.int32)
    totals[1:, 1:] = valid.cumsum(axis=1, dtype=np.int32).cumsum(axis=0, dtype=np.int32)

    def within(side: int) -> Array:
        top, left = (np.clip(np.arange(n) - side // 2, 0, n - side) for n in valid.shape)
        strips = totals[top + side] - totals[top]
        return strips.take(left + side, axis=1) - strips.take(left, axis=1)

    return within(window.size) - within(window.guard)
