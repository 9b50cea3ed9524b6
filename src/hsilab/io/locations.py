"""Where the pixels of an HDF5 or NetCDF variable lie, by each convention that products follow."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from hsilab.georeference import Georeference
from hsilab.io.failures import note
from hsilab.io.variables import Variable, Variables, text
from hsilab.typing import Array

_POINTS_ACROSS = 16
_LONGITUDES, _LATITUDES = ("longitude", "lon"), ("latitude", "lat")


def of_variable(file: Variables, cube: Variable, axes: Sequence[int]) -> Georeference | None:
    """Return a cube's place. `axes` are the positions of its row and column dimensions."""
    rows, cols = (cube.shape[axis] for axis in axes)
    if grid := _envi_grid(file, cube) or _eos_grid(file, cube, rows, cols):
        return grid
    mapping = file.nearest(cube, [text(cube.attrs.get("grid_mapping", "")), "transverse_mercator"])
    stated = stated_grid(mapping.attrs) if mapping else Georeference()
    y, x = (file.nearest(cube, [cube.dims[axis]], (cube.shape[axis],)) for axis in axes)
    if x and y and (grid := _coordinate_grid(x, y, stated)):
        return grid
    stored_shape = tuple(cube.shape[axis] for axis in sorted(axes))
    east, north = (file.nearest(cube, names, stored_shape) for names in (_LONGITUDES, _LATITUDES))
    if east and north:
        order = np.argsort(axes)
        return of_swath(east.decoded().transpose(order), north.decoded().transpose(order))
    # Beside a lookup table, the stated grid is the table's and not the swath's.
    has_table = file.matching("geolocation_lookup_table/*")
    if stated.transform and not has_table and not (x and y):
        return stated
    if mapping or (x and x.leaf.lower() in _LONGITUDES):
        note(f"{file.path}: {cube.name} lies on no even grid, so its maps have no georeference.")
    return None


def stated_grid(attrs: Any) -> Georeference:
    """Read the system and the grid that GDAL and rioxarray write into attributes."""
    crs = text(attrs.get("crs_wkt", attrs.get("spatial_ref", ""))) or None
    if (stated := attrs.get("GeoTransform", attrs.get("geotransform"))) is None:
        return Georeference(crs=crs)
    numbers = text(stated).split() if np.size(stated) == 1 else stated
    left, a, b, top, d, e = map(float, numbers)
    return Georeference((a, b, left, d, e, top), crs)


def of_swath(longitude: Any, latitude: Any) -> Georeference | None:
    """Return a grid of control points, given each pixel's position."""
    rows, cols = (
        np.unique(np.linspace(0, size - 1, _POINTS_ACROSS).astype(int)) for size in longitude.shape
    )
    east, north = (np.asarray(axis[rows][:, cols], float) for axis in (longitude, latitude))
    is_known = (np.abs(east) <= 360) & (np.abs(north) <= 90)
    if not is_known.any():
        return None
    if np.ptp(east[is_known]) > 180:  # The swath crosses the date line, where longitudes jump.
        east %= 360
    points = tuple(
        (float(rows[i] + 0.5), float(cols[j] + 0.5), float(east[i, j]), float(north[i, j]))
        for i, j in np.argwhere(is_known)
    )
    return Georeference(crs="EPSG:4326", control_points=points)


def _coordinate_grid(x: Variable, y: Variable, stated: Georeference) -> Georeference | None:
    """Return the grid on which CF's coordinate variables put the pixels' centres."""
    crs = stated.crs or ("EPSG:4326" if x.leaf.lower() in _LONGITUDES else None)
    east, north = x.decoded(), y.decoded()
    count_pixels = all(np.array_equal(axis, np.arange(len(axis))) for axis in (east, north))
    if count_pixels and not stated.transform:
        return None
    if stated.transform:
        # The stated grid is more exact, but it is out of date in a file that was cut afterwards.
        a, b, left, d, e, top = stated.transform
        if b or d or (_lie_in_cells(east, left, a) and _lie_in_cells(north, top, e)):
            return Georeference(stated.transform, crs)
    if count_pixels or min(len(east), len(north)) < 2:
        return None
    a, e = (float(axis[-1] - axis[0]) / (len(axis) - 1) for axis in (east, north))
    left, top = float(east[0]) - a / 2, float(north[0]) - e / 2
    if a and e and _lie_in_cells(east, left, a) and _lie_in_cells(north, top, e):
        return Georeference((a, 0, left, 0, e, top), crs)
    return None


def _lie_in_cells(coordinates: Array, edge: float, step: float) -> bool:
    """Whether each coordinate is in its own cell. Some products give corners, not centres."""
    centres = edge + (np.arange(len(coordinates)) + 0.5) * step
    return bool((np.abs(coordinates - centres) <= 0.501 * abs(step)).all())


def _envi_grid(file: Variables, cube: Variable) -> Georeference | None:
    """Read ENVI's 'map info' and an EPSG code, which NEON stores as text variables."""
    if (info := file.nearest(cube, ["Map_Info"])) is None:
        return None
    from hsilab.io import gdal  # GDAL is slow to import, and many cubes do without it.

    with gdal.envi_miniature((("map info", text(info.values[()]).strip("{} ")),)) as dataset:
        place = gdal.georeference(dataset)
    if place and (code := file.nearest(cube, ["EPSG Code"])):
        return Georeference(place.transform, f"EPSG:{text(code.values[()])}")
    return place


def _eos_grid(file: Variables, cube: Variable, rows: int, cols: int) -> Georeference | None:
    """Read the corners of an HDF-EOS grid that has an EPSG code or lies in a UTM zone."""
    parts, structure = cube.name.split("/"), file.nearest(cube, ["StructMetadata.0"])
    if parts[:2] != ["HDFEOS", "GRIDS"] or structure is None:
        return None
    section = text(structure.values[()]).partition(f'GridName="{parts[2]}"')[2]
    fields = dict(re.findall(r"(\w+)=\(?([^()\n]*)", section.partition("GridName=")[0]))
    code = text(file.attrs_of("/".join(parts[:3])).get("epsg_code", ""))
    if not code and fields.get("Projection") == "HE5_GCTP_UTM":
        zone = int(fields["ZoneCode"])
        code = str((32600 if zone > 0 else 32700) + abs(zone))
    if not code or "UpperLeftPointMtrs" not in fields:
        return None
    corners = f"{fields['UpperLeftPointMtrs']},{fields['LowerRightMtrs']}"
    left, top, right, bottom = map(float, corners.split(","))
    transform = ((right - left) / cols, 0, left, 0, (bottom - top) / rows, top)
    return Georeference(transform, f"EPSG:{code}")
