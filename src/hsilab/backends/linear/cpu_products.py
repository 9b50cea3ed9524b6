"""Products with small matrices in Numba: pixels are widened a few at a time, never as a whole."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from hsilab.backends import simd, tiles
from hsilab.backends.linear import depths
from hsilab.backends.simd import TILE_ROWS, aligned_zeros, padded
from hsilab.compiling import allocating_kernel, inlined, kernel
from hsilab.cube import Array
from hsilab.gathering import Gathered, chunks
from hsilab.strides import prefetch
from hsilab.threads import pieces, spread

T = TypeVar("T")
Block = Array | Gathered

_NARROW = 3 * TILE_ROWS // 4
"""Up to so many columns would leave most of a vector idle, so the bands lie across its lanes."""


class _Work(NamedTuple):
    """A product's terms, padded to whole vectors, and one thread's buffers."""

    origin: Array
    weights: Array
    """Transposed, if narrow."""
    columns: int
    reach: Array
    """The columns' `depths`; empty, if narrow."""
    shifted: Array
    product: Array


def project(block: Block, origin: Array, weights: Array, dtype: type, exact: bool = True) -> Array:
    out: Array = np.empty((len(block), weights.shape[1]), dtype)
    working = np.float64 if exact else np.result_type(block.dtype, np.float32).type
    _in_chunks(block, origin, weights, working, lambda at, x, work: _project(x, work, out[at]))
    return out


def squared_norms(block: Block, origin: Array, weights: Array) -> Array:
    out = np.empty(len(block))
    _in_chunks(block, origin, weights, np.float64, lambda at, x, work: _norms(x, work, out[at]))
    return out


