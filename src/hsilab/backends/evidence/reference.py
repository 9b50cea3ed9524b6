"""Scores in NumPy. They are found in parts that fit in the cache, which threads share."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from hsilab.backends.base import Backend, Matrix
from hsilab.backends.evidence import FLOOR
from hsilab.jit.threads import even_slices, map_on_threads
from hsilab.pixels import memory
from hsilab.typing import Array


def place_for(backend: Backend, size: int) -> Backend:
    return backend


def join(blocks: Iterable[tuple[slice, Matrix]], count: int) -> Array:
    joined = None
    for rows, block in blocks:
        if len(block) == count:
            joined = block
            continue
        if joined is None:
            joined = memory.allocate((count, *block.shape[1:]), block.dtype)
        joined[rows] = block
        memory.put_away(joined)
    assert joined is not None
    return joined


def sample(values: Array, rows: Array) -> Array:
    return values[rows]


def sampler(backend: Backend, rows: Array) -> Callable[[Array], Array]:
    return lambda values: sample(values, rows)


def log_lengths(
    values: Array, weights: Array, ends: tuple[int, ...], added: Matrix | None
) -> Array:
    weights = weights.astype(np.float32)
    leading = (np.arange(len(weights)) < np.array(ends)[:, None]).astype(np.float32)

    def scores(rows: slice) -> Array:
        lengths = leading @ np.square(values[rows] @ weights).T + FLOOR
        if added is not None:
            lengths += added[rows]
        return np.log(lengths).sum(axis=0)

    return _in_parts(scores, values)


def soft_maximum(vectors: Sequence[Matrix], weights: Array, offsets: Array) -> Array:
    weights, offsets = weights.astype(np.float32), offsets.astype(np.float32)

    def scores(rows: slice) -> Array:
        terms = weights @ np.stack([vector[rows] for vector in vectors]) + offsets[:, None]
        largest = terms.max(axis=0, initial=0)  # Taking this out keeps the powers finite.
        return largest + np.log(np.exp(-largest) + np.exp(terms - largest).sum(axis=0))

    return _in_parts(scores, *vectors)


def _in_parts(scores: Callable[[slice], Array], *inputs: Array) -> Array:
    """Score runs of rows, so that inputs in temporary files never fill the memory."""
    out = np.empty(len(inputs[0]), np.float32)
    row_bytes = sum(each[0].nbytes for each in inputs)
    for run in memory.row_runs(len(out), row_bytes, memory.budget() // 2):
        count = run.stop - run.start
        parts = even_slices(count, 2**13, most=count)
        map_on_threads(
            lambda rows: np.copyto(out[rows], scores(rows)),
            [slice(run.start + part.start, run.start + part.stop) for part in parts],
        )
        memory.put_away(*inputs)
    return out
