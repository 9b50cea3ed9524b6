"""The anomaly detector that hsilab recommends."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hsilab.algorithms import registry
from hsilab.algorithms.blocks import Pixels, prepared
from hsilab.algorithms.components import eigensolver
from hsilab.algorithms.derived_bands import measured
from hsilab.algorithms.moments import moments, rank, whitening
from hsilab.algorithms.rx import no_variation
from hsilab.backends import Crossover, Matrix, evidence, linear, lines
from hsilab.cube import CubeLike
from hsilab.pixels.stages import stage
from hsilab.typing import Array

_COMPONENTS = (4, 8, evidence.MOST_COLUMNS)
_SAMPLE = 4096
_PIXEL_BYTES = 4 * (2 * _COMPONENTS[-1] + 8)
"""The most that a pixel takes at once: two rows of components, and a few single values."""
_LEAST_SPREAD = 0.01
"""The least spread that evidence is taken to have, since a scene without noise may have none."""
_KINDS = np.array(
    [
        [1, 0, 0, 0, 0, 0],  # Objects are A.
        [0, 1, -1, 0, 0, 0],  # Points are S − T.
        [0, 1, 0, -1, 0, 0],  # Spots are S − B.
        [0, 0, 0, 0, 1, -1],  # Patches are G − O.
        [0, 0, 0, 0, 0, 1],  # Areas are O.
    ]
)
"""The kinds of evidence, in terms of the images A, S, T, B, G and O that `detect` describes."""


@dataclass(frozen=True)
class Settings:
    """The constants that were chosen by experiment. benchmarks/detect_accuracy.py varies them."""

    object_reach: int = 3
    """How far from their centres the lines reach that separate objects from their background."""
    spot_reach: int = 4
    """The same for spots."""
    patch_reach: int = 10
    """The same for patches. Whatever holds such a line is an area."""
    weights: tuple[float, ...] = (0.8, 2, 1, 1.5, 1)
    """What the evidence of objects, points, spots, patches and areas is multiplied by."""
    offsets: tuple[float, ...] = (0.2, -4, 0, -2, -2)
    """What is then added. Noise makes points, and most large things are of no interest."""
    reweightings: int = 2
    """How often the residuals' covariance is found again with less weight on outliers."""


@registry.algorithm(
    "detect",
    "scores",
    "Reed 1990",
    cost=lambda size: size.moments + size.bands**2,
    gpu_from=Crossover(values=100_000, nanoseconds=6),
)
def detect(cube: CubeLike, *, backend: str = "auto", device: int = 0) -> Array:
    """Score each pixel by how much it stands out, as part of a compact object or by its spectrum.

    This is hsilab's own combination of principal components, morphological filters and RX. It is
    not a published method, and the references describe only its parts.

    The cube is reduced to 16 whitened principal components, without the bands that were computed
    from other bands. Five kinds of evidence follow, for targets of different sizes. To *smooth* an
    image is to move each pixel halfway to the mean of its four neighbours.

    *Objects.* In each component, the background is whatever a straight line of 7 pixels can fit
    under or over. That takes in fields, roads and edges, but not compact objects. A is the smoothed
    sum of the logarithms of the remainder's squared Mahalanobis lengths in the leading 4, 8 and 16
    components, with a covariance that gives little weight to outliers.

    *Points and spots.* S = log(rx + c), where c is the squared Mahalanobis length of the difference
    between a pixel's components and the mean of its four neighbours'. `rx` is left out if the cube
    has too few pixels for it. T is S smoothed, and B is the highest line of 9 pixels that fits
    under T. S − B shows small spots, and S − T shows targets that lie within one pixel.

    *Patches and areas.* G is the smoothed logarithm of the components' squared length. O is the
    highest line of 21 pixels that fits under G. It shows unusual areas, and G − O shows patches.

    The score follows whichever is strongest:

        log(1 + exp(0.8 z(A) + 0.2) + exp(2 z(S − T) − 4) + exp(z(S − B))
              + exp(1.5 z(G − O) − 2) + exp(z(O) − 2)),

    where z maps the median to 0 and the ninth decile to 1. The quantiles, and the covariances of
    the remainders and differences, come from a fixed sample of 4,096 pixels.

    On the seven real scenes with which it was designed, its mean AUC is 0.984 (`rx`: 0.929), and it
    finds 63% of the anomalous pixels at 1% false alarms (`rx`: 33%). It is best on targets under
    about 7 pixels wide. docs/detection.md has the figures for other scenes, and how they were
    measured.

    Parameters
    ----------
    cube : Cube or (rows, cols, bands) array
    backend : {"auto", "numpy", "numba", "cupy", "opencl"}
        Where to compute.
    device : int
        Which of the backend's devices to use.

    Returns
    -------
    (rows, cols) float32 array
        Higher where a pixel is more anomalous, and NaN at invalid pixels. Most score about 1.
        Scores rank the pixels of one scene. They are not probabilities.

    References
    ----------
    Reed, I. S. and Yu, X. (1990). Adaptive multiple-band CFAR detection of an optical pattern with
    unknown spectral distribution. IEEE Transactions on Acoustics, Speech, and Signal Processing
    38(10), 1760-1770. doi:10.1109/29.60107

    Hotelling, H. (1933). Analysis of a complex of statistical variables into principal components.
    Journal of Educational Psychology 24(6), 417-441. doi:10.1037/h0071325

    Examples
    --------
    >>> cube = np.random.default_rng(0).normal(size=(20, 30, 5))
    >>> cube[4, 7] += 10
    >>> divmod(int(detect(cube, backend="numpy").argmax()), 30)
    (4, 7)
    """
    with prepared(cube, detect, backend, device) as pixels:
        return pixels.image(scores(pixels, Settings()))


