"""Coding a layer: an (n, width) array of whole numbers, each row of which resembles its neighbours.

A tile has up to three: its spectra, each pixel's coefficients, and each pixel's residuals.
"""

from typing import Any

import numpy as np

from hsilab.codec import kernels
from hsilab.codec.fields import Reader, Writer, require
from hsilab.codec.kernels import CONTEXTS, TOKENS, WEIGHT_BITS
from hsilab.errors import BackendError
from hsilab.typing import Array

_FITTED_ROWS = 1500
_WEIGHTS_COST = 24
"""About how many bits one column's four weights take in the file."""
_FEW_INDICES = 50_000
"""A smaller layer uses half as many contexts, because each has a table to store."""


class Layer:
    """A layer to be written. `quantise` may be called again and again before `write`."""

    def __init__(self, values: Array, neighbours: Array, steps: Array) -> None:
        self._values: Array = np.ascontiguousarray(values, np.int32)
        self._neighbours = neighbours
        self._steps = steps.astype(np.int32)
        self._weights = _predictor(self._values, neighbours, steps)
        self._indices = np.empty(values.shape, np.int32)
        self._restored = _with_zero_row(*values.shape)
        self.restored = self._restored[:-1]
        """What a reader will get."""

    def quantise(self, gain: float = 1.0, dead_zone: float = 0.0) -> Array:
        """Quantise the values times `gain`, and return each row's sum of squared errors."""
        errors = np.empty(len(self._values))
        kernels.quantise(
            self._values, gain, self._neighbours, self._weights, self._steps, dead_zone,
            self._indices, self._restored, errors,
        )  # fmt: skip
        return errors

    def write(self, out: Writer) -> None:
        (rows, width), size = self._values.shape, self._values.size
        if not size:
            return
        coarse, contexts = int(size < _FEW_INDICES), np.empty((rows, width), np.uint8)
        sizes, work = _with_zero_row(rows, width), np.zeros((3, width), np.int32)
        kernels.classify(self._indices, self._neighbours, coarse, sizes, work, contexts)
        tallies = np.zeros((4, CONTEXTS), np.int64)
        kernels.count_contexts(contexts.ravel(), tallies)
        counts, tokens = tallies.sum(axis=0), np.empty(size, np.uint8)
        ends = counts.cumsum()
        histograms, raw = np.zeros((CONTEXTS, TOKENS), np.int64), sizes.ravel().view(np.uint32)
        cursors = (ends - counts).astype(np.uint64)
        used = kernels.split(
            self._indices.ravel(), contexts.ravel(), cursors, tokens, histograms, raw
        )
        # The square root keeps as many digits of a frequency as are worth storing.
        roots = np.where(histograms, np.maximum(np.rint(np.sqrt(histograms) / 2), 1), 0)
        tables = [np.trim_zeros(row, "b") for row in roots]
        coder = _entropy_coding().stack.AnsCoder()
        for table, count, end in reversed(list(zip(tables, counts, ends, strict=True))):
            if len(table) > 1:
                coder.encode_reverse(tokens[end - count : end].astype(np.int32), _model(table))
        for field in (self._weights, coarse, counts, list(map(len, tables)), np.hstack(tables)):
            out.integers(field)
        out.words(coder.get_compressed())
        out.words(raw[:used])


def read(source: Reader, neighbours: Array, steps: Array) -> Array:
    """Return the `restored` values of a layer that was written with these neighbours and steps."""
    rows, width = len(neighbours), len(steps)
    restored = _with_zero_row(rows, width)
    if not rows * width:
        return restored[:-1]
    weights = source.integers(4 * width).astype(np.int32).reshape(4, width)
    coarse, counts, lengths = source.integer(), source.integers(CONTEXTS), source.integers(CONTEXTS)
    require(coarse in (0, 1) and 0 <= lengths.min() <= lengths.max() <= TOKENS, "a table is wrong")
    require(counts.min() >= 0 and sum(counts.tolist()) == rows * width, "its counts do not add up")
    tables = np.split(source.integers(lengths.sum()), lengths.cumsum()[:-1])
    coder, ends = _entropy_coding().stack.AnsCoder(source.words()), counts.cumsum()
    tokens = np.zeros(rows * width, np.uint8)
    for table, count, end in zip(tables, counts, ends, strict=True):
        if len(table) > 1:
            require(table[-1] > 0, "a table is wrong")
            tokens[end - count : end] = coder.decode(_model(table), int(count))
    cursors, raw = (ends - counts).astype(np.uint64), np.pad(source.words(), (0, 2))
    kernels.restore(
        tokens, cursors, raw, neighbours, weights, steps.astype(np.int32), coarse,
        _with_zero_row(rows, width), np.zeros((3, width), np.int32), np.empty(width, np.uint8),
        restored,
    )  # fmt: skip
    require(coder.is_empty() and (cursors == ends).all(), "its indices do not fit their contexts")
    return restored[:-1]


def _with_zero_row(rows: int, width: int) -> Array:
    array = np.empty((rows + 1, width), np.int32)
    array[-1] = 0
    return array


def _entropy_coding() -> Any:
    try:
        import constriction
    except ImportError as error:
        raise BackendError(
            "Compressed cubes need the package constriction. Run `pip install constriction`; on "
            "Linux on Arm, that needs a Rust compiler."
        ) from error
    return constriction.stream


def _model(roots: Array) -> Any:
    return _entropy_coding().model.Categorical(np.square(roots, dtype=float), perfect=False)


def _predictor(values: Array, neighbours: Array, steps: Array) -> Array:
    """Return (4, width) weights that predict each column from its neighbours, by least squares."""
    rows = np.flatnonzero(neighbours.max(axis=1) < len(values))
    rows = rows[:: 1 + len(rows) // _FITTED_ROWS]
    if len(rows) < 8:
        return np.zeros((4, values.shape[1]), np.int32)
    taken = values[np.vstack([neighbours[rows].T, rows])].astype(float)
    products = np.empty((values.shape[1], 5, 5))
    for a, b in zip(*np.triu_indices(5), strict=True):
        products[:, a, b] = products[:, b, a] = np.einsum("ij,ij->j", taken[a], taken[b])
    # The real neighbours will be quantised, which adds some noise to them.
    noise = 0.02 * len(rows) * np.square(steps, dtype=float) + 1e-9 * products[:, 4, 4]
    products += noise[:, None, None] * np.eye(5)
    weights = np.linalg.solve(products[:, :4, :4], products[:, :4, 4:])[..., 0]
    left = 1 - (weights * products[:, :4, 4]).sum(axis=1) / products[:, 4, 4]
    # Four weights fit a little of any sample by chance.
    bits_saved = len(values) * (-np.log2(np.maximum(left, 1e-12)) / 2 - 4 / len(rows))
    weights[bits_saved < _WEIGHTS_COST] = 0
    # Rounding the running sums keeps the total, on which the prediction of a smooth area depends.
    sums = np.rint(weights.clip(-1.9, 1.9).cumsum(axis=1) * 2**WEIGHT_BITS)
    return np.ascontiguousarray(np.diff(sums, prepend=0).T, np.int32)
