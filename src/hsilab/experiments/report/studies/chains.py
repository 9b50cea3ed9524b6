"""Sánchez et al.: the time and energy of unmixing chains."""

import pandas as pd

from hsilab.experiments.config import settings
from hsilab.experiments.report import charts, comparing, materials, sources, tables
from hsilab.experiments.report.claims.measures import without_reduction
from hsilab.experiments.report.comparing import PLACE, SPREAD_OF_TIMES, TIME_AND_ENERGY
from hsilab.experiments.report.page import Page
from hsilab.experiments.report.tables import QUANTITY
from hsilab.io import drawing

_CHAINS = {
    "chain 1": {"vd": "VD", "pca": "PCA", "nfindr": "N-FINDR", "uls": "ULS", "chain 1": "whole"},
    "chain 2": {
        "hysime": "HySime",
        "spca": "SPCA",
        "nfindr": "N-FINDR",
        "isra": "ISRA",
        "chain 2": "whole",
    },
}
_NAMES = _CHAINS["chain 1"] | _CHAINS["chain 2"]
_STAGES = [
    f"stage.{name}" for name in ("prepare", "moments", "count", "reduce", "extract", "estimate")
]


def times(page: Page) -> None:
    limits = _real_time_limits()
    rows = comparing.beside_paper(page.rows("timing"), _published_chains(page))
    values = ["seconds", "joules", "net_joules"]
    page.table(
        "chains",
        tables.pivot(rows, PLACE, ["label", QUANTITY], values),
        "The whole chains, from the paper's Table II. Real time is "
        f"{limits['cuprite-350']} s for cuprite-350 and {limits['wtc']} s for wtc. "
        f"{SPREAD_OF_TIMES}",
    )
    stages = page.rows("stages")
    rows = comparing.beside_paper(stages[stages.label == "isra"], page.published("isra"))
    page.table(
        "isra",
        tables.listing(rows, PLACE, ["seconds", "net_joules"]),
        "100 steps of ISRA, as in the paper's Table III.",
    )
    # A counter cannot take one stage out of a chain's energy or power.
    ours = without_reduction(page.rows("timing")).drop(columns=["joules", "peak_watts"])
    rows = comparing.beside_paper(
        ours[sources.real_name(ours.scene) != "wtc"], page.published("unreduced")
    )
    page.table(
        "unreduced",
        tables.pivot(rows, PLACE, ["label", QUANTITY], ["seconds", "peak_watts", "joules"]),
        "The chains without their reduction stage, as in the paper's Table IV. We take that "
        "stage's share out of the time, which no counter can do for the energy.",
    )


def stages(page: Page) -> None:
    """Show the paper's Table II for each scene, with the stages of both chains across."""
    alone, whole = page.rows("stages"), page.rows("timing")
    ours = pd.concat([alone, whole.merge(alone[PLACE].drop_duplicates())])
    ours = ours.drop(columns=["seconds_min", "seconds_max"])  # The table is too wide for them.
    parts = [
        ours[ours.label == label].assign(chain=chain)
        for chain in _CHAINS
        for label in _CHAINS[chain]
    ]
    rows = comparing.beside_paper(pd.concat(parts), page.published("timing"))
    rows["stage"] = rows.label.map(_NAMES)
    order = {
        "chain": list(_CHAINS),
        "stage": ["VD", "HySime", "PCA", "SPCA", "N-FINDR", "ULS", "ISRA", "whole"],
    }
    for name, group in rows.groupby(sources.real_name(rows.scene), sort=False):
        # The scene has no column here, so a stand-in is marked beside the source.
        group["source"] = group.source.where(group.scene == name, group.source + ", stand-in")
        page.table(
            f"stages-{name}",
            tables.pivot(
                group, [QUANTITY, "source", "platform"], ["chain", "stage"], TIME_AND_ENERGY, order
            ),
            f"Each stage on {name}, as in the paper's Table II. Our times are medians. Each of our "
            "stages runs alone and pays for its own upload and moments, so the stages can add up "
            "to more than the whole. Both chains show the same N-FINDR job.",
        )


