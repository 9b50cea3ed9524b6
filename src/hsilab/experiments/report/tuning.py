"""Which methods had their default settings chosen with which scenes in view.

A score on such a scene flatters the method, so the tables mark it.
"""

import pandas as pd

_ANOMALY_SCENES = {
    "hydice-urban", "abu-airport-1", "abu-airport-4", "abu-beach-2", "abu-urban-1", "abu-urban-3",
    "targets",
}  # fmt: skip
_TUNED_ON = {
    "detect": _ANOMALY_SCENES,
    "local_rx": _ANOMALY_SCENES,
    "unmix": {
        "samson", "jasper", "moffett", "urban-crop", "cuprite-crop", "mixtures", "usgs-mixtures",
        "dirichlet", "salinas-a", "squares", "urban", "hydice-urban", "indian-pines",
    },
    "sunsal": {"usgs-mixtures"},
    "round_trip": {*_ANOMALY_SCENES - {"targets"}, "samson", "jasper", "moffett"},
    "hyca": {"squares", "samson", "jasper", "indian-pines"},
}  # fmt: skip


def is_tuned(rows: pd.DataFrame) -> pd.Series:
    """Tell for each row of metrics.csv whether it rests on settings chosen on its scene."""
    pairs = zip(rows.algorithm, rows.scene, strict=True)
    marks = pd.Series([scene in _TUNED_ON.get(name, ()) for name, scene in pairs], rows.index, bool)
    # Of local RX's settings, only the default guard is our choice. The window is the paper's.
    marks &= ~((rows.algorithm == "local_rx") & rows["param.guard"].notna())
    if "chosen" in rows:  # The user's sweep chose among a method's settings on some of its scenes.
        had_choice = rows.chosen.eq(False).groupby([rows.experiment, rows.label]).transform("any")
        marks |= had_choice & rows.chosen.eq(True) & rows.held_out.eq(False)
    return marks
