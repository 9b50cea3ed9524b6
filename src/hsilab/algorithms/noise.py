"""Telling signal from noise: the minimum noise fraction, and denoising."""

import numpy as np

from hsilab.algorithms import backgrounds, checks, registry
from hsilab.algorithms.blocks import Pixels, prepared
from hsilab.algorithms.components import eigensolver, scored, with_positive_peaks
from hsilab.algorithms.derived_bands import measured
from hsilab.algorithms.moments import INDEPENDENT, moments, whitening_of
from hsilab.algorithms.results import Components
from hsilab.backends import Crossover, Matrix, comparing, linear, symmetric
from hsilab.cube import CubeLike
from hsilab.errors import InputError
from hsilab.pixels.stages import stage, tracked
from hsilab.typing import Array

_FLAT_NOISE = 1.2
"""Noise counts as white if the median band's is less than this many times the 10th percentile."""


@registry.algorithm(
    "reduce",
    "components",
    "Green 1988",
    cost=lambda size: 2 * size.moments + registry.projection(size),
    gpu_from=Crossover(values=400_000),
)
def mnf(cube: CubeLike, n: int, *, backend: str = "auto", device: int = 0) -> Components:
    """Find the components with the most signal for their noise: the minimum noise fraction.

    The noise covariance Q is half the covariance of the differences between each pixel and its
    lower right neighbour, where both are valid. The components v solve Kv = λQv with vᵀQv = 1,
    for the pixels' covariance K. The score of a pixel x is vᵀ(x − m), where m is the mean. As in
    Spectral Python, both covariances are divided by one less than their counts.

    Parameters
    ----------
    cube : Cube or (rows, cols, bands) array
        It needs more pairs of valid neighbours than bands.
    n : int
        How many components to find, at most the number of independent good bands.
    backend : {"auto", "numpy", "numba", "cupy", "opencl"}
        Where to compute.
    device : int
        Which of the backend's devices to use.

    Returns
    -------
    Components
        The `scores` have noise of variance 1, so each of the `variances` λ is one more than a
        signal-to-noise ratio. The `components` are not orthonormal.

    References
    ----------
    Green, A. A., Berman, M., Switzer, P. and Craig, M. D. (1988). A transformation for ordering
    multispectral data in terms of image quality with implications for noise removal. IEEE
    Transactions on Geoscience and Remote Sensing 26(1), 65-74. doi:10.1109/36.3001

    Examples
    --------
    >>> cube = np.random.default_rng(0).normal(100, [1, 20, 1], size=(40, 40, 3))
    >>> cube[:20, :, 2] += 10  # Band 1 varies the most, but only band 2 holds an image.
    >>> int(mnf(cube, 1, backend="numpy").components.argmax())
    2
    """
    n = checks.whole("n", n, 1)
    with prepared(cube, mnf, backend, device) as pixels:
        found = moments(pixels)
        pairs, noise = _neighbour_noise(pixels)
        with stage("reduce"):
            whitening = whitening_of(noise, pixels.backend)
            if pairs <= whitening.shape[1] + 1:
                raise InputError(
                    "mnf needs more pairs of valid diagonal neighbours than bands; this cube has "
                    f"{pairs} pairs and {pixels.bands} bands. Use a larger area, or pca."
                )
            if n > whitening.shape[1]:
                raise InputError(
                    f"{n} components need as many bands with noise of their own; this cube has "
                    f"{whitening.shape[1]}. Ask for fewer, or use pca."
                )
            values, vectors = eigensolver(pixels)(whitening.T @ found.covariance @ whitening, n)
            weights = with_positive_peaks(whitening @ vectors)
        variances = values * found.count / (found.count - 1)
        # Noisy directions get weights that nearly cancel, which float32 could not sum.
        return scored(pixels, found, weights, weights, variances, exact=True)


def _neighbour_noise(pixels: Pixels) -> tuple[int, Array]:
    """Return the number of pairs of valid diagonal neighbours, and their noise covariance."""
    ops, count = comparing.on(pixels.backend), 0
    sums, products = np.zeros(pixels.bands), np.zeros((pixels.bands, pixels.bands))
    with stage("moments"):
        for run in tracked(pixels.runs):
            rows = slice(run.start, min(run.stop + 1, len(pixels.valid)))
            first, second = _diagonal_pairs(pixels.valid[rows])
            if len(first):
                more_sums, more_products = ops.difference_sums(pixels.rows(rows), first, second)
                count += len(first)
                sums += more_sums
                products += more_products
    return count, (products - np.outer(sums, sums / max(count, 1))) / (2 * max(count - 1, 1))


def _diagonal_pairs(valid: Array) -> tuple[Array, Array]:
    """Return the matrix rows of the pixels with a valid lower right neighbour, and of those."""
    if valid.all():
        places = np.arange(valid.size, dtype=np.int32).reshape(valid.shape)
        return places[:-1, :-1].ravel(), places[1:, 1:].ravel()
    places = valid.cumsum(dtype=np.int32).reshape(valid.shape) - 1
    is_pair = valid[:-1, :-1] & valid[1:, 1:]
    return places[:-1, :-1][is_pair], places[1:, 1:][is_pair]


