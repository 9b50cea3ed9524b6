"""`compress`: store a cube in far fewer bytes, with a known error."""

import math
import numbers
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from hsilab.codec.tiles import Errors, GapFinder, Tile
from hsilab.cube import Cube, CubeLike, as_cube
from hsilab.errors import InputError
from hsilab.io import atomic, compressed, destinations
from hsilab.io.compressed import Tiling
from hsilab.pixels import layout, memory, no_data, sampling
from hsilab.pixels.stages import stage, tracked

R = TypeVar("R")


@dataclass(frozen=True)
class Compression:
    """What `compress` reached. The errors are those of the cube that `read` will return.

    Parameters
    ----------
    bytes : int
        The size of the file.
    ratio : float
        The size of the cube's values in their own type, over that of the file.
    psnr : float
        As `hsilab.metrics.psnr` defines it, in decibels, over the values that are measurements.
        It is infinite if there is no error, and otherwise NaN if no value is positive.
    rmse, max_error : float
        The root mean square and the largest of the errors, in the cube's units.

    Examples
    --------
    >>> print(Compression(2000, 12.5, 50.02, 3.1, 17.0))
    2,000 bytes, 12.5 to 1; PSNR 50.02 dB, RMS error 3.1, largest error 17
    """

    bytes: int
    ratio: float
    psnr: float
    rmse: float
    max_error: float

    def __str__(self) -> str:
        size = f"{self.bytes:,} bytes, {self.ratio:,.1f} to 1"
        if not self.max_error:
            return f"{size}; lossless, largest error 0"
        errors = f"RMS error {self.rmse:.4g}, largest error {self.max_error:.6g}"
        return f"{size}; PSNR {self.psnr:.2f} dB, {errors}"


def compress(
    cube: CubeLike,
    path: str | os.PathLike[str],
    psnr: float | None = None,
    max_error: float | None = None,
    *,
    overwrite: bool = False,
) -> Compression:
    """Store a cube with a known error, in a file that `read` and every command open.

    With neither target, each value's error stays within the standard deviation of its band's
    noise. Whatever the target, no-data and constant bands come back exactly, and so do the type,
    wavelengths, bad bands, mask and georeference. The file appears whole, or not at all.

    Parameters
    ----------
    cube : Cube or (rows, cols, bands) array
        Of any size, and up to 4,096 bands. It is read a few tiles at a time.
    path : str or path
        The file's exact name, such as NAME.hsz.
    psnr : float, optional
        The least peak signal-to-noise ratio, 10·log₁₀(max(cube)² / mean squared error), in
        decibels. This gives the smallest files, but does not bound any one pixel's error.
    max_error : float, optional
        The most by which any value may change, in the cube's units. 0 keeps every bit.
    overwrite : bool
        Whether to replace an existing file. Those that `cube` was read from never are.

    Returns
    -------
    Compression
        The ratio and the errors reached.

    Raises
    ------
    InputError
        If both targets are given, one is not a usable number, or a file is in the way.

    Examples
    --------
    >>> import tempfile, hsilab
    >>> rng = np.random.default_rng(0)
    >>> cube = (rng.random((40, 40, 3)) @ rng.random((3, 30)) * 1000).astype(np.int16)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     reached = compress(cube, f"{folder}/cube.hsz", max_error=2)
    ...     restored = np.asarray(hsilab.read(f"{folder}/cube.hsz"))
    >>> int(abs(restored - cube).max()), reached.max_error, reached.ratio > 5
    (2, 2.0, True)
    """
    check_targets(psnr, max_error)
    cube, path = as_cube(cube), Path(path).expanduser()
    check_name(path)
    atomic.check_free([path], list(cube.files), overwrite=True)
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists. Choose another path, or pass overwrite=True.")
    source = _Source(cube)
    error, bound = None, None if max_error is None else float(max_error)
    if psnr is not None:
        with stage("find the peak"):
            error = max(source.map(lambda tile: tile.peak)) * 10 ** (-float(psnr) / 20)
        if not error > 0:  # Without a positive peak, only an exact copy has a PSNR.
            error, bound = None, 0.0
    found: list[Errors] = []

    def coded() -> Iterator[bytes]:
        for data, errors in source.map(lambda tile: tile.encode(error, bound)):
            found.append(errors)
            yield data

    with stage("compress"), atomic.staged(path) as staged:
        compressed.write(staged, cube, source.dtype, source.tiling, coded())
        size = staged.stat().st_size
    return _reached(found, size, cube.data.nbytes)


