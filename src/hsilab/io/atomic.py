"""Outputs that appear whole or not at all."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hsilab.errors import InputError


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """A path to write a file to, which becomes `target` if the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=target.parent) as folder:
        yield Path(folder, target.name)
        Path(folder, target.name).replace(target)


@contextmanager
def staged_files(folder: Path) -> Iterator[Path]:
    """A folder to write files in, which all move into `folder` if the block succeeds."""
    if not folder.exists():
        with staged(folder) as partial:
            partial.mkdir()
            yield partial
        return
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as name:
        yield Path(name)
        for path in sorted(Path(name).iterdir()):
            path.replace(folder / path.name)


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


def write_text(target: Path, text: str) -> None:
    with staged(target) as path:
        path.write_text(text, "utf-8")
