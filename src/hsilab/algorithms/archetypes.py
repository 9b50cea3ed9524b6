"""Archetypal analysis of a weighted sample of pixels in a few dimensions.

The pixels are fitted by least squares as non-negative mixtures of archetypes, and each archetype
is a weighted average of the pixels' directions. Without a penalty, an archetype would move to the
most extreme pixel, which is also the noisiest. So the Kullback-Leibler divergence of its weights
from uniform is penalised, in proportion to the variance that the fit leaves around it. Pure
pixels are then averaged as widely as the material varies, and a noise-free vertex is found exactly.

The best weights have the form prior·exp(tilt·direction). So the search is for one short vector
for each archetype, its *tilt*, and not for the weights themselves.
"""

import numpy as np
from scipy.linalg import qr
from scipy.optimize import linear_sum_assignment, nnls

from hsilab.algorithms import abundances
from hsilab.algorithms.nfindr import swap_to_grow
from hsilab.backends import Backend
from hsilab.typing import Array

_PENALTY = 0.5
"""The weight of the divergence, in units of the largest residual variance around an archetype."""
_MISFIT_POWER = 1.5
"""Trials are compared by the pixels' squared errors to this power. Above 1, a few pixels that fit
very badly, as a missed rare material does, outweigh many that fit a little badly."""
_LEVEL = 1.25
"""The brightness, in multiples of the mean, at which a pixel gets half of the greatest weight."""
_WINDOW = 0.5
"""The variance of the final averaging window, in units of the squared error around an archetype."""
_DISTINCT = 0.1
"""Trials differ if one pair of matching archetypes is this far apart, in about radians."""
_WAITS = 8191
"""How many random numbers the pixels share in one draw. A prime never falls in step with rows."""


