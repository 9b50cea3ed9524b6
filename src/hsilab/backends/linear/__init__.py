"""Products of a block of pixels X, which has a pixel in each row, with small matrices.

They are computed in float64. With ``exact=False``, a backend may use float32 instead if that type
can hold the block's values.
"""

from functools import lru_cache
from typing import Protocol

import numpy as np

from hsilab.backends.base import Matrix, implementations_of
from hsilab.typing import Array


class Operations(Protocol):
    def sums(self, block: Matrix, origin: Array, exact: bool = True) -> tuple[Array, Array]:
        """Return the column sums of D = X − origin, and DᵀD."""

    def project(
        self, block: Matrix, origin: Array, weights: Array, dtype: type, exact: bool = True
    ) -> Matrix:
        """Return (X − origin)·weights, as `dtype` or a more precise type."""

    def project_each(self, block: Matrix, weights: Array, kinds: Array) -> Matrix:
        """Return each row i of X times `weights[kinds[i]]`, as float32. `kinds` is int32."""

    def squared_norms(
        self, block: Matrix, origin: Array, weights: Array, dtype: type = np.float64
    ) -> Matrix:
        """Return the squared length of each row of (X − origin)·weights, typed as in `project`."""

    def squared_lengths(self, block: Matrix) -> Matrix:
        """Return the squared length of each row of X, in float64."""

    def subtract(self, values: Matrix, less: Matrix) -> Matrix:
        """Return values − less, for two float64 vectors. This may overwrite `less`."""

    def leaders(self, values: Matrix) -> tuple[Array, Array, float]:
        """Find some of a vector's largest values, always including the first maximum.

        Return their indices in increasing order, the values, and a bound that no other exceeds.
        """

    def extremes(
        self, block: Matrix, weights: Array, offsets: Array, relative: bool
    ) -> tuple[Array, Array]:
        """Return the maximum of each column of |X·weights + offsets|, and the first row with it.

        If `relative`, each row is first divided by its last entry. A row whose last entry is not
        positive counts as zero.
        """


on = implementations_of(Operations)


def is_short(dtype: np.dtype) -> bool:
    """Return whether this is an integer type of at most 16 bits, which kernels handle faster."""
    return dtype.kind in "iu" and dtype.itemsize <= 2


def are_short_integers(dtype: np.dtype, origin: Array) -> bool:
    """Return whether pixels of this type can be shifted by `origin` in 32-bit integers."""
    return is_short(dtype) and bool((origin == origin.clip(-(2**16), 2**16).round()).all())


def from_lower_triangles(parts: Array, bands: int, sums_row: int) -> tuple[Array, Array]:
    """Add up partial products into the result of `sums`.

    Each part is the lower triangle of DᵀD for some of the pixels, with padding. Its row `sums_row`
    holds their column sums.
    """
    total = parts[:, :, :bands].sum(axis=0)
    lower = total[:bands]
    return total[sums_row], np.where(_is_lower(bands), lower, lower.T)


@lru_cache(maxsize=2)
def _is_lower(size: int) -> Array:
    return np.tri(size, dtype=bool)


def depths(weights: Array) -> Array:
    """Return, for each column, the row from which it holds only zeros.

    A product can stop there, which halves the work for triangular weights. The last column always
    gets its full length, so that a NaN anywhere in a pixel shows in the pixel's product.
    """
    zeros = np.append((weights[::-1, :-1] != 0).argmax(axis=0), 0)
    return (len(weights) - zeros).astype(np.int32)
