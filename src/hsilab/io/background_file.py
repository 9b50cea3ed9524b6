"""The file of a background: an .npz archive of arrays and a JSON description."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from hsilab.io import described_arrays
from hsilab.io.atomic import staged
from hsilab.io.failures import explained

FORMAT, VERSION = "hsilab-background", 1


def save(fields: dict[str, Any], path: Path) -> None:
    """Write the fields of a `Background`."""
    arrays = {name: array for name, array in fields.items() if array is not None}
    count = int(arrays.pop("count"))
    description = {"format": FORMAT, "version": VERSION, "arrays": sorted(arrays), "count": count}
    with staged(path) as partial, partial.open("wb") as file:
        np.savez(file, description=np.array(json.dumps(description)), **arrays)


def load(path: Path) -> dict[str, Any]:
    """Return the fields of a `Background`."""
    with explained(path):
        stated, arrays = described_arrays.load(
            path, FORMAT, VERSION, "a background that hsilab saved"
        )
        return arrays | {"count": stated["count"]}
