"""Graphs of regions in Numba."""

from typing import Any

import numpy as np

from hsilab.jit import parallel
from hsilab.jit.compiling import allocating_kernel, inlined, kernel
from hsilab.typing import Array

_LEAST_PART = 8192
"""The fewest edges that are worth a thread."""
_REMEMBERED = 4096


@allocating_kernel
def pixel_edges(valid: Array, neighbours: int) -> Array:
    rows, cols = valid.shape
    numbers, count = np.full((rows + 1, cols + 2), -1, np.int32), 0
    edges, found = np.empty((rows * cols * neighbours // 2 + 1, 2), np.int32), 0
    for row in range(rows):
        for col in range(cols):
            if valid[row, col]:
                numbers[row + 1, col + 1] = count
                for down, across in ((1, 0), (0, 1), (0, 0), (0, 2)):
                    edges[found, 0], edges[found, 1] = numbers[row + down, col + across], count
                    found += edges[found, 0] >= 0 and (neighbours == 8 or down + across == 1)
                count += 1
    return edges[:found]


def _parts(edges: Array) -> int:
    return min(parallel.workers()[1], 1 + len(edges) // _LEAST_PART)


def contracted(edges: Array, owners: Array, count: int) -> Array:
    renamed, recent = np.empty_like(edges), np.full((_parts(edges), _REMEMBERED), -1)
    spans = np.empty((len(recent), 2), np.int64)
    _rename_all(parallel.workers(), edges, owners, recent, renamed, spans)
    return _distinct(np.concatenate([renamed[start:stop] for start, stop in spans]), count)


@kernel
def _rename_all(
    workers: parallel.Workers, edges: Array, owners: Array, recent: Array, out: Array, spans: Array
) -> None:
    _rename(workers, len(spans), (edges, owners, recent, out, spans))


@parallel.loop
def _rename(
    item: int, edges: Array, owners: Array, recent: Array, out: Array, spans: Array
) -> None:
    """Write one part's edges between different owners, lower first, and leave out most repeats."""
    start, stop = parallel.even_part(len(edges), item, len(spans))
    end = start
    for edge in range(start, stop):
        a, b = owners[np.uint32(edges[edge, 0])], owners[np.uint32(edges[edge, 1])]
        low, high = np.int64(min(a, b)), np.int64(max(a, b))
        key, slot = low << 32 | high, (37 * low + high) & (_REMEMBERED - 1)
        out[end, 0], out[end, 1] = low, high
        end += (low != high) & (recent[item, slot] != key)
        recent[item, slot] = key
    spans[item, 0], spans[item, 1] = start, end


@allocating_kernel
def _distinct(edges: Array, count: int) -> Array:
    # Chain each node's edges together. Then one walk along a chain meets all of its repeats.
    heads, links = np.full(count, -1, np.int32), np.empty(len(edges), np.int32)
    for edge in range(len(edges) - 1, -1, -1):
        low = np.uint32(edges[edge, 0])
        links[edge], heads[low] = heads[low], edge
    unique, seen, found = np.empty((len(edges) + 1, 2), np.int32), np.full(count, -1, np.int32), 0
    for node in range(count):
        edge = heads[node]
        while edge >= 0:
            high = np.uint32(edges[edge, 1])
            unique[found, 0], unique[found, 1] = node, high
            found += seen[high] != node
            seen[high], edge = node, links[edge]
    return unique[:found]


@allocating_kernel
def outcome(bounds: Array, own: Array, pairs: Array) -> tuple[Array, Array, Array]:
    done, left = np.empty(len(pairs), np.intp), np.empty(len(pairs) + 1, np.intp)
    nodes, is_left = np.empty(pairs.shape, np.intp), np.ones(len(pairs), np.bool_)
    merges = count = 0
    for tile in range(len(own)):
        first = bounds[tile, 0]
        for row in range(first, first + own[tile]):
            if pairs[row, 0] < 0:
                break
            kept, absorbed = first + pairs[row, 0], first + pairs[row, 1]
            done[merges], nodes[merges, 0], nodes[merges, 1] = row, kept, absorbed
            is_left[absorbed] = False
            merges += 1
        for node in range(first, first + own[tile]):
            left[count] = node
            count += is_left[node]
    return done[:merges], nodes[:merges], left[:count]


@allocating_kernel
def owners(count: int, remaining: Array, pairs: Array) -> Array:
    found = np.empty(count, np.int32)
    for place in range(len(remaining)):
        found[remaining[place]] = place
    for merge in range(len(pairs) - 1, -1, -1):
        found[pairs[merge, 1]] = found[pairs[merge, 0]]
    return found


@allocating_kernel
def subtree_peaks(leaves: int, pairs: Array, costs: Array) -> Array:
    peaks, highest = np.empty(len(costs)), np.zeros(leaves)
    for merge in range(len(costs)):
        kept, absorbed = pairs[merge, 0], pairs[merge, 1]
        peaks[merge] = highest[kept] = max(costs[merge], highest[kept], highest[absorbed])
    return peaks


def split(tile_of: Array, edges: Array, count: int) -> tuple[Array, Array, Array, Array]:
    # Each part's row is padded, so that threads share no cache line.
    places = np.zeros((_parts(edges), count + 32), np.int32)
    return _split(parallel.workers(), tile_of, edges, count, places)


@parallel.loop
def _count_edges(item: int, tile_of: Array, edges: Array, counts: Array) -> None:
    start, stop = parallel.even_part(len(edges), item, len(counts))
    for edge in range(start, stop):
        a, b = tile_of[np.uint32(edges[edge, 0])], tile_of[np.uint32(edges[edge, 1])]
        counts[item, np.uint32(a)] += 1
        if a != b:
            counts[item, b] += 1


@parallel.loop
def _place_edges(
    item: int, tile_of: Array, edges: Array, local: Array, places: Array, ends: Array
) -> None:
    """An edge between two tiles goes to both. For now, its far end is written as -1 - region."""
    (start, stop), filled = parallel.even_part(len(edges), item, len(places)), places[item]
    for edge in range(start, stop):
        a, b = np.uint32(edges[edge, 0]), np.uint32(edges[edge, 1])
        if tile_of[a] == tile_of[b]:
            _append(ends, filled, tile_of[a], min(local[a], local[b]), max(local[a], local[b]))
        else:
            _append(ends, filled, tile_of[a], local[a], -1 - np.int64(b))
            _append(ends, filled, tile_of[b], local[b], -1 - np.int64(a))


@inlined
def _append(ends: Array, filled: Array, tile: int, near: Any, far: Any) -> None:
    at = np.uint32(filled[np.uint32(tile)])
    ends[at, 0], ends[at, 1], filled[np.uint32(tile)] = near, far, at + 1


@kernel
def _count_all(workers: parallel.Workers, tile_of: Array, edges: Array, counts: Array) -> None:
    _count_edges(workers, len(counts), (tile_of, edges, counts))


@kernel
def _place_all(
    workers: parallel.Workers,
    tile_of: Array,
    edges: Array,
    local: Array,
    places: Array,
    ends: Array,
) -> None:
    _place_edges(workers, len(places), (tile_of, edges, local, places, ends))


@allocating_kernel
def _split(
    workers: parallel.Workers, tile_of: Array, edges: Array, count: int, places: Array
) -> tuple[Array, Array, Array, Array]:
    own, local = np.zeros(count, np.int32), np.empty(len(tile_of), np.int32)
    for region in range(len(tile_of)):
        local[region] = own[tile_of[region]]
        own[tile_of[region]] += 1
    _count_all(workers, tile_of, edges, places)
    bounds, total = np.zeros((count + 1, 2), np.int32), 0
    for tile in range(count):
        for part in range(len(places)):
            places[part, tile], total = total, total + places[part, tile]
        bounds[tile + 1, 1] = total
    ends, crossing = np.empty((total, 2), np.int32), total - len(edges)
    _place_all(workers, tile_of, edges, local, places, ends)
    regions = np.empty(len(tile_of) + 2 * crossing, np.int32)
    outside_node = np.full(len(tile_of), -1, np.int32)  # A far end's latest index in `regions`.
    for tile in range(len(own)):
        first, end = bounds[tile, 0], bounds[tile, 0] + own[tile]
        for at in range(bounds[tile, 1], bounds[tile + 1, 1]):
            if ends[at, 1] < 0:
                far = -1 - ends[at, 1]
                if outside_node[far] < first:
                    outside_node[far], regions[end], end = end, far, end + 1
                ends[at, 1] = outside_node[far] - first
        bounds[tile + 1, 0] = end
    for region in range(len(tile_of)):
        regions[bounds[tile_of[region], 0] + local[region]] = region
    return regions[: bounds[-1, 0]], ends, bounds, own
