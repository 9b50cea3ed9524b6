"""PRISMA, levels 1 and 2B to 2D, whose two detectors and error matrices make up one cube."""

from typing import Any

import numpy as np

from hsilab.cube import Cube
from hsilab.georeference import Georeference
from hsilab.io import locations
from hsilab.pixels.lazy import Windows
from hsilab.pixels.units import calibrated
from hsilab.typing import Array

_PIXEL_METRES = 30.0
# In the error matrices, 1 marks a defective detector element and 4 a value that could not be
# computed. The other codes mark saturated, negative or less certain values, which are data.
_FAULTS = (1, 4)


def swath_of(file: Any) -> Any:
    """Return the group that holds the coregistered cubes, or None in any other HDF5 file."""
    swaths = file.get("HDFEOS/SWATHS", {})
    names = (name for name in swaths if name.startswith("PRS_") and name.endswith("_HCO"))
    return next((swaths[name] for name in names), None)


def read(attributes: Any, swath: Any) -> Cube:
    def number(name: str) -> float:
        return float(np.ravel(attributes[name])[0])

    detectors = [swath[f"Data Fields/{name}_Cube"] for name in ("VNIR", "SWIR")]
    centres, gains, offsets = [], [], []
    for name, dataset in zip(("Vnir", "Swir"), detectors, strict=True):
        if f"L2Scale{name}Min" in attributes:
            offset = number(f"L2Scale{name}Min")
            gain = (number(f"L2Scale{name}Max") - offset) / 65535
        else:
            gain, offset = 1 / number(f"ScaleFactor_{name}"), -number(f"Offset_{name}")
        centres += list(attributes[f"List_Cw_{name}"])
        gains += [gain] * dataset.shape[1]
        offsets += [offset] * dataset.shape[1]
    # Each detector runs from long to short wavelengths, and its unused bands have wavelength 0.
    order = [band for band in np.argsort(centres, kind="stable") if centres[band] > 0]

    errors = [
        swath.get(f"Data Fields/{name}_PIXEL_L2_ERR_MATRIX")
        or swath.get(f"Data Fields/{name}_PIXEL_SAT_ERR_MATRIX")
        for name in ("VNIR", "SWIR")
    ]

    def read_window(rows: slice, cols: slice) -> Array:
        parts = [dataset[rows, :, cols].astype(np.float32) for dataset in detectors]
        # Outside the image every band is 0. That must stay so, to be recognised as a fill.
        inside = parts[0].any(axis=1, keepdims=True) | parts[1].any(axis=1, keepdims=True)
        for values, codes in zip(parts, errors, strict=True):
            if codes is not None:
                values[np.isin(codes[rows, :, cols], _FAULTS) & inside] = np.nan
        return np.concatenate(parts, axis=1)[:, order].transpose(0, 2, 1)

    rows, _, cols = detectors[0].shape
    stored = Windows((rows, cols, len(order)), np.float32, read_window)
    data, _ = calibrated(stored, np.take(gains, order), np.take(offsets, order), None)
    place, fields = None, swath.get("Geolocation Fields", {})
    if "Epsg_Code" in attributes:  # The corners are given as pixel centres.
        left = number("Product_ULcorner_easting") - _PIXEL_METRES / 2
        top = number("Product_ULcorner_northing") + _PIXEL_METRES / 2
        transform = (_PIXEL_METRES, 0, left, 0, -_PIXEL_METRES, top)
        place = Georeference(transform, f"EPSG:{number('Epsg_Code'):.0f}")
    for suffix in ("", "_VNIR"):
        if place is None and f"Latitude{suffix}" in fields:
            place = locations.of_swath(fields[f"Longitude{suffix}"], fields[f"Latitude{suffix}"])
    return Cube(data, np.take(centres, order), georeference=place)
