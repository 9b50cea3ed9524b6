"""Putting a swath, or a map of it, on a map grid by the product's own lookup table."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hsilab.cube import Cube
from hsilab.errors import InputError
from hsilab.georeference import Georeference
from hsilab.io import formats, locations, products
from hsilab.io.failures import explained
from hsilab.io.variables import Variables
from hsilab.pixels import memory
from hsilab.pixels.lazy import windowed
from hsilab.typing import Array

_ROWS_AT_ONCE = 64


@dataclass(frozen=True, eq=False)
class LookupTable:
    """For each cell of a map grid, the pixel of a swath that lies there.

    A grid repeats some pixels and skips others, which biases statistics. So analyse the swath,
    and put the finished maps on the grid.

    Parameters
    ----------
    rows, cols : (grid rows, grid cols) array
        The pixel's position in the swath, from 0. Both are -1 outside the swath.
    swath_shape : (int, int)
        The swath's numbers of rows and columns.
    georeference : Georeference
        Where the grid lies.

    Examples
    --------
    >>> rows, cols = np.array([[0, 0, -1]]), np.array([[1, 0, -1]])
    >>> LookupTable(rows, cols, (1, 2), Georeference()).apply([[7.0, 8.0]]).tolist()
    [[8.0, 7.0, nan]]
    """

    rows: Array
    cols: Array
    swath_shape: tuple[int, int]
    georeference: Georeference

    def apply(self, image: ArrayLike, fill: float = np.nan) -> Array:
        """Put a map of the swath on the grid.

        Parameters
        ----------
        image : (rows, cols) or (rows, cols, n) array
            A result for each pixel of the swath.
        fill : float
            The value of the cells outside the swath. Use 0 for labels.

        Returns
        -------
        (grid rows, grid cols) or (grid rows, grid cols, n) array
            Integers become floats if `fill` is NaN.

        Examples
        --------
        >>> table = LookupTable(np.array([[0, -1]]), np.array([[0, -1]]), (1, 1), Georeference())
        >>> table.apply([[3]], fill=0).tolist()
        [[3, 0]]
        """
        image = np.asarray(image)
        self._check_fits(image.shape)
        dtype = np.result_type(image.dtype, np.float32) if np.isnan(fill) else image.dtype
        gridded = memory.allocate((*self.rows.shape, *image.shape[2:]), dtype)
        self._gather(image, self.rows, self.cols, fill, gridded)
        return gridded

    def cube(self, swath: Cube) -> Cube:
        """Put a cube on the grid. A large one is read only when it is used.

        Parameters
        ----------
        swath : Cube
            The product's cube, with all its rows and columns.

        Returns
        -------
        Cube
            With NaN outside the swath.

        Examples
        --------
        >>> table = LookupTable(np.array([[0, 0]]), np.array([[0, 0]]), (1, 1), Georeference())
        >>> table.cube(Cube(np.ones((1, 1, 3)))).shape
        (1, 2, 3)
        """
        self._check_fits(swath.shape)
        bands, dtype = swath.shape[2], np.result_type(swath.data.dtype, np.float32)

        def read_window(rows: slice, cols: slice) -> Array:
            values = np.empty((*self.rows[rows, cols].shape, bands), dtype)
            self._gather(swath.data, self.rows[rows, cols], self.cols[rows, cols], np.nan, values)
            return values

        valid = swath.declared_valid
        return Cube(
            windowed((*self.rows.shape, bands), dtype, read_window),
            swath.wavelengths,
            valid=self.rows >= 0 if valid is None else self.apply(valid, fill=False),
            good_bands=swath.declared_bands,
            nodata=swath.nodata,
            georeference=self.georeference,
            variable=swath.variable,
        )

    def _check_fits(self, shape: tuple[int, ...]) -> None:
        if shape[:2] != self.swath_shape:
            raise InputError(
                f"The lookup table is for a swath of {self.swath_shape} pixels; got {shape[:2]}."
            )

    def _gather(self, swath: Any, rows: Array, cols: Array, fill: float, out: Array) -> None:
        """Copy the pixels at (rows, cols) into `out`.

        A row of the grid cuts across much of the swath, so the swath is read in small windows.
        """
        out[rows < 0] = fill
        for top in range(0, self.swath_shape[0], _ROWS_AT_ONCE):
            cells = np.nonzero((rows >= top) & (rows < top + _ROWS_AT_ONCE))
            if len(cells[0]):
                row, col = rows[cells], cols[cells]
                window = swath[row.min() : row.max() + 1, col.min() : col.max() + 1]
                out[cells] = window[row - row.min(), col - col.min()]


def lookup_table(path: str | os.PathLike[str]) -> LookupTable:
    """Read the table that puts an EMIT or AVIRIS-3 swath on its map grid.

    Parameters
    ----------
    path : str or path
        The product's NetCDF file.

    Returns
    -------
    LookupTable
        Its `apply` puts a map on the grid, which lies at its `georeference`.

    Raises
    ------
    InputError
        If the file has no such table, or one that does not fit its swath.

    Examples
    --------
    >>> table = lookup_table("EMIT_L2A_RFL_001.nc")  # doctest: +SKIP
    >>> scores = table.apply(hsilab.rx(hsilab.read("EMIT_L2A_RFL_001.nc")))  # doctest: +SKIP
    """
    path = Path(path).expanduser()
    with explained(path):
        if formats.format_of(path) == "products" and (table := _table_in(Variables(path))):
            return table
    raise InputError(
        f"{path} has no lookup table to put it on a grid, as EMIT and AVIRIS-3 swaths do. "
        "Warp its maps instead, for example with gdalwarp."
    )


def _table_in(file: Variables) -> LookupTable | None:
    product = products.product_of(file)
    tables = [one for name in product.lookup or () for one in file.matching(name)]
    cubes = [one for name in (*product.cubes, "*") for one in file.matching(name)]
    cube = next((one for one in cubes if len(one.shape) == 3), None)
    if len(tables) != 2 or cube is None:
        return None
    mapping = file.nearest(cube, ["transverse_mercator", "projection"])
    place = locations.stated_grid(mapping.attrs if mapping else file.attrs_of("/"))
    if not place.transform:
        return None
    # Tables count from 1, with 0 outside the swath. A minus sign marks a pixel that fills a gap.
    rows, cols = (np.abs(np.nan_to_num(one.decoded())).astype(np.int32) - 1 for one in tables)
    is_outside = (rows < 0) | (cols < 0)
    rows[is_outside] = cols[is_outside] = -1
    height, width = (cube.shape[product.dims.index(dim)] for dim in "yx")
    if rows.max() >= height or cols.max() >= width:
        raise InputError(
            f"{file.path} has a swath of {height}x{width} pixels, but its lookup table reaches to "
            f"row {rows.max() + 1} and column {cols.max() + 1}. Use the uncut granule."
        )
    return LookupTable(rows, cols, (height, width), place)
