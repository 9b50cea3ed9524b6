"""How many threads to use, and a pool of Python threads for long pieces of work.

Work is split with `threads.map_on_threads`, unless it runs wholly inside one kernel in steps that
can be shorter than a millisecond, which use `parallel.loop`.

Numba's own `prange` is not used. It compiles several times more slowly, and its default threading
layers abort the process when called from several threads or after `fork`.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import numba
from threadpoolctl import ThreadpoolController

from hsilab.jit.limits import usable_cores

T = TypeVar("T")
R = TypeVar("R")

before_mapping: list[Callable[[], None]] = []
"""What to call before the pool's threads are woken. `parallel` frees its cores in this way."""


@cache
def most_threads() -> int:
    """Return `NUMBA_NUM_THREADS` if it is set, and otherwise the number of usable cores."""
    threads = int(numba.config.NUMBA_NUM_THREADS)
    return threads if "NUMBA_NUM_THREADS" in os.environ else min(threads, usable_cores())


def thread_count() -> int:
    """Return the number of threads to use now, which `numba.set_num_threads` can lower."""
    try:
        numba.threading_layer()
    except ValueError:
        # Numba's own threads have not started, so nobody has called `set_num_threads`.
        # Calling `get_num_threads` would start them.
        return most_threads()
    return min(int(numba.get_num_threads()), most_threads())


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(most_threads(), thread_name_prefix="hsilab")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def map_on_threads(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Return `[work(item) for item in items]`. Each thread takes the next item when it is free."""
    helpers = min(thread_count(), len(items)) - 1 if len(items) > 1 else 0
    if helpers < 1:
        return [work(item) for item in items]
    results: list[Any] = [None] * len(items)
    remaining = iter(range(len(items)))

    def drain() -> None:
        try:
            for index in remaining:
                results[index] = work(items[index])
        finally:
            # After an error or Ctrl-C, use up the items so that the other threads stop too.
            for _ in remaining:
                pass

    for prepare in before_mapping:
        prepare()
    futures = [_pool().submit(drain) for _ in range(helpers)]
    try:
        drain()
    finally:
        started = [future for future in futures if not future.cancel()]
        wait(started)
    for future in started:
        future.result()
    return results


def in_background(work: Callable[[], R]) -> Callable[[], R]:
    """Start `work` on the pool, and return a function that waits for its result.

    If no thread has begun the work by then, that function does the work itself.
    """
    future = _pool().submit(work)
    return lambda: work() if future.cancel() else future.result()


def even_slices(count: int, least: int, most: int = 64) -> list[slice]:
    """Split `range(count)` into at most `most` even slices of at least `least` items each.

    The split ignores the thread count, so sums over it come out the same on any machine.
    """
    parts = max(1, min(most, count // max(1, least)))
    parts = 1 << (parts.bit_length() - 1)  # A power of two divides evenly among most CPUs.
    return [slice(count * part // parts, count * (part + 1) // parts) for part in range(parts)]


@cache
def _blas() -> ThreadpoolController:
    # SciPy brings a BLAS of its own, which threadpoolctl finds only once it is loaded.
    import scipy.linalg  # noqa: F401

    return ThreadpoolController().select(user_api="blas")


_blas_lock = threading.Lock()
_blas_limits: list[Any] = []


@contextmanager
def serial_blas() -> Iterator[None]:
    """Limit BLAS to one thread, because its idle threads spin and would take cores from ours.

    The limit applies to the whole process, so it is lifted only when the last caller leaves.
    """
    with _blas_lock:
        _blas_limits.append(None if _blas_limits else _blas().limit(limits=1))
    try:
        yield
    finally:
        with _blas_lock:
            if (first := _blas_limits.pop()) is not None:
                first.restore_original_limits()
