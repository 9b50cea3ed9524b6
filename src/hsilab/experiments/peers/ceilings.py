"""How near a job comes to what the machine could do at best.

The least time is the longer of two: moving the cube once, and the multiply-adds of the method's
dense algebra. Searches, small eigenproblems and merge queues count as free.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from hsilab.algorithms import registry
from hsilab.backends import Backend
from hsilab.backends.linear import is_short
from hsilab.cube import Cube
from hsilab.experiments.measuring import stopwatch
from hsilab.jit import simd
from hsilab.jit.compiling import kernel
from hsilab.jit.simd import TILE_ROWS
from hsilab.jit.threads import even_slices, map_on_threads, thread_count
from hsilab.typing import Array

_BYTES = 2**28


@dataclass(frozen=True)
class Ceilings:
    bandwidth: float
    """Bytes a second: from the host's memory to its cores, or from pinned memory to a GPU."""
    arithmetic: float
    """Float32 multiply-adds a second. One in float64 counts as two."""
    device_bandwidth: float = 0.0
    """Bytes a second within a GPU's own memory."""


def shares(
    algorithm: Callable[..., Any],
    cube: Cube,
    params: dict[str, Any],
    backend: Backend,
    seconds: float,
    kind: str = "pageable",
) -> dict[str, Any]:
    """Return the columns that say what limits the job, and how near it comes to that limit.

    `kind` is the kind of memory that the job's cube was in.
    """
    arguments = inspect.signature(algorithm).parameters
    defaults = {name: argument.default for name, argument in arguments.items()}
    ceilings, count = measured(backend.is_gpu), int(cube.valid.sum())
    pairs = is_short(cube.data.dtype) and not backend.is_gpu
    work = multiply_adds(algorithm, int(cube.good_bands.sum()), pairs, defaults | params)
    bandwidth = ceilings.device_bandwidth if kind == "device" else ceilings.bandwidth
    least = {
        "bandwidth": count * cube.shape[2] * cube.data.dtype.itemsize / bandwidth,
        "arithmetic": count * work / ceilings.arithmetic,
    }
    return {
        "ceiling": max(least, key=least.__getitem__),
        "ceiling_share": max(least.values()) / seconds,
        "ceiling_bytes": bandwidth,
        "ceiling_multiply_adds": ceilings.arithmetic,
    }


def multiply_adds(
    algorithm: Callable[..., Any], bands: int, pairs: bool, params: dict[str, Any]
) -> float:
    """Return the cost of one pixel. With `pairs`, the moments take two 16-bit products at once."""
    n = len(params["spectra"]) if params.get("spectra") is not None else params.get("n") or 0
    declared = registry.declaration(algorithm)
    size = registry.Size(bands, n, bands**2 / (4 if pairs else 1), params)
    return float(declared.cost(size)) if declared else 0


@cache
def measured(on_gpu: bool) -> Ceilings:
    return _of_gpu() if on_gpu else _of_host()


def _best(call: Callable[[], Any]) -> float:
    return min(stopwatch.timed(call)[0] for _ in range(4))


def _of_host() -> Ceilings:
    values, rounds = np.ones(_BYTES // 8, np.int64), 2_000_000
    reading = _best(
        lambda: map_on_threads(lambda part: _total(values[part]), even_slices(len(values), 1))
    )
    tables = [simd.aligned_zeros((TILE_ROWS, 64), np.float32) for _ in range(thread_count())]
    computing = _best(lambda: map_on_threads(lambda table: _multiply_add(table, rounds), tables))
    tile = TILE_ROWS * simd.padded(1, np.float32, vectors=3)
    return Ceilings(_BYTES / reading, len(tables) * rounds * tile / computing)


def _of_gpu() -> Ceilings:
    import cupy
    import cupyx

    pinned, placed = cupyx.zeros_pinned(_BYTES, np.uint8), cupy.empty(_BYTES, np.uint8)
    square, wait = cupy.ones((8192, 8192), np.float32), cupy.cuda.Device().synchronize
    copy = cupy.empty_like(placed)
    return Ceilings(
        _BYTES / _best(lambda: (placed.set(pinned), wait())),
        len(square) ** 3 / _best(lambda: (square @ square, wait())),
        # Each of the ten copies reads and writes every byte.
        20 * _BYTES / _best(lambda: ([cupy.copyto(copy, placed) for _ in range(10)], wait())),
    )


@kernel
def _total(values: Array) -> int:
    total = 0
    for index in range(len(values)):
        total += values[index]
    return total


@kernel
def _multiply_add(table: Array, rounds: int) -> None:
    tile = zeros = simd.zero_tile(table, TILE_ROWS, 3)
    for step in range(rounds):
        tile = simd.add_outer(tile, table, step & 1, 0, simd.load(zeros[0], table, step & 1, 0))
    simd.store(tile, table, 0, 0)
