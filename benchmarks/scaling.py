"""How time follows the threads, and how segmentation's time and memory follow the pixels.

python benchmarks/scaling.py threads|pixels
"""

import sys
import tracemalloc
from functools import partial

import calls
import numba

from hsilab.experiments.scenes.generated import standin

SIDES = {"rx": 600, "local_rx": 90, "nnls": 600, "fcls": 600, "isra": 600, "plsa": 300}
SIDES |= {"deplsa": 150, "hyca_decode": 300}


def threads() -> None:
    most, cube = numba.get_num_threads(), standin((600, 600, 189), "int16")
    for name, side in SIDES.items():
        call, times = calls.call(name, cube[:side, :side].copy(), n=16), []
        for count in (1, most):
            numba.set_num_threads(count)
            times.append(calls.seconds(partial(call, backend="numba"), 0.3))
        print(f"{name}: {times[0]:.3f} s, and {times[0] / times[1]:.1f}x on {most} threads")


def pixels() -> None:
    for side, bands in ((133, 220), (200, 100), (316, 30), (420, 220)):
        cubes = [standin((size, size, bands), "int16") for size in (side, round(side * 10**0.5))]
        for name in ("rhseg", "hseg"):
            times, peaks = [], []
            for cube in cubes:
                call = partial(calls.call(name, cube), backend="numba")
                times.append(calls.seconds(call, 2))
                tracemalloc.start()
                call()
                peaks.append(tracemalloc.get_traced_memory()[1])
                tracemalloc.stop()
            growth = f"{times[1] / times[0]:.1f}x the time, {peaks[1] / peaks[0]:.1f}x the memory"
            print(f"{name} from {side}x{side}x{bands}: {growth}")


if __name__ == "__main__":
    {"threads": threads, "pixels": pixels}[sys.argv[1]]()
