"""The list of the files that a page made, by which it removes those that it makes no more."""

import hashlib
import json
from pathlib import Path

from hsilab.experiments.config.layout import FIGURES, REPORT, TABLES
from hsilab.io import atomic


class MadeFiles:
    def __init__(self, page: str) -> None:
        self._list = REPORT / ".made" / f"{page}.json"
        self._before: dict[str, str] = (
            json.loads(self._list.read_bytes()) if self._list.exists() else {}
        )
        self._now: dict[str, str] = {}

    def add(self, *paths: Path) -> None:
        """Add to the list and save it at once, so that a page that fails still knows its files."""
        self._now |= {path.as_posix(): _checksum(path) for path in paths}
        atomic.write_text(self._list, json.dumps(self._before | self._now))

    def remove_stale(self) -> None:
        """Remove the files that the page no longer makes, unless the user has changed them."""
        for path in (*FIGURES.glob("*"), *TABLES.glob("*")):
            name = path.as_posix()
            is_stale = name in self._before and name not in self._now and path.is_file()
            if is_stale and _checksum(path) == self._before[name]:
                path.unlink()
        self._before = {}
        self.add()


def _checksum(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
