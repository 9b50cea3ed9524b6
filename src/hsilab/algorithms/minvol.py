"""The simplex of least volume around the pixels."""

import numpy as np

from hsilab.algorithms import abundances, checks, registry
from hsilab.algorithms.blocks import Pixels, prepared
from hsilab.algorithms.components import eigensolver
from hsilab.algorithms.extraction import too_many
from hsilab.algorithms.moments import moments, rank
from hsilab.algorithms.results import Unmixing
from hsilab.algorithms.vca import vertices
from hsilab.backends import Crossover, Matrix, evidence, factors, linear
from hsilab.cube import CubeLike
from hsilab.pixels.stages import stage, tracked
from hsilab.typing import Array

_WIDTHS = 0.25 ** np.arange(1, 8)
"""The hinge's corner is rounded over each of these ranges of shares in turn."""
_MOST_STEPS = 200
_LEAST_GAIN = 1e-7
_MOST_NOISE = 0.1
"""No share counts as noisier than this. A smaller simplex has noisier shares, so without a limit
it could shrink to a point."""


@registry.algorithm(
    "unmix",
    "unmixing",
    "Bioucas-Dias 2009",
    cost=registry.moments_and_projection,
    gpu_from=Crossover(values=400_000),
)
def minvol(
    cube: CubeLike,
    n: int,
    seed: int = 0,
    *,
    tau: float | str = "noise",
    backend: str = "auto",
    device: int = 0,
) -> Unmixing:
    """Unmix by the simplex of least volume, with the objective of SISAL.

    The pixels are reduced to n − 1 principal components and a constant, the columns of Y. The
    method minimises −log|det Q| + τ·Σ max(−QY, 0) over the matrices Q that give each pixel shares
    QY that sum to one. The first term shrinks the simplex, and the second penalises pixels outside
    it. The spectra are its corners, so no pixel need be pure. It starts from `vca`.

    All pixels must be equally lit. Shade and varying spectra, as in most real scenes, push the
    corners far out, even to negative values.

    Parameters
    ----------
    cube : Cube or (rows, cols, bands) array
    n : int
        How many materials to find; at least 2.
    seed : int
        The seed of `vca`.
    tau : "noise" or float
        τ. About (n − 1)/τ pixels end up outside each facet. "noise" is hsilab's own rule:
        τ = √(2π)/(Nσ), for N pixels whose shares have noise σ. It leaves as many pixels outside as
        white noise would carry out of an evenly filled simplex. For SISAL as published, give 1,
        the default of the author's code. That is far less accurate on noisy mixtures.
    backend : {"auto", "numpy", "numba", "cupy", "opencl"}
        Where to compute.
    device : int
        Which of the backend's devices to use.

    Returns
    -------
    Unmixing
        The spectra are in the cube's units. The abundances are those of `fcls`, and `scale` is 1.

    Notes
    -----
    The paper takes a fixed number of steps of an augmented Lagrangian method. This takes Newton
    steps until they gain nothing, while the corner of max(·, 0) is rounded less and less. The
    two agree on mixtures. On real scenes those fixed steps can end well above the minimum.

    References
    ----------
    Bioucas-Dias, J. M. (2009). A variable splitting augmented Lagrangian approach to linear
    spectral unmixing. First Workshop on Hyperspectral Image and Signal Processing (WHISPERS).
    arXiv:0904.4635

    Examples
    --------
    >>> shares = np.random.default_rng(0).dirichlet(np.ones(3), 2000)
    >>> mixed = shares[shares.max(axis=1) < 0.8] @ [[9, 1, 5], [2, 8, 4], [1, 1, 9]]
    >>> sorted(minvol(mixed[None], 3, backend="numpy").spectra.round().tolist())
    [[1.0, 1.0, 9.0], [2.0, 8.0, 4.0], [9.0, 1.0, 5.0]]
    """
    n = checks.whole("n", n, 2)
    tau = tau if tau == "noise" else checks.real('tau, unless it is "noise",', tau, 1e-9, 1e3)
    with prepared(cube, minvol, backend, device) as pixels:
        start = vertices(pixels, n, seed)
        with stage("extract"):
            spectra = pixels.all_bands(_corners(pixels, start, tau))
        shares = abundances.estimate(pixels, spectra, "fcls")
        return Unmixing(spectra, shares, pixels.image(np.ones(pixels.count, np.float32)))


