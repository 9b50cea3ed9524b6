"""Running Snakemake for `hsilab reproduce`."""

import argparse
import json
import sys
from contextlib import redirect_stderr
from pathlib import Path
from typing import Any

import typer

from hsilab.cli import study_progress, summary
from hsilab.experiments.config.layout import WAITING, WORKFLOW, profile
from hsilab.io import atomic
from hsilab.jit.limits import usable_cores

_STATE = Path(".snakemake")
_LOG = Path("results/logs/snakemake.log")


def take_flags(words: list[str]) -> tuple[argparse.Namespace, list[str]]:
    """Return the settings among Snakemake's flags, and the flags to pass on to it.

    Snakemake would read settings as YAML 1.1, and count cores without regard to a quota.
    """
    parser = argparse.ArgumentParser("hsilab reproduce", add_help=False, allow_abbrev=False)
    parser.add_argument("--config", "-C", nargs="*", action="extend", default=[])
    parser.add_argument("--configfiles", nargs="+", action="extend", default=[], type=Path)
    parser.add_argument("--cores", "-c", nargs="?", const="all")
    parser.add_argument("--profile", action="append", default=[])
    parser.add_argument("--workflow-profile")
    taken, rest = parser.parse_known_args(words)
    flags = [f"--profile={profile(name)}" for name in taken.profile]
    if taken.workflow_profile:
        flags.append(f"--workflow-profile={taken.workflow_profile}")
    if taken.cores or not flags:  # Otherwise the profile sets the cores.
        flags.append(f"--cores={usable_cores() if taken.cores in (None, 'all') else taken.cores}")
    return taken, [*flags, *rest]


def run(plan: Any, flags: list[str], verbose: bool) -> None:
    """Run the plan, show its progress, and end with its verdicts or its failures."""
    _STATE.mkdir(exist_ok=True)
    _LOG.parent.mkdir(parents=True, exist_ok=True)
    # Snakemake's own lock outlives a killed run, whereas the system releases this one.
    with atomic.locked(
        _STATE / "hsilab.lock", "Another `hsilab reproduce` is running in this folder."
    ):
        atomic.write_text(_STATE / "hsilab.json", json.dumps(plan.config))
        WAITING.unlink(missing_ok=True)
        if verbose:
            code, log = _snakemake(flags), ""
        else:
            with (
                study_progress.shown(plan, sys.stderr),
                _LOG.open("w", buffering=1, encoding="utf-8") as file,
                redirect_stderr(file),
            ):
                code = _snakemake(flags)
            log = _LOG.read_text("utf-8", "replace")

    if "Nothing to be done" in log and not WAITING.exists():
        print("Nothing to be done: every result is up to date.", file=sys.stderr)
    elif not WAITING.exists():  # No rule ran, as with --lint, so the messages are all there is.
        print(log, end="", file=sys.stderr)
        raise typer.Exit(code)
    bad_jobs, failed_steps = [*summary.bad_jobs(plan.studies)], [*summary.failed_steps(log)]
    # Snakemake also exits with 1 for bad jobs, but then only after it has written everything.
    if failed_steps or (code and not bad_jobs):
        ending = f"The run did not finish. The same command resumes it. See {_LOG}."
        lines = failed_steps or log.splitlines()[-15:]
        sys.exit(1 if verbose else "\n".join([*bad_jobs, *lines, ending]))
    print(*summary.results(plan.studies), sep="\n", flush=True)
    if bad_jobs:
        sys.exit("\n".join(bad_jobs))


def _snakemake(flags: list[str]) -> int:
    """Run Snakemake in this process, and return its exit code."""
    import snakemake.cli

    files = [f"--snakefile={WORKFLOW / 'Snakefile'}", f"--configfile={_STATE / 'hsilab.json'}"]
    habits = ["--keep-going", "--rerun-incomplete", "--show-failed-logs", "--scheduler=greedy"]
    try:
        snakemake.cli.main([*files, *habits, "--nolock", *flags])
    except SystemExit as end:
        return int(bool(end.code))
    return 0
