"""The accuracy of `detect` beside that of `rx`: the figures in docs/detection.md.

python benchmarks/detect_accuracy.py FOLDER [real|left-out|sub-pixel|objects|areas|muufl]

FOLDER holds the scenes under data/, and Sandiego.mat under samples/. Each cell is the AUC, and
then the share of the anomalous pixels that is found at 1% false alarms.
"""

import itertools
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import ndimage

import hsilab
from hsilab.algorithms.blocks import prepared
from hsilab.algorithms.detect import Settings, scores
from hsilab.experiments.scenes.generated import add_noise, mixtures
from hsilab.io.reading import read_array
from hsilab.metrics import auc, detection_rate

Scene = tuple[np.ndarray, np.ndarray]
"""A cube, and a map of its anomalies."""

REAL = ["HYDICE-urban", "abu-airport-1", "abu-airport-4", "abu-beach-2", "abu-urban-1"]
REAL += ["abu-urban-3"]
BACKGROUNDS = {
    "Jasper": "jasperRidge2_R198.mat",
    "Indian Pines": "Indian_pines_corrected.npy",
    "Cuprite crop": "Rcuprite50x90x188.mat",
}
TEST_BACKGROUNDS = {
    "Samson": "samson_1.mat",
    "Salinas-A": "SalinasA_corrected.mat",
    "Moffett": "moffett.mat",
    "Urban crop": "subimage_Urban_R162.mat",
}
"""No constant was chosen on these. docs/detection.md says how often they were looked at."""
CANDIDATES = [
    Settings(*reaches, (weight, 2, 1, 1.5, 1), (1 - weight, -4, 0, offset, -2))
    for *reaches, weight, offset in itertools.product(
        (2, 3, 4), (3, 4, 5), (7, 10), (0.6, 0.8, 1.2), (-1, -2, -3)
    )
]
SEEDS = range(300, 310)
"""None of these was used in designing the detector."""
OBJECTS = {
    "6 of 3 pixels": (6, 3, 0),
    "25 of 4 pixels": (25, 4, 0),
    "3 of 8 pixels": (3, 8, 0),
    "1 of 14 pixels": (1, 14, 0),
    "5 of 4 pixels, stripes": (5, 4, 0.3),
}
"""The number and length of the objects in a scene, and the strength of its stripes."""


def figures(found: np.ndarray, anomalies: np.ndarray) -> tuple[float, float]:
    return auc(found, anomalies), detection_rate(found, anomalies, 0.01)


def compare(name: str, scenes: list[Scene]) -> None:
    """Print both detectors' mean figures over some scenes."""
    means = [
        np.mean([figures(detector(cube), anomalies) for cube, anomalies in scenes], axis=0)
        for detector in (hsilab.detect, hsilab.rx)
    ]
    print(f"| {name} |", *(f"{area:.4f}, {rate:.0%} |" for area, rate in means))


def read(path: Path, cube: str = "data", truth: str = "map") -> Scene:
    return read_array(path, cube), read_array(path, truth) > 0


def real_scenes(folder: Path) -> dict[str, Scene]:
    scenes = {name: read(folder / f"data/{name}.mat") for name in REAL}
    return scenes | {"San Diego": read(folder / "samples/Sandiego.mat", "hsi", "hsi_gt")}


def real(folder: Path) -> None:
    scenes = real_scenes(folder)
    for name, scene in scenes.items():
        compare(name, [scene])
    compare("mean of the first six", [scenes[name] for name in REAL])
    compare("mean", list(scenes.values()))


def left_out(folder: Path) -> None:
    """Score each scene with the candidate that has the best mean AUC on the other six."""
    scenes = real_scenes(folder)
    table = np.empty((len(scenes), len(CANDIDATES), 2))
    for row, (cube, anomalies) in zip(table, scenes.values(), strict=True):
        with prepared(cube, hsilab.detect, "numba", 0) as pixels:
            row[:] = [figures(pixels.image(scores(pixels, each)), anomalies) for each in CANDIDATES]
    chosen = (table.sum(axis=0) - table)[..., 0].argmax(axis=1)
    found = table[np.arange(len(scenes)), chosen]
    for name, index, (area, rate) in zip(scenes, chosen, found, strict=True):
        print(f"| {name} | {area:.4f}, {rate:.0%} | {CANDIDATES[index]} |")
    print("| mean of the first six | {:.4f}, {:.0%} |".format(*found[: len(REAL)].mean(axis=0)))
    print("| mean | {:.4f}, {:.0%} |".format(*found.mean(axis=0)))
    print("The candidates' mean AUC, least and median:", np.quantile(table.mean(0)[:, 0], [0, 0.5]))


