"""`hsilab reduce`."""

from typing import Annotated, Any

import typer

from hsilab.cli import options
from hsilab.cli.file_command import file_command
from hsilab.errors import InputError

_USUAL_COUNT, _MOST_SHOWN = 10, 12


@file_command(seed=None)
def reduce(
    n: Annotated[
        int | None,
        typer.Option("--n", "-n", help=f"How many components. [default: {_USUAL_COUNT}]"),
    ] = None,
    algorithm: Annotated[
        str, options.algorithm("pca, spca or mnf for scores; denoise for the denoised cube.")
    ] = "pca",
    param: options.Params = None,
) -> Any:
    """Write a cube's leading components, or denoise it."""
    from functools import partial

    from hsilab.algorithms import registry
    from hsilab.cli import calling
    from hsilab.cli.analysis import mapping

    role = registry.role_of("--algorithm", algorithm, "reduce", "denoise")
    params = calling.checked(algorithm, param)
    if role == "denoise":
        if n is not None:
            raise InputError(f"{algorithm} chooses its own components. Leave out -n {n}.")
        return mapping(partial(_denoise, algorithm, params), "denoised")
    params |= {} if n is None else {"n": n}
    return mapping(partial(_components, algorithm, params), "scores", ["components.csv"])


def _components(algorithm: str, params: dict[str, Any], analysis: Any) -> None:
    from hsilab.io import pictures, spectra_csv
    from hsilab.library import Library, numbered

    cube = analysis.cube
    if "n" not in params:
        params = params | {"n": min(_USUAL_COUNT, int(cube.good_bands.sum()))}
    found = analysis.run(algorithm, params)
    names = numbered("component", len(found.components))
    analysis.record["variances"] = found.variances.tolist()
    analysis.request.facts["components"] = len(names)
    analysis.write_map(found.scores, names)
    components = Library(tuple(names), found.components, cube.wavelengths)
    spectra_csv.write(analysis.file("components.csv"), components)

    def figure(drawing: Any) -> object:
        figure, panels = drawing.grid(min(len(names), _MOST_SHOWN), 4, 1.9)
        for index, panel in enumerate(panels):
            drawing.show_map(panel, found.scores[:, :, index], names[index])
        return figure

    analysis.draw(figure, lambda: pictures.of_layers(found.scores))


def _denoise(algorithm: str, params: dict[str, Any], analysis: Any) -> None:
    import numpy as np

    from hsilab.io import pictures

    cube, denoised = analysis.cube, analysis.run(algorithm, params)
    analysis.write_map(denoised, (), wavelengths=cube.wavelengths, good_bands=cube.good_bands)
    picture = pictures.of_cube(denoised, cube.valid, cube.good_bands)

    def figure(drawing: Any) -> object:
        figure, (image, plot) = drawing.grid(2, 2, 3.2)
        drawing.show_map(image, np.asarray(picture), analysis.request.file.name)
        places = np.flatnonzero(cube.valid)
        row, col = divmod(int(places[len(places) // 2]), cube.shape[1])
        spectra = np.where(cube.good_bands, [cube.data[row][col], denoised[row, col]], np.nan)
        names = [f"row {row}, column {col}", "denoised"]
        drawing.show_spectra(plot, spectra, names, cube.wavelengths)
        return figure

    analysis.draw(figure, lambda: picture)
