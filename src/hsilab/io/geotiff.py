"""Cubes that GDAL reads. A TIFF may have its bands in one page, or on a page each."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.enums import ColorInterp, Interleaving, MaskFlags
from rasterio.windows import Window

from hsilab.cube import Cube
from hsilab.errors import InputError
from hsilab.georeference import Georeference
from hsilab.io import enmap, formats, gdal, metadata
from hsilab.io.envi_header import TYPES, Header
from hsilab.io.failures import explained, note
from hsilab.io.metadata import Metadata
from hsilab.pixels.lazy import windowed
from hsilab.typing import Array


def read(path: Path, variable: str | None) -> Cube:
    return read_raster(path, variable, "GTiff")


def read_raster(path: Path, variable: str | None, driver: str) -> Cube:
    with gdal.local_files_only(), ExitStack() as stack:
        whole = stack.enter_context(gdal.opened(path, driver=driver))
        if driver != "GTiff" and whole.subdatasets:
            note(f"{path} holds several images. Read the first as the cube.")
        page_names = whole.subdatasets if driver == "GTiff" else []
        # Rasterio sorts the pages' names as text, which puts page 10 before page 2.
        in_order = sorted(page_names, key=lambda name: int(name.split(":")[1]))
        pages = [stack.enter_context(gdal.opened(name)) for name in in_order]
        pages = _pages_of_cube(path, pages, variable) if pages else [whole]
        first, valid, has_alpha = pages[0], None, False
        if first.count > 1 and first.colorinterp[-1] == ColorInterp.alpha:
            has_alpha = metadata.is_alpha(alpha := first.read(first.count))
            valid = alpha > 0 if has_alpha else None
        if first.mask_flag_enums[0] == [MaskFlags.per_dataset]:
            valid = (first.read_masks(1) > 0) & (True if valid is None else valid)
        elif (mask := Path(f"{path}.msk")).is_file():
            note(f"{mask} is ignored: it is not a local mask for all of the bands.")
        numbers = list(first.indexes[: first.count - has_alpha])
        bands = [(page, number) for page in pages for number in numbers]
        shape = (*first.shape, len(bands))
        dtype = np.result_type(*(page.dtypes[number - 1] for page, number in bands))
        # The bands of a VRT may come from files of different types and no-data values.
        fills = [page.nodatavals[number - 1] for page, number in bands]
        is_mixed = len(set(first.dtypes)) > 1 or len(set(map(str, fills))) > 1
        header = _header_beside(path, shape, dtype, has_alpha)
        known = (
            (metadata.from_header(header, len(bands), has_alpha) if header else Metadata())
            | gdal.band_metadata(path, bands)
            | _envi_domain(path, whole, len(bands), has_alpha)
            | enmap.band_metadata(path, len(bands), dtype)
        )
        place = gdal.georeference(whole if whole.shape == first.shape else first)
        names = [page.name for page in pages]
        is_band_last = len(pages) == 1 and first.interleaving == Interleaving.pixel
    if is_mixed:
        dtype, known = np.result_type(dtype, np.float32), replace(known, nodata=None)

    def read_window(rows: slice, cols: slice) -> Array:
        window = Window.from_slices(rows, cols, *shape[:2])
        values = np.empty((len(names), len(numbers), window.height, window.width), dtype)
        if is_band_last:
            values = np.moveaxis(values.reshape(1, window.height, window.width, shape[2]), 3, 1)
        # With this setting GDAL maps an uncompressed TIFF, and skips the rest of each strip.
        with explained(path), gdal.local_files_only(), rasterio.Env(GTIFF_VIRTUAL_MEM_IO="YES"):
            for name, out in zip(names, values, strict=True):
                with gdal.opened(name, driver=driver) as page:
                    if is_mixed:
                        _read_each_band(page, window, out)
                    else:
                        page.read(numbers, out, window=window)
        return np.moveaxis(values.reshape(shape[2], *values.shape[2:]), 0, 2)

    return known.cube(windowed(shape, dtype, read_window), valid, place or _place_in(header))


def _read_each_band(page: Any, window: Window, out: Array) -> None:
    """Read bands into an array of floats, with NaN for each band's own no-data value."""
    for index, band in enumerate(out):
        stored, fill = page.read(index + 1, window=window), page.nodatavals[index]
        band[:] = stored if fill is None else np.where(stored == fill, np.nan, stored)


def _pages_of_cube(path: Path, pages: list[Any], variable: str | None) -> list[Any]:
    """Return the page that `variable` numbers, or else those that are not thumbnails."""
    by_number = {str(number): page for number, page in enumerate(pages, start=1)}
    if variable in by_number:
        return [by_number[variable]]
    largest = max(pages, key=lambda page: page.width * page.height)
    full_size = [page for page in pages if page.shape == largest.shape]
    are_bands = all(page.count == 1 for page in full_size)
    is_clear = len(full_size) > len(pages) / 2 if are_bands else len(full_size) == 1
    if variable or not is_clear:
        raise InputError(
            f"{path} has {len(pages)} pages that are not the bands of one image. "
            "Pick one by its number, from 1, with `variable` (--variable)."
        )
    rows, cols = largest.shape
    note(f"{path} has {len(pages)} pages. Read {len(full_size)} of {rows}x{cols} as the cube.")
    return full_size


def _header_beside(
    path: Path, shape: tuple[int, ...], dtype: np.dtype, has_alpha: bool
) -> Header | None:
    """Return the TIFF's ENVI header, unless it describes another image."""
    if (name := formats.header_of_tiff(path)) is None:
        return None
    header = Header.read(name)
    fitting = {
        "lines": [shape[0]],
        "samples": [shape[1]],
        "bands": [shape[2], shape[2] + has_alpha],
    }
    if "tif" not in header.text("file type").lower():
        # The header may be left over from a raw file, whose gains were applied in converting it.
        fitting["data type"] = [code for code, kind in TYPES.items() if kind == dtype.str[1:]]
    for key, values in fitting.items():
        if (stated := header.numbers(key)) is not None and stated[0] not in values:
            note(f"{name} is ignored: its '{key}' is {stated[0]:g}, which does not fit the TIFF.")
            return None
    return header


def _envi_domain(path: Path, dataset: Any, bands: int, has_alpha: bool) -> Metadata:
    """Read the ENVI fields that GDAL keeps for the dataset as a whole."""
    lists = {key: text for key, text in dataset.tags().items() if "," in text or "unit" in key}
    header = Header(path, lists | dataset.tags(ns="ENVI"))
    stated = header.numbers("bands")
    if stated is not None and stated[0] not in (bands, bands + has_alpha):
        return Metadata()  # The fields were copied from the cube that these bands were cut from.
    return metadata.from_header(header, bands, has_alpha)


def _place_in(header: Header | None) -> Georeference | None:
    if not header or not (fields := header.geo_fields()):
        return None
    with gdal.envi_miniature(fields) as dataset:
        return gdal.georeference(dataset, fields)
