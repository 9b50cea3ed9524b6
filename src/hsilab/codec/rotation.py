"""Turning the principal components into ones that are cheaper to code.

Principal components are uncorrelated, but one band's spikes, or one rare material, are spread over
many of them. A rotation that gathers each such cause into one component leaves the others small.
This is independent component analysis, by Newton steps that treat each pair of components alone.
"""

import numpy as np

from hsilab.typing import Array

_MOST_STEPS = 10
_LEAST_GAIN = 0.001
"""The search ends once a step saves fewer nats than this for each coefficient."""
_BY_CHANCE = 0.1
"""So it does if a step saves less than this times k / n, as it would in pure noise."""
_LEAST_CURVATURE = 0.1


def sparse_rotation(misses: Array) -> Array:
    """Return the orthogonal matrix U that makes the columns of `misses @ U` cheapest to code.

    `misses` is an (n, k) sample of the errors of prediction, in quantiser steps. A column z is
    taken to cost log mean √(z² + c) nats for each value, where c rounds off the corner at zero.
    """
    rotation = np.linalg.eigh(misses.T @ misses)[1]
    z, identity = (misses @ rotation).astype(np.float32), np.eye(len(rotation))
    best, least = rotation, np.inf
    for _ in range(_MOST_STEPS):
        sizes = np.square(z)
        variances = sizes.mean(axis=0)
        corners = 0.1 + 0.2 * variances
        sizes += corners
        means = np.sqrt(sizes, out=sizes).mean(axis=0)
        gain = least - (cost := np.log(means).mean())
        if gain > 0:
            best, least = rotation, cost
        if abs(gain) < max(_LEAST_GAIN, _BY_CHANCE * z.shape[1] / len(z)):
            break
        inverses = np.reciprocal(sizes, out=sizes)
        slopes = (z * inverses).T @ z / (len(z) * means[:, None])
        bends = np.einsum("ij,ij,ij->j", inverses, inverses, inverses) * corners / (len(z) * means)
        curvatures = bends[:, None] * variances - np.diag(slopes)[:, None]
        angles = (slopes - slopes.T) / np.maximum(curvatures + curvatures.T, _LEAST_CURVATURE)
        angles = angles.astype(float) / max(1, 1.5 * np.linalg.norm(angles, axis=0).max())
        turn = np.linalg.solve(identity - angles / 2, identity + angles / 2)
        z, rotation = z @ turn.astype(np.float32), rotation @ turn
    return best
