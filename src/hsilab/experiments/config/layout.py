"""Where the workflow's own files are, and where a run puts its results."""

import hashlib
import json
import re
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

_PACKAGE = Path(__file__).parents[2]
_CHECKOUT = _PACKAGE.parents[1]

WORKFLOW = _CHECKOUT if (_CHECKOUT / "src/hsilab") == _PACKAGE else _PACKAGE / "_workflow"
"""The folder with the Snakefile: the repository, or its copy inside an installed package."""

# Relative to the working directory.
DOWNLOADS = Path("data/downloads")
SCENES = Path("data/scenes")
JOBS = Path("results/jobs")
BATCHES = Path("results/batches")
WAITING = BATCHES / "waiting.json"
"""The jobs and pages that the run under way has to do. Its progress bars follow these."""
ENVIRONMENTS = Path("results/environments")
BATCH_LOGS = Path("results/logs/batches")
SCORES = Path("results/scores")
KEPT_ROWS = SCORES / "kept-rows.csv"
"""A copy of metrics.csv, to which the next run adds."""
METRICS = Path("results/metrics.csv")
FIGURES = Path("results/figures")
TABLES = Path("results/tables")
REPORT = Path("results/report")
PAPER = Path("results/paper")


def profile(name: str) -> str:
    """Return a profile as Snakemake takes it from any folder. `slurm` is hsilab's own."""
    if name == "slurm":
        return str(WORKFLOW / "workflow/profiles/slurm")
    return str(Path(name).absolute()) if Path(name).is_dir() else name


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:10]


@cache
def installed_versions(*names: str) -> dict[str, str]:
    """Return the version of each of these packages that is installed."""
    found = {name: list(metadata.distributions(name=name)) for name in names}
    return {name: installed[0].version for name, installed in found.items() if installed}


def slug(text: str) -> str:
    """Return a readable file name for any text. Different texts get different names."""
    plain = re.sub(r"[^a-z0-9_]+", "-", text.lower()).strip("-")[:60]
    return plain if plain == text else f"{plain}-{digest(text)}".lstrip("-")
