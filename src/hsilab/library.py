"""Spectral libraries, their missing values, and their resampling to a cube's bands."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hsilab.cube import Cube, check_is_array
from hsilab.errors import InputError, unknown
from hsilab.pixels.gpu_arrays import on_host
from hsilab.typing import Array

_FILLS = (-999, -9999, -32768, -99999)
_HUGE = 1e30  # USGS marks a missing value with -1.23e34, and netCDF with 9.97e36.
_GAP_STEPS = 3.5
"""Samples that lie this many usual steps apart have a gap between them."""


@dataclass(frozen=True)
class Library:
    """Named spectra, on wavelengths of their own.

    Parameters
    ----------
    names : tuple of str
        A name for each spectrum.
    spectra : (n, bands) array
        Masked entries, and fill values such as -9999 and -1.23e34, become NaN.
    wavelengths : (bands,) array, optional
        Band centres in nanometres.

    Examples
    --------
    >>> Library(("soil",), [[0.2, -9999, 0.4]], [400, 500, 600]).spectra.tolist()
    [[0.2, nan, 0.4]]
    """

    names: tuple[str, ...]
    spectra: Array
    wavelengths: Array | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "spectra", as_spectra(self.spectra))
        count, bands = self.spectra.shape
        if len(self.names) != count:
            raise InputError(f"The library has {len(self.names)} names for {count} spectra.")
        if self.wavelengths is not None:
            object.__setattr__(self, "wavelengths", np.asarray(self.wavelengths, float))
            if self.wavelengths.shape != (bands,):
                raise InputError(
                    f"The library has {self.wavelengths.size} wavelengths for {bands} bands."
                )

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.spectra, dtype=dtype, copy=copy)

    def select(self, names: str | Sequence[str]) -> "Library":
        """Return the spectra of these names.

        Parameters
        ----------
        names : str or sequence of str

        Returns
        -------
        Library
            In this library's order, with every spectrum of a name that occurs more than once.

        Examples
        --------
        >>> Library(("soil", "grass"), [[0.2, 0.4], [0.1, 0.5]]).select("grass").spectra.tolist()
        [[0.1, 0.5]]
        """
        names = [names] if isinstance(names, str) else names
        for name in names:
            if name not in self.names:
                raise unknown("spectrum", name, self.names, "the library")
        kept = [index for index, name in enumerate(self.names) if name in names]
        return Library(tuple(self.names[i] for i in kept), self.spectra[kept], self.wavelengths)

    def resampled(self, cube: Cube) -> Array:
        """Return the spectra at a cube's wavelengths.

        A spectrum that is sampled more finely than the cube is averaged over each band. Any
        other is interpolated.

        Parameters
        ----------
        cube : Cube
            If it or the library has no wavelengths, both must have the same number of bands.

        Returns
        -------
        (n, the cube's bands) array
            NaN at the bands that lie beyond a spectrum's ends, or in a gap in it.

        Examples
        --------
        >>> library = Library(("soil",), [[0.2, 0.4]], [400, 600])
        >>> library.resampled(Cube(np.ones((1, 1, 3)), [400, 500, 900])).round(2).tolist()
        [[0.2, 0.3, nan]]
        """
        bands = cube.shape[2]
        if self.wavelengths is None or cube.wavelengths is None:
            if self.spectra.shape[1] != bands:
                lacking = "library" if self.wavelengths is None else "cube"
                raise InputError(
                    f"The library has {self.spectra.shape[1]} bands and the cube {bands}, and the "
                    f"{lacking} has no wavelengths to resample by. Add them to its file."
                )
            return self.spectra
        if len(self.wavelengths) == bands and np.allclose(self.wavelengths, cube.wavelengths):
            return self.spectra
        # The median ignores the jumps over absorption bands and between detectors.
        width = float(np.median(np.diff(np.sort(cube.wavelengths)))) if bands > 1 else 0.0
        spectra = np.array(
            [resample(self.wavelengths, one, cube.wavelengths, width) for one in self.spectra]
        )
        if np.isnan(spectra).all():
            raise InputError(
                f"The library covers {self.wavelengths.min():g} to {self.wavelengths.max():g} nm "
                f"and the cube {cube.wavelengths.min():g} to {cube.wavelengths.max():g} nm, "
                "which do not overlap. Check the units of both."
            )
        return spectra


def as_spectra(spectra: ArrayLike, what: str = "The spectra") -> Array:
    """Return (n, bands) float64 spectra, with NaN for every masked entry and fill value."""
    values = np.atleast_2d(as_floats(spectra, what))
    if values.ndim != 2 or not values.size:
        raise InputError(
            f"{what} must have shape (n, bands), a row for each spectrum; got {values.shape}. "
            "For the pixels of a cube, use cube.reshape(-1, bands)."
        )
    if max(_FILLS) < values.min() and values.max() < _HUGE:  # There is no fill value to look for.
        return values
    return np.where((np.abs(values) < _HUGE) & ~np.isin(values, _FILLS), values, np.nan)


def as_floats(values: ArrayLike, what: str) -> Array:
    """Return any real array in float64, with NaN where it is masked."""
    values = on_host(values)
    try:
        # Only np.ma keeps the masks of the arrays in a list.
        array = np.ma.asarray(values) if isinstance(values, list | tuple) else np.asanyarray(values)
    except ValueError as error:
        raise InputError(f"{what} must be an array, with rows of equal length.") from error
    check_is_array(values, array, what)
    if array.dtype.kind not in "biuf":
        raise InputError(
            f"{what} must be an array of real numbers; got {type(values).__name__} of "
            f"{array.dtype.name}."
        )
    return np.asarray(np.ma.filled(array.astype(np.float64, copy=False), np.nan))


def numbered(word: str, count: int) -> list[str]:
    """Return names for spectra that have none."""
    return [f"{word} {index + 1}" for index in range(count)]


def resample(source: Array, values: Array, target: Array, width: float = 0.0) -> Array:
    """Resample one spectrum from the wavelengths `source` to bands of this `width` at `target`."""
    order = np.argsort(source)
    order = order[np.isfinite(values[order] + source[order])]
    source, values = source[order], values[order]
    if len(source) < 2:
        return np.full(len(target), np.nan)
    steps = np.diff(source)
    is_finer = np.median(steps) < width / 2
    offsets = (np.arange(16) - 7.5) / 16 * width if is_finer else np.zeros(1)
    resampled = np.interp(target[:, None] + offsets, source, values).mean(axis=1)
    # Instruments change their step along the spectrum, so a gap is judged by the steps near it.
    nearby = np.lib.stride_tricks.sliding_window_view(np.pad(steps, 3, "symmetric"), 7)
    is_gap = steps > _GAP_STEPS * np.maximum(np.median(nearby, axis=1), width)
    after = np.searchsorted(source, target).clip(1, len(steps))
    below, above = target - source[after - 1], source[after] - target
    is_between = (below >= 0) & (above >= 0) & ~is_gap[after - 1]
    is_at_sample = np.minimum(np.abs(below), np.abs(above)) <= width / 2
    return np.where(is_between | is_at_sample, resampled, np.nan)
