"""Which format a file has, and which files belong together."""

import codecs
import math
from contextlib import suppress
from pathlib import Path

import numpy as np

from hsilab.errors import InputError
from hsilab.io import compressed, enmap, envi_header, measurements_file
from hsilab.io.failures import explained

GEOTIFF_SUFFIXES = (".tif", ".tiff")
GDAL_SUFFIXES = (".vrt", ".jp2", ".ntf", ".png", ".jpg", ".jpeg", ".bmp")
"""Files with these suffixes go to GDAL even if an ENVI header lies beside them."""
ARRAY_SUFFIXES = (".mat", ".npy", ".npz", ".nc", ".h5", ".hdf", ".hdf5", ".he5")
TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".asc")
_SIGNATURES = {
    compressed.SIGNATURE: "compressed",
    b"\x93NUMPY": "arrays",
    b"PK\x03\x04": "arrays",
    b"MATLAB ": "arrays",
    b"\x89HDF\r\n": "products",
    b"CDF\x01": "products",
    b"CDF\x02": "products",
    b"II*\0": "geotiff",
    b"MM\0*": "geotiff",
    b"II+\0": "geotiff",
    b"MM\0+": "geotiff",
    b"HEAD74": "erdas",
    b"HEADER": "erdas",
}
_AS_TEXT = "Export its spectra as CSV or as an ENVI library."
UNREAD = {
    ".asd": ("an ASD FieldSpec file", _AS_TEXT),
    ".sig": ("a Spectra Vista (SVC) SIG file", _AS_TEXT),
    ".sed": ("a Spectral Evolution SED file", _AS_TEXT),
    ".spc": ("a Galactic SPC file", _AS_TEXT),
    ".spa": ("an OMNIC SPA file", _AS_TEXT),
    **dict.fromkeys((".jdx", ".dx"), ("a JCAMP-DX file", _AS_TEXT)),
    **dict.fromkeys((".xlsx", ".xls", ".ods"), ("a spreadsheet", _AS_TEXT)),
    **dict.fromkeys((".zip", ".gz", ".tar", ".7z"), ("an archive", "Unpack it first.")),
}


def data_file(path: Path) -> Path:
    """Return the file that holds the values. Users also name a cube by its header."""
    if enmap.is_xml(path):
        path.stat()
        found, example = enmap.images_of(path), path.name[:-12] + "SPECTRAL_IMAGE.TIF"
    elif path.suffix.lower() == ".hdr":
        envi_header.Header.read(path)  # A foreign header is refused by name.
        tiffs = envi_header.files_described(path, ("", *GEOTIFF_SUFFIXES))
        found = [file for file in tiffs if _signature(file) == "geotiff" and header_of_tiff(file)]
        found, example = found or raw_files_of(path), f"{path.stem}.img"
    else:
        return path
    if len(found) > 1:
        names = " and ".join(file.name for file in found)
        raise InputError(f"{path} fits {names}. Name the data file instead.")
    if not found:
        raise InputError(f"{path} has no data file beside it, such as {example}.")
    return found[0]


def raw_files_of(header: Path) -> list[Path]:
    """Return a header's data files: those with a usual suffix, or else with the stated size."""
    if found := envi_header.files_described(header):
        return found
    fields = envi_header.Header.read(header)
    with suppress(InputError, KeyError):  # A header beside a TIFF need not state a layout.
        values = math.prod(fields.whole(key, 1) for key in ("lines", "samples", "bands"))
        value_bytes = np.dtype(envi_header.TYPES[fields.whole("data type", 0)]).itemsize
        size = fields.whole("header offset", 0, default=0) + values * value_bytes
        named = (file for file in header.parent.iterdir() if file.stem == header.stem)
        found = [file for file in named if file != header and file.stat().st_size == size]
    return sorted(found)


def header_of_tiff(tiff: Path) -> Path | None:
    """Return the ENVI header beside a TIFF, unless it belongs to a raw file of the same name."""
    if header := envi_header.header_of(tiff):
        with suppress(InputError):  # A foreign header says nothing that hsilab could use.
            is_for_tiff = "tif" in envi_header.Header.read(header).text("file type").lower()
            if is_for_tiff or set(raw_files_of(header)) <= {tiff}:
                return header
    return None


def format_of(path: Path) -> str:
    """Return the name of the module in `hsilab.io` that reads `path`."""
    with explained(path):
        path = data_file(path)
        signature, suffix = _signature(path), path.suffix.lower()
        if signature == "arrays" and measurements_file.holds_measurements(path):
            return "measurements_file"
        if suffix in UNREAD:
            kind, remedy = UNREAD[suffix]
            raise InputError(f"{path} is {kind}, which hsilab does not read. {remedy}")
        if suffix in TEXT_SUFFIXES:
            return "spectra_csv"
        if signature:
            return signature
        header = envi_header.header_of(path)
        if header and suffix not in GDAL_SUFFIXES and not _is_esri(header):
            return "envi"
        if suffix == ".dat" and _is_text(path):
            return "spectra_csv"
        from hsilab.io import gdal_sources  # GDAL is slow to import, so it is asked last.

        if gdal_sources.is_raster(path):
            return "rasters"
    raise InputError(
        f"{path} is not an ENVI, MATLAB, NumPy, HDF5 or NetCDF file, nor a local raster that "
        "GDAL opens. If it is raw ENVI data, put its .hdr beside it."
    )


def emit_mask_of(path: Path) -> Path | None:
    """Return the mask file that lies beside an EMIT granule."""
    for product in ("L2A_RFL_", "L1B_RAD_"):
        mask = path.with_name(path.name.replace(product, "L2A_MASK_"))
        if mask != path and mask.is_file():
            return mask
    return None


def files_of(*paths: Path | None) -> list[Path]:
    """Return the files that hold these cubes or libraries, with their headers."""
    files: list[Path | None] = []
    for path in filter(None, paths):
        form, data = format_of(path), data_file(path)
        if form in ("envi", "geotiff"):
            header = envi_header.header_of(data) if form == "envi" else header_of_tiff(data)
            files += [header, enmap.xml_of(data)]
        if form == "rasters":
            from hsilab.io import gdal_sources

            with explained(data):
                files += [header_of_tiff(data), *gdal_sources.files_of(data)[1:]]
        files += [data, emit_mask_of(data)]
    return list(dict.fromkeys(filter(None, files)))


def _is_esri(header: Path) -> bool:
    start = _start(header).lower()
    return b"nrows" in start and b"envi" not in start[:16]


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4096)


def _signature(path: Path) -> str | None:
    start = _start(path)
    return next((form for mark, form in _SIGNATURES.items() if start.startswith(mark)), None)


def _is_text(path: Path) -> bool:
    """Text has no control characters but for white space, unless it is in UTF-16."""
    start = _start(path)
    is_utf16 = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return is_utf16 or min(start, default=0) >= ord("\t")
