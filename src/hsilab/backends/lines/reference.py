"""Neighbours, openings and closings in SciPy."""

import numpy as np
from scipy import ndimage

from hsilab.backends.base import Backend
from hsilab.pixels import memory
from hsilab.typing import Array

_NEIGHBOURS = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]])


def number(backend: Backend, valid: Array, row_starts: Array) -> Array:
    places = memory.allocate(valid.shape, np.int64)
    places.fill(-1)
    places[valid] = np.arange(row_starts[-1])
    return places


def contrasts(values: Array, places: Array) -> Array:
    out, valid = memory.allocate(values.shape, np.float32), places >= 0
    counts = _sums(valid.astype(float), _NEIGHBOURS)[valid]
    for index, column in enumerate(values.T):
        sums = _sums(_image(column, valid, 0), _NEIGHBOURS)[valid]
        out[:, index] = np.where(counts > 0, column - sums / np.maximum(counts, 1), 0)
    return out


def smoothed(values: Array, places: Array) -> Array:
    return (values - contrasts(values[:, None], places)[:, 0] / 2).astype(np.float32)


def residuals(values: Array, places: Array, reach: int) -> Array:
    out, valid = memory.allocate(values.shape, np.float32), places >= 0
    lines = _lines(valid, reach)
    for index, column in enumerate(values.T):
        opening, closing = _opening(column, valid, lines), -_opening(-column, valid, lines)
        out[:, index] = np.nan_to_num((column - opening) - (closing - column))
    return out


def openings(values: Array, places: Array, reach: int, fill: float) -> Array:
    valid = places >= 0
    return np.nan_to_num(_opening(values, valid, _lines(valid, reach)), nan=fill).astype(np.float32)


def _lines(valid: Array, reach: int) -> list[tuple[Array, Array]]:
    """Return each line's footprint, with an image of where its centre may lie."""
    diagonal = np.eye(2 * reach + 1)
    row = np.ones((1, len(diagonal)))
    return [
        (line, valid & (_sums(valid.astype(float), line) > reach))
        for line in (row, row.T, diagonal, diagonal[::-1])
    ]


def _opening(values: Array, valid: Array, lines: list[tuple[Array, Array]]) -> Array:
    """Return the opening at each valid pixel, or NaN where no line covers it."""
    image, best = _image(values, valid, np.inf), np.full(len(values), -np.inf)
    for line, centres in lines:
        heights = ndimage.minimum_filter(image, footprint=line, mode="constant", cval=np.inf)
        heights[~centres] = -np.inf
        highest = ndimage.maximum_filter(heights, footprint=line, mode="constant", cval=-np.inf)
        best = np.maximum(best, highest[valid])
    return np.where(best > -np.inf, best, np.nan)


def _image(values: Array, valid: Array, fill: float) -> Array:
    image = np.full(valid.shape, fill, float)
    image[valid] = values
    return image


def _sums(image: Array, footprint: Array) -> Array:
    return np.asarray(ndimage.correlate(image, footprint, mode="constant"))
