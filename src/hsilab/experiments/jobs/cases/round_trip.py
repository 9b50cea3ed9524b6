"""Compressing a scene and restoring it, to see what a codec does to later results."""

import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from hsilab import metrics
from hsilab.algorithms import checks
from hsilab.algorithms.detect import detect
from hsilab.algorithms.hyca_decoding import hyca_decode
from hsilab.algorithms.hyca_encoding import hyca_encode
from hsilab.algorithms.unmix import unmix
from hsilab.cube import Cube
from hsilab.errors import InputError
from hsilab.io.compressing import compress
from hsilab.io.reading import read
from hsilab.typing import Array


def round_trip(
    cube: Cube,
    codec: str = "hsilab",
    level: float | None = None,
    then: str = "detect",
    n: int | None = None,
    seed: int = 0,
) -> dict[str, Any]:
    """Return the ratio, the PSNR, and the result of `detect` or `unmix` on the restored cube.

    `level` is the PSNR for "hsilab", q for "hyca", and the ratio for "jpeg2000" and
    "pca-jpeg2000". The codec "none" leaves the cube as it is.
    """
    checks.one_of("codec", codec, ("none", *_CODECS))
    checks.one_of("then", then, ("detect", "unmix"))
    if level is None and codec not in ("none", "hsilab"):
        raise InputError(f"The codec {codec} needs a level.")
    found: dict[str, Any] = {}
    if codec != "none":
        values = np.nan_to_num(cube.masked()[..., cube.good_bands])
        with tempfile.TemporaryDirectory() as folder:
            kept, size = _CODECS[codec](values, level, Path(folder))
        restored = np.full(cube.shape, np.nan)
        restored[..., cube.good_bands] = kept if values.dtype.kind == "f" else np.rint(kept)
        restored[~cube.valid] = np.nan
        # Sensors give 2 bytes for each value.
        found = {"ratio": 2 * values.size / size, "psnr": metrics.psnr(restored, cube.masked())}
        cube = Cube(restored.astype(np.float32))
    if then == "detect":
        return found | {"scores": detect(cube, backend="numba")}
    return found | {"spectra": unmix(cube, n, seed=seed, backend="numba").spectra}


def _hsilab(values: Array, psnr: float | None, folder: Path) -> tuple[Array, int]:
    size = compress(values, path := folder / "cube.hsz", psnr).bytes
    return np.asarray(read(path)), size


def _hyca(values: Array, q: float, folder: Path) -> tuple[Array, int]:
    measurements = hyca_encode(values, int(q), backend="numba").quantised(values)
    measurements.save(path := folder / "cube.npz")
    return hyca_decode(measurements, backend="numba"), path.stat().st_size


def _jpeg2000(values: Array, ratio: float, folder: Path) -> tuple[Array, int]:
    """Code all planes in one stream, which shares the bytes among them where they help most."""
    import rasterio  # GDAL is slow to import.

    (rows, cols, planes), unit = values.shape, np.abs(values.astype(float)).max() / 32000
    options = {"CODEC": "J2K", "RESOLUTIONS": min(5, min(rows, cols).bit_length()), "YCC": "NO"}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        with rasterio.open(
            path := folder / "cube.j2k", "w", "JP2OpenJPEG", cols, rows, planes, dtype="int16",
            QUALITY=min(100 / ratio, 100), **options,
        ) as file:  # fmt: skip
            file.write(np.rint(np.moveaxis(values, 2, 0) / unit).astype(np.int16))
        with rasterio.open(path) as file:
            return np.moveaxis(file.read(), 0, 2) * unit, path.stat().st_size


def _pca_jpeg2000(values: Array, ratio: float, folder: Path) -> tuple[Array, int]:
    """Try several numbers of components. The mean and the basis count 2 bytes a value."""
    mean, bands = values.mean(axis=(0, 1), dtype=float), values.shape[2]
    pixels, allowed = (values - mean).reshape(-1, bands), 2 * values.size / ratio
    variances, axes = np.linalg.eigh(pixels.T @ pixels)
    logs = np.log2(np.maximum(variances[::-1], 1e-30)) / 2
    # Were the pixels independent, so many components would deserve any of the bytes.
    fewest = np.sum(logs.cumsum() - logs * np.arange(1, bands + 1) < 8 * allowed / len(pixels))

    def with_components(n: int) -> tuple[Array, int]:
        basis, side = axes[:, -n:], 2 * bands * (n + 1)
        planes = (pixels @ basis).reshape(*values.shape[:2], n)
        planes, size = _jpeg2000(planes, 2 * planes.size / max(allowed - side, 500), folder)
        return planes @ basis.T + mean, size + side

    counts = sorted({min(bands, int(fewest * more)) for more in (1, 1.5, 2.2)})
    return min(map(with_components, counts), key=lambda one: np.square(one[0] - values).sum())


_CODECS: dict[str, Any] = {
    "hsilab": _hsilab,
    "hyca": _hyca,
    "jpeg2000": _jpeg2000,
    "pca-jpeg2000": _pca_jpeg2000,
}
