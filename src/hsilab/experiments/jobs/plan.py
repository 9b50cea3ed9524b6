"""From a configuration to its jobs. Every name is checked here, before any job runs."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hsilab.backends import NAMES
from hsilab.errors import InputError, unknown
from hsilab.experiments.config import settings
from hsilab.experiments.config.layout import SCENES, slug
from hsilab.experiments.config.settings import Settings, listed
from hsilab.experiments.jobs import catalog, choosing
from hsilab.experiments.jobs.job import SCENE_PREFIX, Job, is_isolated, setup_from
from hsilab.experiments.jobs.outside.source import Arguments
from hsilab.experiments.scenes import loading, registry

SWEEPS = "sweeps"
"""A user's sweeps are treated as one more study, with this name."""
MOST_JOBS = 100_000


@dataclass(frozen=True)
class Row:
    """A job's place in a study. Studies that ask for the same job share it."""

    study: str
    experiment: str
    label: str
    swept: tuple[str, ...]
    job: Job


@dataclass(frozen=True)
class _Method:
    """An entry of an experiment's `algorithms`."""

    label: str
    name: str
    params: Settings
    sweep: Settings
    setup: Settings

    @property
    def arguments(self) -> Arguments:
        return catalog.planned_arguments(self.name, is_isolated(self.setup))


class Plan:
    """The studies, scenes and jobs of a configuration, which is merged over the defaults."""

    def __init__(self, config: Settings) -> None:
        self.config = config = settings.merged(settings.built_in("config"), config)
        settings.validate(config, "config", "config")
        self._scenes = registry.specifications(config["scenes"])
        self.studies = chosen_studies(config["studies"], config["scale"])
        for joiner in (*config["scenes"].values(), *config["algorithms"].values()):
            chosen_studies(_joined(joiner))
        for metric in listed(config["metrics"]):
            catalog.resolve(metric)
        self.scenes: dict[str, tuple[str, Settings]] = {}
        """The name and specification of each scene in use, by the stem of its manifest."""
        self.rows: list[Row] = []
        self.metered: set[str] = set()
        """The names of the jobs whose energy is measured."""
        self.choices: dict[str, Settings] = {}
        """The `choose` of each sweep that has one."""
        for study in self.studies:
            for name, experiment in self.experiments(study).items():
                self._add(study, name, experiment)
        for name, sweep in config["sweeps"].items():
            sweep = sweep | sweep.get(config["scale"], {})
            if "choose" in sweep:
                self.choices[name] = choosing.checked(name, sweep)
                scenes = [*self.choices[name]["scenes"], *listed(sweep["scenes"])]
                sweep["scenes"] = list(dict.fromkeys(scenes))
            self._add(SWEEPS, name, sweep)
        self.studies += [SWEEPS] * bool(config["sweeps"])
        # A study has no rows if the chosen backends rule out all its experiments.
        self.studies = [name for name in self.studies if any(r.study == name for r in self.rows)]
        self.jobs = {row.job.name: row.job for row in self.rows}

    def experiments(self, study: str) -> dict[str, Settings]:
        """Return a study's experiments at this scale, with the user's scenes and algorithms."""
        definition, scale = settings.built_in(f"studies/{study}"), self.config["scale"]
        settings.validate(definition, "study", study)
        found = {}
        for name, experiment in definition["experiments"].items():
            if scale == "smoke" and experiment["scenes"]:
                experiment = experiment | {"scenes": definition["smoke_scenes"]}
            found[name] = experiment = experiment | experiment.get(scale, {})
            for kind in listed(experiment.get("open_to", [])):
                own = [key for key, entry in self.config[kind].items() if study in _joined(entry)]
                present = listed(experiment[kind])
                experiment[kind] = present + [key for key in own if key not in present]
        return found

    def _add(self, study: str, name: str, experiment: Settings) -> None:
        """Add a row for each combination of the experiment's axes."""
        scenes, seeds = listed(experiment["scenes"]), listed(experiment.get("seeds", 0))
        methods = [self._method(entry) for entry in listed(experiment["algorithms"])]
        # A study's tables have one row for each method, so there a method's own sweep is left out.
        sweeps = _sweeps(experiment.get("sweep", {}), methods, with_own=study == SWEEPS)
        places = [list(self._places(study, experiment, method)) for method in methods]
        count = sum(
            math.prod(map(len, [scenes, seeds, where, *sweep.values()]))
            for sweep, where in zip(sweeps, places, strict=True)
        )
        if len(self.rows) + count > MOST_JOBS:
            raise InputError(
                f"{name!r} has {count:,} jobs, which takes the run past the limit of "
                f"{MOST_JOBS:,} jobs."
            )
        peer = experiment.get("peer", False)
        timed = experiment.get("timed", False) or peer
        for scene, (method, sweep, where) in itertools.product(
            scenes, zip(methods, sweeps, places, strict=True)
        ):
            fixed = experiment.get("params", {}) | method.params
            manifest = str(self._manifest(str(scene), fixed | sweep))
            _check_parameters(method, fixed, sweep)
            swept = itertools.product(*sweep.values())
            for values, (backend, device, threads), seed in itertools.product(swept, where, seeds):
                params = fixed | dict(zip(sweep, values, strict=True))
                axes = backend, device, threads, seed
                job = Job(manifest, method.name, params, *axes, timed, peer, method.setup)
                self.rows.append(Row(study, name, method.label, tuple(sweep), job))
                if timed and experiment.get("energy", not peer):
                    self.metered.add(job.name)

    def _places(
        self, study: str, experiment: Settings, method: _Method
    ) -> Iterator[tuple[str, int, int | str]]:
        """Yield each backend, device and thread count that the experiment runs the method on."""
        backends = listed(experiment.get("backends", "all" if study != SWEEPS else "auto"))
        allowed = listed(self.config["backends"])
        allowed = list(NAMES) if "all" in allowed else allowed
        if is_isolated(method.setup) or "backend" not in method.arguments:
            backends = ["auto"]
        elif "all" in backends:
            backends = allowed
        elif study != SWEEPS:
            auto = "auto" if "numba" in allowed else allowed[0]
            backends = [auto if b == "auto" else b for b in backends if b in (*allowed, "auto")]
        is_timed = experiment.get("timed") or experiment.get("peer")
        counts = listed(experiment.get("threads", "all" if is_timed else 1))
        for backend in backends:
            if backend in ("cupy", "opencl") or "gpu" in method.setup:
                # Fewer host threads say nothing about a GPU, so it takes only the last count.
                yield from ((backend, d, counts[-1]) for d in listed(self.config["devices"]))
            else:
                yield from ((backend, 0, count) for count in counts)

    def _method(self, entry: str | Settings) -> _Method:
        if isinstance(entry, str):
            own = self.config["algorithms"].get(entry, entry)
            entry = {"label": entry} | ({"name": own} if isinstance(own, str) else own)
        assert isinstance(entry, dict)
        name, params, sweep = entry["name"], entry.get("params", {}), entry.get("sweep", {})
        return _Method(str(entry.get("label", name)), name, params, sweep, setup_from(name, entry))

    def _manifest(self, name: str, params: Settings) -> Path:
        if name not in self._scenes:
            raise unknown("scene", name, self._scenes)
        scene = self._scenes[name]
        for key in params:
            if key.startswith(SCENE_PREFIX):
                known = [SCENE_PREFIX + word for word in loading.parameter_names(scene)]
                if key not in known:
                    raise unknown("parameter", key, known, f"the scene {name!r}")
        if slug(name) not in self.scenes:
            registry.own_files(scene)  # This refuses a missing file before any job runs.
            self.scenes[slug(name)] = name, scene
        return SCENES / f"{slug(name)}.json"


