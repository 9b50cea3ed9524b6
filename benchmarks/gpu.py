"""Warm times on a GPU, by where the cube lies, at the papers' sizes and for a flight line.

python benchmarks/gpu.py
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import calls
import cupy
import cupyx
import numpy as np

import hsilab
from hsilab.backends.selection import working_devices
from hsilab.experiments.scenes.generated import standin

WTC = standin((614, 512, 224), "int16")
SPECTRA = WTC[np.arange(12) * 50, 7]


def cases() -> dict[str, tuple[Callable[..., Any], np.ndarray]]:
    urban, line = standin((307, 307, 162), "int16"), np.tile(WTC, (16, 2, 1))
    return {
        "rx": (hsilab.rx, WTC),
        "pca, n = 12": (partial(hsilab.pca, n=12), WTC),
        "uls, n = 12": (partial(hsilab.uls, spectra=SPECTRA), WTC),
        "isra, n = 12": (partial(hsilab.isra, spectra=SPECTRA), WTC),
        "detect": (hsilab.detect, WTC),
        "hyca_encode": (hsilab.hyca_encode, WTC),
        "chain 1": (partial(hsilab.chain, n=26), WTC),
        "chain 2": (
            partial(hsilab.chain, n=26, count="hysime", reduce="spca", estimate="isra"),
            WTC,
        ),
        "local_rx": (hsilab.local_rx, WTC),
        "unmix, n = 6": (partial(hsilab.unmix, n=6), WTC),
        "unmix, n = 30": (partial(hsilab.unmix, n=30), WTC),
        "plsa, Urban": (partial(hsilab.plsa, n=4), urban),
        "deplsa, Urban": (partial(hsilab.deplsa, n=4), urban),
        "rhseg, 420x420x220": (hsilab.rhseg, standin((420, 420, 220), "int16")),
        "rx, flight line": (hsilab.rx, line),
        "detect, flight line": (hsilab.detect, line),
    }


def main() -> None:
    print(f"{'ms':22}{'ordinary':>10}{'pinned':>10}{'on GPU':>10}{'opencl':>10}")
    for name, (function, cube) in cases().items():
        inputs = [(cube, "cupy"), None, (cupy.asarray(cube), "cupy"), None]
        if cube.nbytes < 2**30:
            inputs[1] = cupyx.empty_pinned(cube.shape, cube.dtype), "cupy"
            inputs[1][0][:] = cube
        if working_devices("opencl"):
            inputs[3] = cube, "opencl"
        times = (i and calls.seconds(partial(function, i[0], backend=i[1])) for i in inputs)
        print(f"{name:22}", *(f"{1e3 * t:9.2f}" if t else 9 * " " for t in times), flush=True)


if __name__ == "__main__":
    main()
