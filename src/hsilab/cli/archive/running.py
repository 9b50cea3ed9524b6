"""A file command on many cubes, from finding them to naming those that failed."""

import sys
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import typer

from hsilab.cli import failures
from hsilab.cli.archive import finding, overview, working
from hsilab.cli.archive.finding import STATE, Item
from hsilab.cli.archive.ledger import Ledger
from hsilab.cli.options import Options, Part
from hsilab.cli.request import Task
from hsilab.errors import InputError
from hsilab.io import atomic, destinations, formats

_DECISIVE = [*(option.name for option in fields(Part)), "form", "backend", "seed"]
"""The shared options that can change a result."""


def run(context: typer.Context, options: Options, task: Task, chosen: dict[str, Any]) -> None:
    """Run a task on all of the command's cubes. `chosen` are the command's own options."""
    folder = options.output
    settings = chosen | {name: getattr(options, name) for name in _DECISIVE}
    ledger = Ledger(folder, str(context.info_name), settings)
    if context.obj:  # This process is one batch of a larger run.
        batch = [Item(Path(file), name) for file, name in context.obj]
        return working.work_through(_to_do(batch, ledger, options), ledger, options, task)

    if not folder.is_dir():
        if folder.exists():
            raise InputError(f"{folder} is a file, where a folder for the outputs is needed.")
        destinations.check_suffix(folder, ("",), "Name a folder for the outputs of several cubes.")
    inputs = formats.files_of(options.mask, *task.inputs)
    # A cube that serves as the background may also be one of those to analyse.
    background = chosen.get("background")
    is_cube = background and background.suffix.lower() != ".npz"
    not_cubes = set(inputs).difference(formats.files_of(background) if is_cube else ())
    items = finding.cubes(options.files, folder, [*not_cubes], task.reads_compressed)
    finding.check_names(items, folder)
    overviews = overview.files(folder, len(items))
    atomic.check_free(overviews, inputs, options.overwrite or (folder / STATE).is_dir())
    (folder / STATE).mkdir(parents=True, exist_ok=True)
    with atomic.locked(folder / STATE / "lock", f"Another command is writing to {folder}."):
        to_do, unreached = _to_do(items, ledger, options), "It changed during the run."
        if options.profile and to_do:
            from hsilab.cli.archive import spreading

            unreached = (
                f"Its batch did not finish. See {spreading.spread(to_do, context, options)}."
            )
        else:
            working.work_through(to_do, ledger, options, task)
        failed = _write_overview(items, set(to_do), ledger, overviews, unreached)
    skipped = len(items) - len(to_do)
    print(
        f"Of {len(items):,} cubes, {len(items) - skipped - len(failed):,} were done now, "
        f"{skipped:,} had been done before, and {len(failed):,} failed."
    )
    print("Wrote " + ", ".join(map(str, overviews)), flush=True)
    if failed:
        sys.exit(failures.listed(failed))


def _to_do(items: Sequence[Item], ledger: Ledger, options: Options) -> list[Item]:
    return [item for item in items if options.overwrite or not ledger.is_done(item)]


def _write_overview(
    items: Sequence[Item], tried: set[Item], ledger: Ledger, paths: list[Path], unreached: str
) -> dict[Path, str]:
    """Write the table and the sheets. Return the reason for each cube that is not done."""
    rows, pictures, failed = [], [], {}
    for item in items:
        entry, picture = ledger.read(item), None
        row = {"file": str(item.file), "name": item.name}
        if item not in tried or (not entry.failure and ledger.is_done(item)):
            rows.append(row | {"status": "done"} | entry.facts)
            picture = ledger.folder / entry.picture if entry.picture else None
        else:
            failed[item.file] = entry.failure or unreached
            rows.append(row | {"status": "failed", "messages": failed[item.file]})
        pictures.append((item.name, picture))
    overview.write_table(paths[0], rows)
    overview.write_sheets(paths[1:], pictures)
    while (surplus := ledger.folder / f"contact-sheet-{len(paths)}.png").exists():
        surplus.unlink()  # An earlier run had more cubes.
        paths = [*paths, surplus]
    return failed
