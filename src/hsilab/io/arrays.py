"""Files of named arrays: NumPy's .npy and .npz, and MATLAB's v5 and v7.3."""

import math
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hsilab.cube import Cube
from hsilab.errors import InputError
from hsilab.library import Library
from hsilab.pixels.lazy import windowed
from hsilab.pixels.units import nanometres
from hsilab.typing import Array

# The variables that may give the size of an image whose pixels are listed, in lower case, and
# whether the list runs along the rows. HySUPP's files do; MATLAB's own order is down the columns.
_SIZE_NAMES = {
    ("nrow", "ncol"): False,
    ("nrows", "ncols"): False,
    ("lines", "cols"): False,
    ("lines", "columns"): False,
    ("h", "w"): True,
}
_WAVELENGTH_NAMES = ("wavelength", "wavelengths", "wl", "wvl")
_TRUTH_NAME = re.compile(r"^[as]$|(^|_)gt|gt$|truth|abund|label|mask", re.IGNORECASE)
_MOST_MATERIALS = 30


class _Size(NamedTuple):
    rows: int
    cols: int
    is_row_major: bool


def read(path: Path, variable: str | None) -> Cube | Library:
    arrays = _load(path)
    if variable in (None, "datalib") and (library := _usgs_library(arrays)):
        return library
    size = _image_size(arrays)
    cubes = {name: shape for name, array in arrays.items() if (shape := _cube_shape(array, size))}
    if variable is None and cubes and len(arrays) > 1:
        variable = _the_measured_cube(path, arrays, cubes)
    needed = "(rows, cols, bands) array, or (bands, pixels) array with nRow and nCol"
    data = arrays[name := _pick(path, arrays, list(cubes), variable, needed)]
    if size and data.ndim == 2 and size.is_row_major:
        data = fold_columns(np.asarray(data), size.cols, size.rows).transpose(1, 0, 2)
    elif size and data.ndim == 2:
        data = fold_columns(np.asarray(data), size.rows, size.cols)
    elif isinstance(data, _Reversed):
        data = windowed(data.shape, data.dtype, data.read_window)
    axes = [
        np.ravel(array)
        for key, array in arrays.items()
        if key.lower() in _WAVELENGTH_NAMES
        and array.dtype.kind in "fiu"
        and math.prod(array.shape) == data.shape[2]
    ]
    wavelengths = nanometres(axes[0]) if axes else None
    return Cube(data, wavelengths, variable=None if isinstance(data, np.memmap) else name)


def read_array(path: Path, variable: str | None) -> Array:
    arrays = _load(path)
    names = [name for name, array in arrays.items() if variable or np.prod(array.shape) > 1]
    return np.asarray(arrays[_pick(path, arrays, names, variable, "array")])


def most_bands(path: Path) -> int:
    """Return the most bands that any of the file's arrays would have as a cube, or 0."""
    size = _image_size(arrays := _load(path))
    shapes = filter(None, (_cube_shape(array, size) for array in arrays.values()))
    return max((shape[2] for shape in shapes), default=0)


def _usgs_library(arrays: Mapping[str, Any]) -> Library | None:
    """Read the USGS library as sparse unmixing studies pass it around.

    The columns of `datalib` are the wavelengths, the resolutions, the channels' numbers and then
    the spectra. `names` has a row of characters for each column.
    """
    if "datalib" not in arrays or "names" not in arrays:
        return None
    table, rows = np.asarray(arrays["datalib"]), np.asarray(arrays["names"])
    if table.ndim != 2 or len(rows) != table.shape[1] or len(rows) <= 3:
        return None
    names = rows if rows.dtype.kind == "U" else ["".join(map(chr, row)) for row in rows.astype(int)]
    spectra = table[:, 3:].T
    return Library(tuple(name.strip() for name in names[3:]), spectra, nanometres(table[:, 0]))


def fold_columns(matrix: Array, rows: int, cols: int) -> Array:
    """Fold (k, pixels) or (pixels, k) into (rows, cols, k). The pixels run down the columns."""
    by_pixel = matrix.T if matrix.shape[1] == rows * cols else matrix
    return by_pixel.reshape(cols, rows, -1).transpose(1, 0, 2)


