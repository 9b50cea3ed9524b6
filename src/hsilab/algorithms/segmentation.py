"""Hierarchical segmentation: exact (HSEG) and recursive (RHSEG)."""

import math

import numpy as np
from numpy.typing import ArrayLike

from hsilab.algorithms import checks, clustering, islands, regions, registry
from hsilab.algorithms.blocks import Pixels, prepared
from hsilab.algorithms.hierarchy import Hierarchy
from hsilab.algorithms.regions import Regions
from hsilab.backends import Crossover, Matrix, graphs, linear, merging
from hsilab.cube import Cube, CubeLike, as_cube
from hsilab.errors import InputError
from hsilab.pixels.gpu_arrays import on_host
from hsilab.pixels.stages import stage, tracked
from hsilab.typing import Array

_FIRST_TILE_PIXELS = 1024
_STALLED = 2
"""A level has stalled if it leaves this many times as many regions as it should."""
_MOST_PIXELS = 2**27 - 1
"""A tile lists up to 16 neighbours for each pixel, and indexes that list with 32-bit integers."""


@registry.algorithm("segment", "hierarchy", "Tilton 1998", cost=lambda size: 0, gpu_from=None)
def hseg(
    cube: CubeLike,
    weight: float = 0.0,
    *,
    criterion: str = "bsmse",
    neighbours: int = 8,
    initial: ArrayLike | None = None,
    backend: str = "auto",
    device: int = 0,
) -> Hierarchy:
    """Segment a cube by merging the two most alike adjacent regions, again and again.

    Every pixel starts as a region. By default, merging regions of nᵢ and nⱼ pixels with the mean
    spectra μᵢ and μⱼ costs sqrt(nᵢnⱼ / (nᵢ + nⱼ))·‖μᵢ − μⱼ‖, the square root of Ward's criterion.
    Of merges that cost the same, the one that makes the smaller region comes first.

    Parameters
    ----------
    cube : Cube or (rows, cols, bands) array
        It may have up to 134,217,727 pixels, or 32,768 on `cupy` and `opencl`.
    weight : float
        The spectral clustering weight, from 0 to 1. Once 1,024 regions remain, each merge of cost
        t is followed by the merges of non-adjacent regions that cost less than weight·t.
    criterion : {"bsmse", "euclidean", "sam", "sid"}
        The cost of a merge: the formula above, or the two means' Euclidean distance, spectral
        angle or spectral information divergence.
    neighbours : {4, 8}
        How many pixels are adjacent to a pixel.
    initial : (rows, cols) array of whole numbers, optional
        Labels of the regions to start from. A pixel labelled 0 starts alone.
    backend : {"auto", "numpy", "numba", "cupy", "opencl"}
        Where to compute.
    device : int
        Which of the backend's devices to use.

    Returns
    -------
    Hierarchy
        Its `labels(n)` gives the segmentation into any number of regions.

    Notes
    -----
    Islands of valid pixels that no-data separates never merge. A speck is the exception: an
    island of at most 64 pixels, and at most a hundredth of the largest island. It takes no part
    in the merging, and each of its pixels gets the label of the nearest pixel that does.

    References
    ----------
    Tilton, J. C. (1998). Image segmentation by region growing and spectral clustering with a
    natural convergence criterion. Proceedings of IGARSS 98, volume 4, 1766-1768.

    Beaulieu, J.-M. and Goldberg, M. (1989). Hierarchy in picture segmentation: a stepwise
    optimization approach. IEEE Transactions on Pattern Analysis and Machine Intelligence 11(2),
    150-163.

    Examples
    --------
    >>> cube = np.ones((2, 4, 3))
    >>> cube[:, 3] = [5, 6, 7]
    >>> hseg(cube, backend="numpy").labels(2).tolist()
    [[1, 1, 1, 2], [1, 1, 1, 2]]
    """
    cube = _within_limit(cube, _MOST_PIXELS, "hseg")
    with prepared(cube, hseg, backend, device) as pixels:
        return _segment(pixels, weight, criterion, neighbours, initial, levels=1)


