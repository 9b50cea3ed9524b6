"""Tables with headings in several levels: built from rows, and written in four formats."""

import html
import itertools
import math
import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from hsilab.errors import InputError
from hsilab.experiments.jobs import scoring, table_files
from hsilab.experiments.report import cells
from hsilab.experiments.report.cells import Cell
from hsilab.experiments.report.text import Joined, Latex, joined, latex, markdown
from hsilab.io import atomic

Key = tuple[str, ...]
QUANTITY = "quantity"
"""Among a table's keys, this one stands for the name of the value."""
_HEADINGS = {
    "label": "method",
    "param.scene.snr": "SNR (dB)",
    "platform": "processor",
    "param.window": "window (pixels)",
    "param.work_group": "work-group size",
    "param.false_alarm": "false-alarm rate",
    "less": "baseline",
    QUANTITY: "metric",
}
_LATEX_HEADING_WIDTH = 12
"""Longer column headings are broken into lines, so that a table fits a page."""


def heading(column: str) -> str:
    """Return a column's name for readers, with its unit."""
    if declared := scoring.declaration(column):
        return declared.heading
    if column.startswith("stage."):
        return f"{column.removeprefix('stage.')} (s)"
    plain = column.removeprefix("param.").removeprefix("own.").replace("_", " ")
    return _HEADINGS.get(column, plain)


