"""`hsilab segment`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from hsilab.cli import options
from hsilab.cli.file_command import file_command


@file_command(seed=None)
def segment(
    regions: Annotated[
        int | None,
        typer.Option("--regions", "-n", help="[default: 20, and one for each further island]"),
    ] = None,
    connected: Annotated[
        bool, typer.Option("--connected", help="Label each connected object of a class apart.")
    ] = False,
    initial: Annotated[Path | None, typer.Option(help="A map of labels to start from.")] = None,
    algorithm: Annotated[str, options.algorithm("rhseg or hseg.")] = "rhseg",
    param: options.Params = None,
) -> Any:
    """Split a cube into regions."""
    from hsilab.algorithms import registry
    from hsilab.cli import calling, opening
    from hsilab.cli.analysis import Analysis, mapping
    from hsilab.io import pictures
    from hsilab.io.reading import read_array

    registry.role_of("--algorithm", algorithm, "segment")
    params = calling.checked(algorithm, param)
    start = read_array(initial) if initial else None

    def work(analysis: Analysis) -> None:
        given, request = {} if start is None else {"initial": start}, analysis.request
        if start is not None and request.options.window and start.shape != analysis.cube.shape[:2]:
            given["initial"] = start[opening.slices(request.options.window, start.shape)]
        tree = analysis.run(algorithm, params, **given)
        count = min(19 + tree.islands, tree.leaves) if regions is None else regions
        labels = tree.labels(count, connected)
        analysis.record |= {"regions": count, "connected": connected}
        request.facts["regions"] = int(labels.max())
        analysis.write_map(labels, ["region"], nodata=0)

        def figure(drawing: Any) -> object:
            figure, (panel,) = drawing.grid(1, 1, 5.5)
            drawing.show_labels(panel, labels, f"{request.file.name}: {labels.max()} regions")
            return figure

        analysis.draw(figure, lambda: pictures.of_labels(labels))

    return mapping(work, "labels", inputs=[initial])
