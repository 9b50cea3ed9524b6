"""What each piece of hand-written code gains in a whole call, over what could take its place.

python benchmarks/handwritten.py [BACKEND...]
"""

import sys
from contextlib import ExitStack
from functools import cache, partial
from typing import Any
from unittest.mock import patch

import calls
import numpy as np
from scipy.linalg import eigh, lapack

import hsilab
from hsilab.backends import open_backend
from hsilab.backends.symmetric import cpu as symmetric
from hsilab.backends.symmetric import reference as plain_algebra
from hsilab.backends.topics import cpu, device, reference
from hsilab.experiments.scenes.generated import standin
from hsilab.jit import parallel, threads

SHAPES = {
    "Indian Pines": (145, 145, 200),
    "Cuprite": (350, 350, 188),
    "Urban": (307, 307, 162),
    "HYCA's scene": (110, 110, 224),
    "432 bands": (200, 200, 432),
}


@cache
def scene(name: str) -> np.ndarray:
    return standin(SHAPES[name], "int16")


def leading_eigenpairs(matrix: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
    values, vectors = eigh(matrix, subset_by_index=(len(matrix) - n, len(matrix) - 1))
    return values[::-1], vectors[:, ::-1].copy()


def lapack_elimination(matrix: np.ndarray, invert: bool) -> np.ndarray:
    if not invert:
        return plain_algebra.inverse_factor(matrix).T
    upper = lapack.dpotri(lapack.dpotrf(matrix)[0])[0]
    return upper + np.triu(upper, 1).T


def numpy_rows(count: int, width: int, key: int) -> np.ndarray:
    rows = np.random.default_rng(key).standard_exponential((count, width), np.float32)
    rows /= rows.sum(axis=1, keepdims=True)
    return rows


class Float32Model(reference.Model):
    """The reference, on float32 matrices and with BLAS's threads."""

    def __init__(self, block: np.ndarray, unit: float, *factors: np.ndarray) -> None:
        self._data = (np.maximum(block, 0) / unit).astype(np.float32)
        self._shares, self._topics = factors

    def advance(self, *arguments: Any) -> None:
        with threads._blas().limit(limits=threads.thread_count()):
            super().advance(*arguments)


class LapackEigenproblem:
    """Takes the place of `Tridiagonal`."""

    def __init__(self, matrix: np.ndarray) -> None:
        self.eigenpairs = partial(leading_eigenpairs, matrix)


def comparisons(backend: str) -> list[tuple[str, str, str, dict[str, Any], list[Any]]]:
    """List a piece of code, a function and its scene and options, and patches that replace it."""
    place, swap = open_backend(backend, 0), patch.object
    eigen = [swap(symmetric, "Tridiagonal", LapackEigenproblem)]
    spectrum = [swap(symmetric, "_SMALL", 10**6)]
    cholesky = [swap(symmetric, "eliminate", lapack_elimination)]
    starts = [swap(module, "random_rows", numpy_rows) for module in (cpu, device)]
    few, many = {"n": 4, "iterations": 1000}, {"n": 250, "iterations": 10}
    if backend == "opencl" and not place.is_gpu:
        shared = [swap(place, "is_serial", False)]
        return [
            ("serial.c", "rx", "Indian Pines", {}, shared),
            ("serial.c", "plsa", "Urban", {"n": 4, "iterations": 10}, shared),
        ]
    found = [
        ("eigensolver", "pca", "Indian Pines", {"n": 16}, eigen),
        ("eigensolver", "vd", "Indian Pines", {}, spectrum),
        ("eigensolver", "vd", "Cuprite", {}, spectrum),
        ("Cholesky", "hysime", "Indian Pines", {}, cholesky),
        (
            "Cholesky",
            "matched_filter",
            "Indian Pines",
            {"spectra": scene("Indian Pines")[0, :4]},
            cholesky,
        ),
        ("Cholesky", "hysime", "432 bands", {}, cholesky),
        ("Cholesky", "rx", "432 bands", {}, cholesky),
    ]
    if place.is_gpu:
        unfused = [swap(device, limit, 0) for limit in ("_MOST_FEW", "_MOST_SEVERAL")]
        return [
            *found,
            ("SplitMix", "deplsa", "Urban", {"n": 4}, starts),
            ("fused EM step", "plsa", "Urban", few, unfused),
        ]
    no_loops = [swap(parallel, "thread_count", lambda: 1)]
    no_pool = [swap(threads, "thread_count", lambda: 1)]
    return [
        *found,
        (
            "EM for few topics",
            "plsa",
            "Urban",
            {"n": 4, "iterations": 100},
            [swap(cpu, "_MOST_FEW", 0)],
        ),
        ("EM for many topics", "plsa", "Urban", many, [swap(cpu, "ManyTopics", Float32Model)]),
        ("parallel.loop", "hyca_decode", "HYCA's scene", {}, no_loops),
        ("map_on_threads", "rhseg", "Cuprite", {}, no_pool),
    ]


def main() -> None:
    for backend in sys.argv[1:] or ["numba"]:
        for piece, name, where, options, patches in comparisons(backend):
            data = hsilab.hyca_encode(scene(where)) if name == "hyca_decode" else scene(where)
            call = partial(getattr(hsilab, name), data, backend=backend, **options)
            ours = calls.seconds(call, 0.2)
            with ExitStack() as stack:
                for each in patches:
                    stack.enter_context(each)
                theirs = calls.seconds(call, 0.2)
            print(
                f"{backend:7}{piece:20}{name:12}{where:14}{ours * 1e3:9.2f} ms{theirs / ours:6.2f}x"
            )
    start = calls.seconds(lambda: threads.map_on_threads(abs, range(64)))
    print(f"Handing work to the pool takes {start * 1e6:.0f} µs.")


if __name__ == "__main__":
    main()
