"""Which pixels of a tile are coded, and which are their neighbours.

A scene that was put on a map grid repeats up to a third of its pixels. A repeat is stored as the
distance back to the pixel that it copies.
"""

from functools import cached_property

import numpy as np

from hsilab.codec.fields import Reader, Writer, require
from hsilab.typing import Array

_HASHED_BANDS = 32


class Arrangement:
    """The coded pixels among those that `present`, a (rows, cols) array, marks.

    `distances` has an entry for each present pixel: 0 if it is coded, or else how many present
    pixels back the one that it copies lies.
    """

    def __init__(self, present: Array, distances: Array) -> None:
        self.present, self._distances = present, distances
        origins = np.arange(len(distances)) - distances
        require((distances >= 0).all() and (origins >= 0).all(), "a pixel copies no earlier one")
        while (distances[origins] > 0).any():
            origins = origins[origins]
        self.coded = np.flatnonzero(distances == 0)
        """The coded pixels' numbers among the present ones."""
        self.shown = ((distances == 0).cumsum() - 1)[origins]
        """For each present pixel, the number of the coded pixel that holds its values."""

    @cached_property
    def neighbours(self) -> Array:
        return _neighbours(self.present, self.shown, self.coded)

    def of_coded(self, rows: Array) -> Array:
        """From a row for each present pixel, return those of the coded pixels."""
        return rows if len(self.coded) == len(self.shown) else rows[self.coded]

    def of_present(self, rows: Array) -> Array:
        """From a row for each coded pixel, return one for each present pixel."""
        return rows if len(self.coded) == len(self.shown) else rows[self.shown]

    def first_rows(self, rows: int) -> "Arrangement":
        present = self.present[:rows]
        return Arrangement(present, self._distances[: np.count_nonzero(present)])

    def write(self, out: Writer) -> None:
        out.integers(self._distances)

    @staticmethod
    def read(source: Reader, present: Array) -> "Arrangement":
        return Arrangement(present, source.integers(int(present.sum())))


def without_repeats(present: Array) -> Arrangement:
    return Arrangement(present, np.zeros(np.count_nonzero(present), np.int64))


def arranged(counts: Array, present: Array, bits: float) -> Arrangement:
    """Leave out the repeated pixels, if at `bits` for each they cost more than a list of them."""
    distances, trial = _distances_to_copies(counts), Writer()
    trial.integers(distances)
    # A repeat is well predicted by its neighbours, so it would cost less than other pixels.
    is_worthwhile = np.count_nonzero(distances) * bits / 2 > 8 * len(trial.finished())
    return Arrangement(present, distances * is_worthwhile)


def _distances_to_copies(counts: Array) -> Array:
    """Return how far back the last equal row lies from each row, or 0 if there is none."""
    some = counts[:, :: 1 + counts.shape[1] // _HASHED_BANDS]
    mixers = np.random.default_rng(0).integers(2**31, size=some.shape[1], dtype=np.int32)
    hashes = np.einsum("ij,j->i", some, mixers).astype(np.int64)
    # Each key carries its row in its lower bits, because NumPy's fastest sort is unstable.
    keys = np.sort(hashes << 32 | np.arange(len(hashes)))
    order, alike = keys & 0xFFFFFFFF, np.flatnonzero(np.diff(keys >> 32) == 0)
    earlier, later = order[alike], order[alike + 1]
    distances = np.zeros(len(counts), np.int64)
    distances[later] = (later - earlier) * (counts[earlier] == counts[later]).all(axis=1)
    return distances


def _neighbours(present: Array, shown: Array, coded: Array) -> Array:
    """Return each coded pixel's left, upper, upper left and upper right neighbours.

    The first of them that is present stands in for any that is not, and failing that, the coded
    pixel before this one. The first pixel of all gets the row of zeros.
    """
    image = np.full((present.shape[0] + 1, present.shape[1] + 2), -1)
    image[1:, 1:-1][present] = shown
    shifted = image[1:, :-2], image[:-1, 1:-1], image[:-1, :-2], image[:-1, 2:]
    found = np.array([one[present][coded] for one in shifted])
    stand_in = np.roll(np.arange(len(coded) + 1), 1)[:-1]
    for one in found[::-1]:
        stand_in = np.where(one < 0, stand_in, one)
    return np.ascontiguousarray(np.where(found < 0, stand_in, found).T, np.int32)
