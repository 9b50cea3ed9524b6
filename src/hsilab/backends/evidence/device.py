"""Scores on CUDA and OpenCL devices."""

import math
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hsilab.backends.base import Backend, Matrix
from hsilab.backends.evidence import FLOOR, MOST_COLUMNS
from hsilab.backends.runtime.device import Device, DeviceArray, groups_for
from hsilab.typing import Array

_SOURCE = Path(__file__).with_name("kernels.c")


def place_for(backend: Device, size: int) -> Backend:
    return Backend() if backend.is_serial or size > backend.resident_bytes() else backend


def join(blocks: Iterable[tuple[slice, Matrix]], count: int) -> DeviceArray:
    joined = None
    for rows, block in blocks:
        if len(block) == count:
            joined = block
            continue
        if joined is None:
            joined = block.device.empty((count, *block.shape[1:]), block.dtype)
        words = math.prod(block.shape[1:]) * block.dtype.itemsize // 4
        _launch("copy_words", len(block) * words, block, np.int64(rows.start * words), joined)
    assert joined is not None
    return joined


def sample(values: DeviceArray, rows: Array) -> Array:
    return sampler(values.device, rows)(values)


def sampler(backend: Device, rows: Array) -> Callable[[DeviceArray], Array]:
    placed = backend.put(rows.astype(np.int64))

    def fetch(values: DeviceArray) -> Array:
        width = math.prod(values.shape[1:])
        out = backend.empty((len(rows), *values.shape[1:]), np.float32)
        _launch("copy_rows", len(rows) * width, values, width, placed, out)
        return backend.get(out)

    return fetch


def log_lengths(
    values: DeviceArray, weights: Array, ends: tuple[int, ...], added: Matrix | None
) -> DeviceArray:
    device, (count, width) = values.device, values.shape
    table = np.zeros((MOST_COLUMNS, MOST_COLUMNS + 1), np.float32)
    table[:width, :width] = weights.T
    table[:, -1] = np.bincount(np.minimum(ends, width) - 1, minlength=MOST_COLUMNS)
    out = device.empty((count,), np.float32)
    addition = (False, values) if added is None else (True, added)
    _launch("log_lengths", count, values, width, device.put(table), FLOOR, *addition, out)
    return out


def soft_maximum(vectors: Sequence[Matrix], weights: Array, offsets: Array) -> DeviceArray:
    device: Device = vectors[0].device
    out = device.empty(vectors[0].shape, np.float32)
    table = device.put(np.column_stack([weights, offsets]).astype(np.float32))
    _launch("soft_maximum", len(out), *vectors, table, len(weights), out)
    return out


def _launch(name: str, threads: int, values: DeviceArray, *arguments: Any) -> None:
    launch = values.device.kernel(_SOURCE, name, MOST_COLUMNS=MOST_COLUMNS)
    launch(groups_for(threads, 256), 256, np.int64(threads), values, *arguments)
