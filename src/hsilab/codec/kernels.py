"""The loops over a layer's values. A layer is an (n, width) array of whole numbers.

Each row is predicted from four earlier rows, its neighbours. The prediction's error is quantised
to an *index*. The size of the indices nearby gives each index a *context*, and indices of one
context are entropy-coded together. Row n of the working arrays is zero, and stands for a missing
neighbour.
"""

from typing import Any

import numpy as np

from hsilab.jit.compiling import inlined, kernel
from hsilab.typing import Array

WEIGHT_BITS = 5
"""A predictor's weights count in units of 2⁻⁵."""
CONTEXTS, TOKENS = 40, 64
LIMIT = 2**26
"""Counts, and their approximations, stay within this, so that no prediction overflows."""
_int64: Any = np.int64
_ONE = 1024
"""An index of 1, in the units in which the sizes of indices are averaged."""


@inlined
def _predict(out: Array, restored: Array, near: Array, weights: Array) -> None:
    a, b, c, d = restored[near[0]], restored[near[1]], restored[near[2]], restored[near[3]]
    for j in range(len(out)):
        total = weights[0, j] * a[j] + weights[1, j] * b[j] + weights[2, j] * c[j]
        out[j] = (total + weights[3, j] * d[j] + (1 << WEIGHT_BITS - 1)) >> WEIGHT_BITS


@inlined
def _expect(
    contexts: Array, local: Array, sizes: Array, near: Array, overall: Array, coarse: int
) -> None:
    """Find a row's contexts, from the sizes of the indices near it and of all earlier ones."""
    a, b, d = sizes[near[0]], sizes[near[1]], sizes[near[3]]
    for j in range(len(local)):
        local[j] = (3 * a[j] + 3 * b[j] + 2 * d[j]) >> 3
    for j in range(len(local)):
        expected = np.int32(((13 * local[j] + 3 * overall[j]) >> 4) + 16)
        # The leading bits of a float are twice its logarithm to base 2, rounded down.
        contexts[j] = ((np.float32(expected).view(np.int32) >> 22) - 262) >> coarse


@inlined
def _learn(sizes: Array, overall: Array, local: Array, indices: Array, row: int) -> None:
    rate = 0
    while rate < 7 and (row + 1) >> (rate + 1):
        rate += 1
    for j in range(len(local)):
        size = np.int32(min(abs(_int64(indices[j])), 16000) * _ONE)
        sizes[j] = (11 * local[j] + 5 * size) >> 4
        overall[j] += np.int32(size - overall[j]) >> rate


@kernel
def quantise(
    values: Array,
    gain: float,
    neighbours: Array,
    weights: Array,
    steps: Array,
    dead_zone: float,
    indices: Array,
    restored: Array,
    errors: Array,
) -> None:
    """Quantise `values` times `gain`, and give each row's sum of squared errors.

    With a `dead_zone` of 0, each value goes to the nearest step. More favours the smaller index.
    """
    for row in range(len(values)):
        given, found, out, squares = values[row], indices[row], restored[row], 0.0
        _predict(out, restored, neighbours[row], weights)
        for j in range(len(out)):
            miss = given[j] * gain - out[j]
            size = abs(miss) / steps[j]
            index = np.int32(size + 0.5 - (dead_zone if size < 1 else dead_zone / 3))
            found[j] = index if miss > 0 else -index
            squares += (miss - found[j] * steps[j]) ** 2
        for j in range(len(out)):
            out[j] += found[j] * steps[j]
        errors[row] = squares


@kernel
def classify(
    indices: Array, neighbours: Array, coarse: int, sizes: Array, work: Array, contexts: Array
) -> None:
    """Find each index's context."""
    for row in range(len(indices)):
        _expect(contexts[row], work[0], sizes, neighbours[row], work[1], coarse)
        _learn(sizes[row], work[1], work[0], indices[row], row)


@kernel
def count_contexts(contexts: Array, counts: Array) -> None:
    """Count the contexts, in four rows of `counts`, so that no addition waits for the last."""
    for at in range(len(contexts)):
        counts[at & 3, contexts[at]] += 1


