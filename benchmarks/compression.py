"""`compress` beside other codecs: sizes, what its default does to results, speed and memory.

python benchmarks/compression.py sizes|accuracy DATA
python benchmarks/compression.py speed [PSNR ...]
python benchmarks/compression.py memory FOLDER [GIGABYTES]

DATA is a folder with the scenes' files. `sizes` and `speed` need `pip install imagecodecs`.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import psutil
import streaming
from scipy.io import loadmat
from scipy.optimize import brentq

import hsilab
from hsilab import metrics
from hsilab.experiments.scenes.generated import standin
from hsilab.typing import Array

ANOMALY = ["HYDICE-urban", "abu-airport-1", "abu-airport-4", "abu-beach-2", "abu-urban-1"]
ANOMALY += ["abu-urban-3"]
UNMIXING = {"samson_1": "Samson_GT", "jasperRidge2_R198": "Jasper_GT", "moffett": "moffett"}
OTHERS = ["Indian_pines_corrected", "SalinasA_corrected", "Rcuprite50x90x188"]
OTHERS += ["subimage_Urban_R162", "an_hsi_img_for_tgt_det_demo"]
SCRATCH = tempfile.TemporaryDirectory()
FILE = Path(SCRATCH.name, "cube.hsz")
THREADS = len(os.sched_getaffinity(0))


def scene(data: str, name: str) -> Array:
    return np.ascontiguousarray(hsilab.read(next(Path(data).glob(f"{name}.[mn]*"))))


def components(cube: Array) -> tuple[Array, Array, Array, Array]:
    """Return the centred pixels, their mean, and the variances and axes from the largest."""
    pixels = cube.reshape(-1, cube.shape[2]).astype(np.float32 if cube.size > 1e7 else float)
    mean = pixels.mean(axis=0, dtype=float).astype(pixels.dtype)
    pixels -= mean
    variances, axes = np.linalg.eigh((pixels.T @ pixels).astype(float) / len(pixels))
    return pixels, mean, variances[::-1], axes[:, ::-1].astype(pixels.dtype)


def as_jpeg2000(planes: Array, error: float, level: float = 0) -> tuple[bytes, float]:
    """Code all planes in one stream, so that they share one slope. Return it and its unit."""
    import imagecodecs

    unit = np.sqrt(error) / 4
    whole = np.rint(planes / planes.dtype.type(unit)).astype(np.int32)
    bits = max(17, int(np.abs(whole).max()).bit_length() + 1)
    level += 10 * np.log10((2**bits - 1) ** 2 / 16)
    options = {"codecformat": "j2k", "planar": True, "reversible": False, "mct": False}
    options |= {"bitspersample": bits, "numthreads": THREADS}
    return imagecodecs.jpeg2k_encode(whole, level=level, **options), unit


def from_jpeg2000(stream: bytes, unit: float) -> Array:
    import imagecodecs

    whole = imagecodecs.jpeg2k_decode(stream, planar=True, numthreads=THREADS)
    return whole.astype(np.float32) * np.float32(unit)


def jpeg2000_bytes(planes: Array, error: float) -> int:
    level = 0.0
    for _ in range(4):
        stream, unit = as_jpeg2000(planes, error, level)
        found = np.square(from_jpeg2000(stream, unit).reshape(planes.shape) - planes).mean()
        level += (miss := 10 * np.log10(found / error))
        if abs(miss) < 0.02:
            break
    return len(stream)


def jpegls_bytes(planes: Array, error: float) -> int:
    import imagecodecs

    def excess(step: float) -> float:
        return np.square(np.rint(planes / step) * step - planes).mean() - error

    whole = np.rint(planes / brentq(excess, np.sqrt(error), 1e4 * np.sqrt(error), rtol=1e-4))
    shifted = ((one - one.min()).astype("u1" if np.ptp(one) < 256 else "u2") for one in whole)
    return sum(len(imagecodecs.jpegls_encode(one)) for one in shifted)


def choices(variances: Array, error: float) -> dict[int, float]:
    """Return numbers of components to try, and the mean squared error that each leaves to spend."""
    dropped = np.append(variances[::-1].cumsum()[::-1], 0)
    fewest = int(np.argmax(dropped < 0.97 * error * len(variances)))
    counts = {min(len(variances), int(fewest * more) + 1) for more in (1.1, 1.4, 1.9, 2.8)}
    return {n: (error * len(variances) - dropped[n]) / n for n in sorted(counts)}


def zstd_bytes(cube: Array) -> int:
    """Return the best of three layouts, with and without shuffled bytes."""
    import imagecodecs

    layouts = [cube.transpose(axes).ravel() for axes in ((0, 1, 2), (0, 2, 1), (2, 0, 1))]
    layouts += [one.view(np.uint8).reshape(-1, cube.itemsize).T for one in layouts]
    return min(len(imagecodecs.zstd_encode(one.tobytes(), 19)) for one in layouts)


def sizes(data: str) -> None:
    """Each peer has its best number of components, and stores its basis at 2 bytes a value."""
    print(
        "scene | at 45, 52, 60 dB: ratio, JPEG-LS / ours, JPEG 2000 / ours | lossless, zstd / ours"
    )
    for name in [*ANOMALY, *UNMIXING, *OTHERS]:
        cube = scene(data, name)
        pixels, _, variances, axes = components(cube)
        planes, cells = (pixels @ axes).T.reshape(-1, *cube.shape[:2]), []
        for psnr in (45, 52, 60):
            ours = hsilab.compress(cube, FILE, psnr, overwrite=True).bytes
            tried = choices(variances, (float(cube.max()) / 10 ** (psnr / 20)) ** 2).items()
            peers = [
                min(size(planes[:n], error) + 2 * cube.shape[2] * (n + 1) for n, error in tried)
                for size in (jpegls_bytes, jpeg2000_bytes)
            ]
            cells.append(
                f"{2 * cube.size / ours:.0f}, {peers[0] / ours:.2f}, {peers[1] / ours:.2f}"
            )
        exact = hsilab.compress(cube, FILE, max_error=0, overwrite=True)
        assert np.array_equal(hsilab.read(FILE), cube)
        cells.append(f"{exact.ratio:.2f}, {zstd_bytes(cube) / exact.bytes:.2f}")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def accuracy(data: str, seeds: str = "20") -> None:
    for name in [*ANOMALY, *UNMIXING]:
        cube = scene(data, name)
        reached = hsilab.compress(cube, FILE, overwrite=True)
        both = cube, hsilab.read(FILE)
        if name in ANOMALY:
            truth = loadmat(f"{data}/{name}.mat")["map"]
            before, after = (metrics.auc(hsilab.detect(one), truth) for one in both)
            result = f"AUC {before:.4f} to {after:.4f}"
        else:
            stored = loadmat(f"{data}/{UNMIXING[name]}.mat")
            truth = stored["GT"] if "GT" in stored else stored["M"].T
            before, after = (
                [
                    metrics.sad(hsilab.unmix(one, len(truth), seed=seed).spectra, truth)
                    for seed in range(int(seeds))
                ]
                for one in both
            )
            result = f"median SAD {np.median(before):.4f} to {np.median(after):.4f}"
            result += f", seed 0 {before[0]:.4f} to {after[0]:.4f}"
        print(f"{name}: {2 * cube.size / reached.bytes:.1f} to 1, {result}", flush=True)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def speed(*decibels: str) -> None:
    """The peer is given its number of components, and neither checks nor corrects its error."""
    cube = standin((614, 512, 224), "int16")
    hsilab.compress(cube[:60, :60], FILE, 50, overwrite=True)
    hsilab.read(FILE)
    for psnr in map(float, decibels or (45, 60, 70)):
        compare_speed(cube, psnr)


def compare_speed(cube: Array, psnr: float) -> None:
    kept = {}

    def encode() -> None:
        pixels, mean, variances, axes = components(cube)
        n, error = list(choices(variances, (cube.max() / 10 ** (psnr / 20)) ** 2).items())[1]
        planes = (axes[:, :n].T @ pixels.T).reshape(n, *cube.shape[:2])
        kept.update(stream=as_jpeg2000(planes, error), mean=mean, axes=axes[:, :n].T.copy())

    def decode() -> None:
        pixels = from_jpeg2000(*kept["stream"]).reshape(len(kept["axes"]), -1).T @ kept["axes"]
        pixels += kept["mean"]
        kept["restored"] = np.rint(pixels, out=pixels).astype(cube.dtype)

    ours = [lambda: hsilab.compress(cube, FILE, psnr, overwrite=True)]
    ours.append(lambda: np.asarray(hsilab.read(FILE)))
    for name, own, peer in zip(("compress", "read"), ours, (encode, decode), strict=True):
        own_time, peer_time = min(seconds(own), seconds(own)), min(seconds(peer), seconds(peer))
        print(
            f"{psnr:g} dB {name}: {own_time:.2f} s, peer {peer_time:.2f} s, "
            f"{peer_time / own_time:.1f}x"
        )
    peer_psnr = metrics.psnr(kept["restored"].reshape(cube.shape)[::7], cube[::7])
    peer_psnr += 20 * np.log10(cube.max() / cube[::7].max())
    print(f"  {FILE.stat().st_size:,} bytes; peer {len(kept['stream'][0]):,} at {peer_psnr:.1f} dB")


def memory(folder: str, gigabytes: str = "8") -> None:
    """Watch each command's private memory: what it holds, less what is mapped from files."""
    tile, cube = standin(streaming.TILE, "int16"), Path(folder, "large.img")
    streaming.write(cube, tile, round(float(gigabytes) * 1e9 / tile.nbytes), "bil")
    small, back = Path(folder, "large.hsz"), Path(folder, "back.img")
    for command, source, target in (("compress", cube, small), ("decompress", small, back)):
        start, peak = time.perf_counter(), 0
        child = psutil.Popen([sys.executable, "-m", "hsilab", command, source, "-o", target])
        while child.poll() is None:
            usage = child.memory_info()
            peak = max(peak, usage.rss - usage.shared)
            time.sleep(0.02)
        if child.returncode:
            raise subprocess.CalledProcessError(child.returncode, command)
        print(f"{command}: {time.perf_counter() - start:.0f} s, {peak / 1e9:.2f} GB")
        source.unlink()
    for path in (back, back.with_suffix(".hdr"), cube.with_suffix(".hdr")):
        path.unlink()


if __name__ == "__main__":
    {"sizes": sizes, "accuracy": accuracy, "speed": speed, "memory": memory}[sys.argv[1]](
        *sys.argv[2:]
    )
