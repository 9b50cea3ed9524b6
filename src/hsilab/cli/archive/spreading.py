"""Handing the cubes to Snakemake in batches, for a profile to run on a cluster."""

import importlib.util
import json
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import typer

from hsilab.cli.archive.finding import STATE, Item
from hsilab.cli.options import Options
from hsilab.errors import HsilabError
from hsilab.experiments.config.layout import WORKFLOW, profile

_JOBS, _LARGEST_BATCH = 50, 100
"""Unless told otherwise, make as many batches as the Slurm profile runs at once, up to a size."""


def spread(items: Sequence[Item], context: typer.Context, options: Options) -> Path:
    """Run the batches, each of which enters its cubes in the ledger. Return the logs' folder."""
    if importlib.util.find_spec("snakemake") is None:
        raise HsilabError("--profile needs Snakemake. Install hsilab's `workflow` extra.")
    folder = Path(tempfile.mkdtemp(prefix="run-", dir=options.output / STATE)).absolute()
    # A batch is told its cubes, so it needs only enough of the files to know that there are many.
    values = context.params | {"files": options.files[:2]}
    command = {"name": context.info_name, "folder": Path.cwd(), "options": values}
    (folder / "command.json").write_text(json.dumps(command, default=str), "utf-8")
    size = options.batch_size or min(_LARGEST_BATCH, -(-len(items) // _JOBS))
    starts = range(0, len(items), size)
    for number, start in enumerate(starts):
        cubes = json.dumps(items[start : start + size], default=str)
        (folder / f"batch-{number}.json").write_text(cubes, "utf-8")
    flags = [
        f"--snakefile={WORKFLOW / 'workflow/archive.smk'}",
        f"--profile={profile(str(options.profile))}",
    ]
    flags += ["--keep-going", "--scheduler=greedy", *shlex.split(options.snakemake_flags)]
    flags += [
        "--config",
        f"batches={len(starts)}",
        f"gpus={int(options.backend in ('cupy', 'opencl'))}",
    ]
    subprocess.run(
        [sys.executable, "-m", "snakemake", f"--directory={folder}", *flags], check=False
    )
    return folder
