"""What a notebook works with: the rows of every source, and places for tables and figures."""

import base64
import html
import json
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
from IPython.display import HTML, display

from hsilab.experiments.config.layout import FIGURES, JOBS, METRICS, TABLES
from hsilab.experiments.report import cells, sources
from hsilab.experiments.report.made import MadeFiles
from hsilab.experiments.report.saved_jobs import SavedJobs
from hsilab.experiments.report.sources import THIS_RUN
from hsilab.experiments.report.tables import Table

if TYPE_CHECKING:  # The overview draws nothing, and so need not wait for Matplotlib to load.
    from matplotlib.figure import Figure

OVERVIEW = "index"
_PIXELS_PER_INCH = 135


class Page(SavedJobs):
    """One page of the report. A notebook makes one, fills it, and calls `finish`.

    Parameters
    ----------
    study
        The study whose rows the page shows. The overview, `index`, has the rows of all.
    inputs
        JSON with the run's `scale`, its `studies`, the manifests of its `scenes`, and the files of
        other `machines`.
    """

    def __init__(self, study: str, inputs: str) -> None:
        super().__init__(METRICS.parent)
        self.study, self.inputs = study, json.loads(inputs)
        machines = self.inputs["machines"]
        self.sources = list(dict.fromkeys([THIS_RUN, *map(sources.name_of, machines)]))
        self.everything = sources.read(machines, None if study == OVERVIEW else study)
        self._made, self._numbers = MadeFiles(study), Counter[str]()
        self._stems: dict[str, str] = {}

    def rows(self, experiment: str | None = None) -> pd.DataFrame:
        """Return every source's jobs that ran. An invalid job has a row without numbers."""
        rows = self.everything[self.everything.status != "skipped"]
        return sources.of_experiment(rows, experiment) if experiment else rows

    def own(self, experiment: str) -> pd.DataFrame:
        """Return this run's jobs that ran, the invalid ones included."""
        rows = self.rows(experiment)
        return rows[rows.source == THIS_RUN]

    def drawable(self, experiment: str) -> pd.DataFrame:
        """Return the first valid job of each scene and method whose outputs are in this folder."""
        rows = self.own(experiment)
        is_here = pd.Series([(JOBS / f"{job}.npz").exists() for job in rows.job], rows.index, bool)
        return rows[(rows.status == "ok") & is_here].drop_duplicates(["scene", "label"])

    def published(self, name: str) -> pd.DataFrame:
        return sources.published(self.study, name)

    def show(self, markup: str) -> None:
        display(HTML(markup))

    def table(self, name: str, table: Table, caption: str) -> None:
        """Show a table under the next number, and write it as CSV and LaTeX."""
        if not table.entries:
            return self._missing(name, caption)
        csv, tex = self._files(TABLES, name, "csv", "tex")
        table.save(csv)
        table.save(tex)
        caption = " ".join([caption, *(table.notes or cells.footnotes(table.entries.values()))])
        return self._numbered(
            "Table", name, caption, f'<div class="scroll">{table.html()}</div>', csv, tex
        )

    def table_per_source(
        self, name: str, rows: pd.DataFrame, make: Callable[[pd.DataFrame], Table], caption: str
    ) -> None:
        """Show a table for each source that has rows, this run's first."""
        if rows.empty:
            self._missing(name, caption)
        for index, (source, own) in enumerate(rows.groupby("source", sort=False)):
            words = f"From {source}: the same table." if index else f"From {source}: {caption}"
            self.table(
                name if source == THIS_RUN else f"{name}-{_plain(str(source))}", make(own), words
            )

    def figure(self, name: str, figure: "Figure | None", caption: str) -> None:
        """Show a figure under the next number, and write it as PDF and PNG."""
        if figure is None or not any(panel.has_data() for panel in figure.axes):
            return self._missing(name, caption)
        pdf, png = self._files(FIGURES, name, "pdf", "png")
        _save(figure, png, pdf)
        data = base64.b64encode(png.read_bytes()).decode()
        width = round(_PIXELS_PER_INCH * figure.get_figwidth())
        image = (
            f'<img width="{width}" alt="{html.escape(caption)}" src="data:image/png;base64,{data}">'
        )
        return self._numbered("Figure", name, caption, image, pdf, png)

    def finish(self) -> None:
        """Remove the tables and figures that this page made before, and did not make this time."""
        self._made.remove_stale()

    def _stem(self, name: str) -> str:
        """Return a name that is fit for a file. Names that would become the same are numbered."""
        if name not in self._stems:
            stem = plain = re.sub(r"[^a-z0-9_]+", "-", name.lower())[:100].strip("-") or "unnamed"
            number = 1
            while stem in self._stems.values():
                stem = f"{plain}-{(number := number + 1)}"
            self._stems[name] = stem
        return self._stems[name]

    def _files(self, folder: Path, name: str, *suffixes: str) -> list[Path]:
        return [folder / f"{self.study}-{self._stem(name)}.{suffix}" for suffix in suffixes]

    def _missing(self, name: str, caption: str) -> None:
        subject = html.escape(caption.split(". ")[0].removesuffix("."))
        stem = self._stem(name)
        self.show(f'<p class="missing" id="{stem}">Not shown, for lack of rows: {subject}.</p>')

    def _numbered(self, kind: str, name: str, caption: str, body: str, *files: Path) -> None:
        """Show a table or figure under a number, which the page's initial makes unique."""
        self._made.add(*files)
        self._numbers[kind] += 1
        initial = "O" if self.study == OVERVIEW else self.study[0].upper()
        links = " ".join(
            f'<a href="../{path.parent.name}/{path.name}">{path.suffix[1:]}</a>' for path in files
        )
        self.show(
            f'<figure id="{self._stem(name)}"><figcaption>'
            f"<b>{kind} {initial}{self._numbers[kind]}.</b> "
            f"{html.escape(caption)} {links}</figcaption>{body}</figure>"
        )


def _save(figure: "Figure", png: Path, pdf: Path) -> None:
    from hsilab.io import drawing

    drawing.save(figure, png, pdf)


def _plain(source: str) -> str:
    return source.removesuffix(".csv")
