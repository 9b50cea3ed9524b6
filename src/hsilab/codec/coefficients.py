"""Coding the pixels' coefficients: by prediction from their neighbours, or as wavelets.

Prediction suits fine steps and repeated pixels. Wavelets suit coarse steps in smooth scenes.
"""

from typing import Any

import numpy as np

from hsilab.codec import layers, repeats, wavelets
from hsilab.codec.fields import Reader, Writer
from hsilab.codec.repeats import Arrangement
from hsilab.typing import Array

STEP = 16
"""The quantiser's step, in the whole numbers of the layer."""
_ERROR_FOR_A_BIT = 0.13 * STEP**2
"""The squared error that one more bit removes at this step."""
_MOST_FOR_WAVELETS = 24
"""With more components than this, the steps are fine, and wavelets are not worth trying."""
_WAVELET_DEAD_ZONE = 0.17
_TRIAL_PIXELS = 5000


class Predicted:
    """The (n, k) coefficients of the present pixels, of which `arrangement` says which to code."""

    def __init__(self, values: Array, arrangement: Arrangement) -> None:
        self.arrangement, self._uses = arrangement, np.bincount(arrangement.shown).astype(float)
        steps = np.full(values.shape[1], STEP)
        self._layer = layers.Layer(arrangement.of_coded(values), arrangement.neighbours, steps)

    def quantise(self, gain: float) -> float:
        """Quantise the values times `gain`, and return the sum of squared errors."""
        return float(self._layer.quantise(gain, dead_zone=0.11) @ self._uses)

    def restore(self) -> Array:
        """Return the coded pixels' coefficients, as a reader will get them."""
        return self._layer.restored

    def write(self, out: Writer) -> None:
        self.arrangement.write(out)
        out.integers(0)
        self._layer.write(out)


class Wavelets:
    """The same as `Predicted`. A blank pixel is given the coefficients of the pixel before it."""

    def __init__(self, values: Array, arrangement: Arrangement) -> None:
        self.arrangement, self._values, present = arrangement, values, arrangement.present
        image = values[np.maximum(present.cumsum() - 1, 0)].reshape(*present.shape, -1)
        neighbours, steps = wavelets.layout(*present.shape)[1], np.full(values.shape[1], STEP)
        self._layer = layers.Layer(np.rint(wavelets.forward(image)), neighbours, steps)
        self._rescaling = float(present.mean())

    def quantise(self, gain: float) -> float:
        # The wavelets are only nearly orthogonal, so their errors are rescaled by the last check.
        self._gain = gain
        self._squares = float(self._layer.quantise(gain, _WAVELET_DEAD_ZONE).sum())
        return self._squares * self._rescaling

    def restore(self) -> Array:
        restored = _from_wavelets(self._layer.restored, self.arrangement)
        errors = self.arrangement.of_present(restored) - self._gain * self._values
        self._rescaling = float(np.vdot(errors, errors)) / max(self._squares, 1e-9)
        return restored

    def write(self, out: Writer) -> None:
        self.arrangement.write(out)
        out.integers(1)
        self._layer.write(out)


def _from_wavelets(layer: Array, arrangement: Arrangement) -> Array:
    present = arrangement.present
    image = wavelets.inverse(layer, present.shape).reshape(layer.shape)
    return np.rint(arrangement.of_coded(image if present.all() else image[present.ravel()]))


def read(source: Reader, present: Array, count: int) -> tuple[Arrangement, Array]:
    arrangement, steps = Arrangement.read(source, present), np.full(count, STEP)
    if not source.integer():
        return arrangement, layers.read(source, arrangement.neighbours, steps)
    layer = layers.read(source, wavelets.layout(*present.shape)[1], steps)
    return arrangement, _from_wavelets(layer, arrangement)


def cheapest(values: Array, arrangement: Arrangement, has_residuals: bool) -> Predicted | Wavelets:
    """Return the way of coding that costs least in bits and error together."""
    # The coarsest wavelets of a flat image are as many times its values as its side is long.
    if not 0 < values.shape[1] <= _MOST_FOR_WAVELETS or np.abs(values).max() > 2**17:
        return Predicted(values, arrangement)
    plain = repeats.without_repeats(arrangement.present)
    ways: list[tuple[Any, Arrangement]] = [(Predicted, arrangement)]
    ways.append((Wavelets, arrangement if has_residuals else plain))
    if not has_residuals and len(arrangement.coded) < len(values):
        ways.append((Predicted, plain))
    # A large tile is judged by its first rows.
    rows = len(plain.present)
    if len(values) > 3 * _TRIAL_PIXELS:
        rows = 1 + int(plain.present.sum(axis=1).cumsum().searchsorted(_TRIAL_PIXELS))

    def cost(way: tuple[Any, Arrangement]) -> float:
        part, out = way[1].first_rows(rows), Writer()
        trial = way[0](values[: len(part.shown)], part)
        error: float = trial.quantise(1.0)
        trial.write(out)
        return error + _ERROR_FOR_A_BIT * 8 * len(out.finished())

    kind, chosen = min(ways, key=cost)
    best: Predicted | Wavelets = kind(values, chosen)
    if isinstance(best, Wavelets):
        best.quantise(1.0)
        best.restore()  # This checks how well it can estimate its own error.
    return best
