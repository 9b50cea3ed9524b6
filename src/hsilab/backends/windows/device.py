"""Window scores on CUDA and OpenCL devices."""

from pathlib import Path

import numpy as np

from hsilab.backends.base import Backend
from hsilab.backends.runtime.device import Device, groups_for
from hsilab.backends.windows import FLOAT32_SENSITIVITY, SEGMENT, TOLERANCE, Slab, Window
from hsilab.cube import Array

_HERE = Path(__file__).parent
_MOST_IN_REGISTERS = 240


def fits_registers(backend: Backend, rank: int) -> bool:
    return backend.is_gpu and rank <= _MOST_IN_REGISTERS


def _with_short_tail(segments: Array, count: int) -> Array:
    """With the last `count` halved, so that no multiprocessor finishes long after the others."""
    if len(segments) < 4 * count:
        return segments
    tail = segments[-count:]
    left, right, middle = tail.copy(), tail.copy(), (tail[:, 1] + tail[:, 2]) // 2
    left[:, 2], right[:, 1] = middle, middle + 1
    return np.concatenate([segments[:-count], left, right[right[:, 1] <= right[:, 2]]])


def _scatter_bytes(device: Device, rank: int, dtype: np.dtype) -> int:
    """Of shared memory, where the scatter matrix outgrows the registers and fits there."""
    side = groups_for(rank, 32)
    size = side * (side + 1) // 2 * 1024 * dtype.itemsize
    return size if 2**16 < size <= device.extra_bytes else 0


def precisions(backend: Backend, rank: int) -> tuple[type, ...]:
    return (np.float32, np.float64) if fits_registers(backend, rank) else (np.float64,)


def score(slab: Slab, window: Window, prior: int) -> Array:
    device, rank = slab.white.device, slab.white.shape[1]
    in_registers, dtype = fits_registers(device, rank), slab.white.dtype
    # Shorter segments restart more often, but keep a GPU full when few pixels are pending.
    per_unit = np.count_nonzero(slab.pending) // (device.units * 8)
    segments = slab.segments(int(np.clip(per_unit, 12, 2 * SEGMENT)))
    segments = _with_short_tail(segments, device.units)
    scores = device.empty(slab.slots.shape, np.float32)
    arguments = (
        slab.white,
        *map(device.put, (slab.slots, slab.pending, segments)),
        *slab.slots.shape,
        *(window.size, window.guard, window.center, prior, dtype.type(window.ridge)),
        scores,
    )
    constants: dict[str, object] = {
        "RANK": rank,
        "TOLERANCE": TOLERANCE,
        "TENSOR": device.has_tensor_cores,
    }
    if in_registers:
        double = dtype == np.float64
        constants |= {
            "REAL": dtype,
            "DOUBLE": double,
            "ROUNDING": (not double) / FLOAT32_SENSITIVITY,
            "EXTRA_BYTES": _scatter_bytes(device, rank, dtype),
        }
        launch = device.kernel(_HERE / "in_registers.c", "score", **constants)
        launch(len(segments), 256, *arguments)
    else:
        height = 16 * groups_for(rank, 16)
        threads = min(512, 32 * groups_for(height + 1, 32)) if device.is_gpu else 4
        per_group = (2 * height + 65) * (height + 48)
        groups = max(1, device.scratch_bytes() // (8 * per_group))
        groups = min(len(segments), groups, device.units * (512 // max(threads, 64)))
        workspace = device.empty((groups, per_group), np.float64)
        launch = device.kernel(
            _HERE / "in_memory.c", "score", **constants, THREADS=threads, REGISTERS=128
        )
        launch(groups, threads, *arguments, len(segments), workspace)
    found: Array = device.get(scores)
    return found
