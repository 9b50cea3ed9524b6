"""Choosing pixels that stand for a cube. The choice is the same however the cube is stored."""

from functools import lru_cache

import numpy as np

from hsilab.typing import Array

SMALL, LARGE = 48, 8192
"""The sizes of a first sample, and of one from which shares or moments are estimated."""
_ROWS = 6
GOLDEN = (5**0.5 - 1) / 2
"""Steps of this share of a range never fall into step with a scene's stripes."""


@lru_cache
def first_places(rows: int, cols: int) -> Array:
    """Return the places of a small sample. They lie in few rows, because files are read by rows."""
    if rows * cols <= SMALL or cols < SMALL // _ROWS:
        return places_among(np.ones((rows, cols), bool), SMALL)
    steps = np.arange(SMALL)
    down = (2 * (steps * _ROWS // SMALL) + 1) * rows // (2 * _ROWS)
    return down * cols + ((steps + 0.5) * GOLDEN % 1 * cols).astype(np.intp)


def places_among(pixels: Array, size: int) -> Array:
    """Return the places of up to `size` of the marked pixels, spread evenly over them."""
    places = np.flatnonzero(pixels)
    if len(places) <= size:
        return places
    steps = np.arange(size)
    return places[((steps + steps * GOLDEN % 1) * (len(places) / size)).astype(np.intp)]
