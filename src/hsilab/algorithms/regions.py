"""The graph of an image's regions between two levels of merging, and its split into tiles."""

from dataclasses import dataclass

import numpy as np

from hsilab.backends import graphs
from hsilab.backends.merging import Merges, Tiles
from hsilab.typing import Array


@dataclass(frozen=True)
class Regions:
    leaves: Array
    """For each region, the leaf (a starting region) whose number it carries."""
    sizes: Array
    edges: Array
    """(e, 2) int32: each pair of adjacent regions, listed once."""
    ops: graphs.Operations

    def tiled(self, tile_of: Array, keep: Array, is_sealed: bool = False) -> Tiles:
        """Split the graph into tiles, each of which is to merge down to `keep` regions.

        `tile_of` gives each region's tile, from 0, and some tiles may be empty. Sealed tiles have
        no edges to other tiles, so no region waits at a seam.
        """
        edges = self.edges[np.equal(*tile_of[self.edges.T])] if is_sealed else self.edges
        regions, edges, bounds, own = self.ops.split(tile_of, edges, len(keep))
        return Tiles(regions, self.sizes.take(regions), edges, bounds, own, keep.astype(np.int32))

    def largest_nearby(self) -> Array:
        """From each region, step to the largest neighbour while it is larger. Return the ends."""
        ranked = self.sizes.astype(np.int64) << 32 | np.arange(len(self.sizes))
        best = ranked.copy()
        np.maximum.at(best, self.edges.ravel(), ranked[self.edges[:, ::-1].ravel()])
        best &= 0xFFFFFFFF
        while not np.array_equal(best, further := best[best]):
            best = further
        return best

    def merged(self, tiles: Tiles, merges: Merges) -> tuple["Regions", Array, Array]:
        """Return the regions that remain, and the merges as pairs of leaves, with their costs."""
        done, *nodes = self.ops.outcome(tiles.bounds, tiles.own, merges.pairs)
        pairs, remaining = map(tiles.regions.take, nodes)
        owners = self.ops.owners(len(self.sizes), remaining, pairs)
        sizes = np.bincount(owners, self.sizes).astype(np.int32)
        edges = self.ops.contracted(self.edges, owners, len(sizes))
        after = Regions(self.leaves.take(remaining), sizes, edges, self.ops)
        return after, self.leaves.take(pairs), merges.costs.take(done)


def best_first_order(peaks: Array) -> Array:
    """Sort merges by their `subtree_peaks`, so that each follows those that it builds on."""
    # NumPy's fastest sort is unstable, so each key carries its index in its lower bits.
    keys = (peaks / (peaks.max(initial=0) or 1)).astype(np.float32).view(np.int32).astype(np.int64)
    keys <<= 32
    keys |= np.arange(len(keys))
    keys.sort()
    return np.bitwise_and(keys, 0xFFFFFFFF, out=keys)
