"""Topic models on CUDA and OpenCL devices."""

from collections.abc import Iterator
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from hsilab.backends.linear import is_short
from hsilab.backends.runtime.device import (
    Device,
    DeviceArray,
    DoesNotFitError,
    Launch,
    groups_for,
)
from hsilab.backends.topics import TINY
from hsilab.backends.topics.cpu_start import random_rows as random_rows
from hsilab.typing import Array

_HERE = Path(__file__).parent
_MOST_FEW, _MOST_SEVERAL = 8, 20
"""The most topics for few.c and for several.c."""
_FEW_SHAPES = [(8, 192, 168, 28), (8, 256, 255, 48), (4, 256, 255, 48), (2, 256, 255, 48)]
"""A group's teams and most threads, and a thread's registers and most entries of T, best first."""

_Plan = tuple[DeviceArray, list[list[Launch]]]
"""The parts of AᵀQ, and the launches that fill them in each of the steps that take turns."""


def _few_shape(device: Device, n: int, words: int) -> dict[str, int] | None:
    """Return the constants with which few.c fits in registers and local memory, if any do."""
    # OpenCL's compiler needs more registers than the first shape allows.
    for teams, threads, registers, most_entries in _FEW_SHAPES[device.name == "opencl" :]:
        share = max(groups_for(words, threads // teams), min(words, 4))
        threads = teams * groups_for(words, share)
        local_bytes = 4 * n * max(4, share) * (threads + teams)
        has_room = threads <= device.largest_group and local_bytes <= device.local_bytes
        if has_room and n <= _MOST_FEW and share <= 8 and n * share <= most_entries:
            return {"SHARE": share, "TEAMS": teams, "REGISTERS": registers}
    return None


class Model:
    def __init__(self, block: DeviceArray, unit: float, shares: Array, topics: Array) -> None:
        device, (self._count, words), n = block.device, block.shape, len(topics)
        self._device, self._tiles = device, groups_for(self._count, 128)
        self._pitch = pitch = 128 * self._tiles
        # A step's time goes mostly on reading X, so short integers stay short. Their unit cancels.
        stays_short = is_short(block.dtype) and not device.is_serial
        stored, factor = (np.uint16, 1.0) if stays_short else (np.float32, 1 / unit)
        self._sizes = {"COUNT": np.dtype(stored), "WORDS": words, "N": n, "TINY": TINY}
        source, constants = _HERE / "kernels.c", self._sizes | {"PIXEL": block.dtype}
        wanted = 1024 if device.is_gpu else 64
        self._threads = device.fit_threads(wanted, source, "update_topics", **constants)
        self._kernel = partial(device.kernel, source, **constants, THREADS=self._threads)
        self._data = device.empty((self._tiles, words, 128), stored)
        self._shares = device.empty((n, pitch), np.float32)
        self._topics = device.put(topics.astype(np.float32))
        fill = self._kernel("fill")
        fill(pitch // 32, 256, block, self._count, np.float64(factor), self._data)
        self._scales = device.empty((pitch,), np.float32)
        self._kernel("find_scales")(self._tiles, 128, self._data, self._scales)
        self._transpose(device.put(shares.astype(np.float32, copy=False)), False, self._shares)
        self._plans: dict[tuple[float, float], Iterator[list[Launch]]] = {}

    def advance(self, steps: int, share_threshold: float, topic_threshold: float) -> None:
        if (key := (float(share_threshold), float(topic_threshold))) not in self._plans:
            self._plans[key] = cycle(self._plan_steps(*key))
        n, words = self._topics.shape
        for launches in islice(self._plans[key], steps):
            for launch in launches:
                launch()
            self._device.pace(self._pitch * words * (n + 16))

    def _plan_steps(self, share_threshold: float, topic_threshold: float) -> list[list[Launch]]:
        """Return the launches of one step, or of two steps that take turns."""
        device, kernel, tiles = self._device, self._kernel, self._tiles
        (n, words), x, a, t = self._topics.shape, self._data, self._shares, self._topics
        rest = []
        if device.is_serial:
            parts = device.empty((min(tiles, 4 * device.units), n, words), np.float32)
            step = device.kernel(_HERE / "serial.c", "fused_step", **self._sizes)
            steps = [[step.bind(len(parts), 1, x, a, t, self._pitch, share_threshold, parts)]]
        else:
            parts, steps = self._plan_few() or self._plan_several() or self._plan_many()
            if share_threshold:
                rest = [kernel("lower_shares").bind(tiles, 128, a, self._pitch, share_threshold)]
        update = kernel("update_topics").bind(
            n, self._threads, parts, len(parts), topic_threshold, t
        )
        return [[*launches, *rest, update] for launches in steps]

    def _plan_few(self) -> _Plan | None:
        """Plan the products with few.c, unless that kernel does not fit."""
        device, (n, words) = self._device, self._topics.shape
        if not (shape := _few_shape(device, n, words)):
            return None
        try:
            step = device.kernel(_HERE / "few.c", "fused_step", **self._sizes, **shape)
        except DoesNotFitError:
            return None
        threads = shape["TEAMS"] * groups_for(words, shape["SHARE"])
        at_once = device.units * min(8, 2048 // shape["REGISTERS"] // groups_for(threads, 32))
        parts = device.empty(
            (min(at_once, self._pitch // 4 // shape["TEAMS"]), n, words), np.float32
        )
        inputs = self._data, self._shares, self._topics, self._scales, self._pitch
        return parts, [[step.bind(len(parts), threads, *inputs, back, parts)] for back in (0, 1)]

    def _plan_several(self) -> _Plan | None:
        """Do the same for several.c."""
        device, (n, words), tiles = self._device, self._topics.shape, self._tiles
        local_bytes = 16896 + 2560 * groups_for(n, 4) + 512 * n  # These are its SHARED arrays.
        if n > _MOST_SEVERAL or local_bytes > device.local_bytes:
            return None
        step = device.kernel(_HERE / "several.c", "fused_step", **self._sizes, REGISTERS=168)
        count = groups_for(tiles, groups_for(tiles, 8 * device.units))
        parts = device.empty((count, n, words), np.float32)
        inputs = self._data, self._shares, self._topics, self._scales, self._pitch
        return parts, [[step.bind(count, 128, *inputs, parts)]]

    def _plan_many(self) -> _Plan:
        """Do the same for many.c, which takes any number of topics."""
        device, tiles, pitch = self._device, self._tiles, self._pitch
        (n, words), x, a, t = self._topics.shape, self._data, self._shares, self._topics
        kernel = partial(device.kernel, _HERE / "many.c", **self._sizes, REGISTERS=168)
        per_part = groups_for(words, 64) * groups_for(n, 128)
        wanted_parts = max(1, 3 * device.units // per_part, pitch // 2**14)
        part_size = 16 * groups_for(pitch // 16, wanted_parts)
        parts = device.empty((groups_for(pitch, part_size), n, words), np.float32)
        q, scales = device.empty((words, pitch), np.float32), self._scales
        launches = [
            kernel("find_ratios").bind(tiles * groups_for(words, 64), 128, x, a, t, pitch, q),
            kernel("find_parts").bind(len(parts) * per_part, 128, q, a, pitch, part_size, parts),
            kernel("update_shares").bind(tiles * groups_for(n, 64), 128, q, a, t, scales, pitch),
        ]
        return parts, [launches]

    def likelihood(self) -> float:
        totals = self._device.empty((2, self._pitch), np.float64)
        factors = (self._data, self._shares, self._topics)
        self._kernel("likelihood")(self._tiles, 128, *factors, self._pitch, totals)
        weighted, total = self._device.get(totals).sum(axis=1)
        return float(weighted / total)

    def shares(self) -> DeviceArray:
        rows = self._device.empty((self._count, len(self._shares)), np.float32)
        self._transpose(self._shares, True, rows)
        return rows

    def _transpose(self, source: DeviceArray, to_rows: bool, target: DeviceArray) -> None:
        launch = self._kernel("transpose_shares")
        launch(self._tiles, 128, source, self._count, self._pitch, to_rows, target)

    def topics(self) -> Array:
        return self._device.get(self._topics)


start = Model
