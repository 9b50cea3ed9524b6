"""`write`: save a result from Python, with the writers and safeguards that the commands use."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hsilab.cube import Cube, CubeLike, as_cube, as_image
from hsilab.errors import InputError
from hsilab.io import atomic, destinations, spectra_csv, writing
from hsilab.library import Library, numbered
from hsilab.pixels import labelled, layout
from hsilab.pixels.lazy import Windows
from hsilab.typing import Array


def write(
    path: str | os.PathLike[str],
    result: Any,
    like: CubeLike | None = None,
    *,
    names: Sequence[str] | None = None,
    overwrite: bool = False,
) -> None:
    """Save a map, a cube, an unmixing or spectra. The files appear whole, or not at all.

    Parameters
    ----------
    path : str or path
        NAME.tif for a GeoTIFF, or NAME.img, .bsq, .bil or .hdr for ENVI. Spectra go to NAME.csv
        or NAME.sli.
    result : array, DataArray, Cube, Unmixing, Components, Endmembers or Library
        An array has shape (rows, cols) or (rows, cols, n). One with the shape of `like` and no
        `names` is a cube, and gets its wavelengths. A Cube is copied in runs of rows, with
        no-data at its masked pixels. An Unmixing's abundances go to `path`, and NAME-scale,
        NAME-spectra.csv and NAME-spectra.sli beside it. Of Components, the scores are written.
    like : Cube or DataArray, optional
        The cube that the result came from. It gives the georeference and the wavelengths, unless
        the result has its own. In a map of integers, 0 is marked as no-data if it occurs only
        at this cube's invalid pixels, as it does in a segmentation.
    names : sequence of str, optional
        A name for each layer or spectrum.
    overwrite : bool
        Whether to replace existing files. Those that `like` or `result` was read from never are.

    Raises
    ------
    InputError
        If a file is in the way, the sizes differ, or the format cannot hold the georeference.

    Examples
    --------
    >>> import tempfile
    >>> from hsilab import Georeference, read
    >>> grid = Georeference((30, 0, 380000, 0, -30, 5820000), "EPSG:32633")
    >>> cube = Cube(np.ones((4, 5, 3)), georeference=grid)[1:, 2:]
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write(f"{folder}/scores.tif", np.ones((3, 3)), like=cube)
    ...     read(f"{folder}/scores.tif").georeference.transform
    (30.0, 0.0, 380060.0, 0.0, -30.0, 5819970.0)
    """
    path, source = Path(path).expanduser(), None if like is None else as_cube(like)
    inputs = list(source.files if source else ())
    rasters: dict[Path, writing.Raster] = {}
    libraries: dict[Path, Library] = {}
    names = [names] if isinstance(names, str) else names
    # Results are told apart by their fields, as their classes are defined in a higher layer.
    if hasattr(result, "spectra") and not hasattr(result, "abundances"):
        _check_suffix(path, (".csv", ".sli"), "Spectra are written as NAME.csv or NAME.sli")
        libraries[path] = _library(result, source, names)
    else:
        advice = "Maps and cubes are written as NAME.tif or NAME.img"
        _check_suffix(path, destinations.RASTER_SUFFIXES, advice)
        path = writing.data_file(path)
        if hasattr(result, "abundances"):
            library = _library(result, source, names)
            for suffix in (".csv", ".sli"):
                libraries[path.with_name(f"{path.stem}-spectra{suffix}")] = library
            scale = _raster(result.scale, source, ["scale"])
            rasters[path.with_stem(f"{path.stem}-scale")] = scale
            result, names = result.abundances, library.names
        elif hasattr(result, "components"):
            result = result.scores
            names = names or numbered("component", result.shape[2])
        rasters[path] = _raster(result, source, names)
        inputs += result.files if isinstance(result, Cube) else labelled.files(result)
    _write_all(rasters, libraries, inputs, overwrite)


def _check_suffix(path: Path, allowed: Sequence[str], advice: str) -> None:
    if path.suffix.lower() not in allowed:
        raise InputError(f"{advice}; got {path.name!r}.")


def _write_all(
    rasters: dict[Path, writing.Raster],
    libraries: dict[Path, Library],
    inputs: list[Path],
    overwrite: bool,
) -> None:
    targets: list[Path] = []
    for path in [*rasters, *libraries]:
        targets += [path] if path.suffix.lower() == ".csv" else writing.files_written(path)
    outdated = destinations.check(targets, inputs, overwrite=True)
    if not overwrite and (taken := next(filter(Path.exists, targets), None)):
        raise InputError(f"{taken} exists. Choose another path, or pass overwrite=True.")
    with atomic.staged_files(targets[0].parent, outdated) as stage:
        for path, raster in rasters.items():
            writing.write_raster(stage / path.name, raster)
        for path, library in libraries.items():
            save = spectra_csv.write if path.suffix.lower() == ".csv" else writing.write_library
            save(stage / path.name, library)


def _library(result: Any, like: Cube | None, names: Sequence[str] | None) -> Library:
    if isinstance(result, Library):
        return Library(tuple(names or result.names), result.spectra, result.wavelengths)
    names = names or numbered("material", len(result.spectra))
    return Library(tuple(names), result.spectra, like.wavelengths if like else None)


def _raster(result: Any, like: Cube | None, names: Sequence[str] | None) -> writing.Raster:
    if hasattr(result, "labels") and hasattr(result, "costs"):
        raise InputError("A Hierarchy holds many maps. Write one of them: `result.labels(n)`.")
    image = as_image(result)
    rows, cols, layers = image.shape
    if like and like.shape[:2] != (rows, cols):
        raise InputError(
            f"The result has {rows}x{cols} pixels and `like` has {like.shape[0]}x{like.shape[1]}. "
            "Pass the cube, or the part of it, that the result came from."
        )
    if names and len(names) != layers:
        raise InputError(f"There are {len(names)} names for {layers} layers.")
    placed = image if image.georeference or not like else like
    if placed.unplaced_because:
        raise InputError(f"Cannot tell where this DataArray lies. {placed.unplaced_because}")
    is_cube = like and like.shape == image.shape and not names and image.wavelengths is None
    bands = like if like and is_cube else image
    is_map = bool(like or names) and not is_cube and image.wavelengths is None
    if not names and bands.wavelengths is not None:  # A GIS shows only the bands' names.
        names = [f"{centre:.10g} nm" for centre in bands.wavelengths]
    data, nodata = stored(image)
    if nodata is None and layers == 1 and _are_labels(result, image, like):
        nodata = 0
    texts = [str(name) for name in names or ()]
    return writing.Raster(
        data, texts, placed.georeference, nodata, bands.wavelengths, bands.declared_bands, is_map
    )


def _are_labels(result: Any, image: Cube, like: Cube | None) -> bool:
    """Return whether 0 stands for an invalid pixel in a map of integers, and not for a class."""
    if isinstance(result, Cube) or getattr(result, "dtype", None) == np.dtype(bool):
        return False
    is_zero = np.asarray(image)[..., 0] == 0
    return not is_zero.any() or (like is not None and not like.valid[is_zero].any())


def stored(image: Cube) -> tuple[Windows, float | None]:
    """Return the values in a type that both formats hold, and the value that marks no-data."""
    dtype, nodata, valid = layout.native_type(image.data.dtype), image.nodata, image.declared_valid
    dtype = np.dtype(np.int16) if dtype == np.int8 else dtype
    if dtype.kind != "f":
        limits = np.iinfo(dtype)
        if nodata is not None and not (limits.min <= nodata <= limits.max and nodata % 1 == 0):
            nodata = None
        if nodata is None and valid is not None and not valid.all():
            dtype = np.result_type(dtype, np.float32)  # Any integer could be a measurement.
    if dtype.kind == "f" and (nodata is None or abs(nodata) > float(np.finfo(dtype).max)):
        nodata = np.nan

    def read(rows: slice, cols: slice) -> Array:
        values = np.array(image.data[rows, cols], dtype)
        if valid is not None and nodata is not None:
            values[~valid[rows, cols]] = nodata
        return values

    return Windows(image.shape, dtype, read), nodata
