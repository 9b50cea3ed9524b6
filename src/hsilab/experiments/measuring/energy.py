"""Energy from hardware counters: NVML for an NVIDIA board, RAPL for CPU packages."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hsilab.backends import Backend
from hsilab.backends.base import PciAddress
from hsilab.backends.runtime.nvml import read_board
from hsilab.errors import BackendError, HsilabError

POWERCAP = Path("/sys/class/powercap")
_POLL_SECONDS = 0.01
_SETTLE_SECONDS = 0.25
"""Power takes this long to follow the load, and a peak is the mean over at least this long."""


class NoMeterError(HsilabError):
    """No counter covers this backend's hardware."""


@dataclass(frozen=True)
class Meter:
    covers: str
    joules: Callable[[], float]
    """A reading that never falls."""


def meter_for(backend: Backend) -> Meter:
    """Return the counter of the hardware that `backend` computes on, or raise `NoMeterError`."""
    if not backend.is_gpu:
        return rapl_meter(POWERCAP)
    if backend.pci_address is None:
        raise NoMeterError("only NVIDIA's GPUs have a counter that hsilab reads")
    return board_meter(backend.pci_address)


def board_meter(address: PciAddress) -> Meter:
    """Return the counter of the NVIDIA board at `address`, or raise `NoMeterError`."""
    try:
        millijoules = read_board(address, "nvmlDeviceGetTotalEnergyConsumption")
    except BackendError as error:
        raise NoMeterError(f"NVML gives no energy counter: {error}") from error
    return Meter("GPU board (NVML)", lambda: millijoules() / 1e3)


def rapl_meter(root: Path) -> Meter:
    """Return the sum of all CPU packages' counters under `root`, or raise `NoMeterError`."""

    def read(name: str) -> Any:
        return np.array([int((zone / name).read_text()) for zone in zones])

    try:
        zones = [
            zone
            for zone in sorted(root.glob("intel-rapl:*"))
            if (zone / "name").read_text().startswith("package")
        ]
        ranges, last, total = read("max_energy_range_uj") + 1, read("energy_uj"), 0
    except PermissionError as error:
        raise NoMeterError(f"RAPL is not readable: allow reading {error.filename}") from error
    except (OSError, ValueError) as error:  # Docker keeps the links but hides what they point to.
        raise NoMeterError(f"RAPL is listed but hidden, as in a container: {error}") from error
    if not zones:
        raise NoMeterError("this machine exposes no RAPL counter")

    def joules() -> float:
        nonlocal last, total
        before, last = last, read("energy_uj")
        total += int(((last - before) % ranges).sum())  # The counters wrap around.
        return total / 1e6

    return Meter("CPU packages (RAPL)", joules)


@contextmanager
def noting_no_meter(measured: dict[str, Any]) -> Iterator[None]:
    """Turn a `NoMeterError` into the `energy_reason` of a job's measurements."""
    try:
        yield
    except NoMeterError as error:
        measured["energy_reason"] = str(error)


@contextmanager
def _recording(meter: Meter) -> Iterator[list[tuple[float, float]]]:
    """Collect (time, joules) whenever the counter moves, which on some boards is every 100 ms."""
    steps: list[tuple[float, float]] = []
    stop = threading.Event()

    def poll() -> None:
        last = meter.joules()
        while not stop.wait(_POLL_SECONDS):
            if (reading := meter.joules()) != last:
                steps.append((time.perf_counter(), last := reading))

    with ThreadPoolExecutor(1) as pool:
        polling = pool.submit(poll)
        try:
            yield steps
        finally:
            stop.set()
        polling.result()


def _watts(steps: list[tuple[float, float]], start: float) -> tuple[float, float, float]:
    """Return the mean, lowest and peak power, once it has settled."""
    settled = [step for step in steps if step[0] >= start + _SETTLE_SECONDS]
    if len(settled) < 2:
        raise NoMeterError("the counter did not advance")
    times, joules = np.transpose(settled)
    mean = (joules[-1] - joules[0]) / (times[-1] - times[0])
    ends = np.searchsorted(times, times + _SETTLE_SECONDS)
    starts = np.flatnonzero(ends < len(times))
    spans = (joules[ends[starts]] - joules[starts]) / (times[ends[starts]] - times[starts])
    return float(mean), float(spans.min(initial=mean)), float(spans.max(initial=mean))


def idle_watts(meter: Meter, seconds: float) -> tuple[float, float]:
    """Return the mean power at rest, and the range over which it wandered meanwhile."""
    with _recording(meter) as steps:
        start = time.perf_counter()
        time.sleep(_SETTLE_SECONDS + seconds)
    mean, lowest, peak = _watts(steps, start)
    return mean, peak - lowest


def measure(
    call: Callable[[], Any], meter: Meter, idle: float, seconds: float, idle_range: float = 0
) -> dict[str, Any]:
    """Repeat `call` for `seconds`; one call's energy is the mean power times its mean time."""

    def keep_busy(duration: float) -> float:
        start, calls = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - start) < duration:
            call()
            calls += 1
        return elapsed / calls

    return measure_busy(keep_busy, meter, idle, seconds, idle_range)


def measure_busy(
    keep_busy: Callable[[float], float],
    meter: Meter,
    idle: float,
    seconds: float,
    idle_range: float,
) -> dict[str, Any]:
    """Meter `keep_busy`, which repeats a call for a given time and returns its mean time."""
    with _recording(meter) as steps:
        start = time.perf_counter()
        call_seconds = keep_busy(_SETTLE_SECONDS + seconds)
    mean, _, peak = _watts(steps, start)
    # Work cannot lower the power, so a mean below idle shows that idle has drifted by that much.
    noise = idle_range + max(0, idle - mean)
    return {
        "joules": mean * call_seconds,
        "net_joules": (mean - idle) * call_seconds,
        "net_joules_noise": noise * call_seconds,
        "mean_watts": mean,
        "peak_watts": peak,
        "idle_watts": idle,
        "meter": meter.covers,
    }
