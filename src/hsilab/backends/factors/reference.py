"""Factorisations in NumPy, with each thread working on arrays that fit its cache."""

from functools import partial
from operator import methodcaller

import numpy as np

from hsilab.backends import linear, solvers
from hsilab.backends.base import Backend, Matrix
from hsilab.backends.factors import (
    INNER_STEPS,
    LEAST_LOGIT,
    TINY,
    UNPENALISED,
    Hinge,
    Outside,
    Streams,
    Trial,
    draw_starts,
    share_steps,
)
from hsilab.jit.threads import even_slices, map_on_threads, thread_count
from hsilab.pixels.stages import tracked
from hsilab.typing import Array

_STACKED_VALUES = 2**16
"""Starts are stacked until their shares hold about this many values, which fit in the cache."""


def largest(block: Array) -> float:
    return float(block.max())


def divided(block: Array, divisors: Array, least: float) -> Array:
    out = np.divide(block, divisors[:, None], out=np.empty(block.shape, np.float32))
    return np.asarray(np.maximum(out, least, out=out))


def _points(backend: Backend, matrix: Array, axes: Array) -> Array:
    """Return the points as columns. They are float32, except on the numpy backend."""
    rows = linear.on(backend).project(backend.put(matrix), np.zeros(len(axes)), axes, np.float32)
    return np.ascontiguousarray(rows.T)


def descend(
    backend: Backend, units: Array, axes: Array, streams: Streams, n: int, rounds: int
) -> list[Trial]:
    return descend_by(Descent, backend, units, axes, streams, n, rounds)


