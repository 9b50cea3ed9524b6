"""Linear operations in Numba: pixels are widened a cache-full at a time, never as a whole."""

import numpy as np

from hsilab.backends import simd
from hsilab.backends.linear import depths
from hsilab.backends.simd import TILE_ROWS, aligned_zeros, padded
from hsilab.cube import Array
from hsilab.threads import inlined, kernel, pieces, spread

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
    return _multiply(block, origin, weights, np.empty((len(block), weights.shape[1]), dtype), False)


def squared_norms(block: Array, origin: Array, weights: Array) -> Array:
    return _multiply(block, origin, weights, np.empty((len(block), 1)), True)[:, 0]


def _multiply(block: Array, origin: Array, weights: Array, out: Array, norms: bool) -> Array:
    bands, columns = weights.shape
    width = padded(columns, np.float64)
    wide = aligned_zeros((bands, width), np.float64)
    wide[:, :columns] = weights
    reach = np.zeros(width, np.int32)
    reach[:columns] = depths(weights)

    def run(part: slice) -> None:
        shifted = aligned_zeros((6 * TILE_ROWS, padded(bands, np.float64) | 8), np.float64)
        product = aligned_zeros((len(shifted), width), np.float64)
        _multiply_rows(block[part], origin, wide, reach, shifted, product, out[part], norms)

    spread(run, pieces(len(block), 2**23 // (bands * width)))
    return out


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
def _multiply_rows(
    block: Array,
    origin: Array,
    weights: Array,
    reach: Array,
    shifted: Array,
    product: Array,
    out: Array,
    norms: bool,
) -> None:
    for first in range(0, len(block), len(shifted)):
        count = min(len(shifted), len(block) - first)
        for pixel in range(count):
            for band in range(block.shape[1]):
                shifted[pixel, band] = block[first + pixel, band] - origin[band]
        multiply(shifted, count, weights, reach, product)
        for pixel in range(count):
            if norms:
                total = 0.0
                for column in range(product.shape[1]):
                    total += product[pixel, column] ** 2
                out[first + pixel, 0] = total
            else:
                for column in range(out.shape[1]):
                    out[first + pixel, column] = product[pixel, column]


@kernel
def multiply(left: Array, count: int, right: Array, reach: Array, product: Array) -> None:
    """`product = left @ right` for `count` rows, rounded up to whole tiles.

    `right` is a whole number of vectors wide, and zero below `reach` in each column.
    """
    lanes, col = simd.lanes(right), 0
    while col < right.shape[1]:
        vectors = simd.strip_vectors((right.shape[1] - col) // lanes)
        depth = reach[col : col + vectors * lanes].max()
        if vectors == 3:
            _multiply_strip(simd.zero_tile(right, TILE_ROWS, 3), left, count, right, col, depth, product)
        elif vectors == 2:
            _multiply_strip(simd.zero_tile(right, TILE_ROWS, 2), left, count, right, col, depth, product)
        else:
            _multiply_strip(simd.zero_tile(right, TILE_ROWS, 1), left, count, right, col, depth, product)
        col += vectors * lanes


@inlined
def _multiply_strip(
    zeros: simd.Tile, left: Array, count: int, right: Array, col: int, depth: int, product: Array
) -> None:
    for row in range(0, count, TILE_ROWS):
        tile = zeros
        for k in range(depth):
            tile = simd.add_outer_down(tile, left, row, k, simd.load(zeros[0], right, k, col))
        simd.store(tile, product, row, col)
