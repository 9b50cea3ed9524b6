"""Turning floats into whole numbers without loss, through a list of their distinct values.

Most float cubes are whole numbers that were scaled, so the list is short and evenly spaced. One
list serves the whole tile if that is short, and otherwise each band has its own.
"""

import numpy as np

from hsilab.codec.fields import Reader, Writer, bits_of, require
from hsilab.typing import Array

_LONGEST = 2**16
_WIDEST = 64
_SAMPLE = 2000


def are_coarser_than(values: Array, steps: Array) -> bool:
    """Whether the values lie so far apart that rounding to these steps would save little."""
    if len(values) < _SAMPLE // 4:
        return False
    bands = slice(None, None, 1 + values.shape[1] // 16)
    gaps = np.diff(np.sort(values[:: 1 + len(values) // _SAMPLE, bands] / np.float64(2), 0), axis=0)
    halves = gaps.min(axis=0, initial=np.inf, where=gaps > 0)
    return bool(np.mean(steps[bands] / 2 < 1.2 * halves) > 0.5)


def write(out: Writer, values: Array) -> Array:
    """Write the palettes of (n, bands) finite values, and return the values' counts."""
    found = [np.unique(band, return_inverse=True) for band in values.T]
    palettes = [palette for palette, _ in found]
    shared = np.unique(np.concatenate(palettes))
    is_shared = len(shared) <= min(_LONGEST, sum(map(len, palettes)) / 2)
    stored = [shared] if is_shared else palettes
    out.integers(is_shared)
    out.integers(list(map(len, stored)))
    out.integers(np.diff(bits_of(np.concatenate(stored)).astype(np.int64), prepend=0))
    counts, common = np.empty(values.shape, np.int32), _counts_of(stored[0])
    for band, (palette, places) in enumerate(found):
        own = common[shared.searchsorted(palette)] if is_shared else _counts_of(palette)
        counts[:, band] = own[places]
    return counts


def read(source: Reader, bands: int, dtype: np.dtype) -> list[Array]:
    """Return one palette, or one for each band."""
    lengths = source.integers(1 if source.integer() else bands)
    require(0 < lengths.min() <= lengths.max() <= _LONGEST, "a palette has a wrong length")
    entries = source.integers(lengths.sum()).cumsum().astype(f"i{dtype.itemsize}").view(dtype)
    return np.split(entries, lengths.cumsum()[:-1])


def look_up(palettes: list[Array], counts: Array) -> Array:
    """Return the values of (n, bands) counts."""
    values = np.empty(counts.shape, palettes[0].dtype)
    for band, palette in enumerate(palettes):
        table, own = np.zeros(_counts_of(palette)[-1] + 1, palette.dtype), _counts_of(palette)
        table[own] = palette
        served = slice(None) if len(palettes) == 1 else band
        values[:, served] = table[counts[:, served]]
    return values


def _counts_of(palette: Array) -> Array:
    """Return rising whole numbers that are spaced like the values, which keeps spectra linear."""
    gaps = np.diff(palette.astype(float) / 2)
    typical = np.sort(gaps)[len(gaps) // 4] if len(gaps) else 0
    with np.errstate(over="ignore"):
        widths = np.rint(gaps / typical).clip(1, _WIDEST) if typical > 0 else np.ones(len(gaps))
    return np.append(0, widths.cumsum()).astype(np.int32)
