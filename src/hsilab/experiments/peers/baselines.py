"""Peers of the unmixing baselines: each paper's own iteration, from hsilab's start."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hsilab import metrics
from hsilab.algorithms.edaa import GOOD_FIT, largest_correlation
from hsilab.algorithms.minvol import tau_for_noise
from hsilab.algorithms.sparse_nmf import LEAST_START
from hsilab.algorithms.sunsal import RELATIVE_SPARSITY
from hsilab.backends.factors import (
    INNER_STEPS,
    LEAST_LOGIT,
    TINY,
    UNPENALISED,
    draw_starts,
    share_steps,
)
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


def _add_product(target: Any, left: Any, right: Any) -> Any:
    """Add `left @ right` to `target`, and return it. PyTorch does this in a single launch."""
    if hasattr(target, "addmm_"):
        return (target.addmm_ if target.ndim == 2 else target.baddbmm_)(left, right)
    target += left @ right
    return target


def _softmax(xp: Any, logits: Any, axis: int) -> Any:
    if hasattr(xp, "softmax"):  # Only PyTorch has one.
        return xp.softmax(logits, axis)
    logits -= logits.max(axis=axis, keepdims=True)
    weights = xp.maximum(logits, LEAST_LOGIT)
    xp.exp(weights, out=weights)
    weights *= 1 / weights.sum(axis=axis, keepdims=True)
    return weights


def sisal(rows: Rows, n: int, tau: float | str = "noise") -> tuple[Any, Array]:
    """Take the 80 rounds of four augmented Lagrangian steps that SISAL takes by default.

    A GPU keeps what belongs to the pixels. The host inverts Q and judges it, once in each round.
    """
    xp, found, identity = rows.xp, Moments(rows), np.eye(n)
    variances, axes = rows.eigenpairs(found.covariance, n - 1)
    points = rows.zeros(n, rows.count) + 1
    points[:-1] = found.projected(axes / variances**0.5).T
    left_out = max(float(xp.trace(found.covariance) - variances.sum()), 0)
    spread, axes = rows.get(variances) ** 0.5, rows.get(axes)
    noise = (left_out / max(1, rows.bands - n + 1)) ** 0.5 / spread
    corners = rows.get(points[:, rows.put(endmembers.vca(rows, n))])
    corners += n * (corners - corners.mean(axis=1, keepdims=True))
    unmixer, penalty = np.linalg.inv(corners), 1000 * n / rows.count
    inverse = np.linalg.inv(penalty * rows.get(points @ points.T) + 1e-6 * identity)
    # Centring the rows of Q, and adding 1/n to its last column, makes the shares add up to one.
    centring = identity - 1 / n
    centre, fitter = rows.put(centring), points.T @ rows.put(penalty * inverse)

    def below_zero(shares: Any) -> float:
        return -float(xp.clip(shares, None, 0).sum())

    shares, duals = rows.put(unmixer) @ points, xp.zeros_like(points)
    outside = below_zero(shares)
    for _ in range(80):
        weight = tau_for_noise(unmixer, noise, rows.count) if isinstance(tau, str) else tau
        pull = np.linalg.inv(unmixer).T + 1e-6 * unmixer
        offset = rows.put(centring @ pull @ inverse + identity[-1] / n)
        for _ in range(4):
            excess = duals - shares
            duals = xp.clip(excess, 0, weight / penalty)
            fitted = offset + centre @ ((2 * duals - excess) @ fitter)
            shares = fitted @ points
        trial, after = rows.get(fitted), below_zero(shares)
        for _ in range(30):  # Halve a step that makes the objective worse.
            shrinking = np.linalg.slogdet(trial)[1] - np.linalg.slogdet(unmixer)[1]
            if weight * (after - outside) <= shrinking:
                unmixer, outside = trial, after
                break
            trial = (trial + unmixer) / 2
            after = below_zero(rows.put(trial) @ points)
    spectra = rows.get(found.mean) + (np.linalg.inv(unmixer)[:-1].T * spread) @ axes.T
    return fitting.pivoting(rows, spectra, sum_to_one=True), spectra


def sparse_nmf(rows: Rows, n: int, iterations: int = 3000) -> tuple[Any, Any]:
    """Each block's shares are updated, and its products taken, while it is in the cache."""
    xp, exact = rows.xp, type(rows)(rows.task, "float64")
    start = exact.get(exact.take(endmembers.vca(exact, n)))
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
        own *= (data[span] @ transposed + 15**2) / _add_product(slopes, own, gram)
        xp.clip(own, TINY, None, out=own)
        return own.T @ data[span], own.T @ own

    products = [(shares.T @ data, shares.T @ shares)]
    for _ in range(iterations):
        gains, overlaps = (sum(others, first) for first, *others in zip(*products, strict=True))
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
    # A GPU would draw starts of its own in no time, so hsilab's are drawn only for the first call.
    if (key := f"{starts} starts of {n} in {rows.name}") not in rows.task.shared:
        drawn = draw_starts(np.random.default_rng(rows.task.seed).spawn(starts), n, rows.count)
        rows.task.shared[key] = rows.put(drawn[0], rows.dtype), drawn[1]
    first_logits, factors = rows.task.shared[key]

    def times(stack: Any, matrix: Any) -> Any:
        return (stack.reshape(-1, len(matrix)) @ matrix).reshape(len(stack), n, -1)

    def descend(stack: Array) -> list[tuple[float, Array, Any]]:
        logits = first_logits[rows.put(stack)]
        spectra, share_logits = times(_softmax(xp, logits, 2), units), xp.zeros_like(logits)
        step = rows.put(share_steps(factors[stack], rows.get(spectra))[:, None, None], rows.dtype)
        shares, weight_step = _softmax(xp, share_logits, 1), step * (n / len(units)) ** 0.5
        for _ in range(iterations):
            scaled = step * spectra
            pull, gram = times(scaled, units.T), -scaled @ spectra.swapaxes(1, 2)
            for _ in range(INNER_STEPS):
                share_logits += pull
                shares = _softmax(xp, _add_product(share_logits, gram, shares), 1)
            targets = weight_step * times(shares, units)
            gram = weight_step * (shares @ shares.swapaxes(1, 2))
            for _ in range(INNER_STEPS):
                descent = (targets - gram @ spectra).reshape(-1, rows.bands)
                _add_product(logits.reshape(-1, len(units)), descent, units.T)
                spectra = times(_softmax(xp, logits, 2), units)
        errors = [abs(a.T @ e - units).sum() for a, e in zip(shares, spectra, strict=True)]
        return list(zip(map(float, errors), rows.get(spectra), shares, strict=True))

    stacks = (
        1 if rows.on_gpu else thread_count() * -(-starts * n // (_STACKED_ROWS * thread_count()))
    )
    stacked = rows.each(descend, np.array_split(np.arange(starts), min(stacks, starts)))
    trials = [trial for stack in stacked for trial in stack]
    least = min(error for error, *_ in trials)
    good = [trial for trial in trials if trial[0] <= GOOD_FIT * least]
    _, spectra, shares = min(good, key=lambda trial: largest_correlation(trial[1]))
    return lengths * shares.T, spectra


def active_sets(rows: Rows, spectra: Array, sparsity: float | None = None) -> Any:
    """Solve `sunsal`'s problem by Lawson and Hanson's method, for all unsolved pixels at once.

    Each pixel has a few slots for the spectra that it uses. An empty slot holds the index n, of a
    spectrum of zeros. ADMM would need thousands of steps to come as close on a library.
    """
    xp, n, lengths = rows.xp, len(spectra), np.linalg.norm(spectra, axis=1)
    if sparsity is None:
        usual_pixel = np.median(rows.get(rows.map(rows.squares))) ** 0.5
        sparsity = RELATIVE_SPARSITY * float(np.median(lengths) * usual_pixel)
    unit, padded = float(lengths.max()) ** 2, np.pad(spectra, ((0, 1), (0, 0)))
    gram, weights = rows.put(padded @ padded.T / unit), rows.put(padded.T / unit)
    penalty = sparsity / unit

    def solve(block: Any) -> Any:
        targets, left = block @ weights - penalty, rows.arange(len(block))
        found, enough = rows.zeros(len(block), n, dtype=xp.float32), 1e-12 * abs(targets).max()
        values, members = rows.zeros(len(block), 1), 0 * left[:, None] + n
        for _ in range(10 * n):
            own, used = rows.arange(len(left))[:, None], members < n
            systems, slots = gram[members[:, :, None], members[:, None]], rows.arange(used.shape[1])
            systems[:, slots, slots] += rows.cast(~used) + 1e-14  # Equal spectra stay solvable.
            goals = xp.linalg.solve(systems, (targets[own, members] * used)[..., None])[..., 0]
            # Move towards the goals until an abundance reaches zero, and empty its slot.
            reaches = xp.where(goals < 0, values / xp.clip(values - goals, 1e-300, None), 1.0)
            step = xp.amin(reaches, axis=1, keepdims=True)
            values += step * (goals - values)
            members = xp.where((goals < 0) & (reaches <= step), n, members)
            shares = xp.zeros_like(targets)
            shares[own, members] = values
            slopes = targets - shares @ gram
            slopes[own, members] = 0
            best = slopes.argmax(axis=1)[:, None]
            grows = (step == 1) & (slopes[own, best] > enough)
            if xp.amax(xp.amin(rows.cast(members < n), axis=1)) > 0:  # Some pixel has no free slot.
                members = xp.hstack([members, 0 * best + n])
                values = xp.hstack([values, 0 * step])
            members[own, members.argmax(axis=1)[:, None]] = xp.where(grows, best, n)
            goes_on = (grows | (step < 1))[:, 0]
            done, kept = xp.where(~goes_on)[0], xp.where(goes_on)[0]
            found[left[done]] = rows.cast(shares[done, :n], xp.float32)
            if not len(kept):
                break
            left, targets, values, members = left[kept], targets[kept], values[kept], members[kept]
        return found

    return rows.map(solve)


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
