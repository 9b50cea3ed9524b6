"""The Cube: pixels, and what their file says about them."""

import copy
import os
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from hsilab.errors import InputError
from hsilab.georeference import Georeference, place_of_part
from hsilab.pixels import labelled, labelled_places, selecting, slicing
from hsilab.pixels.gpu_arrays import GpuArray, is_on_gpu, on_host
from hsilab.pixels.lazy import LazyArray
from hsilab.typing import Array

if TYPE_CHECKING:
    from hsilab.pixels.survey import Survey


class Cube:
    """A hyperspectral image of shape (rows, cols, bands).

    `cube[100:600, 200:700]` and `cube[..., bands]` are cubes too, with their own wavelengths,
    masks and georeference. They read only their own part of a file, and only once it is used.
    An index with an integer, such as `cube[row, col]`, gives those values of `data` as an array.

    Parameters
    ----------
    data : (rows, cols, bands) array
        Any real array. It is kept as it is, so a memory map stays on disk. The masked entries
        of a masked array count as no-data. An xarray DataArray is read by its dimensions' names,
        and its coordinates and attributes supply whatever is not given below.
    wavelengths : (bands,) array, optional
        The band centres, in nanometres.
    valid : (rows, cols) array, optional
        False where a pixel must be left out, whatever it holds.
    good_bands : (bands,) array, optional
        False where a band must be left out, whatever it holds.
    nodata : float, optional
        The value that marks a missing measurement.
    georeference : Georeference, optional
        Where the pixels lie. Maps that are written from the cube keep it.
    variable : str, optional
        The name of the array that was read, in a file of named arrays.

    Attributes
    ----------
    data, wavelengths, nodata, georeference, variable
        As given.
    declared_valid, declared_bands : array or None
        The `valid` and `good_bands` that were given. The properties of those names also leave
        out what the values show to be missing.
    files : tuple of paths
        The files that the cube was read from, which `write` never replaces.

    Examples
    --------
    >>> data = np.arange(1.0, 13).reshape(2, 2, 3)
    >>> data[0, 1] = -9999
    >>> Cube(data, wavelengths=[450, 550, 650], nodata=-9999).valid.tolist()
    [[True, False], [True, True]]
    >>> Cube(data, wavelengths=[450, 550, 650])[1:, :, ::2].wavelengths.tolist()
    [450.0, 650.0]
    """

    files: tuple[Path, ...] = ()
    mask_reader: "Callable[[Any, Cube], Array] | None" = None
    """Returns the pixels that a mask file leaves out of a cube. `read` supplies it."""
    unplaced_because = ""
    """Why a DataArray's coordinates give no georeference. Only writing a file needs one."""
    __iter__ = None  # Python would otherwise iterate by indexing, a row at a time.

    def __init__(
        self,
        data: ArrayLike | LazyArray,
        wavelengths: ArrayLike | None = None,
        *,
        valid: ArrayLike | None = None,
        good_bands: ArrayLike | None = None,
        nodata: float | None = None,
        georeference: Georeference | None = None,
        variable: str | None = None,
    ) -> None:
        if labelled.is_labelled(data):
            array = data
            data, nodata = labelled.values(array, nodata)
            wavelengths = labelled.wavelengths(array) if wavelengths is None else wavelengths
            good_bands = labelled.good_bands(array) if good_bands is None else good_bands
            self.files = labelled.files(array)
            try:
                if georeference is None and any(place := labelled_places.place(array)):
                    georeference = Georeference(*place)
            except InputError as error:
                self.unplaced_because = str(error)
        elif is_on_gpu(data):
            data = GpuArray(data)
        elif isinstance(data, np.ma.MaskedArray):
            data = np.ma.filled(data.astype(np.result_type(data.dtype, np.float32)), np.nan)
        self.data: Any = data if isinstance(data, LazyArray | np.memmap) else np.asarray(data)
        check_is_array(data, self.data, "A cube")
        if self.data.ndim != 3 or 0 in self.data.shape:
            raise InputError(
                f"A cube has shape (rows, cols, bands), none of them 0; got {self.data.shape}."
            )
        if self.data.dtype.kind not in "fiu":
            raise InputError(f"A cube holds real numbers; got {self.data.dtype}.")
        rows, cols, bands = self.shape
        self.wavelengths = _shaped("wavelengths", wavelengths, (bands,), float)
        self.declared_valid = _shaped("valid", valid, (rows, cols), bool)
        self.declared_bands = _shaped("good_bands", good_bands, (bands,), bool)
        self.nodata = nodata
        self.georeference = georeference
        self.variable = variable

    @property
    def shape(self) -> tuple[int, int, int]:
        """The numbers of rows, columns and bands."""
        rows, cols, bands = self.data.shape
        return rows, cols, bands

    @property
    def valid(self) -> Array:
        """A (rows, cols) array, True at the pixels with data. The first use reads the cube."""
        return self._survey.valid

    @property
    def good_bands(self) -> Array:
        """A (bands,) array, True at the bands that are not flagged, empty or constant."""
        return self._survey.good_bands

    @property
    def filled_pixels(self) -> int:
        """The number of valid pixels whose few missing values are filled in for algorithms."""
        return self._survey.filled_pixels

    def masked(self) -> Array:
        """Return the whole cube as the algorithms see it.

        Returns
        -------
        (rows, cols, bands) array
            Read-only, with scattered gaps filled, and NaN at invalid pixels and dropped bands.

        Examples
        --------
        >>> Cube([[[1, 2], [3, 4], [5, 6]]], valid=[[True, False, True]]).masked().tolist()
        [[[1.0, 2.0], [nan, nan], [5.0, 6.0]]]
        """
        if self.valid.all() and self.good_bands.all():
            array = np.asarray(self._survey.data).view()
        else:
            array = np.where(self.valid[:, :, None] & self.good_bands, self._survey.data, np.nan)
        array.flags.writeable = False
        return array

    def select(self, wavelengths: ArrayLike | None = None, mask: Any = None) -> "Cube":
        """Return the cube with only some of its bands, or with some pixels left out.

        Parameters
        ----------
        wavelengths : (low, high) or list of (low, high), optional
            The bands to keep: those whose centres lie in a range, in nanometres, ends included.
        mask : (rows, cols) array or DataArray, Cube of one band, str or path, optional
            Pixels to leave out, such as clouds: those where the mask is not zero. A cube that
            came from `read` takes the same mask files as `read` does.

        Returns
        -------
        Cube
            With the same rows, columns and georeference. A file is not read until it is used.

        Raises
        ------
        InputError
            If a range holds no band, or the mask has another size or lies on another grid.

        Examples
        --------
        >>> cube = Cube(np.arange(1.0, 13).reshape(2, 2, 3), wavelengths=[450, 550, 650])
        >>> part = cube.select(wavelengths=(500, 700), mask=[[1, 0], [0, 0]])
        >>> part.wavelengths.tolist(), part.valid.tolist()
        ([550.0, 650.0], [[False, True], [True, True]])
        """
        bands: slice | Array = slice(None)
        if wavelengths is not None:
            bands = selecting.bands_within(self.wavelengths, wavelengths)
        part: Cube = self[..., bands]
        if isinstance(mask, str | os.PathLike):
            part.files += (Path(mask).expanduser().absolute(),)
        if mask is not None:
            kept = ~self._left_out(mask)
            part.declared_valid = (
                kept if part.declared_valid is None else kept & part.declared_valid
            )
        return part

    def _left_out(self, mask: Any) -> Array:
        if isinstance(mask, str | os.PathLike):
            if self.mask_reader is None:
                raise InputError(
                    f"This cube was not read from a file, and cannot open {mask}. "
                    "Pass an array, or `hsilab.read(path)`, as the mask."
                )
            return self.mask_reader(mask, self)
        mask = as_image(mask) if labelled.is_labelled(mask) else mask
        masked = selecting.left_out(np.asarray(on_host(mask)), self.shape[:2])
        if isinstance(mask, Cube) and mask.georeference and self.georeference:
            grids = self.georeference.transform, mask.georeference.transform
            selecting.check_same_grid(*grids, self.shape[:2])
        return masked

    def __getitem__(self, key: Any) -> Any:
        rows, cols, bands, dropped = slicing.parsed(key, self.shape)
        data = slicing.part(self.data, rows, cols, bands)
        if dropped:
            return np.asarray(data).squeeze(dropped)[()]
        part = copy.copy(self)
        vars(part).pop("_survey", None)
        part.data = data
        if self.wavelengths is not None:
            part.wavelengths = self.wavelengths[bands]
        if self.declared_bands is not None:
            part.declared_bands = self.declared_bands[bands]
        if self.declared_valid is not None:
            pixels = slicing.as_index(rows), slicing.as_index(cols)
            part.declared_valid = self.declared_valid[pixels].copy()
        if self.georeference and (rows, cols) != (range(self.shape[0]), range(self.shape[1])):
            part.georeference = place_of_part(self.georeference, rows, cols)
        return part

    @cached_property
    def _survey(self) -> "Survey":
        # Numba is slow to import, and opening a file does not need it.
        from hsilab.pixels.survey import survey

        return survey(self)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.data, dtype=dtype, copy=copy)

    def __repr__(self) -> str:
        return f"Cube({'x'.join(map(str, self.shape))} {self.data.dtype.name})"


