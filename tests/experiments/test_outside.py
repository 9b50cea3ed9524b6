"""Users' own methods: their environments, GPUs, files, sweeps and results."""

import json
import os
import shlex
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.io import savemat
from support import mixture

from hsilab import InputError
from hsilab.cli import steps, summary
from hsilab.cli.main import app
from hsilab.experiments.config import layout, settings
from hsilab.experiments.jobs import batches, catalog, choosing, fingerprint, table_files, worker
from hsilab.experiments.jobs.job import THREAD_VARIABLES, Job
from hsilab.experiments.jobs.outside import environments, source
from hsilab.experiments.jobs.outside.watching import FileWatch
from hsilab.experiments.jobs.plan import Plan
from hsilab.experiments.jobs.rules import Rules
from hsilab.experiments.jobs.runner import Session
from hsilab.experiments.measuring import energy, gpus
from hsilab.experiments.scenes import loading, preparing, registry

CUBE, SPECTRA, ABUNDANCES = mixture()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    for name in THREAD_VARIABLES:  # `hsilab run` sets these, and they are put back afterwards.
        monkeypatch.setenv(name, os.environ.get(name, "1"))
    np.save("cube.npy", CUBE)
    np.save("spectra.npy", SPECTRA)
    yield
    sys.modules.pop("theirs", None)
    forget_source()


def forget_source():
    for module in (catalog, fingerprint):
        for function in vars(module).values():
            if getattr(function, "__module__", "") == module.__name__:
                getattr(function, "cache_clear", lambda: None)()


@pytest.fixture
def python(tmp_path):
    """A Python that has NumPy and a package `framework`, but not hsilab."""
    (site := tmp_path / "an env/site").mkdir(parents=True)
    for path in Path(np.__file__).parents[1].glob("numpy*"):
        (site / path.name).symlink_to(path)
    (site / "framework.py").write_text("ANSWER = 42")
    (site / "framework-1.0.dist-info").mkdir()
    (program := tmp_path / "an env/python").write_text(
        f'#!/bin/sh\necho starting\nPYTHONPATH="{site}" exec {shlex.quote(sys.executable)} -S "$@"'
    )
    program.chmod(0o755)
    return "an env/python"


def write(code):
    Path("theirs.py").write_text("import os, time\nimport numpy as np\n" + code)


def configured(algorithms, **sweep):
    scene = {"path": "cube.npy", "truth": {"spectra": "spectra.npy"}}
    usual = {"scenes": ["a"], "algorithms": algorithms, "backends": "numpy"}
    return {"studies": [], "scenes": {"a": scene, "b": scene}, "sweeps": {"mine": usual | sweep}}


def run(algorithms, **sweep):
    """Do in this process what Snakemake would. Return the rows and the number of jobs that ran."""
    sys.modules.pop("theirs", None)
    forget_source()
    (plan := Rules(configured(algorithms, **sweep))).prepare(cores=1)
    for stem, scene in plan.scenes.items():
        if not (manifest := layout.SCENES / f"{stem}.json").exists():
            preparing.prepare(*scene, manifest)
    count = 0
    for batch in plan.batches:
        tasks, sent = [task for task in batch.tasks if not task.is_done()], []
        worker._work(tasks, 1, False, SimpleNamespace(send=sent.append))
        failures = {t.job.name: why for t, (why, _) in zip(tasks, sent, strict=True) if why}
        batch.receipt.write_text(json.dumps(failures))
        count += len(tasks)
    steps.score(Path("results/plans/sweeps.json"), layout.SCORES / "sweeps.csv")
    steps.collect(layout.METRICS, [layout.SCORES / "sweeps.csv"])
    return table_files.read(layout.METRICS), count


def run_job(job, budget=0.0, metered=False):
    with closing(Session()) as session:
        record = session.run(job, Path("job.json"), budget, metered=metered, skip_missing=True)
    return record, dict(np.load("job.npz"))


def test_a_method_runs_where_hsilab_is_not_and_gives_the_same_row(python):
    write("""
from importlib.util import find_spec
def fit(cube, spectra, seed, power=1):
    print("a method may print", flush=True)
    shares = cube @ np.linalg.pinv(spectra)
    facts = {"seconds": seed + power, "has_hsilab": int(bool(find_spec("hsilab")))}
    return {"abundances": shares / 4, "scale": np.full(cube.shape[:2], 4.0)} | facts
""")
    here = {"name": "theirs:fit", "label": "here"}
    there = here | {"label": "there", "python": python}
    rows, _ = run([here, there], params={"spectra": "truth", "power": 2}, seeds=[5])
    assert rows["own.has_hsilab"].tolist() == [1, 0]
    assert rows["own.seconds"].tolist() == [7, 7]
    assert "seconds" not in rows
    assert "undeclared" not in rows
    assert rows.backend.tolist() == ["own", "own"]
    residual = CUBE - CUBE @ np.linalg.pinv(SPECTRA) @ SPECTRA
    error = np.linalg.norm(residual) / np.linalg.norm(CUBE)
    np.testing.assert_allclose(rows.reconstruction_error, error, atol=1e-6)

    record = json.loads((layout.JOBS / f"{rows.job[1]}.json").read_text())
    assert record["method_versions"]["framework"] == "1.0"
    app([*record["command"][1:], "--threads=1", "-o", "again.json"], standalone_mode=False)
    assert json.loads(Path("again.json").read_text())["job"] == record["job"]


