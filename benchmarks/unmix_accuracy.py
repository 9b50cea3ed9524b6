"""The accuracy of `unmix` beside the baselines, its count of materials, and its time.

python benchmarks/unmix_accuracy.py DATA accuracy|baselines|count|left-out|purity|time [SEEDS]

DATA is a folder with the files of Samson, Jasper, Moffett, the Urban and Cuprite crops, HYDICE
urban, Salinas-A and the USGS library. Times are taken on the fastest backend at hand.
"""

import itertools
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
from scipy.io import loadmat

import hsilab
from hsilab import metrics
from hsilab.algorithms import archetypes, material_count
from hsilab.experiments.scenes import generated
from hsilab.typing import Array

Scene = tuple[Array, Array, Array | None]
"""A cube, its true spectra, and its true abundances if they follow the peak convention."""

VARIED = {"variability": 0.05, "illumination": 0.3}
FAMILIES: dict[str, dict[str, float]] = {
    "pure pixels": {},
    "purity 0.8": {"purity": 0.8},
    "purity 0.8, n = 6": {"purity": 0.8, "n": 6},
    "purity 0.8, n = 10": {"purity": 0.8, "n": 10},
    "purity 0.6": {"purity": 0.6},
    "purity 0.8, 20 dB": {"purity": 0.8, "snr": 20},
    "purity 0.8, 50 dB": {"purity": 0.8, "snr": 50},
    "purity 0.8, coloured noise": {"purity": 0.8, "noise_correlation": 0.8, "noise_spread": 0.5},
    "purity 0.8, lighting": {"purity": 0.8, "illumination": 0.3},
    "purity 0.8, lighting, variability": {"purity": 0.8, **VARIED},
    "mostly pure, lighting, variability": {"concentration": 0.3, **VARIED},
    "one of 5 in 1% of pixels": {"n": 5, "rarity": 0.99},
}
# HYDICE urban is a part of the Urban scene. It has these bands too, which Urban's truth lacks. They
# were found by aligning its pixels with the truth's mixtures at the same places.
EXTRA_HYDICE_BANDS = [57, 83, 96, 97, 122, 123, 139, 140, 153, 171, 172, 173, 174]
BASELINES = {
    "vca": hsilab.vca,
    "nfindr": hsilab.nfindr,
    "minvol": partial(hsilab.minvol, tau="noise"),
    "sparse_nmf": hsilab.sparse_nmf,
    "edaa": hsilab.edaa,
}


def real_scenes(data: Path) -> dict[str, Scene]:
    def read(name: str, variable: str) -> Array:
        return np.asarray(loadmat(data / f"{name}.mat")[variable])

    def labelled(name: str, variable: str, truth: str) -> Scene:
        return read(name, variable).T[None], read(truth, "M").T, read(truth, "A").T[None]

    bands = read("Cuprite_GT_nEnd12", "slctBnds")[0] - 1
    minerals, urban = read("Cuprite_GT_nEnd12", "M")[bands].T, read("end4_groundTruth", "M").T
    hydice = np.delete(read("HYDICE-urban", "data"), EXTRA_HYDICE_BANDS, axis=2)
    fields = read("SalinasA_corrected", "salinasA_corrected")
    labels = read("SalinasA_gt", "salinasA_gt")
    crops = np.array([fields[labels == label].mean(axis=0) for label in np.unique(labels)[1:]])
    return {
        "Samson": labelled("samson_1", "V", "Samson_GT"),
        "Jasper": labelled("jasperRidge2_R198", "Y", "Jasper_GT"),
        "Moffett": (read("moffett", "Y").T[None], read("moffett", "GT"), None),
        "Urban crop": (read("subimage_Urban_R162", "im"), urban, None),
        "Cuprite crop": (read("Rcuprite50x90x188", "Rcuprite50x90x188"), minerals, None),
        "HYDICE urban": (hydice, urban, None),
        "Salinas-A": (fields, crops, None),
    }


def mixture(data: Path, family: dict[str, float], seed: int) -> Scene:
    # The settings of `unmix` were chosen on seeds below 300.
    settings, seed = {"snr": 30, **family}, 300 + seed
    noise = {key: settings.pop(key) for key in list(settings) if key.startswith(("snr", "noise"))}
    cube, truth = generated.dirichlet(data / "USGS_1995_Library.mat", seed=seed, **settings)
    return generated.add_noise(cube, seed=seed, **noise), truth.spectra, None


def all_scenes(data: Path, seeds: int) -> Iterator[tuple[str, list[Scene]]]:
    for name, scene in real_scenes(data).items():
        yield name, [scene] * seeds
    for name, family in FAMILIES.items():
        yield name, [mixture(data, family, seed) for seed in range(seeds)]


