"""The look of every figure, and the panels that the command line and the reports share."""

import io
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from hsilab.io import atomic, pictures
from hsilab.typing import Array

COLUMN, PAGE = 3.5, 7.16
"""The widths of a column and of a page in IEEE's journals, in inches."""
# These are Okabe and Ito's colours, which colour-blind readers can tell apart. Each has its own
# dash, marker and hatch, so that it can also be told apart in greyscale.
COLOURS = ("#0072B2", "#E69F00", "#000000", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#999999")
DASHES = ("-", "--", ":", "-.", (0, (5, 1)), (0, (1, 2)), (0, (3, 1, 1, 1, 1, 1)), (0, (7, 3)))
MARKERS = "osD^vPX*"
HATCHES = ("", "////", "", "....", "\\\\\\\\", "xxxx", "----", "oo")
_LONGEST_SIDE = 1500
"""A map with more pixels than this along a side is thinned before it is drawn."""
STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=COLOURS) + cycler(linestyle=DASHES),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.titlesize": "medium",
    "figure.constrained_layout.use": True,
    # STIX matches Times and comes with Matplotlib. It is also the quickest to embed in a PDF.
    "font.family": ["STIXGeneral", "DejaVu Sans"],
    "font.size": 8,
    "hatch.linewidth": 0.4,
    "image.cmap": "cividis",
    "image.interpolation": "nearest",
    "legend.frameon": False,
    "lines.linewidth": 1.0,
    "lines.markersize": 3.5,
    "mathtext.fontset": "stix",
    "pdf.fonttype": 42,
    "savefig.dpi": 200,
    "text.parse_math": False,  # A dollar sign in a name must not start a formula.
}


@contextmanager
def style() -> Iterator[None]:
    """Draw the figures made inside this block in hsilab's style."""
    with matplotlib.rc_context(STYLE):
        yield


class StyledFigure(Figure):
    """A figure that is saved and shown in the style in which it was made, wherever that happens."""

    def __init__(self, size: tuple[float, float]) -> None:
        super().__init__(size, layout="constrained")
        # Reading "backend" would make Matplotlib look for a window system.
        self._style = {
            key: matplotlib.rcParams[key] for key in matplotlib.rcParams.keys() - {"backend"}
        }
        self._style["figure.constrained_layout.use"] = self._style["figure.autolayout"] = False

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with matplotlib.rc_context(self._style):
            super().savefig(*arguments, **options)

    def fix_layout(self) -> None:
        """Place the panels once. Matplotlib would place and draw them anew for each file."""
        with matplotlib.rc_context(self._style):
            if engine := self.get_layout_engine():
                engine.execute(self)
            self.set_layout_engine(None)

    def _repr_png_(self) -> bytes:
        self.savefig(buffer := io.BytesIO(), format="png", dpi=150)
        return buffer.getvalue()


def save(figure: Figure, *paths: Path) -> None:
    """Write a figure in the formats of these files' suffixes."""
    options: dict[str, Any] = {
        ".png": {"pil_kwargs": {"compress_level": 3}},
        ".pdf": {"metadata": {"CreationDate": None}},
    }
    if isinstance(figure, StyledFigure):
        figure.fix_layout()
    for path in paths:
        with atomic.staged(path) as partial:
            figure.savefig(partial, **options.get(path.suffix, {}))


