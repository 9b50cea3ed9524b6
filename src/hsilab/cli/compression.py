"""`hsilab compress` and `decompress`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from hsilab.cli import options


def compress(
    file: options.File,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The file to write, such as cube.npz.")
    ],
    q: Annotated[int, typer.Option("--q", "-q", help="Measurements kept of each pixel.")] = 5,
    library: Annotated[Path | None, typer.Option(help="Known spectra to use as the basis.")] = None,
    param: options.Params = None,
    variable: options.Variable = None,
    backend: options.Backend = "auto",
    device: options.Device = 0,
    seed: options.Seed = 0,
    overwrite: options.Overwrite = False,
) -> None:
    """Compress a cube, with loss, by HYCA."""
    from hsilab.cli.calling import call
    from hsilab.io import atomic, reading

    cube = reading.read_cube(file, variable)
    params: dict[str, Any] = {"q": q} | options.assignments(param)
    atomic.check_free([output], reading.files_of(file, library), overwrite)
    given: dict[str, Any] = {"spectra": reading.read_library(library)} if library else {}
    placement = {"backend": backend, "device": device, "seed": seed}
    measurements, _ = call("hyca_encode", cube, params, placement, **given)
    measurements.save(output)
    before, after = (
        sum(path.stat().st_size for path in reading.files_of(file)),
        output.stat().st_size,
    )
    print(f"Wrote {output}: {after:,} bytes, from {before:,} ({before / after:.1f} to 1).")


def decompress(
    file: Annotated[Path, typer.Argument(help="What `hsilab compress` wrote.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The cube: .img, .tif or .npy.")],
    param: options.Params = None,
    backend: options.Backend = "auto",
    device: options.Device = 0,
    overwrite: options.Overwrite = False,
) -> None:
    """Rebuild a compressed cube, with its wavelengths, no-data and georeference."""
    import numpy as np

    from hsilab.cli.calling import call
    from hsilab.io import atomic, writing
    from hsilab.measurements import Measurements

    measurements, params = Measurements.load(file), options.assignments(param)
    output = writing.data_file(output)
    is_array = output.suffix == ".npy"
    atomic.check_free([output] if is_array else writing.files_written(output), [file], overwrite)
    cube, _ = call("hyca_decode", measurements, params, {"backend": backend, "device": device})
    with atomic.staged_files(output.parent) as stage:
        if is_array:
            np.save(stage / output.name, cube)
        else:
            with np.errstate(over="ignore"):
                nodata = float(
                    np.float32(np.nan if measurements.nodata is None else measurements.nodata)
                )
            np.copyto(cube, nodata, where=np.isnan(cube))
            good = np.isfinite(measurements.spectra[0])
            raster = writing.Raster(
                cube, (), measurements.georeference, nodata, measurements.wavelengths, good
            )
            writing.write_raster(stage / output.name, raster)
    print(f"Wrote {output}")
