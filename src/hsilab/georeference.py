"""Where a cube's pixels lie on the ground."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Georeference:
    """Where the pixels lie: on a grid, between control points, or by a sensor model.

    Parameters
    ----------
    transform : tuple of 6 floats, optional
        The affine map (a, b, c, d, e, f), with x = a·col + b·row + c and y = d·col + e·row + f.
    crs : str, optional
        The coordinate system, as well-known text or an EPSG code.
    control_points : tuple of (row, col, x, y)
        Known places in a swath that lies on no grid.
    envi_fields : tuple of (name, value)
        The fields of the cube's ENVI header that ENVI maps repeat unchanged.
    rpcs : tuple of (name, value)
        A sensor model's rational polynomial coefficients, under GDAL's names for them.

    Examples
    --------
    >>> from hsilab import Cube
    >>> grid = Georeference((30, 0, 380000, 0, -30, 5820000), "EPSG:32633")
    >>> Cube(np.ones((2, 2, 3)), georeference=grid).georeference.crs
    'EPSG:32633'
    """

    transform: tuple[float, ...] | None = None
    crs: str | None = None
    control_points: tuple[tuple[float, float, float, float], ...] = ()
    envi_fields: tuple[tuple[str, str], ...] = ()
    rpcs: tuple[tuple[str, str], ...] = ()


def place_of_part(place: Georeference, rows: range, cols: range) -> Georeference:
    """Return the georeference of some rows and columns. Each pixel keeps its centre."""
    top, left = (axis.start + (1 - axis.step) / 2 for axis in (rows, cols))
    transform = None
    if place.transform:
        to_whole = [[cols.step, 0, left], [0, rows.step, top], [0, 0, 1]]
        transform = tuple((np.reshape(place.transform[:6], (2, 3)) @ to_whole).ravel().tolist())
    # Points outside the part stay, as they shape the fit inside it.
    points = tuple(
        ((row - top) / rows.step, (col - left) / cols.step, x, y)
        for row, col, x, y in place.control_points
    )
    rpcs = dict(place.rpcs)
    for name, axis in (("LINE", rows), ("SAMP", cols)) if rpcs else ():
        # RPCs count from the centre of the first pixel, and their numbers may carry a unit.
        for key, shift in ((f"{name}_OFF", axis.start), (f"{name}_SCALE", 0)):
            rpcs[key] = f"{(float(rpcs[key].split()[0]) - shift) / axis.step:.16g}"
    # The writer makes the other ENVI fields anew. These also say that x and y are degrees.
    fields: tuple[tuple[str, str], ...] = ()
    if points and "geo points" in dict(place.envi_fields):
        numbers = (f"{col + 1},{row + 1},{y},{x}" for row, col, x, y in points)
        fields = (("geo points", ",".join(numbers)),)
    return Georeference(transform, place.crs, points, fields, tuple(rpcs.items()))
