"""`hsilab reproduce`."""

import importlib.util
from pathlib import Path
from typing import Annotated, Any

import typer

from hsilab.cli import options
from hsilab.errors import HsilabError


def _repeatable(help_text: str, metavar: str = "NAME") -> Any:
    return typer.Option(metavar=metavar, help=f"{help_text} May be repeated.")


def reproduce(
    context: typer.Context,
    study: Annotated[list[str] | None, _repeatable("A study to run, rather than all.")] = None,
    scale: Annotated[str | None, typer.Option(help="smoke, quick (the default) or paper.")] = None,
    backend: Annotated[list[str] | None, _repeatable("A backend to use, rather than all.")] = None,
    sweep: Annotated[list[str] | None, _repeatable("A parameter to vary.", "NAME=A,B")] = None,
    algorithm: Annotated[list[str] | None, _repeatable("An algorithm for --sweep.")] = None,
    scene: Annotated[list[str] | None, _repeatable("A scene for --sweep.")] = None,
    seeds: Annotated[
        int, typer.Option(min=1, max=100_000, help="How many seeds --sweep takes.")
    ] = 1,
    timed: Annotated[bool, typer.Option("--timed", help="Time and meter --sweep's jobs.")] = False,
    configfile: Annotated[list[Path] | None, _repeatable("Your own settings.", "FILE")] = None,
    verbose: Annotated[
        bool, typer.Option("--verbose", help="Show Snakemake's messages in place of the progress.")
    ] = False,
) -> None:
    """Run the studies in this folder and write their report. Other flags go to Snakemake."""
    if importlib.util.find_spec("snakemake") is None:
        raise HsilabError("The workflow needs Snakemake. Install hsilab's `workflow` extra.")
    from hsilab.cli import workflow
    from hsilab.experiments.config import settings
    from hsilab.experiments.jobs import sweeps
    from hsilab.experiments.jobs.plan import Plan

    taken, flags = workflow.take_flags(context.args)
    config: dict[str, Any] = {}
    for path in [*(configfile or []), *taken.configfiles]:
        config = settings.merged(config, settings.load(path))
    chosen = {"studies": study, "scale": scale, "backends": backend}
    config |= {key: value for key, value in chosen.items() if value}
    for path_of_keys, value in options.assignments(taken.config).items():
        for key in reversed(path_of_keys.split(".")):  # `a.b=1` stands for {a: {b: 1}}.
            value = {key: value}
        config = settings.merged(config, value)
    if sweep or algorithm or scene:
        axes = {"backends": backend or "auto", "seeds": list(range(seeds)), "timed": timed}
        varied = options.assignments(sweep, as_list=True)
        own = sweeps.from_command_line(config, varied, algorithm, scene) | axes
        # Sweeps of other parameters need tables of their own, so each gets its own name.
        name = ", ".join(["command line", *varied, *["timed"] * timed])
        config = settings.merged(config, {"sweeps": {name: own}, "studies": study or []})
    plan = Plan(config)  # A misspelt name is refused here, in one line.
    if plan.config["tables"] or plan.config["figures"]:
        from hsilab.experiments.report import declared, paper

        paper.check(plan)
        if not plan.rows and not context.args:  # It only draws from the results of other runs.
            paper.write(plan.config, [])
            return print(f"The tables and figures are in {declared.INDEX.parent.absolute()}")
    if not plan.rows:
        raise HsilabError(
            "This configuration asks for no job. Name a study, a sweep or more backends."
        )
    workflow.run(plan, flags, verbose)
