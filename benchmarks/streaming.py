"""Time and peak private memory on an ENVI cube larger than the memory budget, in each interleave.

python benchmarks/streaming.py FOLDER [GIGABYTES]
"""

import subprocess
import sys
import time
from pathlib import Path

import calls
import numpy as np
import psutil

import hsilab
from hsilab.experiments.scenes.generated import standin
from hsilab.io.raw import INTERLEAVES

CALLS = {
    "rx": hsilab.rx,
    "detect": hsilab.detect,
    "chain-1": lambda cube: hsilab.chain(cube, 26),
    "chain-2": lambda cube: hsilab.chain(cube, 26, "hysime", "spca", "nfindr", "isra"),
}
TILE = (250, 1024, 224)


def write(path: Path, tile: np.ndarray, copies: int, interleave: str) -> None:
    stored = np.ascontiguousarray(tile.transpose(INTERLEAVES[interleave]))
    with path.open("wb") as file:
        for part in stored if interleave == "bsq" else [stored]:
            for _ in range(copies):
                file.write(part.data)
    sizes = f"lines = {copies * TILE[0]}\nsamples = {TILE[1]}\nbands = {TILE[2]}"
    path.with_suffix(".hdr").write_text(f"ENVI\n{sizes}\ndata type = 2\ninterleave = {interleave}")


def microseconds_per_pixel(name: str, cube: hsilab.Cube) -> float:
    return 1e6 * calls.seconds(lambda: CALLS[name](cube), 1) / (cube.shape[0] * cube.shape[1])


def streamed(name: str, path: Path) -> tuple[float, int]:
    """Run in a process of its own, and watch its memory, less what is mapped from files."""
    child = psutil.Popen([sys.executable, __file__, "--one", name, path], stdout=subprocess.PIPE)
    peak = 0
    while child.poll() is None:
        usage = child.memory_info()
        peak = max(peak, usage.rss - usage.shared)
        time.sleep(0.02)
    return float(child.stdout.read()), peak


def main(folder: str, gigabytes: str = "8") -> None:
    tile, path = standin(TILE, "int16"), Path(folder, "large.img")
    in_memory = {name: microseconds_per_pixel(name, hsilab.Cube(tile)) for name in CALLS}
    for interleave in INTERLEAVES:
        write(path, tile, round(float(gigabytes) * 1e9 / tile.nbytes), interleave)
        for name in CALLS:
            each, peak = streamed(name, path)
            ratio = each / in_memory[name]
            print(f"{interleave} {name}: {each:.2f} µs a pixel, {ratio:.2f}x, {peak / 1e9:.2f} GB")
    path.unlink()


if __name__ == "__main__":
    if sys.argv[1] == "--one":
        print(microseconds_per_pixel(sys.argv[2], hsilab.read(sys.argv[3])))
    else:
        main(*sys.argv[1:])
