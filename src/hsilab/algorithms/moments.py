"""A cube's first and second moments, from one pass, and the whitening that follows from them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import blas, lapack

from hsilab.algorithms.blocks import Pixels
from hsilab.backends import Backend, linear, symmetric
from hsilab.errors import InputError
from hsilab.pixels.stages import stage
from hsilab.typing import Array

INDEPENDENT = 1e-12
"""A band is independent if the others leave this share of its variance unexplained. That is more
than the rounding of float32 data and float64 sums, and less than any sensor's noise."""


@dataclass(frozen=True)
class Moments:
    count: int
    mean: Array
    covariance: Array
    """It is divided by the count, and not by one less."""

    @cached_property
    def correlation(self) -> Array:
        """The second moments XᵀX / N, with no mean removed."""
        return _add_outer(self.covariance.copy(), 1, self.mean)


def moments(pixels: Pixels) -> Moments:
    """Return the mean and covariance of the pixels. They are computed once in each call."""
    if "moments" not in pixels.memo:
        pixels.memo["moments"] = _accumulate(pixels, exact=True)
        if not np.isfinite(np.diag(pixels.memo["moments"].covariance)).all():
            raise InputError(
                "This cube's values overflow when squared. If they mark missing data, declare "
                "them as no-data."
            )
    found: Moments = pixels.memo["moments"]
    return found


def rough_moments(pixels: Pixels) -> Moments | None:
    """Return faster moments, from short float32 sums, or None if the cube does not suit them.

    Only a large float32 cube does. The error is about 1e-9 of the variances.
    """
    if pixels.dtype != np.float32 or pixels.count < 2**14 or "moments" in pixels.memo:
        return None
    found = _accumulate(pixels, exact=False)
    variances = np.diag(found.covariance)
    return found if (variances > 1e-25).all() and (variances < 1e25).all() else None


def rank(eigenvalues: Array) -> int:
    """Count the eigenvalues of a moment matrix that are larger than its rounding errors."""
    return int(np.count_nonzero(eigenvalues > INDEPENDENT / 10 * eigenvalues.max()))


def _accumulate(pixels: Pixels, exact: bool) -> Moments:
    ops = linear.on(pixels.backend)
    # Summing about typical values of the cube avoids cancellation, and keeps integer data exact.
    sample = pixels.typical()
    origin = np.sort(sample, axis=0)[len(sample) // 2]
    with stage("moments"), np.errstate(over="ignore", invalid="ignore"):
        parts = (ops.sums(block, origin, exact) for _, block in pixels.blocks())
        sums, products = next(parts)
        for more_sums, more_products in parts:
            sums += more_sums
            products += more_products
        offset = sums / pixels.count
        covariance = _add_outer(products / pixels.count, -1, offset)
    return Moments(pixels.count, origin + offset, covariance)


def _add_outer(matrix: Array, sign: int, vector: Array) -> Array:
    """Add sign·vvᵀ to the matrix, in place."""
    return np.asarray(blas.dger(sign, vector, vector, a=matrix.T, overwrite_a=True)).T


def _independent_bands(matrix: Array) -> Array:
    """Return the indices of a largest set of bands in which none is a combination of others."""
    varying = np.flatnonzero(np.diag(matrix) > 0)
    if len(varying) == 0:
        return varying
    scale = np.sqrt(np.diag(matrix)[varying])
    scaled = matrix[np.ix_(varying, varying)] / np.outer(scale, scale)
    _, order, count, _ = lapack.dpstrf(scaled, tol=INDEPENDENT)
    return np.sort(varying[order[:count] - 1])


def whitening(pixels: Pixels, center: bool) -> Array:
    """Return the whitening of the scene's covariance or, without `center`, its correlation."""
    if (key := f"whitening {center}") not in pixels.memo:
        found = moments(pixels)
        matrix = found.covariance if center else found.correlation
        pixels.memo[key] = whitening_of(matrix, pixels.backend)
    weights: Array = pixels.memo[key]
    return weights


def whitening_of(matrix: Array, backend: Backend) -> Array:
    """Return the (bands, rank) matrix W for which WᵀMW = I.

    It is upper triangular if M has full rank. Dependent bands, such as duplicates, get no weight.
    """
    ops = symmetric.on(backend)
    factor = ops.inverse_factor(matrix)
    with np.errstate(over="ignore", invalid="ignore"):
        if (np.diag(factor) ** 2 * np.diag(matrix) < 1e-3 / INDEPENDENT).all():
            return factor
    bands = _independent_bands(matrix)
    weights, kept = np.zeros((len(matrix), len(bands))), matrix[np.ix_(bands, bands)]
    if len(bands):
        weights[bands] = ops.inverse_factor(kept)
    if not np.isfinite(weights).all():  # Cholesky failed on a nearly singular matrix.
        values, vectors = ops.eigenpairs(kept, len(kept))
        weights[bands] = vectors / np.sqrt(np.maximum(values, INDEPENDENT * values[0] / 1e3))
    return weights
