"""How far one array lies from another."""

import numpy as np
from numpy.typing import ArrayLike

from hsilab.errors import InputError
from hsilab.metrics.entries import paired
from hsilab.typing import Array


def rmse(estimate: ArrayLike, truth: ArrayLike) -> float:
    """Return the root mean squared error, sqrt(mean((estimate − truth)²)), over all entries.

    Parameters
    ----------
    estimate, truth : arrays of one shape

    Returns
    -------
    float

    Examples
    --------
    >>> rmse([1, 5, np.nan], [3, 3, 3])
    2.0
    """
    estimate, truth = paired(estimate, truth)
    return _root_mean_square(estimate - truth)


def reconstruction_error(cube: ArrayLike, rebuilt: ArrayLike) -> float:
    """Return the relative error ‖cube − rebuilt‖ / ‖cube‖.

    Parameters
    ----------
    cube, rebuilt : arrays of one shape

    Returns
    -------
    float

    Examples
    --------
    >>> reconstruction_error([4, 4], [3, 5])
    0.25
    """
    rebuilt, cube = paired(rebuilt, cube)
    if not cube.any():
        raise InputError("The cube is all zero, so an error relative to it is undefined.")
    return _root_mean_square(rebuilt - cube) / _root_mean_square(cube)


def psnr(rebuilt: ArrayLike, cube: ArrayLike) -> float:
    """Return the peak signal-to-noise ratio, 10·log₁₀(max(cube)² / mean squared error).

    Parameters
    ----------
    rebuilt, cube : arrays of one shape

    Returns
    -------
    float
        In decibels; infinite if the two are equal.

    Examples
    --------
    >>> psnr([9, 1], [10, 0])
    20.0
    """
    rebuilt, cube = paired(rebuilt, cube)
    if (peak := cube.max()) <= 0:
        raise InputError(f"PSNR needs a cube whose largest value is positive; got {peak:g}.")
    error = _root_mean_square(rebuilt - cube)
    return float(20 * (np.log10(peak) - np.log10(error))) if error else np.inf


def _root_mean_square(values: Array) -> float:
    return float(np.sqrt(values @ values / len(values)))
