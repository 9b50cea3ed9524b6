"""Region merging in Numba, a thread to a tile.

A region lists its neighbours with the costs from when it last changed, and the heap holds only
its least edge. Nothing is updated when a neighbour changes, for the neighbour then owns that
edge; the stale entry is noticed when it comes to the top.
"""

import heapq

import numpy as np

from hsilab.backends import simd
from hsilab.backends.merging import BSMSE, DWARFS, SAM, SID, Criterion, Merges, Tiles
from hsilab.cube import Array
from hsilab.strides import prefetch
from hsilab.threads import inlined, kernel, pieces, spread

# Columns of the table of nodes. A node's `_SLOT` is its row in the pool of changed means, or -1.
_PARENT, _SIZE, _CHANGED, _START, _LENGTH, _SLOT, _SEEN, _REGION = range(8)
_BLOCKED = -1
"""As `_PARENT`. A free node is its own parent."""

Entry = tuple[float, int, int, int]
"""Of the heap: cost, merged size, both ends, and the owner with its last change."""
_NO_EDGE = (np.inf, 2**62, 0, 0)
_CACHED = 4096
"""Regions that fit in the cache."""


def grow(means: Array, tiles: Tiles, criterion: Criterion) -> tuple[Merges, Array]:
    merges = Merges(np.full((len(tiles.regions), 2), -1, np.int32), np.zeros(len(tiles.regions)))
    rule = (criterion.kind, criterion.floor)

    def run(tile: int) -> Array:
        nodes, edges = (slice(*span) for span in tiles.bounds[tile : tile + 2].T)
        table = simd.aligned_zeros((nodes.stop - nodes.start, 8), np.int32)
        table[:, _SIZE], table[:, _REGION] = tiles.sizes[nodes], tiles.regions[nodes]
        own, ends = int(tiles.own[tile]), tiles.edges[edges]
        costs = np.empty(len(ends))
        spread(
            lambda part: _edge_costs(means, table, ends[part], rule, costs[part]),
            pieces(len(ends), 2**15),
        )
        pool = np.empty((own, means.shape[1]))  # only the slots in use are ever touched
        # Allocated by NumPy, large arrays get huge pages, which random access needs.
        lists = tuple(np.empty((2, 4 * len(ends)), dtype) for dtype in (np.int32, np.float64))
        _start_lists(table, ends, costs, own, lists[0][0], lists[1][0])
        found = merges.pairs[nodes], merges.costs[nodes]
        return _grow(means, pool, table, lists, own, int(tiles.keep[tile]), rule, *found)

    return merges, np.concatenate(spread(run, range(len(tiles.own))))


@inlined
def _cost(
    a: Array, i: int, b: Array, j: int, size_a: int, size_b: int, rule: tuple[int, float]
) -> float:
    """Between the means `a[i]` and `b[j]`."""
    kind, floor = rule
    if kind == SAM:
        dot = aa = bb = 0.0
        for band in range(a.shape[1]):
            x, y = np.float64(a[i, band]), np.float64(b[j, band])
            dot, aa, bb = dot + x * y, aa + x * x, bb + y * y
        return (
            0.0
            if dot == aa == bb != 0
            else np.arccos(min(max(dot / max(np.sqrt(aa * bb), 1e-300), -1), 1))
        )
    if kind == SID:
        sum_a = sum_b = log_a = log_b = 0.0
        for band in range(a.shape[1]):
            x, y = np.maximum(a[i, band], floor), np.maximum(b[j, band], floor)
            ratio = simd.log(x / y)
            sum_a, sum_b, log_a, log_b = sum_a + x, sum_b + y, log_a + x * ratio, log_b + y * ratio
        return max(log_a / sum_a - log_b / sum_b, 0.0)
    squares = 0.0
    for band in range(a.shape[1]):
        squares += (np.float64(a[i, band]) - np.float64(b[j, band])) ** 2
    return np.sqrt(squares * (1.0 * size_a * size_b / (size_a + size_b) if kind == BSMSE else 1))


@kernel
def _edge_costs(
    means: Array, table: Array, ends: Array, rule: tuple[int, float], costs: Array
) -> None:
    for edge in range(len(ends)):
        a, b = ends[edge, 0], ends[edge, 1]
        sizes = table[a, _SIZE], table[b, _SIZE]
        costs[edge] = _cost(means, table[a, _REGION], means, table[b, _REGION], *sizes, rule)


