"""`hsilab find`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from hsilab.cli import options
from hsilab.cli.file_command import file_command

_MOST_SHOWN = 12
"""Only this many targets are in the preview, and in the summary of many cubes."""


@file_command(seed=None)
def find(
    library: Annotated[Path, typer.Option(help="The spectra to look for.")],
    target: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Only this spectrum of the library. May be repeated."),
    ] = None,
    algorithm: Annotated[str, options.algorithm("ace, matched_filter or sam.")] = "ace",
    background: options.Background = None,
    param: options.Params = None,
) -> Any:
    """Map where known materials are."""
    import numpy as np

    from hsilab.algorithms import registry
    from hsilab.cli import calling, known
    from hsilab.cli.analysis import Analysis, mapping
    from hsilab.io import pictures, reading

    registry.role_of("--algorithm", algorithm, "find")
    params = calling.checked(algorithm, param)
    given = known.background(background, algorithm)
    targets = reading.read_library(library)
    targets = targets.select(target) if target else targets
    is_angle = algorithm == "sam"  # An angle is the only score that is best where it is lowest.

    def work(analysis: Analysis) -> None:
        used = known.usable(analysis, targets, keep_shade=False)
        scores = analysis.run(algorithm, params, spectra=used, **given(analysis))
        analysis.record["targets"] = used.names
        analysis.write_map(scores, used.names)
        shown = dict(enumerate(used.names[:_MOST_SHOWN]))
        for index, name in shown.items():
            best = np.nanargmin if is_angle else np.nanargmax
            analysis.note_best(f"best_{name}", scores[:, :, index], best)

        def figure(drawing: Any) -> object:
            figure, panels = drawing.grid(len(shown), 3, 5.5 if len(shown) == 1 else 2.4)
            look = {"cmap": "cividis_r"} if is_angle else {}
            for (index, name), panel in zip(shown.items(), panels, strict=True):
                sign = -1 if is_angle else 1
                peaks = sign * pictures.peaks(sign * scores[:, :, index], side=500)
                image = drawing.show_map(panel, peaks, name, **look)
                figure.colorbar(image, label="radians" if is_angle else algorithm, shrink=0.8)
            return figure

        def picture() -> object:
            best = -np.fmin.reduce(scores, axis=2) if is_angle else np.fmax.reduce(scores, axis=2)
            return pictures.of_scores(best)

        analysis.draw(figure, picture)

    return mapping(work, "scores", inputs=[library, background])