def test_planning_reads_a_method_and_does_not_import_it(python):
    write("open('imported', 'w')\nimport framework\ndef fit(cube, rate, *, steps=1): ...")
    for setup in ({}, {"python": python}):
        method = {"name": "theirs:fit"} | setup
        Rules(configured([method], params={"rate": 1})).prepare(cores=1)
        for wrong, message in (
            (configured([method]), "needs the parameter 'rate'"),
            (configured([method], params={"rate": 1, "step": 2}), "Did you mean 'steps'"),
            (configured([method | {"name": "theirs:fitt"}]), "Did you mean 'fit'"),
        ):
            with pytest.raises(InputError, match=message):
                Plan(wrong)
    assert not Path("imported").exists()


@pytest.mark.parametrize(
    "code", ["@wrap\ndef f(c): ...", "from x import f", "from x import *", "def f(c): ...\nf = g"]
)
def test_only_a_plain_function_is_judged_by_its_source(code):
    write(code)
    assert source.arguments(Path("theirs.py"), "theirs:f") is None


def test_each_bad_method_is_named_with_its_log_and_spoils_no_other(python):
    write("""
def moody(cube, mood="good"):
    if mood == "dies":
        os._exit(9)
    if mood == "raises":
        raise RuntimeError("no luck")
    return (cube, cube[0]) if mood == "pair" else cube.sum(axis=2)
""")
    method = {"name": "theirs:moody"}
    moods = {"mood": ["dies", "raises", "pair", "good"]}
    rows, _ = run(
        [
            method | {"label": "Moody", "python": python, "sweep": moods},
            method | {"label": "No Python", "python": "nowhere/python"},
            method | {"label": "No conda", "conda": "nothing.yaml"},
            method | {"label": "No file", "inputs": "weights.npy"},
            method | {"label": "Pair", "params": {"mood": "pair"}},
            "rx",
        ]
    )
    assert rows.status.tolist() == [*["failed"] * 3, "ok", *["failed"] * 4, "ok"]
    causes = ["exit code 9", "RuntimeError: no luck", "a tuple", "nowhere/python"]
    causes += ["nothing.yaml is missing", "weights.npy is listed", "a tuple"]
    told = "\n".join(summary.bad_jobs(["sweeps"]))
    for row, cause in zip(rows[rows.status == "failed"].itertuples(), causes, strict=True):
        section = told.partition(f"{row.label} has ")[2].partition("\n\n")[0]
        assert cause in section
        assert row.log in section
        batch = batches.load(layout.BATCHES / f"{Path(row.log).stem}.json")
        assert row.job in [task.job.name for task in batch.tasks]


@pytest.mark.parametrize("is_isolated", [False, True])
def test_a_changed_file_reruns_its_jobs_whether_declared_or_not(python, is_isolated):
    write("""
OFFSET = np.load("offset.npy")
def fit(cube):
    np.save("scratch.npy", np.load("model/weights.npy") + OFFSET)
    return {"total": np.load("scratch.npy")}
""")
    Path("model").mkdir()
    np.save("model/weights.npy", 1)
    np.save("offset.npy", 10)
    methods = [{"name": "theirs:fit", "inputs": ["model"]} | {"python": python * is_isolated}, "rx"]
    rows, count = run(methods)
    assert (rows["own.total"][0], rows.undeclared[0], count) == (11, "offset.npy", 2)
    told = "\n".join(summary.results(["sweeps"]))
    assert "theirs:fit read files that it does not declare: offset.npy." in told
    assert rows.log[0] in told
    np.save("model/weights.npy", 1)
    assert run(methods)[1] == 0
    for file, value, total in (("model/weights.npy", 2, 12), ("offset.npy", 20, 22)):
        np.save(file, value)
        rows, count = run(methods)
        assert (rows["own.total"][0], count) == (total, 1)
    Path("an env/site/framework-1.0.dist-info").rename("an env/site/framework-2.0.dist-info")
    assert run(methods)[1] == is_isolated


