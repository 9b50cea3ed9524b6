"""Finding a cube's valid pixels and good bands.

A small sample suggests which bands are alive and which values are usual. One pass screens the
cube against that guess, and the rules of `no_data` judge the few pixels that do not fit it. If
they prove the guess wrong, the cube is screened again.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numba
import numpy as np

from hsilab.pixels import layout, no_data, sampling, screening, screening_kernels
from hsilab.pixels.gaps import Gaps
from hsilab.pixels.screening import BLANK, USUAL, Bounds, Screen
from hsilab.pixels.source import Source
from hsilab.typing import Array


@dataclass(frozen=True)
class Survey:
    valid: Array
    good_bands: Array
    data: Any
    """The cube's own data, or a copy in which gaps are filled."""
    filled_pixels: int = 0


def survey(cube: Source) -> Survey:
    """Survey a cube on the host, in plain NumPy if Numba's compiler is turned off."""
    module = screening if numba.config.DISABLE_JIT else screening_kernels
    return Surveyor(cube).survey(partial(module.screen, cube.data))


def clean_range(cube: Source, first_sample: Callable[[], Array]) -> tuple[Any, Any] | None:
    """If a sample of the cube looks clean, return a range of values that the rest should keep to.

    If every pixel lies within it and has a positive value, no survey is needed: all pixels are
    valid, and all bands that are not flagged are good.
    """
    if cube.declared_valid is not None and not cube.declared_valid.all():
        return None
    sample = first_sample()
    if cube.declared_bands is not None:
        sample = sample[:, cube.declared_bands]
    marker = no_data.declared_marker(cube.nodata, sample.dtype, cube.shape[2])
    return no_data.clean_range(sample, marker) if sample.size else None


def all_valid(cube: Source) -> Survey:
    """Return what a survey finds in a cube that keeps to its `clean_range`."""
    good = np.ones(cube.shape[2], bool) if cube.declared_bands is None else cube.declared_bands
    return Survey(np.ones(cube.shape[:2], bool), good, cube.data)


class Surveyor:
    """A guess at what a cube's usual pixels look like, and the means to put it right."""

    def __init__(self, cube: Source) -> None:
        self._data, self._dtype = cube.data, layout.native_type(cube.data.dtype)
        self._allowed = cube.declared_valid
        unflagged = np.ones(cube.shape[2], bool)
        self._candidates = unflagged if cube.declared_bands is None else cube.declared_bands
        self._marker = no_data.declared_marker(cube.nodata, self._dtype, cube.shape[2])
        if self._allowed is None:
            self._guess(sampling.first_places(*cube.shape[:2]))
        else:
            self._guess(sampling.places_among(self._allowed, sampling.SMALL))

    def _guess(self, places: Array) -> None:
        self._places, self._raw = places, layout.spectra_at(self._data, places)
        sample = np.where(self._candidates, self._raw, np.float64("nan"))
        self._rules = no_data.Rules(sample, self._marker)
        self._range = self._rules.lowest, self._rules.highest

    def survey(self, screen: Screen) -> Survey:
        """Screen the cube, as often as it takes to settle its good bands."""
        states = self._screened(screen)
        if not self._rules.is_informative and (states != BLANK).any():
            self._guess(sampling.places_among(states != BLANK, sampling.LARGE))
            states = self._screened(screen)
        if not states.any():
            return Survey(states == USUAL, self._good(), self._data)
        proven: list[Array] = []
        while True:
            good = self._good()
            gaps = Gaps(self._data, self._rules, states, good)
            if (sparse := gaps.sparse_bands()).any():
                self._candidates = self._candidates & ~sparse
            elif not (valid := gaps.valid()).any():
                return Survey(valid, good, self._data)
            else:
                # Only valid pixels prove that a band varies; the first sample may hold others.
                proven += [*self._valid_sample(valid, good), *gaps.extremes(valid)]
                self._range = no_data.extremes(np.array(proven, float))
                if (self._good() == good).all():
                    return Survey(valid, good, *gaps.filled(valid))
            states = self._screened(screen)

    def _valid_sample(self, valid: Array, good: Array) -> tuple[Array, Array]:
        """Return each band's extremes over some valid pixels."""
        pixels = self._raw[valid.flat[self._places]]
        if len(pixels) < sampling.SMALL // 4:
            pixels = layout.spectra_at(self._data, sampling.places_among(valid, sampling.SMALL))
        return no_data.extremes(self._rules.without_gaps(pixels, good))

    def _good(self) -> Array:
        """Return the bands that vary; in a flat image, those that hold anything."""
        lowest, highest = self._range
        for bands in (highest > lowest, highest == lowest):
            if (bands := bands & self._candidates).any():
                return bands
        return self._candidates

    def _bounds(self) -> Bounds:
        (lowest, highest), (low, high) = self._range, self._rules.safe_range()
        if not (varies := (highest > lowest) & self._candidates).all():
            # A band that seems dead must hold its one value everywhere, or it is looked at again.
            fill = self._raw[0] if len(self._raw) else np.nan
            constant = np.where(np.isnan(lowest), np.where(self._good(), np.nan, fill), lowest)
            low = np.where(varies, low, np.where(self._candidates, constant, -np.inf))
            high = np.where(varies, high, np.where(self._candidates, constant, np.inf))
        return screening.bounds_for(self._dtype, low, high, self._good(), self._marker)

    def _screened(self, screen: Screen) -> Array:
        if not self._candidates.any():
            return np.full(self._data.shape[:2], BLANK, np.uint8)
        states = screen(self._bounds())
        return states if self._allowed is None else np.where(self._allowed, states, np.uint8(BLANK))
