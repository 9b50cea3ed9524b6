"""Cubes that come as xarray DataArrays: their axes, values and bands, and maps to match.

xarray is never imported here. Whoever passes a DataArray has imported it already.
"""

import re
import sys
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from hsilab.errors import InputError
from hsilab.pixels import units
from hsilab.pixels.lazy import windowed
from hsilab.typing import Array

# The names that dimensions have in the wild. The readers of HDF5 and NetCDF files use them too.
ROWS = r"y(dim)?|lat(itude)?|northing|(number_of_)?(row|line|scan)s?|(down|along)_?track|height"
COLS = (
    r"x(dim)?|lon(gitude)?|easting|col(umn)?s?|samples?|(ccd_)?pixels(_per_line)?"
    r"|a?cross_?track|width"
)
_WAVELENGTHS = r"(\w+_)?wave_?(length|number)s?(_\w+)?|wl|wvl|lambda"
_BANDS = rf"(\w+_)?(band|channel)s?|spectral|{_WAVELENGTHS}"
_NOT_BANDS = r"t|\w*(time|date)\w*|year|month|day|depth|level"
_NO_DATA = ("_FillValue", "missing_value", "fill_value", "nodata", "nodatavals")
_PARTS = 8


def is_labelled(value: object) -> bool:
    xarray = sys.modules.get("xarray")
    return xarray is not None and isinstance(value, xarray.DataArray | xarray.Dataset)


def files(value: Any) -> tuple[Path, ...]:
    """Return the file that xarray read a DataArray from, and the ENVI headers that it may have."""
    if not is_labelled(value) or not (source := value.encoding.get("source")):
        return ()
    names = (Path(source), Path(source).with_suffix(".hdr"), Path(f"{source}.hdr"))
    return tuple(path.absolute() for path in names if path.is_file())


def _named(pattern: str, names: Any) -> list[Any]:
    return [name for name in names if re.fullmatch(pattern, str(name), re.IGNORECASE)]


def axes(array: Any) -> tuple[Any, Any, Any]:
    """Return the names of the dimensions of rows, columns and bands."""
    if hasattr(array, "data_vars"):
        raise InputError(
            f"This is a Dataset of {', '.join(map(str, array.data_vars))}. Pass one variable, "
            "as `dataset[name]`, or all as bands, with `dataset.to_dataarray('band')`."
        )
    dims = list(array.dims)
    bands = _named(_BANDS, dims) or list(
        {
            array[name].dims[0]
            for name in _named(_WAVELENGTHS, array.coords)
            if array[name].ndim == 1
        }
    )
    rows, cols = _named(ROWS, dims), _named(COLS, dims)
    others = [dim for dim in dims if dim not in bands + rows + cols]
    if len(dims) > 3:  # A dimension of length 1, such as a single time, holds nothing more.
        others = [dim for dim in others if array.sizes[dim] > 1]
    if rows and cols and not bands and not _named(_NOT_BANDS, others):
        bands, others = others, []
    # Spatial dimensions with unknown names keep their order.
    found = [*(rows or others[:1]), *(cols or others[not rows :]), *bands]
    if len(bands) != 1 or len(set(found)) != 3 or len(found) != 3 or set(others) - set(found):
        raise InputError(
            f"Cannot tell the rows, columns and bands among the dimensions {dict(array.sizes)}. "
            "Name them 'y', 'x' and 'band' with `.rename`, and pick from any other with `.isel`."
        )
    return found[0], found[1], found[2]


