"""Coding one tile: setting aside what must come back exactly, and checking the errors.

Blank pixels, constant bands and gaps are stored as they are. So is any value that coding would
turn into no-data, or would leave outside its bound.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hsilab.codec import counts, kernels
from hsilab.codec.fields import Reader, Writer, bits_of
from hsilab.codec.transform import chunks
from hsilab.pixels import layout
from hsilab.pixels.no_data import Rules
from hsilab.typing import Array


@dataclass(frozen=True)
class GapFinder:
    """Finds the values that are no measurements, by the rules that the algorithms use."""

    rules: Rules
    good_bands: Array
    marker: float
    """The declared no-data value as it is stored, even if that is 0; or NaN."""

    def may_lie_within(self, lows: Array | float, highs: Array | float) -> bool:
        low, high = self.rules.safe_range()
        has_marker = (lows <= np.float64(self.marker)) & (highs >= np.float64(self.marker))
        return bool((has_marker | ~((low <= lows) & (highs <= high))).any())

    def gaps(self, pixels: Array) -> Array:
        """Mark the gaps among (n, bands) pixels."""
        low, high = self.rules.safe_range()
        gaps = pixels == np.float64(self.marker)
        doubtful = ~((pixels >= low) & (pixels <= high)).all(axis=1)
        gaps[doubtful] |= np.isnan(self.rules.without_gaps(pixels[doubtful], self.good_bands))
        return gaps


class Errors(NamedTuple):
    """How far a tile's measurements come back from what they were."""

    values: int
    root_mean_square: float
    largest: float
    peak: float


class Tile:
    """A (rows, cols, bands) block in native byte order. `present` is False at blank pixels."""

    def __init__(self, block: Array, present: Array, finder: GapFinder) -> None:
        self._present, self._finder = present, finder
        self._blanks = block[~present]
        pixels = block[present] if len(self._blanks) else block.reshape(-1, block.shape[2])
        self._pixels = pixels = np.ascontiguousarray(pixels)
        self._gaps: Array | None = None
        self._count, self.peak = pixels.size, -np.inf
        if not len(pixels):
            return
        self._lows, self._highs = _extremes(pixels)
        if finder.may_lie_within(self._lows, self._highs) and (gaps := finder.gaps(pixels)).any():
            self._gaps, self._count = gaps, pixels.size - int(np.count_nonzero(gaps))
            is_empty, others = gaps.all(axis=0), pixels[gaps.argmin(axis=0), range(len(gaps.T))]
            filled = np.where(gaps, others, pixels)
            self._lows, self._highs = _extremes(filled)
            self._lows[is_empty] = self._highs[is_empty] = pixels[0, is_empty]
            self.peak = max(self._highs[~is_empty].tolist(), default=-np.inf)
        else:
            self.peak = self._highs.max().item()

    def encode(self, error: float | None, bound: float | None) -> tuple[bytes, Errors]:
        """Meet a root mean square `error`, or a `bound` on each; with neither, the noise."""
        out = Writer()
        _write_blanks(out, self._present, self._blanks)
        if not len(self._pixels):
            return out.finished(), Errors(0, 0.0, 0.0, self.peak)
        varies = self._highs > self._lows
        out.places(np.flatnonzero(~varies))
        out.values(self._lows[~varies])
        restored = self._pixels[:, :0]
        if varies.any():
            restored, write = self._coded(varies, error, bound)
            write(out)
        restored = _with_constants(restored, varies, self._lows[~varies])
        errors = self._errors(restored, self._pixels, self._gaps)
        is_beyond = bound is not None and (errors.largest > bound or bound == 0)
        wrong = self._wrong(restored, bound if is_beyond else None)
        restored.ravel()[wrong] = exact = self._pixels.ravel()[wrong]
        out.places(wrong)
        out.values(exact)
        if len(wrong):
            errors = self._errors(restored, self._pixels, self._gaps)
        return out.finished(), errors

    def _coded(self, varies: Array, error: float | None, bound: float | None) -> counts.Coded:
        bands = slice(None) if varies.all() else varies
        values, lows, highs = self._pixels[:, bands], self._lows[bands], self._highs[bands]
        values = np.ascontiguousarray(values)
        gaps = None if self._gaps is None else self._gaps[:, bands]
        if gaps is not None:
            values = _filled(values, gaps, lows, highs)
        coder = counts.Coder(values, self._present, lows, highs)
        if bound == 0:
            return coder.lossless()
        if error is not None:
            return coder.on_average(
                error * np.sqrt(self._count / values.size),
                lambda restored: self._errors(restored, values, gaps).root_mean_square / error,
            )
        return coder.below_noise() if bound is None else coder.within(np.full(len(lows), bound))

    def _wrong(self, restored: Array, bound: float | None) -> Array:
        """Return the places of the values that must be stored exactly."""
        wrong = np.zeros(restored.shape, bool) if self._gaps is None else self._gaps.copy()
        if self._finder.may_lie_within(self._lows.min(), self._highs.max()):
            wrong |= self._finder.gaps(restored)
        if bound == 0:
            wrong[:] = True
        elif bound is not None:
            with np.errstate(invalid="ignore", over="ignore"):
                for chunk in chunks(len(wrong)):
                    misses = np.subtract(restored[chunk], self._pixels[chunk], dtype=float)
                    wrong[chunk] |= np.abs(misses, out=misses) > bound
        # A dark pixel that lost its last positive value could be taken for a blank one.
        good = self._finder.good_bands
        suspects = np.flatnonzero(~(restored[:, good.argmax()] > 0))
        dark = suspects[~(restored[suspects][:, good] > 0).any(axis=1)]
        brightest = np.where(good, self._pixels[dark], 0).argmax(axis=1)
        wrong[dark, brightest] |= self._pixels[dark, brightest] > 0
        if not wrong.any():
            return np.zeros(0, np.intp)
        return np.flatnonzero(wrong & (bits_of(restored) != bits_of(self._pixels)))

    def _errors(self, restored: Array, values: Array, gaps: Array | None) -> Errors:
        pair = _measurements(restored, gaps), _measurements(values, gaps)
        (squares, largest), scale = kernels.compare(*pair, 1.0), 1.0
        if largest and not 1e-100 < largest < 1e100:  # Their squares leave the range of floats.
            squares = kernels.compare(*pair, scale := 1 / max(largest, 1e-300))[0]
        return Errors(
            self._count, math.sqrt(squares / max(self._count, 1)) / scale, largest, self.peak
        )