@kernel
def _grow(
    means: Array,
    pool: Array,
    table: Array,
    lists: tuple[Array, Array],
    own: int,
    keep: int,
    rule: tuple[int, float],
    pairs: Array,
    merge_costs: Array,
) -> Array:
    side, others, costs = 0, lists[0][0], lists[1][0]
    later = [_least_edge(table, others, costs, node) for node in range(own)]
    heap, bound = later[:0], _NO_EDGE
    spare = list(range(own - 1, -1, -1))
    end, done, halves = len(others) // 2, 0, 2 * own
    while halves > 2 * keep:
        if not heap:
            bound = _refill(heap, later)
        if not heap or heap[0][0] == np.inf:
            break
        cost, size, ends_code, owner_code = heapq.heappop(heap)
        a, b, owner = ends_code >> 32, ends_code & 0xFFFFFFFF, owner_code >> 32
        for place in range(min(len(heap), 3 if own > _CACHED else 0)):
            _look_ahead(means, pool, table, others, heap[place][2], place == 0)
        if not _is_alive(table, owner) or table[owner, _CHANGED] != owner_code & 0xFFFFFFFF:
            continue
        if _is_open(table, a, b) and table[a, _SIZE] + table[b, _SIZE] == size:
            if table[a, _PARENT] == _BLOCKED or table[b, _PARENT] == _BLOCKED:
                table[a, _PARENT] = table[b, _PARENT] = _BLOCKED
                halves -= 1
            else:
                pairs[done, 0], pairs[done, 1], merge_costs[done] = a, b, cost
                done, halves, owner = done + 1, halves - 2, a
                if end + table[a, _LENGTH] + table[b, _LENGTH] > len(others):
                    side = 1 - side
                    end = _compact(table, others, costs, lists[0][side], lists[1][side])
                    others, costs = lists[0][side], lists[1][side]
                end = _join_lists(means, pool, table, others, a, b, end, done)
                _join_means(means, pool, table, a, b, spare)
                _find_costs(means, pool, table, others, costs, a, rule)
        entry = _least_edge(table, others, costs, owner)
        if entry <= bound:
            heapq.heappush(heap, entry)
        elif entry[0] < np.inf:
            later.append(entry)
    remaining, place = np.empty((own - done, means.shape[1])), 0
    for node in range(own):
        if _is_alive(table, node):
            slot, region = table[node, _SLOT], table[node, _REGION]
            for band in range(means.shape[1]):
                remaining[place, band] = pool[slot, band] if slot >= 0 else means[region, band]
            place += 1
    return remaining


