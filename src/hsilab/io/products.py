"""Cubes in HDF5 and NetCDF files: the sensors' products, and any variable with clear axes."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from hsilab.cube import Cube
from hsilab.errors import InputError
from hsilab.io import emit, locations, prisma
from hsilab.io.sensors import PRODUCTS, Product
from hsilab.io.variables import Variable, Variables, text
from hsilab.pixels import labelled
from hsilab.pixels.lazy import windowed
from hsilab.pixels.units import calibrated, nanometres
from hsilab.typing import Array

# The names that a dimension of rows, of columns and of bands may have.
_DIMENSIONS = labelled.ROWS, labelled.COLS, r".*(band|wave|channel|spectr).*|wv?l|lambda"
_WAVELENGTHS = ("wavelength", "wavelengths", "wavelength_3d", "wl", "wvl", "lambda")
_GOOD_BANDS = ("good_wavelengths", "good_bands", "bbl")

Axes = tuple[int, ...]
"""The positions of the rows, the columns and the bands among a variable's dimensions."""


def product_of(file: Variables) -> Product:
    return next((product for product in PRODUCTS if file.matching(product.mark)), Product())


def read(path: Path, variable: str | None) -> Cube:
    file = Variables(path)
    product = product_of(file)
    if product.name == "PRISMA" and not variable:
        return prisma.read(file.attrs_of("/"), prisma.swath_of(file.hdf5))
    if product.name == "EMIT" and not variable and file.matching("mask"):
        raise InputError(
            f"{path} is an EMIT mask file. Name the granule's reflectance or radiance as the "
            "cube, and this file as its `mask` (--mask)."
        )
    if product.detectors and not variable:
        parts = [one for name in product.detectors for one in file.matching(name)]
        return _joined([_cube(file, product, part) for part in parts])
    cube = _cube(file, product, *_chosen(file, product, variable))
    if product.name == "EMIT":
        emit.leave_out_faults(path, cube)
    return cube


def read_mask(path: Path, cube: Cube) -> Array:
    """Return (rows, cols), True where a product flags a cloud."""
    file = Variables(path)
    if any(len(mask.shape) == 3 for mask in file.matching("mask")):
        return emit.read_mask(path, cube)
    product = product_of(file)
    if flags := [one for name in product.clouds for one in file.matching(name)]:
        return np.any([flag.values[...] == 1 for flag in flags], axis=0)
    raise InputError(
        f"{path} has no cloud flags that hsilab knows. Name an EMIT mask file, a PRISMA level 1 "
        "or Tanager product, or a raster of one band."
    )


def _chosen(file: Variables, product: Product, name: str | None) -> tuple[Variable, list[str]]:
    """Return the variable to read, and the dimensions that the user listed after its name."""
    cubes = [one for one in file.all if len(one.shape) >= 3 and one.dtype.kind in "fiu"]
    dims: list[str] = []
    if name:
        if match := re.fullmatch(r"(.*):([\w ]+(?:,[\w ]+){2,})", name):
            name, dims = match[1], match[2].replace(" ", "").split(",")
        found = [one for one in cubes if one.name == name.lstrip("/")]
        found = found or [one for one in cubes if one.leaf == name]
    elif product.name:
        found = [one for key in product.cubes for one in file.matching(key) if one in cubes][:1]
    else:
        found = cubes
    if len(found) == 1:
        return found[0], dims
    if not cubes:
        held = ", ".join(map(str, file.all[:12])) + ", ..." * (len(file.all) > 12)
        raise InputError(
            f"{file.path} has no variable with rows, columns and bands. "
            f"It holds {held or 'nothing'}."
        )
    lacks = f"has no cube named {name!r}. It " if name and not found else ""
    raise InputError(
        f"{file.path} {lacks}holds {', '.join(map(str, found or cubes))}. "
        "Pick one with `variable` (--variable)."
    )


def _cube(file: Variables, product: Product, source: Variable, dims: Sequence[str] = ()) -> Cube:
    _check_filters(file.path, source)
    axes = _axes(file, product, source, dims)
    rows, cols, bands = shape = tuple(source.shape[axis] for axis in axes)
    fill, other_fills = next(iter(source.fills), product.fill), source.fills[1:]

    def read_window(rows: slice, cols: slice) -> Array:
        key = dict(zip(axes, (rows, cols, slice(None)), strict=True))
        stored = source.values[tuple(key.get(axis, 0) for axis in range(len(source.shape)))]
        values = np.asarray(stored).view(source.dtype).transpose(np.argsort(np.argsort(axes)))
        if other_fills:
            values = np.where(np.isin(values, other_fills), source.dtype.type(fill), values)
        return values

    gain, offset = source.calibration
    divisor = float(text(source.attrs.get(product.divisor, 1))) if product.divisor else 1
    if not {gain.size, offset.size} <= {1, bands}:
        raise InputError(
            f"{file.path}: {source.name} has {gain.size} scale factors and {offset.size} offsets "
            f"for {bands} bands."
        )
    stored = windowed(shape, source.dtype, read_window)
    data, nodata = calibrated(stored, gain / divisor, offset, fill)
    wavelengths = _wavelengths(file, product, source, axes[2])
    flags = [one for one in file.matching(product.no_data) if one.shape == (rows, cols)]
    return Cube(
        data,
        wavelengths,
        valid=flags[0].values[...] == 0 if flags else None,
        good_bands=_good_bands(file, product, source, bands, wavelengths),
        nodata=nodata,
        georeference=locations.of_variable(file, source, axes[:2]),
        variable=source.name,
    )


