"""ERDAS 7 LAN and GIS files."""

import math
import struct
from pathlib import Path

import numpy as np

from hsilab.cube import Cube
from hsilab.errors import InputError
from hsilab.georeference import Georeference
from hsilab.io import raw

_PACKINGS = {0: "u1", 2: "i2"}
_HEADER_BYTES = 128


def read(path: Path, variable: str | None) -> Cube:
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
    sizes = "2i" if header.startswith(b"HEAD74") else "2f"  # Before version 7.4 they were floats.
    fields = {order: struct.unpack(f"{order}6x2h6x{sizes}88x4f", header) for order in "<>"}
    # The format does not state its byte order, but only one order gives sizes that fit the file.
    size = path.stat().st_size
    order = max("<>", key=lambda order: 1 <= math.prod(fields[order][1:4]) <= size)
    packing, bands, cols, rows, x, y, width, height = fields[order]
    shape = int(rows), int(cols), bands
    if packing not in _PACKINGS or min(shape) < 1:
        raise InputError(f"{path} is not an 8- or 16-bit ERDAS LAN image; its header says {shape}.")
    transform = width, 0, x - width / 2, 0, -height, y + height / 2
    values = raw.mapped(path, shape, np.dtype(order + _PACKINGS[packing]), "bil", _HEADER_BYTES)
    return Cube(values, georeference=Georeference(transform) if width and height else None)
