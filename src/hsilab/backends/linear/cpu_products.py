"""Products with small matrices in Numba.

Each thread takes a part of the pixels, and converts a few at a time to floats. So the block is
never copied as a whole.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from hsilab.backends.linear import cpu_planes, depths
from hsilab.jit import parallel, simd, tiles
from hsilab.jit.compiling import inlined, kernel
from hsilab.jit.copying import prefetch
from hsilab.jit.ranges import Screening, passes
from hsilab.jit.simd import TILE_ROWS, aligned_zeros, padded
from hsilab.jit.threads import even_slices, map_on_threads
from hsilab.pixels.gathering import Gathered, Unscreened, chunks, unwrapped
from hsilab.pixels.optimism import UnusualPixelError
from hsilab.typing import Array

T = TypeVar("T")
Block = Array | Gathered | Unscreened

_NARROW = 3 * TILE_ROWS // 4
"""The columns that a pass over two pixels multiplies by, if the weights are *narrow*.

Narrow weights take at most two such passes, and have many more rows than columns. Their columns
would leave much of a vector unused, so each lane takes a band instead.
"""
_RESULT_ROWS = 8
"""Each part's running results get this many rows, so that threads share no cache line."""


class _Work(NamedTuple):
    """A product's inputs, padded to whole vectors, and buffers for each part of the pixels."""

    origin: Array
    weights: Array
    """The weights, which are transposed if they are narrow."""
    columns: int
    column_depths: Array
    """The result of `depths`, or an empty array if the weights are narrow."""
    shifted: Array
    product: Array


def project(block: Block, origin: Array, weights: Array, dtype: type, exact: bool = True) -> Array:
    (matrix, screening), (bands, columns) = unwrapped(block), weights.shape
    working = np.float64 if exact else np.result_type(block.dtype, np.float32).type
    fits_twice = 2 * max(bands, columns) <= padded(1, working)
    # Multiplying invalid pixels too is quicker than copying the rest, but a NaN would spoil a pair.
    may_keep_gaps = columns <= 2 * _NARROW and not fits_twice
    if may_keep_gaps and isinstance(matrix, Gathered) and (full := matrix.with_gaps()):
        return project(full[0], origin, weights, dtype, exact).compress(full[1], axis=0)
    out: Array = np.empty((len(block), columns), dtype)
    is_clean = np.ones(1, bool)

    def multiply(matrix: Block, origin: Array, weights: Array, out: Array) -> None:
        write = partial(_write_rows, partial(_project_all, screening, is_clean), out)
        _run_product(matrix, origin, weights, working, write)

    if isinstance(matrix, np.ndarray) and fits_twice:
        # Two such pixels fit in one vector, so each pair is multiplied as one long pixel.
        even, twice = len(out) // 2 * 2, np.zeros((2 * bands, 2 * columns))
        twice[:bands, :columns] = twice[bands:, columns:] = weights
        pairs = matrix[:even].reshape(-1, 2 * bands)
        multiply(pairs, np.tile(origin, 2), twice, out[:even].reshape(-1, 2 * columns))
        if even < len(out):
            multiply(matrix[even:], origin, weights, out[even:])
    elif isinstance(matrix, Gathered) and columns <= cpu_planes.MOST_COLUMNS and matrix.is_planar:
        cpu_planes.project(matrix, screening, is_clean, origin, weights, working, out)
    else:
        multiply(matrix, origin, weights, out)
    if not is_clean[0]:
        raise UnusualPixelError
    return out


