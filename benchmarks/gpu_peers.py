"""hsilab beside its fastest GPU peer at 614x512x224, by where the cube lies.

python benchmarks/gpu_peers.py [FUNCTION ...]

Each cell gives hsilab's milliseconds, and how many times as long the fastest peer that agrees
takes. A star marks a case in which no peer agrees. `hsilab reproduce --scale paper --study peers`
has these cases and more, and takes several times as long.
"""

import sys
from functools import partial
from typing import Any

import calls

import hsilab
from hsilab.experiments import peers
from hsilab.experiments.measuring import inputs
from hsilab.experiments.scenes.generated import standin

CUBE = standin((614, 512, 224), "int16")
SPECTRA = hsilab.osp(CUBE, 12, backend="cupy").spectra
CASES: dict[str, dict[str, Any]] = {
    **{name: {} for name in ("rx", "vd", "hysime")},
    **{name: {"n": 12} for name in ("pca", "spca", "mnf", "nfindr", "osp", "vca", "chain")},
    **{name: {"spectra": SPECTRA} for name in ("uls", "nnls", "fcls", "isra")},
    **{name: {"spectra": SPECTRA[:4]} for name in ("sam", "matched_filter", "ace")},
    "plsa": {"n": 4, "iterations": 100},
    "deplsa": {"n": 4, "deep_iterations": 10, "iterations": 100},
    "local_rx": {"window": 23},
}


def cell(name: str, kind: str) -> str:
    placed, params = inputs.placed(CUBE, kind, 0), CASES[name]
    call = partial(getattr(hsilab, name), placed, **params, backend="cupy")
    seconds = calls.seconds(call)
    task = peers.Task(hsilab.Cube(CUBE), inputs.on_host(call()), kind=kind)
    peer = peers.compare(name, task, params, on_gpu=True, budget=0.05)
    if "peer" not in peer:
        return str(peer["peer_reason"])
    star = "" if peer["peer_agrees"] else "*"
    return f"{1e3 * seconds:.3g} ({peer['peer_seconds'] / seconds:.2g}{star})"


if __name__ == "__main__":
    print("function", *inputs.KINDS, sep=" | ")
    for name in sys.argv[1:] or CASES:
        print(name, *(cell(name, kind) for kind in inputs.KINDS), sep=" | ", flush=True)
