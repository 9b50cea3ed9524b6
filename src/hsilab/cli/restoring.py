"""What `hsilab decompress` does with one file."""

from pathlib import Path
from typing import Any

import numpy as np

from hsilab.cli import calling, opening
from hsilab.cli.request import Request
from hsilab.cube import Cube, Georeference
from hsilab.errors import InputError
from hsilab.io import atomic, destinations, reading, saving, writing
from hsilab.measurements import Measurements


def restore(params: dict[str, Any], request: Request) -> str:
    if reading.format_of(request.file) == "compressed":
        if params:
            print(f"Note: --param is for HYCA's decoder, which {request.file} does not need.")
        cube = request.read_cube()
        output, outdated = _claimed_output(request, cube.georeference)
    else:
        measurements = Measurements.load(request.file)
        output, outdated = _claimed_output(request, measurements.georeference)
        cube = _from_hyca(measurements, params, request, keeps_nan=_is_array(output))
    request.facts |= dict(zip(("rows", "cols", "bands"), cube.shape, strict=True))
    request.keep_picture(cube)
    with atomic.staged_files(output.parent, outdated) as stage:
        if _is_array(output):
            _save_array(stage / output.name, cube)
        else:
            data, nodata = saving.stored(cube)
            raster = writing.Raster(
                data, (), cube.georeference, nodata, cube.wavelengths, cube.declared_bands
            )
            writing.write_raster(stage / output.name, raster)
    return str(output)


def _is_array(output: Path) -> bool:
    return output.suffix.lower() == ".npy"


def _claimed_output(request: Request, place: Georeference | None) -> tuple[Path, list[Path]]:
    """Check the output before the long decoding. Return it, and the old files that must go."""
    form = request.options.form
    is_envi = form == "envi" or (not form and writing.fits_envi(place))
    output = writing.data_file(request.output_file(".img" if is_envi else ".tif"))
    suffixes = [*destinations.RASTER_SUFFIXES, ".npy"]
    destinations.check_suffix(output, suffixes, "Name the cube NAME.img, NAME.tif or NAME.npy.")
    if form and (_is_array(output) or is_envi == writing.is_geotiff(output)):
        raise InputError(f"--format {form} contradicts the name {output.name}.")
    if not _is_array(output):
        writing.check_georeference(output, place)
    return output, request.claim([output] if _is_array(output) else writing.files_written(output))


def _from_hyca(
    measurements: Measurements, params: dict[str, Any], request: Request, keeps_nan: bool
) -> Cube:
    values, _ = calling.call("hyca_decode", measurements, params, request)
    nodata = None
    if measurements.nodata is not None and not keeps_nan:
        with np.errstate(over="ignore"):
            nodata = float(np.float32(measurements.nodata))
        values = np.require(values, requirements="W")
        np.copyto(values, nodata, where=np.isnan(values))
    good, place = np.isfinite(measurements.spectra[0]), measurements.georeference
    cube = Cube(
        values, measurements.wavelengths, good_bands=good, nodata=nodata, georeference=place
    )
    if mask := request.options.mask:
        is_plain = reading.format_of(mask) == "arrays"
        cube = cube.select(mask=reading.read_array(mask) if is_plain else reading.read_cube(mask))
    return opening.cut(cube, request.options)


def _save_array(path: Path, cube: Cube) -> None:
    """Write a run of rows at a time. A .npy file has no mask, so masked pixels become NaN."""
    valid, dtype = cube.declared_valid, cube.data.dtype
    if valid is not None and not valid.all():
        dtype = np.result_type(dtype, np.float32)
    header = {"descr": dtype.str, "fortran_order": False, "shape": cube.shape}
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        for run in writing.Raster(cube.data).runs():
            values = np.array(cube.data[run], dtype, order="C")
            if valid is not None and not valid[run].all():
                values[~valid[run]] = np.nan
            file.write(values.data)
