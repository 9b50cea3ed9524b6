"""Inverting a positive definite matrix, or its Cholesky factor, a tile of rows at a time."""

import numpy as np

from hsilab.jit import parallel, simd
from hsilab.jit.compiling import inlined, kernel
from hsilab.jit.simd import TILE_ROWS, aligned_zeros, padded
from hsilab.typing import Array

_PARALLEL_FROM = 256
"""A smaller matrix fits in one core's cache, and passing it between cores would cost more."""


def eliminate(matrix: Array, invert: bool) -> Array:
    """With M = UᵀU, the row operations that make U of M make U⁻ᵀ of I. Returns that, or M⁻¹."""
    size, height = len(matrix), padded(len(matrix), float)
    planes = aligned_zeros((2 + invert, height, simd.pitch(size, float)), float)
    np.fill_diagonal(planes[0], 1)
    np.fill_diagonal(planes[1], 1)
    planes[0, :size, :size] = matrix
    _eliminate(parallel.workers() if size > _PARALLEL_FROM else parallel.alone(), planes)
    return planes[-1, :size, :size]


@kernel
def _eliminate(workers: parallel.Workers, planes: Array) -> None:
    height, items = planes.shape[1], max(1, min(workers[1], planes.shape[1] // 48))
    for top in range(0, height, TILE_ROWS):
        end = top + TILE_ROWS
        for row in range(top, end):
            scale = 1 / np.sqrt(planes[0, row, row])
            _finish_row(planes[0], planes[0], top, row, scale, top, height)
            _finish_row(planes[0], planes[1], top, row, scale, 0, end)
        _update(workers, items, (planes, top, items))


@inlined
def _finish_row(
    upper: Array, plane: Array, top: int, row: int, scale: float, start: int, stop: int
) -> None:
    """Scale a row, and take it from the later rows of its tile."""
    like = simd.zero_tile(plane, 1, 1)[0]
    for col in range(start, stop, TILE_ROWS):
        values = simd.load(like, plane, row, col) * scale
        simd.store(values, plane, row, col)
        for below in range(row + 1, top + TILE_ROWS):
            less = simd.load(like, plane, below, col) - values * upper[row, below]
            simd.store(less, plane, below, col)


@parallel.loop
def _update(item: int, planes: Array, top: int, items: int) -> None:
    height, end = planes.shape[1], top + TILE_ROWS
    for row in range(item * TILE_ROWS, height, items * TILE_ROWS):
        if row >= end:
            _add_product(planes[0], -1.0, planes[0], planes[0], top, row, row, height)
            _add_product(planes[1], -1.0, planes[0], planes[1], top, row, 0, end)
        elif len(planes) > 2:
            _add_product(planes[2], 1.0, planes[1], planes[1], top, row, 0, end)


@kernel
def _add_product(
    target: Array, sign: float, left: Array, right: Array, top: int, row: int, start: int, stop: int
) -> None:
    """To some columns of a tile of rows, from the tiles of rows at `top`: ± leftᵀ·right."""
    zeros = simd.zero_tile(target, TILE_ROWS, 1)
    for col in range(start, stop, TILE_ROWS):
        tile = simd.load(zeros, target, row, col)
        for k in range(TILE_ROWS):
            values = simd.load(zeros[0], right, top + k, col) * sign
            tile = simd.add_outer(tile, left, top + k, row, values)
        simd.store(tile, target, row, col)