def project_each(block: Block, weights: Array, kinds: Array) -> Array:
    out = np.empty((len(block), weights.shape[2]), np.float32)
    columns = aligned_zeros(
        (len(weights), out.shape[1] + _NARROW, padded(block.shape[1], float)), float
    )
    columns[:, : out.shape[1], : block.shape[1]] = weights.transpose(0, 2, 1)

    def run(part: slice) -> None:
        for rows, values in chunks(block, part):
            _project_each(values, columns, kinds[rows], out[rows])

    map_on_threads(run, even_slices(len(block), 2**18 // block.shape[1]))
    return out


@kernel
def _project_each(block: Array, columns: Array, kinds: Array, out: Array) -> None:
    zeros = simd.zero_tile(columns[0], _NARROW, 1)
    for pixel in range(len(block)):
        own = columns[kinds[pixel]]
        for start in range(0, out.shape[1], _NARROW):
            sums = zeros
            for band in range(0, block.shape[1], simd.lanes(own)):
                values = simd.widen(zeros[0], block, pixel, band)
                sums = simd.add(sums, simd.multiply(simd.load(zeros, own, start, band), values))
                prefetch(block, (pixel + 8, band))
            # The next round overwrites the lanes past `_NARROW`, and the row's end cuts them off.
            simd.narrow(simd.totals(sums), out, pixel, start)


def squared_norms(block: Block, origin: Array, weights: Array, dtype: type = np.float64) -> Array:
    out = np.empty(len(block))
    _run_product(block, origin, weights, np.float64, partial(_write_rows, _norms_all, out))
    return out


def squared_lengths(block: Block) -> Array:
    (matrix, screening), out = unwrapped(block), np.empty(len(block))

    def run(part: slice) -> None:
        for rows, values in chunks(matrix, part):
            if not _screened_lengths(screening, values, out[rows]):
                raise UnusualPixelError

    map_on_threads(run, even_slices(len(block), 2**20 // block.shape[1], most=32))
    return out


def extremes(block: Block, weights: Array, offsets: Array, relative: bool) -> tuple[Array, Array]:
    def search(rows: slice, workers: parallel.Workers, values: Array, work: _Work) -> Array:
        found = aligned_zeros((len(work.product), _RESULT_ROWS, work.product.shape[2]), float)
        found.fill(-1)
        _extremes_all(workers, values, work, offsets[None].astype(float), relative, found)
        found[:, 1] += rows.start
        return found[:, :2, : len(offsets)]

    found = np.concatenate(_run_product(block, np.zeros(len(weights)), weights, np.float64, search))
    values, rows = found[found[:, 0].argmax(axis=0), :, np.arange(len(offsets))].T
    return values, rows.astype(np.int64)


def _write_rows(compute: Callable[..., None], out: Array, rows: slice, *job: Any) -> None:
    compute(*job, out[rows])


def _run_product(
    block: Block,
    origin: Array,
    weights: Array,
    working: type,
    run: Callable[[slice, parallel.Workers, Array, _Work], T],
) -> list[T]:
    """Lay out a product's inputs in the type `working`, and call `run` to cover all pixels.

    A plain array takes one call, which uses all threads. A `Gathered` one takes many, each on one
    thread. Return the calls' results in the order of their rows.
    """
    bands, columns = weights.shape
    length, width = padded(bands, working), padded(columns, working)
    shift = aligned_zeros((1, length), working)
    shift[0, :bands] = origin
    if is_narrow := columns <= 2 * _NARROW and bands >= (4 if columns <= _NARROW else 8) * columns:
        wide, column_depths = aligned_zeros((2 * _NARROW, length), working), np.zeros(0, np.int32)
        width += padded(1, working) * (columns > _NARROW)  # Each pass stores a whole vector.
        wide[:columns, :bands] = weights.T
    else:
        wide, column_depths = aligned_zeros((bands, width), working), np.zeros(width, np.int32)
        wide[:, :columns], column_depths[:columns] = weights, depths(weights)
    height = (6 if columns > 48 or bands < 48 else 2) * TILE_ROWS
    shapes = (height * (not is_narrow), simd.pitch(bands, working)), (height, width)

    def work_for(parts: int) -> _Work:
        buffers = (aligned_zeros((parts, *shape), working) for shape in shapes)
        return _Work(shift, wide, columns, column_depths, *buffers)

    least = 2**21 // (max(bands, 24) * max(width, 16))
    if not isinstance(block, np.ndarray):
        return _while_gathering(block, 4 * least, work_for, run)
    workers = parallel.workers()
    parts = len(even_slices(len(block), least, most=4 * workers[1]))
    return [run(slice(0, len(block)), workers, block, work_for(parts))]


def _while_gathering(
    block: Block, least: int, work_for: Callable[[int], _Work], run: Callable[..., T]
) -> list[T]:
    """Have each thread gather a few rows at a time, and multiply them while they are in cache."""

    def multiply(part: slice) -> list[T]:
        work = work_for(1)
        return [run(rows, parallel.alone(), values, work) for rows, values in chunks(block, part)]

    found = map_on_threads(multiply, even_slices(len(block), least, most=32))
    return [result for results in found for result in results]


@inlined
def _own_part(item: int, block: Array, work: _Work) -> tuple[int, int, _Work]:
    """Return the start and stop of one part's rows, and a `_Work` with only that part's buffers."""
    start, stop = parallel.even_part(len(block), item, len(work.product))
    origin, weights, columns, column_depths, shifted, product = work
    return start, stop, _Work(origin, weights, columns, column_depths, shifted[item], product[item])


@kernel
def _multiply_chunk(block: Array, first: int, work: _Work) -> int:
    """Fill `work.product` with the products of the rows from `first` on, and return their count."""
    count, like = min(len(work.product), len(block) - first), simd.zero_tile(work.origin, 1, 1)[0]
    if len(work.column_depths) == 0:
        if work.columns <= 2:
            _narrow_product(simd.zero_tile(work.origin, 2, 1), block, first, count, work)
        else:
            _narrow_product(simd.zero_tile(work.origin, _NARROW, 1), block, first, count, work)
        return count
    origin, shifted = work.origin, work.shifted
    for pixel in range(count):
        for band in range(0, block.shape[1], simd.lanes(origin)):
            values = simd.widen(like, block, first + pixel, band)
            simd.store(values - simd.load(like, origin, 0, band), shifted, pixel, band)
            prefetch(block, (first + pixel + len(shifted), band))
    tiles.multiply(shifted, count, work.weights, work.column_depths, work.product)
    return count


@inlined
def _narrow_product(zeros: simd.Tile, block: Array, first: int, count: int, work: _Work) -> None:
    """Multiply two pixels at a time by narrow weights, with a band in each lane."""
    origin, weights, last = work.origin, work.weights, len(block) - 1
    for pixel in range(0, count, 2):
        row = first + pixel
        for start in range(0, work.columns, _NARROW):
            upper = lower = zeros
            for band in range(0, block.shape[1], simd.lanes(origin)):
                shift = simd.load(zeros[0], origin, 0, band)
                tile = simd.load(zeros, weights, start, band)
                values = simd.widen(shift, block, row, band) - shift
                upper = simd.add(upper, simd.multiply(tile, values))
                values = simd.widen(shift, block, min(row + 1, last), band) - shift
                lower = simd.add(lower, simd.multiply(tile, values))
                prefetch(block, (row + 16, 2 * band))
                prefetch(block, (row + 16, 2 * band + simd.lanes(origin)))
            simd.store(simd.totals(upper), work.product, pixel, start)
            simd.store(simd.totals(lower), work.product, pixel + 1, start)


@kernel
def _project_all(
    screening: Screening,
    is_clean: Array,
    workers: parallel.Workers,
    block: Array,
    work: _Work,
    out: Array,
) -> None:
    _project(workers, len(work.product), (screening, is_clean, block, work, out))


@parallel.loop
def _project(
    item: int, screening: Screening, is_clean: Array, block: Array, work: _Work, out: Array
) -> None:
    start, stop, own = _own_part(item, block, work)
    product, like = own.product, simd.zero_tile(own.product, 1, 1)[0]
    for first in range(start, stop, len(product)):
        count = _multiply_chunk(block[:stop], first, own)
        if not passes(block[first : first + count], screening):
            is_clean[0] = False
        for pixel in range(count):
            for column in range(0, out.shape[1], simd.lanes(product)):
                simd.narrow(simd.load(like, product, pixel, column), out, first + pixel, column)


@kernel
def _norms_all(workers: parallel.Workers, block: Array, work: _Work, out: Array) -> None:
    _norms(workers, len(work.product), (block, work, out))


@parallel.loop
def _norms(item: int, block: Array, work: _Work, out: Array) -> None:
    start, stop, own = _own_part(item, block, work)
    for first in range(start, stop, len(own.product)):
        _lengths(own.product[: _multiply_chunk(block[:stop], first, own)], out[first:])


@kernel
def _screened_lengths(screening: Screening, block: Array, out: Array) -> bool:
    for first in range(0, len(block), 16):
        _lengths(block[first : first + 16], out[first:])
        if not passes(block[first : first + 16], screening):
            return False
    return True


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


@kernel
def _extremes_all(
    workers: parallel.Workers,
    block: Array,
    work: _Work,
    offsets: Array,
    relative: bool,
    found: Array,
) -> None:
    _extremes(workers, len(found), (block, work, offsets, relative, found))


@parallel.loop
def _extremes(
    item: int, block: Array, work: _Work, offsets: Array, relative: bool, results: Array
) -> None:
    """Write one part's column maxima, and then their rows, to `results[item]`."""
    (start, stop, own), found = _own_part(item, block, work), results[item]
    product, columns, like = own.product, own.columns, simd.zero_tile(found, 1, 1)[0]
    for first in range(start, stop, len(product)):
        count = _multiply_chunk(block[:stop], first, own)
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
