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
from hsilab.jit.ranges import Screening, passes
from hsilab.jit.simd import TILE_ROWS, aligned_zeros, padded
from hsilab.jit.threads import even_slices, map_on_threads, thread_count
from hsilab.pixels.gathering import Gathered, Unscreened, chunks, unwrapped
from hsilab.pixels.optimism import UnusualPixelError
from hsilab.typing import Array

_DEPTH = 96
"""The number of rows in a strip."""
_LEAST_DEPTH = 16
"""If integer sums would overflow within this many pairs of pixels, float64 is faster."""


def sums(
    block: Array | Gathered | Unscreened, origin: Array, exact: bool = True
) -> tuple[Array, Array]:
    (matrix, screening), bands, kind = unwrapped(block), block.shape[1], block.dtype
    is_short = are_short_integers(kind, origin)
    size = padded(bands, np.float32, vectors=3)
    floats = np.float32 if kind == np.float32 and not exact else np.float64
    whole, real = (origin[None] * is_short).astype(np.int32), origin[None].astype(floats)

    def strips(dtype: type) -> Array:
        width = padded(1, dtype, vectors=3)
        return aligned_zeros((-(-bands // width) * _DEPTH, width), dtype)

    # Exact sums are the same however they are split, so they need no more parts than threads.
    most = min(2 * thread_count() if is_short else 32, max(2, 2**23 // bands**2))
    parts = even_slices(len(block), max(2**19 // bands, 2048), most)
    # One large array gets huge pages. The last row of each part holds its column sums.
    totals = aligned_zeros((len(parts), padded(bands, float) + 1, size), float)

    def accumulate(index: int) -> None:
        part, products = parts[index], totals[index]
        packed = strips(np.int32 if is_short else floats)
        partial = np.empty((1, size), np.int32)
        for _, values in chunks(matrix, part):
            done = (
                _add_shorts(values, screening, whole, packed, partial, products) if is_short else 0
            )
            if 0 <= done < len(values):
                room = strips(floats) if is_short else packed
                done = _add_floats(values[done:], screening, real, room, products)
            if done < 0:
                raise UnusualPixelError

    map_on_threads(accumulate, range(len(parts)))
    return from_lower_triangles(totals, bands, -1)


@kernel
def _add_floats(
    block: Array, screening: Screening, origin: Array, packed: Array, products: Array
) -> int:
    """Add products in the type of `packed`. Return -1 on meeting an unusual pixel, and else 0."""
    bands, width = block.shape[1], 3 * simd.lanes(packed)
    like = simd.zero_tile(packed, 1, 1)[0]
    for first in range(0, len(block), _DEPTH):
        depth = min(_DEPTH, len(block) - first)
        for band in range(0, bands, simd.lanes(packed)):
            shift, total, top = simd.widen(like, origin, 0, band), like, band // width * _DEPTH
            for pixel in range(depth):
                values = simd.widen(like, block, first + pixel, band) - shift
                simd.store(values, packed, top + pixel, band % width)
                total += values
            simd.add_to(total, products, len(products) - 1, band)
        if not passes(block[first : first + depth], screening):
            return -1
        _add_products(packed, depth, bands, products, block, first + depth)
    return 0


@kernel
def _add_shorts(
    block: Array,
    screening: Screening,
    origin: Array,
    packed: Array,
    partial: Array,
    products: Array,
) -> int:
    """Add exact integer products, with two pixels in each lane. Return how many pixels were done.

    This stops early if the values are too large. No sum of products can exceed the larger of its
    two bands' sums of squares, so those sums show whether any would overflow. An unusual
    pixel makes it return -1.
    """
    bands, width = block.shape[1], 3 * simd.lanes(packed)
    like, first, depth = simd.zero_tile(packed, 1, 1)[0], 0, _DEPTH
    real = simd.as_floats(like)
    while first < len(block) and depth >= _LEAST_DEPTH:
        count, peak, largest = min(2 * depth, len(block) - first), real, real
        for band in range(0, bands, simd.lanes(packed)):
            shift, top = simd.widen(like, origin, 0, band), band // width * _DEPTH
            total, squares = like, real
            for pixel in range(0, count, 2):
                even, odd = simd.widen(like, block, first + pixel, band) - shift, like
                if pixel + 1 < count:
                    odd = simd.widen(like, block, first + pixel + 1, band) - shift
                simd.store(simd.pair(even, odd), packed, top + pixel // 2, band % width)
                a, b = simd.as_floats(even), simd.as_floats(odd)
                both = a * a + b * b
                total, squares, peak = (
                    total + (even + odd),
                    squares + both,
                    simd.maximum(peak, both),
                )
            simd.store(total, partial, 0, band)
            largest = simd.maximum(largest, squares)
        if simd.total(simd.greater(largest, 2e9) + simd.greater(peak, 1e9)) > 0:
            depth //= 2
            continue
        if not passes(block[first : first + count], screening):
            return -1
        first += count
        for band in range(0, bands, simd.lanes(packed)):
            simd.add_to(simd.load(like, partial, 0, band), products, len(products) - 1, band)
        _add_products(packed, (count + 1) // 2, bands, products, block, first)
        depth = depth if simd.total(simd.greater(largest, 6e8)) > 0 else min(_DEPTH, 2 * depth)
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
