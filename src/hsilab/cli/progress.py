"""A progress bar for the stage under way, on a terminal."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from hsilab.pixels import stages


class _Bar(stages.Listener):
    def __init__(self, progress: Any) -> None:
        self._progress, self._names = progress, ["working"]
        self._task = progress.add_task("working", total=None)

    def begin(self, name: str) -> None:
        self._names.append(name)
        if len(self._names) == 2:  # A stage's length is unknown until it reports progress.
            self._progress.remove_task(self._task)
            self._task = self._progress.add_task(name, total=None)

    def end(self, name: str) -> None:
        self._names.pop()

    def advance(self, done: int, total: int) -> None:
        self._progress.update(self._task, completed=done, total=total)


@contextmanager
def shown() -> Iterator[None]:
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    columns = ("{task.description:<10}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    progress = Progress(*columns, console=Console(stderr=True), transient=True)
    with progress, stages.listening(_Bar(progress)):
        yield
