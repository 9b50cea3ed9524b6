"""Linear operations in Numba: pixels are widened a cache-full at a time, never as a whole."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from hsilab.backends import simd, tiles
from hsilab.backends.linear import depths
from hsilab.backends.simd import TILE_ROWS, aligned_zeros, padded
from hsilab.cube import Array
from hsilab.threads import kernel, pieces, spread

T = TypeVar("T")
_Work = tuple[Array, Array, Array, Array]
"""Padded weights, their depths, and a thread's two buffers."""

_STRIP = padded(1, np.float64, vectors=3)
_DEPTH = 128
"""Pixels widened at a time."""


def sums(block: Array, origin: Array) -> tuple[Array, Array]:
    bands = block.shape[1]
    strips = -(-(bands + 1) // _STRIP)  # a column of ones makes the sums part of the product

    def accumulate(part: slice) -> Array:
        products = aligned_zeros((strips * _STRIP, strips * _STRIP), np.float64)
        packed = aligned_zeros((strips, _DEPTH, _STRIP), np.float64)
        _accumulate(block[part], origin, packed, products)
        return products

    most = min(32, max(2, 2**23 // bands**2))
    lower = np.tril(sum(spread(accumulate, pieces(len(block), 2048, most))))
    products = lower[:bands, :bands]
    return lower[bands, :bands], products + np.tril(products, -1).T


def project(block: Array, origin: Array, weights: Array, dtype: type) -> Array:
    out: Array = np.empty((len(block), weights.shape[1]), dtype)
    _in_parts(block, weights, lambda part, work: _project(block[part], origin, *work, out[part]))
    return out


def squared_norms(block: Array, origin: Array, weights: Array) -> Array:
    out = np.empty(len(block))
    _in_parts(block, weights, lambda part, work: _norms(block[part], origin, *work, out[part]))
    return out


def squared_lengths(block: Array) -> Array:
    out = np.empty(len(block))
    spread(
        lambda part: _lengths(block[part], out[part]), pieces(len(block), 2**19 // block.shape[1])
    )
    return out


def extremes(block: Array, weights: Array, offsets: Array, relative: bool) -> tuple[Array, Array]:
    def search(part: slice, work: _Work) -> tuple[Array, Array]:
        values, rows = _extremes(block[part], np.zeros(len(weights)), *work, offsets, relative)
        return values, rows + part.start

    values, rows = map(np.array, zip(*_in_parts(block, weights, search), strict=True))
    return values.max(axis=0), rows[values.argmax(axis=0), np.arange(len(offsets))]


def _in_parts(block: Array, weights: Array, run: Callable[[slice, _Work], T]) -> list[T]:
    bands, columns = weights.shape
    width = padded(columns, np.float64)
    wide = aligned_zeros((bands, width), np.float64)
    wide[:, :columns] = weights
    reach = np.zeros(width, np.int32)
    reach[:columns] = depths(weights)
    chunk = (6 if columns > 48 else 2) * TILE_ROWS

    def with_buffers(part: slice) -> T:
        shifted = aligned_zeros((chunk, padded(bands, np.float64) | 8), np.float64)
        return run(part, (wide, reach, shifted, aligned_zeros((chunk, width), np.float64)))

    return spread(with_buffers, pieces(len(block), 2**23 // (bands * max(width, 16)), most=32))


@kernel
def _accumulate(block: Array, origin: Array, packed: Array, products: Array) -> None:
    bands = block.shape[1]
    for first in range(0, len(block), _DEPTH):
        depth = min(_DEPTH, len(block) - first)
        for pixel in range(depth):
            for strip in range(bands // _STRIP):
                for lane in range(_STRIP):
                    band = np.uint64(strip * _STRIP + lane)
                    packed[strip, pixel, lane] = block[first + pixel, band] - origin[band]
            for lane in range(bands % _STRIP):
                band = np.uint64(bands // _STRIP * _STRIP + lane)
                packed[bands // _STRIP, pixel, lane] = block[first + pixel, band] - origin[band]
            packed[bands // _STRIP, pixel, bands % _STRIP] = 1
        _add_products(packed, depth, bands + 1, products)


@kernel
def _add_products(packed: Array, depth: int, size: int, products: Array) -> None:
    flat = packed.reshape(-1, _STRIP)
    zeros = simd.zero_tile(flat, TILE_ROWS, 3)
    for strip in range(len(packed)):
        for row in range(strip * _STRIP, size, TILE_ROWS):
            tile = simd.load(zeros, products, row, strip * _STRIP)
            left, lane = row // _STRIP * _DEPTH, row % _STRIP
            for pixel in range(depth):
                right = simd.load(zeros[0], flat, strip * _DEPTH + pixel, 0)
                tile = simd.add_outer(tile, flat, left + pixel, lane, right)
            simd.store(tile, products, row, strip * _STRIP)


@kernel
def _multiply_chunk(
    block: Array,
    first: int,
    origin: Array,
    weights: Array,
    reach: Array,
    shifted: Array,
    product: Array,
) -> int:
    count = min(len(shifted), len(block) - first)
    for pixel in range(count):
        for band in range(block.shape[1]):
            shifted[pixel, band] = block[first + pixel, band] - origin[band]
    tiles.multiply(shifted, count, weights, reach, product)
    return count


@kernel
def _project(
    block: Array,
    origin: Array,
    weights: Array,
    reach: Array,
    shifted: Array,
    product: Array,
    out: Array,
) -> None:
    for first in range(0, len(block), len(shifted)):
        for pixel in range(_multiply_chunk(block, first, origin, weights, reach, shifted, product)):
            for column in range(out.shape[1]):
                out[first + pixel, column] = product[pixel, column]


@kernel
def _norms(
    block: Array,
    origin: Array,
    weights: Array,
    reach: Array,
    shifted: Array,
    product: Array,
    out: Array,
) -> None:
    for first in range(0, len(block), len(shifted)):
        count = _multiply_chunk(block, first, origin, weights, reach, shifted, product)
        _lengths(product[:count], out[first:])


@kernel
def _lengths(block: Array, out: Array) -> None:
    for pixel in range(len(block)):
        total = 0.0
        for band in range(block.shape[1]):
            total += np.float64(block[pixel, band]) ** 2
        out[pixel] = total


@kernel
def _extremes(
    block: Array,
    origin: Array,
    weights: Array,
    reach: Array,
    shifted: Array,
    product: Array,
    offsets: Array,
    relative: bool,
) -> tuple[Array, Array]:
    columns = len(offsets)
    best, rows = np.full(columns, -1.0), np.zeros(columns, np.int64)
    for first in range(0, len(block), len(shifted)):
        for pixel in range(_multiply_chunk(block, first, origin, weights, reach, shifted, product)):
            factor = 1.0
            if relative:
                last = product[pixel, columns - 1] + offsets[columns - 1]
                factor = 1 / last if last > 0 else 0.0
            for column in range(columns):
                value = abs(product[pixel, column] + offsets[column]) * factor
                if value > best[column]:
                    best[column], rows[column] = value, first + pixel
    return best, rows
