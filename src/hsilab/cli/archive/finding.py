"""Which cubes a command's files and folders hold, and a name for each."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from hsilab.cli.archive.sorting import CUBE_SUFFIXES, Kind, kind_of
from hsilab.errors import InputError
from hsilab.io import formats

STATE = ".hsilab"
"""The hidden folder in which an output folder keeps track of what is done."""
# These files look like cubes, but hold overviews, quality flags, uncertainties or geometry.
_SIDE_FILE = re.compile(
    r""".*\.(ovr|msk|aux|aux\.xml|enp|sta)
      | (ENMAP|DESIS).*-QL_.*
      | EMIT_L\w\w_(MASK|RFLUNCERT|OBS)_.*
      | (ang|AV3|f\d{6}t)\d.*_(obs|loc|glt|igm|unc)(_ort)?(\.\w+)?""",
    re.IGNORECASE | re.VERBOSE,
)


class Item(NamedTuple):
    file: Path
    name: str
    """Where its outputs go, within the output folder."""


def cubes(
    paths: Sequence[Path],
    output: Path | None = None,
    inputs: Sequence[Path] = (),
    compressed: bool | None = False,
) -> list[Item]:
    """List each cube once. `inputs` are the files that serve every cube, such as a mask.

    In folders, `compressed` says whether to take HYCA's measurements or other cubes. None takes
    both. A cube from the codec is always taken.
    """
    found: dict[Path, Item] = {}
    companions = {_place(path) for path in inputs}
    passed_over: list[Path] = []
    wrapped, results = set[Path](), set[Path]()
    for path in paths:
        for file in _files_under(path, output) if path.is_dir() else [path]:
            data, is_named = file, file == path
            try:
                data = formats.data_file(file)
                form = formats.format_of(data)
                parts = {_place(one) for one in formats.files_of(data) if one != data}
                (wrapped if data.suffix.lower() == ".vrt" else companions).update(parts)
                fits = form == "compressed" or compressed in (None, form == "measurements_file")
                kind = Kind.CUBE if is_named else kind_of(data, form) if fits else Kind.OTHER
            except (InputError, OSError):  # If it is meant as a cube, it is reported in its turn.
                is_meant = data.suffix.lower() in (
                    {".npz", ".hsz"} if compressed else CUBE_SUFFIXES
                )
                kind = Kind.CUBE if is_named or is_meant else Kind.OTHER
            if kind is Kind.OTHER or _SIDE_FILE.fullmatch(data.name):
                passed_over.append(file)
                continue
            folder = Path() if is_named else data.parent.relative_to(path)
            found.setdefault(_place(data), Item(data, (folder / _stem(data)).as_posix()))
            if kind is Kind.RESULT:
                results.add(_place(data))
    # A virtual raster stands for its sources, and results count only where there is nothing else.
    surplus = wrapped | (results if found.keys() - results - companions else set())
    for place in sorted(surplus.difference(map(_place, paths)) & found.keys()):
        passed_over.insert(0, found.pop(place).file)
    if others := [str(file) for file in passed_over if _place(file) not in companions]:
        names = ", ".join(others[:5]) + (f" and {len(others) - 5:,} more" if others[5:] else "")
        print(f"Passed over what is not a cube of its own for this command: {names}.")
    items = [item for place, item in found.items() if place not in companions]
    if not items:
        raise InputError(
            f"There is no cube for this command in {', '.join(map(str, paths[:5]))}. "
            "To use a file that was passed over, name it."
        )
    return items


def check_names(items: Sequence[Item], output: Path) -> None:
    """Refuse two cubes with one name. Case is ignored, as many file systems ignore it."""
    first: dict[str, Item] = {}
    for item in items:
        if (other := first.setdefault(item.name.casefold(), item)) is not item:
            raise InputError(
                f"{other.file} and {item.file} would share the output {output / item.name}. "
                "Rename one, or give each an output folder of its own."
            )


def _files_under(top: Path, output: Path | None) -> Iterator[Path]:
    """Yield the files at any depth, except hidden ones and those of other runs on many cubes."""
    if output and output.resolve() == top.resolve():
        raise InputError(f"{top} holds the inputs. Name another folder for the outputs.")
    seen = {top.resolve(), output and output.resolve()}

    def refuse(error: OSError) -> None:
        raise error

    for folder, subfolders, names in os.walk(top, onerror=refuse, followlinks=True):
        for name in sorted(subfolders):
            path = Path(folder, name).resolve()
            if name.startswith(".") or path in seen or (path / STATE).is_dir():
                subfolders.remove(name)
            seen.add(path)
        subfolders.sort()
        names = sorted(name for name in names if not name.startswith("."))
        # Finding a header's data file searches the folder, so that is left to the lone headers.
        stems = {stem for name in names if name[-4:].lower() != ".hdr" for stem in _stems(name)}
        yield from (
            Path(folder, name)
            for name in names
            if name[-4:].lower() != ".hdr" or name[:-4] not in stems
        )


def _stems(name: str) -> tuple[str, ...]:
    """Return what a header of this file may be called, without .hdr."""
    suffix = Path(name).suffix.lower()
    return (name, Path(name).stem) if suffix in {*CUBE_SUFFIXES, ".sli"} else (name,)


def _place(file: Path) -> Path:
    """Spell a file's folder one way. The file is not resolved, as a link is a name of its own."""
    return file.parent.resolve() / file.name


def _stem(file: Path) -> str:
    """Drop the suffix, unless the dot belongs to the name, as in `flight_v1.2_img`."""
    return file.stem if re.fullmatch(r"\.[a-zA-Z]\w{0,5}", file.suffix) else file.name
