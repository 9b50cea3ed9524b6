"""The sums of the pixels and of their outer products, in Numba.

Each thread takes a part of the pixels. It copies a few at a time into *strips*, which are three
vectors wide and stay in the cache, and multiplies the strips in register tiles.
"""

from typing import Any

import numpy as np

from hsilab.backends.linear import are_short_integers, from_lower_triangles
from hsilab.jit import simd, tiles
from hsilab.jit.compiling import inlined, kernel
from hsilab.jit.copying import prefetch
from hsilab.jit.simd import TILE_ROWS, aligned_zeros, padded
from hsilab.jit.threads import even_slices, map_on_threads, thread_count
from hsilab.pixels.gathering import Gathered, chunks
from hsilab.typing import Array

_DEPTH = 128
"""The number of rows in a strip."""
_LEAST_DEPTH = 16
"""If integer sums would overflow within this many pairs of pixels, float64 is faster."""


def sums(block: Array | Gathered, origin: Array, exact: bool = True) -> tuple[Array, Array]:
    bands, kind = block.shape[1], block.dtype
    is_short = are_short_integers(kind, origin)
    # With a column of ones added, the product also contains the column sums.
    size = padded(bands + 1, np.float32, vectors=3)
    floats = np.float32 if kind == np.float32 and not exact else np.float64
    whole, real = (origin[None] * is_short).astype(np.int32), origin[None].astype(floats)

    def strips(dtype: type) -> Array:
        width = padded(1, dtype, vectors=3)
        return aligned_zeros((-(-(bands + 1) // width) * _DEPTH, width), dtype)

    # Exact sums are the same however they are split, so they need no more parts than threads.
    most = min(2 * thread_count() if is_short else 32, max(2, 2**23 // bands**2))
    parts = even_slices(len(block), max(2**19 // bands, 2048), most)
    totals = aligned_zeros((len(parts), size, size), float)  # One large array gets huge pages.

    def accumulate(index: int) -> None:
        part, products = parts[index], totals[index]
        packed = strips(np.int32 if is_short else floats)
        squares = np.empty((1, size), np.float32)
        for _, values in chunks(block, part):
            if not is_short:
                _add_floats(values, real, packed, products)
            elif (done := _add_shorts(values, whole, packed, squares, products)) < len(values):
                _add_floats(values[done:], real, strips(floats), products)

    map_on_threads(accumulate, range(len(parts)))
    return from_lower_triangles(totals, bands)


@kernel
def _add_floats(block: Array, origin: Array, packed: Array, products: Array) -> None:
    bands, width = block.shape[1], 3 * simd.lanes(packed)
    like = simd.zero_tile(packed, 1, 1)[0]
    for first in range(0, len(block), _DEPTH):
        depth = min(_DEPTH, len(block) - first)
        for pixel in range(depth):
            for band in range(0, bands, simd.lanes(packed)):
                values = simd.widen(like, block, first + pixel, band)
                shift = simd.widen(like, origin, 0, band)
                simd.store(values - shift, packed, band // width * _DEPTH + pixel, band % width)
            packed[bands // width * _DEPTH + pixel, bands % width] = 1
        _add_products(packed, depth, bands + 1, products, block, first + depth)


@kernel
def _add_shorts(block: Array, origin: Array, packed: Array, squares: Array, products: Array) -> int:
    """Add exact integer products, with two pixels in each lane. Return how many pixels were done.

    This stops early if the values are too large. No sum of products can exceed the larger of its
    two bands' sums of squares, so those sums show whether any would overflow.
    """
    bands, width = block.shape[1], 3 * simd.lanes(packed)
    like, first, depth = simd.zero_tile(packed, 1, 1)[0], 0, _DEPTH
    real = simd.zero_tile(squares, 1, 1)[0]
    while first < len(block) and depth >= _LEAST_DEPTH:
        count, peak = min(2 * depth, len(block) - first), real
        squares.fill(0)
        for pixel in range(0, count, 2):
            for band in range(0, bands, simd.lanes(packed)):
                shift = simd.widen(like, origin, 0, band)
                even = simd.widen(like, block, first + pixel, band) - shift
                odd = like
                if pixel + 1 < count:
                    odd = simd.widen(like, block, first + pixel + 1, band) - shift
                row = band // width * _DEPTH + pixel // 2
                simd.store(simd.pair(even, odd), packed, row, band % width)
                a, b = simd.as_floats(even), simd.as_floats(odd)
                peak = simd.maximum(peak, simd.maximum(a * a, b * b))
                simd.store(simd.load(real, squares, 0, band) + a * a + b * b, squares, 0, band)
            ones = 0x10001 if pixel + 1 < count else 1
            packed[bands // width * _DEPTH + pixel // 2, bands % width] = ones
        largest = np.float32(0)
        for band in range(bands):
            largest = max(largest, squares[0, band])
        if largest > 2e9 or simd.total(simd.greater(peak, 1e9)) > 0:
            depth //= 2
            continue
        first += count
        _add_products(packed, (count + 1) // 2, bands + 1, products, block, first)
        depth = min(_DEPTH, 2 * depth if largest < 6e8 else depth)
    return first


@inlined
def _add_products(
    packed: Array, depth: int, size: int, products: Array, block: Array, upcoming: int
) -> None:
    """Add the strips' products to the lower triangle of `products`.

    Meanwhile, prefetch `block` from the row `upcoming` on.
    """
    lanes, step, fetched = simd.lanes(packed), 32 // block.itemsize, 0
    width, ahead = 3 * lanes, 2 * depth * block.shape[1]
    for strip in range(len(packed) // _DEPTH):
        for row in range(strip * width, size, TILE_ROWS):
            stop = min(width, (row // lanes + 1) * lanes - strip * width)
            fetch = (block, upcoming, min(fetched, ahead), step * (fetched < ahead))
            _add_tile(packed, 0, stop, (packed, depth, strip, row, products, fetch))
            fetched += step * depth


@tiles.in_strips
def _add_tile(tile: simd.Tile, _: int, arguments: Any) -> None:
    packed, depth, strip, row, products, (block, upcoming, fetched, step) = arguments
    width = 3 * simd.lanes(packed)
    left, lane = row // width * _DEPTH, row % width
    for pixel in range(depth):
        right = simd.load(tile[0], packed, strip * _DEPTH + pixel, 0)
        tile = simd.add_outer(tile, packed, left + pixel, lane, right)
        prefetch(block, (upcoming, fetched + pixel * step))
    simd.add_to(tile, products, row, strip * width)
