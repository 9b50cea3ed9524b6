"""The valid pixels and good bands of some image rows, as a matrix that is copied only on demand."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hsilab.jit import parallel
from hsilab.jit.compiling import allocating_kernel, kernel
from hsilab.jit.copying import SIDE, contiguous_view, copy, prefetch, transpose_square
from hsilab.jit.ranges import Screening, are_usual
from hsilab.jit.threads import even_slices, map_on_threads
from hsilab.pixels.layout import adjacent_axis
from hsilab.pixels.optimism import UnusualPixelError
from hsilab.typing import Array

_CHUNK_BYTES = 2**21


class Gathered:
    """Each pass copies a few megabytes at a time, which is quicker than one whole copy."""

    def __init__(self, block: Array, valid: Array, row_starts: Array, good_bands: Array) -> None:
        """`row_starts` holds each image row's first matrix row, and then the count."""
        self.block, self._valid, self._starts = block, valid, row_starts
        self._axis, self.bands = adjacent_axis(block), np.flatnonzero(good_bands)
        self._band_runs = np.flatnonzero(np.diff(good_bands, prepend=False, append=False))
        self.dtype, self.shape = block.dtype, (int(row_starts[-1]), len(self.bands))
        least = block.shape[1] * (2 * SIDE if self._axis == 0 else 1)
        self.chunk = max(least, _CHUNK_BYTES // (block.itemsize * len(self.bands)))

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def is_planar(self) -> bool:
        """Whether no pixel is left out, and a band's neighbouring columns lie side by side."""
        return self._axis == 1 and len(self) == self._valid.size

    def with_gaps(self) -> tuple[Array, Array] | None:
        """Return all pixels as a matrix and which are valid, if that needs no copy and most are."""
        is_matrix = self.block.flags.c_contiguous and len(self.bands) == self.block.shape[2]
        if is_matrix and 2 * len(self) > self._valid.size:
            return self.block.reshape(-1, len(self.bands)), self._valid.ravel()
        return None

    def read(self, part: slice, out: Array) -> None:
        rows = slice(*self._starts.searchsorted((part.start + 1, part.stop)) - (1, 0))
        first = self._starts[rows.start] - part.start
        block, valid = self.block[rows], self._valid[rows]
        if self._axis == 2:
            _copy_pixels(block, valid, first, self._band_runs, out)
        else:
            is_turned = self._axis == 0
            block = block.swapaxes(0, 1) if is_turned else block
            _transpose_pixels(block, valid, first, is_turned, self.bands, out)

    def fill(self, first: int, out: Array) -> None:
        """Fill `out` with the matrix rows from `first` on, using all threads."""
        map_on_threads(
            lambda part: self.read(slice(first + part.start, first + part.stop), out[part]),
            even_slices(len(out), self.chunk, 1024),
        )

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        self.fill(0, matrix := np.empty(self.shape, self.dtype))
        matrix.flags.writeable = False
        return np.asarray(matrix, dtype)


class Unscreened:
    """A matrix that looks clean. The first pass checks each part while it is in the cache."""

    def __init__(self, matrix: Array | Gathered, bounds: tuple[Any, Any]) -> None:
        self.matrix, self.bounds = matrix, bounds
        self.dtype, self.shape = matrix.dtype, matrix.shape

    def __len__(self) -> int:
        return self.shape[0]

    def check(self) -> None:
        """Check the whole matrix now, for work that has no first pass of its own."""
        parts = even_slices(len(self), _CHUNK_BYTES // self.shape[1])
        map_on_threads(lambda part: sum(1 for _ in self.chunks(part)), parts)

    def chunks(self, part: slice) -> Iterator[tuple[slice, Array]]:
        size = len(self)
        if isinstance(self.matrix, np.ndarray):
            # Multiples of 256 rows keep sums in the order that they have over the whole part.
            size = 256 * max(1, _CHUNK_BYTES // 1024 // self.matrix.strides[0])
        for start in range(part.start, part.stop, size):
            for rows, values in chunks(self.matrix, slice(start, min(start + size, part.stop))):
                yield rows, values
                if not _are_usual(values.reshape(-1), self.shape[1], self.bounds):
                    raise UnusualPixelError


def unwrapped(block: Array | Gathered | Unscreened) -> tuple[Array | Gathered, Screening]:
    """Return a block's matrix, and what a kernel needs to screen it while it is in the cache."""
    if isinstance(block, Unscreened):
        return block.matrix, (True, block.shape[1], block.bounds)
    return block, (False, block.shape[1], (block.dtype.type(0),) * 2)


@kernel
def _are_usual(values: Array, bands: int, bounds: tuple[Any, Any]) -> bool:
    return are_usual(values, bands, bounds)


def chunks(matrix: Array | Gathered | Unscreened, part: slice) -> Iterator[tuple[slice, Array]]:
    """Yield runs of the rows `part` with their values, which last only until the next run."""
    if isinstance(matrix, Unscreened):
        yield from matrix.chunks(part)
        return
    if isinstance(matrix, np.ndarray):
        yield part, matrix[part]
        return
    buffer = np.empty((min(matrix.chunk, part.stop - part.start), matrix.shape[1]), matrix.dtype)
    values = buffer.view()
    values.flags.writeable = False  # A cube's own rows are read-only, so one kernel serves both.
    for start in range(part.start, part.stop, len(buffer)):
        count = min(len(buffer), part.stop - start)
        matrix.read(rows := slice(start, start + count), buffer[:count])
        yield rows, values[:count]


def scatter(values: Array, valid: Array, row_starts: Array, fill: float, image: Array) -> None:
    """Write a row of `values` to each valid pixel of `image`, and `fill` to the others."""
    values = np.ascontiguousarray(values).reshape(len(values), -1)
    image = image.reshape(*valid.shape, -1)
    _scatter(parallel.workers(), values, valid, row_starts, image.dtype.type(fill), image)


@kernel
def _scatter(
    workers: parallel.Workers,
    values: Array,
    valid: Array,
    row_starts: Array,
    fill: float,
    image: Array,
) -> None:
    items = min(workers[1], 1 + image.size // 2**15)
    _scatter_rows(workers, items, (items, values, valid, row_starts, fill, image))


@parallel.loop
def _scatter_rows(
    item: int, items: int, values: Array, valid: Array, starts: Array, fill: float, image: Array
) -> None:
    top, end = parallel.even_part(len(image), item, items)
    for row in range(top, end):
        at = starts[row]
        for col in range(image.shape[1]):
            for index in range(image.shape[2]):
                image[row, col, index] = values[at, index] if valid[row, col] else fill
            at += valid[row, col]


@allocating_kernel
def _targets(valid: Array, first: int, count: int, is_turned: bool) -> Array:
    """Return each pixel's row in an output of `count` rows, or -1 if it has none."""
    targets, at = np.empty(valid.shape[::-1] if is_turned else valid.shape, np.int64), first
    for row in range(valid.shape[0]):
        for col in range(valid.shape[1]):
            targets[(col, row) if is_turned else (row, col)] = (
                at if valid[row, col] and 0 <= at < count else -1
            )
            at += valid[row, col]
    return targets


@allocating_kernel
def _copy_pixels(block: Array, valid: Array, first: int, band_runs: Array, out: Array) -> None:
    targets = _targets(valid, first, len(out), False)
    for row in range(block.shape[0]):
        for col in range(block.shape[1]):
            if targets[row, col] >= 0:
                at = 0
                for run in range(0, len(band_runs), 2):
                    length = band_runs[run + 1] - band_runs[run]
                    copy(
                        contiguous_view(block, row, col, band_runs[run], length),
                        out,
                        targets[row, col],
                        at,
                    )
                    at += length


@allocating_kernel
def _transpose_pixels(
    block: Array, valid: Array, first: int, is_turned: bool, bands: Array, out: Array
) -> None:
    """Gather from a cube that is stored band by band, in squares of pixels by bands.

    Taking few bands at a time keeps the reads sequential. The last square of a side overlaps the
    one before it, so that none is partial.
    """
    targets = _targets(valid, first, len(out), is_turned)
    rows, cols = targets.shape
    if min(cols, len(bands)) < SIDE:
        for row in range(rows):
            own = targets[row]
            for band in range(len(bands)):
                values = contiguous_view(block, row, 0, bands[band], cols)
                for col in range(cols):
                    if own[col] >= 0:
                        out[np.uint64(own[col]), band] = values[col]
        return
    for band in range(0, len(bands), SIDE):
        for row in range(rows):
            for start in range(0, cols, SIDE):
                col, last = min(start, cols - SIDE), -1
                for step in range(SIDE):
                    last = max(last, targets[row, np.uint64(col + step)])
                if last >= 0:
                    at = min(band, len(bands) - SIDE)
                    transpose_square(block, row, col, bands, at, targets, out)
                    for upcoming in range(band + SIDE, min(band + 2 * SIDE, len(bands))):
                        prefetch(block, (row, col, bands[np.uint64(upcoming)]))
