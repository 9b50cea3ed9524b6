"""The lists of numbers that a tile is made of.

Small lists are deflated together. Words that are already entropy-coded follow them as they are.
"""

import zlib
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from hsilab.typing import Array

_RAW_DEFLATE = -15
_ALL_ALIKE = 16
"""Added to a list's width in bytes if its numbers are equal, and only one is stored."""
_OWN_BLOCK = 2000
"""A list of this many bytes is worth a code table of its own."""


def bits_of(values: Array) -> Array:
    """View values as integers of the same size, which tell apart even NaNs and signed zeros."""
    return values.view(f"i{values.itemsize}")


def require(condition: Any, complaint: str) -> None:
    """Refuse stored data that breaks a rule of the format."""
    if not condition:
        raise ValueError(complaint)


class Writer:
    """Collects fields, which a `Reader` returns in the same order."""

    def __init__(self) -> None:
        self._fields: list[bytes] = []
        self._words: list[bytes] = []

    def integers(self, values: ArrayLike) -> None:
        signed = np.asarray(values, np.int64).ravel()
        folded = ((signed << 1) ^ (signed >> 63)).astype("<u8")
        width = (int(folded.max(initial=0)).bit_length() + 7) // 8
        if len(folded) > 1 and (folded == folded[0]).all():
            self._fields.append(bytes([_ALL_ALIKE + width]) + folded[:1].tobytes()[:width])
            return
        # The lowest bytes of all numbers come first, then the next, as like bytes deflate better.
        planes = folded.view(np.uint8).reshape(-1, 8)[:, :width].T
        self._fields += [bytes([width]), *(plane.tobytes() for plane in planes)]

    def values(self, values: Array) -> None:
        """Write numbers of any type, bit for bit."""
        self.integers(bits_of(values))

    def places(self, places: Array) -> None:
        """Write rising places, as their number and the distances between them."""
        self.integers(len(places))
        self.integers(np.diff(places, prepend=0))

    def words(self, words: Array) -> None:
        self.integers(len(words))
        self._words.append(words.astype("<u4").tobytes())

    def finished(self) -> bytes:
        deflater, parts = zlib.compressobj(wbits=_RAW_DEFLATE), []
        for field in self._fields:
            if len(field) < _OWN_BLOCK:
                parts.append(deflater.compress(field))
            else:
                parts += [deflater.flush(zlib.Z_BLOCK), deflater.compress(field)]
                parts.append(deflater.flush(zlib.Z_BLOCK))
        return b"".join([*parts, deflater.flush(), *self._words])


class Reader:
    """Reads the fields of a tile of `size` values. No field may be much longer than that."""

    def __init__(self, data: bytes, size: int) -> None:
        self._most, self._at, self._word_at = 2 * size + 4096, 0, 0
        inflater = zlib.decompressobj(_RAW_DEFLATE)
        self._fields = inflater.decompress(data, 32 * self._most)
        require(inflater.eof, "its fields do not end")
        self._words = inflater.unused_data

    def integers(self, count: int) -> Array:
        require(0 <= count <= self._most, "a list is longer than the tile")
        are_alike, width = divmod(self._fields[self._at], _ALL_ALIKE)
        stored = 1 if are_alike else count
        planes = np.frombuffer(self._fields, np.uint8, stored * width, self._at + 1)
        self._at += 1 + stored * width
        folded = np.zeros(count, "<u8")
        folded.view(np.uint8).reshape(count, 8)[:, :width] = planes.reshape(width, stored).T
        return (folded >> 1).astype(np.int64) ^ -(folded & 1).astype(np.int64)

    def integer(self) -> int:
        return int(self.integers(1)[0])

    def values(self, count: int, dtype: DTypeLike) -> Array:
        return self.integers(count).astype(f"i{np.dtype(dtype).itemsize}").view(dtype)

    def places(self) -> Array:
        return self.integers(self.integer()).cumsum()

    def marks(self, size: int) -> Array:
        """Read places, as an array that is True at them."""
        is_marked = np.zeros(size, bool)
        is_marked[self.places()] = True
        return is_marked

    def words(self) -> Array:
        count = self.integer()
        require(count >= 0, "a length is negative")
        words = np.frombuffer(self._words, "<u4", count, self._word_at)
        self._word_at += 4 * count
        return words.astype(np.uint32)
