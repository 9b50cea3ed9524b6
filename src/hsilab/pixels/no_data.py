"""The rules that tell measurements from no-data. Every backend uses these, and has no others.

A *gap* is one value that is no measurement. A *blank* pixel has no measurement at all.
"""

import math
from typing import Any

import numpy as np

from hsilab.typing import Array

WILD = 1e4
"""No sensor measures so many times a typical pixel's brightest band. Fires reach about 1,000."""
_NEVER_TYPICAL = 1e19
"""The large fill values of netCDF, NumPy and GDAL begin here. They may cover most of a scene."""
_CODES = np.sort(
    np.append(np.outer([-32768, -32767, -9999, 65535], [1, 1e-2, 1e-3, 1e-4]), [-99999, -999])
)
"""The fill values that files use without declaring them, as stored and after a scale factor."""
_ROUNDING = 1e-6


def declared_marker(nodata: float | None, dtype: np.dtype, bands: int) -> float:
    """Return the declared no-data value as it is stored, or NaN if no value can equal it."""
    # One 0 can be a measurement in a dark band. Pixels that are 0 throughout are blank anyway.
    if nodata is None or (nodata == 0 and bands > 1):
        return np.nan
    with np.errstate(over="ignore", invalid="ignore"):
        stored = float(np.array(nodata, float).astype(dtype))
    return stored if dtype.kind == "f" or stored == nodata else np.nan


