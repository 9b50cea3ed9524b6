"""Which of a user's spectra can be compared with a cube, and on which bands."""

from dataclasses import dataclass

import numpy as np

from hsilab.errors import InputError
from hsilab.typing import Array

_SHARED_BANDS = 0.75
"""Spectra are compared on at least this share of the bands that the longest of them covers."""


@dataclass(frozen=True)
class Selection:
    """Which spectra can be compared with a cube, and on which of its bands."""

    kept: Array
    """(n,): True for the spectra to use."""
    bands: Array
    """(bands,): True at the good bands where every kept spectrum has a value."""
    is_shade: Array
    """(n,): True for the spectra that are nearly black, whether or not they are kept."""
    reasons: dict[int, str]
    """Why each of the other spectra is left out, by its index."""


def select(spectra: Array, good_bands: Array, keep_shade: bool = False) -> Selection:
    """Choose spectra that share enough bands, so that a short one does not cut the others.

    Shade is left out unless `keep_shade`: any amount of it fits a pixel about equally well,
    unless the abundances must sum to one.
    """
    covers = np.isfinite(spectra) & good_bands
    counts, good = covers.sum(axis=1), int(good_bands.sum())
    fewest = min(good / 2, max(10, good / 10))
    if counts.max() < fewest:
        raise InputError(
            f"The longest spectrum has values at only {counts.max()} of the cube's {good} good "
            f"bands, and a comparison needs {np.ceil(fewest):.0f}. Use spectra that cover the "
            "cube's wavelengths, or cut the cube to theirs."
        )
    needed = max(fewest, _SHARED_BANDS * counts.max())
    bands, kept, reasons = good_bands, np.ones(len(spectra), bool), {}
    longest_first = np.argsort(-counts, kind="stable")
    for index in longest_first[counts[longest_first] < good].tolist():
        if (shared := np.count_nonzero(bands & covers[index])) >= needed:
            bands = bands & covers[index]
        else:
            kept[index] = False
            reasons[index] = f"would leave only {shared} of {good} bands"
    if not (values := spectra[kept][:, bands]).any():
        raise InputError("The spectra are all zero at the cube's good bands.")
    is_shade = np.zeros_like(kept)
    is_shade[kept] = _is_shade(values)
    if is_shade.any() and not keep_shade:
        kept &= ~is_shade
        bands = np.logical_and.reduce(covers[kept])
        reasons |= dict.fromkeys(np.flatnonzero(is_shade).tolist(), "is nearly black (shade)")
    return Selection(kept, bands, is_shade, dict(sorted(reasons.items())))


def _is_shade(spectra: Array) -> Array:
    """Find the spectra that are black beside the others, or both dark and exactly flat.

    Dark materials, such as water, are neither: they have a shape of their own.
    """
    lengths = np.linalg.norm(spectra, axis=1)
    ordered = np.sort(lengths[lengths > 0])
    usual = ordered[len(ordered) // 2]
    is_flat = (spectra == spectra[:, :1]).all(axis=1)
    return lengths < np.where(is_flat, 0.1, 1e-3) * usual