@registry.algorithm(
    "segment",
    "hierarchy",
    "Tilton 2000",
    cost=lambda size: 0,
    gpu_from=Crossover(pixels=5000, nanoseconds=8),
)
def rhseg(
    cube: CubeLike,
    weight: float = 0.0,
    *,
    criterion: str = "bsmse",
    neighbours: int = 8,
    initial: ArrayLike | None = None,
    levels: int | None = None,
    backend: str = "auto",
    device: int = 0,
) -> Hierarchy:
    """Segment a cube by running `hseg` in tiles, in parallel, which approximates its result.

    A merge costs the same as in `hseg`: by default sqrt(nᵢnⱼ / (nᵢ + nⱼ))·‖μᵢ − μⱼ‖. The tiles'
    sides double at each level, and the last level is the whole image. At each earlier level, a
    tile is merged down to a quarter as many regions as a first-level tile has pixels, but to no
    fewer than 256 (64 at the first level). A region that would merge across a seam between tiles
    waits for a later level, whose seams lie elsewhere.

    Parameters
    ----------
    cube : Cube or (rows, cols, bands) array
        It may have up to 268,435,454 pixels. With one level, the limits are those of `hseg`.
    weight, criterion, neighbours, initial
        As for `hseg`.
    levels : int, optional
        From 1, which gives `hseg`, to 16. By default there are enough levels for the first tiles
        to have at most about 1,024 pixels.
    backend : {"auto", "numpy", "numba", "cupy", "opencl"}
        Where to compute.
    device : int
        Which of the backend's devices to use.

    Returns
    -------
    Hierarchy
        As for `hseg`.

    Notes
    -----
    On noise, most regions can end up waiting. A level after the first that leaves over twice the
    regions that it should is therefore run again, and this time no region waits at a seam.

    References
    ----------
    Tilton, J. C. (2000). Method for recursive hierarchical segmentation by region growing and
    spectral clustering with a natural convergence criterion. NASA Case No. GSC 14,328-1.

    Examples
    --------
    >>> cube = np.ones((2, 4, 3))
    >>> cube[:, 3] = [5, 6, 7]
    >>> rhseg(cube, levels=2, backend="numpy").labels(2).tolist()
    [[1, 1, 1, 2], [1, 1, 1, 2]]
    """
    cube = _within_limit(cube, _MOST_PIXELS * (1 if levels == 1 else 2), "rhseg")
    with prepared(cube, rhseg, backend, device) as pixels:
        levels = default_levels(pixels.valid.shape) if levels is None else levels
        levels = checks.whole("levels", levels, 1, 16)
        return _segment(pixels, weight, criterion, neighbours, initial, levels)


def _within_limit(cube: CubeLike, most: int, name: str) -> Cube:
    cube = as_cube(cube)
    if (count := cube.shape[0] * cube.shape[1]) > most:
        raise InputError(
            f"{name} takes up to {most:,} pixels, and this cube has {count:,}. Crop or split it."
        )
    return cube


