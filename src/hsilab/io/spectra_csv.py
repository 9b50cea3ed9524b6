"""Spectral libraries as text: which columns hold wavelengths, which hold spectra, and whose."""

import csv
import re
from pathlib import Path

import numpy as np

from hsilab.errors import InputError
from hsilab.io import spectra_formats, text_table
from hsilab.io.spectra_formats import Columns
from hsilab.io.spreadsheet import protect, unprotect
from hsilab.io.text_table import NUMBER, Line
from hsilab.library import Library, as_spectra, resample
from hsilab.pixels.units import nanometres
from hsilab.typing import Array

_AXIS = re.compile(
    r"wave[ _-]?(length|number)|(^|[\W_])(wl|wvl|lambda)($|[\W_])|^\W*(nm|um|µm|λ)\W*$", re.I
)
_INDEX = re.compile(r"(band|channel|index)s?([ _]?(number|no\.?|#))?", re.I)
_NO_SPECTRUM = re.compile(r"(fwhm|bbl|bandpass|std[ ._]?dev\w*|standard deviation)\b.*", re.I)
_UNIT = re.compile(r"|[-%1]|nm|um|µm|\(.*\)|\[.*\]|(reflectance|radiance)\W*|percent", re.I)
_AXIS_UNIT = re.compile(
    r"(?<![a-z])(nm|um|µm|mm|(?:nano|micro|milli|centi|[aå]ngstr)[a-zö]*"
    r"|(?:c?m|å|[gm]hz|met(?:er|re)s?)(?=[)\]]))",
    re.I,
)
_WAVENUMBER = re.compile(r"wave[ _-]?number|cm\^?-1|1/cm|cm⁻¹", re.I)
_PERCENT = re.compile(r"\s*[(\[](%|percent)[)\]]$|(?<=reflectance)\s*%$", re.I)
_LARGEST = 256 * 2**20


def read(path: Path, variable: str | None) -> Library:
    """Read a table with a column or a row for each spectrum, or one of `spectra_formats`."""
    if path.stat().st_size > _LARGEST:
        raise InputError(f"{path} is over {_LARGEST >> 20} MB, too large for a text library.")
    text = path.read_text("utf-8-sig", errors="replace")
    text = text.replace("\N{MINUS SIGN}", "-").replace("\N{GREEK SMALL LETTER MU}", "µ")
    headings, columns = spectra_formats.columns(path, text) or _table(path, text)
    columns = as_spectra(columns)
    axes = _axes(headings, columns)
    names: list[str] = []
    spectra, grids = [], []
    for col, (heading, values) in enumerate(zip(headings, columns, strict=True)):
        if col in axes or np.isnan(values).all() or _describes_bands(heading, values):
            continue
        axis = max((axis for axis in axes if axis < col), default=axes[0])
        has_band = ~np.isnan(columns[axis])
        _check_axis(path, columns[axis][has_band | ~np.isnan(values)])
        name, is_percent = _PERCENT.subn("", heading)
        names.append(unprotect(name) or f"spectrum {len(names) + 1}")
        spectra.append(values[has_band] / (100 if is_percent else 1))
        grids.append(_nanometres(headings[axis], columns[axis][has_band]))
    if not spectra:
        raise InputError(f"{path} holds wavelengths, but no spectrum.")
    return Library(tuple(names), *_on_one_grid(path, spectra, grids))


def write(path: Path, library: Library) -> None:
    """Write the wavelengths, or else the band numbers, and a column for each spectrum."""
    label, axis = "wavelength (nm)", library.wavelengths
    if axis is None:
        label, axis = "band", np.arange(1, library.spectra.shape[1] + 1)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow([label, *map(protect, library.names)])
        for values in np.vstack([axis, library.spectra]).T:
            writer.writerow(["" if np.isnan(value) else f"{value:.9g}" for value in values])