@registry.algorithm(
    "denoise",
    "cube",
    "Gavish 2017",
    cost=lambda size: 2 * size.moments + size.bands**2 / 2,
    gpu_from=Crossover(values=400_000),
)
def denoise(
    cube: CubeLike, *, noise: str = "auto", backend: str = "auto", device: int = 0
) -> Array:
    """Remove noise that is independent from band to band. No pixel is mixed with another.

    A band's noise is the part of the differences between neighbouring pixels that the other bands
    cannot predict. Each band is divided by its noise, and each principal component of the result
    is multiplied by the gain that minimises the expected squared error,

        sqrt((λ − β − 1)² − 4β) / λ,

    where λ is its variance and β is the number of bands over that of pixels. Components with
    λ ≤ (1 + √β)², which noise alone would reach, are dropped.

    Parameters
    ----------
    cube : Cube or (rows, cols, bands) array
        It needs more valid pixels than bands.
    noise : {"auto", "bands", "white"}
        With "bands", each band has its own noise. With "white", all have the median band's, and
        whatever a band holds beyond that is kept. "auto" takes "white" if the quieter half of
        the bands have nearly the same noise, and otherwise "bands".
    backend : {"auto", "numpy", "numba", "cupy", "opencl"}
        Where to compute.
    device : int
        Which of the backend's devices to use.

    Returns
    -------
    (rows, cols, bands) float32 array
        NaN at invalid pixels and dropped bands. A material that fills only a few pixels can be
        weakened with the noise, so look for targets and anomalies in the original cube.

    References
    ----------
    Gavish, M. and Donoho, D. L. (2017). Optimal shrinkage of singular values. IEEE Transactions
    on Information Theory 63(4), 2137-2152. doi:10.1109/TIT.2017.2653801

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> clean = rng.random((40, 40, 3)) @ rng.random((3, 60))
    >>> noisy = clean + rng.normal(0, 0.1, clean.shape)
    >>> round(float(np.std(denoise(noisy, backend="numpy") - clean)), 2)
    0.02
    """
    checks.one_of("noise", noise, ("auto", "bands", "white"))
    with prepared(cube, denoise, backend, device) as pixels:
        found = moments(pixels)
        weights, patterns = _shrunken_components(pixels, noise)
        # A last score of 0, measured from an origin of -1, adds the mean back.
        weights = np.pad(weights, ((0, 0), (0, 1)))
        origin = np.append(np.zeros(len(patterns)), -1)
        patterns = pixels.all_bands(np.vstack([patterns, found.mean]))
        ops = linear.on(pixels.backend)

        def rebuild(block: Matrix) -> Matrix:
            scores = ops.project(block, found.mean, weights, np.float32, exact=False)
            return ops.project(scores, origin, patterns, np.float32, exact=False)

        with stage("reduce"):
            return pixels.map_to_image(rebuild, len(patterns))


def _shrunken_components(pixels: Pixels, noise: str) -> tuple[Array, Array]:
    """Return the weights that give a pixel's scores, and the spectrum that each score adds."""
    found = moments(pixels)
    if found.count <= 1.1 * pixels.bands + 1:
        raise InputError(
            f"denoise needs at least a tenth more valid pixels than bands; this cube has "
            f"{found.count} pixels and {pixels.bands} bands. Use a larger area or fewer bands."
        )
    # A band that was computed from others has no noise of its own, and would hide theirs.
    bands = np.isin(np.arange(pixels.bands), measured(pixels).bands) & (found.covariance.any(0))
    weights = np.zeros((pixels.bands, 0))
    if not bands.any():
        return weights, weights.T
    deviations = _band_noise(pixels, bands)
    quiet, median = np.quantile(deviations, [0.1, 0.5])
    if noise == "white" or (noise == "auto" and median < _FLAT_NOISE * quiet):
        deviations = np.full_like(deviations, median)
    with stage("reduce"):
        scaled = backgrounds.moments_at(found, bands).covariance / np.outer(deviations, deviations)
        values, vectors = eigensolver(pixels)(scaled, len(scaled))
        ratio = len(scaled) / found.count
        is_signal = values > (1 + np.sqrt(ratio)) ** 2
        values, weights = values[is_signal], np.zeros((pixels.bands, is_signal.sum()))
        weights[bands] = vectors[:, is_signal] / deviations[:, None]
        gains = np.sqrt(np.maximum((values - ratio - 1) ** 2 - 4 * ratio, 0)) / values
        # Regressing every band on the scores also rebuilds the bands that were left out.
        return weights, (gains / values)[:, None] * (weights.T @ found.covariance)


def _band_noise(pixels: Pixels, bands: Array) -> Array:
    """Return the standard deviation of the noise in these bands.

    Differences between neighbours remove most of the signal, and the other bands predict most of
    the rest. If few pixels have a valid neighbour, the pixels themselves are used.
    """
    found = moments(pixels)
    count, matrix = _neighbour_noise(pixels)
    if count < max(found.count / 4, 2 * pixels.bands):
        count, matrix = found.count, found.covariance
    scale = np.sqrt(np.diag(found.covariance)[bands])
    scaled = matrix[np.ix_(bands, bands)] / np.outer(scale, scale)
    scaled[np.diag_indices(len(scale))] += INDEPENDENT
    unexplained = 1 / np.abs(np.diag(symmetric.on(pixels.backend).inverse(scaled)))
    # A fit of many bands to few pixels leaves less than the true noise.
    deviations: Array = scale * np.sqrt(unexplained * count / (count - len(scale)))
    return deviations
