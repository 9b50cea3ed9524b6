"""`hsilab run`."""

import os
from contextlib import closing
from pathlib import Path
from typing import Annotated, Literal

import typer

from hsilab.cli import options
from hsilab.errors import InputError
from hsilab.jit.limits import usable_cores


def run(
    scene: Annotated[Path, typer.Argument(help="A cube, or a manifest in data/scenes.")],
    algorithm: Annotated[str, typer.Argument(help="A function of hsilab, or module:function.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The record, a .json file.")],
    param: options.Params = None,
    backend: options.Backend = "auto",
    device: options.Device = 0,
    threads: Annotated[int | None, typer.Option(min=1, help="[default: every core]")] = None,
    seed: options.Seed = 0,
    timed: Annotated[bool, typer.Option("--timed", help="Repeat, time and meter it.")] = False,
    energy: Annotated[bool, typer.Option(help="Whether --timed also meters it.")] = True,
    peer: Annotated[bool, typer.Option("--peer", help="Also time its fastest peer.")] = False,
    budget: Annotated[float, typer.Option(min=0, help="Seconds of warm repeats.")] = 1.0,
    skip_missing: Annotated[
        bool, typer.Option("--skip-missing", help="Record a backend that cannot run as skipped.")
    ] = False,
    python: Annotated[str | None, typer.Option(help="The Python that runs your function.")] = None,
    conda: Annotated[str | None, typer.Option(help="Or a conda file to make one from.")] = None,
    gpu: Annotated[
        Literal["true", "auto", "false"], typer.Option(help="Whether your function gets a GPU.")
    ] = "false",
    inputs: Annotated[
        list[str] | None, typer.Option("--input", help="A file that your function reads.")
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Run one job of the workflow. Its arrays go beside the record, as .npz."""
    from hsilab.experiments.jobs.job import THREAD_VARIABLES, Job, setup_from

    if output.suffix != ".json":
        raise InputError(f"The record must be a .json file; got {output}.")
    threads = threads or usable_cores()
    # The libraries read these when they are imported.
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, str(threads)))
    from hsilab.experiments.jobs import runner
    from hsilab.io.atomic import check_free

    check_free([output, output.with_suffix(".npz")], [scene], overwrite)
    params = options.assignments(param)
    wants_gpu = {"true": True, "auto": "auto", "false": False}[gpu]
    needs = {"python": python, "conda": conda, "gpu": wants_gpu, "inputs": inputs}
    axes = backend, device, threads, seed
    job = Job(
        str(scene), algorithm, params, *axes, timed or peer, peer, setup_from(algorithm, needs)
    )
    with closing(runner.Session()) as session:
        record = session.run(job, output, budget, metered=energy, skip_missing=skip_missing)
    seconds = record.get("measured", {}).get("seconds")
    print(f"{output}: {record.get('reason') or (f'{seconds:.4g} s' if seconds else 'done')}")
