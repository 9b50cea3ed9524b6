"""What the file commands share: one cube in, and a set of outputs that appear together."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from hsilab.cli import opening
from hsilab.cli.calling import call
from hsilab.cli.request import Request, Task
from hsilab.cube import Cube
from hsilab.errors import InputError
from hsilab.georeference import Georeference
from hsilab.io import atomic, destinations, reading, writing
from hsilab.typing import Array


@dataclass(frozen=True)
class Outputs:
    """`-o FOLDER` holds the files; `-o NAME.tif` or `NAME.img` names the main map."""

    folder: Path
    prefix: str
    main: str
    """The main map's file name."""

    @classmethod
    def at(cls, request: Request, main: str, place: Georeference | None) -> "Outputs":
        output, form = request.output, request.options.form
        if output.suffix.lower() in destinations.RASTER_SUFFIXES and not request.is_one_of_many:
            if form and (form == "geotiff") != writing.is_geotiff(output):
                raise InputError(f"--format {form} contradicts the name {output.name}.")
            return cls(output.parent, f"{output.stem}-", writing.data_file(output).name)
        if not (output.is_dir() or request.is_one_of_many):
            destinations.check_suffix(output, (), "Name a folder, NAME.tif or NAME.img.")
        if output.is_file():
            raise InputError(f"{output} is a file, where a folder for the outputs is needed.")
        if form is None:
            is_tiff = reading.format_of(request.file) == "geotiff"
            form = "geotiff" if is_tiff or not writing.fits_envi(place) else "envi"
        return cls(output, "", main + (".tif" if form == "geotiff" else ".img"))

    def name(self, other: str) -> str:
        """Return another output's file name. One without a suffix is a map, like the main one."""
        return self.prefix + other + ("" if Path(other).suffix else Path(self.main).suffix)

    def paths(self, others: Sequence[str]) -> list[Path]:
        files = writing.files_written(self.folder / self.main)
        for other in others:
            path = self.folder / self.name(other)
            files += writing.files_written(path) if Path(other).suffix in ("", ".sli") else [path]
        return files


@dataclass
class Analysis:
    cube: Cube
    outputs: Outputs
    stage: Path
    """The hidden folder in which the files are written, until all are complete."""
    request: Request
    grid: Any = None
    """With `--grid`, the swath's `LookupTable`."""
    record: dict[str, Any] = field(default_factory=dict)

    def run(self, algorithm: str, params: dict[str, Any], **given: Any) -> Any:
        result, record = call(algorithm, self.cube, params, self.request, **given)
        self.record |= record
        return result

    def file(self, other: str) -> Path:
        return self.stage / self.outputs.name(other)

    def write_map(self, data: Array, names: Sequence[str], other: str = "", **options: Any) -> None:
        path = self.file(other) if other else self.stage / self.outputs.main
        layers = self._placed(data.reshape(*data.shape[:2], -1), options.get("nodata", np.nan))
        place = (self.grid or self.cube).georeference
        writing.write_raster(path, writing.Raster(layers, names, place, is_result=True, **options))

    def _placed(self, image: Array, fill: float = np.nan) -> Array:
        return self.grid.apply(image, fill) if self.grid else image

    def note_best(self, column: str, values: Array, find: Callable[[Array], Any]) -> None:
        """Put a map's best value, and where it lies, in the summary of many cubes."""
        if self.request.is_one_of_many and not np.isnan(values := self._placed(values)).all():
            row, col = map(int, np.unravel_index(find(values), values.shape))
            best = float(f"{values[row, col]:.6g}")
            self.request.facts |= {column: best, f"{column}_row": row, f"{column}_col": col}

    def draw(self, figure: Callable[[Any], Any], picture: Callable[[], Any]) -> None:
        """Write the preview: a figure made with `io.drawing`, or for many cubes a plain picture."""
        if self.request.is_one_of_many:
            picture().save(self.file("preview.png"), compress_level=1)
            self.request.picture = self.outputs.folder / "preview.png"
            return
        from hsilab.io import drawing

        with drawing.style():
            figure(drawing).savefig(self.file("preview.png"), dpi=150)


def mapping(
    work: Callable[[Analysis], None],
    main: str,
    others: Sequence[str] = (),
    inputs: Sequence[Path | None] = (),
) -> Task:
    """Return the task of a command whose `work` writes the map `main`, and `others`."""
    return Task(partial(_analyse, work, main, others), inputs)


def _analyse(
    work: Callable[[Analysis], None], main: str, others: Sequence[str], request: Request
) -> str:
    """Check the outputs, do the work, and let the outputs appear once all are written."""
    options, grid = request.options, None
    if options.grid:
        from hsilab.io.gridding import lookup_table

        grid = lookup_table(request.file)
    # A grid repeats some pixels and skips others, so only the finished maps are put on it.
    cube = request.read_cube(grid=False)
    place = (grid or cube).georeference
    outputs = Outputs.at(request, main, place)
    writing.check_georeference(Path(outputs.main), place)
    paths = outputs.paths([*others, "preview.png", "record.json"])
    with atomic.staged_files(outputs.folder, request.claim(paths)) as stage:
        work(analysis := Analysis(cube, outputs, stage, request, grid))
        record = {
            "hsilab": _version(),
            "inputs": [
                {"path": str(one), "bytes": one.stat().st_size} for one in request.sources()
            ],
            "variable": cube.variable or options.variable,
            "mask": options.mask and str(options.mask),
            "window": options.window,
            "wavelengths": options.wavelengths,
            "grid": options.grid,
            "notes": request.notes,
            "shape": cube.shape,
        }
        analysis.file("record.json").write_text(
            json.dumps(record | request.count(cube) | analysis.record, indent=1), "utf-8"
        )
    opening.print_left_out(cube)
    return ", ".join(str(path) for path in paths if path.suffix != ".hdr")


@cache
def _version() -> str:
    return metadata.version("hsilab")