def errors(method: Callable, scenes: list[Scene]) -> Array:
    """Return the mean SAD and RMSE over the scenes, each with its own seed."""
    rows = []
    for seed, (cube, spectra, shares) in enumerate(scenes):
        found, rmse = method(cube, len(spectra), seed=seed), np.nan
        if shares is not None and method is hsilab.unmix:
            converted = metrics.peak_abundances(found.abundances, found.spectra)
            rmse = metrics.rmse(converted[..., metrics.match(found.spectra, spectra)[0]], shares)
        rows.append([metrics.sad(found.spectra, spectra), rmse])
    return np.mean(rows, axis=0)


def accuracy(data: Path, seeds: int) -> None:
    print("scene | SAD | RMSE")
    for name, scenes in all_scenes(data, seeds):
        print(name, *(f"{error:.4f}" for error in errors(hsilab.unmix, scenes)), sep=" | ")


def baselines(data: Path, seeds: int) -> None:
    print("SAD", "unmix", *BASELINES, sep=" | ")
    for name, scenes in all_scenes(data, seeds):
        found = (errors(method, scenes)[0] for method in (hsilab.unmix, *BASELINES.values()))
        print(name, *(f"{sad:.4f}" for sad in found), sep=" | ", flush=True)


def purity(data: Path, seeds: int) -> None:
    print("n | purity | unmix | minvol | vca | nfindr")
    methods = (hsilab.unmix, BASELINES["minvol"], hsilab.vca, hsilab.nfindr)
    for n, most in itertools.product((4, 6, 10), (0.6, 0.7, 0.8, 0.9, 1)):
        scenes = [mixture(data, {"n": n, "purity": most}, seed) for seed in range(seeds)]
        found = (f"{errors(method, scenes)[0]:.4f}" for method in methods)
        print(n, most, *found, sep=" | ", flush=True)


def count(data: Path, seeds: int) -> None:
    print("scene | materials | counted")
    for name, scenes in all_scenes(data, seeds):
        counts = [
            hsilab.unmix(scene[0]).count for scene in scenes[: seeds if name in FAMILIES else 1]
        ]
        print(name, len(scenes[0][1]), counts, sep=" | ")


def left_out(data: Path, seeds: int) -> None:
    """Score each real scene with the settings that do best on the other real scenes."""
    scenes = real_scenes(data)
    grid = {"_LEVEL": (0.5, 1, 2), "_MISFIT_POWER": (1, 1.5, 2), "_WINDOW": (0.25, 0.5, 1)}
    trials = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    table = np.empty((len(trials), len(scenes), 2))
    for row, settings in zip(table, trials, strict=True):
        with mock.patch.multiple(archetypes, **settings):
            row[:] = [errors(hsilab.unmix, [scene] * seeds) for scene in scenes.values()]
    thresholds = list(itertools.product((0.005, 0.01, 0.015, 0.02, 0.03), (2, 3, 4, 100)))
    counts = np.empty((len(thresholds), len(scenes)), int)
    for row, (faintest, cliff) in zip(counts, thresholds, strict=True):
        with mock.patch.multiple(material_count, _FAINTEST=faintest, _CLIFF=cliff):
            row[:] = [hsilab.unmix(cube).count for cube, _, _ in scenes.values()]
    misses = np.abs(counts - [len(spectra) for _, spectra, _ in scenes.values()]).clip(0, 2)
    print("left out | SAD | RMSE | settings | count | thresholds")
    for k, name in enumerate(scenes):
        best = np.log(np.delete(table[..., 0], k, axis=1)).sum(axis=1).argmin()
        closest = np.delete(misses, k, axis=1).sum(axis=1).argmin()
        scores = (f"{error:.4f}" for error in table[best, k])
        print(name, *scores, trials[best], counts[closest, k], thresholds[closest], sep=" | ")


def timing(data: Path, _: int) -> None:
    jasper = np.ascontiguousarray(real_scenes(data)["Jasper"][0].reshape(100, 100, -1))
    large = generated.standin((614, 512, 224), "int16")
    print("scene | n | seconds | CPU seconds")
    for name, cube, sizes in (("Jasper", jasper, (5, 30)), ("614x512x224", large, (6, 30))):
        for n in sizes:
            times = []
            for _ in range(3):  # The first call may compile.
                start = np.array([time.perf_counter(), time.process_time()])
                hsilab.unmix(cube, n)
                times.append([time.perf_counter(), time.process_time()] - start)
            print(name, n, *np.min(times, axis=0).round(3), sep=" | ", flush=True)


if __name__ == "__main__":
    tasks = {"accuracy": accuracy, "baselines": baselines, "count": count, "left-out": left_out}
    seeds = int(sys.argv[3]) if len(sys.argv) > 3 else 10
    (tasks | {"purity": purity, "time": timing})[sys.argv[2]](Path(sys.argv[1]), seeds)
