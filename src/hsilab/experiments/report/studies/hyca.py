"""Bernabé et al.: HYCA in OpenCL."""

import itertools

import pandas as pd
from matplotlib.figure import Figure

from hsilab.backends.runtime.device import Device
from hsilab.backends.selection import working_devices
from hsilab.experiments.report import charts, comparing, sources, speedups, tables
from hsilab.experiments.report.page import Page
from hsilab.experiments.report.tables import QUANTITY, Table
from hsilab.experiments.report.theme import REPORT
from hsilab.io import drawing

_STAGES = [
    f"stage.{name}" for name in ("set-up", "z", "v1", "v2", "v3 v4", "d", "iterate", "rebuild")
]


def scene(page: Page) -> None:
    for row in page.drawable("known-spectra").itertuples():
        if (truth := page.scene(row).truth.abundances) is None:
            continue
        figure, panels = drawing.grid(truth.shape[2], 5, 1.7)
        for index, panel in enumerate(panels):
            title = f"material {index + 1}"
            image = drawing.show_map(panel, truth[..., index], title, cmap="gray", vmin=0, vmax=1)
            drawing.tick_pixels(panel, "x" if index else "xy")
            panel.set_xlabel("column")
        panels[0].set_ylabel("row")
        figure.colorbar(image, ax=panels, label="abundance", shrink=0.7, aspect=12)
        name = "scene" if row.scene == "squares" else f"scene-{row.scene}"
        page.figure(name, figure, f"The true abundances of {row.scene}, as in the paper's Fig. 1.")


def convergence(page: Page) -> None:
    page.figure(
        "convergence",
        charts.sweep(
            page.own("convergence"), "param.iterations", ["psnr"], ["scene", "param.solver"]
        ),
        "PSNR by iteration, as in the paper's Fig. 2, with q = 5 and a window of 4. "
        f"{charts.ERROR_BARS}",
    )


def devices(page: Page) -> None:
    has_run = (page.own("timing").backend == "opencl").any()
    found = [
        {"platform": device.description, "source": "this machine", **device.features()}
        for device in (working_devices("opencl") if has_run else ())
        if isinstance(device, Device)
    ]
    paper = page.published("devices")
    rows = pd.concat([pd.DataFrame(found), paper])
    table = tables.listing(
        rows, ["source", "platform"], list(paper.columns.drop(["source", "platform"]))
    )
    page.table("devices", table, "The OpenCL devices, as in the paper's Table I.")


def times(page: Page) -> None:
    def beside_paper(own: pd.DataFrame) -> Table:
        rows = comparing.in_line_with_paper(own, page.published("timing"))
        values = [*_STAGES, "seconds", "speed-up over all cores", "joules", "net_joules"]
        return tables.pivot(rows, ["scene", QUANTITY], ["source", "platform"], values)

    page.table_per_source(
        "times",
        speedups.with_speedups(page.rows("timing")),
        beside_paper,
        "decoding by stage, as in the paper's Table II. Our tuned backends fuse the updates into "
        f"“iterate”. {comparing.SPREAD_OF_TIMES}",
    )
    rows = page.rows("work-group")
    rows = rows.assign(platform=charts.platform_names(rows))
    page.figure(
        "work-group",
        charts.sweep(rows, "param.work_group", ["seconds"], ["scene", "platform"]),
        "Time by OpenCL work-group size, as in the paper's Fig. 3. The paper's text gives no "
        "numbers for its own.",
    )