def values(array: Any, nodata: float | None) -> tuple[Any, float | None]:
    """Return the calibrated (rows, cols, bands) values, and their no-data value.

    Packing is described in `attrs` until xarray undoes it, and then moves to `encoding`.
    """
    dims = axes(array)
    variable = array.variable.isel({dim: 0 for dim in array.dims if dim not in dims})
    if variable.dtype.kind not in "fiu":
        raise InputError(f"A cube holds real numbers; got {variable.dtype}.")
    if str(array.attrs.get("_Unsigned")).lower() == "true" and variable.dtype.kind == "i":
        raise InputError("These signed values stand for unsigned ones. Use mask_and_scale=True.")

    def read(rows: slice, cols: slice) -> Any:
        window = variable.isel({dims[0]: rows, dims[1]: cols})
        return _computed(window).transpose(window.get_axis_num(dims))

    if variable._in_memory:
        stored = variable.transpose(*dims).to_numpy()
    else:
        stored = windowed(tuple(array.sizes[dim] for dim in dims), variable.dtype, read)
    gains = _per_band(array, "scales", "scale_factor", default=1)
    offsets = _per_band(array, "offsets", "add_offset", default=0)
    scale = _per_band(array, "reflectance_scale_factor", default=1)
    scale = np.where(scale > 0, scale, 1)
    nodata = _no_data(array) if nodata is None else nodata
    return units.calibrated(stored, gains / scale, offsets / scale, nodata)


def _computed(window: Any) -> Array:
    """Compute a lazy variable in a few parts, as Dask holds all its chunks until it joins them."""
    if not window.chunks:
        return np.asarray(window.compute())
    axis = int(np.argmax([len(sizes) for sizes in window.chunks]))
    ends = np.cumsum([0, *window.chunks[axis]])
    bounds = np.unique(ends[np.linspace(0, len(ends) - 1, _PARTS + 1).astype(int)])
    computed = np.empty(window.shape, window.dtype)
    for start, stop in pairwise(bounds):
        part = (*[slice(None)] * axis, slice(start, stop))
        computed[part] = window[part].compute().to_numpy()
    return computed


def _no_data(array: Any) -> float | None:
    stated = {key: array.attrs[key] for key in _NO_DATA if key in array.attrs}
    found = {float(x) for key, value in stated.items() for x in _numbers(key, value) if x == x}
    if len(found) > 1:
        raise InputError(
            f"This DataArray states several no-data values: {stated}. Keep one in its attrs, "
            "or turn them into NaN with `.where`."
        )
    return found.pop() if found else None


def _numbers(key: str, value: Any) -> Array:
    """Return an attribute's numbers. rioxarray leaves most of an ENVI header's as text."""
    try:
        listed = value.strip("{}").split(",") if isinstance(value, str) else value
        return np.array(listed, float).ravel()
    except (TypeError, ValueError):
        raise InputError(f"This DataArray's {key!r} must hold numbers; got {value!r}.") from None


def _for_bands(array: Any, listed: Array) -> Array | None:
    """Return the entries of a list in `attrs` that belong to the array's bands, if that is clear.

    Selecting bands leaves such lists as they were, but rioxarray's bands keep their numbers.
    """
    numbers = array[band := axes(array)[2]].to_numpy()
    are_numbers = band in array.coords and numbers.dtype.kind in "iu"
    if are_numbers and numbers.min() >= 1 and numbers.max() <= len(listed):
        return np.asarray(listed[numbers - 1])
    return listed if len(listed) == len(numbers) else None


def _per_band(array: Any, *keys: str, default: float) -> Array:
    if (key := next((key for key in keys if key in array.attrs), None)) is None:
        return np.array([default])
    listed = _numbers(key, array.attrs[key])
    if (found := listed if len(listed) == 1 else _for_bands(array, listed)) is None:
        raise InputError(
            f"This DataArray has {array.sizes[axes(array)[2]]} bands, but its {key!r} has "
            f"{len(listed)} values. Correct that attribute."
        )
    return found


def good_bands(array: Any) -> Array | None:
    """Return the flags of ENVI's bad band list, or of EMIT's good wavelengths."""
    for name in ("good_wavelengths", "good_bands", "bbl"):
        if name in array.coords and array[name].dims == axes(array)[2:]:
            return np.asarray(array[name].fillna(1) != 0)
    # rioxarray shows a GeoTIFF's first band's tags alone, and one flag says nothing of the rest.
    flags = _per_band(array, "bbl", default=1)
    return flags != 0 if len(flags) > 1 else None