def averaging_weights(small: "Sample", large: "Sample", n: int, rng: np.random.Generator) -> Array:
    """Return (n, m) weights. Each row averages the large sample's directions into one archetype.

    Several starts compete on the small sample, and the winner is refined on the large one.
    """
    # A start costs more as n grows, and differs less from the others.
    starts = [small.random_start(n, rng) for _ in range(np.clip(30 // n, 1, 7))]
    trials = [(start, np.zeros_like(start)) for start in starts + small.largest_simplices(n)]
    for rounds, tolerance, judge, kept in ((2, 0.7, small, len(trials) // 3), (5, 0.3, large, 1)):
        refined = (small.refine(*trial, rounds, tolerance) for trial in trials)
        trials = _first_distinct(sorted(refined, key=lambda trial: judge.error(trial[0])), kept)
    return large.weights_around(large.refine(*trials[0], 3, 0.05)[0])


def _first_distinct(trials: list[tuple[Array, Array]], most: int) -> list[tuple[Array, Array]]:
    """Return up to `most` trials, skipping each that found the same materials as an earlier one.

    Copies of the commonest answer would crowd out the one trial that found a rare material.
    """
    kept = trials[:1]
    for trial in trials[1:]:
        gaps = (np.linalg.norm(trial[0][:, None] - other[0], axis=2) for other in kept)
        farthest = (gap[linear_sum_assignment(gap**2)].max() for gap in gaps)
        if len(kept) < most and min(farthest) > _DISTINCT:
            kept.append(trial)
    return kept


class Sample:
    """Some of a cube's pixels, and the steps that fit archetypes to them.

    Parameters
    ----------
    backend : Backend
        Where to solve for abundances.
    directions : (m, d) array
        The pixels divided by their lengths, in an orthonormal basis.
    brightness : (m,) array
        Their lengths, as multiples of the mean length.
    multiplicity : (m,) array
        How many of the cube's pixels each stands for.
    """

    def __init__(
        self,
        backend: Backend,
        directions: Array,
        brightness: Array,
        multiplicity: Array,
        indices: Array,
    ) -> None:
        self._indices = indices
        self._backend, self._placed = backend, backend.put(directions)
        self._points, self._columns = directions, np.ascontiguousarray(directions.T)
        self._brightness, self._multiplicity = brightness, multiplicity
        # Noise blurs a dark pixel's direction, but a material's own variation blurs all alike.
        # So a pixel counts for more as it gets brighter, up to a limit.
        self._mass = multiplicity * brightness**2 / (_LEVEL**2 + brightness**2)
        self._log_prior = np.log(multiplicity)

    def solve(self, archetypes: Array) -> Array:
        """Return the directions' (m, n) non-negative abundances of the (n, d) archetypes."""
        found = abundances.nonnegative(self._backend, archetypes, False)(self._placed)
        return self._backend.get(found).astype(float)

    def _squared_errors(self, archetypes: Array, shares: Array | None = None) -> Array:
        shares = self.solve(archetypes) if shares is None else shares
        residuals = self._points - shares @ archetypes
        return np.einsum("ij,ij->i", residuals, residuals)

    def error(self, archetypes: Array) -> float:
        """Return the figure by which trials are compared."""
        misfits = self._squared_errors(archetypes) * self._mass / self._multiplicity
        return float(self._multiplicity @ misfits**_MISFIT_POWER)

    def random_start(self, n: int, rng: np.random.Generator) -> Array:
        """Pick badly fitted pixels until there are too many, then drop the least useful."""
        picks = [int(self._waits(rng).argmin())]
        while len(picks) < 2 * n + 2:
            misfits = self._mass * self._squared_errors(self._points[picks]) ** 2
            # Sorting by exponential noise over the misfits draws pixels in proportion to them.
            draws = np.argsort(self._waits(rng) / (misfits + 1e-100))
            picks += list(draws[: 1 + len(picks) // 4])
        return self._pruned(self._points[picks], n)

    def _waits(self, rng: np.random.Generator) -> Array:
        """Draw exponential noise that depends on where each pixel lies, and not on the others."""
        return rng.exponential(size=_WAITS)[self._indices % _WAITS]

    def _pruned(self, archetypes: Array, n: int) -> Array:
        """Drop the archetypes that the others replace at least cost, until n are left."""
        # A recipe is the mixture of the other archetypes that comes nearest to one of them. It
        # goes stale when one of its ingredients is dropped.
        size = len(archetypes)
        kept, stale = np.ones(size, bool), np.ones(size, bool)
        recipes, distances, use = np.zeros((size, size)), np.zeros(size), np.zeros(size)
        while (spare := kept.sum() - n) > 0:
            use[kept] = self._mass @ self.solve(archetypes[kept]) ** 2
            for _ in range(1 + spare // 3):
                for k in np.flatnonzero(stale & kept):
                    others = kept & (np.arange(size) != k)
                    fit = nnls(archetypes[others].T, archetypes[k], maxiter=1000)
                    recipes[k, others], distances[k] = fit
                least = np.where(kept, use * distances**2, np.inf).argmin()
                use += use[least] * recipes[least] ** 2
                kept[least], stale = False, recipes[:, least] > 0
        return archetypes[kept]

    def largest_simplices(self, n: int) -> list[Array]:
        """Return two starts: the pixels of largest volume, without and with their brightness.

        These are the best starts for a scene in which every pixel is mixed.
        """
        leading = self._points[:, :n]
        lit = leading * self._brightness[:, None]
        return [self._points[largest_simplex(points)] for points in (leading, lit)]

    def _weights_for(self, tilts: Array) -> tuple[Array, Array]:
        """Return log Σw and w / Σw for each tilt, where w = prior·exp(tilt·direction)."""
        return _normalised(tilts @ self._columns + self._log_prior)

    def refine(
        self, archetypes: Array, tilts: Array, rounds: int, tolerance: float
    ) -> tuple[Array, Array]:
        """Update the abundances and the archetypes in turn. Return the archetypes and tilts."""
        identity, origins = np.eye(archetypes.shape[1]), np.zeros_like(archetypes)
        for _ in range(rounds):
            shares = self.solve(archetypes)
            residuals = self._points - shares @ archetypes
            pull = shares.T * self._mass
            local = pull * shares.T + 1e-12 * self._mass
            strength = local.sum(axis=1, keepdims=True)
            targets = archetypes + pull @ residuals / strength
            # A material's own variation is the residual outside the archetypes' span. A residual
            # within the span only shows that they are misplaced.
            off_span = identity - np.linalg.pinv(archetypes) @ archetypes
            spread = _scatter(local / strength, residuals @ off_span, origins, 0.05)
            penalties = _PENALTY * np.maximum(np.linalg.eigvalsh(spread)[:, -1], 1e-12)
            archetypes, tilts = self._approach(targets, penalties, tilts, tolerance)
        return archetypes, tilts

    def _approach(
        self, targets: Array, penalties: Array, tilts: Array, tolerance: float
    ) -> tuple[Array, Array]:
        """Minimise ½‖archetype − target‖² + penalty·divergence, by Newton steps on the dual.

        Each archetype is a problem of its own. Return the archetypes and their tilts.
        """
        tilts, active, identity = tilts.copy(), np.arange(len(tilts)), np.eye(tilts.shape[1])
        normalisers, weights = self._weights_for(tilts)
        for _ in range(50):
            archetypes, penalty = weights[active] @ self._points, penalties[active, None]
            pull = targets[active] - penalty * tilts[active]
            curvature = _scatter(weights[active], self._points, archetypes, 0.01)
            curvature += penalty[..., None] * identity
            steps = np.linalg.solve(curvature, (pull - archetypes)[..., None])[..., 0]
            gains, before = np.vecdot(steps, pull - archetypes), normalisers[active]
            worse = np.arange(len(active))
            for _ in range(20):  # Shorten each step that makes its objective worse.
                rows, step = active[worse], steps[worse]
                normalisers[rows], weights[rows] = self._weights_for(tilts[rows] + step)
                rest = np.vecdot(penalty[worse] * step / 2 - pull[worse], step)
                if not len(worse := worse[normalisers[rows] - before[worse] + rest > 1e-6]):
                    break
                steps[worse] /= 4
            tilts[active] += steps
            if not len(active := active[gains >= tolerance]):
                break
        return weights @ self._points, tilts

    def weights_around(self, archetypes: Array) -> Array:
        """Return weights that average the pixels in a Gaussian window around each archetype.

        An archetype lies at the outer edge of its pure pixels. A few steps of mean shift move it
        towards their centre. The window is as narrow as the fit is good.
        """
        shares = self.solve(archetypes)
        local = (shares.T**2 + 1e-12) * self._multiplicity * self._brightness
        errors = local @ self._squared_errors(archetypes, shares) / local.sum(axis=1)
        variances = _WINDOW * np.maximum(errors, 1e-12)[:, None]
        half_squares = np.vecdot(self._points, self._points) / 2
        for _ in range(3):
            logits = (archetypes @ self._columns - half_squares) / variances + self._log_prior
            weights = _normalised(logits)[1]
            archetypes = weights @ self._points
        return weights


def largest_simplex(points: Array) -> Array:
    """Return the indices of n of the (m, n) points whose determinant no swap can enlarge."""
    chosen: Array = qr(points.T, mode="r", pivoting=True)[1][: points.shape[1]]
    swap_to_grow(points @ np.linalg.pinv(points[chosen]), chosen)
    return chosen


def _normalised(logits: Array) -> tuple[Array, Array]:
    """Return log Σw and w / Σw for each row, where w = exp(logits). This overwrites `logits`."""
    peak = logits.max(axis=1, keepdims=True)
    logits -= peak
    weights = np.exp(np.maximum(logits, -60, out=logits), out=logits)
    total = weights.sum(axis=1, keepdims=True)
    weights *= 1 / total
    return (peak + np.log(total))[:, 0], weights


def _scatter(weights: Array, points: Array, centres: Array, least: float) -> Array:
    """Return the (n, d, d) sums Σᵢ weights[k, i]·ooᵀ, where o = points[i] − centres[k].

    Each row of weights sums to one. Most of them are tiny, and those below `least` times their
    mean are skipped.
    """
    scatters = np.empty((len(weights), points.shape[1], points.shape[1]))
    for k, row in enumerate(weights):
        heavy = np.flatnonzero(row > least / len(row))
        offsets = points.take(heavy, axis=0)
        offsets -= centres[k]
        offsets *= np.sqrt(row[heavy, None])
        scatters[k] = offsets.T @ offsets
    return scatters