def real_scenes(page: Page) -> None:
    rows = page.own("accuracy")
    points = rows.reindex(columns=["scene", "label", "look", "param.q", "ratio", "psnr"]).dropna(
        subset="psnr"
    )
    scenes, looks = points.groupby("scene", sort=False), charts.Looks(REPORT)
    figure, panels = charts.grid(len(scenes), 3, 2.0, REPORT)
    for panel, (name, group) in zip(panels, scenes, strict=True):
        for label, line in group.sort_values("ratio").groupby("label", sort=False):
            panel.plot(line.ratio, line.psnr, **looks.of(str(label), line.iloc[0]))
        panel.set(title=name, xlabel="compression ratio", ylabel="PSNR (dB)")
    charts.legend(figure, panels)
    page.figure(
        "real",
        figure,
        "PSNR by compression ratio. The ratio compares the whole file, of unrounded float32 "
        "measurements, with 16 bits a value. The table says "
        "where settings were chosen on the scene.",
    )
    page.table(
        "ratios",
        tables.pivot(
            rows, ["scene", "param.q", QUANTITY], ["label"], ["ratio", "psnr", "psnr_ceiling"]
        ),
        "Compression with q measurements a pixel. The ceiling is the PSNR of a projection onto the "
        "same basis.",
    )


def codecs(page: Page) -> None:
    for task, score in (("detect", "auc"), ("unmix", "sad")):
        rows = page.own(f"codecs-{task}")
        rows = rows.reindex(columns=rows.columns.union(["param.level", "ratio", "psnr", score]))
        page.figure(
            f"codecs-{task}",
            _by_ratio(rows.dropna(subset=score), ["psnr", score]),
            f"Rate against distortion, and the {score.upper()} of {task} on the restored cube. "
            "The ratio compares the whole file with 16 bits a value. Points are medians over "
            "seeds.",
        )
        rows = rows.astype({"param.level": object}).fillna({"param.level": "none"})
        page.table(
            f"codecs-{task}",
            tables.pivot(
                rows, ["scene", "label", "param.level"], [QUANTITY], ["ratio", "psnr", score]
            ),
            "The same, in numbers. The level is the PSNR asked of compress, HYCA's q, or the ratio "
            "asked of JPEG 2000.",
        )


def _by_ratio(rows: pd.DataFrame, ys: list[str]) -> Figure | None:
    """Draw a row of panels for each scene. The uncompressed cube is a level line."""
    if rows.empty:
        return None
    scenes, looks = rows.groupby("scene", sort=False), charts.Looks(REPORT)
    figure, panels = charts.grid(len(scenes) * len(ys), len(ys), 2.2, REPORT)
    for panel, ((name, group), y) in zip(panels, itertools.product(scenes, ys), strict=True):
        for label, jobs in group.dropna(subset=y).groupby("label", sort=False):
            look = looks.of(str(label), jobs.iloc[0])
            line = jobs.groupby("param.level", dropna=False)[["ratio", y]].median()
            if line.ratio.isna().all():
                panel.axhline(line[y].iloc[0], **look).set_marker("")
            else:
                panel.plot(*line.sort_values("ratio").to_numpy().T, **look)
        panel.set(title=name, xlabel="compression ratio", ylabel=REPORT.heading(y))
        drawing.logarithmic(panel, "x")
    charts.legend(figure, panels)
    return figure


def sweeps(page: Page) -> None:
    rows = pd.concat([page.rows("known-spectra"), page.rows("noise")])
    rows = rows.reindex(columns=rows.columns.union(["param.q", "param.scene.snr"], sort=False))
    rows = rows.astype({"param.q": object, "param.scene.snr": object})
    rows = rows.fillna({"param.q": "5", "param.scene.snr": "the scene's"})
    rows = rows.sort_values("source", key=lambda names: names != sources.THIS_RUN, kind="stable")
    page.table(
        "known-spectra",
        tables.pivot(rows, ["source", "scene", "param.q", "param.scene.snr"], ["label"], ["psnr"]),
        "PSNR in dB with the true spectra given. Each seed draws other spectra, and squares has no "
        f"noise of its own. {comparing.SPREAD_OVER_SEEDS}",
    )
    for name, x, caption in (
        (
            "noise",
            "param.scene.snr",
            f"PSNR against the clean scene, by noise. {charts.ERROR_BARS}",
        ),
        ("smoothing", "param.smoothing", "PSNR by λ, as a multiple of the default, at 30 dB."),
        ("window", "param.window", "PSNR by the width of the window, with q = 3."),
    ):
        page.figure(name, charts.sweep(page.own(name), x, ["psnr"], ["scene", "label"]), caption)