class _Reversed:
    """A v7.3 variable, whose axes HDF5 shows in reverse."""

    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset
        self.shape, self.dtype, self.ndim = dataset.shape[::-1], dataset.dtype, dataset.ndim

    def read_window(self, rows: slice, cols: slice) -> Array:
        return np.asarray(self._dataset[..., cols, rows]).T

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self._dataset, dtype=dtype).T


def _load(path: Path) -> Mapping[str, Any]:
    with path.open("rb") as file:
        start = file.read(10)
    if start == b"MATLAB 7.3":
        import h5py

        items = h5py.File(path).items()
        return {name: _Reversed(item) for name, item in items if isinstance(item, h5py.Dataset)}
    if start.startswith(b"MATLAB"):
        from scipy.io import loadmat

        return {name: item for name, item in loadmat(path).items() if isinstance(item, np.ndarray)}
    loaded = np.load(path, mmap_mode="r")
    if isinstance(loaded, np.ndarray):
        return {path.stem: loaded}
    with loaded:
        return {name: item for name, item in loaded.items() if isinstance(item, np.ndarray)}


def _image_size(arrays: Mapping[str, Any]) -> _Size | None:
    numbers = {
        name.lower(): np.asarray(array).item()
        for name, array in arrays.items()
        if math.prod(array.shape) == 1 and array.dtype.kind in "fiu"
    }
    for (rows, cols), is_row_major in _SIZE_NAMES.items():
        if numbers.get(rows, 0) >= 1 and numbers.get(cols, 0) >= 1:
            return _Size(int(numbers[rows]), int(numbers[cols]), is_row_major)
    return None


def _cube_shape(array: Any, size: _Size | None) -> tuple[int, ...] | None:
    """Return the (rows, cols, bands) that an array would have as a cube, if it can be one."""
    if array.dtype.kind not in "fiuc":
        return None
    if size and array.ndim == 2 and size.rows * size.cols in array.shape and 1 not in array.shape:
        return size.rows, size.cols, math.prod(array.shape) // (size.rows * size.cols)
    return array.shape if array.ndim == 3 else None


def _the_measured_cube(
    path: Path, arrays: Mapping[str, Any], cubes: Mapping[str, tuple[int, ...]]
) -> str:
    """Tell the cube from the abundances or labels that are saved with it, or else ask."""
    matrices = [array.shape for array in arrays.values() if array.ndim == 2]

    def may_be_truth(name: str) -> bool:
        rows, cols, layers = cubes[name]
        # Abundances have a layer for each spectrum in a table of endmembers.
        has_endmembers = 1 < layers <= _MOST_MATERIALS and any(
            min(shape) == layers < max(shape) != rows * cols and shape != (rows, cols)
            for shape in matrices
        )
        has_deeper_twin = any(
            rows * cols in shape and math.prod(shape) > rows * cols * layers for shape in matrices
        )
        # A name such as "gt" counts only if there is another cube to choose.
        is_named_so = len(cubes) > 1 and layers <= _MOST_MATERIALS and _TRUTH_NAME.search(name)
        return bool(has_endmembers or has_deeper_twin or is_named_so)

    measured = [name for name in cubes if not may_be_truth(name)]
    others = [shape[2] for name, shape in cubes.items() if name not in measured]
    if len(measured) == 1 and cubes[measured[0]][2] > max(others, default=0):
        return measured[0]
    if len(cubes) > 1:
        raise _several(path, arrays, cubes)
    raise InputError(
        f"{path} holds {_listed(arrays, arrays)}. Only {min(cubes)} can be read as a cube, and it "
        "looks like ground truth. Name it with `variable` (--variable) to read it all the same, "
        "or save nRow and nCol beside a list of pixels."
    )


def _pick(
    path: Path, arrays: Mapping[str, Any], fitting: list[str], variable: str | None, needed: str
) -> str:
    if variable is None and len(fitting) > 1:
        raise _several(path, arrays, fitting)
    if variable in fitting or (variable is None and fitting):
        return variable or fitting[0]
    named = f" named {variable!r}" if variable else ""
    raise InputError(f"{path} has no {needed}{named}. It holds {_listed(arrays, arrays)}.")


def _several(path: Path, arrays: Mapping[str, Any], names: Iterable[str]) -> InputError:
    return InputError(
        f"{path} holds {_listed(arrays, names)}. Pick one with `variable` (--variable)."
    )


def _listed(arrays: Mapping[str, Any], names: Iterable[str]) -> str:
    return ", ".join(f"{name} {arrays[name].shape}" for name in names) or "no array"