def check_targets(psnr: Any, max_error: Any) -> None:
    if psnr is not None and max_error is not None:
        raise InputError("Give a PSNR or a maximum error, not both.")
    if psnr is not None and not (_is_number(psnr) and psnr > 0):
        raise InputError(f"The PSNR must be a positive number of decibels; got {psnr!r}.")
    if max_error is not None and not (_is_number(max_error) and max_error >= 0):
        raise InputError(f"The maximum error must be 0 or a positive number; got {max_error!r}.")


def check_name(path: Path) -> None:
    destinations.check_suffix(path, [compressed.SUFFIX, ".npz"], "Name the output NAME.hsz.")


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)


class _Source:
    """A cube, as tiles."""

    def __init__(self, cube: Cube) -> None:
        if cube.shape[2] > compressed.MOST_BANDS:
            raise InputError(
                f"compress takes up to {compressed.MOST_BANDS:,} bands; got {cube.shape[2]:,}."
            )
        if cube.unplaced_because:
            raise InputError(f"Cannot tell where this DataArray lies. {cube.unplaced_because}")
        self._data = cube.data
        self.dtype = cube.data.dtype if cube.data.dtype.itemsize <= 8 else np.dtype(float)
        self.tiling = Tiling.of(cube.shape, self.dtype.itemsize)
        # A masked pixel, such as a cloud, still holds measurements. Other invalid ones are blank.
        masked = False if cube.declared_valid is None else ~cube.declared_valid
        self._present = cube.valid | masked
        usual = cube.valid if cube.valid.any() else np.ones_like(cube.valid)
        sample = layout.spectra_at(cube.data, sampling.places_among(usual, sampling.SMALL))
        sample = np.where(cube.good_bands, sample, np.float64("nan"))
        marker = no_data.declared_marker(cube.nodata, self.dtype, bands=1)
        self._finder = GapFinder(no_data.Rules(sample, marker), cube.good_bands, marker)

    def map(self, work: Callable[[Tile], R]) -> Iterator[R]:
        """Yield the result for each tile in order, reading a few rows of tiles at a time."""
        (rows, cols, bands), height = self.tiling.shape, self.tiling.height
        strip_bytes = height * cols * bands * self.dtype.itemsize
        for run in tracked(memory.row_runs(-(-rows // height), strip_bytes, memory.budget() // 3)):
            down = slice(run.start * height, min(run.stop * height, rows))
            on_tile = partial(self._on_tile, work, np.asarray(self._data[down]), down.start)
            yield from self.tiling.map(on_tile, self.tiling.touching(down, slice(0, cols)))
            del on_tile  # The rows are freed before the next are read.

    def _on_tile(self, work: Callable[[Tile], R], block: Any, top: int, number: int) -> R:
        rows, cols = self.tiling.window(number)
        given = block[rows.start - top : rows.stop - top, cols]
        values = np.ascontiguousarray(given, self.dtype.newbyteorder("="))
        if given.itemsize > 8 and not np.array_equal(given, values, equal_nan=True):
            raise InputError("compress stores up to 64 bits. Convert the cube to float64 first.")
        return work(Tile(values, self._present[rows, cols], self._finder))


def _reached(found: list[Errors], size: int, raw_size: int) -> Compression:
    count = max(1, sum(errors.values for errors in found))
    rmse = math.hypot(*(one.root_mean_square * math.sqrt(one.values / count) for one in found))
    peak, psnr = max(errors.peak for errors in found), math.nan if rmse else math.inf
    if rmse and peak > 0:
        psnr = 20 * (math.log10(peak) - math.log10(rmse))
    return Compression(size, raw_size / size, psnr, rmse, max(errors.largest for errors in found))
