"""Reading and writing tables so that names stay text, both in pandas and in a spreadsheet."""

from pathlib import Path

import pandas as pd

from hsilab.errors import InputError
from hsilab.io import atomic
from hsilab.io.spreadsheet import protect, unprotect

_TEXT_COLUMNS = (
    "study",
    "experiment",
    "scene",
    "label",
    "algorithm",
    "job",
    "code",
    "swept",
    "reason",
    "chosen_on",
    "chosen_by",
    "undeclared",
    "log",
)


def write(table: pd.DataFrame, path: Path) -> None:
    safe = table.map(lambda cell: protect(cell) if isinstance(cell, str) else cell)
    text = safe.rename(columns=lambda name: protect(str(name))).to_csv(
        index=False, float_format="%.6g"
    )
    atomic.write_text(path, text)


def read(path: Path) -> pd.DataFrame:
    """Read a metrics.csv. Parameters come back as the text in which they were given."""
    columns = pd.read_csv(path, nrows=0).columns
    if not {"study", "job", "status"} <= set(columns):
        raise InputError(f"{path} is not a metrics.csv as hsilab writes it.")
    text = [name for name in columns if name in _TEXT_COLUMNS or name.startswith("param.")]
    table = pd.read_csv(path, dtype=dict.fromkeys(text, str), keep_default_na=False, na_values=[""])
    return table.assign(**{name: table[name].map(unprotect, na_action="ignore") for name in text})
