"""What becomes of the pixels that screening left in doubt, and of the bands that they lack."""

from typing import Any

import numpy as np

from hsilab.pixels import filling, layout, no_data, sampling
from hsilab.pixels.screening import BLANK, DOUBTFUL
from hsilab.typing import Array

FEW = 0.02
"""A band whose gaps cost less than this share of the pixels is always kept."""
MANY = 0.2
"""Gaps are filled where they would cost more than this share of the pixels, and only in pixels
that lack at most this share of their bands."""


class Gaps:
    """How many of the good bands each pixel of a screened cube lacks."""

    def __init__(self, data: Any, rules: no_data.Rules, states: Array, good: Array) -> None:
        self._data, self._rules, self._good = data, rules, good
        is_doubtful = states == DOUBTFUL
        self._doubtful = np.flatnonzero(is_doubtful)
        self._counts = -(states == BLANK).astype(np.int16)  # A blank pixel has the count -1.
        if len(self._doubtful):
            self._count(is_doubtful)

    def sparse_bands(self) -> Array:
        """Choose the bands that it is better to lose than the pixels which lack them."""
        good, is_partial = self._good, self._counts > 0
        sparse = np.zeros_like(good)
        share = np.count_nonzero(is_partial) / (np.count_nonzero(self._counts >= 0) or 1)
        if share <= FEW:
            return sparse
        gaps = np.isnan(self._sample(is_partial, sampling.LARGE))
        lacking = gaps.mean(axis=0) * share
        # Where all bands have gaps alike, dropping some of them cures nothing.
        worst = np.flatnonzero(lacking > min(0.5, max(FEW, 3 * np.median(lacking))))
        worst = worst[np.argsort(-lacking[worst], kind="stable")][: len(lacking) - 1]
        # Count the pixels that the loss of the first 0, 1, 2, ... of these bands would cure.
        needed = (gaps[:, worst] * np.arange(1, len(worst) + 1)).max(axis=1, initial=0)
        cured = np.bincount(needed, minlength=len(worst) + 1).cumsum() / len(gaps)
        values_kept = (1 - share + share * cured) * (len(lacking) - np.arange(len(cured)))
        sparse[np.flatnonzero(good)[worst[: values_kept.argmax()]]] = True
        return sparse

    def valid(self) -> Array:
        """Return the pixels that have no gaps, and those whose gaps will be filled."""
        whole = self._counts == 0
        if len(self._doubtful) == 0:
            return whole
        fillable = (self._counts >= 0) & (self._counts <= MANY * self._good.sum())
        are_many = np.count_nonzero(whole) < (1 - MANY) * np.count_nonzero(fillable)
        return fillable if are_many else whole

    def extremes(self, valid: Array) -> list[Array]:
        """Return rows that hold each band's extremes over the doubtful pixels that are valid."""
        batches = layout.batches(self._data, self._doubtful[valid.flat[self._doubtful]])
        cleaned = (self._rules.without_gaps(pixels, self._good) for _, pixels in batches)
        return [row for values in cleaned for row in no_data.extremes(values)]

    def filled(self, valid: Array) -> tuple[Any, int]:
        """Return the data with the gaps of the valid pixels filled, and how many pixels had any."""
        places = self._doubtful[
            valid.flat[self._doubtful] & (self._counts.flat[self._doubtful] > 0)
        ]
        if len(places) == 0:
            return self._data, 0
        sample = self._sample(valid, sampling.LARGE)
        return filling.filled(self._data, self._good, sample, places, self._values), len(places)

    def _count(self, is_doubtful: Array) -> None:
        sample = self._sample(is_doubtful, sampling.LARGE // 8)
        fill = self._rules.dark_fill(sample, len(self._doubtful) / len(sample) / is_doubtful.size)
        saturated = np.zeros_like(is_doubtful)
        for batch, pixels in layout.batches(self._data, self._doubtful):
            values = self._values(pixels)
            counts = np.isnan(values).sum(axis=1)
            self._counts.flat[batch] = np.where(fill.is_blank(values), -1, counts)
            saturated.flat[batch] = self._rules.is_saturated(values)
        edges = saturated[0], saturated[-1], saturated[:, 0], saturated[:, -1]
        if any(len(edge) > 4 and edge.mean() > 0.75 for edge in edges):
            self._counts[saturated] = -1  # Saturated pixels that line an edge are a fill.

    def _values(self, pixels: Array) -> Array:
        """Return the good bands of some pixels, with NaN for their gaps."""
        return self._rules.without_gaps(pixels, self._good).compress(self._good, axis=1)

    def _sample(self, among: Array, size: int) -> Array:
        pixels = layout.spectra_at(self._data, sampling.places_among(among, size))
        return self._values(pixels).astype(float)