def _segment(
    pixels: Pixels,
    weight: float,
    name: str,
    neighbours: int,
    initial: ArrayLike | None,
    levels: int,
) -> Hierarchy:
    weight = checks.real("weight", weight, 0, 1)
    checks.one_of("criterion", name, merging.CRITERIA)
    checks.one_of("neighbours", neighbours, (4, 8))
    backend, shape = pixels.backend, pixels.valid.shape
    if (specks := islands.specks(pixels.valid, neighbours)).any():
        pixels = pixels.without(specks)
    with stage("graph"):
        means = pixels.whole(5 * pixels.bands + 400, "Segmentation")
        criterion = _criterion(pixels, means, name)
        leaf_of, current, means = _leaves(pixels, means, int(neighbours), initial)
        count = len(current.sizes)
        firsts = slice(None) if initial is None else np.unique(leaf_of, return_index=True)[1]
        places = np.flatnonzero(pixels.valid)[firsts]
    first_tile = pixels.valid.size // 4 ** (levels - 1)
    found: list[list[Array]] = []

    def merge(tile_of: Array, keep: Array, is_sealed: bool = False) -> None:
        nonlocal current, means
        with stage("graph"):
            tiles = current.tiled(tile_of, keep, is_sealed)
        with stage("merge"):
            merges, means = merging.on(backend).grow(means, tiles, criterion)
        with stage("graph"):
            current, *merged = current.merged(tiles, merges)
        found.append(merged)

    for depth in tracked(range(levels - 1, 0, -1)):
        quota = max(first_tile, _FIRST_TILE_PIXELS // (1 if found else 4)) // 4
        with stage("graph"):
            tile_of, fullness = _tiling(places.take(current.leaves), shape, depth)
        merge(tile_of, np.ceil(quota * fullness))
        # On noise, one region can grow around all the others, which then all wait for it at a
        # seam. Left to the last level, they would take a time that grows as their number squared.
        if len(found) > 1 and len(current.sizes) > _STALLED * quota * fullness.sum():
            tile_of = _tiling(places.take(current.leaves), shape, depth)[0]
            merge(tile_of[current.largest_nearby()], np.ceil(quota * fullness), is_sealed=True)
    merge(np.zeros_like(current.sizes), np.array([clustering.MOST_REGIONS if weight else 1]))
    pairs, costs = map(np.concatenate, zip(*found, strict=True))
    if levels > 1:  # Interleave the tiles' merges as if the cheapest had always come first.
        order = regions.best_first_order(current.ops.subtree_peaks(count, pairs, costs))
        pairs, costs = pairs.take(order, 0), costs.take(order)
    if weight and len(current.edges):
        with stage("cluster"):
            means = backend.get(means)
            more_pairs, more_costs = clustering.cluster(current, means, criterion, weight)
        pairs, costs = np.concatenate([pairs, more_pairs]), np.concatenate([costs, more_costs])
    start = pixels.image(leaf_of, np.int32, -1)
    if specks.any():
        start[specks] = start[islands.nearest(pixels.valid, specks)]
    return Hierarchy(start, pairs, costs, int(neighbours))


def _criterion(pixels: Pixels, matrix: Matrix, name: str) -> merging.Criterion:
    floor = 0.0
    if name == "sid":
        lengths = pixels.backend.get(linear.on(pixels.backend).squared_lengths(matrix))
        floor = 1e-6 * float(np.sqrt(lengths.mean() / pixels.bands))
    return merging.Criterion(merging.CRITERIA.index(name), floor)


def _leaves(
    pixels: Pixels, matrix: Matrix, neighbours: int, initial: ArrayLike | None
) -> tuple[Array, Regions, Matrix]:
    """Return each pixel's leaf, the graph of the leaves, and their mean spectra.

    The leaves are the regions that merging starts from, numbered in order of first appearance.
    """
    ops, own = graphs.on(pixels.backend), np.arange(pixels.count, dtype=np.int32)
    edges = ops.pixel_edges(pixels.valid, neighbours)
    if initial is None:
        return own, Regions(own, np.ones_like(own), edges, ops), matrix
    labels = np.asarray(on_host(initial))
    if labels.shape != pixels.valid.shape or labels.dtype.kind not in "iub":
        raise InputError(
            f"initial must be whole-number labels of shape {pixels.valid.shape}; "
            f"got {labels.dtype} of shape {labels.shape}."
        )
    labels = labels[pixels.valid]
    _, firsts, inverse = np.unique(labels, return_index=True, return_inverse=True)
    first_pixels = np.where(labels != 0, firsts[inverse], own)
    leaf_of = np.unique(first_pixels, return_inverse=True)[1].astype(np.int32)
    sizes = np.bincount(leaf_of).astype(np.int32)
    sums = np.stack([np.bincount(leaf_of, band) for band in pixels.backend.get(matrix).T], axis=1)
    graph = Regions(own[: len(sizes)], sizes, ops.contracted(edges, leaf_of, len(sizes)), ops)
    return leaf_of, graph, pixels.backend.put(sums / sizes[:, None])


def _tiling(places: Array, shape: tuple[int, ...], depth: int) -> tuple[Array, Array]:
    """Cut the image into about 4 ** depth tiles.

    Return the tile of each of `places`, which count through the image row by row, and the share of
    each tile that lies within the image.
    """
    down, across = tile_lines(shape, depth)
    numbers = np.add.outer(down * (across[-1] + 1), across).take(places)
    heights, widths = np.bincount(down), np.bincount(across)
    return numbers, np.outer(heights / heights.max(), widths / widths.max()).ravel()


def tile_lines(shape: tuple[int, ...], depth: int) -> list[Array]:
    """Return each image row's row of tiles, and each image column's column of tiles."""
    area = shape[0] * shape[1] / 4**depth
    height = min(shape[0], max(math.sqrt(area), area / shape[1], 1))
    # Shifting the tiles by half a side keeps their seams off those of the earlier levels.
    return [
        (np.arange(size) / side + (0.5 if side < size else 0)).astype(np.int32)
        for size, side in zip(shape, (height, max(area / height, 1)), strict=True)
    ]


def default_levels(shape: tuple[int, ...]) -> int:
    return 1 + max(0, math.ceil(math.log2(shape[0] * shape[1] / _FIRST_TILE_PIXELS) / 2))
