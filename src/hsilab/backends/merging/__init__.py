"""Merging adjacent regions, cheapest pair first, in tiles that run independently.

Each step takes the tile's *least* edge: edges are compared by cost, then merged size, then lower
node, then higher node. If both ends are *free*, they merge, and the lower node stands for the
union.

A tile also sees the regions just outside it. These are *blocked*, because another tile may change
them. If the least edge joins a free region to a blocked one, the free region becomes blocked too,
and waits for the next level. So a region never merges with a worse neighbour just because its best
one lies in another tile, and the tiles' borders do not show in the result.

An edge is *void*, and is ignored, if both ends are blocked. It is also void if its free end is at
least `DWARFS` times as large as its blocked end, since that merge would barely change the free one.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from hsilab.backends.base import Matrix, implementations_of
from hsilab.typing import Array

CRITERIA = ("bsmse", "euclidean", "sam", "sid")
BSMSE, EUCLIDEAN, SAM, SID = range(4)
DWARFS = 4


@dataclass(frozen=True)
class Criterion:
    """How the cost of a merge is measured. `kind` is an index into `CRITERIA`."""

    kind: int
    floor: float
    """SID takes logarithms, so it first raises every value to at least this."""

    def costs(self, a: Array, b: Array, size_a: Array, size_b: Array) -> Array:
        """Return the costs of merging regions with the means `a` and `b`, which may broadcast."""
        if self.kind == SAM:
            lengths = np.sqrt((a * a).sum(axis=-1) * (b * b).sum(axis=-1))
            return np.arccos(np.clip((a * b).sum(axis=-1) / np.maximum(lengths, 1e-300), -1, 1))
        if self.kind == SID:
            a, b = np.maximum(a, self.floor), np.maximum(b, self.floor)
            shares = a / a.sum(axis=-1, keepdims=True) - b / b.sum(axis=-1, keepdims=True)
            return np.maximum((shares * np.log(a / b)).sum(axis=-1), 0)
        difference = a - b
        weight = 1.0 * size_a * size_b / (size_a + size_b) if self.kind == BSMSE else 1
        return np.sqrt(weight * np.einsum("...i,...i->...", difference, difference))


@dataclass(frozen=True)
class Tiles:
    """A graph for each tile, whose *nodes* are its own regions and then those adjacent to them.

    The tiles follow each other in the arrays. All arrays are int32.
    """

    regions: Array
    """Each node's row in the matrix of the regions' means."""
    sizes: Array
    """Each node's number of pixels."""
    edges: Array
    """(e, 2): the two nodes of each edge, lower first, counted from their tile's first node."""
    bounds: Array
    """(tiles + 1, 2): the indices at which each tile's nodes and edges start."""
    own: Array
    """How many of each tile's nodes are its own."""
    keep: Array
    """A tile stops when its free regions, plus half of those that it blocked, are down to this."""


@dataclass(frozen=True)
class Merges:
    """Each tile's merges in order. They start at the same index as the tile's nodes."""

    pairs: Array
    """(nodes, 2) int32: the node kept and the node absorbed, or -1 after a tile's last merge."""
    costs: Array


class Operations(Protocol):
    def grow(self, means: Matrix, tiles: Tiles, criterion: Criterion) -> tuple[Merges, Matrix]:
        """Merge within each tile. Return the merges, and the float64 means of the nodes left.

        Those are the tiles' own nodes that no merge absorbed, in order.
        """


on = implementations_of(Operations)
