"""Noticing which files a user's method reads.

This file also runs in the method's own environment, so it uses only the library of Python 3.8.
"""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

_SYSTEM_FOLDERS = (
    "/bin", "/dev", "/etc", "/lib", "/lib64", "/proc", "/run", "/sys", "/usr", "/var/cache",
    "/Library", "/System",
)  # fmt: skip
_COMPILED_SUFFIXES = (".pyc", ".nbi", ".nbc")
_listening: list[FileWatch] = []


class FileWatch:
    """Collects the files that Python opens, or names to another program, while it listens."""

    _has_hook = False

    def __init__(self) -> None:
        self.programs_started = 0
        self._began = time.time_ns()
        self._opened: dict[str, int] = {}
        self._written: set[str] = set()
        self._modules_before = set(sys.modules)
        if not FileWatch._has_hook:  # A hook cannot be removed, so all watches share one.
            FileWatch._has_hook = True
            sys.addaudithook(_on_event)

    @contextmanager
    def listening(self) -> Iterator[None]:
        _listening.append(self)
        try:
            yield
        finally:
            _listening.remove(self)

    def report(self, package: str) -> dict[str, dict[str, int]]:
        """Return the user's `modules` that were imported, and the other `files` that were read.

        Each path comes with the time at which the file had last been changed, in nanoseconds.
        Installed modules are left out, but for those of the method's own `package`.
        """
        installed = [Path(__file__).parents[3], *map(Path, package_folders())]
        installed += map(Path, [sys.prefix, sys.base_prefix, *_SYSTEM_FOLDERS])
        modules = {}
        for name, module in list(sys.modules.items()):
            file = getattr(module, "__dict__", {}).get("__file__")
            if name in self._modules_before or not isinstance(file, str):
                continue
            path = Path(file).absolute()
            is_own = name.partition(".")[0] == package or _is_users(path, installed)
            if is_own and path.is_file():
                modules[str(path)] = self._opened.get(str(path), path.stat().st_mtime_ns)
        files = {
            name: changed
            for name, changed in self._opened.items()
            # A file that is newer than this watch was made by the method itself.
            if changed < self._began and name not in self._written and name not in modules
            if _is_users(Path(name), installed) and Path(name).is_file()
        }
        return {"modules": modules, "files": files}

    def note(self, name: Any, is_written: bool = False) -> None:
        with suppress(OSError, TypeError, ValueError):  # `name` may be a descriptor, or no path.
            path = Path(os.fsdecode(name)).absolute()
            if ".." in path.parts:  # It would seem to lie in the working directory.
                path = path.parent.resolve() / path.name
            if is_written:
                self._written.add(str(path))
            elif str(path) not in self._opened:
                self._opened[str(path)] = path.stat().st_mtime_ns


def package_folders() -> list[str]:
    """Return the folders in which this interpreter's packages are installed."""
    folders = [Path(name).absolute() for name in sys.path]
    return [str(each) for each in folders if each != Path.cwd() and any(each.glob("*.dist-info"))]


def _on_event(event: str, details: tuple[Any, ...]) -> None:
    if not _listening:
        return
    watch = _listening[-1]
    if event == "open":
        watch.note(details[0], is_written=bool(details[2] & (os.O_WRONLY | os.O_CREAT)))
    elif event in ("subprocess.Popen", "os.system"):
        watch.programs_started += 1
        command = details[1] if event == "subprocess.Popen" else details[0]
        for word in command if isinstance(command, (list, tuple)) else [command]:
            for name in (word, *os.fsdecode(word).split()):  # A shell's command is one word.
                watch.note(name)


def _is_users(path: Path, installed: list[Path]) -> bool:
    """Return whether a file is neither installed software, nor a cache or a hidden setting."""
    # The nearest folder decides: a project can be under /usr, and can hold an environment.
    home = next((each for each in path.parents if each in (Path.cwd(), *installed)), None)
    if home not in (None, Path.cwd()) or path.suffix in _COMPILED_SUFFIXES:
        return False
    parts = path.relative_to(home or path.anchor).parts
    return not any(
        (part.startswith(".") and part != "..") or part.endswith(".egg-info") for part in parts
    )
