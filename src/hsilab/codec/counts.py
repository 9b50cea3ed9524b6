"""Coding a tile's ordinary values, as whole numbers of a small unit, to meet a target.

A target for the mean squared error is met by the transform alone. A bound on every value's error
is met by adding residuals to the transform, quantised in steps of twice the bound.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hsilab.codec import kernels, layers, palettes, transform
from hsilab.codec.fields import Reader, Writer, require
from hsilab.codec.kernels import LIMIT
from hsilab.codec.noise import band_noise, noise_in_the_dark
from hsilab.codec.transform import Approximation, Transform, chunks
from hsilab.typing import Array

_FLOAT_STEP = 15
"""How many units of a float make up one step of its residual."""
_UNITS_IN_ERROR = 16
"""How many units of a float make up the root mean square error that is aimed at."""
_SCALE_OF_BOUND, _STEP_OVER_SCALE = 0.6, 4.0
"""Below residuals, the transform leaves an error of about the noise, or 0.6 of the bound."""
_SAMPLED_PIXELS = 5500
_NO_RESIDUALS = np.empty((0, 0), np.int32)


class Coded(NamedTuple):
    """What a reader will get for (n, bands) values, and the function that writes them."""

    restored: Array
    write: Callable[[Writer], None]


@dataclass(frozen=True)
class _Grid:
    """A value is its count times its band's unit, kept between `low` and `high`."""

    units: Array
    low: float
    high: float

    def counts(self, values: Array) -> Array:
        if values.dtype.kind != "f" and (self.units == 1).all():
            return values.astype(np.int32)
        counts = np.empty(values.shape, np.int32)
        for chunk in chunks(len(values)):
            counts[chunk] = np.rint(values[chunk] / self.units)
        return counts

    def values(self, near: Approximation, residuals: Array, dtype: np.dtype) -> Array:
        values = np.empty((len(near.coefficients), len(self.units)), dtype)
        for chunk in chunks(len(values)):
            sums = near.sums(chunk)
            kernels.finish(sums, near.factors, residuals[chunk], self.units, self.low, self.high)
            values[chunk] = sums
        return near.arrangement.of_present(values)


def read(source: Reader, present: Array, bands: int, dtype: np.dtype) -> Array:
    """Return the (n, bands) values of the pixels that are present."""
    found = palettes.read(source, bands, dtype) if source.integer() else None
    grid = _Grid(source.values(bands, float), *source.values(2, float).tolist())
    near, steps = transform.read(source, present, bands), source.integers(bands)
    require(np.isfinite(near.factors).all(), "its step is not a number")
    residuals = _NO_RESIDUALS
    if steps.any():
        residuals = layers.read(source, near.arrangement.neighbours, steps)
    values = grid.values(near, residuals, np.dtype(np.int32) if found else dtype)
    return palettes.look_up(found, values) if found else values


def _write_start(out: Writer, grid: _Grid, fitted: Transform, steps: Array) -> None:
    out.values(grid.units)
    out.values(np.array([grid.low, grid.high]))
    fitted.write(out)
    out.integers(steps)


