"""Orthogonal subspace projection: the pivots of a QR factorisation with column pivoting."""

import numpy as np

from hsilab.algorithms import checks
from hsilab.algorithms.extraction import endmembers, too_many
from hsilab.algorithms.moments import INDEPENDENT
from hsilab.algorithms.pixels import Pixels, prepared
from hsilab.algorithms.results import Endmembers
from hsilab.backends import linear
from hsilab.cube import Array, CubeLike
from hsilab.stages import stage


def osp(cube: CubeLike, n: int, *, backend: str = "auto", device: int = 0) -> Endmembers:
    """The brightest pixel, then each time the pixel farthest from the span of those before."""
    with prepared(cube, "osp", backend, device) as pixels:
        return endmembers(pixels, orthogonal_picks(pixels, n))


def orthogonal_picks(pixels: Pixels, n: int) -> Array:
    """Distances to the span only fall, so a pass's leaders usually settle several picks."""
    n, ops = checks.whole("n", n, 1), linear.on(pixels.backend)
    picks: list[int] = []
    basis, origin = np.empty((0, pixels.bands)), np.zeros(pixels.bands)
    with stage("extract"):
        distances = pixels.map(ops.squared_lengths)
        floor = INDEPENDENT / 10 * distances.max()
        while True:
            leaders, rest = _leaders(distances, 256)
            residuals, known = pixels.take(leaders), len(picks)
            for _ in range(2):  # twice is enough to orthogonalise
                residuals -= residuals @ basis.T @ basis
            while len(picks) < n:
                lengths = np.einsum("ij,ij->i", residuals, residuals)
                best = lengths.argmax()
                if lengths[best] <= rest and len(picks) > known:
                    break
                if lengths[best] <= floor:
                    raise too_many(n, len(picks))
                picks.append(leaders[best])
                basis = np.vstack([basis, residuals[best] / np.sqrt(lengths[best])])
                residuals -= np.outer(np.einsum("ij,j->i", residuals, basis[-1]), basis[-1])
            if len(picks) == n:
                return np.array(picks)
            for span, block in pixels.blocks():
                distances[span] -= pixels.backend.get(
                    ops.squared_norms(block, origin, basis[known:].T)
                )


def _leaders(values: Array, count: int) -> tuple[Array, float]:
    """Indices, rising, of about `count` of the largest values, and a bound on all the others."""
    step = max(1, len(values) // 8192)
    sample = values[::step]
    bound = np.sort(sample)[-min(len(sample), 1 + count // step)]
    above = np.flatnonzero(values > bound)
    if len(above) > 4 * count:
        above = above[np.argsort(-values[above], kind="stable")[: 4 * count]]
        bound = values[above[-1]]
    return np.union1d(above, values.argmax()), float(bound)
