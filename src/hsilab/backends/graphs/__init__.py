"""Building and updating the graph of regions between two levels of merging.

This runs on the host for every backend. Edges are an (e, 2) int32 array that holds each pair of
adjacent nodes once. `pairs` lists merges in order, each as the node kept and the node absorbed.
"""

from typing import Protocol

from hsilab.backends.base import implementations_of
from hsilab.typing import Array


class Operations(Protocol):
    def pixel_edges(self, valid: Array, neighbours: int) -> Array:
        """Return the edges from each valid pixel to its 4 or 8 `neighbours` that are valid.

        The valid pixels are numbered row by row.
        """

    def contracted(self, edges: Array, owners: Array, count: int) -> Array:
        """Return the edges that are left if each node is replaced by its owner, one of `count`."""

    def outcome(self, bounds: Array, own: Array, pairs: Array) -> tuple[Array, Array, Array]:
        """Read the `pairs` of `merging.Merges`, for tiles with these `bounds` and `own` nodes.

        Return the rows that hold a merge, those merges' nodes, and the own nodes that no merge
        absorbed. All nodes are counted from the first tile's first.
        """

    def owners(self, count: int, remaining: Array, pairs: Array) -> Array:
        """Return, for each of `count` nodes, the index in `remaining` of the node that it joined.

        A node that is itself in `remaining` gets its own index there.
        """

    def subtree_peaks(self, leaves: int, pairs: Array, costs: Array) -> Array:
        """Return, for each merge, the highest cost among it and the merges that built its nodes."""

    def split(self, tile_of: Array, edges: Array, count: int) -> tuple[Array, Array, Array, Array]:
        """Split a graph into `count` tiles, given the tile of each region.

        Return the fields `regions`, `edges`, `bounds` and `own` of `merging.Tiles`.
        """


on = implementations_of(Operations)
