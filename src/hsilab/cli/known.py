"""What a command knows before it reads a cube: a library of spectra, or a background."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

import hsilab
from hsilab.algorithms.backgrounds import Background
from hsilab.algorithms.selecting_spectra import select
from hsilab.cli import opening
from hsilab.cli.analysis import Analysis
from hsilab.cli.options import Part
from hsilab.errors import InputError
from hsilab.experiments.jobs import catalog
from hsilab.library import Library


def background(path: Path | None, algorithm: str) -> Callable[[Analysis], dict[str, Any]]:
    """Return a function that gives the algorithm's `background` argument, if there is one.

    An .npz file is a saved background. Any other is a cube, whose bands are selected as those of
    the command's cubes are.
    """
    if path is None:
        return lambda _: {}
    if "background" not in catalog.arguments(algorithm):
        raise InputError(
            f"{algorithm} takes no --background. `detect -a rx`, `find -a ace` and "
            "`find -a matched_filter` do."
        )
    saved = Background.load(path) if path.suffix.lower() == ".npz" else None

    @cache
    def fitted(part: Part, backend: str, device: int) -> Background:
        return hsilab.background(opening.read_cube(path, part), backend=backend, device=device)

    def argument(analysis: Analysis) -> dict[str, Any]:
        options = analysis.request.options
        part = Part(variable=options.variable, wavelengths=options.wavelengths)
        found = saved or fitted(part, options.backend, options.device)
        analysis.record["background"] = {"path": str(path), "pixels": int(found.count)}
        return {"background": found}

    return argument


def usable(analysis: Analysis, library: Library, keep_shade: bool) -> Library:
    """Return the spectra that suit the cube, on its bands, and report what was left out."""
    cube = analysis.cube
    spectra = library.resampled(cube)
    chosen = select(spectra, cube.good_bands, keep_shade)
    left_out = [(library.names[index], reason) for index, reason in chosen.reasons.items()]
    for name, reason in left_out:
        print(f"Left out the spectrum {name!r}, which {reason}.")
    print(
        f"Used {chosen.kept.sum()} of the library's {len(spectra)} spectra, on "
        f"{chosen.bands.sum()} of the cube's {cube.shape[2]} bands."
    )
    analysis.record["library"] = {
        "bands_used": int(chosen.bands.sum()),
        "band_numbers": (np.flatnonzero(chosen.bands) + 1).tolist(),
        "spectra_left_out": [{"name": name, "reason": reason} for name, reason in left_out],
    }
    names = tuple(library.names[index] for index in np.flatnonzero(chosen.kept))
    return Library(names, np.where(chosen.bands, spectra[chosen.kept], np.nan))
