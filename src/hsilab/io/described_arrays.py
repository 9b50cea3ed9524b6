"""Reading an .npz archive whose JSON description states its format, version and arrays."""

import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from hsilab.errors import InputError
from hsilab.io.failures import check_version
from hsilab.typing import Array


def load(path: Path, form: str, newest: int, what: str) -> tuple[dict[str, Any], dict[str, Array]]:
    """Return the description and the arrays. A file of another format is refused as not `what`."""
    foreign = InputError(f"{path} is not {what}.")
    with path.open("rb") as file:
        if file.read(2) != b"PK":
            raise foreign
    with zipfile.ZipFile(path) as archive, np.load(path, allow_pickle=False) as arrays:
        if archive.testzip():
            raise ValueError("its contents do not match their checksums")
        stated = json.loads(str(arrays["description"])) if "description" in arrays else {}
        if not isinstance(stated, dict) or stated.get("format") != form:
            raise foreign
        check_version(path, stated["version"], newest)
        if stated["arrays"] != (present := sorted(arrays.keys() - {"description"})):
            raise ValueError(f"it should hold {stated['arrays']}, and holds {present}")
        return stated, {name: arrays[name] for name in present}