def grid(
    count: int, across: int, height: float, width: float = PAGE, **options: Any
) -> tuple[Figure, list[Axes]]:
    """Make a figure with `count` panels, `across` to a row. Each row is `height` inches high."""
    across = max(1, min(across, count))
    down = -(-max(1, count) // across)
    figure = StyledFigure((width, height * down))
    panels = list(figure.subplots(down, across, squeeze=False, **options).ravel())
    for spare in panels[count:]:
        spare.remove()
    return figure, panels[:count]


def logarithmic(panel: Axes, axes: str, most: int = 8) -> None:
    """Give a panel's "x", "y" or "xy" a log scale with plain numbers. Call it after plotting."""
    for name in axes:
        getattr(panel, f"set_{name}scale")("log")
        axis = getattr(panel, f"{name}axis")
        low, high = sorted(axis.get_view_interval())
        axis.set_major_locator(
            LogLocator(subs=(1, 2, 5) if 0 < high < 30 * low and most > 4 else (1,), numticks=most)
        )
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axis.set_minor_locator(NullLocator())


def show_map(panel: Axes, image: Array, title: str = "", wrap: int = 24, **options: Any) -> Any:
    """Draw a map under a title of `wrap` characters a line. `options` go to `imshow`."""
    panel.set(xticks=[], yticks=[], title=textwrap.fill(title, wrap))
    panel.spines[:].set_visible(False)
    panel.grid(False)
    options.setdefault("extent", _extent(image))
    if max(image.shape[:2]) > _LONGEST_SIDE:
        image = pictures.thinned(image, _LONGEST_SIDE)
    return panel.imshow(image, **options)


def show_scores(panel: Axes, scores: Array, title: str = "") -> Any:
    """Draw scores on a log scale, from their median up.

    A large map keeps the highest score of each block of pixels, so that no anomaly disappears.
    """
    logs = np.log10(np.maximum(pictures.peaks(scores, _LONGEST_SIDE), 1e-12))
    return show_map(panel, logs, title, 60, vmin=np.nanmedian(logs), extent=_extent(scores))


def show_labels(panel: Axes, labels: Array, title: str = "") -> None:
    """Draw regions. Colours repeat, so dark edges keep neighbours apart, in greyscale too."""
    extent, labels = _extent(labels), pictures.thinned(labels, _LONGEST_SIDE)
    colours = pictures.label_colours(labels)
    edges = (np.diff(labels, axis=0, prepend=labels[:1]) != 0) | (
        np.diff(labels, axis=1, prepend=labels[:, :1]) != 0
    )
    colours[edges & (labels != 0)] *= 0.55
    show_map(panel, colours, title, 60, extent=extent)


def tick_pixels(panel: Axes, axes: str) -> None:
    """Number the columns ("x"), the rows ("y") or both ("xy") of a map that has been drawn."""
    for name in axes:
        getattr(panel, f"{name}axis").set_major_locator(
            MaxNLocator(3, integer=True, steps=[1, 2, 5])
        )
    panel.tick_params(labelsize="small", length=2, pad=1)


def plot_spectrum(panel: Axes, spectrum: Array, wavelengths: Array | None, **look: Any) -> Any:
    """Draw a spectrum, by wavelength if that is known, with no line across missing bands."""
    panel.set_xlabel("band" if wavelengths is None else "wavelength (nm)")
    if wavelengths is None:
        return panel.plot(np.arange(1, len(spectrum) + 1), spectrum, **look)[0]
    steps = np.abs(np.diff(wavelengths, prepend=wavelengths[0]))
    # Where the bands are unevenly spaced throughout, as on a multispectral sensor, none is missing.
    gaps = np.flatnonzero(steps > 2 * np.percentile(steps, 90))
    x, y = (
        np.insert(np.asarray(values, float), gaps, np.nan) for values in (wavelengths, spectrum)
    )
    return panel.plot(x, y, **look)[0]


def show_spectra(
    panel: Axes, spectra: Array, names: Sequence[str], wavelengths: Array | None
) -> None:
    """Draw several spectra, with their names above the panel."""
    lines = [plot_spectrum(panel, spectrum, wavelengths) for spectrum in spectra]
    panel.legend(lines, names, ncols=3, loc="lower left", bbox_to_anchor=(0, 1))


def _extent(image: Array) -> tuple[float, float, float, float]:
    return -0.5, image.shape[1] - 0.5, image.shape[0] - 0.5, -0.5
