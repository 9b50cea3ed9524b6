"""Choosing each method's setting on some scenes, so that it can be reported on the others."""

import json
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from hsilab.errors import InputError, unknown
from hsilab.experiments.config.settings import Settings, listed
from hsilab.experiments.jobs import scoring
from hsilab.experiments.jobs.job import Job

COLUMNS = ["chosen", "held_out", "chosen_on", "chosen_by"]


def checked(name: str, sweep: Settings) -> Settings:
    """Return the `choose` of the sweep called `name`, with its direction filled in."""
    choice = sweep["choose"] | {"scenes": listed(sweep["choose"]["scenes"])}
    if not set(listed(sweep["scenes"])) - set(choice["scenes"]):
        raise InputError(f"{name!r} chooses on all its scenes, which leaves none to report on.")
    metric = scoring.declaration(choice["by"])
    if metric is None and not choice["by"].startswith("own."):
        raise unknown("column", choice["by"], scoring.METRICS, f"the `choose` of {name!r}")
    choice = {"better": metric.better if metric else "neither"} | choice
    if choice["better"] == "neither":
        raise InputError(f"To choose by {choice['by']}, add `better: lower` or `better: higher`.")
    return choice


def mark(rows: list[tuple[Job, dict[str, Any]]], choice: Settings) -> None:
    """Add `COLUMNS` to the rows of one method in one sweep. Each row comes with its job."""
    scores: dict[str, dict[str, float]] = defaultdict(dict)
    scenes: list[str] = []
    for job, row in rows:
        row["held_out"] = row["scene"].removesuffix("-standin") not in choice["scenes"]
        if not row["held_out"] and row["status"] == "ok":
            value = row.get(choice["by"], np.nan)
            if not np.isnan(value):
                scores[_setting(job)][_trial(job)] = value
                scenes.append(row["scene"])
    # A setting that failed in some trials must not win by having only the easy ones in its mean.
    trials = {trial for found in scores.values() for trial in found}
    sign = 1 if choice["better"] == "lower" else -1
    means = {
        setting: sign * float(np.mean(list(found.values())))
        for setting, found in scores.items()
        if found.keys() == trials
    }
    settings = {_setting(job) for job, _ in rows}
    best = settings.pop() if len(settings) == 1 else min(means, key=means.__getitem__, default=None)
    chosen_on = ", ".join(dict.fromkeys(scenes or choice["scenes"]))
    for job, row in rows:
        row |= {"chosen": _setting(job) == best, "chosen_on": chosen_on, "chosen_by": choice["by"]}


def _setting(job: Job) -> str:
    return json.dumps([job.algorithm, job.algorithm_params], sort_keys=True)


def _trial(job: Job) -> str:
    """Return a key for all that is not the setting: the scene, its noise, the seed and so on."""
    return replace(job, algorithm="", params=job.scene_params, setup={}).name
