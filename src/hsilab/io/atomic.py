"""Outputs that appear whole or not at all.

They are written in a hidden folder beside their place, and then moved. A process that is killed
cannot remove its hidden folder, so the next one that writes there does.
"""

import platform
import shutil
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from hsilab.errors import HsilabError, InputError

_PREFIX = ".partial-"
_DAY = 24 * 3600


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yield a path to write to, which becomes `target` if the block succeeds."""
    _remove_abandoned(target.parent)
    with _workplace(target.parent) as folder:
        yield folder / target.name
        (folder / target.name).replace(target)


@contextmanager
def staged_files(folder: Path, outdated: Sequence[Path] = ()) -> Iterator[Path]:
    """Yield a folder to write in. If the block succeeds, its files move into `folder`.

    The `outdated` files are removed just before that.
    """
    if not folder.exists():
        with staged(folder) as partial:
            partial.mkdir()
            yield partial
        return
    _remove_abandoned(folder)
    _remove_abandoned(folder.parent)  # That is where a run stages a folder that does not yet exist.
    with _workplace(folder) as partial:
        yield partial
        for path in outdated:
            path.unlink(missing_ok=True)
        for path in sorted(partial.iterdir()):
            path.replace(folder / path.name)


def write_text(target: Path, text: str) -> None:
    # The workflow writes thousands of these to one folder, too many to search it each time.
    with _workplace(target.parent) as folder:
        (folder / target.name).write_text(text, "utf-8")
        (folder / target.name).replace(target)


def check_free(targets: list[Path], inputs: list[Path], overwrite: bool) -> None:
    """Refuse to replace an input, ever, or an existing output unless asked."""
    existing = [target for target in targets if target.exists()]
    for target in existing:
        if any(source.exists() and target.samefile(source) for source in inputs):
            raise InputError(f"Writing {target} would overwrite an input. Choose another output.")
    for target in existing:
        if target.is_dir():
            raise InputError(f"{target} is a folder, where a file is to go. Choose another output.")
        if not overwrite:
            raise InputError(f"{target} exists. Choose another output, or add --overwrite.")


def locked(path: Path, complaint: str) -> AbstractContextManager[object]:
    """Take the lock at `path` for a block, or fail with `complaint` if another process has it."""
    try:
        return FileLock(path).acquire(blocking=False)
    except Timeout:
        raise HsilabError(complaint) from None


def _own_prefix() -> str:
    return f"{_PREFIX}{platform.node()}@"


@contextmanager
def _workplace(parent: Path) -> Iterator[Path]:
    """Yield an empty, hidden folder. A lock beside it shows that this process is alive."""
    parent.mkdir(parents=True, exist_ok=True)
    # Once the lock is released, another process may be removing the folder at the same moment.
    with (
        tempfile.TemporaryDirectory(
            prefix=_own_prefix(), dir=parent, ignore_cleanup_errors=True
        ) as name,
        FileLock(Path(name, "lock")),
    ):
        Path(name, "files").mkdir()
        yield Path(name, "files")


def _remove_abandoned(parent: Path) -> None:
    """Remove the hidden folders whose lock is free, because their process has died."""
    for folder in parent.glob(f"{_PREFIX}*"):
        with suppress(OSError):  # The lock is held, or the folder is gone or is another user's.
            # `files` is made once the lock is taken. Locks do not always reach across machines,
            # so any other folder must also have been still for a day.
            is_ours = folder.name.startswith(_own_prefix()) and (folder / "files").is_dir()
            if folder.is_symlink() or not (is_ours or _seconds_unchanged(folder) > _DAY):
                continue
            with FileLock(folder / "lock", timeout=0):
                shutil.rmtree(folder, ignore_errors=True)


def _seconds_unchanged(folder: Path) -> float:
    return time.time() - max(path.stat().st_mtime for path in [folder, *folder.rglob("*")])
