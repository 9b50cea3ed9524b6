"""Timing a call from host array to host result: first, warm, and stage by stage."""

import statistics
from collections import defaultdict
from collections.abc import Callable
from time import perf_counter, process_time, sleep
from typing import Any

from hsilab.pixels import stages

_SLOW_SECONDS = 0.2
"""A call this slow is not disturbed by timing its stages, so that call counts as a repeat."""


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    start = perf_counter()
    result = call()
    return perf_counter() - start, result


class _StageClock(stages.Listener):
    """Adds up the seconds in each stage. Time in a nested stage counts only for the inner one."""

    def __init__(self, synchronize: Callable[[], None]) -> None:
        self.seconds: dict[str, float] = defaultdict(float)
        self._synchronize, self._since = synchronize, perf_counter()
        self._open: list[str] = []

    def _charge(self) -> None:
        self._synchronize()
        since, self._since = self._since, perf_counter()
        if self._open:
            self.seconds[self._open[-1]] += self._since - since

    def begin(self, name: str) -> None:
        self._charge()
        self._open.append(name)

    def end(self, name: str) -> None:
        self._charge()
        self._open.pop()


def _wait_for_quiet() -> None:
    """Wait, for at most a quarter of a second, until no other thread of this process is busy.

    After a call, BLAS's threads spin for about a tenth of a second, and would slow the next one.
    """
    for _ in range(50):
        before = process_time()
        sleep(0.005)
        if process_time() - before < 0.001:
            return


def repeat(
    call: Callable[[], Any], budget: float, samples: list[float] | None = None
) -> list[float]:
    """Add times of calls to `samples` until they fill `budget` seconds. There is at least one."""
    _wait_for_quiet()
    return _sampled(lambda: timed(call)[0], budget, list(samples or []))


def measure(
    call: Callable[[], Any], synchronize: Callable[[], None], budget: float
) -> dict[str, Any]:
    """Return the median and range of warm calls, and one call's stages. Warm `call` up first."""
    clock = _StageClock(synchronize)
    with stages.listening(clock):
        listened, _ = timed(call)
    samples = repeat(call, budget, [listened] if listened > _SLOW_SECONDS else [])
    return _spread(samples) | {f"stage.{name}": seconds for name, seconds in clock.seconds.items()}


def measure_remote(time_call: Callable[[], float], budget: float) -> dict[str, Any]:
    """Time a call in another process. `time_call` makes it once, and returns its seconds."""
    return _spread(_sampled(time_call, budget, []))


def _sampled(time_call: Callable[[], float], budget: float, samples: list[float]) -> list[float]:
    while not samples or (sum(samples) < budget and len(samples) < 1000):
        samples.append(time_call())
    return samples


def _spread(samples: list[float]) -> dict[str, Any]:
    return {
        "seconds": statistics.median(samples),
        "seconds_min": min(samples),
        "seconds_max": max(samples),
        "repeats": len(samples),
    }
