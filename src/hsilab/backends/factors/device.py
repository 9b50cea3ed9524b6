"""Factorisations on CUDA and OpenCL devices."""

import math
from functools import partial
from pathlib import Path

import numpy as np

from hsilab.backends.evidence.device import sample
from hsilab.backends.factors import (
    INNER_STEPS,
    LEAST_LOGIT,
    TINY,
    UNPENALISED,
    Hinge,
    Outside,
    Streams,
    Trial,
    draw_starts,
    reference,
    share_steps,
)
from hsilab.backends.linear.device import project
from hsilab.backends.runtime.device import Device, DeviceArray, Launch, groups_for
from hsilab.backends.solvers import CONVERGED, DEPENDENT
from hsilab.pixels import memory
from hsilab.pixels.stages import tracked
from hsilab.typing import Array

_SOURCE = Path(__file__).with_name("kernels.c")
_SCALING = Path(__file__).with_name("scaling.c")
_HINGE = Path(__file__).with_name("hinge.c")
_LASSO = Path(__file__).with_name("lasso.c")
_MOST_COLUMNS = 64
"""The most sums that a thread of the kernel `weigh` keeps in its registers."""


def largest(block: DeviceArray) -> float:
    device, size = block.device, np.int64(math.prod(block.shape))
    tops = device.empty((device.units, 256), np.float64)
    device.kernel(_SCALING, "largest", PIXEL=block.dtype)(*tops.shape, block, size, tops)
    return float(device.get(tops).max())


