"""Failures that are not bugs end in one line and a non-zero exit."""

import sys

import typer

from hsilab.errors import HsilabError


def run_app(app: typer.Typer) -> None:
    app.pretty_exceptions_enable = False
    try:
        app(prog_name="hsilab")
    except HsilabError as error:
        sys.exit(f"hsilab: {' '.join(str(error).splitlines())}")
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        sys.exit(f"hsilab: {place}{error.strerror or error}.")
    except MemoryError as error:
        sys.exit(f"hsilab: out of memory. {error}")
