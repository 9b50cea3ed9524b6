"""The one place that prepares input: a cube as blocks of valid pixels by good bands."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from hsilab.algorithms import registry
from hsilab.backends import Backend, Matrix, preparing
from hsilab.cube import Cube, CubeLike, as_cube
from hsilab.errors import InputError
from hsilab.jit.threads import even_slices, map_on_threads
from hsilab.pixels import gpu_arrays, layout, memory, optimism, sampling, survey
from hsilab.pixels.stages import stage, tracked
from hsilab.typing import Array

MAX_BANDS = 4096
_BLOCK_PRODUCTS = 2**32
"""The multiply-adds in one block's projection, which a CPU does in a fraction of a second."""

Blocks = Callable[[], Iterator[tuple[slice, Matrix]]]
"""A function that starts a pass over a matrix, as `Pixels.blocks` does."""


class Pixels:
    """A cube's valid pixels, in row-major order, as a matrix on a backend.

    Operations never see no-data, dead bands or the cube's layout, and the matrix need not fit
    in memory: `blocks` yields it in runs of image rows, and keeps them only if they fit.
    """

    def __init__(self, cube: Cube, backend: Backend) -> None:
        if cube.shape[2] > MAX_BANDS:
            raise InputError(
                f"This cube has {cube.shape[2]} bands and the limit is {MAX_BANDS}. "
                f"Check that its axes are (rows, cols, bands): its shape is {cube.shape}."
            )
        self.cube, self.backend, self._ops = cube, backend, preparing.on(backend)
        uploaded = self._ops.upload(backend, cube.data)
        self._in_place = uploaded if backend.reads_in_place(cube.data) else None
        self._data = cube.data
        self._unchecked_range = None
        """The range that the first pass must check, if the cube has not been surveyed."""
        if optimism.may_retry.get() and self._ops.screens_late(backend):
            self._unchecked_range = survey.clean_range(cube, lambda: self._first_sample)
        if self._unchecked_range:
            found = survey.all_valid(cube)
        else:
            screen = uploaded.screen if uploaded else partial(self._ops.screen, cube.data)
            found = survey.Surveyor(cube).survey(screen)
        self.valid, self.good_bands, self._data = found.valid, found.good_bands, found.data
        self.bands = int(np.count_nonzero(self.good_bands))
        rows, cols, _ = cube.shape
        if self._unchecked_range or self.valid.all():
            self.row_starts = np.arange(0, rows * cols + 1, cols)
        else:
            self.row_starts = np.append(0, self.valid.sum(axis=1).cumsum())
        """Each image row's first matrix row, and then the count."""
        self.count = int(self.row_starts[-1])
        if self.count == 0:
            raise InputError(
                "This cube has no valid pixel: each is masked, no-data, NaN, or one value of "
                "zero or below in every band. If a few bands hold the gaps, flag them as bad."
            )
        self.dtype = layout.native_type(self._data.dtype)
        row_bytes = cols * self.bands * backend.itemsize(self.dtype)
        self.runs = memory.row_runs(rows, row_bytes, memory.budget() // 2)
        self._fits = rows * row_bytes <= backend.resident_bytes()
        self.memo: dict[str, Any] = {}
        """What one stage of a call has worked out that a later one needs."""
        self._resident: dict[tuple[int, int], Matrix] = {}
        if uploaded and self._data is cube.data:
            self.runs = [slice(0, rows)]
            self._resident[0, rows] = uploaded.matrix(self.valid, self.good_bands)

    def without(self, pixels: Array) -> "Pixels":
        """Return the same cube with these (rows, cols) pixels left out too."""
        cube = Cube(self._data, valid=self.valid & ~pixels, good_bands=self.good_bands)
        return Pixels(cube, self.backend)

    def span(self, rows: slice) -> slice:
        """Return the matrix rows that lie in some image rows."""
        return slice(int(self.row_starts[rows.start]), int(self.row_starts[rows.stop]))

    def host_rows(self, rows: slice) -> Any:
        """Return the pixels of some image rows on the host, without a copy if the cube is clean."""
        self.finish_screening()
        return self._on_host(rows)

    def rows(self, rows: slice) -> Matrix:
        """Return the pixels of some image rows on the backend."""
        self.finish_screening()
        return self._on_backend(rows)

    def _on_host(self, rows: slice) -> Any:
        block, span = layout.native_rows(self._data, rows), self.span(rows)
        count = span.stop - span.start
        if block.flags.c_contiguous and block.size == count * self.bands:
            return block.reshape(count, self.bands)
        starts = self.row_starts[rows.start : rows.stop + 1] - span.start
        return self._ops.gather(block, self.valid[rows], starts, self.good_bands)

    def _on_backend(self, rows: slice) -> Matrix:
        if (key := (rows.start, rows.stop)) in self._resident:
            return self._resident[key]
        if self.backend.reads_in_place(self._data):
            return self._resident[0, len(self.valid)].rows(self.span(rows))
        matrix = self.backend.put_pixels(self._on_host(rows))
        if self._fits and rows in self.runs:
            self._resident[key] = matrix
        return matrix

    def blocks(self, runs: list[slice] | None = None) -> Iterator[tuple[slice, Matrix]]:
        """Yield each block's span of matrix rows, and its values.

        The first pass over a cube must give each block to an operation of `backends.linear`.
        """
        for rows in tracked(runs or self.runs):
            if (span := self.span(rows)).stop > span.start:
                block, bounds = self._on_backend(rows), self._unchecked_range
                yield span, self._ops.checked(block, bounds, at_once=False) if bounds else block
        self._unchecked_range = None

    def finish_screening(self) -> None:
        """Check a cube that looked clean now, unless a pass has done so."""
        if bounds := self._unchecked_range:
            for rows in self.runs:
                self._ops.checked(self._on_backend(rows), bounds, at_once=True)
            self._unchecked_range = None

    def map(self, operation: Callable[[Matrix], Matrix], columns: int = 1) -> Array:
        """Apply an operation to each pixel, block by block, and join the results on the host.

        If it projects onto many `columns`, a CPU gets smaller blocks, so that it notices Ctrl-C.
        """
        return self.map_spans(lambda _, block: operation(block), columns)

    def map_spans(self, operation: Callable[[slice, Matrix], Matrix], columns: int = 1) -> Array:
        """Do as `map` does, and also tell the operation which matrix rows each block holds."""
        (rows, cols), runs = self.valid.shape, self.runs
        if not self.backend.is_gpu:
            short = memory.row_runs(rows, cols * self.bands * columns, _BLOCK_PRODUCTS)
            runs = max(runs, short, key=len)
        joined: Array | None = None
        for span, block in self.blocks(runs):
            part = self.backend.get(operation(span, block))
            if len(part) == self.count:
                joined = part
            else:
                if joined is None:
                    joined = memory.allocate((self.count, *part.shape[1:]), part.dtype)
                _copy(part, joined[span])
        assert joined is not None
        return joined

    def map_to_image(self, operation: Callable[[Matrix], Matrix], columns: int = 1) -> Array:
        """Return the `image` of a `map`, which stays on the GPU if the cube came from there."""
        if not self.backend.reads_in_place(self._data):
            return self.image(self.map(operation, columns))
        (values,) = [operation(block) for _, block in self.blocks()]
        return self.image(values)

    def derive(self, operation: Callable[[Matrix], Matrix], pixel_bytes: int) -> Blocks:
        """Do as `map` does, but keep the results in blocks, on the backend if they fit there."""
        if self.count * pixel_bytes <= self.backend.resident_bytes():
            kept = [(span, operation(block)) for span, block in self.blocks()]
            return lambda: iter(kept)
        spilled, spans = self.map(operation), [self.span(rows) for rows in self.runs]
        return lambda: ((s, self.backend.put(spilled[s])) for s in spans if s.stop > s.start)

    def whole(self, extra_bytes: int, work: str) -> Matrix:
        """Return the whole matrix, if it fits in memory with `extra_bytes` for each pixel."""
        pixel_bytes = self.bands * self.backend.itemsize(self.dtype) + extra_bytes
        self.backend.require(self.count * pixel_bytes, work)
        matrix = self.rows(slice(0, len(self.valid)))
        return np.asarray(matrix) if hasattr(matrix, "__array__") else matrix

    @cached_property
    def _places(self) -> Array:
        return np.flatnonzero(self.valid)

    def _places_of(self, indices: Array) -> Array:
        return indices if self.count == self.valid.size else self._places[indices]

    def positions(self, indices: Array) -> Array:
        """Return the (n, 2) image rows and columns of some matrix rows."""
        return np.stack(np.divmod(self._places_of(indices), self.valid.shape[1]), axis=1)

    def take(self, indices: Array) -> Array:
        """Return some matrix rows in float64. Before the first pass they may hold no-data."""
        return self._on_good_bands(self._spectra_at(self._places_of(indices)))

    def typical(self) -> Array:
        """Return about nine pixels from across the cube, as `take` does."""
        if sampling.SMALL <= self.count == self.valid.size and self._data is self.cube.data:
            return self._on_good_bands(self._first_sample[:: sampling.SMALL // 9])
        return self.take(np.arange(1, 18, 2) * self.count // 18)

    @cached_property
    def _first_sample(self) -> Array:
        return self._spectra_at(sampling.first_places(*self.cube.shape[:2]))

    def _spectra_at(self, places: Array) -> Array:
        if self._in_place and self._data is self.cube.data:
            return self._in_place.spectra_at(places)
        return layout.spectra_at(self._data, places)

    def _on_good_bands(self, spectra: Array) -> Array:
        return spectra.compress(self.good_bands, axis=1).astype(np.float64)

    def image(self, values: Matrix, dtype: DTypeLike = np.float32, fill: float = np.nan) -> Array:
        """Lay the pixels' values out as (rows, cols, ...), with `fill` at invalid pixels.

        The values may be on the host or on the backend. If both they and the cube are on a GPU,
        the image is a CuPy array.
        """
        if not isinstance(values, np.ndarray):
            if self.backend.reads_in_place(self._data):
                return gpu_arrays.laid_out(values.device.as_cupy(values), self.valid, dtype, fill)
            values = self.backend.get(values)
        shape = self.valid.shape + values.shape[1:]
        if self.count == self.valid.size:
            return np.ascontiguousarray(values, dtype).reshape(shape)
        image = memory.allocate(shape, dtype)
        self._ops.scatter(values, self.valid, self.row_starts, fill, image)
        return image

    def all_bands(self, spectra: Array) -> Array:
        """Lay spectra over the good bands out on all the cube's bands, with NaN at the others."""
        full = np.full((*spectra.shape[:-1], len(self.good_bands)), np.nan)
        full[..., self.good_bands] = spectra
        return full


def _copy(source: Array, target: Array) -> None:
    """Copy on several threads, which then share the cost of touching fresh pages."""
    parts = even_slices(len(source), 2**20 // source[0].size)
    map_on_threads(lambda part: np.copyto(target[part], source[part]), parts)


@contextmanager
def prepared(cube: CubeLike, algorithm: object, backend: str, device: int) -> Iterator[Pixels]:
    """Choose the backend for `algorithm`, and prepare the cube for it."""
    cube = as_cube(cube)
    declared = registry.declaration(algorithm)
    can_stay = backend == "cupy" or (backend == "auto" and declared and declared.gpu_from)
    if can_stay and isinstance(cube.data, gpu_arrays.GpuArray):
        backend, device = "cupy", device or cube.data.device
    chosen = registry.backend_for(algorithm, cube.shape, backend, device)
    with chosen.reading(cube.data), chosen.active():
        with stage("prepare"):
            pixels = Pixels(cube, chosen)
        yield pixels
        pixels.finish_screening()
