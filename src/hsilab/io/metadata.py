"""What a file, or another beside it, says about the bands of a cube."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hsilab.cube import Cube
from hsilab.errors import InputError
from hsilab.georeference import Georeference
from hsilab.io.envi_header import Header
from hsilab.pixels.units import calibrated, nanometres, wavelengths_in
from hsilab.typing import Array


@dataclass(frozen=True)
class Metadata:
    """Each field is None where the source does not state it."""

    wavelengths: Array | None = None
    good_bands: Array | None = None
    calibration: tuple[Array, Array] | None = None
    """Gains and offsets. Sources often repeat each other's, so only one source's are applied."""
    nodata: float | None = None

    def __or__(self, fallback: "Metadata") -> "Metadata":
        """Take from `fallback` only what this source does not state."""
        stated = {name: value for name, value in vars(self).items() if value is not None}
        return Metadata(**vars(fallback) | stated)

    def cube(self, stored: Any, valid: Array | None, place: Georeference | None) -> Cube:
        gains, offsets = self.calibration or (1, 0)
        data, nodata = calibrated(stored, gains, offsets, self.nodata)
        return Cube(
            data,
            self.wavelengths,
            valid=valid,
            good_bands=self.good_bands,
            nodata=nodata,
            georeference=place,
        )


def calibration(gains: Array, offsets: Array, scale: float = 1) -> tuple[Array, Array] | None:
    """Return the pair, divided by `scale`, or None if it changes nothing."""
    gains = gains if gains.any() else gains + 1  # Some writers put 0 for "no gain".
    changes_values = (gains != scale).any() or offsets.any()
    return (gains / scale, offsets / scale) if changes_values else None


def from_header(header: Header, bands: int, has_alpha: bool = False) -> Metadata:
    """Read ENVI's fields. With `has_alpha`, a list may have one more value, for that band."""

    def length(key: str) -> int:
        return bands + (has_alpha and len(header.words(key)) == bands + 1)

    def per_band(key: str) -> Array | None:
        values = header.optional(key, length(key))
        return None if values is None else values[:bands]

    def named(key: str) -> Array | None:
        names = header.words(key)
        return wavelengths_in(names[:bands]) if len(names) == length(key) else None

    def factors(key: str, default: float) -> Array:
        """Unlike other fields these change the values, so odd ones cannot be ignored."""
        values = header.numbers(key) if header.text(key) else np.array([default])
        if values is not None and np.isfinite(values).all():
            if len(values) == length(key):
                return values[:bands]
            if (values == values[0]).all():
                return np.full(bands, values[0])
        raise InputError(
            f"{header.path}: '{key}' must hold a number for each of the {bands} bands. "
            "Correct the field, or remove it to read the values as they are stored."
        )

    wavelengths = named("wavelength") if header.numbers("wavelength") is None else None
    if wavelengths is None and (values := per_band("wavelength")) is not None:
        wavelengths = nanometres(values, header.text("wavelength units"))
    # Reflectance gains lead straight from the stored values to reflectance.
    kind = "data reflectance" if header.text("data reflectance gain values") else "data"
    scale = scale_factor(header) if kind == "data" else 1
    gains, offsets = factors(f"{kind} gain values", 1), factors(f"{kind} offset values", 0)
    nodata = header.optional("data ignore value", 1)
    return Metadata(
        named("band names") if wavelengths is None else wavelengths,
        per_band("bbl"),
        calibration(gains, offsets, scale),
        None if nodata is None else float(nodata[0]),
    )


def scale_factor(header: Header) -> float:
    scale = header.optional("reflectance scale factor", 1)
    return float(scale[0]) if scale is not None and 0 < scale[0] < np.inf else 1.0


def is_alpha(band: Array) -> bool:
    """Whether a band looks like alpha: where it is not transparent, it is mostly opaque.

    A mark is no proof. GDAL puts one on the last of any four 8-bit bands.
    """
    visible = band[band > 0]
    return bool(visible.size and np.mean(visible == visible.max()) > 0.5)