def descend_by(
    kind: type["Descent"],
    backend: Backend,
    units: Array,
    axes: Array,
    streams: Streams,
    n: int,
    rounds: int,
) -> list[Trial]:
    points, trials = _points(backend, units, axes), []
    stacks = even_slices(len(streams), _STACKED_VALUES // (n * len(units)), most=len(streams))
    for first in tracked(range(0, len(stacks), thread_count())):
        running = [
            kind(points, streams[stack], n) for stack in stacks[first : first + thread_count()]
        ]
        for _ in range(rounds):  # Ctrl-C takes effect between two rounds.
            map_on_threads(kind.advance, running)
        for descent in running:
            for shares, spectra in zip(descent.shares, descent.weights() @ units, strict=True):
                error = _absolute_error(units, shares, spectra)
                trials.append(Trial(error, spectra, partial(np.ascontiguousarray, shares.T)))
    return trials


def _absolute_error(units: Array, shares: Array, spectra: Array) -> float:
    def error(part: slice) -> float:
        residuals = shares[:, part].T @ spectra
        residuals -= units[part]
        return float(np.abs(residuals, out=residuals).sum())

    return sum(map_on_threads(error, even_slices(len(units), 512, most=len(units))))


class Descent:
    """A stack of starts. Its arrays are (starts, n, pixels), and A and B are kept as logits."""

    def __init__(self, points: Array, streams: Streams, n: int) -> None:
        self._points, count = points, points.shape[1]
        logits, factors = draw_starts(streams, n, count)
        self._weight_logits = logits.astype(points.dtype, copy=False)
        self._share_logits = np.zeros_like(self._weight_logits)
        self.shares = np.full_like(self._weight_logits, 1 / n)
        self._scratch = np.empty_like(self.shares)
        self._spectra = self._archetypes()
        steps = share_steps(factors, self._spectra)
        self._share_step = steps[:, None, None].astype(points.dtype)
        self._weight_step = self._share_step * (n / count) ** 0.5

    def advance(self) -> None:
        """Take one round of steps. The residual is never formed: Gram matrices stand in for it."""
        scaled = self._share_step * self._spectra
        pull, gram = _times(scaled, self._points), scaled @ self._spectra.mT
        for _ in range(INNER_STEPS):
            self._share_logits += pull
            self._share_logits -= np.matmul(gram, self.shares, out=self._scratch)
            _exponentials(self._share_logits, 1, self.shares)
            self.shares *= 1 / self.shares.sum(axis=1, keepdims=True)
        targets, gram = _times(self.shares, self._points.T), self.shares @ self.shares.mT
        for _ in range(INNER_STEPS):
            descent = self._weight_step * (targets - gram @ self._spectra)
            self._weight_logits += _times(descent, self._points)
            self._spectra = self._archetypes()

    def weights(self) -> Array:
        """Return B."""
        weights = _exponentials(self._weight_logits, 2, self._scratch)
        return weights / weights.sum(axis=2, keepdims=True)

    def _archetypes(self) -> Array:
        weights = _exponentials(self._weight_logits, 2, self._scratch)
        return _times(weights, self._points.T) / weights.sum(axis=2, keepdims=True)


def _times(stack: Array, matrix: Array) -> Array:
    """Return `stack @ matrix`, computed as a single product."""
    return (stack.reshape(-1, len(matrix)) @ matrix).reshape(*stack.shape[:2], -1)


def _exponentials(logits: Array, axis: int, out: Array) -> Array:
    """Shift the logits in place, so that the largest along `axis` is 0, and exponentiate them."""
    logits -= logits.max(axis=axis, keepdims=True)
    return np.asarray(np.exp(np.maximum(logits, LEAST_LOGIT, out=out), out=out))


def multiply(
    backend: Backend,
    data: Array,
    axes: Array,
    start: tuple[Array, Array],
    penalties: tuple[float, float],
    steps: int,
) -> tuple[Array, Array]:
    points, (shares, spectra), (sparsity, delta) = _points(backend, data, axes), start, penalties
    parts = [
        _Part(points[:, part], shares[part].T, sparsity)
        for part in even_slices(len(data), 2**15 // len(spectra))
    ]
    products, d = [part.products() for part in parts], axes.shape[1]
    for _ in tracked(range(steps)):
        total = np.sum(products, axis=0, dtype=float).T
        spectra = np.maximum(spectra * (total[:, :d] @ axes.T) / (total[:, d:] @ spectra), TINY)
        gram = spectra @ spectra.T + delta**2
        products = map_on_threads(methodcaller("update", spectra @ axes, gram, delta), parts)
    return np.concatenate([part.shares.T for part in parts]), spectra


class _Part:
    """Some of the pixels and their shares, as columns. They are few enough to stay in the cache."""

    def __init__(self, points: Array, shares: Array, sparsity: float) -> None:
        self._both = np.vstack([points, shares], dtype=points.dtype)
        self._points, self.shares = self._both[: len(points)], self._both[len(points) :]
        self._sparsity = sparsity

    def products(self) -> Array:
        """Return XᵀA above AᵀA."""
        return self._both @ self.shares.T

    def update(self, spectra: Array, gram: Array, delta: float) -> Array:
        """Update the shares, for spectra in the points' coordinates. Return the new `products`."""
        shares = self.shares
        gains = spectra.astype(shares.dtype) @ self._points
        gains += delta**2
        losses = (shares >= UNPENALISED).astype(shares.dtype)
        losses *= self._sparsity / 2
        losses /= np.sqrt(shares)
        losses += gram.astype(shares.dtype) @ shares
        gains /= losses
        gains *= shares
        np.maximum(gains, TINY, out=shares)
        return self.products()


def hinge(scores: Array) -> Hinge:
    points = np.ones((scores.shape[1] + 1, len(scores)))
    points[:-1] = scores.T

    def measure(unmixer: Array, width: float) -> Outside:
        shares = unmixer @ points
        depths = width / 2 - shares[shares < width / 2]
        rounded = np.minimum(depths, width)
        penalty = rounded @ (depths - rounded / 2) / width
        return Outside(penalty, partial(_facet_sums, shares, width))

    return measure


def _facet_sums(shares: Array, width: float) -> tuple[Array, Array]:
    n = len(shares)
    pushed, products = np.empty((n, n)), np.empty((n, n, n))
    for facet in range(n):
        outside = shares.take(np.flatnonzero(shares[facet] < width / 2), axis=1)
        pushes = np.minimum(0.5 - outside[facet] / width, 1)
        near = outside[:, pushes < 1]
        pushed[facet], products[facet] = outside @ pushes, near @ near.T
    return pushed, products


def lasso(backend: Backend, targets: Matrix, penalty: float, gram: Array, rank: int) -> Matrix:
    lowered = backend.get(targets)
    lowered -= penalty
    return solvers.on(backend).nonnegative(backend.put(lowered), gram, rank, False)
