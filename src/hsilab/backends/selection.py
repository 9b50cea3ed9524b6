"""Opening a backend by name, and what `auto` chooses."""

import gc
import importlib
import math
import os
from contextlib import suppress
from functools import cache
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from hsilab.backends.base import NAMES, Backend, Reference
from hsilab.backends.runtime import caches
from hsilab.errors import BackendError


class Crossover(NamedTuple):
    """The size of cube from which a GPU that is already open is faster than `numba`.

    A cube must reach both `pixels` and `values`. The GPU's time includes the copies to it and back.
    `benchmarks/choice.py` checks these sizes.
    """

    pixels: int = 0
    values: int = 0
    nanoseconds: float = 3
    """The time that one core takes for each value, at the default settings."""
    precision: type = np.float64
    """The type of most of the arithmetic. Consumer GPUs are 32 or 64 times slower in float64."""


ONLY_IF_THERE = Crossover(values=2**63)
"""For work that takes less time than an upload, and so stays wherever the cube is."""
_LEAST_ADVANTAGE = 2
"""How many times faster than the CPU a GPU must compute, to make up for the copies."""
_gpus: list[Backend] = []

_OPENING_NANOSECONDS = 1e9

_RUNTIMES = {"cupy": "cuda", "opencl": "opencl"}
INSTALL = {
    "cupy": "Install NVIDIA's driver and hsilab's `cuda` extra (`cuda12` for drivers before 580, "
    "and for GPUs below compute capability 7.5).",
    "opencl": "Install hsilab's `opencl` extra and an OpenCL driver: your GPU's, or PoCL from "
    "Debian (pocl-opencl-icd) or conda-forge (pocl).",
}


_started_in: dict[str, int] = {}
"""For each backend whose driver has been started, the process that started it."""


def open_backend(name: str, device: int, /) -> Backend:
    """Open a backend on one of its devices, and check that it works.

    Parameters
    ----------
    name : {"numpy", "numba", "cupy", "opencl"}
        The backend.
    device : int
        The device's number, as `hsilab devices` lists it.

    Returns
    -------
    Backend
        The same object on every call with these arguments.

    Raises
    ------
    BackendError
        If it cannot run. The message says what to install or change.

    Examples
    --------
    >>> open_backend("numpy", 0).is_gpu
    False
    """
    _refuse_after_fork(name)
    return _open(name, device)


@cache
def _open(name: str, device: int) -> Backend:
    if name not in NAMES:
        raise BackendError(f"There is no backend {name!r}. Choose auto, {', '.join(NAMES)}.")
    count = device_count(name)
    if not isinstance(device, Integral) or not 0 <= device < count:
        raise BackendError(
            f"The {name} backend has no device {device!r}: it has {count}, numbered from 0. "
            "`hsilab devices` lists them."
        )
    if name not in _RUNTIMES:
        return Reference() if name == "numpy" else Backend()
    try:
        backend = _runtime(name).open_device(device)
        backend.probe()
    except Exception as error:  # Each driver has errors of its own.
        raise _cannot_run(name, error) from error
    if backend.is_gpu:
        _gpus.append(backend)
    return backend


def device_count(name: str) -> int:
    """Return how many devices a backend has, or raise a `BackendError` if it has none."""
    if name not in _RUNTIMES:
        return 1
    _refuse_after_fork(name)
    try:
        count: int = _runtime(name).device_count()
    except Exception as error:
        raise _cannot_run(name, error) from error
    if count == 0:
        raise _cannot_run(name, "no device was found")
    _started_in[name] = os.getpid()
    return count


def working_devices(name: str) -> list[Backend]:
    """Open a backend on each of its devices, and leave out those that do not work."""
    found = []
    with suppress(BackendError):
        for index in range(device_count(name)):
            with suppress(BackendError):
                found.append(open_backend(name, index))
    return found


def choose(
    name: str, device: int, gpu_from: Crossover | None, shape: tuple[int, ...], once: bool = False
) -> Backend:
    """Open the named backend, or for "auto" the one that is fastest on a cube of this shape.

    Parameters
    ----------
    name : str
        A backend, or "auto".
    device : int
        The device's number.
    gpu_from : Crossover or None
        The size from which a GPU is faster for this algorithm; None if it never is.
    shape : tuple of int
        The cube's rows, columns and bands.
    once : bool
        Whether the process makes only this call, which must then also pay for opening the GPU.

    Returns
    -------
    Backend
        For "auto", `cupy` if a GPU works and is faster, and otherwise `numba`. If Numba's compiler
        is turned off, "auto" gives `numpy`.

    Examples
    --------
    >>> choose("auto", 0, Crossover(pixels=1000), (10, 10, 200)).name
    'numba'
    """
    if name != "auto":
        return open_backend(name, device)
    import numba

    if numba.config.DISABLE_JIT:
        return open_backend("numpy", 0)
    pixels, values = shape[0] * shape[1], math.prod(shape)
    pays = gpu_from is not None and pixels >= gpu_from.pixels and values >= gpu_from.values
    if gpu_from and once:
        from hsilab.jit.threads import thread_count

        pays &= values * gpu_from.nanoseconds / thread_count() >= _OPENING_NANOSECONDS
    if gpu_from and pays and _gpu_works() and _gpu_is_faster(device, gpu_from.precision):
        return open_backend("cupy", device)
    return open_backend("numba", 0)


def release_memory() -> None:
    """Let every open GPU give back what a large call has left in its pool."""
    for gpu in _gpus:
        gpu.release_memory()


@cache
def _gpu_is_faster(device: int, precision: type) -> bool:
    gpu, host = open_backend("cupy", device), open_backend("numba", 0)
    return gpu.multiply_add_rate(precision) >= _LEAST_ADVANTAGE * host.multiply_add_rate(precision)


@cache
def _gpu_works() -> bool:
    try:
        open_backend("cupy", 0)
    except BackendError:
        return False
    return True


def _after_fork() -> None:
    _gpu_works.cache_clear()
    _gpus.clear()
    if _started_in:  # Collecting a device array that the parent left would crash in the driver.
        gc.freeze()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def _refuse_after_fork(name: str) -> None:
    """Raise a `BackendError` if this process was forked from one that had started the driver.

    A forked child inherits the driver's state but not its threads, so any call could hang.
    """
    if _started_in.get(name, os.getpid()) != os.getpid():
        raise BackendError(
            f"The {name} backend cannot run in a process that was forked after its parent used "
            'it. Start workers with multiprocessing.get_context("spawn"), or use the numba backend.'
        )


def _runtime(name: str) -> Any:
    caches.avoid_unwritable(name)
    return importlib.import_module(f"hsilab.backends.runtime.{_RUNTIMES[name]}")


def _cannot_run(name: str, cause: object) -> BackendError:
    reason = " ".join(str(cause).split())[:300].rstrip(".")
    return BackendError(f"The {name} backend cannot run here: {reason}. {INSTALL[name]}")