def _check_filters(path: Path, source: Variable) -> None:
    """Name a compression that is not installed. Reading would fail as if the file were damaged."""
    if isinstance(source.values, h5py.Dataset):
        settings = source.values.id.get_create_plist()
        for code, _, _, name in map(settings.get_filter, range(settings.get_nfilters())):
            if not h5py.h5z.filter_avail(code):
                raise InputError(
                    f"{path} is compressed with HDF5's filter {text(name) or code}, which is not "
                    "installed. Set HDF5_PLUGIN_PATH to its folder, or convert it with h5repack."
                )


def _axes(file: Variables, product: Product, source: Variable, stated: Sequence[str]) -> Axes:
    """Find the axes by the user's word, or else by the file's names, product or wavelengths."""
    choices = [stated]
    if not stated:
        choices = [source.dims, product.dims]
        fits = [
            axis
            for axis, size in enumerate(source.shape)
            if _per_band(file, source, _WAVELENGTHS, size) is not None
        ]
        if len(fits) == 1 and not source.dims[fits[0]]:
            choices.append([*source.dims[: fits[0]], "band", *source.dims[fits[0] + 1 :]])
    for dims in choices:
        if len(dims) == len(source.shape) and (axes := _named_axes(dims, source.shape)):
            return axes
    raise InputError(
        f"{file.path}: it is unclear which axes of {source} are the rows, columns and bands. "
        f"If it has three, give their order with `variable` (--variable), as in "
        f"{source.name}:band,y,x or {source.name}:y,x,band."
    )


def _named_axes(dims: Sequence[str], shape: tuple[int, ...]) -> Axes | None:
    """Return None unless one dimension is named as bands, and two are left for the image.

    Unnamed rows come before columns. Other dimensions, such as a time, must have length 1.
    """
    rows, cols, bands = (
        [axis for axis, dim in enumerate(dims) if re.fullmatch(pattern, dim, re.IGNORECASE)]
        for pattern in _DIMENSIONS
    )
    others = [axis for axis in range(len(dims)) if axis not in rows + cols + bands]
    if len(dims) > 3:
        others = [axis for axis in others if shape[axis] > 1]
    if max(len(rows), len(cols)) > 1 or len(bands) != 1 or len(rows + others + cols) != 2:
        return None
    return (*rows, *others, *cols, *bands)


def _per_band(
    file: Variables, source: Variable, names: Sequence[str], bands: int
) -> tuple[Array, str] | None:
    """Find a number for each band, and its unit, in an attribute or in another variable."""
    for name in filter(None, names):
        values = np.ravel(source.attrs.get(name, []))
        if len(values) == bands and values.dtype.kind in "biuf":
            return values, text(source.attrs.get(f"{name}_units", ""))
    found = file.nearest(source, names, (bands,))
    if found is None or found.dtype.kind not in "biuf":
        return None
    return found.decoded(), text(found.attrs.get("units", found.attrs.get("Units", "")))


def _wavelengths(file: Variables, product: Product, source: Variable, axis: int) -> Array | None:
    names = (product.detectors.get(source.name, ""), *_WAVELENGTHS)
    if found := _per_band(file, source, names, source.shape[axis]):
        return nanometres(*found)
    # The coordinates of a dimension such as "band" may be mere numbers, unless they have a unit.
    found = _per_band(file, source, [source.dims[axis]], source.shape[axis])
    return nanometres(*found) if found and found[1] else None


def _good_bands(
    file: Variables, product: Product, source: Variable, bands: int, wavelengths: Array | None
) -> Array | None:
    flags = [found[0] > 0] if (found := _per_band(file, source, _GOOD_BANDS, bands)) else []
    if product.bad_ranges and wavelengths is not None:
        attrs = file.attrs_of(source.name.rpartition("/")[0])
        ranges = (np.asarray(attrs[name], float) for name in product.bad_ranges if name in attrs)
        flags += [(wavelengths < low) | (wavelengths > high) for low, high in ranges]
    return np.all(flags, axis=0) if flags else None


def _joined(detectors: list[Cube]) -> Cube:
    """Join the detectors' bands, in order of wavelength."""
    known = [one.wavelengths for one in detectors if one.wavelengths is not None]
    first, has_wavelengths = detectors[0], len(known) == len(detectors)
    bands = sum(one.shape[2] for one in detectors)
    centres = np.concatenate(known) if has_wavelengths else np.arange(bands)
    order = np.argsort(centres, kind="stable")

    def read_window(rows: slice, cols: slice) -> Any:
        return np.concatenate([one.data[rows, cols] for one in detectors], axis=2)[:, :, order]

    dtype = np.result_type(*(one.data.dtype for one in detectors))
    return Cube(
        windowed((*first.shape[:2], bands), dtype, read_window),
        centres[order] if has_wavelengths else None,
        nodata=first.nodata,
        georeference=first.georeference,
    )