CubeLike = Cube | ArrayLike


def check_is_array(given: object, array: Any, what: str) -> None:
    """Refuse a file's name, or another package's open file, which NumPy wraps as one object."""
    if array.ndim == 0 and array.dtype.kind in "OU":
        raise InputError(
            f"{what} must be an array of real numbers; got {type(given).__name__}. "
            "Open a file with `hsilab.read(path)`, which keeps its wavelengths and no-data."
        )


def as_cube(cube: CubeLike) -> Cube:
    return cube if isinstance(cube, Cube) else Cube(cube)


def as_image(image: Any) -> Cube:
    """Return a map or a cube as a Cube. A (rows, cols) map has one band, and True becomes 1."""
    if isinstance(image, Cube):
        return image
    if not labelled.is_labelled(image):
        image = np.asanyarray(on_host(image))
        image = image[..., None] if image.ndim == 2 else image
    elif getattr(image, "ndim", None) == 2:
        image = image.drop_vars("band", errors="ignore").expand_dims("band", axis=2)
    return Cube(image.astype(np.uint8) if getattr(image, "dtype", None) == np.bool_ else image)


def _shaped(name: str, value: ArrayLike | None, shape: tuple[int, ...], kind: type) -> Array | None:
    if value is None:
        return None
    array: Array = np.asarray(on_host(value), dtype=kind)
    if array.shape != shape:
        raise InputError(f"This cube needs {name} of shape {shape}; got {array.shape}.")
    return array
