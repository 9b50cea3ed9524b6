"""Graphs of regions in NumPy."""

import numpy as np

from hsilab.typing import Array


def pixel_edges(valid: Array, neighbours: int) -> Array:
    numbers = np.where(valid, valid.cumsum(dtype=np.int32).reshape(valid.shape) - 1, -1)
    around = np.pad(numbers, 1, constant_values=-1)
    earlier = around[1:-1, :-2], around[:-2, 1:-1], around[:-2, :-2], around[:-2, 2:]
    pairs = np.stack([(other[valid], numbers[valid]) for other in earlier[: neighbours // 2]])
    edges = pairs.transpose(2, 0, 1).reshape(-1, 2)
    return edges[edges[:, 0] >= 0]


def contracted(edges: Array, owners: Array, count: int) -> Array:
    low, high = np.sort(owners[edges], axis=1).T
    codes = np.unique((low.astype(np.int64) * count + high)[low != high])
    return np.stack(np.divmod(codes, count), axis=1).astype(np.int32)


def outcome(bounds: Array, own: Array, pairs: Array) -> tuple[Array, Array, Array]:
    firsts, ends = (np.repeat(at, np.diff(bounds[:, 0])) for at in bounds[:-1, 0] + [0 * own, own])
    done = np.flatnonzero(pairs[:, 0] >= 0)
    nodes, is_left = pairs[done] + firsts[done, None], np.arange(len(ends)) < ends
    is_left[nodes[:, 1]] = False
    return done, nodes, np.flatnonzero(is_left)


def owners(count: int, remaining: Array, pairs: Array) -> Array:
    found = np.empty(count, np.int32)
    found[remaining] = np.arange(len(remaining))
    for kept, absorbed in pairs[::-1].tolist():
        found[absorbed] = found[kept]
    return found


def subtree_peaks(leaves: int, pairs: Array, costs: Array) -> Array:
    peaks, highest = np.empty(len(costs)), np.zeros(leaves)
    for merge, (kept, absorbed) in enumerate(pairs.tolist()):
        peaks[merge] = highest[kept] = max(costs[merge], highest[kept], highest[absorbed])
    return peaks


def split(tile_of: Array, edges: Array, count: int) -> tuple[Array, Array, Array, Array]:
    # An edge between two tiles belongs to both.
    crossing = edges[tile_of[edges[:, 0]] != tile_of[edges[:, 1]]]
    edges = np.concatenate([edges, crossing[:, ::-1]])
    members, own_edges = _grouped(tile_of, count), _grouped(tile_of[edges[:, 0]], count)
    regions, ends, local = [], [], np.empty(len(tile_of), np.int32)
    for own, listed in zip(members, own_edges, strict=True):
        regions.append(nodes := np.append(own, np.setdiff1d(edges[listed], own)))
        local[nodes] = np.arange(len(nodes))
        ends.append(np.sort(local[edges[listed]], axis=1))
    sizes = np.array([(0, 0), *zip(map(len, regions), map(len, ends), strict=True)])
    bounds, counts = sizes.cumsum(axis=0), np.bincount(tile_of, minlength=count)
    return np.concatenate(regions), np.concatenate(ends), bounds, counts


def _grouped(labels: Array, count: int) -> list[Array]:
    """Return, for each of `count` labels, the indices at which it occurs."""
    ends = np.bincount(labels, minlength=count).cumsum()
    return np.split(np.argsort(labels, kind="stable"), ends[:-1])