def divided(block: DeviceArray, divisors: Array, least: float) -> DeviceArray:
    device, size = block.device, math.prod(block.shape)
    out, run = device.empty(block.shape, np.float32), np.int64(size // len(divisors))
    device.kernel(_SCALING, "divide", PIXEL=block.dtype)(
        groups_for(size, 256), 256, block, np.int64(size), device.put(divisors), run, least, out
    )
    return out


def _points(matrix: DeviceArray, axes: Array) -> tuple[DeviceArray, Array]:
    """Return the points and the axes, both padded with zeros to a multiple of four columns."""
    padded = np.pad(axes, ((0, 0), (0, -axes.shape[1] % 4)))
    return project(matrix, np.zeros(len(axes)), padded, np.float32), padded


def _split(count: int, most: int, multiple: int) -> tuple[int, int]:
    """Cut the pixels into at most `most` parts. Return their length, a `multiple`, and number."""
    span = multiple * groups_for(count, multiple * max(1, most))
    return span, groups_for(count, span)


def descend(
    backend: Device, units: DeviceArray, axes: Array, streams: Streams, n: int, rounds: int
) -> list[Trial]:
    points, trials = _points(units, axes)[0], list[Trial]()
    room = min(backend.scratch_bytes(), 2 * memory.budget())  # The host draws a quarter of it.
    for stack in memory.row_runs(len(streams), 16 * n * len(units), room):
        descent = _Descent(units, points, streams[stack], n)
        for done in tracked(range(rounds)):
            descent.advance(is_first=done == 0)
        trials += descent.trials()
    return trials


def _summing(width: int, all_bands: bool) -> dict[str, int]:
    """Return the constants with which the kernel `weigh` adds up `width` columns."""
    registers = 128 if width <= 28 else 256
    return {"ALL_BANDS": all_bands, "CHUNK": min(width, _MOST_COLUMNS), "REGISTERS": registers}


class _Descent:
    """A stack of starts, which take each step together. kernels.c explains the arrays."""

    def __init__(self, units: DeviceArray, points: DeviceArray, streams: Streams, n: int) -> None:
        device, (count, width), starts = units.device, points.shape, len(streams)
        self._device, self._units, self._points, self._rows = device, units, points, starts * n
        self._kernel = partial(
            device.kernel, _SOURCE, N=n, QUADS=width // 4, BANDS=units.shape[1],
            INNER_STEPS=INNER_STEPS, LEAST_LOGIT=LEAST_LOGIT, **_summing(width, all_bands=False),
        )  # fmt: skip
        empty, rows = partial(device.empty, dtype=np.float32), self._rows
        drawn, factors = draw_starts(streams, n, count)
        logits, self._random_logits = device.put(drawn), empty((count, rows))
        self._kernel("transpose")(
            groups_for(count * rows, 256), 256, logits, rows, count, self._random_logits
        )
        self._headings = device.put(np.zeros((width // 4, rows, 4), np.float32))
        self._shares, spectra = empty((starts, count, n)), empty((starts, n, width))
        grams, products = empty((starts, n, n)), empty((starts, n, width + n))

        def steer(parts: DeviceArray, steps: DeviceArray, after_shares: bool, last: bool) -> Launch:
            return self._kernel("steer").bind(
                starts, 256, parts, len(parts), after_shares, last, steps, (n / count) ** 0.5,
                products, spectra, self._headings, grams,
            )  # fmt: skip

        weigh, weighed = self._plan_weighing(width, all_bands=False)
        weigh()
        steer(weighed, empty((starts,)), False, True)()
        steps = device.put(share_steps(factors, device.get(spectra)).astype(np.float32))
        span, part_count = _split(count, 256, 128)
        parts = empty((part_count, *products.shape))
        # The logits of the shares take the place of the drawn ones, which have been transposed.
        self._first, self._later = (
            self._kernel("descend_shares").bind(
                part_count * starts, 128, points, count, span, starts, spectra, grams, steps,
                resumes, logits, self._shares, parts,
            )
            for resumes in (False, True)
        )  # fmt: skip
        self._on_weights = [
            steer(parts, steps, True, False),
            *[weigh, steer(weighed, steps, False, False)] * (INNER_STEPS - 1),
            weigh,
            steer(weighed, steps, False, True),
        ]

    def _plan_weighing(self, width: int, all_bands: bool) -> tuple[Launch, DeviceArray]:
        """Return the launch that weighs the points or the pixels, and the parts that it fills."""
        count, rows = len(self._points), self._rows
        per_part = groups_for(rows, 32) * groups_for(width, _MOST_COLUMNS)
        span, part_count = _split(count, 2 * self._device.units // per_part, 32)
        parts = self._device.empty((part_count, rows, width + 2), np.float32)
        launch = self._kernel("weigh", **_summing(width, all_bands)).bind(
            part_count * per_part, 256, self._points, self._units, count, span, rows,
            self._random_logits, self._headings, parts,
        )  # fmt: skip
        return launch, parts

    def advance(self, is_first: bool) -> None:
        for launch in (self._first if is_first else self._later, *self._on_weights):
            launch()
        (count, width), n = self._points.shape, self._shares.shape[2]
        per_step = n + width * (1 + groups_for(width, _MOST_COLUMNS))
        self._device.pace(INNER_STEPS * count * self._rows * per_step)

    def trials(self) -> list[Trial]:
        device, shares, bands = self._device, self._shares, self._units.shape[1]
        starts, count, n = shares.shape
        kernel = partial(self._kernel, **_summing(bands, all_bands=True))
        weigh, parts = self._plan_weighing(bands, all_bands=True)
        weigh()
        spectra = device.empty((starts, n, bands), np.float32)
        kernel("find_means")(
            groups_for(self._rows * bands, 256), 256, parts, len(parts), self._rows, spectra
        )
        span, part_count = _split(count, 256, 128)
        errors = device.empty((part_count, starts), np.float64)
        kernel("absolute_errors")(
            part_count * starts, 128, self._units, count, span, starts, shares, spectra, errors
        )

        def fetch(start: int) -> Array:
            return sample(shares, np.array([start])).reshape(count, n)

        found = zip(device.get(errors).sum(axis=0), device.get(spectra), strict=True)
        return [Trial(*pair, partial(fetch, start)) for start, pair in enumerate(found)]


def multiply(
    backend: Device,
    data: DeviceArray,
    axes: Array,
    start: tuple[Array, Array],
    penalties: tuple[float, float],
    steps: int,
) -> tuple[Array, Array]:
    (points, axes), (n, bands), (sparsity, delta) = _points(data, axes), start[1].shape, penalties
    (count, width), empty = points.shape, partial(backend.empty, dtype=np.float32)
    kernel = partial(
        backend.kernel, _SOURCE, N=n, QUADS=width // 4, BANDS=bands, UNPENALISED=UNPENALISED,
        TINY=TINY,
    )  # fmt: skip
    span, part_count = _split(count, 4 * backend.units, 128)
    shares, placed_axes = backend.put(start[0].astype(np.float32)), backend.put(axes.T)
    parts, products = empty((part_count, n, width + n)), backend.empty((n, width + n), float)
    reduced, gram = empty((n, width)), empty((n, n))
    add_products, update_shares = (
        kernel("multiply_shares").bind(
            part_count, 128, points, count, span, reduced, gram, float(sparsity), float(delta**2),
            updates, shares, parts,
        )
        for updates in (False, True)
    )  # fmt: skip
    # An update reads all the old spectra, so two arrays take turns to hold them.
    spectra = [backend.put(start[1]), backend.empty((n, bands), float)]
    plans = [
        (
            kernel("multiply_spectra").bind(
                n, 256, parts, part_count, placed_axes, old, products, new
            ),
            kernel("reduce_spectra").bind(
                n * (width + n), 32, placed_axes, new, float(delta**2), reduced, gram
            ),
            update_shares,
        )
        for old, new in (spectra, spectra[::-1])
    ]
    add_products()
    for step in tracked(range(steps)):
        for launch in plans[step % 2]:
            launch()
        backend.pace(2 * count * n * (width + n))
    return backend.get(shares), backend.get(spectra[steps % 2])


def hinge(scores: DeviceArray) -> Hinge:
    device, count, n = scores.device, len(scores), scores.shape[1] + 1
    span, part_count = _split(count, 16 * device.units // n, 128)
    totals = device.empty((n, n * n + n + 1), float)
    parts = device.empty((part_count, *totals.shape), float)
    find_parts = device.kernel(_HINGE, "facet_sums", N=n)
    add_parts = device.kernel(_HINGE, "add_parts", N=n).bind(
        groups_for(math.prod(totals.shape), 8), 256, parts, part_count, totals
    )

    def measure(unmixer: Array, width: float) -> Outside:
        placed = device.put(unmixer)
        find_parts(part_count * n, 128, scores, count, span, placed, np.float64(width), parts)
        add_parts()
        found = device.get(totals)
        # The kernel adds up points, and the unmixer turns those sums into sums of shares.
        products, pushed = found[:, : n * n].reshape(n, n, n), found[:, n * n : -1]
        return Outside(
            found[:, -1].sum(), lambda: (pushed @ unmixer.T, unmixer @ products @ unmixer.T)
        )

    return measure


def lasso(
    backend: Device, targets: DeviceArray, penalty: float, gram: Array, rank: int
) -> DeviceArray:
    (count, n), threads = targets.shape, min(128, 32 * groups_for(len(gram), 32))
    local_bytes = 28 * rank + 12 * threads + 64  # These are the kernel's SHARED arrays.
    if backend.is_serial or local_bytes > backend.local_bytes:
        solved: DeviceArray = reference.lasso(backend, targets, penalty, gram, rank)
        return solved
    launch = backend.kernel(
        _LASSO, "lasso", N=n, MOST=rank, THREADS=threads, DEPENDENT=DEPENDENT, CONVERGED=CONVERGED
    )
    groups = min(count, 8 * backend.units, 1 + backend.scratch_bytes() // (8 * (rank + 2) * n))
    inputs = targets, np.float64(penalty), backend.put(gram)
    workspace = backend.empty((groups, rank + 2, n), float), backend.empty((groups, n), np.int32)
    out = backend.empty(targets.shape, np.float32)
    for run in backend.batches(count, 4 * (rank + 2) ** 2 * n, groups):
        launch(groups, threads, *inputs, run.start, run.stop, *workspace, out)
    return out
