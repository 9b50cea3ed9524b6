"""Rows arranged for comparison: ours beside the paper's, and one method against another."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from hsilab.experiments.report import sources, tables
from hsilab.experiments.report.tables import QUANTITY, Table

TIME_AND_ENERGY = ["seconds", "mean_watts", "peak_watts", "joules", "net_joules"]
PLACE = ["scene", "source", "platform"]
SPREAD_OF_TIMES = "Our times are medians, with the range of the repeats where there were several."
MEAN_OF_MATERIALS = "mean"
SPREAD_OVER_SEEDS = "A ± is the standard deviation over seeds."


def beside_paper(rows: pd.DataFrame, published: pd.DataFrame) -> pd.DataFrame:
    """Join our rows and the paper's, scene by scene in the paper's order, with ours first.

    A stand-in keeps its own name, and comes next to the scene that it stands for.
    """
    both = pd.concat([rows, published], ignore_index=True)
    order = list(dict.fromkeys([*published.scene, *sources.real_name(rows.scene)]))
    return both.sort_values(
        "scene", key=lambda names: sources.real_name(names).map(order.index), kind="stable"
    )


def in_line_with_paper(rows: pd.DataFrame, published: pd.DataFrame) -> pd.DataFrame:
    """Join one source's rows and the paper's, so that a stand-in shares a line with its scene."""
    both = beside_paper(rows, published)
    names = sources.real_name(both.scene)
    has_standin = names.isin(names[names != both.scene])
    return both.assign(scene=names.where(~has_standin, names + " (ours: a stand-in)"))


def accuracy(rows: pd.DataFrame, metrics: Sequence[str]) -> Table:
    """Methods across and scenes down, for these metrics and for the user's own."""
    own = [name for name in rows if name.startswith("own.")]
    return tables.pivot(rows, [QUANTITY, "scene"], ["label"], [*metrics, *own])


def sad_by_material(rows: pd.DataFrame) -> Table:
    """Methods across, and each scene's materials down, with their mean last."""
    return tables.pivot(by_material(rows), ["scene", "material"], ["label"], ["sad"])


def by_material(rows: pd.DataFrame) -> pd.DataFrame:
    """Repeat each row for every `material` of its scene, with that material's `sad`."""
    parts = [
        group.assign(material=name.partition("@")[2] or MEAN_OF_MATERIALS, sad=group[name])
        for _, group in rows.groupby("scene", sort=False)
        for name in [*group.filter(regex="^sad@").dropna(axis=1, how="all"), "sad"]
        if name in group
    ]
    return pd.concat(parts or [rows], ignore_index=True)


def differences(rows: pd.DataFrame, metric: str, keys: Sequence[str] = ("scene",)) -> Table:
    """Subtract the first method from each other, seed by seed, with Student's 95% interval."""
    from scipy.special import stdtrit

    found = []
    rows = rows.reindex(columns=[*keys, "seed", "label", "is_tuned", metric]).dropna(subset=metric)
    for place, group in rows.groupby(list(keys), sort=False, dropna=False):
        scores = group.pivot_table(metric, "seed", "label", sort=False)
        for label in scores.columns[1:]:
            gaps = (scores[label] - scores.iloc[:, 0]).dropna()
            margin = stdtrit(len(gaps) - 1, 0.975) * gaps.sem() if len(gaps) > 1 else np.nan
            found.append(
                dict(zip(keys, place, strict=True))
                | {"label": label, "less": scores.columns[0], "seeds": len(gaps)}
                | {"difference": gaps.mean(), "difference sd": margin}
                | {"is_tuned": group.is_tuned[group.label == label].any()}
            )
    return tables.listing(pd.DataFrame(found), [*keys, "less", "label"], ["seeds", "difference"])
