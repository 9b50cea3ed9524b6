"""Peers of the unmixing baselines: each paper's own iteration, from hsilab's start."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hsilab import metrics
from hsilab.algorithms.edaa import GOOD_FIT, largest_correlation
from hsilab.algorithms.sparse_nmf import LEAST_START
from hsilab.algorithms.sunsal import RELATIVE_SPARSITY
from hsilab.backends.factors import INNER_STEPS, LEAST_LOGIT, TINY, UNPENALISED
from hsilab.experiments.measuring.inputs import on_host
from hsilab.experiments.peers import agreement, endmembers, fitting
from hsilab.experiments.peers.rows import Rows
from hsilab.experiments.peers.second_order import Moments
from hsilab.experiments.peers.task import Task
from hsilab.jit.threads import thread_count
from hsilab.typing import Array

_STACKED_ROWS = 48
"""On a CPU, EDAA's starts are stacked to this many spectra, at which BLAS reaches its full rate."""


def unmixing_gap(task: Task, theirs: tuple[Array, Array]) -> float:
    """Compare the spectra too, because any simplex around the pixels rebuilds them."""
    angle = metrics.sad(theirs[1], task.ours.spectra[:, task.cube.good_bands])
    return float(np.max([angle, agreement.fit_gap(task, theirs)]))


def sisal(rows: Rows, n: int, tau: float = 1.0) -> tuple[Any, Array]:
    """Take the 80 rounds of four augmented Lagrangian steps that SISAL takes by default."""
    found = Moments(rows)
    variances, axes = rows.eigenpairs(found.covariance, n - 1)
    points = np.vstack([found.projected(axes / variances**0.5).T, np.ones(rows.count)])
    corners = points[:, endmembers.vca(rows, n)]
    corners += n * (corners - corners.mean(axis=1, keepdims=True))
    unmixer, penalty = np.linalg.inv(corners), 1000 * n / rows.count
    inverse = np.linalg.inv(penalty * points @ points.T + 1e-6 * np.eye(n))

    def objective(matrix: Array) -> float:
        return float(-tau * np.minimum(matrix @ points, 0).sum() - np.linalg.slogdet(matrix)[1])

    shares, duals, value = unmixer @ points, np.zeros_like(points), objective(unmixer)
    for _ in range(80):
        pull = np.linalg.inv(unmixer).T + 1e-6 * unmixer
        for _ in range(4):
            free = shares - duals
            duals = np.clip(-free, 0, tau / penalty)
            trial = (pull + penalty * (free + 2 * duals) @ points.T) @ inverse
            trial -= (trial.sum(axis=0) - np.eye(n)[-1]) / n
            shares = trial @ points
        for _ in range(30):  # Halve a step that makes the objective worse.
            if (after := objective(trial)) <= value:
                unmixer, value = trial, after
                break
            trial = (trial + unmixer) / 2
    spectra = found.mean + (np.linalg.inv(unmixer)[:-1].T * variances**0.5) @ axes.T
    return fitting.pivoting(rows, spectra, sum_to_one=True), spectra


def sparse_nmf(rows: Rows, n: int, iterations: int = 3000) -> tuple[Any, Any]:
    """Each block's shares are updated, and its products taken, while it is in the cache."""
    xp, exact = rows.xp, type(rows)(rows.task, "float64")
    start = on_host(exact.take(endmembers.vca(exact, n)))
    shares = rows.cast(xp.clip(fitting.pivoting(exact, start, True), LEAST_START, None))
    data = rows.whole()
    peak, root = float(data.max()), rows.count**0.5
    data = xp.clip(data, 0, None) / peak
    ratios = data.sum(axis=0) / (data * data).sum(axis=0) ** 0.5
    sparsity = float((root - ratios).sum()) / (root - 1) / rows.bands**0.5
    spectra, spans = (
        rows.put(np.maximum(start / peak, LEAST_START), rows.dtype),
        rows.spans(*data.shape),
    )

    def step(span: slice) -> tuple[Any, Any]:
        own = shares[span]
        slopes = (own >= UNPENALISED) * (sparsity / 2 / xp.sqrt(own))
        own *= (data[span] @ transposed + 15**2) / (own @ gram + slopes)
        xp.clip(own, TINY, None, out=own)
        return own.T @ data[span], own.T @ own

    products = [(shares.T @ data, shares.T @ shares)]
    for _ in range(iterations):
        gains, overlaps = map(sum, zip(*products, strict=True))
        spectra = xp.clip(spectra * gains / (overlaps @ spectra), TINY, None)
        transposed = spectra.T if rows.on_gpu else spectra.T.copy()
        gram = spectra @ transposed + 15**2
        products = rows.each(step, spans)
    return shares, peak * spectra


