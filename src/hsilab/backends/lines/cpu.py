"""Neighbours, openings and closings in Numba.

Each thread takes some rows of the image. For the lines, it copies a square of `_SIDE` pixels and
its margins into *planes* that fit in the cache. A plane holds the square's rows end to end, so a
step along a line is a fixed offset, and each lane of a vector works on a different pixel.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from hsilab.backends.lines.reference import number
from hsilab.jit import parallel, simd
from hsilab.jit.compiling import inlined, kernel
from hsilab.jit.simd import aligned_zeros, padded
from hsilab.jit.threads import even_slices, map_on_threads
from hsilab.pixels import memory
from hsilab.typing import Array

__all__ = ["contrasts", "number", "openings", "residuals", "smoothed"]

_SIDE = 52
_LANES = padded(1, np.float32)
_VECTORS = 4
"""The machine vectors that a step of a filter works on, so that it need not wait for the last."""
_IMAGE, _NEGATIVE, _OPENING, _NEGATIVE_OPENING, _HEIGHTS, _LIMITS = range(6)
"""The planes. The last is the first of four, one for each direction."""


def contrasts(values: Array, places: Array) -> Array:
    return _by_rows(_find_contrasts, values, places)


def smoothed(values: Array, places: Array) -> Array:
    return _by_rows(_smooth, values, places)


def _by_rows(find: Callable[..., None], values: Array, places: Array) -> Array:
    """Share the image's rows among threads, each of which runs the kernel `find` on its own."""
    values = np.ascontiguousarray(values, np.float32)
    out = memory.allocate(values.shape, np.float32)
    for run in _runs(values, places, out):
        parts = even_slices(run.stop - run.start, 1 + 2**14 // places.shape[1])
        map_on_threads(
            lambda rows: find(values, places, rows.start, rows.stop, out),
            [slice(run.start + part.start, run.start + part.stop) for part in parts],
        )
    return out


def _runs(values: Array, places: Array, out: Array) -> Iterator[slice]:
    """Yield runs of image rows, so that arrays in temporary files never fill the memory."""
    for run in memory.row_runs(len(places), places.shape[1] * out[0].nbytes, memory.budget() // 2):
        yield run
        memory.put_away(values, out)


@kernel
def _find_contrasts(values: Array, places: Array, first: int, end: int, out: Array) -> None:
    zero, (rows, cols) = simd.zero_tile(out, 1, 1)[0], places.shape
    for row in range(first, end):
        for col in range(cols):
            place = places[row, col]
            if place < 0:
                continue
            for column in range(0, values.shape[1], _LANES):
                own = simd.widen(zero, values, place, column)
                total, count = zero, 0
                for y, x in ((row - 1, col), (row, col - 1), (row, col + 1), (row + 1, col)):
                    if 0 <= y < rows and 0 <= x < cols and places[y, x] >= 0:
                        total = total + (own - simd.widen(zero, values, places[y, x], column))
                        count += 1
                simd.narrow(total * (1 / max(count, 1)), out, place, column)


@kernel
def _smooth(values: Array, places: Array, first: int, end: int, out: Array) -> None:
    rows, cols = places.shape
    for row in range(first, end):
        for col in range(cols):
            place = places[row, col]
            if place < 0:
                continue
            total, count = 0.0, 0
            for y, x in ((row - 1, col), (row, col - 1), (row, col + 1), (row + 1, col)):
                if 0 <= y < rows and 0 <= x < cols and places[y, x] >= 0:
                    total += values[places[y, x]] - values[place]
                    count += 1
            out[place] = values[place] + total / (2 * max(count, 1))


def residuals(values: Array, places: Array, reach: int) -> Array:
    return _filtered(values, places, reach, np.nan)


def openings(values: Array, places: Array, reach: int, fill: float) -> Array:
    return _filtered(values[:, None], places, reach, fill)[:, 0]


def _filtered(values: Array, places: Array, reach: int, fill: float) -> Array:
    """Return the openings or, if `fill` is NaN, the residuals."""
    values, workers = np.ascontiguousarray(values, np.float32), parallel.workers()
    out, area = memory.allocate(values.shape, np.float32), (_SIDE + 4 * reach) ** 2
    items = min(workers[1], 1 + len(places) // (4 * reach))
    length = simd.pitch(area + _VECTORS * _LANES, np.float32)  # The last step may overshoot.
    planes = aligned_zeros((items, _LIMITS + 4, length), np.float32)
    squares = np.empty((items, area), np.int64)
    for run in _runs(values, places, out):
        task = (values, places, reach, float(fill), out, run.start, run.stop)
        _filter_all(workers, task, planes, squares)
    return out


@kernel
def _filter_all(workers: parallel.Workers, task: Any, planes: Array, squares: Array) -> None:
    _filter(workers, len(planes), (task, planes, squares))


@parallel.loop
def _filter(item: int, task: Any, planes: Array, squares: Array) -> None:
    """Filter one thread's rows, a square at a time."""
    values, places, reach, fill, out, start, stop = task
    first, end = parallel.even_part(stop - start, item, len(planes))
    first, end = start + first, start + end
    for top in range(first, end, _SIDE):
        height = min(_SIDE, end - top) + 4 * reach
        for left in range(0, places.shape[1], _SIDE):
            pitch = min(_SIDE, places.shape[1] - left) + 4 * reach
            square = squares[item, : height * pitch]
            _locate(places, top - 2 * reach, left - 2 * reach, pitch, square)
            _find_limits(square, pitch, reach, planes[item])
            for column in range(values.shape[1]):
                _filter_square(values, column, square, pitch, reach, fill, planes[item], out)


@inlined
def _locate(places: Array, top: int, left: int, pitch: int, square: Array) -> None:
    """Copy a square of `places`, with −1 beyond the image."""
    for line in range(len(square) // pitch):
        for step in range(pitch):
            row, col = top + line, left + step
            is_inside = 0 <= row < len(places) and 0 <= col < places.shape[1]
            square[line * pitch + step] = places[row, col] if is_inside else -1


@kernel
def _find_limits(square: Array, pitch: int, reach: int, planes: Array) -> None:
    """Fill each direction's limits with +∞ where a line's centre may lie, and −∞ elsewhere."""
    zero, edge = simd.zero_tile(planes, 1, _VECTORS)[0], reach * (pitch + 1)
    for at in range(len(square)):
        planes[_IMAGE, at] = square[at] >= 0
    for direction, step in enumerate((1, pitch - 1, pitch, pitch + 1)):
        for at in range(edge, len(square) - edge, _VECTORS * _LANES):
            valid_pixels = zero
            for offset in range(-reach, reach + 1):
                valid_pixels = valid_pixels + simd.load(zero, planes, _IMAGE, at + offset * step)
            surplus = valid_pixels * simd.load(zero, planes, _IMAGE, at) - (reach + 0.5)
            simd.store(surplus * np.inf, planes, _LIMITS + direction, at)


@kernel
def _filter_square(
    values: Array,
    column: int,
    square: Array,
    pitch: int,
    reach: int,
    fill: float,
    planes: Array,
    out: Array,
) -> None:
    """Write one column's results for one square."""
    for at in range(np.uint64(len(square))):
        place = square[at]
        planes[_IMAGE, at] = values[place, column] if place >= 0 else np.inf
        planes[_NEGATIVE, at] = -values[place, column] if place >= 0 else np.inf
    _open(planes, _IMAGE, _OPENING, len(square), pitch, reach)
    wants_residuals = np.isnan(fill)
    if wants_residuals:
        _open(planes, _NEGATIVE, _NEGATIVE_OPENING, len(square), pitch, reach)
    margin = 2 * reach
    for line in range(margin * pitch, len(square) - margin * pitch, pitch):
        for at in range(np.uint64(line + margin), np.uint64(line + pitch - margin)):
            place = square[at]
            if place < 0:
                continue
            own, opening = planes[_IMAGE, at], planes[_OPENING, at]
            if wants_residuals:
                depth = -planes[_NEGATIVE_OPENING, at] - own
                out[place, column] = own - opening - depth if opening > -np.inf else 0
            else:
                out[place, column] = opening if opening > -np.inf else fill


@kernel
def _open(planes: Array, source: int, target: int, area: int, pitch: int, reach: int) -> None:
    """Write the opening of one plane to another, with −∞ where no line covers a pixel."""
    zero, edge = simd.zero_tile(planes, 1, _VECTORS)[0], reach * (pitch + 1)
    for direction, step in enumerate((1, pitch - 1, pitch, pitch + 1)):
        for at in range(edge, area - edge, _VECTORS * _LANES):
            least = simd.load(zero, planes, _LIMITS + direction, at)
            for offset in range(-reach, reach + 1):
                least = simd.minimum(least, simd.load(zero, planes, source, at + offset * step))
            simd.store(least, planes, _HEIGHTS, at)
        for at in range(2 * edge, area - 2 * edge, _VECTORS * _LANES):
            most = simd.load(zero, planes, target, at) if direction else zero - np.inf
            for offset in range(-reach, reach + 1):
                most = simd.maximum(most, simd.load(zero, planes, _HEIGHTS, at + offset * step))
            simd.store(most, planes, target, at)