def scores(pixels: Pixels, settings: Settings) -> Matrix:
    """Return the score of each valid pixel. The scores stay on a GPU that has room for the work."""
    weights, origin, ops = (
        _component_weights(pixels),
        moments(pixels).mean,
        linear.on(pixels.backend),
    )
    scene, rx_scores = _Scene(pixels, settings), None
    with stage("reduce"):
        components = scene.map(lambda block: ops.project(block, origin, weights, np.float32))
    if pixels.count > pixels.bands + 1:
        whitener = whitening(pixels, True)
        with stage("score"):
            rx_scores = scene.map(lambda block: ops.squared_norms(block, origin, whitener))
    with stage("filter"):
        objects, spots = scene.objects(components), scene.spots(components, rx_scores)
        return scene.combine(objects, *spots, *scene.patches(components))


def _component_weights(pixels: Pixels) -> Array:
    """Return the weights that turn a centred pixel into its whitened principal components."""
    whitener = whitening(pixels, True)
    is_full_rank = whitener.shape[1] == pixels.bands
    own = measured(pixels, 1 / np.vecdot(whitener, whitener).max() if is_full_rank else 0)
    wanted = min(_COMPONENTS[-1], len(own.bands), max(1, pixels.count // 4))
    values, axes = eigensolver(pixels)(own.moments.covariance, wanted)
    if not (kept := rank(values)):
        raise no_variation()
    weights = np.zeros((pixels.bands, kept))
    weights[own.bands] = axes[:, :kept] / np.sqrt(values[:kept])
    return weights


class _Image(NamedTuple):
    """One value for each valid pixel, and the values of the sampled pixels on the host."""

    values: Matrix
    sample: Array


class _Scene:
    """The steps that look at all pixels together, on the backend that has room for them."""

    def __init__(self, pixels: Pixels, settings: Settings) -> None:
        self._pixels, self._settings, backend = pixels, settings, pixels.backend
        size = pixels.count * _PIXEL_BYTES + 5 * pixels.valid.size
        self._place = evidence.on(backend).place_for(backend, size)
        self._ops, self._lines = evidence.on(self._place), lines.on(self._place)
        self._places = self._lines.number(self._place, pixels.valid, pixels.row_starts)
        self._fetch = self._ops.sampler(self._place, _spread_indices(pixels.count))

    def map(self, operation: Callable[[Matrix], Matrix]) -> Matrix:
        """Apply an operation to each block of the cube, and join the results."""
        pixels = self._pixels
        if self._place is not pixels.backend:
            return pixels.map(operation)
        results = ((span, operation(block)) for span, block in pixels.blocks())
        return self._ops.join(results, pixels.count)

    def objects(self, components: Matrix) -> _Image:
        """Return the evidence that each pixel is part of a compact object."""
        residuals = self._lines.residuals(components, self._places, self._settings.object_reach)
        whitener = _whitener(self._sample(residuals), self._settings.reweightings)
        lengths = self._ops.log_lengths(residuals, whitener, _COMPONENTS, None)
        return self._image(self._lines.smoothed(lengths, self._places))

    def spots(self, components: Matrix, rx_scores: Matrix | None) -> tuple[_Image, ...]:
        """Return S, T and B, which tell how unusual a spectrum is in the scene and locally."""
        contrasts = self._lines.contrasts(components, self._places)
        whitener = _whitener(self._sample(contrasts), reweightings=0)
        lengths = self._ops.log_lengths(contrasts, whitener, _COMPONENTS[-1:], rx_scores)
        smooth = self._image(self._lines.smoothed(lengths, self._places))
        # Without smoothing, the opening would follow the noise's dips and hide faint spots.
        return self._image(lengths), smooth, self._opening(smooth, self._settings.spot_reach)

    def patches(self, components: Matrix) -> tuple[_Image, _Image]:
        """Return G and O, which tell how far the components are from the scene's mean.

        A target of many pixels shapes the leading components. The other bands would add only noise.
        """
        identity = np.eye(components.shape[1])
        lengths = self._ops.log_lengths(components, identity, _COMPONENTS[-1:], None)
        image = self._image(self._lines.smoothed(lengths, self._places))
        return image, self._opening(image, self._settings.patch_reach)

    def combine(self, *images: _Image) -> Matrix:
        """Put the kinds of evidence on one scale, and follow the strongest."""
        vectors, samples = zip(*images, strict=True)
        medians, deciles = _medians_and_deciles(_KINDS @ samples)
        scales = self._settings.weights / np.maximum(deciles - medians, _LEAST_SPREAD)
        offsets = self._settings.offsets - scales * medians
        return self._ops.soft_maximum(vectors, scales[:, None] * _KINDS, offsets)

    def _opening(self, image: _Image, reach: int) -> _Image:
        """Return the opening of an image, with its median where no line covers a pixel."""
        median, _ = _medians_and_deciles(image.sample)
        return self._image(self._lines.openings(image.values, self._places, reach, float(median)))

    def _image(self, values: Matrix) -> _Image:
        return _Image(values, self._fetch(values))

    def _sample(self, values: Matrix) -> Array:
        return self._fetch(values).astype(float)


def _medians_and_deciles(samples: Array) -> Array:
    """Return the median and the ninth decile along the last axis."""
    return np.sort(samples).T[(samples.shape[-1] - 1) * np.array([5, 9]) // 10]


def _spread_indices(count: int) -> Array:
    """Pick one index from each of `_SAMPLE` equal runs, or all indices if there are no more.

    The pick within a run is random, since a fixed stride could keep to a few columns of the image.
    """
    size = min(count, _SAMPLE)
    bounds = np.arange(size + 1) * count // size
    return np.random.default_rng(0).integers(bounds[:-1], bounds[1:])


def _whitener(sample: Array, reweightings: int) -> Array:
    """Return the weights that whiten the rows of a sample.

    They are triangular, so their first k columns whiten the first k components. Each reweighting
    limits every row's part in the covariance to that of a row of the expected length, so that
    anomalies cannot hide by widening it.
    """
    size, scratch = sample.shape[1], np.empty_like(sample)

    def whitener_of(covariance: Array) -> Array:
        return np.linalg.inv(np.linalg.cholesky(covariance + 1e-6 * np.eye(size))).T

    whitener = whitener_of(sample.T @ sample / len(sample))
    for _ in range(reweightings):
        whitened = np.matmul(sample, whitener, out=scratch)
        shares = 1 / np.maximum(np.einsum("ij,ij->i", whitened, whitened), size)
        weighted = np.multiply(sample, shares[:, None], out=scratch)
        whitener = whitener_of(weighted.T @ sample / shares.sum())
    return whitener
