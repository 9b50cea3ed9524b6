"""Telling the cubes in a folder from the quicklooks, masks and results that lie beside them."""

import re
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from hsilab.io import destinations, envi_header, formats, reading, writing
from hsilab.io.failures import explained

# A file with one of these suffixes is meant as a cube, so it is reported if it cannot be read.
CUBE_SUFFIXES = {
    *destinations.RASTER_SUFFIXES,
    *formats.ARRAY_SUFFIXES,
    *(".lan", ".vrt", ".jp2", ".ntf", ".pix", ".hsz"),
}
_FLAGS_NAME = re.compile(r"(.*[-_. ])?(masks?|qa|quality|flags|gt|\w*truth)", re.IGNORECASE)
_MOST_FLAGS = 30
_MAIN_OUTPUTS = ("scores", "abundances", "denoised")
_LARGEST_TRUTH_BYTES = 16 * 2**20


class Kind(Enum):
    CUBE = auto()
    RESULT = auto()
    """An output of hsilab with enough bands to be analysed again, such as a denoised cube."""
    OTHER = auto()


class _Glance(NamedTuple):
    bands: int
    is_8_bit: bool = False
    description: str = ""


def kind_of(file: Path, form: str) -> Kind:
    """Judge a file of this format by its header. A damaged one raises `InputError`."""
    suffix = file.suffix.lower()
    if form == "spectra_csv" or suffix == ".sli":
        return Kind.OTHER
    # A log can share a header's name and pass for ENVI data, and GDAL opens any PNG or JPEG.
    is_doubtful = form == "rasters" or (form == "envi" and not _is_raw_data(file))
    if is_doubtful and suffix not in CUBE_SUFFIXES:
        return Kind.OTHER
    with explained(file):
        glance = _glance(file, form)
    if glance is None:
        return Kind.CUBE
    is_picture = glance.bands <= 3 + glance.is_8_bit  # A fourth 8-bit band is transparency.
    if is_picture or (glance.bands <= _MOST_FLAGS and _FLAGS_NAME.fullmatch(file.stem)):
        return Kind.OTHER
    record = "record.json" if file.stem in _MAIN_OUTPUTS else f"{file.stem}-record.json"
    is_ours = writing.RESULT_MARK in glance.description or file.with_name(record).exists()
    return Kind.RESULT if is_ours else Kind.CUBE


def _is_raw_data(file: Path) -> bool:
    header = envi_header.header_of(file)
    return header is not None and (header.stem == file.name or file in formats.raw_files_of(header))


def _glance(file: Path, form: str) -> _Glance | None:
    """Return what a file says of itself, or None if that would take reading a whole cube."""
    if form == "envi":
        header = envi_header.Header.read(envi_header.header_of(file) or file)
        is_8_bit = header.whole("data type", 0) == 1
        return _Glance(header.whole("bands", 1), is_8_bit, header.text("description"))
    if form in ("geotiff", "rasters"):
        from hsilab.io import gdal, gdal_sources  # GDAL is slow to import.

        with gdal.local_files_only(), gdal_sources.opened(file) as raster:
            bands = raster.count * max(len(raster.subdatasets), 1)  # A TIFF's pages may be bands.
            return _Glance(bands, raster.dtypes[0] == "uint8", raster.tags().get(writing.TAG, ""))
    if form == "erdas":
        return _Glance(reading.read_cube(file).shape[2])
    if form == "products":
        from hsilab.io.variables import Variables

        return None if any(len(one.shape) >= 3 for one in Variables(file).all) else _Glance(1)
    if form == "arrays" and (file.suffix == ".npy" or file.stat().st_size <= _LARGEST_TRUTH_BYTES):
        from hsilab.io import arrays

        return _Glance(arrays.most_bands(file))
    return None