def eight(page: Page) -> None:
    rows = page.rows("eight")
    parts = rows.reindex(columns=["param.count", "param.reduce", "param.estimate"]).to_numpy()
    rows = rows.assign(
        chain=[" + ".join(_NAMES.get(name, str(name)) for name in chain) for chain in parts]
    )
    page.table_per_source(
        "eight",
        rows,
        lambda own: tables.listing(
            own, ["scene", "platform", "chain"], [*_STAGES, "seconds", "joules"]
        ),
        "all eight chains, each with N-FINDR. The stages come from one further call, and so "
        "need not add up to the median time.",
    )


def time_against_energy(page: Page) -> None:
    rows = pd.concat([page.rows("timing"), _published_chains(page)], ignore_index=True).dropna(
        subset="joules"
    )
    rows["name"] = charts.platform_names(rows)
    names, limits = list(rows.name.unique()), _real_time_limits()
    figure, panels = drawing.grid(len(limits), 2, 2.4)
    for panel, (scene, limit) in zip(panels, limits.items(), strict=True):
        for name, line in rows[sources.real_name(rows.scene) == scene].groupby("name", sort=False):
            look = charts.look(names.index(name), linestyle="-", linewidth=0.5, markersize=5)
            panel.plot(line.seconds, line.joules, label=f" {name}", **look)
        panel.axvline(limit, color="0.5", linestyle=":", label=" real-time limit")
        panel.set(title=f"size of {scene}", xlabel="time (s)", ylabel="energy (J)")
        drawing.logarithmic(panel, "xy")
    charts.legend(figure, panels)
    page.figure(
        "time-energy",
        figure,
        "Time against energy. A line joins a processor's two chains. Our energy is that of the "
        "board or package, and the paper's is measured at the wall.",
    )


def accuracy(page: Page) -> None:
    rows = page.own("accuracy")
    page.table(
        "accuracy",
        comparing.accuracy(rows, ["sad", "rmse", "rmse_peak", "reconstruction_error"]),
        f"Accuracy, with the true number of materials given. {comparing.SPREAD_OVER_SEEDS}",
    )
    page.table("materials", comparing.sad_by_material(rows), "SAD for each material, in radians.")
    page.table(
        "paired",
        comparing.differences(rows, "sad"),
        "Differences in SAD between methods, seed by seed. Here ± gives Student's 95% interval.",
    )
    for name, group in page.drawable("accuracy").groupby("scene", sort=False):
        if figure := materials.spectra(page, group):
            page.figure(f"spectra-{name}", figure, f"Spectra on {name}, over their references.")
        if figure := materials.abundances(page, group):
            page.figure(f"maps-{name}", figure, f"Abundances on {name}, in the peak convention.")


def sweeps(page: Page) -> None:
    rows = page.rows("counts")
    page.table(
        "counts",
        tables.pivot(
            rows.replace({"label": _NAMES}), ["scene", "source", "backend"], ["label"], ["count"]
        ),
        "The number of endmembers that each backend counts.",
    )
    for name, x, ys, caption in (
        ("false-alarm", "false_alarm", ["count"], "VD by its false-alarm rate."),
        (
            "endmembers",
            "n",
            ["sad", "reconstruction_error"],
            "N-FINDR and NNLS by the number n of endmembers.",
        ),
        (
            "noise",
            "scene.snr",
            ["sad", "rmse", "count"],
            f"N-FINDR, FCLS and VD's count, by noise. {charts.ERROR_BARS}",
        ),
        (
            "steps",
            "iterations",
            ["rmse_peak", "reconstruction_error"],
            "ISRA by its number of steps.",
        ),
    ):
        page.figure(name, charts.sweep(page.own(name), f"param.{x}", ys), caption)


def _real_time_limits() -> dict[str, float]:
    return dict(settings.built_in("published/chains")["real_time"])


def _published_chains(page: Page) -> pd.DataFrame:
    table = page.published("timing")
    return table[table.label == table.chain]
