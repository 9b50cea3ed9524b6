"""The anomaly detector that hsilab recommends."""

import numpy as np

from hsilab import memory
from hsilab.algorithms.components import eigensolver
from hsilab.algorithms.moments import moments, rank
from hsilab.algorithms.pixels import Pixels, prepared
from hsilab.algorithms.rx import global_scores, no_variation
from hsilab.backends import linear
from hsilab.cube import Array, CubeLike
from hsilab.stages import stage
from hsilab.threads import pieces, spread

_COMPONENTS = (4, 8, 16)
_REACH = 3
"""Lines are 2·_REACH + 1 pixels long."""
_RX_WEIGHT = 0.4


def detect(cube: CubeLike, *, backend: str = "auto", device: int = 0) -> Array:
    """Score each pixel by how much it stands out, both from its surroundings and from the scene.

    In each of 16 principal components, the background is what a straight line of 7 pixels fits
    under or over: fields, roads and edges, but not compact objects. The Mahalanobis length of what
    remains is combined with `rx`, which sees faint spectra and larger objects.

    Returns (rows, cols) float32 scores, NaN at invalid pixels. Most pixels score about 1.

    >>> cube = np.random.default_rng(0).normal(size=(20, 30, 5))
    >>> cube[4, 7] += 10
    >>> divmod(int(detect(cube).argmax()), 30)
    (4, 7)
    """
    with prepared(cube, "detect", backend, device) as pixels:
        found = moments(pixels).without_copies()
        kept = min(_COMPONENTS[-1], len(found.mean), max(1, pixels.count // 4))
        values, axes = eigensolver(pixels)(found.covariance, kept)
        if not (kept := rank(values)):
            raise no_variation()
        weights = np.zeros((pixels.bands, kept))
        weights[found.bands] = axes[:, :kept] / np.sqrt(values[:kept])
        ops, origin = linear.on(pixels.backend), moments(pixels).mean
        with stage("reduce"):
            components = pixels.map(lambda block: ops.project(block, origin, weights, np.float32))
        with stage("filter"):
            evidence = _standardised(_log_lengths(_residuals(pixels, components)))
        if pixels.count > pixels.bands + 1:
            evidence += _RX_WEIGHT * _standardised(np.log(global_scores(pixels, True) + 1e-3))
        return pixels.image(np.logaddexp(0, evidence))


def _standardised(values: Array) -> Array:
    """0 at the median, and 1 at the ninth decile."""
    middle, high = np.quantile(values[:: 1 + len(values) // 2**17], [0.5, 0.9])
    return ((values - middle) / max(high - middle, 0.01)).astype(np.float32)


def _residuals(pixels: Pixels, components: Array) -> Array:
    """How far each pixel rises above the best opening by a line, or sinks below the closing."""
    (rows, cols), margin = pixels.valid.shape, 2 * _REACH
    out = memory.allocate(components.shape, np.float32)

    def run(strip: slice) -> None:
        reach = slice(max(strip.start - margin, 0), min(strip.stop + margin, rows))
        valid = np.zeros((strip.stop - strip.start + 2 * margin + 2, cols + margin), bool)
        valid[reach.start - strip.start + margin + 1 :][: reach.stop - reach.start, :cols] = (
            pixels.valid[reach]
        )
        image = np.empty((valid.size, components.shape[1]), np.float32)
        places = np.flatnonzero(valid)
        span, first = pixels.span(strip), pixels.span(reach).start
        own = places[span.start - first : span.stop - first]
        image[places] = components[pixels.span(reach)]
        gaps, width = np.flatnonzero(~valid), valid.shape[1]
        residuals = 2 * image[own] - _opening(image, gaps, own, width)
        image[places] *= -1
        out[span] = residuals + _opening(image, gaps, own, width)

    spread(run, pieces(rows, max(24, 2**14 // cols), most=rows))
    return out


def _opening(image: Array, gaps: Array, wanted: Array, width: int) -> Array:
    """The highest opening along four directions of a flattened image; `gaps` hold no data."""
    image[gaps] = -np.inf
    best = np.full_like(image, -np.inf)
    for step in (1, width - 1, width, width + 1):
        eroded = np.full_like(image, -np.inf)
        inner = slice(_REACH * step, -_REACH * step)
        eroded[inner] = _along_lines(np.minimum, image, step)
        np.maximum(best[inner], _along_lines(np.maximum, eroded, step), out=best[inner])
    best = best[wanted]
    return np.where(best > -np.inf, best, image[wanted])  # where no line fits, nothing stands out


def _along_lines(combine: np.ufunc, image: Array, step: int) -> Array:
    """Over every line of 7 entries `step` apart, by doubling: 2, 4, then 7."""
    for shift in (step, 2 * step, 3 * step):
        image = combine(image[:-shift], image[shift:])
    return image


def _log_lengths(residuals: Array) -> Array:
    """The sum of the log Mahalanobis lengths in the leading 4, 8 and 16 components."""
    parts, size = pieces(len(residuals), 2**14, most=len(residuals)), residuals.shape[1]

    def products(part: slice) -> Array:
        wide = residuals[part].astype(float)
        return wide.T @ wide

    spread_matrix = sum(spread(products, parts)) / len(residuals) + 1e-6 * np.eye(size)
    # A triangular whitening serves every leading set of components at once.
    whitener = np.linalg.inv(np.linalg.cholesky(spread_matrix)).T.astype(np.float32)
    prefixes = (np.arange(size)[:, None] < _COMPONENTS).astype(np.float32)
    logs = spread(
        lambda part: np.log((residuals[part] @ whitener) ** 2 @ prefixes + 1e-3).sum(axis=1), parts
    )
    return np.concatenate(logs)
