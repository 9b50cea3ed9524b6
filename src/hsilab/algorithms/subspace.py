"""The pixels in their leading directions, for methods that pass over them thousands of times."""

import numpy as np

from hsilab.algorithms import checks
from hsilab.algorithms.blocks import Pixels
from hsilab.algorithms.components import eigensolver
from hsilab.algorithms.extraction import too_many
from hsilab.algorithms.moments import rank
from hsilab.backends import Backend, Matrix, evidence, linear
from hsilab.pixels import memory
from hsilab.typing import Array

SPARE_DIMENSIONS = 16


def placed(pixels: Pixels, extra_bytes: int, work: str) -> tuple[Backend, Matrix]:
    """Return the backend on which to iterate, and the (pixels, bands) matrix there.

    The work needs `extra_bytes` more for each pixel. It goes to the host if a device is too small.
    """
    backend, size = pixels.backend, pixels.count * (16 * pixels.bands + extra_bytes)
    place = evidence.on(backend).place_for(backend, size)
    if place is backend:
        return place, pixels.whole(8 * pixels.bands + extra_bytes, work)
    memory.require(size, work)
    return place, np.asarray(pixels.host_rows(slice(0, len(pixels.valid))))


def sums(place: Backend, matrix: Matrix) -> tuple[Array, Array]:
    """Return the column sums of a float32 matrix X that is on `place`, and XᵀX."""
    block = place.put(matrix) if isinstance(matrix, np.ndarray) else matrix
    return linear.on(place).sums(block, np.zeros(matrix.shape[1]))


def leading_axes(pixels: Pixels, products: Array, n: int, dimensions: int | None) -> Array:
    """Return the leading eigenvectors of XᵀX as columns. X must hold at least `n` materials."""
    wanted = (
        n + SPARE_DIMENSIONS if dimensions is None else checks.whole("dimensions", dimensions, n)
    )
    values, axes = eigensolver(pixels)(products, min(wanted, pixels.bands))
    if rank(values) < n:
        raise too_many(n, rank(values))
    return axes
