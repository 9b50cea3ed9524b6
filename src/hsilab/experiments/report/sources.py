"""The rows that a report draws on: this run's, each shipped or named file's, and the papers'."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from hsilab.experiments.config import settings
from hsilab.experiments.config.layout import METRICS, WORKFLOW
from hsilab.experiments.jobs import scoring, table_files
from hsilab.experiments.report import tuning
from hsilab.experiments.report.cycle import places_in_cycle

THIS_RUN, PAPER = "this run", "paper"
_TEXT = [
    "study", "experiment", "scene", "scene_kind", "label", "algorithm", "backend", "hardware",
    "host", "reason", "swept", "scale",
]  # fmt: skip
_NUMBERS = [
    "seconds", "seconds_min", "seconds_max", "joules", "net_joules", "net_joules_noise",
    "mean_watts", "peak_watts", "idle_watts", "on_gpu", "threads", "device", "seed",
]  # fmt: skip


def read(others: Sequence[str], study: str | None = None) -> pd.DataFrame:
    """Read this run's metrics.csv and the `others`, keeping one study's rows if it is named."""
    files = {THIS_RUN: METRICS} | {name_of(path): Path(path) for path in others}
    tables = {name: table_files.read(path) for name, path in files.items()}
    rows = combined(
        {name: rows[rows.study == study] if study else rows for name, rows in tables.items()}
    )
    # A method's look is the same on every page, so it depends on the rows of all studies.
    return rows.assign(look=rows.label.map(places_in_cycle(tables[THIS_RUN])))


def name_of(path: str) -> str:
    """Name a shipped file by its name, and a user's file by its path, so that no two are alike."""
    shipped = WORKFLOW / "results/reference"
    if Path(path).parent == shipped:
        return Path(path).name
    taken = [THIS_RUN, PAPER, *(file.name for file in shipped.glob("*.csv"))]
    return f"./{path}" if path in taken else path


def combined(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Join tables of jobs, adding each row's `source` and `platform` and any column it lacks."""
    rows = pd.concat(tables, names=["source"]).copy().reset_index("source").reset_index(drop=True)
    rows = rows.reindex(columns=rows.columns.union([*_TEXT, *_NUMBERS, "param.guard"], sort=False))
    rows[_TEXT] = rows[_TEXT].astype(object).fillna("").astype(str)
    rows = rows.drop_duplicates(["source", "study", "experiment", "job", "hardware", "host"])
    # A smoke run is a first look, which a larger run of the same study replaces.
    is_smoke = (rows.scale == "smoke") & (rows.study != "sweeps")
    rows = rows[~is_smoke | is_smoke.groupby([rows.source, rows.study]).transform("all")].copy()
    rows["status"] = rows.status.replace("failed", "invalid")
    # With its numbers blanked here, an invalid row cannot enter any mean, figure or verdict.
    numbers = [name for name in rows if is_metric(name) or name.startswith("stage.")]
    rows[numbers] = rows[numbers].astype(float).where(rows.status == "ok", axis=0)
    rows = rows.copy().assign(on_gpu=rows.on_gpu.eq(True))
    return rows.assign(
        is_tuned=tuning.is_tuned(rows),
        processor=_processors(rows),
        platform=lambda rows: rows.processor + _thread_counts(rows),
        net_joules_noise=rows.net_joules_noise.fillna(_noise_from_idle_readings(rows)),
    )


def is_metric(column: str) -> bool:
    return column.startswith("own.") or scoring.declaration(column) is not None


def published(study: str, name: str) -> pd.DataFrame:
    """Return a table of config/published as rows whose source is the paper."""
    table = settings.built_in(f"published/{study}")[name]
    return pd.DataFrame(table["rows"], columns=table["columns"]).assign(source=PAPER)


def of_experiment(rows: pd.DataFrame, name: str) -> pd.DataFrame:
    """Select an experiment and its parts: `timing` also selects `timing-wtc`."""
    return rows[(rows.experiment == name) | rows.experiment.str.startswith(f"{name}-")]


def real_name(scenes: pd.Series) -> pd.Series:
    """Return the name of the scene that each stand-in stands for; other names are unchanged."""
    return scenes.astype(str).str.removesuffix("-standin")


def _processors(rows: pd.DataFrame) -> pd.Series:
    """Name each row's hardware and backend, and its device and host if there are several."""
    names = (rows.hardware + ", " + rows.backend).str.removeprefix(", ")
    names += rows.device.map(lambda index: f", device {index:.0f}" if index > 0 else "").astype(str)
    hosts = rows.host.replace("", np.nan).groupby(rows.source).transform("nunique")
    return names + (" in " + rows.host).where((hosts > 1) & (rows.host != ""), "")


def _thread_counts(rows: pd.DataFrame) -> pd.Series:
    counts = rows.threads.map(lambda n: f", {n:.0f} thread" + "s" * (n > 1) if n > 0 else "")
    return counts.astype(str).where(~rows.on_gpu, "")


def _noise_from_idle_readings(rows: pd.DataFrame) -> pd.Series:
    """Estimate the meter's noise, if a file lacks it, as two deviations of its idle readings."""
    watts = 2 * rows.groupby(["source", "host", "hardware"]).idle_watts.transform("std")
    return watts * rows.joules / rows.mean_watts