@kernel
def split(
    indices: Array, contexts: Array, cursors: Array, tokens: Array, histograms: Array, raw: Array
) -> int:
    """Sort the indices' tokens by context, and pack their other bits. Return the words used.

    A token gives an index's two leading bits and its length. The sign and the rest are raw bits.
    """
    pending, held, words = 0, 0, 0
    for at in range(len(indices)):
        index, context = _int64(indices[at]), contexts[at]
        size = abs(index)
        extra = (np.float64(size | 2).view(np.int64) >> 52) - 1024
        token = (size >> extra) + 2 * extra
        tokens[cursors[context]] = token
        cursors[context] += 1
        histograms[context, token] += 1
        pending |= (((size & ((1 << extra) - 1)) << 1) | (index < 0)) << held
        held += extra + (size > 0)
        raw[words] = pending
        if held >= 32:
            pending, held, words = pending >> 32, held - 32, words + 1
    raw[words] = pending
    return words + (held > 0)


@kernel
def restore(
    tokens: Array,
    cursors: Array,
    raw: Array,
    neighbours: Array,
    weights: Array,
    steps: Array,
    coarse: int,
    sizes: Array,
    work: Array,
    contexts: Array,
    restored: Array,
) -> None:
    """Undo `split`, `classify` and `quantise`. `raw` ends with two spare words.

    Whatever the file holds, no read leaves its array.
    """
    bit, indices = 0, work[2]
    last_token, last_word = np.uint64(len(tokens) - 1), len(raw) - 2
    for row in range(len(neighbours)):
        _expect(contexts, work[0], sizes, neighbours[row], work[1], coarse)
        for j in range(len(indices)):
            cursor = cursors[contexts[j]]
            cursors[contexts[j]] = cursor + np.uint64(1)
            token = _int64(tokens[min(cursor, last_token)])
            extra = max((token >> 1) - 1, 0)
            word = np.uint64(min(bit >> 5, last_word))
            bits = (_int64(raw[word]) | _int64(raw[word + np.uint64(1)]) << 32) >> (bit & 31)
            size = ((token - 2 * extra) << extra) | ((bits >> 1) & ((1 << extra) - 1))
            indices[j] = size * (1 - 2 * (bits & 1))
            bit += extra + (token > 0)
        _learn(sizes[row], work[1], work[0], indices, row)
        out = restored[row]
        _predict(out, restored, neighbours[row], weights)
        for j in range(len(out)):
            out[j] += indices[j] * steps[j]


@kernel
def finish(
    sums: Array, factors: Array, residuals: Array, units: Array, low: float, high: float
) -> None:
    """Turn sums of spectra into values, in place. `residuals` may have no rows.

    No product here is followed by an addition, so the compiler has nothing to fuse or reorder.
    """
    for row in range(len(sums)):
        out = sums[row]
        for j in range(len(out)):
            out[j] = min(max(np.rint(out[j] * factors[j]), -LIMIT), LIMIT)
        if len(residuals):
            for j in range(len(out)):
                out[j] += residuals[row, j]
        for j in range(len(out)):
            out[j] = min(max(out[j] * units[j], low), high)


@kernel
def centre(counts: Array, origin: Array, out: Array) -> float:
    """Subtract `origin` from each row of counts, and return the sum of the squares of all."""
    squares = 0.0
    for row in range(len(counts)):
        given, found = counts[row], out[row]
        for j in range(len(origin)):
            found[j] = given[j] - origin[j]
            squares += found[j] * found[j]
    return squares


@kernel
def compare(restored: Array, values: Array, scale: float) -> tuple[float, float]:
    """Return the sum of the squared, scaled differences, and the largest unscaled one."""
    squares, largest = 0.0, _int64(0)
    for at in range(len(values)):
        miss = abs(np.float64(restored[at]) - np.float64(values[at]))
        squares += (miss * scale) ** 2
        # Positive floats are ordered as their bits are, and a maximum of integers is vectorised.
        largest = max(largest, np.float64(miss).view(np.int64))
    return squares, _int64(largest).view(np.float64)
