"""Preparing pixels for a device: on a GPU if the cube fits there, and otherwise in Numba."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from hsilab.backends.preparing.cpu import gather, scatter, screen
from hsilab.backends.runtime.device import Device, DeviceArray
from hsilab.pixels.layout import native_type
from hsilab.pixels.optimism import UnusualPixelError
from hsilab.pixels.screening import Bounds
from hsilab.typing import Array

__all__ = ["gather", "scatter", "screen", "upload"]

_SOURCE = Path(__file__).with_name("kernels.c")


def screens_late(device: Any) -> bool:
    return not device.is_serial


def checked(matrix: DeviceArray, bounds: tuple[Any, Any], at_once: bool) -> DeviceArray:
    device, whole = matrix.device, matrix.rows(slice(0, len(matrix)))
    alarm = device.put(np.zeros(1, np.int32))

    def check() -> None:
        launch = device.kernel(_SOURCE, "check", PIXEL=whole.dtype)
        launch(-(-len(whole) // 32), 256, whole, *whole.shape, *bounds, alarm)
        if device.get(alarm)[0]:
            raise UnusualPixelError

    matrix.to_come.append(check)
    if at_once:
        matrix.whole()
    return matrix


def as_stored(data: Array) -> Array:
    """Order a cube's axes as they lie in memory, which makes it C-contiguous unless it has gaps."""
    return data.transpose(np.argsort(data.strides)[::-1])


def upload(device: Device, data: Any) -> "UploadedCube | None":
    if device.reads_in_place(data):
        view = data.as_cupy().astype(native_type(data.dtype), copy=False)
        if view.data.ptr % math.gcd(16, view.shape[2] * view.itemsize):
            view = view.copy()  # Kernels read several values at once, from aligned rows.
        return UploadedCube(DeviceArray(device, view.data, view.shape, view.dtype), view)
    is_plain = isinstance(data, np.ndarray) and data.dtype == native_type(data.dtype)
    if device.is_serial or not is_plain or data.nbytes > device.scratch_bytes():
        return None
    if not (stored := as_stored(data)).flags.c_contiguous:
        return None
    last = data.shape[2] if data.flags.c_contiguous else stored.shape[2]
    return UploadedCube(device.put_pixels(stored.reshape(-1, last)), data)


class UploadedCube:
    """Implements `Uploaded` with the kernels in kernels.c."""

    def __init__(self, values: DeviceArray, cube: Any) -> None:
        """`values` lie on the device as those of `cube`, a NumPy or CuPy array, do in memory."""
        self._device, self._values = values.device, values
        self._shape, self._is_band_last = cube.shape, cube.flags.c_contiguous
        self._layout = (cube.shape[1], *(np.int64(step // cube.itemsize) for step in cube.strides))

    def screen(self, bounds: Bounds) -> Array:
        device, (rows, cols, bands) = self._device, self._shape
        states = device.empty((rows, cols), np.uint8)
        table = np.concatenate([bounds.low, bounds.high, bounds.good, [bounds.marker]])
        device.kernel(_SOURCE, "screen", PIXEL=self._values.dtype)(
            -(-rows * cols // 128), 128, self._values, *self._layout, rows * cols,
            device.put(table), bands, int(bounds.good.argmax()), bounds.has_marker, states,
        )  # fmt: skip
        return device.get(states)

    def spectra_at(self, places: Array) -> Array:
        device, bands = self._device, self._shape[2]
        out = device.empty((len(places), bands), self._values.dtype)
        if len(places):
            launch, places = (
                device.kernel(_SOURCE, "pick", PIXEL=out.dtype),
                places.astype(np.int64),
            )
            launch(len(places), 128, self._values, *self._layout, device.put(places), bands, out)
        return device.get(out)

    def matrix(self, valid: Array, good: Array) -> DeviceArray:
        device, is_whole = self._device, bool(valid.all())
        if is_whole and good.all() and self._is_band_last:
            return self._values.reshaped(valid.size, len(good))
        places = np.zeros(1, np.int64) if is_whole else np.flatnonzero(valid)
        count, bands = valid.size if is_whole else len(places), np.flatnonzero(good)
        out = device.empty((count, len(bands)), self._values.dtype)
        device.kernel(_SOURCE, "gather", PIXEL=out.dtype)(
            -(-count // 32), 256, self._values, *self._layout, device.put(places), is_whole, count,
            device.put(bands.astype(np.int32)), len(bands), out,
        )  # fmt: skip
        return out