def implanted(cube: np.ndarray, library: np.ndarray, share: float) -> Iterator[Scene]:
    """Cover a `share` of 25 pixels, each with a library spectrum as bright as the scene's mean.

    The spectra are stretched over the bands, since not all backgrounds come with wavelengths.
    """
    for seed in SEEDS:
        rng, pixels = np.random.default_rng(seed), cube.reshape(-1, cube.shape[2]).astype(float)
        channels = np.linspace(0, library.shape[1] - 1, cube.shape[2]).round().astype(int)
        spectra = library[rng.choice(len(library), 25)][:, channels]
        spectra *= pixels.mean() / spectra.mean(axis=1, keepdims=True)
        places = rng.choice(len(pixels), 25, replace=False)
        pixels[places] += share * (spectra - pixels[places])
        yield (
            pixels.reshape(cube.shape),
            np.isin(range(len(pixels)), places).reshape(cube.shape[:2]),
        )


def with_objects(
    cube: np.ndarray, library: np.ndarray, count: int, length: int, stripes: float
) -> Iterator[Scene]:
    """Mix 30% of two foreign materials into blurred rectangles, which lie at any angle.

    Only the four leading components are mixed, since a target has as much noise as the ground.
    Stripes offset one band of one column in 50, by `stripes` of the band's standard deviation.
    """
    (rows, cols, bands), mean = cube.shape, cube.mean(axis=(0, 1))
    axes = np.linalg.eigh(np.cov(cube.reshape(-1, bands).T))[1][:, -4:]
    ground, (y, x) = mean + (cube - mean) @ axes @ axes.T, np.mgrid[:rows, :cols]
    channels = np.linspace(0, library.shape[1] - 1, bands).round().astype(int)
    for seed in SEEDS:
        rng, scene = np.random.default_rng(seed), cube.astype(float)
        spectra, anomalies = library[rng.choice(len(library), 2)][:, channels], y < 0
        spectra *= rng.uniform(0.7, 1.6, (2, 1)) / spectra.mean(axis=1, keepdims=True)
        spectra *= ndimage.gaussian_filter1d(mean, 1)
        for index in range(count):
            row, col = rng.uniform(length / 2, np.array([rows, cols]) - length / 2)
            turned = (y - row + 1j * (x - col)) * np.exp(1j * rng.uniform(0, np.pi)) / (length / 2)
            inside = (abs(turned.real) <= 1) & (abs(turned.imag) <= rng.uniform(0.5, 1))
            shares = ndimage.gaussian_filter(0.3 * inside, 0.5)
            near = shares > 0
            scene[near] += shares[near, None] * (spectra[index % 2] - ground[near])
            anomalies |= inside
        offsets = rng.normal(size=(cols, bands)) * (rng.random((cols, bands)) < 0.02)
        yield scene + stripes * cube.std(axis=(0, 1)) * offsets, anomalies


def usgs(folder: Path) -> np.ndarray:
    library = read_array(folder / "data/USGS_1995_Library.mat", "datalib")[:, 3:].T
    return library[(library > -1).all(axis=1)]


def backgrounds(folder: Path, files: dict[str, str]) -> dict[str, np.ndarray]:
    return {name: np.asarray(hsilab.read(folder / "data" / file)) for name, file in files.items()}


def sub_pixel(folder: Path) -> None:
    for snr in (15, 20, 30, 40):
        made = [(*mixtures(64, 64, 100, targets=12, seed=seed), seed) for seed in range(300, 350)]
        scenes = [(add_noise(cube, snr, seed), truth.anomalies) for cube, truth, seed in made]
        compare(f"generated, {snr} dB", scenes)
    for name, cube in backgrounds(folder, BACKGROUNDS | TEST_BACKGROUNDS).items():
        for share in (0.02, 0.05, 0.15):
            compare(f"{name}, {share:.0%}", list(implanted(cube, usgs(folder), share)))


def objects(folder: Path) -> None:
    cubes = backgrounds(folder, TEST_BACKGROUNDS).values()
    for name, kind in OBJECTS.items():
        compare(name, [each for cube in cubes for each in with_objects(cube, usgs(folder), *kind)])


def areas(folder: Path) -> None:
    """Shift a square of white noise, so that only its spectra tell it from the rest."""
    for side in (4, 8, 14, 20):
        square = np.zeros((100, 100), bool)
        square[30 : 30 + side, 50 : 50 + side] = True
        noises = (np.random.default_rng(seed).normal(10, 1, (100, 100, 100)) for seed in SEEDS)
        compare(f"{side}×{side}", [(noise + 3 * square[..., None], square) for noise in noises])


def muufl(folder: Path) -> None:
    path = folder / "data/an_hsi_img_for_tgt_det_demo.mat"
    compare("MUUFL", [read(path, "hsi_sub", "gtImg_sub")])


if __name__ == "__main__":
    parts = {"real": real, "left-out": left_out, "sub-pixel": sub_pixel, "objects": objects}
    parts |= {"areas": areas, "muufl": muufl}
    for part in sys.argv[2:] or parts:
        print(f"\n{part}")
        parts[part](Path(sys.argv[1]))