def _table(path: Path, text: str) -> Columns:
    """Read a plain table. One with a row for each spectrum is turned on its side."""
    above, body = text_table.split(text)
    if not body:
        raise InputError(
            f"{path} is text, but neither a cube nor a table of spectra "
            "(wavelengths in the first column, and a column per spectrum, saved as UTF-8)."
        )
    width = max(len(cells) for _, cells in body)
    headings = _headings([cells for _, cells in above], width, text)
    if not _AXIS.search(headings[0]) and _has_numbers_for_names(path, body):
        headings, body = _headings([body[0][1]], width, text), body[1:]
    remarks = {
        col
        for col in range(width)
        if not any(re.match(r"[-+.,]*\d", "".join(cells[col : col + 1])) for _, cells in body)
    }
    rows = [(n, ["" if i in remarks else c for i, c in enumerate(cells)]) for n, cells in body]
    labels = [cells[0] for _, cells in body]
    # One damaged wavelength must not pass for the label of a row.
    is_under_headings = any(headings) and len(labels) > 1 and all(map(NUMBER.fullmatch, labels[1:]))
    if NUMBER.fullmatch(labels[0]) or is_under_headings or any(map(_AXIS.search, headings[1:])):
        columns = text_table.numbers(path, rows).T
        return headings[: len(columns)], columns
    values = text_table.numbers(path, [(n, cells[1:]) for n, cells in rows])
    return [labels[0] or headings[0], *labels[1:]], values


def _has_numbers_for_names(path: Path, body: list[Line]) -> bool:
    """Say whether a first row such as "wavelength,1,2,3" numbers the spectra, not the bands."""
    label, across = body[0][1][0], list(filter(NUMBER.fullmatch, body[0][1][1:]))
    down = [cells[0] for _, cells in body[1:]]
    if NUMBER.fullmatch(label) or not down or not all(map(NUMBER.fullmatch, down)):
        return False
    top, side = (text_table.numbers(path, [(body[0][0], cells)])[0] for cells in (across, down))
    if _is_ordered(top) != _is_ordered(side):
        return _is_ordered(side)
    if _counts(top) != _counts(side):
        return _counts(top)
    if _AXIS.search(label) or _INDEX.fullmatch(label):
        return len(side) > len(top)
    raise InputError(
        f"{path}: both the first row and the first column could be the wavelengths. "
        "Give the spectra names that are not numbers."
    )


def _headings(above: list[list[str]], width: int, text: str) -> list[str]:
    """Find a heading for each column in the lines above the numbers; "" where there is none."""
    rows = [cells for cells in above if not cells[0].startswith("# ")]
    if not rows and above:
        rows = _commented_headings(text, width)
    fitted: list[list[str]] = [[], [], *(_fitted(cells, width) for cells in rows[-2:])]
    earlier, last = fitted[-2:]
    if not last:
        return [""] * width
    if not earlier or not all(_UNIT.fullmatch(cell) or _AXIS.search(cell) for cell in last):
        return last
    # The last line holds only units and the like, so the names are in the line before it.
    headings = []
    for col, (name, unit) in enumerate(zip(earlier, last, strict=True)):
        if _AXIS.search(name) or _AXIS.search(unit) or _INDEX.fullmatch(name):
            headings.append(f"{name} {unit}".strip() if _AXIS.search(name) else unit or name)
        else:
            if not name and col and not _AXIS.search(earlier[col - 1]):
                name = earlier[col - 1] if _AXIS.search(last[col - 1]) else ""
            headings.append(name + (" (%)" if re.search("%|percent", unit) else ""))
    return headings


def _commented_headings(text: str, width: int) -> list[list[str]]:
    """NumPy's `savetxt` puts its header behind "# ". Any other comment names no column."""
    comment = re.findall(r"^[ \t]*# (.*)", text, re.MULTILINE)[-1:]
    cells = [cell for line in comment for cell in re.split(r"\s*[\t;,]\s*", line.strip())]
    cells = _fitted(cells if len(cells) > 1 else "".join(cells).split(), width)
    return [cells] if cells and _AXIS.search(cells[0]) else []


def _fitted(cells: list[str], width: int) -> list[str]:
    """Return a line's cells as `width` headings, or nothing if it is not a line of headings."""
    if any(cells[width:]):  # A split at spaces cuts "Wavelength (nm)" in two. Join such cells.
        joined = re.sub(r"\0(?=[(\[])", " ", "\0".join(cells)).split("\0")
        cells = joined if len(joined) == width else cells
    if len(cells) == width - 1 and not _AXIS.search(cells[0]):
        return ["", *cells] if width > 2 else []  # R gives the first column no heading.
    return [*cells, ""][:width] if len(cells) >= width - 1 and not any(cells[width:]) else []


