"""Opening a prepared scene, with its ground truth."""

import inspect
import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from hsilab.cube import Cube
from hsilab.errors import InputError
from hsilab.experiments.config.layout import DOWNLOADS
from hsilab.experiments.config.settings import Settings, listed
from hsilab.experiments.scenes import hysupp
from hsilab.experiments.scenes.truth import Truth
from hsilab.io import arrays
from hsilab.io.reading import format_of, read_array, read_cube, read_library
from hsilab.library import numbered
from hsilab.pixels import memory
from hsilab.typing import Array

_NOISE_COLOUR = ("noise_correlation", "noise_spread")


@dataclass(frozen=True)
class Scene:
    name: str
    kind: str
    """`real`, `generated`, or `standin`, which gives time and energy only."""
    checksum: str
    cube: Cube
    truth: Truth


def describe(source: Path) -> Settings:
    """Return the contents of a manifest. Any other file is taken to be a cube without truth."""
    if source.suffix == ".json":
        description: Settings = json.loads(source.read_text("utf-8"))
        return description
    return {"name": source.stem, "kind": "real", "checksum": "", "scene": {"path": str(source)}}


def load(source: Path, params: Settings | None = None) -> Scene:
    return from_description(describe(source), params or {})


def parameter_names(scene: Settings) -> list[str]:
    """Return what a sweep may vary as `scene.NAME`."""
    varied = inspect.signature(_generator(scene)).parameters if "generator" in scene else ()
    return ["snr", *_NOISE_COLOUR, "seed", "input", *(name for name in varied if name != "library")]


def from_description(description: Settings, params: Settings) -> Scene:
    scene, params = description["scene"], dict(params)
    snr = params.pop("snr", scene.get("snr"))
    colour = {name: params.pop(name) for name in _NOISE_COLOUR if name in params}
    if snr is None and any(colour.values()):
        raise InputError(f"scene.{next(iter(colour))} shapes added noise. Set scene.snr too.")
    if "generator" in scene:
        library = {"library": _locate(scene, scene["library"])} if "library" in scene else {}
        data, truth = _generator(scene)(**library, **scene.get("params", {}) | params)
        cube = Cube(data)
        if library:  # Its first column holds the wavelengths in micrometres.
            cube.wavelengths = 1000 * read_array(library["library"], "datalib")[:, 0].astype(float)
    else:
        cube = _cube(scene)
        truth = _truth(scene, cube.shape)
    if snr is not None:
        from hsilab.experiments.scenes.generated import add_noise

        clean = cube.masked()
        truth = replace(truth, clean=clean)
        cube = Cube(add_noise(clean, snr, params.get("seed", 0), **colour), cube.wavelengths)
    return Scene(description["name"], description["kind"], description["checksum"], cube, truth)


def _generator(scene: Settings) -> Callable[..., tuple[Array, Truth]]:
    from hsilab.experiments.scenes import generated

    generator: Callable[..., tuple[Array, Truth]] = getattr(generated, scene["generator"])
    return generator


def _locate(scene: Settings, name: str) -> Path:
    return DOWNLOADS / name if name in scene.get("downloads", {}) else Path(name).expanduser()


def _cube(scene: Settings) -> Cube:
    cube = read_cube(path := _locate(scene, scene["path"]), scene.get("variable"))
    expected = scene.get("shape", cube.shape)
    # Sources disagree on some scenes by a column, and on which way up they are.
    if (
        cube.shape[2] != expected[2]
        or np.abs(np.sort(cube.shape[:2]) - np.sort(expected[:2])).max() > 1
    ):
        raise InputError(f"{path} has shape {cube.shape}, but this scene's is {tuple(expected)}.")
    spectra = scene.get("truth", {}).get("spectra")
    if isinstance(spectra, dict) and "micrometres" in spectra:  # Only the truth has wavelengths.
        cube.wavelengths = 1000.0 * _read(scene, spectra | {"variable": spectra["micrometres"]})
    if "wraps_above" in scene:
        cube.data = np.where(cube.data > scene["wraps_above"], cube.data - 65536.0, cube.data)
    if "divide_by" in scene:
        cube.data = (cube.data / read_array(path, scene["divide_by"]).item()).astype(np.float32)
    if np.prod(cube.shape) * cube.data.dtype.itemsize <= 2 * memory.budget():
        cube.data = np.array(cube.data, order="C")  # Jobs are timed from an ordinary host array.
    return cube


def _read(scene: Settings, entry: Settings) -> Array:
    """Read an array. `bands` names a variable that lists, from 1, which of its rows to keep."""
    array = read_array(path := _locate(scene, entry["path"]), entry.get("variable"))
    if "bands" in entry:
        array = array.squeeze()[read_array(path, entry["bands"]).ravel().astype(int) - 1]
    return array


def _truth(scene: Settings, shape: tuple[int, int, int]) -> Truth:
    (rows, cols, bands), found = shape, dict[str, Any]()
    for key, entry in scene.get("truth", {}).items():
        entry = {"path": entry} if isinstance(entry, str) else entry
        path = _locate(scene, entry["path"])
        if key == "spectra" and format_of(path) != "arrays":
            library = read_library(path)
            array, found["names"] = library.spectra, np.array(library.names)
        else:
            array = _read(scene, entry)
        if key == "spectra":
            array = array.T if array.shape[-1] != bands else array
        elif key == "abundances" and array.ndim == 2 and rows * cols in array.shape:
            if hysupp.lists_by_row(path):
                array = arrays.fold_columns(array, cols, rows).transpose(1, 0, 2)
            else:
                array = arrays.fold_columns(array, rows, cols)
        needed = {"spectra": (len(array), bands), "abundances": (rows, cols, array.shape[-1])}
        if array.shape != needed.get(key, (rows, cols)):
            raise InputError(
                f"The {key} in {path} have shape {array.shape}; the cube's is {shape}."
            )
        found[key] = array
        if key == "abundances":
            found["convention"] = entry.get("convention", "linear")
    if "spectra" in found:
        count = len(found["spectra"])
        names = listed(scene.get("materials", numbered("material", count)))
        found.setdefault("names", np.array(names))
        maps = found["abundances"].shape[2] if "abundances" in found else count
        for number, what in ((len(found["names"]), "`materials`"), (maps, "abundance maps")):
            if number != count:
                raise InputError(f"The scene has {count} true spectra, but {number} {what}.")
    return Truth(**found)
