"""A compressed cube: HYCA's measurements, with all that decoding them needs."""

import math
import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hsilab.codec.noise import band_noise
from hsilab.cube import CubeLike, Georeference, as_cube
from hsilab.errors import InputError
from hsilab.io import measurements_file
from hsilab.pixels import layout, sampling
from hsilab.typing import Array


@dataclass(frozen=True)
class Measurements:
    """A compressed cube, as `hyca_encode` returns it and `hyca_decode` takes it.

    Parameters
    ----------
    values : (rows, cols, q) float32 array
        The measurements, and NaN at invalid pixels.
    matrices : (window, window, q, bands) float32 array
        The pixel at row i and column j was measured by `matrices[i % window, j % window]`.
    spectra : (n, bands) array
        The basis of the decoded cube, with NaN at dropped bands.
    noise : float
        The root mean square of what the basis leaves unexplained in a measurement.
    roughness : float
        The mean absolute difference between neighbours' coefficients.
    nonnegative : bool
        Whether the coefficients are abundances, which cannot be negative.
    wavelengths, nodata, georeference : optional
        Those of the `Cube` that was measured.
    step : float
        If not 0, the values are multiples of this, and are saved as whole numbers.

    Examples
    --------
    >>> import hsilab, numpy as np
    >>> cube = np.random.default_rng(0).random((8, 8, 12))
    >>> measurements = hsilab.hyca_encode(cube, q=3, backend="numpy")
    >>> measurements.values.shape, measurements.shape
    ((8, 8, 3), (8, 8, 12))
    """

    values: Array
    matrices: Array
    spectra: Array
    noise: float
    roughness: float
    nonnegative: bool
    wavelengths: Array | None = None
    nodata: float | None = None
    georeference: Georeference | None = None
    step: float = 0.0

    @property
    def shape(self) -> tuple[int, int, int]:
        """The (rows, cols, bands) of the cube that these measurements stand for."""
        return self.values.shape[0], self.values.shape[1], self.spectra.shape[1]

    def quantised(self, cube: CubeLike) -> "Measurements":
        """Round the measurements to their noise, so that they take about half the room.

        The step is the standard deviation that the cube's own noise gives a measurement. Rounding
        then adds a twelfth to the variance of that noise.

        Parameters
        ----------
        cube : Cube or (rows, cols, bands) array
            The cube that was measured.

        Returns
        -------
        Measurements

        Examples
        --------
        >>> import hsilab, numpy as np
        >>> cube = np.random.default_rng(0).normal(100, 2, (40, 40, 12))
        >>> round(hsilab.hyca_encode(cube, q=3, backend="numpy").quantised(cube).step)
        2
        """
        if (cube := as_cube(cube)).shape != self.shape:
            raise InputError(f"These measure a cube of shape {self.shape}; got {cube.shape}.")
        used = np.isfinite(self.spectra[0])
        places = sampling.places_among(np.isfinite(self.values[..., 0]), sampling.LARGE)
        pixels = layout.spectra_at(cube.data, places)[:, used]
        noise = band_noise(pixels[np.isfinite(pixels).all(axis=1)])
        step = math.sqrt(np.square(self.matrices[..., used] * noise).sum(axis=-1).mean())
        # Without noise, the step is about the finest that float32 can tell apart.
        step = max(step, float(np.nanmax(np.abs(self.values))) * 2**-22) or 1.0
        values = (np.rint(self.values / np.float64(step)) * step).astype(np.float32)
        return replace(self, values=values, noise=math.hypot(self.noise, step / 12**0.5), step=step)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the measurements as a NumPy .npz archive, whole or not at all.

        Parameters
        ----------
        path : str or path
            The file's exact name. No suffix is added.

        Examples
        --------
        >>> import tempfile, hsilab, numpy as np
        >>> cube = np.random.default_rng(0).random((8, 8, 12))
        >>> measurements = hsilab.hyca_encode(cube, q=3, backend="numpy")
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     measurements.save(f"{folder}/cube.hyca")
        ...     os.listdir(folder)
        ['cube.hyca']
        """
        measurements_file.save(vars(self), Path(path))

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "Measurements":
        """Read what `save` wrote. Loading runs no code from the file.

        Parameters
        ----------
        path : str or path

        Returns
        -------
        Measurements

        Raises
        ------
        InputError
            If the file is damaged, or is not a compressed cube.

        Examples
        --------
        >>> import tempfile, hsilab, numpy as np
        >>> cube = np.random.default_rng(0).random((8, 8, 12))
        >>> measurements = hsilab.hyca_encode(cube, q=3, backend="numpy")
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     measurements.save(f"{folder}/cube.npz")
        ...     Measurements.load(f"{folder}/cube.npz").shape
        (8, 8, 12)
        """
        return Measurements(**measurements_file.load(Path(path)))