def edaa(rows: Rows, n: int, starts: int = 50, iterations: int = 100) -> tuple[Any, Any]:
    """Use Gram matrices in place of residuals, and stack the starts into single products."""
    xp, data = rows.xp, rows.whole()
    lengths = rows.squares(data)[:, None] ** 0.5
    units = data / lengths

    def softmax(logits: Any, axis: int) -> Any:
        logits -= xp.amax(logits, axis=axis, keepdims=True)
        weights = xp.clip(logits, LEAST_LOGIT, None)
        xp.exp(weights, out=weights)
        weights *= 1 / weights.sum(axis=axis, keepdims=True)
        return weights

    def times(stack: Any, matrix: Any) -> Any:
        return (stack.reshape(-1, len(matrix)) @ matrix).reshape(len(stack), n, -1)

    def descend(streams: Array) -> list[tuple[float, Any, Any]]:
        logits = rows.put(
            np.array([0.1 * rng.random((n, len(units))) for rng in streams]), rows.dtype
        )
        spectra, share_logits = times(softmax(logits, 2), units), xp.zeros_like(logits)
        factors = np.array([2.0 ** rng.integers(-3, 4) for rng in streams])
        steps = factors / np.linalg.norm(on_host(spectra), 2, axis=(1, 2)) ** 2
        step, shares = rows.put(steps[:, None, None], rows.dtype), softmax(share_logits, 1)
        for _ in range(iterations):
            pull, gram = times(step * spectra, units.T), step * spectra @ spectra.swapaxes(1, 2)
            for _ in range(INNER_STEPS):
                share_logits += pull
                share_logits -= gram @ shares
                shares = softmax(share_logits, 1)
            targets, gram = times(shares, units), shares @ shares.swapaxes(1, 2)
            for _ in range(INNER_STEPS):
                logits += times(
                    step * (n / len(units)) ** 0.5 * (targets - gram @ spectra), units.T
                )
                spectra = times(softmax(logits, 2), units)
        pairs = zip(shares, spectra, strict=True)
        return [(float(abs(a.T @ e - units).sum()), a, e) for a, e in pairs]

    streams = np.array(np.random.default_rng(rows.task.seed).spawn(starts))
    stacks = (
        1 if rows.on_gpu else thread_count() * -(-starts * n // (_STACKED_ROWS * thread_count()))
    )
    stacked = rows.each(descend, np.array_split(streams, min(stacks, starts)))
    trials = [trial for stack in stacked for trial in stack]
    least = min(error for error, *_ in trials)
    good = [trial for trial in trials if trial[0] <= GOOD_FIT * least]
    _, shares, spectra = min(good, key=lambda trial: largest_correlation(on_host(trial[2])))
    return lengths * shares.T, spectra


def lasso(task: Task, spectra: Array, sparsity: float | None = None) -> Callable[[], Array]:
    """SPAMS follows each pixel's path of solutions, which is exact and far faster than ADMM."""
    import spams

    def run() -> Array:
        pixels, weight = np.asfortranarray(task.matrix().T, float), sparsity
        if weight is None:
            lengths = np.linalg.norm(spectra, axis=1), np.linalg.norm(pixels, axis=0)
            weight = RELATIVE_SPARSITY * np.median(lengths[0]) * np.median(lengths[1])
        library = np.asfortranarray(spectra.T, float)
        found = spams.lasso(pixels, D=library, lambda1=weight, pos=True, numThreads=thread_count())
        return np.asarray(found.astype(np.float32).T.toarray())

    return run
