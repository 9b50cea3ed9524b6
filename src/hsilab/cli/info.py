"""`hsilab info`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from hsilab.cli import failures, options
from hsilab.cli.file_command import names_many
from hsilab.errors import HsilabError, InputError


def info(
    files: options.Files,
    variable: options.Variable = None,
    mask: options.Mask = None,
    window: options.Window = None,
    wavelengths: options.Wavelengths = None,
    grid: options.Grid = False,
    scan: Annotated[
        bool, typer.Option("--scan", help="Count no-data even in a large cube.")
    ] = False,
) -> None:
    """Describe a cube, a compressed cube or a spectral library."""
    part = options.Part(
        variable=variable, mask=mask, window=window, wavelengths=wavelengths, grid=grid
    )
    if not names_many(files):
        return _describe(files[0], part, scan)
    from hsilab.cli.archive import finding
    from hsilab.io.formats import files_of

    failed = {}
    for item in finding.cubes(files, inputs=files_of(mask), compressed=None):
        print(f"\n{item.file}")
        try:
            _describe(item.file, part, scan)
        except (HsilabError, OSError, MemoryError) as error:
            failed[item.file] = failures.describe(error)
    if failed:
        sys.exit(failures.listed(failed))


def _describe(file: Path, part: options.Part, scan: bool) -> None:
    import math

    from hsilab.cli.opening import notes_printed, read
    from hsilab.io.reading import format_of
    from hsilab.library import Library
    from hsilab.measurements import Measurements

    form = format_of(file)
    is_hyca = form == "measurements_file"
    if is_hyca and part != options.Part():
        raise InputError(f"{file} is a compressed cube. Decompress it to describe a part of it.")
    with notes_printed():
        found = Measurements.load(file) if is_hyca else read(file, part)
    facts: dict[str, object] = {"format": "compressed" if is_hyca else form}
    if (axis := found.wavelengths) is not None:
        facts["wavelengths"] = f"{axis.min():g} to {axis.max():g} nm"
    if isinstance(found, Library):
        facts["library"] = "{} spectra of {} bands".format(*found.spectra.shape)
        facts["names"] = ", ".join(found.names[:8]) + ", ..." * (len(found.names) > 8)
    else:
        rows, cols, bands = found.shape
        facts["cube"] = f"{rows} rows x {cols} columns x {bands} bands"
        facts["no-data value"] = found.nodata
        if place := found.georeference:
            points = len(place.control_points)
            facts["georeference"] = place.transform or (
                f"{points} control points" if points else None
            )
            facts["sensor model"] = "RPCs" if place.rpcs else None
            facts["system"] = place.crs and place.crs.partition(",")[0].split("[")[-1].strip('"')
        if isinstance(found, Measurements):
            facts["measurements"] = f"{found.values.shape[2]} for each pixel"
        else:
            facts["cube"] = f"{facts['cube']} of {found.data.dtype.name}"
            facts["variable"] = found.variable
            if scan or math.prod(found.shape) <= 2**27:
                facts["valid pixels"] = f"{found.valid.sum():,} of {rows * cols:,}"
                facts["good bands"] = f"{found.good_bands.sum()} of {bands}"
    for name, value in facts.items():
        if value is not None:
            print(f"{name:<14} {value}")
