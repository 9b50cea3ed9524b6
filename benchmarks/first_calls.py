"""Each function's first call ever, its first in a later process, and whole commands.

python benchmarks/first_calls.py [BACKEND [FUNCTION ...]]
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import calls
import numpy as np

CACHES = ("NUMBA_CACHE_DIR", "CUPY_CACHE_DIR", "CUDA_CACHE_PATH", "POCL_CACHE_DIR")
COMMANDS = {"detect": ["detect"], "unmix": ["unmix", "-n", "6"], "rhseg": ["segment"]}


def one(name: str, backend: str, path: str) -> None:
    """The first call's time includes importing what it needs."""
    start = time.perf_counter()
    call = partial(calls.call(name, np.load(path)), backend=backend)
    call()
    first = time.perf_counter() - start
    print(first, calls.seconds(call))


def main(backend: str = "numba", *names: str) -> None:
    from hsilab.experiments.scenes.generated import standin

    for name in names or calls.NAMES:
        with tempfile.TemporaryDirectory() as folder:
            np.save(path := Path(folder, "cube.npy"), standin((80, 100, 175), "int16"))
            run = partial(subprocess.check_output, env=os.environ | dict.fromkeys(CACHES, folder))
            (ever, _), (later, warm) = (
                map(float, run([sys.executable, __file__, "--one", name, backend, path]).split())
                for _ in range(2)
            )
            line = f"{name:12} ever {ever:.1f} s, later {later - warm:.2f} s above warm"
            if name in COMMANDS:
                options = [path, "-o", Path(folder, "out"), "--overwrite", "--backend", backend]
                command = partial(run, [sys.executable, "-m", "hsilab", *COMMANDS[name], *options])
                line += f", command {calls.seconds(command):.2f} s"
            print(line, flush=True)


if __name__ == "__main__":
    one(*sys.argv[2:]) if sys.argv[1:2] == ["--one"] else main(*sys.argv[1:])
