"""`hsilab compress` and `decompress`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from hsilab.cli import options
from hsilab.cli.file_command import file_command


@file_command(
    output=Annotated[Path, options.output("A file such as cube.hsz; for many cubes, a folder.")],
    form=None,
)
def compress(
    psnr: Annotated[float | None, typer.Option(help="The least PSNR, in decibels.")] = None,
    max_error: Annotated[
        float | None, typer.Option(help="The most that any value may change. 0 is lossless.")
    ] = None,
    q: Annotated[
        int | None,
        typer.Option("--q", "-q", help="Instead, keep this many HYCA measurements of each pixel."),
    ] = None,
    library: Annotated[Path | None, typer.Option(help="Known spectra, as HYCA's basis.")] = None,
    param: options.Params = None,
) -> Any:
    """Compress a cube. By default, the loss stays below each band's noise."""
    from functools import partial

    from hsilab.cli import calling, storing
    from hsilab.cli.request import Task
    from hsilab.errors import InputError
    from hsilab.io import compressing, reading

    compressing.check_targets(psnr, max_error)
    if q is None and not library and not param:
        return Task(partial(storing.with_codec, psnr, max_error))
    if psnr is not None or max_error is not None:
        raise InputError(
            "-q, --library and --param choose HYCA, which cannot meet --psnr or --max-error. "
            "Give one kind or the other."
        )
    params = ({} if q is None else {"q": q}) | calling.checked("hyca_encode", param)
    given = {"spectra": reading.read_library(library)} if library else {}
    return Task(partial(storing.with_hyca, params, given), [library])


@file_command(
    files=Annotated[list[Path], typer.Argument(help="What `hsilab compress` wrote, or folders.")],
    output=Annotated[Path, options.output("The cube: .img, .tif or .npy; for many, a folder.")],
    seed=None,
    variable=None,
    grid=None,
)
def decompress(param: options.Params = None) -> Any:
    """Rebuild a compressed cube, with its wavelengths, no-data and georeference."""
    from functools import partial

    from hsilab.cli import calling, restoring
    from hsilab.cli.request import Task

    params = calling.checked("hyca_decode", param)
    return Task(partial(restoring.restore, params), reads_compressed=True)
