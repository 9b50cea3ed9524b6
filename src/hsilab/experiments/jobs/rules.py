"""What the Snakefile asks of a plan: each rule's files, parameters and resources."""

import json
import shutil
from collections.abc import Callable, Collection
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

from hsilab.experiments.config import layout, settings
from hsilab.experiments.config.layout import SCENES, WORKFLOW
from hsilab.experiments.config.settings import listed
from hsilab.experiments.jobs import batches, catalog, fingerprint, outcomes
from hsilab.experiments.jobs.batches import Batch, Task
from hsilab.experiments.jobs.outside import environments
from hsilab.experiments.jobs.plan import SWEEPS, Plan
from hsilab.experiments.scenes import preparing, registry
from hsilab.io import atomic


class Rules(Plan):
    """The methods that take `wildcards` are Snakemake's input and parameter functions."""

    def __init__(self, config: settings.Settings) -> None:
        super().__init__(config)
        self.batches: list[Batch] = []
        conda_files = {job.setup["conda"] for job in self.jobs.values() if "conda" in job.setup}
        self._environments = {file: environments.manifest(file) for file in conda_files}
        # A cluster's nodes do not plan. They read their batch from its file.
        self._batch = cache(lambda name: batches.load(layout.BATCHES / f"{name}.json"))
        if layout.METRICS.exists():
            earlier = outcomes.read_rows(layout.METRICS)
        else:
            earlier = outcomes.read_rows(layout.KEPT_ROWS)
        present = {*self.studies, *(row.get("study") for row in earlier)}
        self.reported = [name for name in (*settings.study_names(), SWEEPS) if name in present]
        """The studies of this run and of earlier runs in this folder."""

    def prepare(self, cores: int) -> None:
        """Write the files from which Snakemake learns what there is to do."""
        manifests = {SCENES / f"{stem}.json": scene for stem, (_, scene) in self.scenes.items()}
        preparing.forget_needless_standins(manifests)
        for manifest in self._environments.values():
            environments.forget_if_broken(manifest)
        self.batches = batches.split(
            map(self._tasks, self.studies),
            cores,
            self.config["batch_size"],
            listed(self.config["gpu_backends"]),
        )
        for batch in self.batches:
            batch.save()
        for study in self.studies:
            self._save_study(study)
        if layout.METRICS.exists():  # Snakemake deletes a file before the rule that writes it.
            with atomic.staged(layout.KEPT_ROWS) as path:
                shutil.copyfile(layout.METRICS, path)

    def start(self, to_write: Collection[str], forced: bool) -> None:
        """Tell the progress bars which jobs wait, given the files that Snakemake is to write.

        If `forced`, every job is first made out of date.
        """
        for job in self.jobs.values() if forced else []:
            if job.record.exists():
                record = json.loads(job.record.read_text("utf-8")) | {"fingerprint": None}
                atomic.write_text(job.record, json.dumps(record, indent=1))
        waiting = {
            task.job.name: str(batch.receipt)
            for batch in self.batches
            for task in batch.tasks
            if batch.kind != "compile" and (task.job.scene in to_write or not task.is_done())
        }
        pages = [page for page in self.pages() if page in to_write]
        atomic.write_text(layout.WAITING, json.dumps({"receipts": waiting, "pages": pages}))

    def bad_jobs(self) -> dict[str, str]:
        return outcomes.reasons(self.studies, "failed") | outcomes.reasons(self.studies, "invalid")

    def scene_files(self, wildcards: Any) -> list[str]:
        return [str(path) for path in registry.own_files(self.scenes[wildcards.scene][1])]

    def scene_specification(self, wildcards: Any) -> str:
        return json.dumps(self.scenes[wildcards.scene])

    def scene_code(self) -> str:
        """Hash the readers. An edit prepares all scenes again, and reruns those that it changes."""
        versions = layout.digest(layout.installed_versions(*preparing.READER_PACKAGES))
        return fingerprint.files_hash("io/**/*.py", "experiments/scenes/*.py") + versions

    def conda_file(self, wildcards: Any) -> str:
        files = {manifest.stem: file for file, manifest in self._environments.items()}
        return str(files[wildcards.environment])

    def batch_needs(self, wildcards: Any) -> list[str]:
        batch = self._batch(wildcards.batch)
        needs = [*sorted({task.job.scene for task in batch.tasks}), *batch.after]
        conda = batch.tasks[0].job.setup.get("conda")
        return [*needs, str(self._environments[conda])] if conda else needs

    def batch_cores(self, wildcards: Any, cores: int) -> int:
        """Return the cores to ask for. A timed batch takes all, so that nothing runs beside it."""
        job = self._batch(wildcards.batch).tasks[0].job
        return cores if job.timed or job.threads == "all" else int(job.threads)

    def batch_gpus(self, wildcards: Any) -> int:
        job = self._batch(wildcards.batch).tasks[0].job
        needs_gpu = job.backend in listed(self.config["gpu_backends"]) or "gpu" in job.setup
        return job.device + 1 if needs_gpu else 0

    def slurm_flags(self, users: Any) -> Callable[..., str]:
        """Return a resource that is the user's `slurm_extra`, plus `--exclusive` if timed."""

        def flags(wildcards: Any, input: Any, attempt: int, threads: int) -> str:
            context = {"input": input, "attempt": attempt, "threads": threads}
            own = users.evaluate(wildcards, **context, rulename="job", async_run=None).value
            is_timed = self._batch(wildcards.batch).kind == "timed"
            return " ".join(filter(None, [own, "--exclusive" * is_timed]))

        return flags

    def study_receipts(self, wildcards: Any) -> list[str]:
        return self._receipts(wildcards.study)

    def scoring_code(self) -> str:
        own = map(catalog.resolve, listed(self.config["metrics"]))
        code = ("collecting.py", "choosing.py", "scoring/*.py")
        ours = fingerprint.files_hash(
            "metrics/*.py", *(f"experiments/jobs/{name}" for name in code)
        )
        return ours + fingerprint.code_hash(tuple(map(fingerprint.file_defining, own)))

    def pages(self) -> list[str]:
        """Return the pages to write. An earlier run's page is rewritten only if it is missing."""
        paths = {name: layout.REPORT / f"{name}.html" for name in ("index", *self.reported)}
        wanted = ("index", *self.studies)
        return [str(path) for name, path in paths.items() if name in wanted or not path.exists()]

    def other_machines(self) -> list[str]:
        published = sorted((WORKFLOW / "results/reference").glob("*.csv"))
        return [*map(str, published * self.config["reference"]), *listed(self.config["machines"])]

    def page_notebook(self, wildcards: Any) -> str:
        return str(WORKFLOW / "notebooks" / f"{wildcards.page}.py")

    def report_inputs(self, wildcards: Any) -> str:
        """Return what a notebook is told."""
        manifests = {*SCENES.glob("*.json"), *(SCENES / f"{stem}.json" for stem in self.scenes)}
        inputs = {"scale": self.config["scale"], "studies": self.reported}
        inputs |= {"scenes": sorted(map(str, manifests)), "machines": self.other_machines()}
        return json.dumps(inputs)

    def report_code(self) -> str:
        code = ["experiments/report/**/*.py", "experiments/report/*.css"]
        code += ["io/drawing.py", "io/pictures.py"]
        published = fingerprint.files_hash("config/published/*", root=WORKFLOW)
        return fingerprint.files_hash(*code) + published

    def _tasks(self, study: str) -> list[Task]:
        budget = self.config["budget"][self.config["scale"]]
        jobs = {row.job.name: row.job for row in self.rows if row.study == study}
        return [
            Task(job, float(budget * job.timed), name in self.metered, fingerprint.job_hash(job))
            for name, job in jobs.items()
        ]

    def _receipts(self, study: str) -> list[str]:
        names = {row.job.name for row in self.rows if row.study == study}
        return [
            str(batch.receipt)
            for batch in self.batches
            if batch.kind != "compile" and any(task.job.name in names for task in batch.tasks)
        ]

    def _save_study(self, study: str) -> None:
        """Write what scoring needs to know. An unchanged file is left, so that nothing reruns."""
        text = json.dumps(
            {
                "rows": [asdict(row) for row in self.rows if row.study == study],
                "scale": self.config["scale"],
                "own_metrics": listed(self.config["metrics"]),
                "receipts": self._receipts(study),
                "choices": self.choices if study == SWEEPS else {},
            }
        )
        if not (path := Path(f"results/plans/{study}.json")).exists() or path.read_text() != text:
            atomic.write_text(path, text)