class Coder:
    """The ways to code (n, bands) finite values, whose bands lie between `lows` and `highs`."""

    def __init__(self, values: Array, present: Array, lows: Array, highs: Array) -> None:
        self._values, self._present = values, present
        self._range = float(lows.min()), float(highs.max())
        self._sizes = np.maximum(np.abs(lows.astype(float)), np.abs(highs.astype(float)))
        self._is_whole = values.dtype.kind != "f" and self._sizes.max() < LIMIT

    def lossless(self) -> Coded:
        bands = self._values.shape[1]
        if self._is_whole:
            return self.within(np.zeros(bands))

        def write(out: Writer) -> None:
            out.integers(1)
            counts = palettes.write(out, self._values)
            grid = _Grid(np.ones(bands), 0.0, float(LIMIT))
            self._with_residuals(counts, grid, np.ones(bands), band_noise(counts))[1](out)

        return Coded(self._values.copy(), write)

    def below_noise(self) -> Coded:
        """Keep each value's error within about the standard deviation of its band's noise."""
        noise = band_noise(self._values)
        bounds = np.minimum(noise, noise_in_the_dark(self._values)) if noise.any() else noise
        if self._is_whole:
            return self.within(np.floor(bounds), noise)
        if not bounds.any():
            return self.lossless()
        # In a cube without noise, the rounding of float32 takes its place.
        bounds = np.maximum(bounds, self._sizes * 2.0**-21)
        return self.within(transform.size_at(transform.level_of(bounds)), noise)

    def within(self, bounds: Array, noise: Array | None = None) -> Coded:
        """Keep each value's error within its band's bound."""
        bounds = np.minimum(bounds, 2 * self._sizes)
        if self._is_whole:
            units, steps = np.ones(len(bounds)), 2 * np.floor(bounds) + 1
        elif palettes.are_coarser_than(self._values, 2 * bounds):
            return self.lossless()
        else:
            # Rounding to the stored type adds half a spacing, and at most doubles the error.
            is_float = self._values.dtype.kind == "f"
            spacings = self._sizes * (float(np.finfo(self._values.dtype).eps) if is_float else 0)
            bounds = np.maximum(bounds - spacings, bounds / 2)
            units = bounds / (_FLOAT_STEP / 2)
            steps = np.full(len(bounds), _FLOAT_STEP)
        if (grid := self._grid(units)) is None:
            return self.lossless()
        noise = band_noise(self._values) if noise is None else noise
        restore, write_rest = self._with_residuals(
            grid.counts(self._values), grid, steps, noise / grid.units
        )

        def write(out: Writer) -> None:
            out.integers(0)
            write_rest(out)

        return Coded(restore(), write)

    def _grid(self, units: Array) -> _Grid | None:
        """Return the grid with nearly these units, or None if its counts would be too large."""
        # Units with few digits take little room in the file.
        fractions, exponents = np.frexp(units)
        units = np.ldexp(np.floor(fractions * 256) / 256, exponents)
        if self._values.dtype.kind != "f":
            units = np.floor(units) * (self._sizes.max() < 2**53)
        is_usable = (self._sizes / LIMIT < units) & (units > 1e-290) & (self._sizes < 1e290)
        return _Grid(units, *self._range) if is_usable.all() else None

    def _with_residuals(
        self, counts: Array, grid: _Grid, steps: Array, noise: Array
    ) -> tuple[Callable[[], Array], Callable[[Writer], None]]:
        scales = np.maximum(noise, _SCALE_OF_BOUND * steps / 2).clip(0.25, LIMIT)
        largest = max(counts.max(), -counts.min())
        bits = 1 + np.log2(1 + np.square(4 * noise.clip(0, LIMIT) / steps)).sum() / 2
        fitted = Transform(
            counts, self._present, largest, scales, _STEP_OVER_SCALE, residual_bits=bits
        )
        fitted.quantise()
        near = fitted.approximation()
        misses, ones = counts[near.arrangement.coded], np.ones(len(steps))
        for chunk in chunks(len(misses)):
            sums = near.sums(chunk)
            kernels.finish(sums, near.factors, _NO_RESIDUALS, ones, -np.inf, np.inf)
            misses[chunk] -= sums.astype(np.int32)
        residuals = layers.Layer(misses, near.arrangement.neighbours, steps)
        residuals.quantise()

        def restore() -> Array:
            return grid.values(near, residuals.restored, self._values.dtype)

        def write(out: Writer) -> None:
            _write_start(out, grid, fitted, steps)
            residuals.write(out)

        return restore, write

    def on_average(self, error: float, measure: Callable[[Array], float]) -> Coded:
        """Keep the RMS error within `error`. `measure` gives it as a share of that."""
        bands, error = self._values.shape[1], min(error, 2 * float(self._sizes.max()))
        grid = self._grid(np.full(bands, 1 if self._is_whole else error / _UNITS_IN_ERROR))
        # Whole numbers cost no more to keep exactly than to keep with so small an error.
        if grid is None or (allowed := (error / grid.units[0]) ** 2) < 0.1:
            return self.lossless()
        # Rounding to counts adds a twelfth. Floats are rounded to them twice.
        aim = max(0.996 * allowed - (1 if self._is_whole else 2) / 12, 0.08)
        given = grid.counts(self._values), self._present, self._sizes.max() / grid.units[0]
        # A sample finds the spectra sooner, but may overlook a fire. And among few pixels, the
        # spectra's own rounding may use up the error. Each calls for a more careful plan.
        sampled = max(1, len(self._values) // _SAMPLED_PIXELS)
        for stride, share in dict.fromkeys([(sampled, 1.0), (1, 1.0), (1, 0.7), (1, 0.4)]):
            fitted = Transform(*given, np.ones(bands), error=share * aim, stride=stride)
            slack = (aim - fitted.expected_miss) * (1 / 3 if stride > 1 else 3 / 4)
            if fitted.missed < fitted.expected_miss + slack:
                break

        def write(out: Writer) -> None:
            out.integers(0)
            _write_start(out, grid, fitted, np.zeros(bands))

        for attempt in range(5):
            fitted.reach(aim)
            near, dtype = fitted.approximation(), self._values.dtype
            restored = grid.values(near, _NO_RESIDUALS, dtype)
            share = measure(restored) ** 2
            if share <= 1 and (share > 0.98 or attempt):
                return Coded(restored, write)
            aim *= np.clip((0.995 - 0.01 * attempt**2) / max(share, 1e-9), 0.25, 1.5)
        # Errors that are spread evenly within a bound have a root mean square of bound / √3.
        coded = self.within(np.full(bands, 1.7 * error))
        return coded if measure(coded.restored) <= 1 else self.within(np.full(bands, error))
