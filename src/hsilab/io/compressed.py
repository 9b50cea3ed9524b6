"""The file of a compressed cube: an .npz archive of arrays and a JSON description."""

import dataclasses
import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from hsilab.cube import Georeference
from hsilab.errors import InputError
from hsilab.io.atomic import staged
from hsilab.io.reading import explained
from hsilab.measurements import Measurements

FORMAT, VERSION = "hsilab-hyca", 1
_ARRAYS = ("values", "matrices", "spectra", "wavelengths")


def save(measurements: Measurements, path: Path) -> None:
    fields = {
        field.name: getattr(measurements, field.name) for field in dataclasses.fields(measurements)
    }
    arrays = {name: array for name in _ARRAYS if (array := fields.pop(name)) is not None}
    text = json.dumps(
        {"format": FORMAT, "version": VERSION, "arrays": sorted(arrays)} | fields,
        default=dataclasses.asdict,
    )
    with staged(path) as partial, partial.open("wb") as file:
        np.savez_compressed(file, description=np.array(text), **arrays)


def load(path: Path) -> Measurements:
    with explained(path):
        with path.open("rb") as file:
            if file.read(2) != b"PK":
                raise InputError(f"{path} is not a cube that hsilab compressed.")
        with zipfile.ZipFile(path) as archive, np.load(path, allow_pickle=False) as arrays:
            fields = json.loads(str(arrays["description"])) if "description" in arrays else {}
            if fields.pop("format", None) != FORMAT:
                raise InputError(f"{path} is not a cube that hsilab compressed.")
            if (version := fields.pop("version")) != VERSION:
                raise InputError(
                    f"{path} has format version {version}, and this hsilab reads up to {VERSION}. "
                    "Upgrade hsilab."
                )
            if archive.testzip() or fields.pop("arrays") != sorted(arrays.keys() - {"description"}):
                raise ValueError("its contents do not match their checksums")
            fields |= {name: arrays[name] for name in _ARRAYS if name in arrays}
        if place := fields["georeference"]:
            fields["georeference"] = Georeference(
                **{key: _tuples(item) for key, item in place.items()}
            )
        found = Measurements(**fields)
        window, q, bands = len(found.matrices), found.values.shape[2], found.spectra.shape[1]
        if found.matrices.shape != (window, window, q, bands) or found.values.ndim != 3:
            raise ValueError("the shapes of its arrays disagree")
        return found


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
