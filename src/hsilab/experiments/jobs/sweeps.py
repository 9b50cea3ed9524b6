"""Completing a sweep that was given on the command line."""

from hsilab.errors import InputError, unknown
from hsilab.experiments.config import settings
from hsilab.experiments.config.settings import Settings, listed
from hsilab.experiments.jobs import catalog
from hsilab.experiments.jobs.job import SCENE_PREFIX
from hsilab.experiments.jobs.plan import chosen_studies


def from_command_line(
    config: Settings, varied: Settings, algorithms: list[str] | None, scenes: list[str] | None
) -> Settings:
    """Return the experiment for a sweep.

    If the algorithms or scenes are not given, they come from the first study whose `accuracy`
    experiment has an algorithm that takes the varied parameters.
    """
    if algorithms and scenes:
        return {"algorithms": algorithms, "scenes": scenes, "sweep": varied}
    needed = {name for name in varied if not name.startswith(SCENE_PREFIX)}
    known: set[str] = set()
    for study in chosen_studies(config.get("studies") or "all"):
        experiment = settings.built_in(f"studies/{study}")["experiments"].get("accuracy", {})
        fitting = {}
        for entry in listed(experiment.get("algorithms", [])):
            entry = {"name": entry} if isinstance(entry, str) else entry
            names = catalog.parameter_names(catalog.planned_arguments(entry["name"]))
            known.update(names)
            if entry["name"] in algorithms if algorithms else needed <= set(names):
                # Use the algorithm's defaults, and keep only the parameters that it must have.
                params = experiment.get("params", {}) | entry.get("params", {})
                kept = {key: params[key] for key in ("n", "spectra") if key in params}
                fitting[entry["name"]] = {"name": entry["name"], "params": kept}
        if fitting:
            entries = [fitting.get(name, name) for name in algorithms or fitting]
            return {
                "algorithms": entries,
                "scenes": scenes or experiment["scenes"],
                "sweep": varied,
            }
    for name in algorithms or []:
        if name not in config.get("algorithms", {}):
            catalog.planned_arguments(name)  # This refuses a misspelt name.
    for name in () if algorithms else needed - known:
        raise unknown("parameter", name, known, "the studies' algorithms")
    raise InputError("No study says what to run this sweep on. Give --algorithm and --scene.")
