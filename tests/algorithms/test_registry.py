"""Every algorithm is declared and documented, and a new one needs nothing but its declaration."""

import importlib.util
import inspect
import json
import math
import re
import sys
from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
from support import BANDS, mixture, write_envi

import hsilab
from hsilab.algorithms import registry
from hsilab.backends import selection
from hsilab.cli.analysis import Analysis
from hsilab.cli.main import main
from hsilab.experiments.jobs import catalog, scoring
from hsilab.experiments.jobs.job import Job
from hsilab.experiments.jobs.runner import Session
from hsilab.experiments.peers import ceilings
from hsilab.experiments.scenes import loading, preparing
from hsilab.experiments.scenes import registry as scenes

ROWS, COLS, N = 10, 11, 4
CUBE, SPECTRA, SHARES = mixture(ROWS, COLS, N)
API = (Path(__file__).parents[2] / "docs/api.md").read_text("utf-8")


def parameters(function):
    return [name for name in inspect.signature(function).parameters if name != "self"]


def is_algorithm(thing):
    names = parameters(thing) if inspect.isfunction(thing) else []
    return "backend" in names and names[0] in ("cube", "measurements")


EXPORTED = {name: getattr(hsilab, name) for name in hsilab.__all__ if name != "metrics"}
ALGORITHMS = {name: thing for name, thing in EXPORTED.items() if is_algorithm(thing)}
METRICS = {
    name: function
    for name, function in inspect.getmembers(hsilab.metrics, inspect.isfunction)
    if function.__module__.startswith("hsilab.metrics") and not name.startswith("_")
}
CLASSES = [thing for thing in EXPORTED.values() if inspect.isclass(thing)]
METHODS = {
    method.__qualname__: method
    for owner in CLASSES
    for name, method in inspect.getmembers(owner, inspect.isfunction)
    if not name.startswith("_")
}
PUBLIC = EXPORTED | METRICS | METHODS

KINDS = {
    "scores": lambda result: np.shape(result) == (ROWS, COLS),
    "abundances": lambda result: np.shape(result) == (ROWS, COLS, N),
    "targets": lambda result: np.shape(result) == (ROWS, COLS, N),
    "cube": lambda result: isinstance(result, np.ndarray) and result.shape == CUBE.shape,
    "count": lambda result: isinstance(result, int),
    "components": lambda result: isinstance(result, hsilab.Components),
    "endmembers": lambda result: isinstance(result, hsilab.Endmembers),
    "unmixing": lambda result: isinstance(result, hsilab.Unmixing),
    "hierarchy": lambda result: isinstance(result, hsilab.Hierarchy),
    "measurements": lambda result: isinstance(result, hsilab.Measurements),
}


def sections(thing):
    """Return the text under each heading of a NumPy-style docstring."""
    _, *parts = re.split(r"^(\w+)\n-{3,}\n", inspect.cleandoc(thing.__doc__ or ""), flags=re.M)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def defaults(function):
    arguments = inspect.signature(function).parameters.values()
    return {one.name: one.default for one in arguments if one.default is not one.empty}


def check_declared(function):
    declared = registry.declaration(function)
    assert declared, "no declaration"
    assert declared.role in get_args(registry.Role), "unknown role"
    assert declared.result in get_args(registry.Result), "unknown result"


def check_result(function):
    inputs = {"cube": CUBE, "spectra": SPECTRA, "n": N}
    if "measurements" in parameters(function):
        inputs["measurements"] = hsilab.hyca_encode(CUBE, backend="numpy")
    required = {name: inputs[name] for name in parameters(function) - defaults(function).keys()}
    brief = {name: 2 for name in parameters(function) if name.endswith("iterations")}
    result = function(**required, **brief, backend="numpy")
    assert KINDS[registry.declaration(function).result](result), "another kind of result"


def check_cost(function):
    cost = registry.declaration(function).cost(
        registry.Size(BANDS, N, BANDS**2, defaults(function))
    )
    assert 0 <= cost < math.inf, "no finite cost"


