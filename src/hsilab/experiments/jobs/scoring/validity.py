"""Finding results that must not be scored.

The metrics leave out NaN, so a result with gaps would be scored only where it has values.
"""

import numpy as np

from hsilab.errors import InputError
from hsilab.experiments.jobs.scoring.registry import Outputs
from hsilab.experiments.scenes.loading import Scene

_BY_PIXEL = ("scores", "abundances", "scale", "coefficients", "cube")
_BY_BAND = ("spectra", "basis", "cube")


def check(outputs: Outputs, scene: Scene) -> None:
    """Raise `InputError` unless the outputs have a value at every valid pixel and good band."""
    cube, bands = scene.cube, scene.cube.good_bands
    if scene.truth.spectra is not None:  # A result may lack the bands that these spectra lack.
        bands = bands & np.isfinite(scene.truth.spectra).all(axis=0)
    for name in filter(outputs.__contains__, dict.fromkeys(_BY_PIXEL + _BY_BAND)):
        array, by_pixel, by_band = outputs[name], name in _BY_PIXEL, name in _BY_BAND
        if (by_pixel and array.shape[:2] != cube.shape[:2]) or (
            by_band and array.shape[-1:] != cube.shape[2:]
        ):
            raise InputError(f"`{name}` has shape {array.shape}, and the cube {cube.shape}.")
        array = array[cube.valid] if by_pixel else array
        array = array[..., bands] if by_band else array
        # An infinite score still ranks its pixel.
        missing = np.isnan(array) if name == "scores" else ~np.isfinite(array)
        if missing.any():
            share = f"{100 * missing.mean():.3g}%"
            raise InputError(f"{share} of `{name}` is NaN or infinite where the scene has data.")
