"""The iterations of the published baselines, which factorise pixels into shares and spectra.

`descend` and `multiply` pass over the pixels thousands of times, so they see them only along a few
orthonormal `axes`, a (bands, dimensions) array. Those coordinates are called the *points*.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from hsilab.backends.base import Matrix, implementations_of
from hsilab.jit.threads import map_on_threads
from hsilab.typing import Array

INNER_STEPS = 5
"""A round of entropic descent takes this many steps on the shares, and as many on the weights."""
LEAST_LOGIT = -40
"""A floor that keeps float32 weights out of the slow denormal range."""
UNPENALISED = 1e-4
"""Shares below this are updated without the L½ penalty, whose slope is infinite at zero."""
TINY = 1e-12
"""A floor that keeps float32 products out of the slow denormal range."""

Streams = Sequence[np.random.Generator]


class Trial(NamedTuple):
    """Where one start of entropic descent has ended."""

    error: float
    """The sum of the residuals' absolute values, over all bands."""
    spectra: Array
    shares: Callable[[], Array]
    """A function that brings the (pixels, n) shares to the host."""


class Outside(NamedTuple):
    """How the pixels lie outside a simplex, under a hinge whose corner is rounded over a width w.

    A pixel's *depth* beyond a facet is w/2 less its share, and its *push* is depth / w, clipped to
    the range from 0 to 1. The pixel is *near* the facet if the push is neither 0 nor 1.
    """

    penalty: float
    """The sum of push · (depth − push · w/2) over all pixels and facets."""
    sums: Callable[[], tuple[Array, Array]]
    """A function that returns two sums of the pixels' shares a for each facet: Σ push · a over all
    pixels, as (n, n), and Σ aaᵀ over the near ones, as (n, n, n)."""


Hinge = Callable[[Array, float], Outside]
"""A function of Q and w. The shares are Q times the pixel's scores, with a 1 after them."""


class Operations(Protocol):
    def largest(self, block: Matrix) -> float:
        """Return the block's largest value."""

    def divided(self, block: Matrix, divisors: Array, least: float) -> Matrix:
        """Return max(block / divisors, least) in float32, with one divisor, or one for each row."""

    def descend(
        self, backend: Any, units: Matrix, axes: Array, streams: Streams, n: int, rounds: int
    ) -> list[Trial]:
        """Take the rounds that `hsilab.edaa` describes, from the start that each stream draws."""

    def multiply(
        self,
        backend: Any,
        data: Matrix,
        axes: Array,
        start: tuple[Array, Array],
        penalties: tuple[float, float],
        steps: int,
    ) -> tuple[Array, Array]:
        """Make the updates of `hsilab.sparse_nmf`, with the `penalties` λ and δ.

        Both `start` and the result are the (pixels, n) shares and the (n, bands) spectra.
        """

    def hinge(self, scores: Matrix) -> Hinge:
        """Return the hinge of `hsilab.minvol` for the pixels' (pixels, n − 1) float64 scores."""

    def lasso(
        self, backend: Any, targets: Matrix, penalty: float, gram: Array, rank: int
    ) -> Matrix:
        """Do as `solvers.nonnegative` does, for `targets` less the penalty. It may change them."""


on = implementations_of(Operations)


def draw_starts(streams: Streams, n: int, count: int) -> tuple[Array, Array]:
    """Return the (starts, n, count) logits of the weights, and each start's factor for steps."""
    logits = np.empty((len(streams), n, count), np.float32)

    def draw(start: int) -> float:
        for row in logits[start]:
            np.multiply(streams[start].random(count), 0.1, out=row)
        return float(2.0 ** streams[start].integers(-3, 4))

    return logits, np.array(map_on_threads(draw, range(len(streams))))


def share_steps(factors: Array, spectra: Array) -> Array:
    """Return the length of each start's steps on the shares, from its first spectra."""
    return np.asarray(factors / np.linalg.norm(spectra, 2, axis=(1, 2)) ** 2)
