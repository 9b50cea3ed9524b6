"""Time each unmixing baseline beside its peers, on random mixtures of Jasper's and Urban's size.

Run as `python benchmarks/baselines.py [BACKEND [NAME ...]]`, where the names choose among the
baselines. To keep it short, the slower cases take a part of their steps, or a smaller library.
"""

import sys
from functools import partial
from statistics import median
from typing import Any

import numpy as np

import hsilab
from hsilab.backends import open_backend
from hsilab.experiments import peers
from hsilab.experiments.measuring import stopwatch
from hsilab.experiments.scenes.generated import add_noise, dirichlet, smooth_spectra

SIZES = {"Jasper": (100, 198, 4), "Urban": (307, 162, 6)}
"""Each scene's side, bands and materials."""
SECONDS = 0.05


def cases(scene: str, on_gpu: bool) -> list[tuple[str, dict[str, int | str]]]:
    """Return the calls to time. For `sunsal`, n is the size of the library."""
    starts, rounds, updates, spectra = {
        ("Jasper", True): (50, 100, 1000, 498),
        ("Urban", True): (50, 25, 500, 100),
        ("Jasper", False): (24, 25, 1000, 498),
        ("Urban", False): (8, 5, 100, 30),
    }[scene, on_gpu]
    return [
        ("edaa", {"starts": starts, "iterations": rounds}),
        ("sparse_nmf", {"iterations": updates}),
        ("minvol", {"tau": "noise"}),
        ("minvol", {"tau": 1}),
        ("sunsal", {"n": spectra}),
    ]


def race(name: str, cube: hsilab.Cube, params: dict[str, Any], backend: str, on_gpu: bool) -> str:
    call = partial(getattr(hsilab, name), cube, **params, backend=backend)
    task = peers.Task(cube, call())
    seconds = median(stopwatch.repeat(call, SECONDS))
    row = peers.compare(name, task, params, on_gpu, SECONDS)
    if "peer" not in row:
        return f"{seconds:.3g} s; {row['peer_reason']}"
    return (
        f"{seconds:.3g} s; {row['peer']} {row['peer_seconds']:.3g} s, "
        f"{row['peer_seconds'] / seconds:.1f} times as long, "
        f"{'agrees' if row['peer_agrees'] else 'DIFFERS'} ({row['peer_difference']:.2g}); "
        f"{row['peer_others'] or 'no other peer'}"
    )


def main(backend: str = "numba", *names: str) -> None:
    on_gpu = open_backend(backend, 0).is_gpu
    for scene, (side, bands, n) in SIZES.items():
        clean, truth = dirichlet(rows=side, cols=side, bands=bands, n=n, purity=0.9)
        cube = hsilab.Cube(add_noise(clean, 30))
        for name, options in cases(scene, on_gpu):
            if names and name not in names:
                continue
            params: dict[str, Any] = {"n": n, **options}
            if name == "sunsal":
                others = smooth_spectra(params["n"] - n, bands, np.random.default_rng(1))
                params = {"spectra": np.vstack([truth.spectra, others])}
            found = race(name, cube, params, backend, on_gpu)
            print(f"{scene}'s size, {name} {options}: {found}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
