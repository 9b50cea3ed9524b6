"""Factorisations on the CPU. Only entropic descent has a kernel; BLAS serves the others well."""

from functools import partial
from typing import Any

import numpy as np

from hsilab.backends.factors import INNER_STEPS, LEAST_LOGIT, reference
from hsilab.backends.factors.reference import divided, hinge, largest, lasso, multiply
from hsilab.jit.compiling import allocating_kernel, inlined
from hsilab.typing import Array

__all__ = ["descend", "divided", "hinge", "largest", "lasso", "multiply"]

_CHUNK = 512
"""The pixels that go through a whole step while they are in the fastest cache."""
_ZERO, _ONE, _FLOOR = np.float32(0), np.float32(1), np.float32(LEAST_LOGIT)
_LOG2_E = np.float32(1 / np.log(2))
_SERIES = tuple(np.float32(np.log(2) / power) for power in range(6, 0, -1))


class _Descent(reference.Descent):
    def advance(self) -> None:
        for start, spectra in enumerate(self._spectra):
            logits = self._share_logits[start], self._weight_logits[start]
            step = self._share_step[start, 0, 0]
            _update_shares(self._points, step * spectra, spectra, logits[0], self.shares[start])
            step = self._weight_step[start, 0, 0]
            _update_weights(self._points, step, self.shares[start], logits[1], spectra)


descend = partial(reference.descend_by, _Descent)


@inlined
def _exp(value: Any) -> Any:
    """Return e to a power that is at most 0, in a way that can be vectorised."""
    power = (value if value > _FLOOR else _FLOOR) * _LOG2_E
    whole, series = np.rint(power), _ONE
    for factor in _SERIES:
        series = _ONE + series * factor * (power - whole)
    return series * np.int32((np.int32(whole) + 127) << 23).view(np.float32)


@inlined
def _four(rows: Array, row: int, first: int) -> tuple[Array, Array, Array, Array]:
    return rows[row, first:], rows[row + 1, first:], rows[row + 2, first:], rows[row + 3, first:]


@inlined
def _add_mixture(target: Array, weights: Array, rows: Array, first: int) -> None:
    """Add to `target` the weighted sum of the rows, from their column `first` on."""
    rest = len(rows) // 4 * 4
    for row in range(0, rest, 4):  # Four rows at a time spare most loads and stores of the target.
        a, b, c, d = _four(rows, row, first)
        p, q, r, s = weights[row], weights[row + 1], weights[row + 2], weights[row + 3]
        for at in range(len(target)):
            target[at] += p * a[at] + q * b[at] + r * c[at] + s * d[at]
    for row in range(rest, len(rows)):
        values, weight = rows[row, first:], weights[row]
        for pixel in range(len(target)):
            target[pixel] += weight * values[pixel]


@inlined
def _add_products(totals: Array, weight: float, values: Array, rows: Array, first: int) -> None:
    """Add to each total the weighted product of `values` with a row, from its column `first` on."""
    rest = len(rows) // 4 * 4
    for row in range(0, rest, 4):
        (a, b, c, d), p, q, r, s = _four(rows, row, first), _ZERO, _ZERO, _ZERO, _ZERO
        for at in range(len(values)):
            p, q = p + values[at] * a[at], q + values[at] * b[at]
            r, s = r + values[at] * c[at], s + values[at] * d[at]
        totals[row] += weight * p
        totals[row + 1] += weight * q
        totals[row + 2] += weight * r
        totals[row + 3] += weight * s
    for row in range(rest, len(rows)):
        other, total = rows[row, first:], _ZERO
        for pixel in range(len(values)):
            total += values[pixel] * other[pixel]
        totals[row] += weight * total


@allocating_kernel
def _update_shares(
    points: Array, scaled: Array, spectra: Array, logits: Array, shares: Array
) -> None:
    n, pushes = len(spectra), np.zeros((len(spectra), len(spectra)), np.float32)
    for k in range(n):
        _add_products(pushes[k], -1.0, scaled[k], spectra, 0)
    pulls, spare = np.empty((n, _CHUNK), np.float32), np.empty((2, _CHUNK), np.float32)
    for first in range(0, points.shape[1], _CHUNK):
        count = min(_CHUNK, points.shape[1] - first)
        peaks, totals = spare[0, :count], spare[1, :count]
        pulls.fill(0)
        for k in range(n):
            _add_mixture(pulls[k, :count], scaled[k], points, first)
        for _ in range(INNER_STEPS):
            peaks.fill(-np.inf)
            totals.fill(0)
            for k in range(n):
                own, pull = logits[k, first : first + count], pulls[k]
                _add_mixture(own, pushes[k], shares, first)
                for pixel in range(count):
                    own[pixel] += pull[pixel]
                    peaks[pixel] = own[pixel] if own[pixel] > peaks[pixel] else peaks[pixel]
            for k in range(n):
                own, new = logits[k, first:], shares[k, first:]
                for pixel in range(count):
                    own[pixel] -= peaks[pixel]
                for pixel in range(count):
                    new[pixel] = _exp(own[pixel])
                    totals[pixel] += new[pixel]
            for k in range(n):
                new = shares[k, first:]
                for pixel in range(count):
                    new[pixel] /= totals[pixel]


@allocating_kernel
def _update_weights(
    points: Array, step: float, shares: Array, logits: Array, spectra: Array
) -> None:
    (n, width), count = spectra.shape, points.shape[1]
    targets, gram = np.zeros((n, width)), np.zeros((n, n))
    for first in range(0, count, _CHUNK):
        for k in range(n):
            _add_products(targets[k], step, shares[k, first : first + _CHUNK], points, first)
            _add_products(gram[k], -step, shares[k, first : first + _CHUNK], shares, first)
    descents, weights = np.empty((n, width), np.float32), np.empty(_CHUNK, np.float32)
    for _ in range(INNER_STEPS):
        for k in range(n):
            descent = targets[k].copy()
            _add_mixture(descent, gram[k], spectra, 0)
            for axis in range(width):
                descents[k, axis] = descent[axis]
        # The sums are relative to the largest logit so far, and shrink when a larger one comes.
        sums, peaks = np.zeros((n, width + 1)), np.full(n, -np.inf, np.float32)
        for first in range(0, count, _CHUNK):
            for k in range(n):
                own, total = logits[k, first : first + _CHUNK], _ZERO
                _add_mixture(own, descents[k], points, first)
                larger = 0
                for pixel in range(len(own)):
                    larger += own[pixel] > peaks[k]
                if larger:
                    peak = own.max()
                    sums[k] *= np.exp(np.float64(peaks[k]) - peak)
                    peaks[k] = peak
                peak = peaks[k]
                for pixel in range(len(own)):
                    weights[pixel] = _exp(own[pixel] - peak)
                    total += weights[pixel]
                sums[k, width] += total
                _add_products(sums[k], 1.0, weights[: len(own)], points, first)
        for k in range(n):
            for axis in range(width):
                spectra[k, axis] = sums[k, axis] / sums[k, width]
    for k in range(n):  # Logits near zero keep their digits.
        own, peak = logits[k], peaks[k]
        for pixel in range(count):
            own[pixel] -= peak
