"""Turning a few values for each pixel into one score, without bringing them to the host.

Matrices have a row for each of the cube's valid pixels. Scores are float32.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

from hsilab.backends.base import Backend, Matrix, implementations_of
from hsilab.typing import Array

MOST_COLUMNS = 16
FLOOR = 0.1
"""This is added to a squared length before its logarithm is taken, since the length may be 0."""


class Operations(Protocol):
    def place_for(self, backend: Any, size: int) -> Backend:
        """Return the backend that should hold `size` bytes of matrices and work on them.

        It is the given one, or the host's if that is a device which is too small or is a CPU.
        """

    def join(self, blocks: Iterable[tuple[slice, Matrix]], count: int) -> Matrix:
        """Put blocks together into `count` rows. Each comes with the rows that it fills."""

    def sample(self, values: Matrix, rows: Array) -> Array:
        """Return some rows of a float32 matrix or vector, on the host."""

    def sampler(self, backend: Any, rows: Array) -> Callable[[Matrix], Array]:
        """Return `sample` for fixed rows, whose indices then go to a device only once."""

    def log_lengths(
        self, values: Matrix, weights: Array, ends: tuple[int, ...], added: Matrix | None
    ) -> Matrix:
        """Return the sum of log(FLOOR + added + ‖y[:end]‖²) over `ends`, where y = values·weights.

        `values` has at most `MOST_COLUMNS`, `weights` is square, and `added` is a float64 vector.
        """

    def soft_maximum(self, vectors: Sequence[Matrix], weights: Array, offsets: Array) -> Matrix:
        """Return log(1 + Σ exp(weights·v + offsets)), where v holds a pixel's six values."""


on = implementations_of(Operations)
