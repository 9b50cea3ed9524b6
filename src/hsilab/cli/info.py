"""`hsilab info`."""

from typing import Annotated

import typer

from hsilab.cli import options


def info(
    file: options.File,
    variable: options.Variable = None,
    scan: Annotated[
        bool, typer.Option("--scan", help="Count no-data even in a large cube.")
    ] = False,
) -> None:
    """Describe a cube or a spectral library."""
    import math

    from hsilab.io.reading import format_of, read
    from hsilab.library import Library

    found = read(file, variable)
    facts: dict[str, object] = {"format": format_of(file)}
    if (axis := found.wavelengths) is not None:
        facts["wavelengths"] = f"{axis.min():g} to {axis.max():g} nm"
    if isinstance(found, Library):
        facts["library"] = "{} spectra of {} bands".format(*found.spectra.shape)
        facts["names"] = ", ".join(found.names[:8]) + ", ..." * (len(found.names) > 8)
    else:
        rows, cols, bands = found.shape
        facts["cube"] = f"{rows} rows x {cols} columns x {bands} bands of {found.data.dtype.name}"
        facts["no-data value"] = found.nodata
        if place := found.georeference:
            facts["georeference"] = place.transform or f"{len(place.control_points)} control points"
            facts["system"] = place.crs and place.crs.partition(",")[0].split("[")[-1].strip('"')
        if scan or math.prod(found.shape) <= 2**27:
            facts["valid pixels"] = f"{found.valid.sum():,} of {rows * cols:,}"
            facts["good bands"] = f"{found.good_bands.sum()} of {bands}"
    for name, value in facts.items():
        if value is not None:
            print(f"{name:<14} {value}")
