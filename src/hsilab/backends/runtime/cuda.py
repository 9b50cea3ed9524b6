"""NVIDIA GPUs through CuPy, which also keeps the compiled kernels on disk."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import cupy
import numpy as np
from cupy.cuda import driver, runtime

from hsilab.backends.base import PciAddress
from hsilab.backends.runtime.device import KEPT_BYTES, Binder, Device, DeviceArray, DoesNotFitError
from hsilab.pixels import memory
from hsilab.pixels.gathering import Gathered
from hsilab.pixels.gpu_arrays import GpuArray
from hsilab.typing import Array

_COOPERATIVE_LAUNCH_TOO_LARGE = 720
_PARTS, _LEAST_PART_BYTES = 6, 2**21


def device_count() -> int:
    return int(runtime.getDeviceCount())


def open_device(index: int) -> Device:
    return CudaDevice(index)


def _is_pinned(array: Array) -> bool:
    ends = array.ctypes.data, array.ctypes.data + array.nbytes - 1
    return all(runtime.pointerGetAttributes(end).type == runtime.memoryTypeHost for end in ends)


def _rows_after(send: Callable[[], None], rows: int) -> int:
    send()
    return rows


class CudaDevice(Device):
    name = "cupy"
    is_gpu = True
    is_cooperative = True
    prelude = Path(__file__).with_name("cuda.h")

    def __init__(self, index: int) -> None:
        super().__init__()
        self._index = index
        self._properties = runtime.getDeviceProperties(index)
        self.units = self._properties["multiProcessorCount"]
        self.memory_bytes = self._properties["totalGlobalMem"]
        self.extra_bytes = self._properties["sharedMemPerBlockOptin"] - 48 * 1024
        self.capability = self._properties["major"]
        self.pci_address = PciAddress(
            *(self._properties[key] for key in ("pciDomainID", "pciBusID", "pciDeviceID"))
        )
        with cupy.cuda.Device(index):
            self._stream = cupy.cuda.Stream(non_blocking=True)
            self._upload_stream = cupy.cuda.Stream(non_blocking=True)

    @property
    def description(self) -> str:
        return str(self._properties["name"].decode())

    @contextmanager
    def active(self) -> Iterator[None]:
        with super().active(), cupy.cuda.Device(self._index), self._stream:
            yield

    def probe(self) -> None:
        with self.active():
            super().probe()

    def synchronize(self) -> None:
        self._stream.synchronize()

    def reads_in_place(self, data: Any) -> bool:
        return isinstance(data, GpuArray) and data.device == self._index

    @contextmanager
    def reading(self, data: Any) -> Iterator[None]:
        """Start after the caller's queued work, and end before the caller can change the cube."""
        if self.reads_in_place(data):
            data.precede(self._stream.ptr)
        try:
            yield
        finally:
            self._upload_stream.synchronize()
        self.synchronize()

    def as_cupy(self, matrix: DeviceArray) -> Any:
        return cupy.ndarray(matrix.shape, matrix.dtype, matrix.whole())

    def put_pixels(self, matrix: Array | Gathered) -> DeviceArray:
        """Upload a large matrix in parts, each when the first operation is ready to take it."""
        if not isinstance(matrix, np.ndarray) or matrix.nbytes < _PARTS * _LEAST_PART_BYTES:
            return self.put(matrix)
        placed = self.empty(matrix.shape, matrix.dtype)
        is_pinned = _is_pinned(matrix)
        send = self._send_pinned if is_pinned else self._buffer.send
        if is_pinned:
            self._upload_stream.wait_event(self._event())
        for part in memory.row_runs(len(matrix), 1, -(-len(matrix) // _PARTS)):
            host, target = matrix[part].reshape(-1).view(np.uint8), placed.rows(part).buffer
            placed.to_come.append(partial(_rows_after, partial(send, host, target), part.stop))
        if is_pinned:  # One part travels while the host prepares. More would hold up small uploads.
            arrived = placed.to_come[0]()
            placed.to_come[0] = lambda: arrived
        return placed

    def _send_pinned(self, host: Array, buffer: Any) -> None:
        """Upload on a stream of its own, beside the kernels that take earlier parts."""
        ends, stream = (buffer.ptr, host.ctypes.data), self._upload_stream
        runtime.memcpyAsync(*ends, len(host), runtime.memcpyDefault, stream.ptr)
        self._stream.wait_event(stream.record())

    def release_memory(self) -> None:
        pool = cupy.get_default_memory_pool()
        with cupy.cuda.Device(self._index):
            if pool.free_bytes() > KEPT_BYTES:
                pool.free_all_blocks(stream=self._stream)

    def _capacity_bytes(self) -> int:
        pool = cupy.get_default_memory_pool()
        with cupy.cuda.Device(self._index):
            capacity = runtime.memGetInfo()[0] + pool.total_bytes()
            return int(min(capacity, pool.get_limit() or capacity))  # A limit of 0 means none.

    def _used_bytes(self) -> int:
        with cupy.cuda.Device(self._index):
            return int(cupy.get_default_memory_pool().used_bytes())

    def _allocate(self, size: int) -> Any:
        return cupy.cuda.alloc(size)

    def pinned(self, size: int) -> Array:
        pointer = cupy.cuda.PinnedMemoryPointer(cupy.cuda.PinnedMemory(size), 0)
        return np.frombuffer(pointer, np.uint8, size)

    def copy_with_host(self, buffer: Any, offset: int, host: Array, upload: bool) -> None:
        ends = (buffer.ptr + offset, host.ctypes.data)
        target, source = ends if upload else ends[::-1]
        runtime.memcpyAsync(target, source, len(host), runtime.memcpyDefault, self._stream.ptr)

    def make_waiter(self) -> Callable[[], Any]:
        return self._event().synchronize

    def _completion(self) -> Callable[[], bool]:
        event = self._event()
        return lambda: event.done

    def _event(self) -> Any:
        event = cupy.cuda.Event(disable_timing=True)
        event.record(self._stream)
        return event

    def _compile(self, source: str, constants: dict[str, Any]) -> Any:
        resident = bool(constants.get("RESIDENT"))
        if resident and not self._properties["cooperativeLaunch"]:
            raise DoesNotFitError(f"{self.description} has no cooperative launch.")
        return cupy.RawModule(code=source, enable_cooperative_groups=resident)

    def _binder(self, program: Any, name: str, extra_bytes: int) -> Binder:
        function = program.get_function(name)
        function.max_dynamic_shared_size_bytes = extra_bytes
        launch = function
        if program.enable_cooperative_groups:
            launch = partial(self._launch_cooperatively, function)
        return lambda groups, threads, values: partial(
            launch, (groups,), (threads,), tuple(values), shared_mem=extra_bytes
        )

    def _launch_cooperatively(
        self, function: Any, grid: tuple[int], block: tuple[int], values: Any, shared_mem: int
    ) -> None:
        """Launch groups that all run at once, or raise `DoesNotFitError`."""
        # CuPy would shrink a grid that is too large, and so leave some of the work undone.
        per_unit = driver.occupancyMaxActiveBlocksPerMultiprocessor(
            function.kernel.ptr, block[0], shared_mem
        )
        if grid[0] > per_unit * self.units:
            raise DoesNotFitError(f"{self.description} cannot run {grid[0]} groups at once.")
        try:
            function(grid, block, values, shared_mem=shared_mem)
        except driver.CUDADriverError as error:
            # The check above can miss this, for example if MPS lends us only some of the units.
            if error.status != _COOPERATIVE_LAUNCH_TOO_LARGE:
                raise
            raise DoesNotFitError(str(error)) from error
