"""From what an algorithm returns to the named arrays that are stored and scored."""

from typing import Any

import numpy as np

from hsilab.algorithms import registry
from hsilab.cube import Cube
from hsilab.errors import InputError
from hsilab.typing import Array

REGION_COUNTS = (2, 5, 10, 20, 50, 100, 200, 500)
"""The levels at which a hierarchy is kept."""


def arrays(result: Any, function: object, cube: Cube) -> dict[str, Array]:
    """Return the arrays in the `result` that `function` gave for `cube`."""
    declared = registry.declaration(function)
    kind = declared.result if declared else _foreign_kind(result, cube.shape)
    if kind == "hierarchy":
        counts = [n for n in REGION_COUNTS if result.islands <= n <= result.leaves]
        return {"labels": np.array([result.labels(n) for n in counts], np.uint16)}
    if declared and kind == "targets":  # A pixel is scored by the target that it matches best.
        maps = np.asarray(result)
        best = np.fmax.reduce(-maps if declared.lower_is_closer else maps, axis=2)
        return {"targets": maps, "scores": best}
    if kind == "labels":
        return {"labels": _renumbered(np.asarray(result), cube)}
    if kind in ("scores", "count", "spectra", "abundances", "cube"):
        return {kind: np.asarray(result)}
    fields = numeric_fields(result if isinstance(result, dict) else vars(result))
    if "labels" in fields and fields["labels"].shape == cube.shape[:2]:
        fields["labels"] = _renumbered(fields["labels"], cube)
    return fields


def numeric_fields(fields: dict[str, Any]) -> dict[str, Array]:
    found = {key: np.asarray(value) for key, value in fields.items() if value is not None}
    return {key: array for key, array in found.items() if array.dtype != object}


def _renumbered(regions: Array, cube: Cube) -> Array:
    """Number a map's regions from 1, since scoring takes 0 to mean no data."""
    labels = np.zeros((1, *cube.shape[:2]), np.uint32)
    labels[0, cube.valid] = 1 + np.unique(regions[cube.valid], return_inverse=True)[1]
    return labels


def _foreign_kind(result: Any, shape: tuple[int, ...]) -> str:
    """Tell the kind of a user's result by its shape, as the function declares none."""
    if callable(getattr(result, "labels", None)):
        return "hierarchy"
    has_fields = isinstance(result, dict) or getattr(result, "__dict__", None)
    if has_fields and not isinstance(result, np.ndarray):
        return "fields"
    try:
        array = np.asarray(result)
    except ValueError:  # Arrays of several shapes, as in `return spectra, abundances`.
        array = np.array(None)
    if array.dtype == object:
        raise InputError(
            f"The method returned {'nothing' if result is None else f'a {type(result).__name__}'}. "
            "Return an array, or a dictionary such as {'spectra': ..., 'abundances': ...}."
        )
    if array.shape == shape[:2]:
        return "scores" if array.dtype.kind == "f" else "labels"
    if array.shape == shape:
        return "cube"
    return {0: "count", 3: "abundances"}.get(array.ndim, "spectra")
