"""Cubes that already lie on a CUDA GPU, as CuPy arrays or PyTorch tensors, and their maps.

Arrays pass between libraries through DLPack, without a copy. Asking for an array that way also
makes the asker's stream wait for the work that its owner has queued.
"""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from hsilab.errors import BackendError, InputError
from hsilab.pixels.lazy import LazyArray
from hsilab.typing import Array

_CUDA, _CUDA_MANAGED = 2, 13
"""DLPack's codes for the kinds of memory."""


def is_on_gpu(array: Any) -> bool:
    """Return whether `array` is any library's array in a CUDA GPU's memory."""
    locate = getattr(array, "__dlpack_device__", None)
    return locate is not None and locate()[0] in (_CUDA, _CUDA_MANAGED)


def on_host(array: Any) -> Any:
    """Return a NumPy copy of an array that is on a GPU, and anything else as it is."""
    return _as_cupy(array).get() if is_on_gpu(array) else array


class GpuArray(LazyArray):
    """A cube on a GPU. The `cupy` backend reads it in place, and the others download its rows."""

    def __init__(self, array: Any) -> None:
        self.array = array.detach() if hasattr(array, "detach") else array
        self.device = int(array.__dlpack_device__()[1])
        view = self.as_cupy()
        self.shape, self.dtype, self.ndim = view.shape, view.dtype, view.ndim

    def as_cupy(self) -> Any:
        """Return a CuPy view, which is ready to read on CuPy's current stream."""
        return _as_cupy(self.array)

    def precede(self, stream: int) -> None:
        """Make the stream at this address wait for the caller's current stream."""
        with _cupy().cuda.Device(self.device):
            self.array.__dlpack__(stream=stream)

    def read_rows(self, start: int, stop: int) -> Array:
        with _cupy().cuda.Device(self.device):
            return np.asarray(self.as_cupy()[start:stop].get())

    def spectra_at(self, places: Array) -> Array:
        with _cupy().cuda.Device(self.device):
            view = self.as_cupy()
            if view.flags.c_contiguous:
                return np.asarray(view.reshape(-1, self.shape[2]).take(places, axis=0).get())
            return np.asarray(view[np.divmod(places, self.shape[1])].get())


def laid_out(values: Any, valid: Array, dtype: DTypeLike, fill: float) -> Any:
    """Lay a CuPy array with a row for each valid pixel out as an image."""
    shape = valid.shape + values.shape[1:]
    if len(values) == valid.size:
        return values.astype(dtype, copy=False).reshape(shape)
    image = _cupy().full(shape, fill, dtype)
    image[_cupy().asarray(valid)] = values
    return image


def like(template: Any, values: Any) -> Any:
    """Copy a finished NumPy or CuPy array to the library and the GPU of `template`."""
    import array_api_compat

    cupy = _cupy()
    with cupy.cuda.Device(int(template.__dlpack_device__()[1])):
        # The copy lies in the caller's own memory pool, which knows the caller's streams.
        if isinstance(template, cupy.ndarray):
            copy = cupy.array(values)
        else:
            library = array_api_compat.array_namespace(template)
            copy = library.asarray(library.from_dlpack(cupy.asarray(values)), copy=True)
            cupy.from_dlpack(copy)
        cupy.cuda.get_current_stream().synchronize()  # Only now may `values` be reused.
    return copy


def _as_cupy(array: Any) -> Any:
    cupy = _cupy()
    if isinstance(array, cupy.ndarray):
        return array
    try:
        with cupy.cuda.Device(int(array.__dlpack_device__()[1])):
            return cupy.from_dlpack(array.detach() if hasattr(array, "detach") else array)
    except (TypeError, BufferError) as error:
        raise InputError(
            f"CuPy cannot read this array of {array.dtype}: {error}. Convert it to float32."
        ) from error


def _cupy() -> Any:
    try:
        import cupy
    except ImportError as error:
        raise BackendError(
            "An array on a GPU needs CuPy. Install hsilab's `cuda` extra, or pass a NumPy array."
        ) from error
    return cupy
