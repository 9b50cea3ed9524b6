"""How many endmembers a cube holds."""

from statistics import NormalDist

import numpy as np

from hsilab.algorithms import checks
from hsilab.algorithms.moments import INDEPENDENT, Moments, moments
from hsilab.algorithms.pixels import prepared
from hsilab.cube import CubeLike
from hsilab.errors import InputError
from hsilab.stages import stage
from hsilab.threads import spread


def vd(cube: CubeLike, false_alarm: float = 1e-5, *, backend: str = "auto", device: int = 0) -> int:
    """The virtual dimensionality: how many eigenvalues the mean spectrum raises beyond chance.

    With sorted eigenvalues r of the correlation and k of the covariance matrix, it counts
    r − k > Φ⁻¹(1 − false_alarm)·sqrt(2(r² + k²)/N).
    """
    with prepared(cube, "vd", backend, device) as pixels:
        return count_by_vd(moments(pixels), false_alarm)


def hysime(cube: CubeLike, *, backend: str = "auto", device: int = 0) -> int:
    """HySime: how many eigenvectors of the signal carry more of it than of the noise.

    Each band's noise is what the other bands cannot predict.

    >>> rng = np.random.default_rng(0)
    >>> cube = rng.dirichlet(np.ones(4), (50, 50)) @ rng.random((4, 40))
    >>> hysime(cube + rng.normal(0, 0.01, cube.shape))
    4
    """
    with prepared(cube, "hysime", backend, device) as pixels:
        return count_by_hysime(moments(pixels))


def count_by_vd(found: Moments, false_alarm: float = 1e-5) -> int:
    threshold = -NormalDist().inv_cdf(checks.real("false_alarm", false_alarm, 1e-300, 0.5))
    with stage("count"):
        found = found.without_copies()
        r, k = spread(np.linalg.eigvalsh, [found.correlation, found.covariance])
        deviation = np.sqrt(2 * (r**2 + k**2) / found.count)
        return int(
            np.count_nonzero((r - k > threshold * deviation) & (r > INDEPENDENT / 10 * r[-1]))
        )


def count_by_hysime(found: Moments) -> int:
    with stage("count"):
        correlation = found.without_copies().correlation
        bands = len(correlation)
        if found.count <= bands:
            raise InputError(
                f"HySime needs more valid pixels than bands; this cube has {found.count} pixels "
                f"and {bands} bands. Use a larger area, or vd."
            )
        correlation = correlation / np.trace(correlation) * bands
        inverse = np.linalg.inv(correlation + INDEPENDENT * np.eye(bands))
        # The noise is X·M, for M = R⁻¹ with its columns divided by its diagonal. RM is diagonal.
        noise = 1 / np.diag(inverse)
        signal = correlation - 2 * np.diag(noise) + noise[:, None] * inverse * noise
        vectors = np.linalg.eigh(signal)[1]
        noise_power = (noise + np.trace(signal) / (bands * 1e5)) @ vectors**2
        power = np.einsum("ij,ij->j", vectors, correlation @ vectors)
        return int(np.count_nonzero(power > 2 * noise_power))
