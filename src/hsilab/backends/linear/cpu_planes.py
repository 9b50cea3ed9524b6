"""Projecting a cube that is stored band by band, in Numba, without gathering its pixels first.

Each lane takes a pixel. A thread converts a *patch*, a few bands of some neighbouring pixels, to
floats, and adds its products to those pixels' results, which stay in the fastest cache.
"""

from typing import Any

import numpy as np

from hsilab.jit import parallel, simd, tiles
from hsilab.jit.compiling import inlined, kernel
from hsilab.jit.copying import contiguous_view, prefetch
from hsilab.jit.ranges import Screening
from hsilab.jit.simd import TILE_ROWS, aligned_zeros, padded
from hsilab.pixels.gathering import Gathered
from hsilab.typing import Array

MOST_COLUMNS = 32
"""With more columns than this, gathering the pixels costs little beside the product."""
_BANDS, _PATCH_BYTES = 8, 1536


def project(
    matrix: Gathered,
    screening: Screening,
    is_clean: Array,
    origin: Array,
    weights: Array,
    working: type,
    out: Array,
) -> None:
    """Fill `out` with (X − origin)·weights, for a matrix that `is_planar`.

    `is_clean[0]` is cleared if a pixel fails the screening.
    """
    block, bands = matrix.block, matrix.bands
    workers, (rows, cols, _), columns = parallel.workers(), block.shape, weights.shape[1]
    if block.strides[0] == cols * block.itemsize:  # A band's rows follow each other without a gap.
        block = block.transpose(2, 0, 1).reshape(-1, 1, rows * cols).transpose(1, 2, 0)
    table = np.zeros((len(bands), -(-columns // TILE_ROWS) * TILE_ROWS + 1), working)
    table[:, :columns], table[:, -1] = weights, origin
    width = padded(_PATCH_BYTES // table.itemsize, working, vectors=3)
    parts = max(1, min(4 * workers[1], block.size // 2**17))
    # After the patch and the products, a row marks the pixels that have a positive value.
    buffers = aligned_zeros((parts, _BANDS + table.shape[1], width + padded(1, working)), working)
    _project_all(workers, block, bands, table, width, screening, is_clean, buffers, out)


@kernel
def _project_all(
    workers: parallel.Workers,
    block: Array,
    bands: Array,
    table: Array,
    width: int,
    screening: Screening,
    is_clean: Array,
    buffers: Array,
    out: Array,
) -> None:
    _project(workers, len(buffers), (block, bands, table, width, screening, is_clean, buffers, out))


@parallel.loop
def _project(
    item: int,
    block: Array,
    bands: Array,
    table: Array,
    width: int,
    screening: Screening,
    is_clean: Array,
    buffers: Array,
    out: Array,
) -> None:
    """`table` has a row for each band, with its weights and then its origin."""
    (rows, cols, _), own = block.shape, buffers[item]
    patch, product, peaks = own[:_BANDS], own[_BANDS:-1], own[-1]
    across, is_inside = -(-cols // width), True
    start, stop = parallel.even_part(rows * across, item, len(buffers))
    for piece in range(start, stop):
        row, col = piece // across, cols * (piece % across) // across
        count = cols * (piece % across + 1) // across - col
        own[_BANDS:].fill(0)
        for first in range(0, len(bands), _BANDS):
            depth = min(_BANDS, len(bands) - first)
            for k in range(depth):
                values = contiguous_view(block, row, col, bands[first + k], count)
                is_inside &= _shift(values, table[first + k, -1], screening[2], patch[k], peaks)
            ahead = block, row, col, bands[first + depth : first + 2 * depth]
            end = -(-count // simd.lanes(patch)) * simd.lanes(patch)
            _add_patch(patch, 0, end, (table[first : first + depth], patch, product, ahead))
        is_inside &= _write(product, peaks, out[row * cols + col :][:count])
    if screening[0] and not is_inside:
        is_clean[0] = False


@inlined
def _shift(values: Array, origin: float, bounds: Any, shifted: Array, peaks: Array) -> bool:
    """Subtract the origin and raise the pixels' peaks. Return whether all values are in bounds."""
    is_inside = True
    for pixel in range(len(values)):
        value = shifted.dtype.type(values[pixel])
        is_inside &= (values[pixel] >= bounds[0]) & (values[pixel] <= bounds[1])
        shifted[pixel] = value - origin
        peaks[pixel] = value if value > peaks[pixel] else peaks[pixel]
    return is_inside


@tiles.in_strips
def _add_patch(zeros: simd.Tile, at: int, arguments: Any) -> None:
    table, patch, product, (block, row, col, upcoming) = arguments
    for band in upcoming:
        for line in range(0, simd.lanes(zeros), 64 // block.itemsize):
            prefetch(block, (row, col + at + line, band))
    for column in range(0, len(product), TILE_ROWS):
        tile = simd.load(zeros, product, column, at)
        for k in range(len(table)):
            tile = simd.add_outer(tile, table, k, column, simd.load(zeros[0], patch, k, at))
        simd.store(tile, product, column, at)


@inlined
def _write(product: Array, peaks: Array, out: Array) -> bool:
    """Transpose the products into `out`. Return whether every pixel has a positive value."""
    are_lit = True
    for column in range(out.shape[1]):
        for pixel in range(len(out)):
            out[pixel, column] = product[column, pixel]
    for pixel in range(len(out)):
        are_lit &= peaks[pixel] > 0
    return are_lit
