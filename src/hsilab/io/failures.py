"""How the readers tell the user that something is wrong with a file."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hsilab.errors import HsilabError, InputError


class FileNote(UserWarning):
    """A file was read, and there is something about it that the user should know."""


def note(message: str) -> None:
    warnings.warn(message, FileNote, stacklevel=2)


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong in reading `path` into an error that names it."""
    try:
        yield
    except (HsilabError, MemoryError, FileNote):
        raise
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot open {error.filename or path}: {error.strerror}.") from error
    except Exception as error:  # Each parsing library has exceptions of its own.
        cause = str(error.__cause__ or error) or type(error).__name__
        cause = re.sub(rf"^\S*{re.escape(path.name)}[:,] ", "", cause)  # GDAL names the file too.
        raise InputError(f"{path} is cut short or damaged: {cause}") from error


def check_version(path: Path, version: object, newest: int) -> None:
    """Refuse a format version that is not one of 1 to `newest`."""
    if version not in range(1, newest + 1):
        raise InputError(
            f"{path} has format version {version}, and this hsilab reads up to {newest}. "
            "Upgrade hsilab."
        )
