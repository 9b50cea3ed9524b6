"""Jobs that are more than one call of the library. Each module has a function of its name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Deferred:
    """Returned by a job's function after its set-up, so that only `run` is timed."""

    run: Callable[[], Any]
    keep: Callable[[Any], Any] = lambda result: result
    """Reduces the result to what is stored and scored."""
