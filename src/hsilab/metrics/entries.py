"""Which entries of a result and of the truth are compared."""

import numpy as np
from numpy.typing import ArrayLike

from hsilab.cube import Cube
from hsilab.errors import InputError
from hsilab.library import as_floats
from hsilab.pixels import labelled
from hsilab.typing import Array


def paired(result: ArrayLike, truth: ArrayLike) -> tuple[Array, Array]:
    """Return the entries that count, as two float64 vectors."""
    if labelled.is_labelled(result) and labelled.is_labelled(truth):
        truth = labelled.in_order_of(result, truth)
    result, truth = values_of(result, "The result"), values_of(truth, "The truth")
    if result.shape != truth.shape:
        raise InputError(f"The result has shape {result.shape} and the truth {truth.shape}.")
    known = ~np.isnan(result) & np.isfinite(truth)
    if not known.any():
        raise InputError("No entry has a value in both the result and the truth.")
    return result[known], truth[known]


def values_of(array: ArrayLike, what: str) -> Array:
    """Return an array in float64, with NaN where it has no value."""
    values = as_floats(array, what)
    # In a map, a declared no-data value of 0 cannot be told from a true 0, so it is scored.
    if isinstance(array, Cube) and array.nodata:
        return np.where(np.asarray(array) == array.nodata, np.nan, values)
    return values
