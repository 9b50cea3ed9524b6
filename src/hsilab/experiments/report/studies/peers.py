"""hsilab beside the fastest other implementation of each algorithm."""

from hsilab.experiments.report.page import Page


def ratios(page: Page) -> None:
    keys = ["label", "scene", "shape", "param.n", "source", "platform", "peer"]
    rows = page.rows().reindex(
        columns=[*keys, "seconds", "peer_seconds", "peer_difference", "peer_reason"]
    )
    rows.insert(len(keys) + 2, "times faster", rows.peer_seconds / rows.seconds)
    page.table(
        "ratios",
        rows.sort_values("times faster"),
        "The worst ratio first. A difference of 0 is agreement.",
    )
