"""Each band's noise: what neither the other bands nor the neighbouring pixel explain."""

import numpy as np

from hsilab.typing import Array

_FEWEST_BANDS = 8
_PAIRS = 4096
_MEDIAN_OF_NORMAL = 0.6745
"""The median size of a normal variable, in standard deviations."""


def band_noise(pixels: Array) -> Array:
    """Return each band's standard deviation of noise, from (n, bands) pixels in image order.

    Each band's differences between neighbours are regressed on the other bands' differences. The
    median of what is left ignores fires and other rare pixels. With too few bands or pixels to
    tell noise from signal, the noise is given as 0.
    """
    bands = pixels.shape[1]
    first = np.arange(0, len(pixels) - 1, 1 + len(pixels) // max(_PAIRS, 4 * bands))
    steps = pixels[first + 1] / np.float64(2) - pixels[first] / np.float64(2)
    steps = steps[steps.any(axis=1)]
    if bands < _FEWEST_BANDS or len(steps) < 2 * bands:
        return np.zeros(bands)
    spans = np.maximum(np.abs(steps).max(axis=0), np.finfo(float).tiny)
    steps /= spans
    products = steps.T @ steps
    inverse = np.linalg.inv(products + np.diag(1e-13 * np.diag(products) + 1e-30))
    left = np.abs((inverse / np.diag(inverse)).T @ steps.T)
    left.partition(len(steps) // 2, axis=1)
    # The fit absorbs one degree of freedom for each band, and the differences were halved.
    spread = np.sqrt(2 * len(steps) / (len(steps) - bands + 1)) / _MEDIAN_OF_NORMAL
    return spans * left[:, len(steps) // 2] * spread


def noise_in_the_dark(pixels: Array) -> Array:
    """Return `band_noise` for the darkest quarter of the pixels, such as water, which has least."""
    brightness = pixels[:, :: 1 + pixels.shape[1] // 32].mean(axis=1, dtype=float)
    count = max(len(pixels) // 4, 8 * pixels.shape[1])
    return band_noise(pixels[np.sort(np.argsort(brightness, kind="stable")[:count])])