def _corners(pixels: Pixels, start: Array, tau: float | str) -> Array:
    """Return the corners of the simplex that is fitted from the pixels at the indices `start`."""
    n, found = len(start), moments(pixels)
    values, axes = eigensolver(pixels)(found.covariance, min(n, pixels.bands))
    if rank(values) < n - 1:
        raise too_many(n, rank(values) + 1)
    spread, axes = np.sqrt(values[: n - 1]), axes[:, : n - 1]
    hinge = _hinge(pixels, found.mean, axes / spread)
    scores = (pixels.take(start) - found.mean) @ axes / spread
    unmixer = np.linalg.inv(np.vstack([scores.T, np.ones(n)]))
    left_out = max(np.trace(found.covariance) - spread @ spread, 0)
    noise = np.sqrt(left_out / max(1, pixels.bands - n + 1)) / spread
    for width in tracked(list(_WIDTHS)):
        weight = tau_for_noise(unmixer, noise, pixels.count) if isinstance(tau, str) else tau
        unmixer = _descend(unmixer, hinge, weight, width)
    return found.mean + (np.linalg.inv(unmixer)[:-1].T * spread) @ axes.T


def _hinge(pixels: Pixels, origin: Array, weights: Array) -> factors.Hinge:
    """Return the hinge for the scores (pixels − origin)·weights. A device keeps them if it can."""
    backend, n = pixels.backend, weights.shape[1] + 1

    def project(block: Matrix) -> Matrix:
        return linear.on(backend).project(block, origin, weights, np.float64)

    place = evidence.on(backend).place_for(backend, size := 48 * n * pixels.count)
    place.require(size, "minvol")
    if place is not backend:
        return factors.on(place).hinge(pixels.map(project, n))
    blocks = ((span, project(block)) for span, block in pixels.blocks())
    return factors.on(place).hinge(evidence.on(place).join(blocks, pixels.count))


def tau_for_noise(unmixer: Array, noise: Array, count: int) -> float:
    """Return τ for `count` pixels with this much noise in each component. It is at most 1000."""
    in_shares = np.minimum(np.linalg.norm(unmixer[:, :-1] * noise, axis=1), _MOST_NOISE).mean()
    return 1 / max(float(count * in_shares / np.sqrt(2 * np.pi)), 1e-3)


def _descend(unmixer: Array, hinge: factors.Hinge, tau: float, width: float) -> Array:
    """Minimise the objective, with the hinge rounded over `width`, by steps Q ← (I + D)Q."""

    def evaluate(matrix: Array) -> tuple[float, factors.Outside]:
        outside = hinge(matrix, width)
        return tau * outside.penalty - np.linalg.slogdet(matrix)[1], outside

    (value, outside), length = evaluate(unmixer), 1.0
    for _ in range(_MOST_STEPS):
        step, gain = _newton_step(outside, tau, width)
        if gain < _LEAST_GAIN:
            break
        # While the norm of D is below 1, the simplex cannot turn inside out.
        length = min(1, 4 * length, 0.5 / float(np.linalg.norm(step)))
        for _ in range(40):
            trial = unmixer + length * step @ unmixer
            trial_value, outside = evaluate(trial)
            if trial_value <= value - 0.1 * length * gain:
                break
            length /= 3
        else:
            break
        unmixer, value = trial, trial_value
    return unmixer


def _newton_step(outside: factors.Outside, tau: float, width: float) -> tuple[Array, float]:
    """Return D, and the rate at which it lowers the objective.

    The curvature of −log|det(I + D)| is at most that of ½‖D‖². With that in its place, each facet
    has a small system of its own, made from the pixels near it.
    """
    pushed, products = outside.sums()
    identity = np.eye(len(pushed))
    slopes, inverses = identity + tau * pushed, np.linalg.inv(identity + tau / width * products)
    # The rows of D must add up to zero, so that each pixel's shares still add up to one.
    multipliers = np.linalg.solve(inverses.sum(axis=0), np.einsum("kij,kj->i", inverses, slopes))
    step = np.einsum("kij,kj->ki", inverses, slopes - multipliers)
    return step, float(np.vdot(step, slopes))
