"""ERDAS 7 LAN and GIS files."""

from pathlib import Path

import numpy as np
from spectral.io.erdas import read_erdas_lan_header

from hsilab.cube import Cube
from hsilab.errors import InputError
from hsilab.georeference import Georeference
from hsilab.io import raw

_PACKINGS = {0: "u1", 2: "i2"}


def read(path: Path, variable: str | None) -> Cube:
    # The format does not state its byte order, but only one order gives sizes that fit.
    headers = {"<>"[order]: read_erdas_lan_header(str(path), order) for order in (0, 1)}
    order, header = min(headers.items(), key=lambda item: abs(item[1]["nbands"] * item[1]["ncols"]))
    shape = (header["nrows"], header["ncols"], header["nbands"])
    if header["packing"] not in _PACKINGS or min(shape) < 1:
        raise InputError(f"{path} is not an 8- or 16-bit ERDAS LAN image; its header says {shape}.")
    dtype = np.dtype(order + _PACKINGS[header["packing"]])
    width, height = header["xpixel_size"], header["ypixel_size"]
    left, top = header["map_xcoord"] - width / 2, header["map_ycoord"] + height / 2
    place = Georeference((width, 0, left, 0, -height, top)) if width and height else None
    return Cube(raw.mapped(path, shape, dtype, "bil", header["sizeOfHeader"]), georeference=place)
