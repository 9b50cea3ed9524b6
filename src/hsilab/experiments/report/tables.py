"""A table as text for people: in HTML, and as booktabs LaTeX."""

import math
from typing import Any

import pandas as pd

HEADINGS = {
    "label": "method",
    "seconds": "time (s)",
    "joules": "energy (J)",
    "net_joules": "net energy (J)",
    "mean_watts": "mean power (W)",
    "peak_watts": "peak power (W)",
    "idle_watts": "idle power (W)",
    "auc": "AUC",
    "sad": "SAD (rad)",
    "rmse": "RMSE",
    "rmse_peak": "RMSE, peak convention",
    "psnr": "PSNR (dB)",
    "psnr_ceiling": "ceiling (dB)",
    "ratio": "compression ratio",
    "deviation": "worst relative error",
    "param.scene.snr": "SNR (dB)",
    "peer_seconds": "peer's time (s)",
}
_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "\n": " ",
    "[": "{[}", "]": "{]}", "*": "{*}", "±": r"$\pm$", "×": r"$\times$",
}  # fmt: skip


def heading(column: str) -> str:
    if column.startswith("stage."):
        return f"{column.removeprefix('stage.')} (s)"
    plain = (
        column.removeprefix("param.").removeprefix("own.").replace("_", " ").replace("@", " at ")
    )
    return HEADINGS.get(column, plain.replace("ari at", "ARI at"))


def as_text(table: pd.DataFrame) -> pd.DataFrame:
    """Numbers rounded for reading; a column `X sd` joins `X` as its spread."""
    text = table.astype(object).map(_cell)
    for column in table.columns:
        if (spread := f"{column} sd") in table:
            joined = zip(text[column], table[spread], strict=True)
            text[column] = [f"{mean} ± {sd:.2g}" if sd > 0 else mean for mean, sd in joined]
            del text[spread]
    return text.rename(columns=heading)


def latex(table: pd.DataFrame) -> str:
    text = as_text(table)
    kinds = "".join(
        "l" if table[name].dtype.kind in "OUTb" else "r"
        for name in table
        if not name.endswith(" sd") or name[:-3] not in table
    )
    head, *body = (
        " & ".join(cell.translate(str.maketrans(_LATEX)) for cell in row) + r" \\"
        for row in [list(text.columns), *text.to_numpy().tolist()]
    )
    lines = [
        rf"\begin{{tabular}}{{{kinds}}}",
        r"\toprule",
        head,
        r"\midrule",
        *body,
        r"\bottomrule",
    ]
    return "\n".join([*lines, r"\end{tabular}", ""])


def _cell(value: Any) -> str:
    if pd.isna(value):
        return ""
    if not isinstance(value, float):
        return str(value)
    if math.isfinite(value) and (abs(value) >= 1000 or value.is_integer()):
        return f"{value:,.0f}"
    return f"{value:.4f}" if 0.1 <= abs(value) < 1 else f"{value:.3g}"
