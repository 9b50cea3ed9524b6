"""Statistics that were fitted to some cubes, and the checks for applying them to another."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hsilab.algorithms import checks
from hsilab.algorithms.blocks import Pixels
from hsilab.algorithms.moments import Moments
from hsilab.errors import InputError
from hsilab.io.failures import explained
from hsilab.library import as_floats
from hsilab.typing import Array

_OTHER_UNITS = 50
"""A scene that is this many times brighter or darker than another is taken to be in other units.
Percent makes a factor of 100, and snow beside water makes about 30."""


@dataclass(frozen=True, eq=False)
class Background:
    """The mean and covariance of some cubes' valid pixels, as `background` returns them.

    Parameters
    ----------
    count : int
        The number of pixels.
    mean : (bands,) array
        NaN at dropped bands.
    covariance : (bands, bands) array
        It is divided by `count`, and is NaN in the rows and columns of dropped bands.
    wavelengths : (bands,) array, optional
        The band centres in nanometres.

    Examples
    --------
    >>> from hsilab import rx
    >>> known = Background(1000, [10, 20], [[4, 0], [0, 1]])
    >>> rx([[[12, 20], [10, 23]]], background=known, backend="numpy").tolist()
    [[1.0, 9.0]]
    """

    count: int
    mean: Array
    covariance: Array
    wavelengths: Array | None = None

    def __post_init__(self) -> None:
        checks.whole("A background's count", self.count, 1)
        bands = np.size(self.mean)
        shapes = {"mean": (bands,), "covariance": (bands, bands)}
        if self.wavelengths is not None:
            shapes["wavelengths"] = (bands,)
        for name, shape in shapes.items():
            array = as_floats(getattr(self, name), f"A background's {name}")
            if array.shape != shape:
                raise InputError(
                    f"A background of {bands} bands needs {name} of shape {shape}; "
                    f"got {array.shape}."
                )
            object.__setattr__(self, name, array)

    @property
    def good_bands(self) -> Array:
        """A (bands,) array, True at the bands that have statistics."""
        return np.isfinite(self.mean)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the background as a NumPy .npz archive, whole or not at all.

        Parameters
        ----------
        path : str or path
            The file's exact name. No suffix is added.

        Examples
        --------
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     Background(9, [1, 2], np.eye(2)).save(f"{folder}/site.npz")
        ...     os.listdir(folder)
        ['site.npz']
        """
        from hsilab.io import background_file  # It would slow the first call of every detector.

        background_file.save(vars(self), Path(path))

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "Background":
        """Read what `save` wrote. Loading runs no code from the file.

        Parameters
        ----------
        path : str or path

        Returns
        -------
        Background

        Raises
        ------
        InputError
            If the file is damaged, or is not a background.

        Examples
        --------
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     Background(9, [1, 2], np.eye(2)).save(f"{folder}/site.npz")
        ...     Background.load(f"{folder}/site.npz").mean.tolist()
        [1.0, 2.0]
        """
        from hsilab.io import background_file

        fields = background_file.load(Path(path))
        with explained(Path(path)):
            try:
                found = Background(**fields)
                _check_covariance(moments_at(found, found.good_bands).covariance)
            except InputError as error:
                raise ValueError(str(error)) from None
        return found


def _check_covariance(matrix: Array) -> None:
    if not matrix.size or not np.isfinite(matrix).all():
        raise InputError("its covariance lacks numbers")
    margin = 1e-6 * np.abs(matrix).max()
    if np.abs(matrix - matrix.T).max() > margin or np.linalg.eigvalsh(matrix)[0] < -margin:
        raise InputError("its covariance is not symmetric and positive semi-definite")


def from_moments(found: Moments, good_bands: Array, wavelengths: Array | None) -> Background:
    """Lay out moments of the good bands on all the bands."""
    mean, covariance = found.mean, found.covariance
    if not good_bands.all():
        mean, covariance = np.full(len(good_bands), np.nan), np.full(good_bands.shape * 2, np.nan)
        mean[good_bands], covariance[np.ix_(good_bands, good_bands)] = found.mean, found.covariance
    return Background(found.count, mean, covariance, wavelengths)


def moments_at(known: Background | Moments, bands: Array) -> Moments:
    """Return the moments of the bands where `bands` is True."""
    if bands.all():
        return Moments(known.count, known.mean, known.covariance)
    return Moments(known.count, known.mean[bands], known.covariance[np.ix_(bands, bands)])


def typical_value(found: Moments) -> float:
    """Return the root mean square of the values."""
    return float(np.sqrt(np.mean(found.mean**2 + np.diag(found.covariance))))


def bands_for(pixels: Pixels, known: Background, name: str = "the background") -> Array:
    """Return the bands that are good in both a cube and a background, which must suit it."""
    if not isinstance(known, Background):
        raise InputError(
            "background must come from hsilab.background or Background.load; "
            f"got {type(known).__name__}."
        )
    names = name, "this cube"
    bands = shared_bands(known, pixels.good_bands, pixels.cube.wavelengths, names)
    with np.errstate(over="ignore"):
        sample = np.sqrt(np.mean(pixels.typical()[:, bands[pixels.good_bands]] ** 2, axis=1))
    expected = typical_value(moments_at(known, bands))
    try:  # The sample's pixel that is most like the background decides.
        check_units(expected, np.clip(expected, sample.min(), sample.max()), names)
    except InputError:
        pixels.finish_screening()  # The sample may have held no-data.
        raise
    return bands


def shared_bands(
    known: Background, good_bands: Array, wavelengths: Array | None, names: tuple[str, str]
) -> Array:
    """Return the bands that are good in both, or refuse bands that are not the background's."""
    ours, theirs = names
    if len(known.mean) != len(good_bands):
        raise InputError(
            f"There are {len(known.mean)} bands in {ours} and {len(good_bands)} in {theirs}. "
            "Use cubes of one sensor, with the same selection of bands."
        )
    if known.wavelengths is not None and wavelengths is not None:
        # One sensor's band centres drift between calibrations, by a small part of their spacing.
        spacing = np.median(np.diff(np.sort(wavelengths))) if len(wavelengths) > 1 else 0
        if (is_moved := np.abs(known.wavelengths - wavelengths) > spacing / 4 + 1e-3).any():
            band = int(is_moved.argmax())
            raise InputError(
                f"Band {band + 1} lies at {known.wavelengths[band]:g} nm in {ours} and at "
                f"{wavelengths[band]:g} nm in {theirs}. Use cubes of one sensor, with the same "
                "selection of bands."
            )
    bands: Array = known.good_bands & good_bands
    if 2 * bands.sum() < known.good_bands.sum() or not bands.any():
        raise InputError(
            f"Only {bands.sum()} of the {known.good_bands.sum()} good bands in {ours} are good in "
            f"{theirs}, and half are needed. Select the same bands in both."
        )
    return bands


def check_units(ours: float, theirs: float, names: tuple[str, str]) -> None:
    """Refuse two typical values that are too far apart to be in the same units."""
    if max(ours, theirs) > _OTHER_UNITS * min(ours, theirs):
        raise InputError(
            f"The units differ: a typical value is {ours:.3g} in {names[0]} and {theirs:.3g} in "
            f"{names[1]}. Rescale one, or state its scale in its file."
        )
