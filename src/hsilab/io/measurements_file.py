"""The file of HYCA's measurements: an .npz archive of arrays and a JSON description."""

import json
import zipfile
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from hsilab.errors import InputError
from hsilab.io import described_arrays
from hsilab.io.atomic import staged
from hsilab.io.compressed import VERSION, describe_place, place_described
from hsilab.io.failures import explained
from hsilab.typing import Array

FORMAT = "hsilab-hyca"
_ARRAYS = ("values", "matrices", "spectra", "wavelengths")


def holds_measurements(path: Path) -> bool:
    """Whether this is an archive that `save` wrote, even one that has lost a part."""
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        names = {name.removesuffix(".npy") for name in archive.namelist()}
    return len(names & {"description", "values", "matrices", "spectra"}) >= 3


def read(path: Path, variable: str | None) -> NoReturn:
    """Refuse: the archive's `values` look like a cube, but are not its bands."""
    raise InputError(
        f"{path} is a compressed cube of HYCA's measurements. Decode it first, with "
        "`hsilab decompress` or with hsilab.hyca_decode(hsilab.Measurements.load(path))."
    )


def save(fields: dict[str, Any], path: Path) -> None:
    """Write the fields of a `Measurements`."""
    fields = dict(fields)
    arrays = {name: array for name in _ARRAYS if (array := fields.pop(name)) is not None}
    fields["georeference"] = describe_place(fields["georeference"])
    if fields["step"]:
        arrays["values"] = _as_steps(arrays["values"], fields["step"])
    description = {"format": FORMAT, "version": VERSION, "arrays": sorted(arrays)} | fields
    text = json.dumps(description, default=lambda number: number.tolist())
    with staged(path) as partial, partial.open("wb") as file:
        np.savez_compressed(file, description=np.array(text), **arrays)


def load(path: Path) -> dict[str, Any]:
    """Return the fields of a `Measurements`."""
    with explained(path):
        stated, arrays = described_arrays.load(
            path, FORMAT, VERSION, "a cube that hsilab compressed"
        )
        found = {name: arrays[name] for name in _ARRAYS if name in arrays}
        settings = _settings(stated)
        if settings["step"]:
            found["values"] = _from_steps(found["values"], settings["step"])
        _check_arrays(**found)
        return found | settings


def _as_steps(values: Array, step: float) -> Array:
    """Return whole numbers of steps. The least number of their type stands for NaN."""
    steps = np.rint(values / np.float64(step))
    limits = np.iinfo("i4" if (np.abs(steps) >= 2**15).any() else "i2")
    return np.nan_to_num(steps, nan=limits.min).astype(limits.dtype)


def _from_steps(steps: Array, step: float) -> Array:
    with np.errstate(over="ignore"):
        values = (steps * np.float64(step)).astype(np.float32)
    values[steps == np.iinfo(steps.dtype).min] = np.nan
    return values


def _check_arrays(values: Any, matrices: Any, spectra: Any, wavelengths: Any = None) -> None:
    (_, _, q), (_, bands), window = values.shape, spectra.shape, len(matrices)
    arrays = [values, matrices, spectra, np.zeros(bands) if wavelengths is None else wavelengths]
    if matrices.shape != (window, window, q, bands) or arrays[3].shape != (bands,):
        raise ValueError("the shapes of its arrays disagree")
    if any(array.dtype.kind != "f" or not array.size or np.isinf(array).any() for array in arrays):
        raise ValueError("an array is empty, infinite or not of floats")
    if np.isnan(matrices).any() or not matrices.any() or not np.nan_to_num(spectra).any():
        raise ValueError("its matrices or spectra hold no numbers")


def _settings(stated: dict[str, Any]) -> dict[str, Any]:
    """Return the description's other fields, each converted to its type."""
    noise, roughness = float(stated["noise"]), float(stated["roughness"])
    step = float(stated.get("step", 0))  # Version 1 has no step.
    is_in_range = 0 <= noise < 1e150 and 0 < roughness < 1e150 and 0 <= step < 1e150
    if not is_in_range or stated["nonnegative"] not in (0, 1):
        raise ValueError("a setting is out of range")
    place = stated["georeference"]
    return {
        "noise": noise,
        "step": step,
        "roughness": roughness,
        "nonnegative": bool(stated["nonnegative"]),
        "nodata": None if stated["nodata"] is None else float(stated["nodata"]),
        "georeference": None if place is None else place_described(**place),
    }
