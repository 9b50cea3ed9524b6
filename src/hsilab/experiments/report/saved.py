"""Saved results as a table, as arrays, and as the tables and figures of a paper."""

import contextlib
import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Self

import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from hsilab.errors import InputError, unknown
from hsilab.experiments.config.layout import METRICS
from hsilab.experiments.jobs import table_files
from hsilab.experiments.report import (
    charts,
    detections,
    materials,
    ranking,
    selecting,
    sources,
    tabulating,
    text,
    tradeoffs,
)
from hsilab.experiments.report import style as styles
from hsilab.experiments.report.cycle import places_in_cycle
from hsilab.experiments.report.saved_jobs import SavedJobs
from hsilab.experiments.report.selecting import listed
from hsilab.experiments.report.tables import Table
from hsilab.experiments.report.theme import Theme
from hsilab.experiments.scenes.loading import Scene
from hsilab.typing import Array

Names = str | Sequence[str] | None
_NO_TEST = "No test was possible: that needs differences that vary over at least two seeds."


class Results:
    """Some or all of a folder's jobs. `hsilab.results` makes one.

    Every method that draws returns a Matplotlib figure, and takes these keywords: `width`
    ("column", "page" or inches), `height` (inches) and `across` (the panels in a row).
    No table or figure averages over anything but seeds, unless it is told to.

    Attributes
    ----------
    table : pandas.DataFrame
        The rows of metrics.csv.
    """

    def __init__(self, table: pd.DataFrame, rows: pd.DataFrame, saved: SavedJobs) -> None:
        """`rows` are the table's rows as `sources.combined` gives them, under the same index."""
        self.table, self._rows, self._saved = table, rows, saved
        self._labels: Mapping[str, text.Label] = {}
        self._style: Mapping[str, Any] = {}
        self._named: list[str] = []
        """The columns by which rows were selected."""
        self._chosen: bool | None = None

    def select(
        self,
        experiment: Names = None,
        methods: Names = None,
        scenes: Names = None,
        where: Mapping[str, Any] | None = None,
        chosen: bool | None = None,
    ) -> Self:
        """Return the results of some of the jobs.

        Parameters
        ----------
        experiment : str or list of str, optional
            The name of a sweep, or `STUDY/NAME` for a study's experiment.
        methods, scenes : str or list of str, optional
            Which to keep, in the order in which to show them.
        where : dict, optional
            A value or a list of values by column, such as `{"scene.snr": 30}`. Methods that lack
            a parameter are kept.
        chosen : bool, optional
            For a sweep with `choose`: whether to show only each method's chosen setting, on the
            scenes that took no part in the choice. By default that is so, unless a method's
            parameter or those other scenes are asked for by name.

        Returns
        -------
        Results
        """
        found = copy.copy(self)
        found._rows = selecting.select(self._rows, experiment, methods, scenes, where)
        found.table = self.table.loc[found._rows.index]
        names = [*(where or {}), *["scene"] * (scenes is not None)]
        columns = [f"param.{name}" if f"param.{name}" in self._rows else name for name in names]
        found._named = [*self._named, *columns]
        found._chosen = self._chosen if chosen is None else chosen
        return found

    def styled(
        self, style: Mapping[str, Any] | None = None, labels: Mapping[str, text.Label] | None = None
    ) -> Self:
        """Return the same results, to be shown in another style or under other names.

        Parameters
        ----------
        style, labels : dict, optional
            As the keys of these names in a configuration file.

        Returns
        -------
        Results
        """
        found = copy.copy(self)
        found._style = {**self._style, **(style or {})}
        found._labels = {**self._labels, **(labels or {})}
        return found

    def arrays(self, job: str) -> dict[str, Array]:
        """Return what a job saved, such as `spectra`, given its name in the column `job`."""
        return self._saved.outputs(self._job(job))

    def scene(self, job: str) -> Scene:
        """Return the scene as that job saw it, with its `cube` and its `truth`."""
        return self._saved.scene(self._job(job))

    def tabulate(
        self,
        metrics: Names = None,
        rows: Names = "scene",
        columns: Names = None,
        *,
        over: Names = None,
        digits: int | Mapping[str, int] | None = None,
        spread: bool = True,
        bold: bool = True,
        against: str | None = None,
        test: str = "t",
        alpha: float = 0.05,
        mean_rank: bool = False,
        better: Mapping[str, str] | None = None,
        caption: text.Label = "",
        label: str = "",
        width: str = "column",
    ) -> Table:
        """Make a table of means and standard deviations over seeds.

        Parameters
        ----------
        metrics : str or list of str, optional
            Columns of metrics.csv. By default, the first measure of accuracy.
        rows, columns : str or list of str
            What goes down and across: `method`, `scene`, `metric`, `material` or parameters.
            The methods go across by default. Whatever else tells jobs apart is added.
        over : str or list of str, optional
            What to average over in place of the seeds, such as `scene`.
        digits : int or dict, optional
            Decimal places, for all metrics or by metric. By default the spread decides.
        spread, bold : bool
            Whether to show the standard deviations, and the best method in bold.
        against : str, optional
            The method against which each other one is tested, seed by seed.
        test : {"t", "wilcoxon"}
            The two-sided paired test.
        alpha : float
            The level for a mark, after Holm's correction for all the table's tests.
        mean_rank : bool
            Whether to add each method's mean rank.
        better : dict, optional
            "higher" or "lower" by metric, for metrics of your own.
        caption : str or dict
            Text, or `{"latex": ...}`.
        label : str
            LaTeX's label.
        width : {"column", "page"}
            The width of LaTeX's float.

        Returns
        -------
        Table
            It has the methods `latex`, `markdown`, `frame` and `save`.
        """
        if columns is None:
            columns = [] if "method" in (*listed(rows), *listed(over)) else "method"
        down, across, pooled = (
            [tabulating.key(self._rows, name) for name in listed(names)]
            for names in (rows, columns, over)
        )
        jobs = self._jobs(*down, *across, *pooled)
        draft = tabulating.draft(jobs, down, across, selecting.metrics(jobs, metrics), pooled)
        draft.round(digits, spread)
        notes = []
        if against is not None:
            if test not in ranking.TESTS:
                raise unknown("test", test, ranking.TESTS)
            selecting.select(jobs, None, against, None, None)
            count, name = draft.mark_significant(against, test, alpha), self._theme().name(against)
            tests = f"{count} test" + "s" * (count > 1)
            method = f" ({ranking.TESTS[test]}, p < {alpha:g} after Holm's correction for {tests})."
            words = ["* Differs from ", name, method] if count else [_NO_TEST]
            notes.append(text.joined("", words))
        if mean_rank:
            draft.add_mean_ranks(better)
        if bold:
            draft.mark_best(better)
        table = draft.finished(self._theme())
        notes += selecting.choices(jobs)
        return replace(
            table,
            caption=text.marked(caption),
            notes=[*tabulating.notes(table, draft.samples), *notes],
            label=label,
            is_wide=width == "page",
        )

    def curves(self, x: str, metrics: Names = None, **layout: Any) -> Figure:
        """Draw each method's mean against `x`, in a band of one standard deviation.

        There is a panel for each metric and scene. A method that lacks `x` is a level line.
        """
        jobs = self._jobs(x := selecting.key(self._rows, x))
        jobs = selecting.with_values(jobs, ys := selecting.metrics(jobs, metrics))
        lines, panels = _lines_and_panels(jobs, x)
        return self._draw(partial(charts.sweep, jobs, x, ys, lines, panels), **layout)

    def heatmap(self, x: str, y: str, metric: str | None = None, **layout: Any) -> Figure:
        """Draw a metric's mean by two parameters, with a panel for each scene and method."""
        x, y = (selecting.key(self._rows, name) for name in (x, y))
        if x == y:
            raise InputError("A heat map needs two different parameters.")
        jobs = self._jobs(x, y).dropna(subset=[x, y])
        jobs = selecting.with_values(jobs, [metric := _one_metric(jobs, metric)])
        panels = selecting.missing_keys(jobs, [x, y])
        return self._draw(partial(tradeoffs.heatmap, jobs, x, y, metric, panels), **layout)

    def pareto(
        self,
        x: str = "seconds",
        y: str | None = None,
        better: Mapping[str, str] | None = None,
        **layout: Any,
    ) -> Figure:
        """Draw accuracy `y` against a cost `x`, such as `joules`, and the Pareto front."""
        jobs = self._jobs()
        x, y = _one_metric(jobs, x), _one_metric(jobs, y)
        ways = [selecting.direction(name, better) for name in (x, y)]
        if "neither" in ways or x == y:
            raise InputError(
                f"A Pareto front needs two metrics, and `better` to say whether higher or lower is "
                f"better for any of your own; got {x!r} and {y!r}."
            )
        jobs = selecting.with_values(jobs.dropna(subset=x), [y])
        signs = [-1 if way == "higher" else 1 for way in ways]
        draw = partial(tradeoffs.pareto, jobs, x, y, signs, *_lines_and_panels(jobs))
        return self._draw(draw, **layout)

    def roc(self, seed: int | None = None, **layout: Any) -> Figure:
        """Draw the ROC curves of one seed, the lowest by default, with a panel for each scene."""
        return self._draw(partial(detections.roc, self._saved, self._seed(seed)), **layout)

    def spectra(self, seed: int | None = None, **layout: Any) -> Figure:
        """Draw the spectra found on one scene with one seed, with a panel for each material."""
        draw = partial(materials.spectra, self._saved, self._seed(seed), needs_truth=False)
        return self._draw(draw, **layout)

    def maps(self, seed: int | None = None, errors: bool = False, **layout: Any) -> Figure:
        """Draw one seed's abundances on one scene, or its scores on any, beside the truth.

        With `errors`, the abundances' distances from the truth follow.
        """
        jobs = self._seed(seed)
        if any("abundances" in self._saved.outputs(row) for row in jobs.itertuples()):
            options: dict[str, Any] = {"errors": errors, "needs_truth": False}
            draw = partial(materials.abundances, self._saved, jobs, **options)
            return self._draw(draw, **layout)
        return self._draw(partial(detections.maps, self._saved, jobs), **layout)

    def _job(self, job: str) -> pd.Series:
        if (found := self.table[self.table.job == job]).empty:
            raise InputError(f"There is no job {job!r}. The names are in the column `job`.")
        return found.iloc[0]

    def _jobs(self, *keys: str) -> pd.DataFrame:
        """Return the rows to show, given the columns along which they will be shown."""
        jobs = selecting.reported(self._rows, self._chosen, self._named, keys)
        if not (jobs.status == "ok").any():
            raise InputError(f"None of the chosen jobs has a result.{selecting.reasons(jobs)}")
        return jobs[jobs.status != "skipped"]

    def _seed(self, seed: int | None) -> pd.DataFrame:
        """Return one seed's jobs. The seed draws the noise, so all methods then see the same."""
        jobs = self._jobs().query("status == 'ok'").drop_duplicates(["job", "label"])
        where = {"seed": jobs.seed.min() if seed is None else seed}
        return selecting.select(jobs, None, None, None, where)

    def _theme(self, width: str | float | None = None, across: int | None = None) -> Theme:
        inches = styles.inches(width or self._style.get("width"))
        return Theme(self._labels, self._style.get("methods", {}), inches, across)

    def _draw(
        self,
        draw: Callable[..., Figure | None],
        width: str | float | None = None,
        height: float | None = None,
        across: int | None = None,
    ) -> Figure:
        with matplotlib.rc_context(styles.settings(self._style)):
            figure = draw(theme=self._theme(width, across))
        if figure is None or not any(panel.has_data() for panel in figure.axes):
            raise InputError("The chosen jobs and scenes have nothing that this figure shows.")
        figure.set_figheight(height or figure.get_figheight())
        return figure


