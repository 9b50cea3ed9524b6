"""Checking the spectra that a user gives against the cube that they are to explain."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hsilab.algorithms.blocks import Pixels
from hsilab.algorithms.selecting_spectra import Selection, select
from hsilab.backends import Matrix, linear
from hsilab.cube import Cube
from hsilab.errors import InputError
from hsilab.library import Library, as_floats, as_spectra
from hsilab.pixels import labelled, memory, sampling
from hsilab.typing import Array

MAX_SPECTRA = 1024
MAX_SPARSE = 8192
"""The most spectra that `sunsal` takes. Their Gram matrix fills half a gigabyte."""
_DARKEST = 200
"""No target is this many times darker than its background."""
_OTHER_UNITS = 12
"""Spectra this many times brighter or darker than the cube are taken to be in other units.
Percent makes a factor of 100, and lighting or the choice of materials rarely makes one of 12."""


def usable(
    pixels: Pixels, spectra: ArrayLike, keep_shade: bool = False, most: int = MAX_SPECTRA
) -> tuple[Array, Selection]:
    """Return the usable spectra as a (kept, good bands) array, and which ones they are.

    A band that any of them lacks is zero in all of them. A warning names each spectrum left out.
    """
    bands, names = len(pixels.good_bands), None
    if isinstance(spectra, Library):
        names, spectra = spectra.names, spectra.resampled(pixels.cube)
    elif labelled.is_labelled(spectra):
        spectra = _from_xarray(spectra, pixels.cube)
    given = np.atleast_2d(as_floats(spectra, "The spectra"))
    if given.shape[1:] != (bands,) or not 0 < len(given) <= most:
        advice = f" sunsal takes up to {MAX_SPARSE}." if most < len(given) <= MAX_SPARSE else ""
        raise InputError(
            f"The spectra have shape {given.shape}, but this cube needs (n, {bands}): a row for "
            f"each of up to {most} spectra, with a value for each of its {bands} bands.{advice}"
        )
    given = as_spectra(given)
    chosen = select(given, pixels.good_bands, keep_shade)
    left_out = [
        f"{repr(names[index]) if names else f'spectra[{index}]'}, which {reason}"
        for index, reason in chosen.reasons.items()
        if given[index].any()  # A spectrum of zeros needs no warning that its abundance is 0.
    ]
    if left_out:
        warnings.warn(f"Left out {'; '.join(left_out)}.", stacklevel=2)
    return np.where(chosen.bands, given[chosen.kept], 0)[:, pixels.good_bands], chosen


def maps(
    pixels: Pixels, operation: Callable[[Matrix], Matrix], chosen: Selection, fill: ArrayLike
) -> Array:
    """Return a map for each spectrum that was given, with `fill` for those that were left out.

    `operation` gives a column for each spectrum that was kept.
    """
    kept = int(chosen.kept.sum())
    if chosen.kept.all():
        return pixels.map_to_image(operation, kept)
    found = memory.allocate((pixels.count, len(chosen.kept)), np.float32)
    found[:] = fill
    found[:, chosen.kept] = pixels.map(operation, kept)
    return pixels.image(found)


def check_units(pixels: Pixels, spectra: Array, chosen: Selection, usual: float = 0.0) -> None:
    """Refuse spectra from `usable` that are far brighter or darker than the cube's pixels.

    For targets, give the background's typical value as `usual`. Unlike endmembers, which must
    explain the usual pixel, targets may all be dark, provided that some pixel is as dark.
    """
    used, are_targets = chosen.bands[pixels.good_bands], usual > 0
    levels = _levels(spectra[~chosen.is_shade[chosen.kept]][:, used])
    if not are_targets:
        usual = _upper_median(_levels(pixels.take(sampling.first_places(1, pixels.count))[:, used]))
    typical = _upper_median(levels)
    too_dark = levels.max() < usual / _OTHER_UNITS
    too_bright = typical > _OTHER_UNITS * usual and levels.min() > 2 * usual
    if not (too_dark or too_bright):
        return
    # The spectra may belong to a few objects, which are rare among the pixels.
    each = np.sqrt(pixels.map(linear.on(pixels.backend).squared_lengths) / pixels.bands)
    darkest = max(each.min() / 2, usual / _DARKEST) if are_targets else usual / _OTHER_UNITS
    if levels.max() < darkest or typical > 2 * each.max():
        pixels.finish_screening()  # The sample may have held no-data.
        raise InputError(
            f"The spectra and the cube are not in the same units: a typical value is {typical:.3g} "
            f"in the spectra and {usual:.3g} in the cube. Rescale one, or state its scale in its "
            "file (reflectance scale factor in an ENVI header; (%) after a name in a table). "
            "`sam`, and `hsilab unmix --library` without -a, need no common units."
        )


def _from_xarray(spectra: Any, cube: Cube) -> ArrayLike:
    """Read a DataArray's spectra as its cube would be read, with its scale and wavelengths."""
    if (column := labelled.spectra_as_cube(spectra)) is None:
        return np.asarray(spectra)
    found = Cube(column)
    values = np.asarray(found, float)[:, 0]
    values = np.where(values == (found.nodata or np.nan), np.nan, values)
    if found.wavelengths is None:
        return values
    return Library(("",) * len(values), values, found.wavelengths).resampled(cube)


def _levels(spectra: Array) -> Array:
    """Return the root mean square of each spectrum."""
    with np.errstate(over="ignore"):
        return np.sqrt(np.mean(spectra**2, axis=1))


def _upper_median(values: Array) -> float:
    return float(np.sort(values)[len(values) // 2])