def wavelengths(array: Any) -> Array | None:
    """Return the band centres in nanometres, from a coordinate or else from the bands' names."""
    band, attrs = axes(array)[2], array.attrs
    for name in [*sorted(_named(_WAVELENGTHS, array.coords), key=len), band]:
        axis = array[name]
        if axis.dims != (band,) or name not in array.coords or re.search("good|fwhm", str(name)):
            continue
        if axis.dtype.kind not in "fiu":
            return units.wavelengths_in([str(text) for text in axis.to_numpy()])
        unit = axis.attrs.get("units") or ("1/cm" if "wavenumber" in str(name) else "")
        # Whole numbers along a dimension called "band" count the bands, unless they have a unit.
        if unit or _named(_WAVELENGTHS, [name]) or (axis % 1).any():
            return units.nanometres(axis, str(unit or attrs.get("wavelength_units", "")))
    if np.shape(listed := attrs.get("wavelength", attrs.get("wavelengths"))) == array[band].shape:
        return units.nanometres(_numbers("wavelength", listed), attrs.get("wavelength_units", ""))
    names = _for_bands(array, np.ravel(attrs.get("long_name", ())))
    return None if names is None else units.wavelengths_in([str(name) for name in names])


def spectra_as_cube(array: Any) -> Any:
    """Return one spectrum or several, with the bands along either axis, as a cube of one column."""
    if getattr(array, "ndim", None) not in (1, 2):
        return None
    array = array.drop_vars([name for name, one in array.coords.items() if not one.dims])
    band = next(iter(_named(_BANDS, array.dims)), array.dims[-1])
    names = {dim: "y" for dim in array.dims if dim != band}
    array = array.drop_vars([name for name in array.coords if array[name].dims != (band,)])
    array = array.rename(names | ({} if _named(_BANDS, [band]) else {band: "band"}))
    return array.expand_dims([dim for dim in ("y", "x") if dim not in array.dims])


def in_order_of(pattern: Any, array: Any) -> Any:
    """Return `array` with its dimensions in the order of `pattern`, if both have the same ones."""
    return array.transpose(*pattern.dims) if set(array.dims) == set(pattern.dims) else array


def frame(array: Any) -> Any:
    """Return an empty map with a cube's spatial coordinates. It does not keep the cube alive."""
    rows, cols, _ = axes(array)
    coords = {
        name: one.variable for name, one in array.coords.items() if {*one.dims} <= {rows, cols}
    }
    empty = np.broadcast_to(np.float32(0), (array.sizes[rows], array.sizes[cols]))
    pattern = type(array)(empty, coords, (rows, cols))
    for source, target in ((array.attrs, pattern.attrs), (array.encoding, pattern.encoding)):
        target |= {key: source[key] for key in ("grid_mapping", "crs") if key in source}
    return pattern


def on_frame(pattern: Any, image: Array, layers: str = "layer") -> Any:
    """Return a (rows, cols) or (rows, cols, n) map with the coordinates of a `frame`."""
    dims = (*pattern.dims, layers)[: image.ndim]
    labelled = type(pattern)(image, pattern.coords, dims, attrs=pattern.attrs)
    labelled.encoding = dict(pattern.encoding)
    return labelled


def like(array: Any, cube: Array) -> Any:
    """Return a (rows, cols, bands) result with the dimensions and coordinates of `array`."""
    dims = axes(array)
    labelled = on_frame(frame(array), cube, dims[2]).assign_coords(
        {name: one.variable for name, one in array.coords.items() if one.dims == dims[2:]}
    )
    if (centres := wavelengths(array)) is not None:  # Their unit or source may have been in attrs.
        name = dims[2] if _named(_WAVELENGTHS, dims[2:]) else "wavelength"
        if not np.array_equal(wavelengths(labelled), centres):  # type: ignore[arg-type]
            labelled.coords[name] = (dims[2], centres, {"units": "nm"})
    return labelled.transpose(*array.dims, missing_dims="ignore")
