"""Writing maps, cubes and spectral libraries, as ENVI or GeoTIFF."""

import errno
import re
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hsilab.errors import InputError
from hsilab.georeference import Georeference
from hsilab.io import envi_header, raw
from hsilab.io.formats import GEOTIFF_SUFFIXES
from hsilab.library import Library
from hsilab.pixels import memory
from hsilab.typing import Array

RESULT_MARK = "A result of hsilab"
"""The description of a map. By it, a run on a folder tells maps from cubes."""
TAG = "TIFFTAG_IMAGEDESCRIPTION"


@dataclass(frozen=True)
class Raster:
    data: Any
    """A (rows, cols, bands) array, which may be lazy."""
    names: Sequence[str] = ()
    georeference: Georeference | None = None
    nodata: float | None = np.nan
    wavelengths: Array | None = None
    good_bands: Array | None = None
    is_result: bool = False

    def runs(self) -> list[slice]:
        rows = len(self.data)
        return memory.row_runs(rows, self.data.nbytes // rows, memory.budget() // 8)


def data_file(path: Path) -> Path:
    """Return the name of an output's data file. Users may name an ENVI raster by its header."""
    return path.with_suffix(".img") if path.suffix.lower() == ".hdr" else path


def is_geotiff(path: Path) -> bool:
    return path.suffix.lower() in GEOTIFF_SUFFIXES


def files_written(path: Path) -> list[Path]:
    return [path] if is_geotiff(path) else [path, path.with_suffix(".hdr")]


def fits_envi(place: Georeference | None) -> bool:
    """Whether an ENVI header can say where the pixels lie. A GeoTIFF always can."""
    return _geo_fields(place) is not None


def check_georeference(path: Path, place: Georeference | None) -> None:
    """Refuse to write an ENVI raster that would lie elsewhere than its cube."""
    if place and not is_geotiff(path) and not fits_envi(place):
        kind = "grid" if place.transform else "control points" if place.control_points else "RPCs"
        raise InputError(
            f"An ENVI header cannot hold this cube's {kind} and "
            "coordinate system. Write a GeoTIFF (.tif) instead."
        )


def write_raster(path: Path, raster: Raster) -> None:
    """Write a GeoTIFF or an ENVI raster, by the suffix of `path`, which names the data file."""
    check_georeference(path, raster.georeference)
    with tempfile.TemporaryFile(dir=path.parent) as trial:
        memory.reserve(trial, raster.data.nbytes + 2**16)
    (_write_geotiff if is_geotiff(path) else _write_envi)(path, raster)


def write_library(path: Path, library: Library) -> None:
    """Write an ENVI spectral library."""
    fields = {"file type": "ENVI Spectral Library", "spectra names": _listed(library.names)}
    _write_envi(path, Raster(library.spectra[:, :, None], wavelengths=library.wavelengths), fields)


def _write_envi(path: Path, raster: Raster, extra: dict[str, str] | None = None) -> None:
    (rows, cols, bands), dtype = raster.data.shape, raster.data.dtype.newbyteorder("<")
    interleave = next((name for name in ("bsq", "bil") if path.suffix.lower() == f".{name}"), "bip")
    fields: dict[str, object] = {"samples": cols, "lines": rows, "bands": bands, "header offset": 0}
    fields |= {"file type": "ENVI Standard", "interleave": interleave, "byte order": 0}
    fields["data type"] = {kind: code for code, kind in envi_header.TYPES.items()}[dtype.str[1:]]
    if raster.is_result:
        fields["description"] = f"{{{RESULT_MARK}}}"
    if raster.nodata is not None:
        fields["data ignore value"] = raster.nodata
    if raster.names:
        fields["band names"] = _listed(raster.names)
    if raster.wavelengths is not None:
        fields |= {"wavelength units": "Nanometers", "wavelength": _listed(raster.wavelengths)}
    if raster.good_bands is not None:
        fields["bbl"] = _listed(raster.good_bands.astype(int))
    with path.open("wb") as file:
        for run in raster.runs():
            block = np.ascontiguousarray(
                raster.data[run].transpose(raw.INTERLEAVES[interleave]), dtype
            )
            if interleave != "bsq":
                file.write(block.data)
                continue
            for band, values in enumerate(block):
                file.seek((band * rows + run.start) * cols * dtype.itemsize)
                file.write(values.data)
    lines = [f"{key} = {value}\n" for key, value in (fields | (extra or {})).items()]
    lines.append(envi_header.geo_lines(_geo_fields(raster.georeference) or ()))
    path.with_suffix(".hdr").write_text("".join(["ENVI\n", *lines]), "utf-8")


def _listed(values: Iterable[object]) -> str:
    """Return a header's list, a value to a line, as GDAL limits the length of a line.

    A list has no way to quote commas or braces, and a line that starts with ; is a comment.
    """
    texts = (re.sub(r"^[\s;]+|[,{}\r\n]", " ", str(value)) for value in values)
    return "{\n" + ",\n".join(f" {text}" for text in texts) + "}"


def _geo_fields(place: Georeference | None) -> envi_header.GeoFields | None:
    if place is None:
        return ()
    from hsilab.io import gdal  # GDAL is slow to import, and many cubes do without it.

    return gdal.envi_fields(place)


def _write_geotiff(path: Path, raster: Raster) -> None:
    from hsilab.io import gdal

    data, place = raster.data, raster.georeference
    # Left to itself, GDAL would mark three or four 8-bit bands as colours and alpha.
    profile = {"nodata": raster.nodata, "BIGTIFF": "IF_SAFER", "PHOTOMETRIC": "MINISBLACK"}
    with (
        gdal.small_cache(),
        gdal.created(path, "GTiff", data.shape, data.dtype, place, **profile) as file,
    ):
        if raster.is_result:
            file.update_tags(**{TAG: RESULT_MARK})
        for band, name in enumerate(raster.names, start=1):
            file.set_band_description(band, name)
        for band, wavelength in enumerate(
            [] if raster.wavelengths is None else raster.wavelengths, 1
        ):
            file.update_tags(band, wavelength=wavelength, wavelength_units="Nanometers")
        for band, is_good in enumerate([] if raster.good_bands is None else raster.good_bands, 1):
            file.update_tags(band, bbl=int(is_good))
        for run in raster.runs():
            file.write(
                np.moveaxis(data[run], 2, 0), window=((run.start, run.stop), (0, data.shape[1]))
            )
    if path.stat().st_size < data.nbytes:  # GDAL only logs a failure while closing.
        raise OSError(errno.ENOSPC, "The file could not be written in full", path.name)
