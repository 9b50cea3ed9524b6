"""`hsilab detect`."""

from typing import Annotated, Any

from hsilab.cli import options
from hsilab.cli.file_command import file_command


@file_command(seed=None)
def detect(
    algorithm: Annotated[str, options.algorithm("A detector, such as rx or local_rx.")] = "detect",
    background: options.Background = None,
    param: options.Params = None,
) -> Any:
    """Map how anomalous each pixel is."""
    import numpy as np

    from hsilab.algorithms import registry
    from hsilab.cli import calling, known
    from hsilab.cli.analysis import Analysis, mapping
    from hsilab.io import pictures

    registry.role_of("--algorithm", algorithm, "detect")
    params = calling.checked(algorithm, param)
    given = known.background(background, algorithm)

    def work(analysis: Analysis) -> None:
        scores = analysis.run(algorithm, params, **given(analysis))
        analysis.write_map(scores, [f"{algorithm} score"])
        analysis.note_best("highest_score", scores, np.nanargmax)

        def figure(drawing: Any) -> object:
            figure, (panel,) = drawing.grid(1, 1, 5.5)
            image = drawing.show_scores(panel, scores, analysis.request.file.name)
            figure.colorbar(image, label="log10 of the score")
            return figure

        analysis.draw(figure, lambda: pictures.of_scores(np.log10(np.maximum(scores, 1e-12))))

    return mapping(work, "scores", inputs=[background])
