"""Molero et al.: RX and local RX on multicore processors and GPUs."""

import numpy as np
import pandas as pd
from scipy import ndimage

from hsilab.experiments.jobs.scoring import FALSE_ALARM_RATES
from hsilab.experiments.report import charts, comparing, detections, sources, tables
from hsilab.experiments.report.comparing import PLACE, SPREAD_OF_TIMES, TIME_AND_ENERGY
from hsilab.experiments.report.page import Page
from hsilab.experiments.report.tables import QUANTITY

_PAPER_FORMS = {"rx": "RX", "local_rx": "local RX"}
_CORES = {"cores": ["one core", "all cores"]}


def power(page: Page) -> None:
    rows = _timing(page, "local_rx").dropna(subset="mean_watts")
    is_serial = ~rows.on_gpu & (rows.threads == 1)
    watts = {
        "idle": rows.idle_watts,
        "one core": rows.mean_watts.where(is_serial),
        "all cores": rows.mean_watts.where(~is_serial),
    }
    ours = rows.assign(**watts, platform=rows.hardware).groupby(["source", "platform"], sort=False)
    ours = ours.agg({"idle": "median", "one core": "max", "all cores": "max"}).reset_index()
    table = pd.concat([ours, page.published("power")])
    page.table(
        "power",
        tables.pivot(
            table, ["source", "platform"], [QUANTITY], {name: f"{name} (W)" for name in watts}
        ),
        "Power, as in the paper's Table I. Ours is that of the board or package, on the scene "
        "where local RX draws most. The paper's is measured at the wall.",
    )


def times(page: Page) -> None:
    for (algorithm, name), number in zip(_PAPER_FORMS.items(), ("II", "III"), strict=True):
        rows = _by_cores(page, algorithm)
        page.table(
            algorithm,
            tables.pivot(
                rows, PLACE, [QUANTITY, "cores"], ["seconds", "joules", "net_joules"], _CORES
            ),
            f"Time and energy of {name}, as in the paper's Table {number}. {SPREAD_OF_TIMES}",
        )
    stages = {"stage.correlation": "S1, correlation (s)", "stage.solve": "S2, solving (s)"}
    page.table(
        "stages",
        tables.pivot(rows, PLACE, [QUANTITY, "cores"], stages, _CORES),
        "The two stages of local RX, from the paper's Table III. Of our backends, only numpy keeps "
        "them apart.",
    )
    rows = page.rows("timing")
    if len(others := rows[~rows.label.isin(_PAPER_FORMS.values())]):
        table = tables.listing(others, ["label", *PLACE], TIME_AND_ENERGY)
        page.table("own", table, f"Time and energy of your algorithms. {SPREAD_OF_TIMES}")


def relative_cost(page: Page) -> None:
    paper = page.published("local_rx")
    threads = paper.threads.map(lambda n: f", {n:.0f} core" + "s" * (n > 1) if n > 0 else "")
    paper = paper.assign(platform=paper.platform + threads, host="")
    rows = comparing.beside_paper(_timing(page, "local_rx"), paper)
    rows = rows[sources.real_name(rows.scene).isin(paper.scene)]
    rows["size"] = "size of " + sources.real_name(rows.scene)
    for column, noun in (("seconds", "time"), ("joules", "energy")):
        best = rows.groupby(["size", "source", "host"])[column].transform("min")
        page.figure(
            f"relative-{noun}",
            charts.bars(
                rows.assign(relative=rows[column] / best), "size", "relative", f"{noun} / best"
            ),
            f"Local RX's {noun} over the best of the same source and host, as in the paper's "
            "Fig. 3. The tables say where our scene is a stand-in.",
        )


def accuracy(page: Page) -> None:
    rows = page.own("accuracy")
    largest = {
        row.scene: _largest_anomaly(page, row)
        for row in page.drawable("accuracy").drop_duplicates("scene").itertuples()
    }
    rows = rows.assign(**{"largest anomaly (pixels)": rows.scene.map(largest)})
    page.table(
        "auc",
        tables.pivot(
            pd.concat([rows, _means_of_real_scenes(rows)]),
            ["scene", "largest anomaly (pixels)"],
            ["label"],
            ["auc"],
        ),
        f"Area under the ROC curve. {comparing.SPREAD_OVER_SEEDS}",
    )
    page.table(
        "detection",
        comparing.accuracy(rows, [f"detected@{rate}" for rate in FALSE_ALARM_RATES]),
        "The share of the anomalous pixels found at fixed false-alarm rates.",
    )


def maps(page: Page) -> None:
    page.figure(
        "maps",
        detections.maps(page, page.drawable("accuracy")),
        "Each detector's scores beside the truth. Each map has its own logarithmic scale.",
    )


def curves(page: Page) -> None:
    page.figure("roc", detections.roc(page, page.drawable("accuracy")), "ROC curves.")


def known_targets(page: Page) -> None:
    metrics = ["auc", *(f"detected@{rate}" for rate in FALSE_ALARM_RATES)]
    page.table(
        "known-targets",
        comparing.accuracy(page.own("known-targets"), metrics),
        "Area under the ROC curve, and the share of the target's pixels found at fixed "
        "false-alarm rates.",
    )


def windows(page: Page) -> None:
    for name, rows in page.own("windows").groupby("scene"):
        page.figure(
            f"windows-{name}",
            charts.sweep(rows, "param.window", ["auc", "detected@0.01"], ["param.guard"]),
            f"Centred local RX on {name}, by the widths of its window and guard.",
        )


def backends(page: Page) -> None:
    page.table(
        "backends",
        tables.pivot(
            page.rows("backends"),
            ["scene", "source", "backend"],
            ["label", QUANTITY],
            ["auc", "deviation"],
        ),
        "Every backend's AUC, and its worst pixel against the float64 numpy backend.",
    )


def _timing(page: Page, algorithm: str) -> pd.DataFrame:
    rows = page.rows("timing")
    return rows[rows.label == _PAPER_FORMS[algorithm]]


def _by_cores(page: Page, algorithm: str) -> pd.DataFrame:
    """Our rows and the paper's, with one core and all cores of a processor under the same name."""
    ours = _timing(page, algorithm)
    ours = ours.assign(platform=ours.processor, threads=ours.threads.where(~ours.on_gpu))
    rows = comparing.beside_paper(ours, page.published(algorithm))
    most = rows.groupby(["source", "platform"]).threads.transform("max")
    suffix = most.map(lambda n: f" ({n:.0f} cores)" if n > 1 else "")
    return rows.assign(
        platform=rows.platform + suffix, cores=np.where(rows.threads == 1, "one core", "all cores")
    )


def _largest_anomaly(page: Page, row: object) -> float:
    if (truth := page.scene(row).truth.anomalies) is None:
        return np.nan
    patches, _ = ndimage.label(truth, np.ones((3, 3)))
    return float(np.bincount(patches.ravel())[1:].max(initial=0))


def _means_of_real_scenes(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the mean AUC of each method that has one on all of several real scenes."""
    real = rows[rows.scene_kind == "real"].reindex(columns=["scene", "label", "auc", "is_tuned"])
    scores = real.pivot_table("auc", "scene", "label", sort=False).dropna(axis=1)
    means = pd.DataFrame({"auc": scores.mean(), "is_tuned": real.groupby("label").is_tuned.any()})
    return (
        means.reset_index(names="label").assign(scene="mean of the real scenes")
        if len(scores) > 1
        else real[:0]
    )
