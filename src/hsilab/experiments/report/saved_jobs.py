"""The arrays that jobs saved, and the scenes that they ran on."""

import contextlib
import json
from functools import lru_cache
from pathlib import Path
from typing import Any

from hsilab.errors import InputError
from hsilab.experiments.config.layout import JOBS
from hsilab.experiments.jobs import collecting
from hsilab.experiments.jobs.job import Job
from hsilab.experiments.scenes import loading
from hsilab.typing import Array


class SavedJobs:
    """The jobs under the folder that holds a metrics.csv. A `row` is one of that file's."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()

    def outputs(self, row: Any) -> dict[str, Array]:
        return collecting.outputs_of(self._record(row.job))

    def scene(self, row: Any) -> loading.Scene:
        record = json.loads(self._record(row.job).read_text("utf-8"))
        job = Job(**record["job"])
        manifest = self.folder.parent / job.scene
        if not manifest.exists():
            raise InputError(f"The scene {row.scene!r} is gone: there is no {manifest}.")
        if (checksum := loading.describe(manifest)["checksum"]) != record["scene"]["checksum"]:
            raise InputError(f"The scene {row.scene!r} has changed since {row.job} ran on it.")
        return _scene(self.folder.parent, job.scene, json.dumps(job.scene_params), checksum)

    def _record(self, job: str) -> Path:
        if not (path := self.folder / JOBS.name / f"{job}.json").exists():
            raise InputError(f"The job {job} has saved nothing in {path.parent}.")
        return path


@lru_cache(maxsize=4)
def _scene(root: Path, manifest: str, params: str, checksum: str) -> loading.Scene:
    """Load a scene. The checksum only tells the cache when the scene has changed."""
    with contextlib.chdir(root):  # A manifest's paths start from the folder of the run.
        return loading.load(Path(manifest), json.loads(params))
