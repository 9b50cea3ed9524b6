"""Tables that every study needs: timings beside the paper's, means over seeds, comparisons."""

import html
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from hsilab.experiments.report.page import PAPER, THIS_RUN, Page
from hsilab.experiments.scenes import loading

TIME_AND_ENERGY = ("seconds", "mean_watts", "peak_watts", "joules", "net_joules")
PLACE = ("source", "platform", "scene")


def real_name(scenes: pd.Series) -> pd.Series:
    """For ordering a stand-in's times next to the paper's."""
    return scenes.astype(str).str.removesuffix("-standin")


def beside_paper(
    rows: pd.DataFrame, published: pd.DataFrame | None, columns: Sequence[str]
) -> pd.DataFrame:
    """Our rows and the paper's, scene by scene."""
    table = pd.concat([rows, published], ignore_index=True) if published is not None else rows
    keys = ["scene", *(["label"] if table.label.notna().all() else []), "source", "platform"]
    order = table.assign(first=real_name(table.scene), last=table.source == PAPER)
    order = order.sort_values(["first", *keys[1:-2], "last"], kind="stable")
    return order.reindex(columns=[*keys, *columns])


def averaged(rows: pd.DataFrame, keys: Sequence[str], metrics: Sequence[str]) -> pd.DataFrame:
    """Mean and standard deviation over seeds, of these metrics and of the user's own."""
    names = [
        name
        for name in rows
        if (name in metrics or name.startswith("own.")) and rows[name].notna().any()
    ]
    names.sort(key=lambda name: metrics.index(name) if name in metrics else len(metrics))
    rows = rows.reindex(columns=rows.columns.union(keys, sort=False))
    groups = rows.drop_duplicates([*keys, "seed"]).groupby(list(keys), sort=False, dropna=False)
    table = groups.seed.nunique().rename("seeds").to_frame()
    for name in names:
        table[name], table[f"{name} sd"] = groups[name].mean(), groups[name].std()
    return (
        table.reset_index()
        if (table.seeds > 1).any()
        else table.drop(columns="seeds").reset_index()
    )


def fullest(rows: pd.DataFrame) -> pd.DataFrame:
    """For each scene, the rows of the one source with the most seeds; this run wins a tie."""
    seeds = rows.groupby(["scene", "source"], sort=False).seed.transform("nunique")
    best = (
        rows.assign(seeds=seeds)
        .sort_values("seeds", ascending=False, kind="stable")
        .groupby("scene")
        .source.first()
    )
    return rows[rows.source == rows.scene.map(best)]


def paired(rows: pd.DataFrame, metric: str, keys: Sequence[str] = ("scene",)) -> pd.DataFrame:
    """Each method less the first, seed by seed, with Student's 95% interval."""
    if metric not in rows:
        return pd.DataFrame()
    found = []
    for place, group in rows.dropna(subset=metric).groupby(list(keys), sort=False, dropna=False):
        wide = group.pivot_table(metric, "seed", "label", sort=False)
        for label in wide.columns[1:]:
            gaps = (wide[label] - wide.iloc[:, 0]).dropna()
            margin = stats.t.ppf(0.975, len(gaps) - 1) * gaps.sem() if len(gaps) > 1 else np.nan
            ends = {"95% from": gaps.mean() - margin, "95% to": gaps.mean() + margin}
            facts = {
                "label": label,
                "less": wide.columns[0],
                "seeds": len(gaps),
                "difference": gaps.mean(),
            }
            found.append(dict(zip(keys, place, strict=True)) | facts | ends)
    return pd.DataFrame(found)


def speedups(rows: pd.DataFrame, keys: Sequence[str] = ("scene", "label")) -> pd.DataFrame:
    """The fastest CPU row's time over each GPU row's, for the same work on any machine."""
    cpu = rows[~rows.on_gpu].groupby(list(keys)).seconds.min().rename("cpu")
    gpu = rows[rows.on_gpu].join(cpu, on=list(keys)).dropna(subset="cpu")
    return gpu.assign(**{"speed-up": gpu.cpu / gpu.seconds})


def side_by_side(
    rows: pd.DataFrame, value: str, keys: Sequence[str], names: Sequence[str], by: str = "label"
) -> pd.DataFrame:
    """A column of `value` for each of the names, at the `keys` that have them all."""
    wide = rows.reindex(columns=[*keys, by, value]).pivot_table(value, list(keys), by)
    return wide.reindex(columns=names).dropna()


def all_of(outcomes: pd.Series) -> bool | None:
    return bool(outcomes.all()) if len(outcomes) else None


def notices(page: Page) -> None:
    """What this run lacked, at the top of a page."""
    rows = page.everything[page.everything.source == THIS_RUN]
    scenes = [loading.describe(Path(path)) for path in page.inputs["scenes"]]
    scenes = [scene for scene in scenes if scene["name"] in set(rows.scene)]
    if scenes and not any(scene["kind"] == "real" for scene in scenes):
        page.notice("No real scene could be had, so this run used generated scenes only.")
    if standins := [scene for scene in scenes if scene["kind"] == "standin"]:
        items = "".join(
            f"<li><b>{html.escape(s['name'])}</b>: {html.escape(s['reason'])}</li>"
            for s in standins
        )
        names = html.escape(", ".join(s["name"].removesuffix("-standin") for s in standins))
        page.show(
            f'<details class="notice"><summary>Scenes that could not be had: {names}. '
            "A generated stand-in of the same shape, NAME-standin, gives time and energy only."
            f"</summary><ul>{items}</ul></details>"
        )
    for reason in rows.reason.dropna().unique():
        if "stand-in" not in reason:
            page.notice(f"Skipped {(rows.reason == reason).sum()} jobs. {reason}")
    for reason in rows.get("energy_reason", pd.Series()).dropna().unique():
        page.notice(f"Some timed jobs have no energy figure: {reason}.")