def _axes(headings: list[str], columns: Array) -> list[int]:
    """Return the columns that hold wavelengths: one for all the spectra, or one for each."""
    named = [
        col
        for col, heading in enumerate(headings)
        if _AXIS.search(heading) and _is_ordered(columns[col])
    ]
    filled = np.flatnonzero(~np.isnan(columns).all(axis=1)).tolist() or [0]
    if len(named) < 2 and len(filled) % 2 == 0:
        first, *others = (columns[col][~np.isnan(columns[col])] for col in filled[::2])
        if others and all(_is_like_axis(other, first) for other in others):
            return filled[::2]
    return named or filled[:1]


def _is_like_axis(values: Array, axis: Array) -> bool:
    """Say whether a column with no telling heading repeats `axis`, or is an even grid near it."""
    if np.array_equal(values, axis):
        return True
    steps = np.diff(values)
    is_even = len(steps) > 7 and steps[0] != 0 and np.allclose(steps, steps[0], rtol=0.02)
    shared = min(values.max(), axis.max()) - max(values.min(), axis.min())
    return bool(is_even and shared > 0.3 * max(np.ptp(values), np.ptp(axis)))


def _describes_bands(heading: str, values: Array) -> bool:
    """Say whether a column holds band numbers, widths or errors, and so is no spectrum."""
    is_whole = (values == np.rint(values)).all()
    is_index = (is_whole and _INDEX.fullmatch(heading)) or (not heading and _counts(values))
    return bool(is_index or _NO_SPECTRUM.fullmatch(heading))


def _is_ordered(values: Array) -> bool:
    """Overlapping detectors step back now and then, whereas a spectrum wanders all the time."""
    steps = np.sign(np.diff(values[~np.isnan(values)]))
    return bool(abs(steps.sum()) >= 0.8 * len(steps))


def _counts(values: Array) -> bool:
    return bool(values[0] in (0, 1) and (np.diff(values) == 1).all())


def _check_axis(path: Path, axis: Array) -> None:
    if len(np.unique(axis)) < 0.6 * len(axis):
        raise InputError(
            f"{path} repeats its wavelengths, like a long table with one spectrum under another. "
            "Give each spectrum a column of its own."
        )
    # Detectors overlap a little. A long step back, as from 990 to "1.000", is a fault.
    steps = np.diff(axis)
    steps_back = np.abs(steps[steps * np.sign(steps).sum() < 0])
    if not (axis >= 0).all() or not _is_ordered(axis) or (steps_back > np.ptp(axis) / 2).any():
        raise InputError(
            f"{path}: the first column (or the first row, after a label) must hold wavelengths "
            "or band numbers in order, with no gaps and no thousands separators."
        )


def _nanometres(heading: str, axis: Array) -> Array | None:
    if _WAVENUMBER.search(heading):
        return nanometres(axis, "wavenumber")
    if unit := _AXIS_UNIT.search(heading):
        return nanometres(axis, unit[1].lower())
    return None if _INDEX.fullmatch(heading) else nanometres(axis)


def _on_one_grid(
    path: Path, spectra: list[Array], grids: list[Array | None]
) -> tuple[Array, Array | None]:
    """Join spectra on all of their wavelengths, which keeps every measured value."""
    known = [grid for grid in grids if grid is not None]
    if len({len(one) for one in spectra}) == 1 and not known:
        return np.array(spectra), None
    if len(known) < len(grids):
        raise InputError(f"{path} has spectra on different bands, and not all have wavelengths.")
    if all(np.array_equal(grid, known[0]) for grid in known):
        return np.array(spectra), known[0]
    union = np.unique(np.concatenate(known))
    if union.nbytes * len(spectra) > _LARGEST:
        raise InputError(
            f"{path} has {len(spectra)} spectra on {len(union):,} different wavelengths, which "
            f"would take over {_LARGEST >> 20} MB. Resample them to the same wavelengths."
        )
    return np.array([resample(*pair, union) for pair in zip(known, spectra, strict=True)]), union