def check_citation(function):
    author, year = registry.declaration(function).citation.rsplit(" ", 1)
    works = sections(function).get("References", "").split("\n\n")
    assert any(work.startswith(f"{author},") and f"({year})" in work for work in works), "not cited"


def check_docstring(thing):
    found = sections(thing)
    assert ">>>" in found.get("Examples", ""), "no example"
    if inspect.isclass(thing) and issubclass(thing, Exception):
        return
    if inspect.isfunction(thing) and inspect.signature(thing).return_annotation is not None:
        assert found.get("Returns", "").strip(), "no Returns"
    entries = re.findall(r"^\w+(?:, \w+)*", found.get("Parameters", ""), re.M)
    documented = [name for entry in entries for name in entry.split(", ")]
    assert sorted(documented) == sorted(parameters(thing)), "other parameters"


def check_in_manual(thing):
    assert re.search(rf"`(\w*\.)?{thing.__name__}[`(]", API), "not in docs/api.md"


CHECKS = (check_declared, check_result, check_cost, check_citation, check_docstring)


@pytest.mark.parametrize("name", ALGORITHMS)
def test_an_algorithm_is_what_it_declares(name):
    for check in CHECKS:
        check(ALGORITHMS[name])


def test_the_registry_and_these_tests_know_the_same_algorithms():
    assert sorted(registry.names()) == sorted(ALGORITHMS)
    assert KINDS.keys() == set(get_args(registry.Result))


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_is_documented(name):
    check_docstring(PUBLIC[name])
    check_in_manual(PUBLIC[name])


TOY = '''
import numpy as np

from hsilab import Endmembers
from hsilab.algorithms import registry
from hsilab.algorithms.blocks import prepared
from hsilab.algorithms.extraction import endmembers
from hsilab.backends import Crossover

calls = []


@registry.algorithm(
    "extract", "endmembers", "Doe 2020", cost=lambda size: 7 * size.n, gpu_from=Crossover(pixels=50)
)
def toy(cube, n, seed=0, *, backend="auto", device=0) -> Endmembers:
    """Take the first pixels.

    Parameters
    ----------
    cube : Cube or array
    n, seed : int
    backend : str
    device : int

    Returns
    -------
    Endmembers

    References
    ----------
    Doe, J. (2020). A toy.

    Roe, R. (1999). Another toy.

    Examples
    --------
    >>> toy([[[1, 2], [3, 4]]], 1).positions.tolist()
    [[0, 0]]
    """
    calls.append((backend, seed))
    with prepared(cube, toy, backend, device) as pixels:
        return endmembers(pixels, np.arange(n))
'''