def test_a_conda_file_is_made_by_snakemake_and_tried_again_if_that_fails(python, monkeypatch):
    Path("env.yaml").write_text("dependencies: [python, numpy]")
    Path("an env/bin").mkdir()
    Path("an env/bin/python").symlink_to(Path(python).absolute())
    write("def fit(cube): return {'active': int(os.environ['ACTIVATED'])}")
    real_which = environments.shutil.which
    monkeypatch.setattr(environments.shutil, "which", lambda n: n == "conda" or real_which(n))
    inside = {"CONDA_PREFIX": str(Path("an env").absolute()), "ACTIVATED": "1"}
    outcomes = iter([None, inside])
    monkeypatch.setattr(environments, "_activated", lambda *_: next(outcomes))
    method = [{"name": "theirs:fit", "conda": "env.yaml"}]
    assert "from env.yaml. See results/logs/environments/env-" in run(method)[0].reason[0]
    assert run(method)[0]["own.active"][0] == 1
    before = environments.manifest("env.yaml")
    Path("env.yaml").write_text("dependencies: [python, numpy, pytorch]")
    assert environments.manifest("env.yaml") != before


def test_time_is_that_of_the_call_alone(python):
    write("""
import __main__
clock = [0.0]
__main__.perf_counter = lambda: clock[0]
def fit(cube):
    clock[0] += 5 if clock[0] else 100
    return cube.sum(axis=2)
""")
    record, _ = run_job(Job("cube.npy", "theirs:fit", timed=True, setup={"python": python}), 12)
    measured = record["measured"]
    assert (measured["first_seconds"], measured["seconds"], measured["repeats"]) == (100, 5, 3)


class Driver:
    """CUDA's driver on a machine with two GPUs, at PCI buses 10 and 11."""

    def cuInit(self, *_):
        return 0

    cuDevicePrimaryCtxRetain = cuDevicePrimaryCtxRelease_v2 = cuInit

    def cuDeviceGet(self, handle, index):
        handle._obj.value = index
        return index > 1

    def cuDeviceGetName(self, name, _, handle):
        name.value = b"GPU %d" % handle.value

    def cuDeviceGetAttribute(self, value, attribute, handle):
        value._obj.value = 10 + handle.value if attribute == 33 else 0


@pytest.mark.parametrize(
    ("gpu", "device", "uses", "seen", "meter"),
    [
        (True, 1, True, "cuda 7", "bus 11"),
        ("auto", 0, False, "cuda 4", "CPU"),
        ("auto", 2, False, "cpu ", "CPU"),
        (None, 0, False, "cpu ", "CPU"),
        (True, 2, False, None, None),
    ],
)
def test_a_method_sees_one_gpu_and_is_metered_where_it_computes(
    python, monkeypatch, gpu, device, uses, seen, meter
):
    write("""
import __main__
def fit(cube, uses, device):
    __main__._has_gpu_context = lambda: uses
    return {"seen": f"{device} {os.environ['CUDA_VISIBLE_DEVICES']}"}
""")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,7")
    monkeypatch.setattr(gpus, "_driver", Driver)
    monkeypatch.setattr(gpus, "find", gpus.find.__wrapped__)
    monkeypatch.setattr(energy, "board_meter", lambda at: energy.Meter(f"bus {at.bus}", float))
    monkeypatch.setattr(energy, "rapl_meter", lambda _: energy.Meter("CPU", float))
    monkeypatch.setattr(energy, "idle_watts", lambda *_: (100, 0))
    monkeypatch.setattr(energy, "_watts", lambda *_: (300, 300, 300))
    monkeypatch.setattr(energy, "_SETTLE_SECONDS", -0.99)  # This leaves 10 ms of the second.
    setup = {"python": python} | ({"gpu": gpu} if gpu else {})
    job = Job("cube.npy", "theirs:fit", {"uses": uses}, device=device, timed=True, setup=setup)
    record, arrays = run_job(job, metered=True)
    if seen is None:
        assert (record["status"], arrays) == ("skipped", {})
        return
    measured = record["measured"]
    assert (arrays["seen"], measured["meter"], measured["on_gpu"]) == (seen, meter, uses)
    assert (measured["hardware"] == f"GPU {device}") == uses
    assert measured["net_joules"] == pytest.approx(measured["joules"] * 2 / 3)


def test_only_methods_that_ask_for_a_gpu_get_one_from_the_cluster():
    write("def fit(cube): ...")
    methods = [{"name": "theirs:fit", "gpu": gpu} for gpu in (True, "auto", False)]
    (plan := Rules(configured(methods))).prepare(cores=1)
    assert [plan.batch_gpus(SimpleNamespace(batch=b.name)) for b in plan.batches] == [1, 1, 0]
    with pytest.raises(InputError, match="for a module:function of your own"):
        Plan(configured([{"name": "rx", "gpu": True}]))


