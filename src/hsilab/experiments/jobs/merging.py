"""Adding a run's rows to those that earlier runs left in the folder."""

import json
from pathlib import Path

import pandas as pd

from hsilab.experiments.config.layout import JOBS
from hsilab.experiments.jobs import choosing
from hsilab.experiments.scenes import loading

_PLACE = ["study", "experiment", "scene", "label", "backend", "device", "threads", "seed"]
_MEMBERSHIP = ["study", "experiment", "label", "swept", *choosing.COLUMNS]
"""The columns that say what a job is part of, rather than what it found."""


def merge(earlier: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """Return the earlier rows that the new ones do not replace, and then the new ones.

    A row replaces that of the same job in its experiment. It also replaces one that a table could
    not tell from it, as when a method keeps its label but its fixed parameters are edited.
    """
    same_job = _keys(earlier, ["study", "experiment", "job"]).isin(
        _keys(new, ["study", "experiment", "job"])
    )
    kept = _without_old_choices(earlier[~same_job & ~_places(earlier).isin(_places(new))], new)
    found = new.drop(columns=_MEMBERSHIP, errors="ignore")
    results = {row["job"]: row for row in found.to_dict("records")}
    rows = [
        # Experiments share jobs, so this run may have a newer result for an earlier one's row.
        {key: row[key] for key in _MEMBERSHIP if key in row} | results[row["job"]]
        if row["job"] in results
        else _checked(row)
        for row in kept.to_dict("records")
    ]
    columns = new.columns.union(kept.dropna(axis=1, how="all").columns, sort=False)
    return pd.DataFrame(rows + new.to_dict("records"), columns=columns)


def _without_old_choices(kept: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """Unmark the earlier rows of a method that has run again, as only its latest choice counts."""
    if "chosen" not in kept and "chosen" not in new:
        return kept
    sweep, method = ["study", "experiment"], ["study", "experiment", "label"]
    columns = kept.columns.union(choosing.COLUMNS, sort=False)
    kept = kept.reindex(columns=columns).astype(dict.fromkeys(choosing.COLUMNS, object))
    has_choice = new.reindex(columns=["chosen"]).chosen.notna()
    kept.loc[_keys(kept, method).isin(_keys(new[has_choice], method)), "chosen"] = False
    kept.loc[_keys(kept, sweep).isin(_keys(new[~has_choice], sweep)), choosing.COLUMNS] = None
    return kept


def _keys(rows: pd.DataFrame, columns: list[str]) -> pd.Series:
    return pd.Series([repr(key) for key in rows[columns].to_numpy().tolist()], rows.index, object)


def _places(rows: pd.DataFrame) -> pd.Series:
    swept = [
        repr([(name, row.get(f"param.{name}")) for name in row["swept"].split()])
        for row in rows.astype({"swept": object}).fillna({"swept": ""}).to_dict("records")
    ]
    return _keys(rows.copy().assign(values=swept), [*_PLACE, "values"])


def _checked(row: dict[str, object]) -> dict[str, object]:
    """Mark an earlier row as invalid if its scene is no longer the one that it was scored on."""
    record_path = JOBS / f"{row['job']}.json"
    if row["status"] != "ok" or row["scene_kind"] == "standin" or not record_path.exists():
        return row
    record = json.loads(record_path.read_text("utf-8"))
    manifest = Path(record["job"]["scene"])
    if manifest.exists() and loading.describe(manifest)["checksum"] != record["scene"]["checksum"]:
        return row | {"status": "invalid", "reason": "Its scene has changed since. Run it again."}
    return row
