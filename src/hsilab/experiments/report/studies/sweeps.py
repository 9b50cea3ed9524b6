"""The user's own sweeps: a table and figures for each, from whatever metrics its rows have."""

import html

from hsilab.experiments.report import charts, summaries
from hsilab.experiments.report.page import Page

METRICS = [
    "auc", "detected@0.01", "sad", "rmse", "rmse_peak", "psnr", "ratio", "count", "accuracy@20",
    "ari@20", "squared_error@20", "reconstruction_error", "seconds", "joules",
]  # fmt: skip


def everything(page: Page) -> None:
    for name, rows in page.rows().groupby("experiment", sort=False):
        page.show(f"<h2>{html.escape(str(name))}</h2>")
        swept = [f"param.{key}" for key in rows.swept.fillna("").iloc[0].split()]
        places = [
            key for key in ("source", "backend", "device", "threads") if rows[key].nunique() > 1
        ]
        table = summaries.averaged(rows, ["scene", "label", *places, *swept], METRICS)
        page.table(str(name), table, "Mean and standard deviation over seeds.")
        scored = [
            column
            for column in table
            if column in METRICS or (column.startswith("own.") and column in rows)
        ]
        for scene, group in rows.groupby("scene", sort=False):
            for x in swept or ["label"]:
                lines = [key for key in ("label", *places, *swept) if key != x]
                figure = charts.sweep(group, x, scored, lines)
                page.figure(f"{name} {scene} {x.removeprefix('param.')}", figure, f"On {scene}.")
        if scored and rows.label.nunique() > 1:
            differences = summaries.paired(rows, scored[0], ["scene", *places, *swept])
            page.table(f"{name} paired", differences, f"Paired differences in {scored[0]}.")
