"""Region merging on CUDA and OpenCL devices."""

from functools import partial
from pathlib import Path

import numpy as np

from hsilab.backends.graphs.cpu import outcome
from hsilab.backends.merging import DWARFS, Criterion, Merges, Tiles
from hsilab.backends.runtime.device import DeviceArray
from hsilab.errors import InputError

_SOURCE = Path(__file__).with_name("kernels.c")
MOST_PER_TILE = 2**15
"""The most regions in a tile. Each step scans all edges, so more would take minutes."""


def grow(means: DeviceArray, tiles: Tiles, criterion: Criterion) -> tuple[Merges, DeviceArray]:
    device, bands, count = means.device, means.shape[1], len(tiles.regions)
    if tiles.own.max() > MOST_PER_TILE:
        raise InputError(
            f"Merging {tiles.own.max():,} regions in one sequence is too slow on {device.name}, "
            f"whose limit is {MOST_PER_TILE:,}. Use the numba backend, or rhseg with more levels."
        )
    wanted, lanes = 1, 1
    if device.is_gpu:  # With more tiles than units, smaller groups let more run at once.
        wanted, lanes = 512 if len(tiles.own) <= device.units else 256, 16
    constants = {
        "PIXEL": means.dtype, "BANDS": bands, "CRITERION": criterion.kind, "DWARFS": DWARFS,
        "LANES": lanes, "REGISTERS": 128,
    }  # fmt: skip
    threads = device.fit_threads(wanted, _SOURCE, "grow", "collect_means", **constants)
    kernel = partial(device.kernel, _SOURCE, **constants, THREADS=threads)
    nodes, after = device.empty((count, 5), np.int32), device.empty(means.shape, np.float64)
    pairs, costs = device.empty((count, 2), np.int32), device.empty((count,), np.float64)
    graph = map(
        device.put, (tiles.regions, tiles.sizes, tiles.edges, tiles.bounds, tiles.own, tiles.keep)
    )
    scratch = [device.empty((len(tiles.edges),), dtype) for dtype in (np.float64, np.int32)]
    floor, progress = np.float64(criterion.floor), device.empty((len(tiles.own), 3), np.int32)
    arguments = means, after, nodes, *graph, floor, *scratch, pairs, costs, progress
    # A step scans a tile's edges and finds the costs of a few. It merges or blocks one region.
    tile_work = 8 * np.diff(tiles.bounds[:, 1]).astype(float) + 32 * bands
    most_steps = max(1, 2 * int((tiles.own - tiles.keep).max()))
    for run in device.batches(most_steps, max(tile_work.sum(), device.units * tile_work.max())):
        kernel("grow")(len(tiles.own), threads, *arguments, run.start > 0, len(run))
    merges = Merges(device.get(pairs), device.get(costs))
    remaining = outcome(tiles.bounds, tiles.own, merges.pairs)[2].astype(np.int32)
    out = device.empty((len(remaining), bands), np.float64)
    kernel("collect_means")(len(out), threads, means, after, nodes, device.put(remaining), out)
    return merges, out