def clean_range(sample: Array, marker: float) -> tuple[Any, Any] | None:
    """Return a range in which `Rules` would find no gap, if the sample is varied and lies in it."""
    lowest, highest = sample.min(axis=1), sample.max(axis=1)
    if not ((highest > lowest) & (highest > 0)).all() or (sample == sample[0]).all(axis=0).any():
        return None
    level = float(np.sort(highest)[(len(highest) - 1) // 2])
    if level >= _NEVER_TYPICAL:
        return None
    low, high = map(float, _next_beyond(_codes_for(level), 0, 0, WILD * level))
    if sample.dtype.kind != "f":
        limits = np.iinfo(sample.dtype)
        low, high = max(math.ceil(low), limits.min), min(math.floor(high), limits.max)
    if low <= marker <= high or not (low <= lowest.min() and highest.max() <= high):
        return None
    return sample.dtype.type(low), sample.dtype.type(high)


class Rules:
    """What counts as no-data in one cube, judged by the range of a sample of its pixels."""

    def __init__(self, sample: Array, marker: float) -> None:
        """`sample` is (n, bands) float64, with NaN at the bands that the file flags as bad."""
        self.marker = marker
        sample = np.where((sample == marker) | np.isinf(sample), np.nan, sample)
        lowest, highest = extremes(sample)
        self.is_informative, self.level = _typical_peak(sample, highest > lowest)
        self.limit = min(WILD * self.level, np.finfo(float).max)
        self._codes = _codes_for(self.level)
        low, high = _next_beyond(self._codes, 0, 0, self.limit)
        if (lowest < low).any() or (highest > high).any():
            sample[(np.abs(sample) > self.limit) | self._equals_code(sample)] = np.nan
            lowest, highest = extremes(sample)
        self.sample, self.lowest, self.highest = sample, lowest, highest
        # A code marks a gap only where the band's own values come nowhere near it.
        self._reach = np.fmin(2 * lowest, 0), np.fmax(2 * highest, 0)

    def safe_range(self) -> tuple[Array, Array]:
        """Return each band's least and greatest value between which only the marker is a gap."""
        return _next_beyond(self._codes, *self._reach, self.limit)

    def without_gaps(self, pixels: Array, bands: Array) -> Array:
        """Return (n, all bands) pixels with NaN for their gaps. `bands` are the good ones."""
        pixels = pixels.astype(np.result_type(pixels.dtype, np.float32), copy=False)
        with np.errstate(over="ignore"):  # The limit may lie beyond float32's range.
            gaps = ~(np.abs(pixels) <= self.limit) | (pixels == self.marker)
        gaps |= np.isinf(pixels)
        low, high = self.safe_range()
        is_low, is_high = (pixels < low) & ~gaps, (pixels > high) & ~gaps
        gaps[is_low] = self._equals_code(pixels[is_low])
        if is_high.any():
            is_high[is_high] = self._equals_code(pixels[is_high])
            gaps |= is_high & _stand_out(pixels, ~(gaps | is_high) & bands)
        return np.where(gaps, np.nan, pixels)

    def is_saturated(self, values: Array) -> Array:
        """Find the pixels, among (n, good bands) values, that hold one large code throughout."""
        first = values[:, 0]
        return (first > 0) & self._equals_code(first) & (values == first[:, None]).all(axis=1)

    def dark_fill(self, values: Array, weight: float) -> "DarkFill":
        """Learn from some unusual pixels, of which each stands for `weight` of the image."""
        dark = np.nan_to_num(values[~(values > 0).any(axis=1) & (values < 0).any(axis=1)])
        spectra, counts = np.unique(dark, axis=0, return_counts=True)
        others = (len(dark) - counts.max(initial=0)) * weight
        rising, falling = (np.nansum(np.fmax(sign * self.sample, 0)) for sign in (1, -1))
        is_lit = (self.sample > 0).any(axis=1)
        falling -= np.nansum(np.fmax(-self.sample[~is_lit], 0))
        # In signed data, such as a scene less its mean, pixels with no positive value are data.
        if others > 0.05 or rising <= 4 * falling:
            return DarkFill(None, -np.inf)
        repeated = spectra[counts.argmax()] if counts.max(initial=0) > 1 else None
        return DarkFill(repeated, -self.level / 4)

    def _equals_code(self, values: Array) -> Array:
        if len(self._codes) == 0:
            return np.zeros(values.shape, bool)
        nearest = self._codes[np.searchsorted((self._codes[1:] + self._codes[:-1]) / 2, values)]
        return np.abs(values - nearest) <= _ROUNDING * np.abs(nearest)


class DarkFill:
    """Recognises blank pixels, whose fill may differ by band after a calibration."""

    def __init__(self, repeated: Array | None, floor: float) -> None:
        self._repeated, self._floor = repeated, floor

    def is_blank(self, values: Array) -> Array:
        """Find the blank pixels among (n, good bands) values, whose gaps are NaN."""
        lowest, highest = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
        is_fill = (lowest == highest) | (highest < self._floor)
        if self._repeated is not None:
            is_fill |= ((values == self._repeated) | np.isnan(values)).all(axis=1)
        return np.isnan(highest) | (is_fill & (highest <= 0) & (values.shape[1] > 1))


def carry_over(stored: Array, calibrated: Array, nodata: float | None) -> None:
    """Write NaN into calibrated image rows where the stored ones hold no-data.

    Gains and offsets would disguise the marker, the codes and a fill.
    """
    marker = declared_marker(nodata, stored.dtype, stored.shape[2])
    if not np.isnan(marker):
        calibrated[stored == marker] = np.nan
    elif stored.dtype.kind != "f" and (stored.min() <= -9999 or stored.max() == 65535):
        suspects = np.nonzero(((stored <= -9999) | (stored == 65535)).any(axis=2))
        # Each pixel is judged alone, so that a block of rows gives what the whole cube would.
        pixels = stored[suspects].astype(float)
        is_code = np.isin(pixels, _CODES[np.abs(_CODES) >= 9999])
        is_gap = is_code & ((pixels < 0) | _stand_out(pixels, ~is_code))
        calibrated[suspects] = np.where(is_gap, np.nan, calibrated[suspects])
    suspects = np.nonzero((stored[..., 0] <= 0) & (stored[..., 0] == stored[..., -1]))
    is_blank = DarkFill(None, -np.inf).is_blank(stored[suspects])
    calibrated[suspects[0][is_blank], suspects[1][is_blank]] = np.nan


def _stand_out(pixels: Array, is_data: Array) -> Array:
    """Find the values that are over twice their pixel's brightest measurement.

    A large code marks a gap only there. Saturation is data: it fills every band, or the other
    bands climb towards it.
    """
    brightest = np.fmax.reduce(np.where(is_data, pixels, np.nan), axis=1, keepdims=True)
    return np.asarray(brightest < pixels / 2)


def extremes(values: Array) -> tuple[Array, Array]:
    """Return each column's least and greatest value, or NaN if it has none."""
    return np.fmin.reduce(values, initial=np.nan), np.fmax.reduce(values, initial=np.nan)


def _typical_peak(sample: Array, varies: Array) -> tuple[bool, float]:
    """Return whether enough of the sample is data, and the median of its pixels' peaks."""
    values = sample[:, varies] if varies.any() else sample
    lowest, highest = extremes(values.T)
    peaks = np.maximum(highest, -lowest)
    # Fill is flat or has no positive value, so such pixels are the last resort.
    is_varied, is_lit = (highest > lowest) | (sample.shape[1] == 1), highest > 0
    for chosen in (is_varied & is_lit, is_varied, is_lit, peaks > 0):
        if len(found := np.sort(peaks[chosen])):
            break
    else:
        return False, np.inf
    typical = found[found < _NEVER_TYPICAL] if found[0] < _NEVER_TYPICAL else found
    is_enough = 3 * np.count_nonzero(is_varied & chosen & (peaks < _NEVER_TYPICAL)) > len(sample)
    return bool(is_enough), float(typical[(len(typical) - 1) // 2])


def _codes_for(level: float) -> Array:
    """Return the codes that lie far enough from a scene's typical peak to be told from its data."""
    return _CODES[np.maximum(-3 * _CODES, _CODES / 2) > level]


def _next_beyond(
    codes: Array, low: Array | float, high: Array | float, limit: float
) -> tuple[Array, Array]:
    """Return values just short of the nearest codes below `low` and above `high`."""
    ends = np.concatenate([[-limit], (codes * (1 - 2 * _ROUNDING)).clip(-limit, limit), [limit]])
    return ends[codes.searchsorted(low)], ends[codes.searchsorted(high, "right") + 1]
