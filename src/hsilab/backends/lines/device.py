"""Neighbours, openings and closings on CUDA and OpenCL devices."""

import math
from pathlib import Path

import numpy as np

from hsilab.backends.runtime.device import Device, DeviceArray, groups_for
from hsilab.typing import Array

_SOURCE = Path(__file__).with_name("kernels.c")
_SIDE = 32


def number(backend: Device, valid: Array, row_starts: Array) -> DeviceArray:
    places = backend.empty(valid.shape, np.int32)
    inputs = backend.put(valid.view(np.uint8)), backend.put(row_starts.astype(np.int32))
    backend.kernel(_SOURCE, "number")(groups_for(len(valid), 32), 32, *inputs, *valid.shape, places)
    return places


def contrasts(values: DeviceArray, places: DeviceArray) -> DeviceArray:
    return _with_contrasts(values, places, 0.0, 1.0)


def smoothed(values: DeviceArray, places: DeviceArray) -> DeviceArray:
    return _with_contrasts(values, places, 1.0, -0.5)


def _with_contrasts(values: DeviceArray, places: DeviceArray, *weights: float) -> DeviceArray:
    """Return a weighted sum of the values and their contrasts."""
    out, width = values.device.empty(values.shape, np.float32), math.prod(values.shape[1:])
    shift = 4 if width > 1 else 0
    groups = groups_for(math.prod(places.shape) << shift, 256)
    launch = values.device.kernel(_SOURCE, "contrasts")
    launch(groups, 256, values, width, shift, places, *places.shape, *weights, out)
    return out


def residuals(values: DeviceArray, places: DeviceArray, reach: int) -> DeviceArray:
    return _filtered(values, places, reach, 0.0)


def openings(values: DeviceArray, places: DeviceArray, reach: int, fill: float) -> DeviceArray:
    return _filtered(values, places, reach, float(fill))


def _filtered(values: DeviceArray, places: DeviceArray, reach: int, fill: float) -> DeviceArray:
    """Return the openings of a vector, or the residuals of a matrix."""
    device, width = values.device, math.prod(values.shape[1:])
    out = device.empty(values.shape, np.float32)
    squares = math.prod(groups_for(length, _SIDE) for length in places.shape)
    launch = device.kernel(
        _SOURCE, "filter", SIDE=_SIDE, REACH=reach, OPENINGS=len(values.shape) == 1
    )
    launch(squares * width, 256, values, width, places, *places.shape, fill, out)
    return out
