"""`hsilab info`, `detect` and `segment`."""

from pathlib import Path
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


def detect(
    file: options.File,
    output: options.Output,
    algorithm: Annotated[str, options.algorithm("detect, rx or local_rx.")] = "detect",
    param: options.Params = None,
    variable: options.Variable = None,
    form: options.Format = None,
    backend: options.Backend = "auto",
    device: options.Device = 0,
    overwrite: options.Overwrite = False,
) -> None:
    """Map how anomalous each pixel is."""
    from hsilab import drawing
    from hsilab.algorithms import checks
    from hsilab.cli.analysis import analysing

    checks.one_of("--algorithm", algorithm, ("detect", "rx", "local_rx"))
    request = options.Request(file, output, variable, form, backend, device, 0, overwrite)
    with analysing(request, "scores") as analysis:
        scores = analysis.run(algorithm, options.assignments(param))
        analysis.write_map(scores, [f"{algorithm} score"])

        def preview() -> object:
            figure, (panel,) = drawing.grid(1, 1, 5.5)
            figure.colorbar(
                drawing.show_scores(panel, scores, file.name), label="log10 of the score"
            )
            return figure

        analysis.draw(preview)


def segment(
    file: options.File,
    output: options.Output,
    regions: Annotated[
        int | None,
        typer.Option("--regions", "-n", help="[default: 20, as far as the image allows]"),
    ] = None,
    connected: Annotated[
        bool, typer.Option("--connected", help="Label each connected object of a class apart.")
    ] = False,
    initial: Annotated[Path | None, typer.Option(help="A map of labels to start from.")] = None,
    algorithm: Annotated[str, options.algorithm("rhseg or hseg.")] = "rhseg",
    param: options.Params = None,
    variable: options.Variable = None,
    form: options.Format = None,
    backend: options.Backend = "auto",
    device: options.Device = 0,
    overwrite: options.Overwrite = False,
) -> None:
    """Split a cube into regions."""
    from hsilab import drawing
    from hsilab.algorithms import checks
    from hsilab.cli.analysis import analysing
    from hsilab.io.reading import read_array

    checks.one_of("--algorithm", algorithm, ("rhseg", "hseg"))
    request = options.Request(file, output, variable, form, backend, device, 0, overwrite)
    with analysing(request, "labels", inputs=[initial] if initial else []) as analysis:
        given = {"initial": read_array(initial)} if initial else {}
        tree = analysis.run(algorithm, options.assignments(param), **given)
        count = min(max(20, tree.islands), tree.leaves) if regions is None else regions
        labels = tree.labels(count, connected)
        analysis.record |= {"regions": count, "connected": connected}
        analysis.write_map(labels, ["region"], nodata=0)

        def preview() -> object:
            figure, (panel,) = drawing.grid(1, 1, 5.5)
            drawing.show_labels(panel, labels, f"{file.name}: {labels.max()} regions")
            return figure

        analysis.draw(preview)
