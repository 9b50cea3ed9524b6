"""Approximating each pixel by the mean and a few spectra, all quantised."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hsilab.codec import coefficients, kernels, layers, repeats
from hsilab.codec.coefficients import STEP
from hsilab.codec.fields import Reader, Writer, require
from hsilab.codec.repeats import Arrangement
from hsilab.codec.rotation import sparse_rotation
from hsilab.typing import Array

_PIXELS_AT_ONCE = 512
_UNIT_LENGTH = 2**20
"""The length of a spectrum, in the whole numbers of its layer."""
_MEAN_UNITS = 256
"""The mean's whole numbers count in this fraction of the planned step."""
_FINEST_STEP = 2.0**-18
"""As a share of the longest pixel. It keeps every sum of products below 2⁵³, and so exact."""
_WORTH_CODING, _ERROR = 0.15, 0.085
"""The least variance of a coded component, and its mean squared error, in squared steps."""
_ROTATED_PIXELS = 5000


def chunks(count: int) -> Iterator[slice]:
    """Split pixels into runs that stay in the processor's cache."""
    return (slice(at, min(at + _PIXELS_AT_ONCE, count)) for at in range(0, count, _PIXELS_AT_ONCE))


def level_of(sizes: Array) -> Array:
    """Return the number of the highest level that is at most each size. An octave has four."""
    fractions, exponents = np.frexp(sizes)
    return 4 * (exponents.astype(np.int64) - 1) + (8 * fractions).astype(np.int64) - 4


