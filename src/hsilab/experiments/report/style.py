"""From the `style` of a configuration to Matplotlib's settings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib import font_manager, style
from matplotlib.lines import Line2D

from hsilab.errors import InputError, unknown
from hsilab.experiments.report.selecting import listed
from hsilab.io import drawing

_RELATIVE = ("axes.titlesize", "legend.fontsize", "xtick.labelsize", "ytick.labelsize")
PRESETS: dict[str, dict[str, Any]] = {
    "ieee": {"savefig.dpi": 300},
    "sans": {"savefig.dpi": 300, "font.family": ["DejaVu Sans"], "mathtext.fontset": "dejavusans"},
    "report": {},
}


def settings(chosen: Mapping[str, Any]) -> dict[Any, Any]:
    """Return the preset, with the user's Matplotlib styles over it, and the font over those."""
    if (preset := chosen.get("preset", "ieee")) not in PRESETS:
        raise unknown("preset", preset, PRESETS)
    found: dict[Any, Any] = drawing.STYLE | PRESETS[preset]
    for name in listed(chosen.get("matplotlib")):
        if Path(name).is_file():
            found |= matplotlib.rc_params_from_file(name, use_default_template=False).items()
        elif name in style.available:
            found |= style.library[name].items()
        else:
            raise unknown("file or Matplotlib style", name, style.available)
    if font := chosen.get("font"):
        # Matplotlib would fall back on another font without an error.
        if font not in (installed := sorted(font_manager.get_font_names())):
            raise unknown("font", font, installed)
        found["font.family"] = [font]
    if size := chosen.get("size"):
        found |= {"font.size": size} | dict.fromkeys((*_RELATIVE, "axes.labelsize"), "medium")
    for method, look in chosen.get("methods", {}).items():
        try:
            Line2D([], [], **look)
        except (ValueError, AttributeError) as error:
            raise InputError(f"In the style of {method!r}: {error}") from error
    found.pop("backend", None)
    return found | {"text.parse_math": True}  # `lettering.drawn` escapes users' dollar signs.


def inches(width: str | float | None) -> float | None:
    widths = {"column": drawing.COLUMN, "page": drawing.PAGE}
    if isinstance(width, str) and width not in widths:
        raise unknown("width", width, [*widths, "a number of inches"])
    return widths[width] if isinstance(width, str) else width
