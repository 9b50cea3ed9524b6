"""The fastest other implementations of hsilab's algorithms, timed beside them."""

import importlib
import statistics
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.linalg

from hsilab import metrics
from hsilab.cube import Array, Cube
from hsilab.experiments import stopwatch
from hsilab.threads import thread_count


@dataclass(frozen=True)
class Peer:
    name: str
    run: Callable[[], Any]
    """Takes the input in the layout that it likes best: converting it is not timed."""
    difference: Callable[[Any, Any], float]
    """Between our result and the peer's; 0 is agreement."""


def compare(
    algorithm: str, cube: Cube, params: dict[str, Any], ours: Any, budget: float
) -> dict[str, Any]:
    """Columns of a job's row. Peers know nothing of no-data, so they get only the valid pixels."""
    if algorithm not in _PEERS:
        return {"peer_reason": "it has no peer"}
    data = np.asarray(cube) if cube.good_bands.all() else np.asarray(cube)[:, :, cube.good_bands]
    matrix = data.reshape(-1, data.shape[2]) if cube.valid.all() else data[cube.valid]
    try:
        with warnings.catch_warnings(action="ignore"):
            peer = _PEERS[algorithm](_Input(data, matrix, cube.valid, cube.good_bands), **params)
            first, theirs = stopwatch.timed(peer.run)
            times = stopwatch.repeat(peer.run, budget, [first] if first > 2 else [])
    except ImportError as error:
        return {"peer_reason": f"{error.name} is not installed"}
    return {
        "peer": peer.name,
        "peer_seconds": statistics.median(times),
        "peer_difference": float(peer.difference(ours, theirs)),
    }


@dataclass(frozen=True)
class _Input:
    cube: Array
    matrix: Array
    valid: Array
    bands: Array

    def columns(self) -> Array:
        return np.asfortranarray(self.matrix.T, np.float64)


def _relative(ours: Array, theirs: Array) -> float:
    return float(np.abs(ours / theirs - 1).max())


def _rx(data: _Input) -> Peer:
    import spectral

    pixels, count = data.cube if data.valid.all() else data.matrix[:, None], len(data.matrix)
    return Peer(
        f"Spectral Python {spectral.__version__}",
        lambda: spectral.rx(pixels),
        lambda ours, theirs: _relative(ours[data.valid] * (count - 1) / count, theirs.ravel()),
    )


def _local_rx(data: _Input, window: int = 23, guard: int = 7) -> Peer:
    import spectral

    spectral.settings.show_progress = False
    # It shifts the guard at the borders, where we clip it.
    inner, count = (slice(guard // 2, -(guard // 2) or None),) * 2, window**2 - guard**2
    return Peer(
        f"Spectral Python {spectral.__version__}",
        lambda: spectral.rx(data.cube.astype(np.float64), window=(guard, window)),
        lambda ours, theirs: _relative(ours[inner] * (count - 1) / count, theirs[inner]),
    )


def _pca(data: _Input, n: int) -> Peer:
    from sklearn.decomposition import PCA

    return Peer(
        "scikit-learn covariance_eigh",
        lambda: PCA(n, svd_solver="covariance_eigh").fit_transform(data.matrix),
        lambda ours, theirs: _relative(ours.variances, theirs.var(axis=0, dtype=float)),
    )


def _hysime(data: _Input) -> Peer:
    vars(np).setdefault("float", float)  # PySptools still uses this alias
    counter = importlib.import_module("pysptools.material_count").HySime()
    pixels = data.matrix[:, None].astype(np.float64)
    return Peer(
        "PySptools", lambda: counter.count(pixels)[0], lambda ours, theirs: abs(ours - theirs)
    )


def _osp(data: _Input, n: int) -> Peer:
    columns, places = data.columns(), np.argwhere(data.valid)
    return Peer(
        "SciPy pivoted QR",
        lambda: scipy.linalg.qr(columns, mode="raw", pivoting=True, check_finite=False)[2][:n],
        lambda ours, theirs: np.mean((ours.positions != places[theirs]).any(axis=1)),
    )


def _uls(data: _Input, spectra: Array) -> Peer:
    inverse = np.linalg.pinv(spectra[:, data.bands])
    return Peer("NumPy pinv and matmul", lambda: data.matrix @ inverse, _abundance_difference(data))


def _spams(sum_to_one: bool) -> Callable[..., Peer]:
    def peer(data: _Input, spectra: Array) -> Peer:
        import spams

        # Its simplex solver adds a fixed ridge, which only long spectra make negligible.
        unit = np.linalg.norm(spectra[:, data.bands], axis=1).max() / (1e4 if sum_to_one else 1)
        columns, dictionary = (
            data.columns() / unit,
            np.asfortranarray(spectra[:, data.bands].T / unit),
        )

        def run() -> Any:
            if sum_to_one:
                return spams.decompSimplex(columns, dictionary, numThreads=thread_count())
            return spams.lasso(
                columns, D=dictionary, pos=True, lambda1=0, numThreads=thread_count()
            )

        return Peer(
            "SPAMS", run, lambda ours, theirs: _abundance_difference(data)(ours, theirs.T.toarray())
        )

    return peer


def _abundance_difference(data: _Input) -> Callable[[Array, Array], float]:
    return lambda ours, theirs: float(np.abs(ours[data.valid] - theirs).max())


def _plsa(data: _Input, n: int, iterations: int) -> Peer:
    from sklearn.decomposition import non_negative_factorization

    counts = np.maximum(data.matrix, 0)

    def run() -> Any:
        settings = {"solver": "mu", "beta_loss": 1, "init": "random", "random_state": 0, "tol": 0}
        return non_negative_factorization(counts, n_components=n, max_iter=iterations, **settings)

    def difference(ours: Any, theirs: Any) -> float:
        """The starts differ, so the fits are compared."""
        rebuilt = (ours.scale[..., None] * ours.abundances)[data.valid] @ ours.spectra[
            :, data.bands
        ]
        errors = [
            metrics.reconstruction_error(counts, fit) for fit in (rebuilt, theirs[0] @ theirs[1])
        ]
        return abs(errors[0] - errors[1])

    return Peer("scikit-learn KL-NMF", run, difference)


def _hseg(data: _Input) -> Peer:
    import higra

    graph, pixels = higra.get_8_adjacency_graph(data.valid.shape), data.matrix.astype(np.float64)
    return Peer(
        "higra Ward tree",
        lambda: higra.binary_partition_tree_ward_linkage(graph, pixels, altitude_correction="none")[
            1
        ],
        # Merges of exactly equal cost may come in either order.
        lambda ours, theirs: _relative(
            np.sort(ours.costs) + 1e-9, np.sort(theirs[len(pixels) :]) ** 0.5 + 1e-9
        ),
    )


_PEERS: dict[str, Callable[..., Peer]] = {
    "rx": _rx,
    "local_rx": _local_rx,
    "pca": _pca,
    "hysime": _hysime,
    "osp": _osp,
    "uls": _uls,
    "nnls": _spams(sum_to_one=False),
    "fcls": _spams(sum_to_one=True),
    "plsa": _plsa,
    "hseg": _hseg,
}