def opened(folder: str | PathLike[str], latest: pd.DataFrame | None = None) -> Results:
    """Read a folder's results. Of the experiments in `latest`, only the jobs in it are kept."""
    places = [Path(folder, METRICS), Path(folder, METRICS.name)]
    if (path := next((place for place in places if place.is_file()), None)) is None:
        raise InputError(f"There is neither {places[0]} nor {places[1]}.")
    table = table_files.read(path)
    rows = sources.combined({sources.THIS_RUN: table})
    rows = rows.assign(look=rows.label.map(places_in_cycle(table)))
    if latest is not None:
        keys = ["study", "experiment", "label", "job"]
        rows = rows[among(rows, latest, keys) | ~among(rows, latest, keys[:2])]
    for name in table.filter(regex=r"^param\."):
        with contextlib.suppress(ValueError):
            table[name] = pd.to_numeric(table[name])
    return Results(table, rows, SavedJobs(path.parent))


def among(rows: pd.DataFrame, others: pd.DataFrame, keys: list[str]) -> Array:
    """Tell for each row whether one of the `others` has the same values in these columns."""
    return pd.MultiIndex.from_frame(rows[keys]).isin(pd.MultiIndex.from_frame(others[keys]))


def _one_metric(jobs: pd.DataFrame, name: str | None) -> str:
    if len(found := selecting.metrics(jobs, name)) > 1:
        raise unknown("column", name, found)
    return found[0]


def _lines_and_panels(jobs: pd.DataFrame, *axes: str) -> tuple[list[str], list[str]]:
    """Scenes get their own panels. Whatever else tells jobs apart gets its own line or point."""
    keys = selecting.missing_keys(jobs, [*axes, "label"])
    lines = ["label", *(key for key in keys if not selecting.is_of_scene(key))]
    return lines, [key for key in keys if selecting.is_of_scene(key)]
