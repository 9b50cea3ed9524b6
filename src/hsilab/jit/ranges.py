"""Testing, inside a kernel, whether pixels lie within a range of values."""

from typing import Any

import numpy as np

from hsilab.jit.compiling import inlined
from hsilab.typing import Array

Screening = tuple[bool, int, tuple[Any, Any]]
"""Whether pixels must be screened, their number of bands, and the bounds for `are_usual`."""


@inlined
def are_usual(values: Array, bands: int, bounds: tuple[Any, Any]) -> bool:
    """Return whether consecutive pixels lie within `bounds`, and each has a positive value."""
    low, high = bounds
    is_inside = True
    for index in range(len(values)):
        is_inside &= (values[index] >= low) & (values[index] <= high)
    for start in range(0, len(values), bands):
        at, end = np.uint64(start), np.uint64(start + bands)
        while at < end and not values[at] > 0:
            at += np.uint64(1)
        is_inside &= bool(at < end)
    return is_inside


@inlined
def passes(rows: Array, screening: Screening) -> bool:
    """Return whether the rows of a contiguous matrix are usual, or need no screening."""
    is_needed, bands, bounds = screening
    return not is_needed or are_usual(rows.reshape(-1), bands, bounds)
