"""Every algorithm's peers. A new peer is one entry in `PEERS`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from hsilab.experiments.peers import (
    agreement,
    baselines,
    endmembers,
    fitting,
    packages,
    second_order,
    targets,
)
from hsilab.experiments.peers.rows import CupyRows, Rows, TorchRows
from hsilab.experiments.peers.task import Candidate, Peers, Task

FLOAT32, FLOAT64, BOTH = ("float32",), ("float64",), ("float32", "float64")


def written(
    function: Callable[..., Any], cpu: tuple[str, ...], gpu: tuple[str, ...] | None = None
) -> list[Candidate]:
    """Return candidates that run `function(rows, **params)` in NumPy, CuPy and PyTorch.

    `cpu` and `gpu` are the precisions to try. If `gpu` is left out, it is the same as `cpu`.
    """

    def prepare(library: type[Rows], precision: str, task: Task, **params: Any) -> Any:
        def call() -> Any:
            rows = library(task, precision)
            return rows.run(lambda: function(rows, **params))

        return call

    return [
        Candidate(f"{rows.name} {kind}", rows.module, partial(prepare, rows, kind), rows.on_gpu)
        for rows in (Rows, CupyRows, TorchRows)
        for kind in (gpu if rows.on_gpu and gpu is not None else cpu)
    ]


def _nonnegative(sum_to_one: bool) -> Peers:
    spams = Candidate("SPAMS", "spams", partial(packages.nonnegative, sum_to_one=sum_to_one))
    pivoting = written(partial(fitting.pivoting, sum_to_one=sum_to_one), FLOAT64)
    return Peers(agreement.abundance_gap, 1e-3, [spams, *pivoting])


def _finder(function: Callable[..., Any], spectral_name: str) -> Peers:
    package = _spectral(partial(targets.spectral_detector, name=spectral_name))
    return Peers(agreement.abundance_gap, 2e-3, [*written(function, BOTH), package])


_spectral = partial(Candidate, "Spectral Python", "spectral")
_sklearn = partial(Candidate, "scikit-learn", "sklearn")
_HIGRA = [Candidate("higra", "higra", packages.ward)]
_MIXED_RX = replace(
    written(partial(second_order.rx, exact_moments=True), FLOAT32)[0],
    name="NumPy float32 with float64 moments",
)
_PCA = Peers(
    agreement.component_gap, 1e-3, [*written(second_order.pca, BOTH), _sklearn(packages.pca)]
)

PEERS: dict[str, Peers] = {
    "rx": Peers(
        agreement.score_gap,
        1e-3,
        [*written(second_order.rx, BOTH, FLOAT64), _MIXED_RX, _spectral(packages.rx)],
    ),
    "local_rx": Peers(
        agreement.inner_score_gap,
        1e-3,
        [*written(second_order.local_rx, BOTH, FLOAT32), _spectral(packages.local_rx)],
    ),
    "sam": _finder(targets.sam, "spectral_angles"),
    "matched_filter": _finder(targets.matched_filter, "matched_filter"),
    "ace": _finder(targets.ace, "ace"),
    "mnf": Peers(
        targets.mnf_gap, 1e-3, [*written(targets.mnf, BOTH), _spectral(targets.spectral_mnf)]
    ),
    "vd": Peers(agreement.count_gap, 0, written(second_order.vd, BOTH, FLOAT64)),
    "hysime": Peers(
        agreement.count_gap,
        0,
        [
            *written(second_order.hysime, BOTH, FLOAT64),
            Candidate("PySptools", "pysptools", packages.hysime),
        ],
    ),
    "pca": _PCA,
    "spca": _PCA,
    "nfindr": Peers(agreement.pick_gap, 0, written(endmembers.nfindr, BOTH, FLOAT64)),
    "osp": Peers(agreement.pick_gap, 0, written(endmembers.osp, BOTH, FLOAT64)),
    "vca": Peers(agreement.pick_gap, 0, written(endmembers.vca, BOTH, FLOAT64)),
    "chain": Peers(agreement.fit_gap, 1e-3, written(endmembers.chain, BOTH, FLOAT64)),
    "uls": Peers(agreement.abundance_gap, 1e-3, written(fitting.uls, BOTH)),
    "isra": Peers(agreement.abundance_gap, 1e-3, written(fitting.isra, FLOAT32)),
    "nnls": _nonnegative(sum_to_one=False),
    "fcls": _nonnegative(sum_to_one=True),
    "plsa": Peers(
        agreement.fit_gap, 0.01, [*written(fitting.plsa, FLOAT32), _sklearn(packages.plsa)]
    ),
    "deplsa": Peers(
        agreement.fit_gap, 0.01, [*written(fitting.deplsa, FLOAT32), _sklearn(packages.deplsa)]
    ),
    # SPAMS finds plain archetypes, so its answer differs on some scenes, and its row then says so.
    "unmix": Peers(agreement.fit_gap, 0.2, [Candidate("SPAMS", "spams", packages.unmix)]),
    # SISAL's fixed number of steps ends near the minimum on mixtures, but often not on real scenes.
    "minvol": Peers(baselines.unmixing_gap, 0.05, written(baselines.sisal, FLOAT64)),
    # These two peers use all bands, where hsilab uses the leading directions.
    "sparse_nmf": Peers(baselines.unmixing_gap, 0.05, written(baselines.sparse_nmf, FLOAT32)),
    "edaa": Peers(baselines.unmixing_gap, 0.05, written(baselines.edaa, FLOAT32)),
    "sunsal": Peers(
        agreement.abundance_gap,
        5e-3,
        [Candidate("SPAMS", "spams", baselines.lasso), *written(baselines.active_sets, FLOAT64)],
    ),
    "hyca": Peers(agreement.cube_gap, 1e-3, written(fitting.hyca, FLOAT32)),
    "hseg": Peers(agreement.merge_cost_gap, 1e-3, _HIGRA),
    # higra merges exactly, and RHSEG only approximates that.
    "rhseg": Peers(agreement.region_error_gap, 0.05, _HIGRA),
}
