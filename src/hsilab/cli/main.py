"""The `hsilab` command."""

from typing import Annotated

import typer

from hsilab.cli import (
    compression,
    detect,
    devices,
    find,
    info,
    reduce,
    reproduce,
    run,
    segment,
    unmix,
)
from hsilab.cli.failures import run_app

app = typer.Typer(
    help="Hyperspectral unmixing, anomaly and target detection, compression and segmentation.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
)
app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(
    reproduce.reproduce
)
for command in (
    *(run.run, devices.devices, info.info, unmix.unmix, detect.detect, find.find),
    *(reduce.reduce, segment.segment, compression.compress, compression.decompress),
):
    app.command()(command)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib import metadata

        print(f"hsilab {metadata.version('hsilab')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    run_app(app)