def size_at(levels: Array) -> Array:
    return np.ldexp(4.0 + levels % 4, (levels // 4 - 2).astype(np.int32))


@dataclass(frozen=True)
class Approximation:
    """Counts are approximated by `sums`, times `factors`, rounded to whole numbers."""

    arrangement: Arrangement
    coefficients: Array
    """A row for each coded pixel."""
    spectra: Array
    """The last one is the mean, whose coefficient is 1."""
    factors: Array

    def sums(self, pixels: slice) -> Array:
        """Mix the spectra. These are whole numbers, so any BLAS returns the same."""
        weights = np.ones((pixels.stop - pixels.start, len(self.spectra)))
        weights[:, :-1] = self.coefficients[pixels]
        return weights @ self.spectra


def _approximation(
    coded: tuple[Arrangement, Array], spectra: Array, levels: Array, planned: float, step: float
) -> Approximation:
    unit = step / (STEP * _UNIT_LENGTH)
    matrix = np.ascontiguousarray(spectra.T, float)
    matrix[-1] = np.rint(matrix[-1] * (planned / _MEAN_UNITS / unit))
    return Approximation(*coded, matrix, size_at(levels) * unit)


def _band_neighbours(bands: int) -> Array:
    """Return the four bands before each band. The band before it stands in for missing ones."""
    before = np.arange(bands)[:, None] - np.arange(1, 5)
    return (np.where(before < 0, before[:, :1], before) % (bands + 1)).astype(np.int32)


def read(source: Reader, present: Array, bands: int) -> Approximation:
    levels, count = source.integers(bands).cumsum(), source.integer()
    require(0 <= count <= bands, "it has more spectra than bands")
    planned, step = source.values(2, np.float32).tolist()
    spectra = layers.read(source, _band_neighbours(bands), size_at(source.integers(count + 1)))
    return _approximation(coefficients.read(source, present, count), spectra, levels, planned, step)


class Transform:
    """The spectra and coefficients of (n, bands) counts, ready to be quantised and written.

    No count is larger than `largest`. Each band is divided by its entry in `scales`. In those
    units, give either the quantiser's `step`, or the mean squared `error` for which to plan one.
    `residual_bits` is about what each pixel will cost besides its coefficients. The spectra are
    fitted to every `stride`th pixel.

    With scales of 1, `missed` is the mean squared error that the spectra leave at any step, and
    `expected_miss` is what they left of the pixels that they were fitted to.
    """

    def __init__(
        self,
        counts: Array,
        present: Array,
        largest: float,
        scales: Array,
        step: float = 0,
        error: float = 0,
        residual_bits: float = 0,
        stride: int = 1,
    ) -> None:
        self._levels, self._size = level_of(scales), counts.size
        scales, (count, bands) = size_at(self._levels), counts.shape
        mean, covariance = _moments(counts[::stride])
        covariance /= np.outer(scales, scales)
        variances, axes = np.linalg.eigh(covariance)
        longest = max(largest, 1) * np.linalg.norm(1 / scales)
        step = max(step or _step_for(variances, error), longest * _FINEST_STEP)
        self._planned = self._step = step = float(np.float32(step))
        is_kept = variances > _WORTH_CODING * step**2
        axes, self.expected_miss = axes[:, is_kept], variances[~is_kept].sum() / bands
        bits = np.log2(variances[is_kept] / (_ERROR * step**2)).sum() / 2
        arrangement = repeats.arranged(counts, present, bits + residual_bits)
        coded, neighbours = arrangement.coded, arrangement.neighbours
        if len(coded) > 8 * axes.shape[1] > 8:
            rows = np.arange(1, len(coded), 1 + len(coded) // _ROTATED_PIXELS)
            scaled = axes / (step * scales[:, None])
            # Neighbours typically predict about a third of a pixel's distance from the mean each.
            misses = np.concatenate(
                [
                    (3 * counts[coded[own]] - counts[coded[neighbours[own, :2].T]].sum(0, np.int32))
                    @ scaled
                    for own in np.array_split(rows, 1 + len(rows) // _PIXELS_AT_ONCE)
                ]
            )
            axes = axes @ sparse_rotation((misses - mean @ scaled) / 3)
        self._code_spectra(axes, mean / scales, covariance, count)
        values = self._project(counts, scales)
        self._coefficients = coefficients.cheapest(values, arrangement, residual_bits > 0)

    def _code_spectra(self, axes: Array, mean: Array, covariance: Array, count: int) -> None:
        """Quantise each spectrum so that a bit spent on it buys as much as one on a coefficient."""
        spreads = np.sqrt(np.maximum((covariance @ axes * axes).sum(axis=0), 1e-30))
        # The coefficients make up for the part of the error that lies within the spectra's span.
        slack = self._planned * np.sqrt(len(axes) / max(len(axes) - axes.shape[1], 1) / count)
        # Coarser spectra would be too far from orthogonal.
        steps = np.minimum(slack / spreads, 0.4 / np.sqrt(len(axes))) * _UNIT_LENGTH
        steps = np.append(steps, min(slack / self._planned, 1) * _MEAN_UNITS)
        # From 4 upwards, the size at every level is a whole number.
        self._spectra_levels = level_of(np.maximum(steps, 4))
        values = np.column_stack([axes * _UNIT_LENGTH, mean * (_MEAN_UNITS / self._planned)])
        neighbours, steps = _band_neighbours(len(axes)), size_at(self._spectra_levels)
        self._spectra = layers.Layer(np.rint(values), neighbours, steps)
        self._spectra.quantise()

    def _project(self, counts: Array, scales: Array) -> Array:
        """Return the coefficients, and note what the spectra miss of the counts, on average."""
        spectra = self._spectra.restored[:, :-1] / _UNIT_LENGTH
        origin = self._spectra.restored[:, -1] * (self._planned / _MEAN_UNITS) * scales
        axes, triangle = np.linalg.qr(spectra)
        axes, mixing = axes / scales[:, None], np.linalg.inv(triangle).T * (STEP / self._planned)
        mixing = mixing.astype(np.float32)
        values, missed = np.empty((len(counts), len(triangle)), np.int32), 0.0
        centred = np.empty((_PIXELS_AT_ONCE, len(origin)))
        for chunk in chunks(len(counts)):
            block = centred[: chunk.stop - chunk.start]
            missed += kernels.centre(counts[chunk], origin, block)
            lengths = block @ axes
            missed -= np.vdot(lengths, lengths)
            values[chunk] = np.rint(lengths.astype(np.float32) @ mixing)
        self.missed = missed / counts.size
        return values

    def quantise(self, step: float | None = None) -> float:
        """Quantise the coefficients, and return the mean squared error to expect of the counts."""
        self._step = float(np.float32(step or self._planned))
        squares = self._coefficients.quantise(self._planned / self._step)
        return squares * (self._step / STEP) ** 2 / self._size

    def reach(self, error: float) -> None:
        """Quantise with the step that gives nearly this mean squared error."""
        wanted, step, power = max(error - self.missed, error / 100), self._step, 1.8
        last: tuple[float, float] | None = None
        for _ in range(6):
            found = max(self.quantise(step), 1e-9 * wanted)
            if abs(found - wanted) < 0.003 * error or (last and last[0] == step):
                break
            if last:
                power = np.clip(np.log(found / last[1]) / np.log(step / last[0]), 0.5, 2.5)
            last, step = (step, found), step * (wanted / found) ** (1 / power)
            step = np.clip(step, self._planned / 4, self._planned * 16)

    def approximation(self) -> Approximation:
        coded = self._coefficients.arrangement, self._coefficients.restore()
        return _approximation(
            coded, self._spectra.restored, self._levels, self._planned, self._step
        )

    def write(self, out: Writer) -> None:
        out.integers(np.diff(self._levels, prepend=0))
        out.integers(len(self._spectra_levels) - 1)
        out.values(np.array([self._planned, self._step], np.float32))
        out.integers(self._spectra_levels)
        self._spectra.write(out)
        self._coefficients.write(out)


def _moments(counts: Array) -> tuple[Array, Array]:
    """Return the mean and the covariance."""
    mean, centred = counts.mean(axis=0), np.empty(counts.shape)
    kernels.centre(np.ascontiguousarray(counts), mean, centred)
    return mean, centred.T @ centred / len(counts)


def _step_for(variances: Array, error: float) -> float:
    """Return the step at which dropping the weak components and coding the rest gives `error`."""
    steps = np.sqrt(error / _WORTH_CODING) * 2 ** (np.arange(160) / 16)
    squares = steps[:, None] ** 2
    errors = np.where(variances > _WORTH_CODING * squares, _ERROR * squares, variances)
    # Once every component is dropped, a larger step would only spoil the mean.
    is_useful = _WORTH_CODING * steps**2 < 2 * variances.max()
    return float(steps[np.flatnonzero(is_useful & (errors.mean(axis=1) <= error)).max(initial=0)])
