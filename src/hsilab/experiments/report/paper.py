"""The tables and figures that a configuration declares: checking them, and writing them."""

import html
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import pandas as pd

from hsilab.errors import InputError, unknown
from hsilab.experiments.config.layout import METRICS, SCORES
from hsilab.experiments.config.settings import Settings
from hsilab.experiments.jobs import scoring, table_files
from hsilab.experiments.jobs.plan import Plan
from hsilab.experiments.report import (
    declared,
    lettering,
    saved,
    selecting,
    sources,
    style,
    tabulating,
    text,
)
from hsilab.experiments.report.selecting import listed
from hsilab.io import atomic, drawing

_SELECTION = ("experiment", "methods", "scenes", "where", "chosen")
_TIMED_ONLY = ("seconds", "joules", "watts", "stage.")


def check(plan: Plan) -> None:
    """Refuse the names that neither the planned jobs nor the saved ones can have."""
    config = plan.config
    declared.validate(config)
    with matplotlib.rc_context(style.settings(config["style"])):
        for label in config["labels"].values() if config["figures"] else ():
            lettering.drawn(text.marked(label))
    rows = _expected_rows(plan)
    for method in config["style"].get("methods", {}):
        with _blaming("style.methods"):
            selecting.select(rows, None, method, None, None)
    for kind, name, entry in declared.entries(config):
        with _blaming(f"{kind}.{name}"):
            chosen = selecting.select(rows, *map(entry.get, _SELECTION[:4]))
            selecting.select(chosen, None, entry.get("against"), None, None)
            for key in _names(entry, "rows", "columns", "over"):
                tabulating.key(chosen, key)
            axes, is_pareto = _names(entry, "x", "y"), entry.get("kind") == "pareto"
            for key in () if is_pareto else axes:
                selecting.key(chosen, key)
            metrics = _names(entry, "metrics", "metric") + (axes or ["seconds"]) * is_pareto
            for keyed in (entry.get("better"), entry.get("digits")):
                metrics += list(keyed) if isinstance(keyed, Mapping) else []
            for metric in metrics:
                _check_metric(chosen, metric)


def write(config: Settings, studies: Sequence[str]) -> None:
    """Write every table and figure that can be made, and then name those that cannot.

    `studies` are those of the run that has just ended.
    """
    declared.validate(config)
    everything = saved.opened(METRICS.parent, _latest_rows(studies))
    everything = everything.styled(config["style"], config["labels"])
    declared.INDEX.unlink(missing_ok=True)
    failures, shown = [], []
    for kind, name, entry in declared.entries(config):
        files = declared.files(kind, name)
        try:
            body = _write_one(everything, name, dict(entry), files)
        except (InputError, RuntimeError, ValueError) as error:  # Matplotlib raises the last two.
            failures.append(f"In {kind}.{name}: {textwrap.shorten(str(error), 1000)}")
            for file in files:  # A paper must not go on using a file that is out of date.
                file.unlink(missing_ok=True)
            continue
        links = " ".join(f'<a href="{file.name}">{file.name}</a>' for file in files)
        shown.append(f"<h2>{name}</h2><p>{links}</p>{body}")
    if failures:
        raise InputError(" ".join(failures))
    look = Path(__file__).with_name("page.css").read_text("utf-8")
    head = f'<!doctype html><meta charset="utf-8"><title>hsilab: paper</title><style>{look}</style>'
    atomic.write_text(
        declared.INDEX, f"{head}<main>{''.join(shown)}</main>{declared.stamp(config)}"
    )


def _write_one(everything: saved.Results, name: str, entry: Settings, files: list[Path]) -> str:
    """Write a table's or a figure's files, and return HTML that shows it."""
    results = everything.select(**{key: entry.pop(key, None) for key in _SELECTION})
    if kind := entry.pop("kind", None):
        drawing.save(figure := getattr(results, kind)(**entry), *files)
        width = round(135 * figure.get_figwidth())
        return f'<img width="{width}" alt="{html.escape(name)}" src="{name}.png">'
    table = results.tabulate(label=entry.pop("label", f"tab:{name}"), **entry)
    for file in files:
        table.save(file)
    return table._repr_html_()


def _latest_rows(studies: Sequence[str]) -> pd.DataFrame | None:
    """Return this run's rows. A paper leaves out earlier runs' rows of the same experiments."""
    tables = [table_files.read(SCORES / f"{study}.csv") for study in studies]
    return pd.concat(tables) if tables else None


def _expected_rows(plan: Plan) -> pd.DataFrame:
    """Return the rows of metrics.csv as they will be, as far as the plan tells."""
    names = {stem: name for stem, (name, _) in plan.scenes.items()}
    planned = pd.DataFrame(
        {"study": row.study, "experiment": row.experiment, "label": row.label, "status": "ok"}
        | {"scene": names[Path(row.job.scene).stem], "job": row.job.name, "seed": row.job.seed}
        | {"seconds": 1.0 if row.job.timed else None}
        | {f"param.{key}": selecting.as_stored(value) for key, value in row.job.params.items()}
        for row in plan.rows
    )
    if METRICS.exists():
        earlier = table_files.read(METRICS)
        if len(planned):
            earlier = earlier[~saved.among(earlier, planned, ["study", "experiment"])]
        planned = pd.concat([earlier, planned])
    elif planned.empty:
        raise InputError(f"There is no job to run, and no {METRICS} to draw from.")
    rows = sources.combined({sources.THIS_RUN: planned})
    # What a job finds out as it runs may take any value, which `where` then cannot rule out.
    unknown = ["backend", "device", "threads", "scale", "algorithm", "hardware", "scene_kind"]
    return rows.assign(**dict.fromkeys([*unknown, "chosen", "held_out"]))


def _check_metric(rows: pd.DataFrame, name: str) -> None:
    saved_columns = rows.select_dtypes("number").dropna(axis=1, how="all")
    is_open = name.startswith(("own.", "stage.")) or scoring.declaration(name)
    if not is_open and name not in (*saved_columns, "seconds_min", "seconds_max", "repeats"):
        raise unknown("column", name, [*scoring.METRICS, "own.NAME", "stage.NAME"])
    is_timed_only = not name.startswith(("own.", "sad@")) and any(w in name for w in _TIMED_ONLY)
    if is_timed_only and rows.seconds.isna().all():
        raise InputError(f"Only timed jobs have {name!r}. Give the sweep `timed: true`.")


def _names(entry: Settings, *keys: str) -> list[Any]:
    return [name for key in keys for name in listed(entry.get(key))]


@contextmanager
def _blaming(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"In {place}: {error}") from error