def squared_lengths(block: Block) -> Array:
    out = np.empty(len(block))

    def run(part: slice) -> None:
        for rows, values in chunks(block, part):
            _lengths(values, out[rows])

    spread(run, pieces(len(block), 2**20 // block.shape[1], most=32))
    return out


def extremes(block: Block, weights: Array, offsets: Array, relative: bool) -> tuple[Array, Array]:
    def search(rows: slice, values: Array, work: _Work) -> tuple[Array, Array]:
        best, places = _extremes(values, work, offsets[None].astype(float), relative)
        return best, places.astype(np.int64) + rows.start

    found = _in_chunks(block, np.zeros(len(weights)), weights, np.float64, search)
    values, rows = map(np.array, zip(*found, strict=True))
    return values.max(axis=0), rows[values.argmax(axis=0), np.arange(len(offsets))]


def _in_chunks(
    block: Block,
    origin: Array,
    weights: Array,
    working: type,
    run: Callable[[slice, Array, _Work], T],
) -> list[T]:
    bands, columns = weights.shape
    length, width = padded(bands, working), padded(columns, working)
    shift = aligned_zeros((1, length), working)
    shift[0, :bands] = origin
    if is_narrow := columns <= _NARROW and bands >= 4 * columns:
        wide, reach = aligned_zeros((_NARROW, length), working), np.zeros(0, np.int32)
        wide[:columns, :bands] = weights.T
    else:
        wide, reach = aligned_zeros((bands, width), working), np.zeros(width, np.int32)
        wide[:, :columns], reach[:columns] = weights, depths(weights)
    height = (6 if columns > 48 or bands < 48 else 2) * TILE_ROWS
    shapes = (height * (not is_narrow), simd.pitch(bands, working)), (height, width)

    def with_buffers(part: slice) -> list[T]:
        work = _Work(shift, wide, columns, reach, *(aligned_zeros(s, working) for s in shapes))
        return [run(rows, values, work) for rows, values in chunks(block, part)]

    parts = pieces(len(block), 2**23 // (max(bands, 24) * max(width, 16)), most=32)
    return [result for results in spread(with_buffers, parts) for result in results]


@kernel
def _multiply_chunk(block: Array, first: int, work: _Work) -> int:
    """Fill `work.product` from the row `first` on; returns how many rows there were."""
    count, like = min(len(work.product), len(block) - first), simd.zero_tile(work.origin, 1, 1)[0]
    if len(work.reach) == 0:
        if work.columns <= 2:
            _dots(simd.zero_tile(work.origin, 2, 1), block, first, count, work)
        else:
            _dots(simd.zero_tile(work.origin, _NARROW, 1), block, first, count, work)
        return count
    origin, shifted = work.origin, work.shifted
    for pixel in range(count):
        for band in range(0, block.shape[1], simd.lanes(origin)):
            values = simd.widen(like, block, first + pixel, band)
            simd.store(values - simd.load(like, origin, 0, band), shifted, pixel, band)
            prefetch(block, (first + pixel + len(shifted), band))
    tiles.multiply(shifted, count, work.weights, work.reach, work.product)
    return count


@inlined
def _dots(zeros: simd.Tile, block: Array, first: int, count: int, work: _Work) -> None:
    origin, weights, last = work.origin, work.weights, len(block) - 1
    for pixel in range(0, count, 2):
        row, upper, lower = first + pixel, zeros, zeros
        for band in range(0, block.shape[1], simd.lanes(origin)):
            shift, tile = simd.load(zeros[0], origin, 0, band), simd.load(zeros, weights, 0, band)
            values = simd.widen(shift, block, row, band) - shift
            upper = simd.add(upper, simd.multiply(tile, values))
            values = simd.widen(shift, block, min(row + 1, last), band) - shift
            lower = simd.add(lower, simd.multiply(tile, values))
            prefetch(block, (row + 16, 2 * band))
            prefetch(block, (row + 16, 2 * band + simd.lanes(origin)))
        simd.store(simd.totals(upper), work.product, pixel, 0)
        simd.store(simd.totals(lower), work.product, pixel + 1, 0)


@kernel
def _project(block: Array, work: _Work, out: Array) -> None:
    product, like = work.product, simd.zero_tile(work.product, 1, 1)[0]
    for first in range(0, len(block), len(product)):
        for pixel in range(_multiply_chunk(block, first, work)):
            for column in range(0, out.shape[1], simd.lanes(product)):
                simd.narrow(simd.load(like, product, pixel, column), out, first + pixel, column)


@kernel
def _norms(block: Array, work: _Work, out: Array) -> None:
    for first in range(0, len(block), len(work.product)):
        _lengths(work.product[: _multiply_chunk(block, first, work)], out[first:])


@kernel
def _lengths(block: Array, out: Array) -> None:
    zero = simd.zero_tile(out, 1, 1)[0]
    for pixel in range(len(block)):
        total = zero
        for band in range(0, block.shape[1], simd.lanes(out)):
            values = simd.widen(zero, block, pixel, band)
            total += values * values
            prefetch(block, (pixel + 16, band))
        out[pixel] = simd.total(total)


@allocating_kernel
def _extremes(block: Array, work: _Work, offsets: Array, relative: bool) -> tuple[Array, Array]:
    product, columns, like = work.product, work.columns, simd.zero_tile(work.product, 1, 1)[0]
    found = np.empty((2, product.shape[1]))
    found.fill(-1)
    for first in range(0, len(block), len(product)):
        count = _multiply_chunk(block, first, work)
        for column in range(0, columns, simd.lanes(product)):
            best, rows = simd.load(like, found, 0, column), simd.load(like, found, 1, column)
            shift = simd.widen(like, offsets, 0, column)
            for pixel in range(count):
                values = simd.load(like, product, pixel, column) + shift
                if relative:
                    last = product[pixel, columns - 1] + offsets[0, columns - 1]
                    values *= 1 / last if last > 0 else 0.0
                values = simd.maximum(values, like - values)
                rows = simd.maximum(rows, simd.greater(values, best) * (first + pixel))
                best = simd.maximum(best, values)
            simd.store(best, found, 0, column)
            simd.store(rows, found, 1, column)
    return found[0, :columns], found[1, :columns]
