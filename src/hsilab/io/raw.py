"""Cubes that are stored as plain values, in one of the three interleaves."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from hsilab.errors import InputError
from hsilab.io.failures import note
from hsilab.pixels.lazy import windowed

# The axes of (rows, cols, bands) in the order in which each interleave stores them.
INTERLEAVES = {"bsq": (2, 0, 1), "bil": (0, 2, 1), "bip": (0, 1, 2)}


def mapped(
    path: Path,
    shape: tuple[int, ...],
    dtype: np.dtype,
    interleave: str,
    offset: int,
    margins: tuple[int, int] = (0, 0),
) -> Any:
    """Return the (rows, cols, bands) array in a raw file, which stays on disk.

    `margins` are the bytes to skip before and after each row of a BIL or BIP file.
    """
    rows, order = shape[0], INTERLEAVES[interleave]
    _check_size(path, shape, dtype, interleave, offset + rows * sum(margins))
    stored_shape, axes = tuple(shape[axis] for axis in order), np.argsort(order)
    if not any(margins):
        return np.memmap(path, dtype, "r", offset, stored_shape).transpose(axes)
    row_bytes = math.prod(shape[1:]) * dtype.itemsize
    frames = np.memmap(path, np.uint8, "r", offset, (rows, row_bytes + sum(margins)))
    stored = frames[:, margins[0] : margins[0] + row_bytes].view(dtype).reshape(stored_shape)
    # The copy aligns the values, whatever the margins' sizes.
    return windowed(shape, dtype, lambda rows, cols: np.array(stored.transpose(axes)[rows, cols]))


def _check_size(
    path: Path, shape: tuple[int, ...], dtype: np.dtype, interleave: str, skipped: int
) -> None:
    """Refuse a file that is too short, or whose length suggests a slip in its header."""
    size, described = path.stat().st_size, math.prod(shape) * dtype.itemsize
    if (stored := size - skipped) == described:
        return
    sizes = (
        f"{path} has {size:,} bytes, but its header describes {skipped + described:,} "
        f"({'x'.join(map(str, shape))} {dtype.name})."
    )
    if stored < described:
        raise InputError(f"{sizes} Copy it again, or correct the header.")
    counts = dict(zip(("lines", "samples", "bands"), shape, strict=True))
    if interleave != "bsq" or shape[2] == 1:
        del counts["lines"]  # Further rows would come last, and leave the others in place.
    slips = [
        f"{count * stored // described} {name}"
        for name, count in counts.items()
        if count * stored % described == 0
    ]
    slips += [f"{n} bytes a value" for n in (2, 4, 8, 16) if n * math.prod(shape) == stored]
    if slips:
        raise InputError(f"{sizes} It would fit with {' or '.join(slips)}. Correct the header.")
    note(f"{sizes} The last {stored - described:,} are taken as a trailer, and ignored.")
