"""Working through a list of cubes in this process."""

import io
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from hsilab.cli import failures
from hsilab.cli.archive.finding import STATE, Item
from hsilab.cli.archive.ledger import Entry, Ledger
from hsilab.cli.options import Options
from hsilab.cli.request import Request, Task
from hsilab.cube import Cube
from hsilab.errors import BackendError, InputError
from hsilab.io import atomic, destinations, pictures
from hsilab.pixels import memory


class _Entered(Request):
    """A request that enters its outputs in the ledger, and may replace those entered before."""

    def __init__(self, item: Item, ledger: Ledger, options: Options, task: Task) -> None:
        super().__init__(item.file, ledger.folder / item.name, options, task.inputs, True)
        self.item, self.ledger, self.before = item, ledger, ledger.read(item)
        self.outputs: list[str] = []

    def claim(self, targets: list[Path]) -> list[Path]:
        ledger, before, sources = self.ledger, self.before, self.sources()
        owner = (ledger.command, ledger.source(self.item))
        own = [path for name in before.outputs if (path := ledger.folder / name).exists()]
        if own and (before.command, before.source) != owner:
            if not self.options.overwrite:
                raise InputError(
                    f"{self.output} holds what `{before.command}` made of "
                    f"{(ledger.folder / before.source).resolve()}, and `{ledger.command}` of "
                    f"{self.file} would replace it. Choose another output, or add --overwrite."
                )
            own = []
        for name, stamp in before.stamps.items():
            path = ledger.folder / name
            if path in own and not self.options.overwrite and ledger.stamps([name])[name] != stamp:
                raise InputError(
                    f"{path} has changed since hsilab wrote it. Remove it, or add --overwrite."
                )
        atomic.check_free(
            [path for path in targets if path not in own], sources, self.options.overwrite
        )
        outdated = destinations.check(targets, sources, overwrite=True)
        # An earlier map in another format would pass for a result of this run.
        stale = [path for path in own if path not in targets and path not in sources]
        names = [path.relative_to(ledger.folder).as_posix() for path in targets + stale]
        self.outputs = names[: len(targets)]
        ledger.write(self.item, Entry(*owner, names))
        return outdated + stale

    def keep_picture(self, cube: Cube) -> None:
        self.picture = self.ledger.folder / STATE / "cubes" / f"{self.item.name}.png"
        pictures.of_cube(cube.data, cube.valid, cube.good_bands).save(self.picture)


def work_through(items: Sequence[Item], ledger: Ledger, options: Options, task: Task) -> None:
    """Do each cube, enter the outcome in the ledger, and print a line of progress."""
    start = time.monotonic()
    with ThreadPoolExecutor(1) as reader:
        for done, item in enumerate(items, start=1):
            ahead = reader.submit(_read_ahead, items[done : done + 1])
            outcome = _work(_Entered(item, ledger, options, task), task)
            ahead.cancel()  # Reading ahead is of no use once the file's turn has come.
            left = timedelta(seconds=round((time.monotonic() - start) / done * (len(items) - done)))
            print(f"[{done}/{len(items)}, {left} left] {item.file}: {outcome}", file=sys.stderr)


def _work(request: _Entered, task: Task) -> str:
    ledger = request.ledger
    try:
        made_from = ledger.made_from(request.item)  # The file may change while it is being read.
        with redirect_stdout(io.StringIO()) as printed:
            task.work(request)
        entry = Entry(
            command=ledger.command,
            source=ledger.source(request.item),
            outputs=request.outputs,
            made_from=made_from,
            stamps=ledger.stamps(request.outputs),
            picture=str(request.picture.relative_to(ledger.folder)) if request.picture else None,
            facts=request.facts | {"messages": " ".join(printed.getvalue().splitlines())},
        )
    except BackendError:
        raise  # No other cube would fare better.
    except Exception as error:  # Whatever one file provokes must not cost the others.
        entry = replace(request.before, failure=failures.describe(error))
    ledger.write(request.item, entry)
    if entry.failure:
        return f"failed: {entry.failure}"
    return " Note: ".join(["done.", *request.notes])


def _read_ahead(items: Sequence[Item]) -> None:
    """Bring files into the system's cache, which takes none of this process's memory.

    A file that is too large to stay there is left alone. A failure shows when its turn comes.
    """
    for item in items:
        if item.file.stat().st_size <= memory.budget():
            with item.file.open("rb", buffering=0) as file:
                while file.read(2**20):
                    pass