@dataclass(frozen=True)
class Table:
    """Only the rows and columns that have an entry exist, so none is empty."""

    down: Sequence[str]
    """The headings of the columns that name the rows."""
    rows: Sequence[Key]
    columns: Sequence[Key]
    """Each column's headings, from the top level down."""
    entries: Mapping[tuple[Key, Key], Cell | str]
    """By row and column."""
    caption: str = ""
    notes: Sequence[str] = ()
    """The sentences under the table."""
    label: str = ""
    """For LaTeX's `\\ref`."""
    is_wide: bool = False
    """Whether the table spans both columns of a page."""

    def save(self, path: str | PathLike[str]) -> None:
        """Write the table as LaTeX, Markdown or CSV, by the suffix `.tex`, `.md` or `.csv`."""
        match (path := Path(path)).suffix:
            case ".tex":
                atomic.write_text(path, self.latex())
            case ".md":
                atomic.write_text(path, self.markdown())
            case ".csv":
                table_files.write(self.frame(), path)
            case _:
                raise InputError(f"A table's file must end in .tex, .md or .csv; got {path.name}.")

    def _repr_html_(self) -> str:
        caption, notes = map(html.escape, (self.caption, " ".join(self.notes)))
        return f"<p>{caption}</p>{self.html()}<p><small>{notes}</small></p>"

    def markdown(self) -> str:
        """Return the table as Markdown, with the levels of the headings joined in one row."""
        titles = [", ".join(map(markdown, filter(None, column))) for column in self.columns]
        lines = [
            [*map(markdown, self.down), *titles],
            [":--"] * len(self.down) + ["--:"] * len(self.columns),
            *([*map(markdown, names), *map(_markdown_entry, e)] for _, names, e in self._body()),
        ]
        body = "\n".join(f"| {' | '.join(line)} |" for line in lines)
        parts = [markdown(self.caption), body, markdown(joined(" ", self.notes))]
        return "\n\n".join(filter(None, parts)) + "\n"

    def html(self) -> str:
        head = "".join(
            "<tr>"
            + "".join(f"<th>{html.escape(name)}</th>" for name in corner)
            + "".join(
                f'<th colspan="{n}" class="over">{html.escape(text)}</th>' for text, n in spans
            )
            + "</tr>"
            for corner, spans in self._head()
        )
        body = "".join(
            ('<tr class="first">' if starts_group else "<tr>")
            + "".join(f"<th>{html.escape(name)}</th>" for name in names)
            + "".join(f"<td>{_html_entry(entry)}</td>" for entry in entries)
            + "</tr>"
            for starts_group, names, entries in self._body()
        )
        return f'<table class="numbers"><thead>{head}</thead><tbody>{body}</tbody></table>'

    def latex(self) -> str:
        """Return a floating table if there is a caption or a label, or else a bare `tabular`.

        Either needs only the package booktabs.
        """
        if not (self.caption or self.label):
            return self._tabular()
        environment = "table*" if self.is_wide else "table"
        notes = latex(joined(" ", self.notes))
        lines = [
            rf"\begin{{{environment}}}[!t]",
            rf"\caption{{{latex(self.caption)}}}" + rf"\label{{{self.label}}}" * bool(self.label),
            r"\centering\footnotesize" + r"\setlength{\tabcolsep}{4pt}" * (not self.is_wide),
            self._tabular().rstrip(),
            *[rf"\par\smallskip\parbox{{\linewidth}}{{\scriptsize {notes}}}"] * bool(notes),
            rf"\end{{{environment}}}",
        ]
        return "\n".join(lines) + "\n"

    def _tabular(self) -> str:
        lines = [
            rf"\begin{{tabular}}{{{'l' * len(self.down)}{'r' * len(self.columns)}}}",
            r"\toprule",
        ]
        head = list(self._head())
        for level, (corner, spans) in enumerate(head, 1):
            titles = [rf"\multicolumn{{{n}}}{{c}}{{{_stacked(text, n)}}}" for text, n in spans]
            lines.append(" & ".join([*map(latex, corner), *titles]) + r" \\")
            if level < len(head):
                edges = itertools.accumulate((n for _, n in spans), initial=len(self.down))
                lines += [rf"\cmidrule(lr){{{a + 1}-{b}}}" for a, b in itertools.pairwise(edges)]
        lines.append(r"\midrule")
        for index, (starts_group, names, entries) in enumerate(self._body()):
            lines += [r"\addlinespace"] * (starts_group and index > 0)
            lines.append(" & ".join([*map(latex, names), *map(_latex_entry, entries)]) + r" \\")
        return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])

    def frame(self) -> pd.DataFrame:
        """Return the unrounded numbers, with spreads and notes in columns of their own."""
        found: dict[str, list[Any]] = {
            name: [row[index] for row in self.rows] for index, name in enumerate(self.down)
        }
        for column in self.columns:
            parts = [_parts(self.entries.get((row, column))) for row in self.rows]
            for suffix in dict.fromkeys(suffix for part in parts for suffix in part):
                found[", ".join(filter(None, column)) + suffix] = [
                    part.get(suffix) for part in parts
                ]
        return pd.DataFrame(found)

    def _head(self) -> Iterator[tuple[Sequence[str], list[tuple[str, int]]]]:
        """Yield each level's text above the rows' names, and its headings with their widths."""
        for level in range(1, len(self.columns[0]) + 1):
            groups = itertools.groupby(column[:level] for column in self.columns)
            corner = self.down if level == len(self.columns[0]) else [""] * len(self.down)
            yield corner, [(key[-1], len(list(members))) for key, members in groups]

    def _body(self) -> Iterator[tuple[bool, list[str], list[Cell | str]]]:
        """Yield whether each row starts a group, its names without repeats, and its entries."""
        for above, row in itertools.pairwise([(), *self.rows]):
            names = ["" if row[: i + 1] == above[: i + 1] else name for i, name in enumerate(row)]
            entries = [self.entries.get((row, column), "") for column in self.columns]
            yield len(row) > 1 and row[:1] != above[:1], names, entries


def pivot(
    rows: pd.DataFrame,
    down: Sequence[str],
    across: Sequence[str],
    values: Sequence[str] | Mapping[str, str],
    order: Mapping[str, Sequence[str]] | None = None,
) -> Table:
    """Arrange rows as a table, summarising those that differ only in their seed.

    Parameters
    ----------
    rows
        Jobs' rows, the paper's rows, or both. Names are shown in order of first occurrence.
    down, across
        The columns whose values name the table's rows and its columns. `QUANTITY` may be one.
    values
        The columns to show. A mapping also gives their headings.
    order
        For some of the keys in `across`, the names that come first, in their order.
    """
    names = values if isinstance(values, Mapping) else {name: heading(name) for name in values}
    keys = [key for key in (*down, *across) if key != QUANTITY]
    needed = [
        name
        for name in rows
        if name in {*keys, *cells.CONTEXT} or name.removesuffix(" sd") in names
    ]
    groups = defaultdict(list)
    for row in rows[needed].to_dict("records"):
        groups[tuple(name_of(row.get(key)) for key in keys)].append(row)
    entries: dict[tuple[Key, Key], Cell | str] = {}
    places = []
    for (place, group), column in itertools.product(groups.items(), names):
        named = dict(zip(keys, place, strict=True)) | {QUANTITY: names[column]}
        places.append((tuple(map(named.__getitem__, down)), tuple(map(named.__getitem__, across))))
        text = group[0].get(column)
        if entry := text if isinstance(text, str) else cells.summarised(group, column):
            entries[places[-1]] = entry
    # The order comes from all places, so that a gap in the first row does not move a column.
    used_rows, used_columns = ({place[side] for place in entries} for side in (0, 1))
    columns = list(dict.fromkeys(column for _, column in places if column in used_columns))
    leading = [list((order or {}).get(key, ())) for key in across]
    columns.sort(
        key=lambda column: [
            [*first, name].index(name) for first, name in zip(leading, column, strict=True)
        ]
    )
    return Table(
        [heading(key) for key in down],
        grouped(row for row, _ in places if row in used_rows),
        grouped(columns),
        entries,
    )