@pytest.fixture
def module(tmp_path, monkeypatch):
    """A new module, whose extractor `toy` is an attribute of hsilab."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "toy.py").write_text(TOY)
    spec = importlib.util.spec_from_file_location("toy", tmp_path / "toy.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    monkeypatch.setattr(hsilab, "toy", module.toy, raising=False)
    yield module
    catalog.resolve.cache_clear()
    catalog.arguments.cache_clear()


@pytest.mark.parametrize(
    ("check", "fault", "message"),
    [
        (check_declared, None, "no declaration"),
        (check_declared, {"role": "extractor"}, "unknown role"),
        (check_declared, {"result": "spectra"}, "unknown result"),
        (check_result, {"result": "unmixing"}, "another kind"),
        (check_result, {"result": "abundances"}, "another kind"),
        (check_cost, {"cost": lambda size: math.inf}, "no finite cost"),
        (check_cost, {"cost": lambda size: math.nan}, "no finite cost"),
        (check_citation, {"citation": "Poe 2020"}, "not cited"),
        (check_citation, {"citation": "Doe 1999"}, "not cited"),
    ],
)
def test_a_faulty_declaration_is_rejected(module, check, fault, message):
    check(module.toy)
    module.toy.declaration = fault and replace(module.toy.declaration, **fault)
    with pytest.raises(AssertionError, match=message):
        check(module.toy)


@pytest.mark.parametrize(
    ("check", "old", "new", "message"),
    [
        (check_citation, "References", "Notes", "not cited"),
        (check_docstring, "Examples", "Notes", "no example"),
        (check_docstring, "Returns", "Notes", "no Returns"),
        (check_docstring, "Parameters", "Notes", "other parameters"),
        (check_docstring, "n, seed", "n", "other parameters"),
        (check_docstring, "n, seed", "n, seed, tol", "other parameters"),
    ],
)
def test_a_faulty_docstring_is_rejected(module, check, old, new, message):
    check(module.toy)
    module.toy.__doc__ = module.toy.__doc__.replace(old, new)
    with pytest.raises(AssertionError, match=message):
        check(module.toy)


def test_a_new_algorithm_is_noticed_and_must_be_in_the_manual(module):
    del module.toy.declaration
    assert is_algorithm(module.toy)
    with pytest.raises(AssertionError, match="not in docs"):
        check_in_manual(module.toy)


def test_a_new_extractor_runs_in_a_chain_with_its_backend_and_seed(module):
    found = hsilab.chain(CUBE, N, extract="toy", seed=5, backend="numpy")
    assert module.calls == [("numpy", 5)]
    np.testing.assert_array_equal(found.spectra, CUBE[0, :N])
    np.testing.assert_allclose(found.abundances, SHARES, atol=0.1)


def test_a_new_extractor_runs_in_the_unmix_command(module, monkeypatch):
    write_envi(Path("cube.img"), CUBE)
    monkeypatch.setattr(Analysis, "draw", lambda *_: None)
    command = f"hsilab unmix cube.img -o out -a toy -n {N} --backend numpy --seed 3"
    monkeypatch.setattr(sys, "argv", command.split())
    with pytest.raises(SystemExit) as end:
        main()
    assert not end.value.code
    assert module.calls == [("numpy", 3)]
    assert json.loads(Path("out/record.json").read_text("utf-8"))["parameters"]["extract"] == "toy"
    np.testing.assert_allclose(hsilab.read("out/abundances.img"), SHARES, atol=0.1)


def test_auto_follows_a_new_extractor_s_crossover(module, monkeypatch):
    monkeypatch.setattr(selection, "_gpu_works", lambda: True)
    monkeypatch.setattr(selection, "open_backend", lambda name, _: name)
    monkeypatch.setattr(selection, "_gpu_is_faster", lambda *_: True)
    chosen = [registry.backend_for(hsilab.toy, (rows, 1, 5), "auto", 0) for rows in (49, 50)]
    assert chosen == ["numba", "cupy"]


def test_a_new_extractor_is_run_and_scored_as_a_job(module):
    manifest = Path("tiny-targets.json").absolute()
    preparing.prepare("tiny-targets", scenes.specifications({})["tiny-targets"], manifest)
    job = Job(str(manifest), "toy", {"n": "truth"}, "numpy")
    record = Session().run(job, Path("job.json"), 0, metered=False, skip_missing=False)
    assert record["status"] == "ok"
    scene = loading.load(manifest, job.scene_params)
    first_pixels = scene.cube.data[0, : len(scene.truth.spectra)]
    with np.load("job.npz") as outputs:
        scores = scoring.score(dict(outputs), scene)
    assert scores["sad"] == pytest.approx(hsilab.metrics.sad(first_pixels, scene.truth.spectra))


def test_the_ceilings_use_a_new_extractor_s_cost(module, monkeypatch):
    monkeypatch.setattr(ceilings, "measured", lambda _: ceilings.Ceilings(math.inf, 1000))
    backend = selection.open_backend("numpy", 0)
    found = ceilings.shares(hsilab.toy, hsilab.Cube(CUBE), {"n": N}, backend, seconds=10)
    assert found["ceiling_share"] == pytest.approx(ROWS * COLS * 7 * N / 1000 / 10)
