"""Mahalanobis scores of pixels against the background in a sliding window.

A pixel's *background* is the valid pixels in its window, but for those in the smaller *guard*
square around it. Their *scatter matrix* S is the sum of their outer products. It is updated as the
window slides along a *segment* of an image row, and is factorised for each pixel x. The score is
xᵀS⁻¹x times the number of pixels in the background.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from hsilab.backends.base import Backend, Matrix, implementations_of
from hsilab.typing import Array

RIDGE = 1e-11
"""This multiple of the scene's covariance is added to each window's, to make it invertible."""
TOLERANCE = 1e-3
"""A window is singular for a pixel if the ridge changes its score by more than this fraction."""
FLOAT32_SENSITIVITY = 700.0
"""The most by which a float32 score may magnify rounding errors before it needs float64.

With v = S⁻¹x, rounding S changes xᵀv by a few times ε·Σ peakᵢ·vᵢ², where ε is the type's precision
and peakᵢ is the largest value that Sᵢᵢ has had. This limits the ratio of that sum to xᵀv.
"""
SEGMENT = 64
"""The running sums start afresh after this many pixels, which limits their rounding error."""
_LONGEST_GAP = 12
"""Sliding the window across more pixels than this is slower than starting afresh."""


@dataclass(frozen=True)
class Window:
    """The sides of the window and of its guard, and whether the background's mean is subtracted."""

    size: int
    guard: int
    center: bool

    @property
    def ridge(self) -> float:
        """The ridge for the whitened scatter matrix, which is a sum rather than an average."""
        return RIDGE * self.size**2

    def start(self, position: int, extent: int) -> int:
        """Return where the window around `position` begins, once shifted to lie inside `extent`."""
        return min(max(position - self.size // 2, 0), extent - self.size)


@dataclass(frozen=True)
class Slab:
    """Some rows of an image, together with the other rows that their windows reach."""

    white: Matrix
    """(valid pixels, rank): the pixels, whitened with the statistics of the whole scene."""
    valid: Array
    pending: Array
    """(rows, cols): a mask of the pixels that still need a score."""

    @cached_property
    def slots(self) -> Array:
        """(rows, cols) int32: each pixel's *slot*, which is its row in `white` or else -1."""
        numbers = np.arange(len(self.white), dtype=np.int32)
        if len(numbers) == self.valid.size:
            return numbers.reshape(self.valid.shape)
        slots = np.full(self.valid.shape, -1, np.int32)
        slots[self.valid] = numbers
        return slots

    def segments(self, length: int = SEGMENT) -> Array:
        """Cover the pending pixels with segments of at most `length` pixels.

        Return each segment's row, first column and last column, as (n, 3) int32.
        """
        cols = self.pending.shape[1]
        length, width = -(-cols // -(-cols // length)), cols + _LONGEST_GAP + 1
        # Join the rows into one line, with long gaps between, and find its runs of pending pixels.
        line = np.pad(self.pending, ((0, 0), (1, width - cols - 1))).ravel()
        starts, stops = np.flatnonzero(line[1:] != line[:-1]).reshape(-1, 2).T
        is_apart = starts[1:] - stops[:-1] >= _LONGEST_GAP
        starts, stops = starts[np.append(True, is_apart)], stops[np.append(is_apart, True)]
        pieces = -(-(stops - starts) // length)
        steps = np.arange(pieces.sum()) - np.repeat(pieces.cumsum() - pieces, pieces)
        firsts = starts.repeat(pieces) + steps * length
        lasts = np.minimum(firsts + length, stops.repeat(pieces)) - 1
        return np.stack([firsts // width, firsts % width, lasts % width], axis=1).astype(np.int32)


class Operations(Protocol):
    def precisions(self, backend: Backend, rank: int) -> tuple[type, ...]:
        """Return the types to try for `Slab.white`, fastest first."""

    def score(self, slab: Slab, window: Window, prior: int) -> Array:
        """Return a (rows, cols) map that holds the scores of the pending pixels.

        A score is NaN if its window is singular, or needs a more precise type. Each background gets
        `prior` extra, imaginary pixels that have zero mean and unit covariance.
        """


on = implementations_of(Operations)
