import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import mixture, write_envi

from hsilab.cli import workflow

ROOT = Path(__file__).parents[2]
NAME = '=my "<b>cube</b>" & $(touch x) 5% {it\'s}'
OWN_CODE = """
import numpy as np

def brightness(cube, power=1):
    return np.nansum(cube, axis=2) ** power

def peak(outputs, scene):
    return outputs["scores"].max()
"""


def reproduce(folder, *arguments):
    result = subprocess.run(
        [sys.executable, "-m", "hsilab", "reproduce", *arguments],
        cwd=folder,
        capture_output=True,
        text=True,
    )
    return result.returncode, result.stdout + result.stderr


def records(folder):
    return {path.name: path.stat().st_mtime_ns for path in (folder / "results/jobs").glob("*.json")}


def test_own_scene_algorithm_and_metric(tmp_path):
    (folder := tmp_path / "a folder").mkdir()
    cube, truth = mixture()[0], np.zeros((20, 24), bool)
    cube[5, 5], truth[5, 5] = 3, True
    write_envi(folder / "it's a cube.img", cube)
    np.save(folder / "truth.npy", truth)
    (folder / "mine.py").write_text(OWN_CODE)
    config = {
        "studies": [],
        "reference": False,
        "scenes": {NAME: {"path": "it's a cube.hdr", "truth": {"anomalies": "truth.npy"}}},
        "metrics": ["mine:peak"],
        "sweeps": {
            NAME: {"scenes": [NAME], "algorithms": ["rx", "mine:brightness"], "seeds": [0, 1]},
            "timed": {
                "scenes": [NAME],
                "algorithms": ["rx"],
                "sweep": {"center": [True, False]},
                "timed": True,
            },
            "absent": {"scenes": [NAME], "algorithms": ["rx"], "backends": ["opencl"]},
        },
        "devices": [99],
    }
    (folder / "mine.yaml").write_text(json.dumps(config))
    code, log = reproduce(folder, "--configfile", "mine.yaml")
    assert code == 0, log
    rows = pd.read_csv(folder / "results/metrics.csv")
    assert set(rows.scene) == {f"'{NAME}"}
    assert rows.status.tolist() == ["ok"] * 6 + ["skipped"]
    assert (rows.auc[:6] == 1).all()
    assert rows["own.peak"][2] == 36
    assert (rows.seconds[4:6] > 0).all()
    page = (folder / "results/report/sweeps.html").read_text("utf-8")
    assert "&lt;b&gt;cube" in page
    assert "<b>cube" not in page
    assert not re.search(r"""(src|href)=["']?(https?:)?//""", page)
    assert any(
        r"\& \$(touch x) 5\% \{it's\}" in path.read_text()
        for path in (folder / "results/tables").glob("*.tex")
    )
    assert not (folder / "x").exists()

    before = records(folder)
    assert "Nothing to be done" in reproduce(folder, "--configfile", "mine.yaml")[1]
    (folder / "mine.py").write_text(OWN_CODE.replace("** power", "** power + 1"))
    assert reproduce(folder, "--configfile", "mine.yaml", "results/metrics.csv")[0] == 0
    assert {
        name.split("-auto")[0][-26:-11]
        for name, time in records(folder).items()
        if time != before[name]
    } == {"mine-brightness"}


def test_a_failing_job_fails_the_run_after_the_others_and_the_next_run_adds(tmp_path):
    scene = ("--scene", "tiny-targets")
    code, log = reproduce(tmp_path, "results/metrics.csv", "--sweep", "window=8,11", *scene)
    assert code != 0
    assert "window must be odd" in log
    assert len(records(tmp_path)) == 1
    rows = pd.read_csv(tmp_path / "results/metrics.csv")
    assert rows.status.tolist() == ["failed", "ok"]
    assert rows.job[0] in log

    code, log = reproduce(tmp_path, "results/metrics.csv", "--sweep", "guard=3", *scene)
    assert code == 0, log
    assert pd.read_csv(tmp_path / "results/metrics.csv").job[:2].equals(rows.job)


def test_a_study_completes_without_any_real_scene(tmp_path):
    code, log = reproduce(tmp_path, "--study", "rhseg", "--backend", "numba")
    assert code == 0, log
    assert len(log.splitlines()) <= 60
    assert "generated scenes only" in (tmp_path / "results/report/index.html").read_text("utf-8")
    rows = pd.read_csv(tmp_path / "results/metrics.csv")
    assert rows[rows.scene_kind == "standin"]["squared_error@20"].isna().all()
    assert (rows[rows.scene == "mixtures"]["accuracy@200"] > 0.6).all()
    assert (tmp_path / "results/figures/rhseg-maps-mixtures.pdf").exists()


def test_snakemakes_lint_is_content(tmp_path):
    code, log = reproduce(tmp_path, "--lint")
    assert code == 0, log


def test_slurm_gets_the_users_flags_and_a_node_for_timed_jobs(tmp_path):
    pytest.importorskip("snakemake_executor_plugin_slurm")
    code, log = reproduce(
        *(tmp_path, "--profile=slurm", "--dry-run", "--scale=smoke", "--study=rhseg"),
        *("--default-resources", "slurm_extra='--mail-type=END'", "--config", "batch_size=011"),
    )
    assert code == 0, log
    jobs = re.findall(r"\nrule job:.*?batch=(\w+).*?slurm_extra=([^,\n]*)", log, re.DOTALL)
    assert set(jobs) == {("timed", "--mail-type=END --exclusive"), ("untimed", "--mail-type=END")}
    assert json.loads((tmp_path / ".snakemake/hsilab.json").read_text())["batch_size"] == 11


def test_a_dry_run_on_slurm_plans_a_methods_environment_and_gpu(tmp_path):
    pytest.importorskip("snakemake_executor_plugin_slurm")
    (tmp_path / "net.py").write_text("import a_missing_framework\ndef fit(cube): ...")
    (tmp_path / "mine.yaml").write_text(
        "studies: []\nalgorithms: {Net: {name: 'net:fit', conda: env.yaml}}\n"
        "sweeps: {mine: {scenes: tiny, algorithms: [Net, rx]}}"
    )
    code, log = reproduce(
        *(tmp_path, "--profile=slurm", "--dry-run", "--configfile=mine.yaml"),
        *("--config", "algorithms.Net.gpu=true"),
    )
    assert code == 0, log
    jobs = re.findall(r"\nrule job:\n *input: ([^\n]*).*?gpu=(\d)", log, re.DOTALL)
    assert {("environments/env-" in needs, gpus) for needs, gpus in jobs} == {
        (True, "1"),
        (False, "0"),
    }


@pytest.mark.parametrize(
    ("given", "passed"),
    [
        ("-n", "--cores=3 -n"),
        ("--cores all a.csv", "--cores=3 a.csv"),
        ("-c8", "--cores=8"),
        ("--profile mine -n", "--profile=mine -n"),
    ],
)
def test_cores_follow_the_quota_unless_they_are_given(monkeypatch, given, passed):
    monkeypatch.setattr(workflow, "usable_cores", lambda: 3)
    assert workflow.take_flags(given.split())[1] == passed.split()


def test_the_wheel_carries_the_workflow(tmp_path):
    pytest.importorskip("hatchling")
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=ROOT,
        check=True,
    )
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(site := tmp_path / "site packages")
    result = subprocess.run(
        [sys.executable, "-m", "hsilab", "reproduce", "--study", "hyca", "--dry-run"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(site)},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    assert "site packages/hsilab/_workflow/notebooks/hyca.py" in result.stdout + result.stderr
    assert (site / "hsilab/backends/admm/kernels.c").exists()