def listing(rows: pd.DataFrame, down: Sequence[str], values: Sequence[str]) -> Table:
    """Make a table with a column for each of the values."""
    return pivot(rows, down, [QUANTITY], values)


def grouped(keys: Iterable[Key]) -> list[Key]:
    """Order keys by first occurrence, but keep together those that begin alike."""
    unique = list(dict.fromkeys(keys))
    first: dict[Key, int] = {}
    for key in unique:
        for end in range(len(key)):
            first.setdefault(key[: end + 1], len(first))
    return sorted(unique, key=lambda key: [first[key[: end + 1]] for end in range(len(key))])


def name_of(value: Any) -> str:
    return "" if pd.isna(value) else f"{value:.12g}" if isinstance(value, float) else str(value)


def _parts(entry: Cell | str | None) -> dict[str, Any]:
    """Return an entry's fields in a CSV file, by what each adds to the column's heading."""
    if not isinstance(entry, Cell):
        return {"": entry}
    parts: dict[str, Any] = {"": entry.value}
    if entry.has_spread:
        parts[" ±"] = entry.spread
    if entry.has_extremes:
        parts[" min"], parts[" max"] = entry.extremes
    if not math.isnan(entry.p):
        parts[" p"] = entry.p
    remarks = ["best" * entry.is_best, entry.note, "settings chosen on this scene" * entry.is_tuned]
    if notes := list(filter(None, remarks)):
        parts[" note"] = "; ".join(notes)
    return parts


def _written(
    entry: Cell | str, escape: Callable[[str], str], bold: str, star: str
) -> tuple[str, str]:
    """Return a cell's number with its marks, and apart from it, what the cell says in brackets."""
    if not isinstance(entry, Cell):
        return escape(entry), ""
    number, bracket, rest = str(entry).partition("(")
    number = (bold if entry.is_best else "%s") % escape(number.strip())
    return number + star * entry.is_significant, escape(bracket + rest)


def _markdown_entry(entry: Cell | str) -> str:
    return " ".join(filter(None, _written(entry, markdown, "**%s**", r"\*")))


def _html_entry(entry: Cell | str) -> str:
    number, remark = _written(entry, html.escape, "<b>%s</b>", "*")
    return f"{number} <small>{remark}</small>" if remark else number


def _latex_entry(entry: Cell | str) -> str:
    number, remark = _written(entry, latex, r"\textbf{%s}", r"\rlap{$^*$}")
    if isinstance(entry, Cell) and entry.value < 0:
        number = number.replace("-", "$-$", 1)
    return _inner_table("t", "r", [number, rf"\scriptsize {remark}"]) if remark else number


def _inner_table(top_or_bottom: str, alignment: str, lines: Iterable[str]) -> str:
    body = r"\\".join(lines)
    return rf"\begin{{tabular}}[{top_or_bottom}]{{@{{}}{alignment}@{{}}}}{body}\end{{tabular}}"


def _stacked(text: str, columns: int) -> str:
    if isinstance(text, Latex | Joined):
        return latex(text)
    lines = textwrap.wrap(text, _LATEX_HEADING_WIDTH * columns, break_long_words=False)
    return _inner_table("b", "c", map(latex, lines)) if len(lines) > 1 else latex(text)
