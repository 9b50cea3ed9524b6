"""Choosing rows and columns of metrics.csv by the names that users give them."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from hsilab.errors import InputError, unknown
from hsilab.experiments.jobs import scoring
from hsilab.experiments.report.tables import heading

_KEYS = ["scene", "seed", "backend", "device", "threads", "experiment", "study"]
_USUAL = ("auc", "sad", "rmse_peak")
"""The metrics by which methods are first compared, where they have them."""
_IDENTITY = ["scene", "label", "algorithm", "source"]
_PLACEMENT = ["backend", "device", "threads", "experiment", "study"]


def listed(value: Any) -> list[Any]:
    """Return a list, given several values, one value or None."""
    if isinstance(value, Iterable) and not isinstance(value, str | Mapping):
        return list(value)
    return [] if value is None else [value]


def select(
    rows: pd.DataFrame, experiment: Any, methods: Any, scenes: Any, where: Mapping[str, Any] | None
) -> pd.DataFrame:
    """Keep the rows that are asked for, with the methods and the scenes in the order given."""
    if experiment is not None:
        # A study's experiment is `STUDY/NAME`, as the studies use the same names.
        names = rows.experiment.where(rows.study == "sweeps", rows.study + "/" + rows.experiment)
        rows = _named(rows, names, "experiment", experiment)
    if scenes is not None:
        rows = _named(rows, rows.scene, "scene", scenes)
    if methods is not None:
        rows = _named(rows, rows.label, "method", methods)
    for name, wanted in (where or {}).items():
        column = rows[name if name in rows and f"param.{name}" not in rows else key(rows, name)]
        keep = column.isna()  # A baseline stays beside the method whose parameter is chosen.
        for value in listed(wanted) or [None]:
            if not (matches := _equals(column, value)).any() and column.notna().any():
                raise unknown(f"value of {name}", value, column.dropna().unique())
            keep |= matches
        rows = rows[keep]
    return rows


def key(rows: pd.DataFrame, name: str) -> str:
    """Return the column for a name that tells jobs apart, such as `method` or `scene.snr`."""
    parameters = rows.filter(regex=r"^param\.").dropna(axis=1, how="all")
    known = {"method": "label"} | {name: name for name in _KEYS}
    known |= {column.removeprefix("param."): column for column in parameters}
    if name not in known and name not in known.values():
        raise unknown("column", name, known)
    return known.get(name, name)


def metrics(rows: pd.DataFrame, names: Any) -> list[str]:
    """Return the columns for these metrics. A family, such as `sad@`, gives all its members."""
    present = list(rows.select_dtypes("number").dropna(axis=1, how="all"))
    found = []
    for name in listed(names) or scored(rows)[:1] or ["seconds"]:
        members = [c for c in present if c == name or (name.endswith("@") and c.startswith(name))]
        if members:
            found += members
        elif name in scoring.METRICS or name in rows:
            raise InputError(f"None of the chosen jobs has a value of {name!r}.{reasons(rows)}")
        else:
            raise unknown("column", name, scored(rows))
    return list(dict.fromkeys(found))


def scored(rows: pd.DataFrame) -> list[str]:
    """Return the metrics that have numbers: the declared ones in their order, then the user's.

    Those for which higher or lower is better come first, as methods are compared by the first.
    """
    present = list(rows.dropna(axis=1, how="all"))
    families = sorted(
        scoring.METRICS.values(),
        key=lambda m: (m.name not in _USUAL, m.better == "neither", m.compute is None),
    )
    declared = [
        column
        for family in families
        for column in present
        if column == family.name or (family.name.endswith("@") and column.startswith(family.name))
    ]
    return [*declared, *(column for column in present if column.startswith("own."))]


def direction(column: str, better: Mapping[str, str] | None) -> str:
    """Return whether "higher" or "lower" is better, or "neither"."""
    declared, given = scoring.declaration(column), better or {}
    usual = "lower" if column.startswith("stage.") else declared.better if declared else "neither"
    return given.get(column) or usual


def with_values(rows: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    """Keep each job once if it has one of these values, or lacks them because it is invalid."""
    keep = rows[list(columns)].notna().any(axis=1) | (rows.status == "invalid")
    return rows[keep].drop_duplicates(["source", "job", "label"])


def missing_keys(rows: pd.DataFrame, keys: Sequence[str]) -> list[str]:
    """Return the columns to add to `keys`, so that only seeds are left to be averaged."""
    groups, found = pd.Series(0, rows.index), []
    parameters = sorted(rows.filter(regex=r"^param\."), key=lambda name: not is_of_scene(name))
    for name in dict.fromkeys([*keys, *_IDENTITY, *parameters, *_PLACEMENT]):
        finer = rows[name].groupby([groups, rows[name]], dropna=False).ngroup()
        # A failed job has no backend. So a backend counts only if one seed ran on several.
        seeds = [rows.seed] if name in _PLACEMENT else []
        counts = [part.groupby([part, *seeds], dropna=False).ngroups for part in (groups, finer)]
        if name in keys or counts[1] > counts[0]:
            groups = finer
            found.append(name)
    return [name for name in found if name not in keys]


def reported(
    rows: pd.DataFrame, chosen: bool | None, named: Sequence[str], axes: Sequence[str]
) -> pd.DataFrame:
    """Of a sweep that chooses settings, keep the chosen ones on the scenes that were held out.

    If `chosen` is None, what is asked for by name stays: `named` are the columns by which the rows
    were selected, and `axes` those along which they are shown.
    """
    if "chosen" not in rows or chosen is False:
        return rows
    settings = [key for key in (*named, *axes) if key.startswith("param.") and not is_of_scene(key)]
    if chosen or not (settings or "chosen" in named):
        rows = rows[rows.chosen.ne(False)]
    if chosen or not {"scene", "held_out"} & set(named):
        rows = rows[rows.held_out.ne(False)] if rows.held_out.ne(False).any() else rows
    return rows


def choices(rows: pd.DataFrame) -> list[str]:
    """Return a sentence for each choice of settings that these rows took part in."""
    found = rows.reindex(columns=["chosen_on", "chosen_by"]).dropna().drop_duplicates()
    return [f"Settings were chosen on {on}, by {heading(by)}." for on, by in found.to_numpy()]


def is_rival(rows: pd.DataFrame, key: str) -> bool:
    """Tell whether rows that differ in this column compete with each other.

    A setting that all the methods vary is instead a condition of their contest, as the scene is.
    """
    if key == "seed" or is_of_scene(key):
        return False
    counts = rows[key].groupby(rows.label).nunique()
    return key == "label" or len(counts) == 1 or bool((counts < 2).any())


def as_stored(value: Any) -> str:
    """Return a parameter's value as metrics.csv holds it."""
    return json.dumps(value).strip('"')


def is_of_scene(column: str) -> bool:
    return column == "scene" or column.startswith("param.scene.")


def reasons(rows: pd.DataFrame) -> str:
    """Return what the rows say about values that they lack, to follow a sentence."""
    texts = rows.reindex(columns=["reason", "energy_reason"]).to_numpy().ravel()
    found = dict.fromkeys(text.rstrip(".") for text in texts if isinstance(text, str) and text)
    return f" They say: {'; '.join(list(found)[:3])}." if found else ""


def _named(rows: pd.DataFrame, names: pd.Series, kind: str, wanted: Any) -> pd.DataFrame:
    order = {str(name): place for place, name in enumerate(listed(wanted))}
    for name in order.keys() - set(names):
        raise unknown(kind, name, names.unique())
    return rows.loc[names.map(order).dropna().sort_values(kind="stable").index]


def _equals(column: pd.Series, value: Any) -> pd.Series:
    """Parameters are stored as text, and 30 must also find 30.0."""
    if pd.api.types.is_number(value) and not isinstance(value, bool):
        return pd.to_numeric(column, errors="coerce") == value
    return (column == value) | (column == as_stored(value))
