"""Comparisons of pixels in Numba."""

from typing import cast

import numpy as np

from hsilab.backends.linear import cpu as linear
from hsilab.jit import simd
from hsilab.jit.compiling import inlined, kernel
from hsilab.jit.copying import prefetch
from hsilab.jit.ranges import Screening, passes
from hsilab.jit.simd import aligned_zeros, padded
from hsilab.jit.threads import even_slices, map_on_threads
from hsilab.pixels.gathering import Gathered, Unscreened, chunks, unwrapped
from hsilab.pixels.optimism import UnusualPixelError
from hsilab.typing import Array

_AT_ONCE = 4
"""The number of directions whose products with two pixels are summed in registers together."""
_SCREENED_ROWS = 16


def angles(block: Array | Gathered | Unscreened, directions: Array, used: Array) -> Array:
    bands, count = directions.shape
    out = np.empty((len(block), count), np.float32)
    # The first row holds ones at the bands that are used, and the others hold the directions.
    table = aligned_zeros((1 + count + _AT_ONCE, padded(bands, float)), float)
    table[0, :bands], table[1 : count + 1, :bands] = used, directions.T
    # The kernel screens each pixel as it reads it, which saves a pass over the cube.
    matrix, screening = unwrapped(block)

    def run(part: slice) -> None:
        products = np.empty((2, count + _AT_ONCE))
        for rows, values in chunks(matrix, part):
            if not _half_chords(values, table, screening, products, out[rows]):
                raise UnusualPixelError
        np.arcsin(out[part], out=out[part])
        out[part] *= 2

    map_on_threads(run, even_slices(len(block), 2**19 // bands, most=32))
    return out


@kernel
def _half_chords(
    block: Array, table: Array, screening: Screening, products: Array, out: Array
) -> bool:
    """Write the sine of half of each angle. Unlike a cosine, it keeps small angles in float32.

    Return False on meeting a pixel that fails the screening.
    """
    count = out.shape[1]
    one, several = simd.zero_tile(table, 1, 1), simd.zero_tile(table, _AT_ONCE, 1)
    for first in range(0, len(block), _SCREENED_ROWS):
        stop = min(first + _SCREENED_ROWS, len(block))
        for upper in range(first, stop, 2):
            lower = min(upper + 1, stop - 1)
            if count == 1:
                squares = _sum_pair(one, True, block, upper, lower, table, 0, products)
            else:
                squares = _sum_pair(several, True, block, upper, lower, table, 0, products)
            for start in range(_AT_ONCE, count, _AT_ONCE):
                _sum_pair(several, False, block, upper, lower, table, start, products)
            for own in range(lower - upper + 1):
                scale = 0.5 / np.sqrt(squares[own]) if squares[own] > 0 else 0.0
                for column in range(count):
                    share = np.float32(0.5 - scale * products[own, column])
                    out[upper + own, column] = np.sqrt(min(max(share, _ZERO), _ONE))
        if not passes(block[first:stop], screening):
            return False
    return True


_ZERO, _ONE = np.float32(0), np.float32(1)


@inlined
def _sum_pair(
    zeros: simd.Tile,
    is_first: bool,
    block: Array,
    upper: int,
    lower: int,
    table: Array,
    start: int,
    products: Array,
) -> tuple[float, float]:
    """Multiply two pixels by the directions from `start` on.

    If `is_first`, also return the pixels' squared lengths.
    """
    like, above, below = zeros[0], zeros, zeros
    above_squares, below_squares = like, like
    for band in range(0, block.shape[1], simd.lanes(table)):
        tile = simd.load(zeros, table, 1 + start, band)
        a, b = simd.widen(like, block, upper, band), simd.widen(like, block, lower, band)
        above = simd.add(above, simd.multiply(tile, a))
        below = simd.add(below, simd.multiply(tile, b))
        if is_first:
            used = simd.load(like, table, 0, band)
            above_squares += a * used * a
            below_squares += b * used * b
            prefetch(block, (upper + 16, 2 * band))
            prefetch(block, (upper + 16, 2 * band + simd.lanes(table)))
    # The next round overwrites the lanes past the tile's rows, and the row's end cuts them off.
    simd.narrow(simd.totals(above), products, 0, start)
    simd.narrow(simd.totals(below), products, 1, start)
    return simd.total(above_squares), simd.total(below_squares)


@kernel
def _squared_ratios(products: Array, squares: Array) -> None:
    for row in range(len(products)):
        scale = 1 / squares[row] if squares[row] > 0 else 0.0
        for column in range(products.shape[1]):
            products[row, column] = min(scale * products[row, column] * products[row, column], 1.0)


def squared_ratios(products: Array, squares: Array) -> Array:
    parts = even_slices(len(products), 2**18 // products.shape[1])
    map_on_threads(lambda part: _squared_ratios(products[part], squares[part]), parts)
    return products


def difference_sums(block: Array | Gathered, first: Array, second: Array) -> tuple[Array, Array]:
    def sums(dtype: type) -> tuple[Array, Array]:
        differences = cast(Gathered, _Differences(block, first, second, dtype))
        return linear.sums(differences, np.zeros(block.shape[1]))

    if block.dtype.kind == "f" or block.dtype.itemsize > 2:
        return sums(np.float32 if block.dtype == np.float32 else np.float64)
    try:
        return sums(np.int16)  # Sums of short integers are the fastest.
    except OverflowError:
        return sums(np.float32)


class _Differences:
    """A matrix of differences that, like a `Gathered` one, is made a few rows at a time."""

    def __init__(self, block: Array | Gathered, first: Array, second: Array, dtype: type) -> None:
        self._block, self._first, self._second = block, first, second
        self.dtype, self.shape = np.dtype(dtype), (len(first), block.shape[1])
        in_cache = max(256, 2**19 // (self.dtype.itemsize * self.shape[1]))
        self.chunk = in_cache if isinstance(block, np.ndarray) else 2 * block.chunk

    def __len__(self) -> int:
        return self.shape[0]

    def read(self, part: slice, out: Array) -> None:
        first, second = self._first[part], self._second[part]
        rows = slice(int(first[0]), int(second[-1]) + 1)
        if isinstance(self._block, np.ndarray):
            values = self._block[rows]
        else:
            values = np.empty((rows.stop - rows.start, self.shape[1]), self._block.dtype)
            self._block.read(rows, values)
            values.flags.writeable = False  # One compiled kernel then serves both cases.
        subtract = _subtract_shorts if self.dtype == np.int16 else _subtract_floats
        if not subtract(values, first - rows.start, second - rows.start, out):
            raise OverflowError


@kernel
def _subtract_shorts(values: Array, first: Array, second: Array, out: Array) -> bool:
    """Fill `out` with the differences, and return whether they all fit in int16."""
    bits = np.int32(0)
    for row in range(len(out)):
        a, b, into = values[first[row]], values[second[row]], out[row]
        for band in range(len(into)):
            difference = np.int32(np.int32(a[band]) - np.int32(b[band]))
            bits = np.int32(bits | np.int32(difference + 2**15))
            into[band] = difference
    return bool(bits >> 16 == 0)


@kernel
def _subtract_floats(values: Array, first: Array, second: Array, out: Array) -> bool:
    for row in range(len(out)):
        a, b, into = values[first[row]], values[second[row]], out[row]
        for band in range(len(into)):
            into[band] = out.dtype.type(a[band]) - out.dtype.type(b[band])
    return True