@kernel
def _refill(heap: list[Entry], later: list[Entry]) -> Entry:
    """Move the least entries to the heap, which so stays in cache; returns the bound on them."""
    bound = _NO_EDGE
    if len(later) > _CACHED:
        sample = [later[index * len(later) // 256] for index in range(256)]
        heapq.heapify(sample)
        for _ in range(max(16, 128 * _CACHED // len(later))):
            bound = heapq.heappop(sample)
    kept = 0
    for entry in later:
        if entry <= bound:
            heap.append(entry)
        else:
            later[kept], kept = entry, kept + 1
    del later[kept:]
    heapq.heapify(heap)
    return bound


@inlined
def _look_ahead(
    means: Array, pool: Array, table: Array, others: Array, ends: int, is_next: bool
) -> None:
    """Fetch what the merge of an edge near the top of the heap would wait for."""
    for node in (ends >> 32, ends & 0xFFFFFFFF):
        if is_next:
            prefetch(others, (table[node, _START],))
            _prefetch_mean(means, pool, table, node)
        else:
            prefetch(table, (node, 0))


@kernel
def _start_lists(
    table: Array, ends: Array, edge_costs: Array, own: int, others: Array, costs: Array
) -> None:
    """Every node's neighbours, with room left for lists to come. The lower end owns each edge."""
    for node in ends.ravel():
        table[node, _LENGTH] += 1
    start = 0
    for node in range(len(table)):
        table[node, _PARENT], table[node, _SLOT] = node if node < own else _BLOCKED, -1
        table[node, _START], start = start, start + table[node, _LENGTH]
        table[node, _LENGTH] = 0
    for edge in range(len(ends)):
        for side in range(2):
            node = ends[edge, side]
            at = table[node, _START] + table[node, _LENGTH]
            others[at], costs[at] = ends[edge, 1 - side], np.inf if side else edge_costs[edge]
            table[node, _LENGTH] += 1


@kernel
def _compact(table: Array, others: Array, costs: Array, new_others: Array, new_costs: Array) -> int:
    end = 0
    for node in range(len(table)):
        start, table[node, _START] = table[node, _START], end
        for at in range(start, start + table[node, _LENGTH]):
            new_others[end], new_costs[end], end = others[at], costs[at], end + 1
    return end


@inlined
def _is_alive(table: Array, node: int) -> bool:
    return table[node, _SIZE] > 0


@inlined
def _is_open(table: Array, a: int, b: int) -> bool:
    """Whether both ends exist and the edge is not void."""
    size_a, size_b = table[a, _SIZE], table[b, _SIZE]
    if table[a, _PARENT] == _BLOCKED:
        return table[b, _PARENT] == b and size_b < DWARFS * size_a
    if table[b, _PARENT] == _BLOCKED:
        return table[a, _PARENT] == a and size_a < DWARFS * size_b
    return size_a > 0 and size_b > 0


@inlined
def _least_edge(table: Array, others: Array, costs: Array, node: int) -> Entry:

    best, best_size, best_ends, changed = np.inf, 0, 0, table[node, _CHANGED]
    for at in range(table[node, _START], table[node, _START] + table[node, _LENGTH]):
        other = others[at]
        if (
            costs[at] <= best
            and costs[at] < np.inf
            and table[other, _CHANGED] <= changed
            and _is_open(table, node, other)
        ):
            size, ends = (
                table[node, _SIZE] + table[other, _SIZE],
                min(node, other) << 32 | max(node, other),
            )
            if costs[at] < best or size < best_size or (size == best_size and ends < best_ends):
                best, best_size, best_ends = costs[at], size, ends
    return best, best_size, best_ends, node << 32 | changed


@inlined
def _join_lists(
    means: Array, pool: Array, table: Array, others: Array, a: int, b: int, end: int, time: int
) -> int:
    """Give `a` a new list, at `end`, of its own and `b`'s present neighbours."""
    table[b, _PARENT], table[a, _SEEN], table[a, _CHANGED], start = a, time, time, end
    for node in (a, b):
        for at in range(table[node, _START], table[node, _START] + table[node, _LENGTH]):
            first = other = others[at]
            while table[other, _PARENT] != other and table[other, _PARENT] != _BLOCKED:
                other = table[other, _PARENT]
            if first != other:
                table[first, _PARENT] = other
            if table[other, _SEEN] != time:
                table[other, _SEEN], others[end], end = time, other, end + 1
                _prefetch_mean(means, pool, table, other)
    table[a, _START], table[a, _LENGTH], table[b, _LENGTH] = start, end - start, 0
    return end


@inlined
def _prefetch_mean(means: Array, pool: Array, table: Array, node: int) -> None:
    if table[node, _SLOT] >= 0:
        _prefetch_row(pool, table[node, _SLOT])
    else:
        _prefetch_row(means, table[node, _REGION])


@inlined
def _prefetch_row(array: Array, row: int) -> None:
    for col in range(0, min(array.shape[1], 512 // array.itemsize), 64 // array.itemsize):
        prefetch(array, (row, col))


@kernel
def _join_means(means: Array, pool: Array, table: Array, a: int, b: int, spare: list[int]) -> None:
    if table[a, _SLOT] < 0:
        table[a, _SLOT] = spare.pop()
        _mix(pool, table[a, _SLOT], means, table[a, _REGION], -1.0)
    share = table[b, _SIZE] / (table[a, _SIZE] + table[b, _SIZE])
    if table[b, _SLOT] < 0:
        _mix(pool, table[a, _SLOT], means, table[b, _REGION], share)
    else:
        _mix(pool, table[a, _SLOT], pool, table[b, _SLOT], share)
        spare.append(table[b, _SLOT])
    table[a, _SIZE], table[b, _SIZE] = table[a, _SIZE] + table[b, _SIZE], 0


@inlined
def _mix(pool: Array, slot: int, source: Array, row: int, share: float) -> None:
    """Move `pool[slot]` by `share` towards `source[row]`; for a negative share, copy that."""
    for band in range(pool.shape[1]):
        value = np.float64(source[row, band])
        pool[slot, band] = (
            value if share < 0 else pool[slot, band] + (value - pool[slot, band]) * share
        )


@inlined
def _find_costs(
    means: Array,
    pool: Array,
    table: Array,
    others: Array,
    costs: Array,
    node: int,
    rule: tuple[int, float],
) -> None:
    slot, size = table[node, _SLOT], table[node, _SIZE]
    for at in range(table[node, _START], table[node, _START] + table[node, _LENGTH]):
        other = others[at]
        if not _is_open(table, node, other):
            costs[at] = np.inf
        elif table[other, _SLOT] >= 0:
            costs[at] = _cost(
                pool, slot, pool, table[other, _SLOT], size, table[other, _SIZE], rule
            )
        else:
            costs[at] = _cost(
                pool, slot, means, table[other, _REGION], size, table[other, _SIZE], rule
            )
