"""Plain pictures of maps. A figure takes longer to draw than a small cube takes to analyse."""

import matplotlib
import numpy as np
from PIL import Image

from hsilab.typing import Array

_SIDE = 256
_COLOURS = matplotlib.colormaps["cividis"].with_extremes(bad="white")


def of_scores(scores: Array) -> Image.Image:
    """Show scores from their median up."""
    return _picture(_COLOURS(_stretched(peaks(scores), 50, 100), bytes=True))


def peaks(scores: Array, side: int = _SIDE) -> Array:
    """Shrink a map to `side`. Each block keeps its highest score, so no small object disappears."""
    step = -(-max(scores.shape) // side)
    for axis in (0, 1):
        scores = np.fmax.reduceat(scores, np.arange(0, scores.shape[axis], step), axis)
    return scores


def of_labels(labels: Array) -> Image.Image:
    return _picture((label_colours(thinned(labels)) * 255).astype(np.uint8))


def label_colours(labels: Array) -> Array:
    """Return each pixel's red, green and blue, from 0 to 1. Label 0 is white."""
    colours = matplotlib.colormaps["tab20"](labels.astype(int) * 7 % 20)[:, :, :3]
    return np.where(labels[:, :, None] == 0, 1, colours)


def of_largest(shares: Array) -> Image.Image:
    """Colour each pixel by the layer that is largest there."""
    shares = thinned(shares)
    return of_labels(np.where(np.isnan(shares).all(2), 0, np.nan_to_num(shares).argmax(2) + 1))


def of_cube(data: Array, valid: Array, good_bands: Array) -> Image.Image:
    """Show three bands from across the spectrum as red, green and blue."""
    bands = np.flatnonzero(good_bands)
    chosen = bands[[len(bands) * 3 // 4, len(bands) // 3, len(bands) // 10]]
    return of_layers(np.where(thinned(valid)[:, :, None], thinned(data)[:, :, chosen], np.nan))


def of_layers(layers: Array) -> Image.Image:
    """Show the first three layers as red, green and blue."""
    layers = thinned(layers[:, :, :3])
    channels = [_stretched(layers[:, :, index % layers.shape[2]], 2, 98) for index in range(3)]
    return _picture((np.nan_to_num(np.dstack(channels), nan=1) * 255).astype(np.uint8))


def thinned(image: Array, side: int = _SIDE) -> Array:
    """Shrink an image to `side` by skipping pixels. A lazy image reads only the rows it keeps."""
    step = -(-max(image.shape[:2]) // side)
    return np.stack([np.array(image[row][::step]) for row in range(0, len(image), step)])


def _stretched(values: Array, low: float, high: float) -> Array:
    """Scale values so that these two percentiles become 0 and 1."""
    finite = values[np.isfinite(values)].astype(float)
    least, most = np.percentile(finite, [low, high]) if finite.size else (0, 1)
    stretched: Array = np.clip((values - least) / (most - least or 1), 0, 1)
    return stretched


def _picture(colours: Array) -> Image.Image:
    image = Image.fromarray(colours[:, :, :3])
    zoom = _SIDE // max(image.size)
    return image.resize((image.width * zoom, image.height * zoom), Image.Resampling.NEAREST)