def test_each_method_sweeps_its_own_parameters_and_the_shared_ones_that_it_takes():
    write("def fit(cube, rate=1): ...")
    methods = [{"name": "theirs:fit", "sweep": {"rate": [1, 2, 3]}}, "rx", "vd"]
    plan = Plan(configured(methods, sweep={"center": [True, False], "scene.snr": [20, 30]}))
    assert [(row.label, row.swept) for row in plan.rows] == (
        [("theirs:fit", ("scene.snr", "rate"))] * 6
        + [("rx", ("center", "scene.snr"))] * 4
        + [("vd", ("scene.snr",))] * 2
    )


def test_a_setting_is_chosen_on_some_scenes_and_marked_on_all():
    write("def fit(cube, k): return {'loss': abs(k - 2.2)}")
    choose = {"scenes": "b", "by": "own.loss", "better": "lower"}
    methods = [{"name": "theirs:fit", "label": "Ours", "sweep": {"k": [1, 2, 3]}}, "rx"]
    rows, _ = run(methods, choose=choose)
    reported = rows[rows.chosen & rows.held_out].astype(object).fillna("")
    assert reported[["scene", "label", "param.k", "chosen_on"]].to_numpy().tolist() == [
        ["a", "Ours", "2", "b"],
        ["a", "rx", "", "b"],
    ]
    assert "Ours is best with k=2, by own.loss on b" in "".join(summary.results(["sweeps"]))

    methods[0]["sweep"]["k"] = [1, 2.25]
    rows, _ = run(methods, choose=choose)
    assert rows[rows.chosen & (rows.label == "Ours")]["param.k"].tolist() == ["2.25", "2.25"]
    assert "chosen" not in run(methods)[0]


def test_a_choice_sees_neither_held_out_scenes_nor_a_setting_that_failed():
    scores = {
        "fragile": [("tune", 0.1), ("tune", None), ("test", 0.1)],
        "steady": [("tune", 0.8), ("tune", 0.9), ("test", 0.9)],
        "lucky": [("tune", 0.7), ("tune", 1.1), ("test", 0.0)],
    }
    rows = [
        (
            Job(scene, "m:f", {"k": setting}, seed=seed),
            {"scene": scene, "status": "failed" if sad is None else "ok", "sad": sad},
        )
        for setting, trials in scores.items()
        for seed, (scene, sad) in enumerate(trials)
    ]
    for better, best in (("lower", "steady"), ("higher", "lucky")):
        choosing.mark(rows, {"scenes": ["tune"], "by": "sad", "better": better})
        assert [job.params["k"] for job, row in rows if row["chosen"]] == [best] * 3


@pytest.mark.parametrize(
    ("choose", "message"),
    [
        ({"scenes": "a", "by": "sad"}, "leaves none to report on"),
        ({"scenes": "b", "by": "sadd"}, "Unknown column 'sadd'.*Did you mean 'sad'"),
        ({"scenes": "b", "by": "own.loss"}, "add `better: lower`"),
    ],
)
def test_a_choice_that_cannot_be_made_is_refused(choose, message):
    with pytest.raises(InputError, match=message):
        Plan(configured(["rx"], choose=choose))


@pytest.mark.parametrize("dtype", [str, object])
def test_a_hysupp_file_brings_its_truth(dtype):
    (rows, cols, bands), count = CUBE.shape, len(SPECTRA)
    names = ["soil", "tree", "deep water", "road"][:count]
    contents = {"Y": CUBE.reshape(-1, bands).T, "E": SPECTRA.T, "H": rows, "W": cols, "L": bands}
    contents |= {"A": ABUNDANCES.reshape(-1, count).T, "p": count, "D": np.ones((bands, 40))}
    savemat("DC1.mat", contents | {"labels": np.array(names, dtype)})
    preparing.prepare("dc", registry.specifications({"dc": "DC1.mat"})["dc"], Path("dc.json"))
    scene = loading.load(Path("dc.json"))
    np.testing.assert_array_equal(np.asarray(scene.cube), CUBE)
    np.testing.assert_array_equal(scene.truth.spectra, SPECTRA)
    np.testing.assert_array_equal(scene.truth.abundances, ABUNDANCES)
    assert scene.truth.names.tolist() == names


def test_stored_records_keep_their_names():
    assert Job("data/scenes/samson.json", "rx").name == "samson-rx-auto-19bb06cb00"


def test_the_autoencoder_example_plans_without_pytorch(monkeypatch):
    monkeypatch.chdir(layout.WORKFLOW / "examples/own-method")
    jobs = Plan(settings.load(Path("autoencoder.yaml"))).jobs.values()
    assert [job.is_isolated for job in jobs] == [True, False]
    assert "autoencoder" not in sys.modules


def test_an_installed_file_is_not_the_users_by_a_relative_path():
    watch = FileWatch()
    with watch.listening():
        Path(os.path.relpath(np.__file__)).read_bytes()
    assert not watch.report("theirs")["files"]