def _measurements(values: Array, gaps: Array | None) -> Array:
    """Return the values that are not gaps, as a vector that a kernel can read."""
    vector = values.ravel() if gaps is None else values[~gaps]
    vector = vector.astype(layout.native_type(vector.dtype), copy=False)
    vector.flags.writeable = False  # Memory maps and arrays then share their compiled kernel.
    return vector


def _extremes(pixels: Array) -> tuple[Array, Array]:
    """Return each band's least and greatest value, or NaN. NumPy is faster along longer rows."""
    bands, whole = pixels.shape[1], len(pixels) // 16 * 16
    if whole:
        long = pixels[:whole].reshape(-1, 16 * bands)
        ends = np.reshape([long.min(axis=0), long.max(axis=0)], (-1, bands))
        pixels = np.concatenate([ends, pixels[whole:]])
    return pixels.min(axis=0), pixels.max(axis=0)


def decode(data: bytes, shape: tuple[int, int, int], dtype: np.dtype) -> Array:
    """Return the tile that `Tile.encode` wrote. `dtype` has the native byte order."""
    (rows, cols, bands), source = shape, Reader(data, int(np.prod(shape)))
    is_blank = source.marks(rows * cols).reshape(rows, cols)
    is_new = source.marks(int(is_blank.sum()))
    blanks = source.values(int(is_new.sum()) * bands, dtype).reshape(-1, bands)
    pixels = np.empty((rows * cols - len(is_new), 0), dtype)
    if len(pixels):
        varies = ~source.marks(bands)
        constants = source.values(bands - int(varies.sum()), dtype)
        if varies.any():
            pixels = counts.read(source, ~is_blank, int(varies.sum()), dtype)
        pixels = _with_constants(pixels, varies, constants)
        places = source.places()
        pixels.ravel()[places] = source.values(len(places), dtype)
    if not len(is_new):
        return pixels.reshape(shape)
    block = np.empty(shape, dtype)
    block[is_blank], block[~is_blank] = blanks[is_new.cumsum() - 1], pixels.reshape(-1, bands)
    return block


def _write_blanks(out: Writer, present: Array, blanks: Array) -> None:
    """Write the blank pixels, but not those that repeat the blank pixel before them."""
    is_new = np.ones(len(blanks), bool)
    is_new[1:] = (bits_of(blanks)[1:] != bits_of(blanks)[:-1]).any(axis=1)
    out.places(np.flatnonzero(~present))
    out.places(np.flatnonzero(is_new))
    out.values(blanks[is_new])


def _with_constants(values: Array, varies: Array, constants: Array) -> Array:
    if varies.all():
        return np.ascontiguousarray(values)
    pixels = np.empty((len(values), len(varies)), values.dtype)
    pixels[:, varies], pixels[:, ~varies] = values, constants
    return pixels


def _filled(values: Array, gaps: Array, lows: Array, highs: Array) -> Array:
    """Fill the gaps with values that are cheap to code: as bright as the rest of their pixel."""
    values, rows = np.where(gaps, lows, values), np.flatnonzero(gaps.any(axis=1))
    if values.dtype.kind != "f" and values.itemsize == 8:  # Floats cannot hold all of these.
        return values
    with np.errstate(all="ignore"):
        means = values.mean(axis=0, where=~gaps, dtype=float)
        for chunk in chunks(len(rows)):
            own, is_gap = values[rows[chunk]], gaps[rows[chunk]]
            gains = (own * means * ~is_gap).sum(axis=1) / (~is_gap @ np.square(means))
            guesses = np.nan_to_num(gains[:, None] * means).clip(lows, highs)
            values[rows[chunk]] = np.where(is_gap, guesses, own)
    return values
