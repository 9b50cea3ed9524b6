"""HYCA as one job: encoding is set-up, and decoding is what is timed, as in the paper."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hsilab.algorithms.hyca import hyca_decode, hyca_encode
from hsilab.cube import Array, Cube
from hsilab.experiments.catalog import Deferred


def hyca(
    cube: Cube,
    q: int = 5,
    window: int = 4,
    spectra: Array | None = None,
    n: int | None = None,
    basis: str = "svd",
    sensing: str = "subspace",
    iterations: int = 175,
    solver: str = "fast",
    smoothing: float = 1.0,
    lam: float | None = None,
    mu: float | None = None,
    inner_steps: int = 2,
    joint: bool = False,
    work_group: int = 128,
    *,
    seed: int = 0,
    backend: str = "auto",
    device: int = 0,
) -> Deferred:
    place: dict[str, Any] = {"backend": backend, "device": device}
    measurements = hyca_encode(
        cube, q, window, spectra, n, seed, basis=basis, sensing=sensing, **place
    )

    def keep(decoded: Array) -> dict[str, Any]:
        """The decoded cube lies in the basis, so its coefficients hold all of it."""
        with tempfile.TemporaryDirectory() as folder:
            measurements.save(path := Path(folder, "cube.npz"))
            stored = path.stat().st_size
        inverse = np.linalg.pinv(np.nan_to_num(measurements.spectra))
        coefficients = np.where(cube.good_bands, decoded, 0) @ inverse
        return {
            "coefficients": coefficients.astype(np.float32),
            "basis": measurements.spectra,
            "ratio": 2 * decoded.size / stored,  # against the 16 bits that sensors give
        }

    settings: dict[str, Any] = {"smoothing": smoothing, "lam": lam, "mu": mu, "joint": joint}
    settings |= {"inner_steps": inner_steps, "work_group": work_group}
    return Deferred(
        partial(hyca_decode, measurements, iterations, solver, **settings, **place), keep
    )
