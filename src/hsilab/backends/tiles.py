"""Matrix products on register tiles, as pieces of Numba kernels.

Arrays are padded: `right` and `product` to whole vectors, and the product's rows to whole tiles.
"""

from hsilab.backends import simd
from hsilab.backends.simd import TILE_ROWS
from hsilab.cube import Array
from hsilab.threads import inlined, kernel


@kernel
def multiply(left: Array, count: int, right: Array, reach: Array, product: Array) -> None:
    """`product = left @ right` for `count` rows; `right` is zero from row `reach[col]` on."""
    lanes, col = simd.lanes(right), 0
    while col < right.shape[1]:
        vectors = simd.strip_vectors((right.shape[1] - col) // lanes)
        depth = reach[col : col + vectors * lanes].max()
        if vectors == 3:
            _multiply_strip(
                simd.zero_tile(right, TILE_ROWS, 3), left, count, right, col, depth, product
            )
        elif vectors == 2:
            _multiply_strip(
                simd.zero_tile(right, TILE_ROWS, 2), left, count, right, col, depth, product
            )
        else:
            _multiply_strip(
                simd.zero_tile(right, TILE_ROWS, 1), left, count, right, col, depth, product
            )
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


@kernel
def add_transposed(left: Array, right: Array, count: int, product: Array) -> None:
    """`product += left[:count].T @ right[:count]`; the product's rows come in fours."""
    lanes, col = simd.lanes(right), 0
    while col < right.shape[1]:
        vectors = simd.strip_vectors((right.shape[1] - col) // lanes)
        tall = len(product) // TILE_ROWS * TILE_ROWS
        if vectors == 3:
            _add_strip(
                simd.zero_tile(right, TILE_ROWS, 3), left, right, count, 0, tall, col, product
            )
        elif vectors == 2:
            _add_strip(
                simd.zero_tile(right, TILE_ROWS, 2), left, right, count, 0, tall, col, product
            )
        else:
            tall = 0
        if vectors == 3:
            _add_strip(
                simd.zero_tile(right, 4, 3), left, right, count, tall, len(product), col, product
            )
        elif vectors == 2:
            _add_strip(
                simd.zero_tile(right, 4, 2), left, right, count, tall, len(product), col, product
            )
        else:
            _add_strip(
                simd.zero_tile(right, 4, 1), left, right, count, tall, len(product), col, product
            )
        col += vectors * lanes


@inlined
def _add_strip(
    zeros: simd.Tile,
    left: Array,
    right: Array,
    count: int,
    top: int,
    end: int,
    col: int,
    product: Array,
) -> None:
    for row in range(top, end, len(zeros)):
        tile = zeros
        for k in range(count):
            tile = simd.add_outer(tile, left, k, row, simd.load(zeros[0], right, k, col))
        simd.store(simd.add(tile, simd.load(zeros, product, row, col)), product, row, col)