def chosen_studies(value: Any, scale: str = "quick") -> list[str]:
    """Return the studies that a setting names. `all` leaves out any that is too slow at `scale`."""
    known = settings.study_names()
    names = [name for name in dict.fromkeys(listed(value)) if name != "all"]
    if "all" in listed(value):
        slow = {n: settings.built_in(f"studies/{n}").get("only_if_named", []) for n in known}
        names += [name for name in known if name not in names and scale not in slow[name]]
    for name in set(names) - set(known):
        raise unknown("study", name, known)
    return names


def _joined(entry: str | Settings) -> list[str]:
    """Return the studies that a user's scene or algorithm joins."""
    return [] if isinstance(entry, str) else chosen_studies(entry.get("studies", []))


def _sweeps(shared: Settings, methods: list[_Method], with_own: bool) -> list[Settings]:
    """Return the values that each method sweeps: the shared ones that it takes, and its own."""
    sweeps: list[Settings] = [{} for _ in methods]
    for key, values in shared.items():
        takes = [catalog.takes(method.arguments, key) for method in methods]
        for sweep, is_taken in zip(sweeps, takes, strict=True):
            # A name that no method takes is the scene's, or is a mistake that is refused later.
            if is_taken or not any(takes) or key.startswith(SCENE_PREFIX):
                sweep[key] = listed(values)
    for sweep, method in zip(sweeps, methods, strict=True) if with_own else ():
        sweep |= {key: listed(values) for key, values in method.sweep.items()}
    return sweeps


def _check_parameters(method: _Method, fixed: Settings, sweep: Settings) -> None:
    for key in sweep.keys() & set(catalog.PLACEMENT):
        raise InputError(f"Vary {key!r} through the list `{key}s`, not under `sweep`.")
    params = {
        key: value for key, value in (fixed | sweep).items() if not key.startswith(SCENE_PREFIX)
    }
    catalog.check_parameters(method.name, params, method.arguments)
    for key, values in params.items():
        for value in sweep.get(key, [values]):
            for name in catalog.functions_named({key: value}, is_isolated(method.setup)):
                catalog.planned_arguments(name)  # This refuses a misspelt name.
