import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from support import mixture

import hsilab
from hsilab.algorithms import registry
from hsilab.algorithms.blocks import prepared
from hsilab.backends import linear, open_backend, selection
from hsilab.backends.runtime import device

FAMILIES = Path(device.__file__).parents[1]
F4, F8 = np.dtype("f4"), np.dtype("f8")
KERNELS = [
    *(
        (f"linear/{name}.c", {"PIXEL": F4, "BANDS": 224, "PACK": 4, "PACK_BYTES": 16} | variant)
        for name, strip in (("products", 64), ("tensor", 32))
        for variant in (
            {"SHIFT": F8, "TENSOR": 8},
            {"OUT": F4, "COLUMNS": 26, "NORMS": 1, "STRIP": strip, "TENSOR": 9},
        )
    ),
    ("runtime/probe.c", {"REAL": F4}),
    ("preparing/kernels.c", {"PIXEL": np.dtype("u2")}),
    ("comparing/kernels.c", {"PIXEL": np.dtype("u2"), "REAL": F4}),
    ("evidence/kernels.c", {"MOST_COLUMNS": 16}),
    ("factors/hinge.c", {"N": 6}),
    (
        "factors/lasso.c",
        {"N": 498, "MOST": 225, "THREADS": 128, "DEPENDENT": 1e-13, "CONVERGED": 1e-26},
    ),
    ("factors/scaling.c", {"PIXEL": np.dtype("u2")}),
    ("factors/kernels.c", {"N": 4, "QUADS": 5, "BANDS": 198, "UNPENALISED": 1e-4, "TINY": 1e-12}),
    *(
        ("factors/kernels.c", {"BANDS": 198, "INNER_STEPS": 5, "LEAST_LOGIT": -40} | variant)
        for variant in (
            {"N": 4, "QUADS": 5, "ALL_BANDS": 0, "CHUNK": 20, "REGISTERS": 128},
            {"N": 40, "QUADS": 14, "ALL_BANDS": 1, "CHUNK": 64, "REGISTERS": 256},
        )
    ),
    ("lines/kernels.c", {}),
    ("lines/kernels.c", {"SIDE": 32, "REACH": 3, "OPENINGS": 0}),
    ("lines/kernels.c", {"SIDE": 32, "REACH": 10, "OPENINGS": 1}),
    ("linear/reductions.c", {"PIXEL": F4, "THREADS": 256}),
    *(
        (
            "windows/in_registers.c",
            {"RANK": 224, "TOLERANCE": 1e-3, "ROUNDING": 1e-3, "SPAN": 1} | variant,
        )
        for variant in (
            {"REAL": F4, "DOUBLE": 0, "TENSOR": 0},
            {"REAL": F4, "DOUBLE": 0, "TENSOR": 9, "EXTRA_BYTES": 114688, "SPAN": 2},
            {"REAL": F8, "DOUBLE": 1, "TENSOR": 9},
        )
    ),
    (
        "windows/in_memory.c",
        {"RANK": 580, "TOLERANCE": 1e-3, "THREADS": 256, "TENSOR": 9, "SPAN": 1},
    ),
    ("solvers/kernels.c", {"N": 26, "ISRA_START": 1e-3, "TINY": 1e-18, "GRAM_IS_LOCAL": 1}),
    (
        "solvers/kernels.c",
        {"N": 4, "SUM_TO_ONE": 1, "MOST": 5, "DEPENDENT": 1e-13, "CONVERGED": 1e-26, "THREADS": 64},
    ),
    *(
        (f"topics/{name}.c", {"COUNT": np.dtype("u2"), "WORDS": 162, "TINY": 1e-16} | variant)
        for name, variant in {
            "kernels": {"N": 4, "PIXEL": F4, "THREADS": 1024},
            "few": {"N": 4, "SHARE": 7, "TEAMS": 8, "REGISTERS": 168},
            "several": {"N": 12},
            "many": {"N": 250},
        }.items()
    ),
    (
        "admm/kernels.c",
        {"N": 5, "Q": 5, "THREADS": 128, "JOINT": 1, "RESIDENT": 1, "PTX": 1, "GAVE_UP": 2**30},
    ),
    (
        "merging/kernels.c",
        {"PIXEL": F4, "BANDS": 220, "CRITERION": 3, "DWARFS": 4, "THREADS": 512, "LANES": 16},
    ),
]


@pytest.mark.parametrize(("source", "constants"), KERNELS)
def test_kernels_compile_as_cuda(source, constants):
    nvrtc = pytest.importorskip("cuda.bindings.nvrtc")
    text = device.assemble(FAMILIES / "runtime/cuda.h", FAMILIES / source, constants)
    program = nvrtc.nvrtcCreateProgram(text.encode(), b"kernels.cu", 0, [], [])[1]
    (status,) = nvrtc.nvrtcCompileProgram(program, 1, [b"--gpu-architecture=compute_90"])
    nvrtc.nvrtcGetProgramLog(program, log := bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1]))
    assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS, log.decode()


@pytest.mark.parametrize(("count", "bands", "columns"), [(1, 1, 1), (777, 63, 33), (300, 200, 130)])
def test_linear_operations_at_awkward_sizes(backend, either_kernel, count, bands, columns):
    rng, place = np.random.default_rng(0), open_backend(backend, 0)
    block = rng.integers(-999, 999, (count, bands)).astype("i2")
    origin, weights = rng.normal(size=bands), np.triu(rng.normal(size=(bands, columns)))
    ops, shifted = linear.on(place), block - origin
    with place.active():
        placed = place.put(block)
        sums, products = ops.sums(placed, origin)
        projected = place.get(ops.project(placed, origin, weights, np.float64))
        norms = place.get(ops.squared_norms(placed, origin, weights))
        lengths = place.get(ops.squared_lengths(placed))
        rows = ops.extremes(placed, weights, np.ones(columns), False)[1]
    np.testing.assert_allclose(sums, shifted.sum(axis=0), atol=1e-6)
    np.testing.assert_allclose(products, shifted.T @ shifted, atol=1e-4)
    np.testing.assert_allclose(projected, shifted @ weights, atol=1e-8)
    np.testing.assert_allclose(norms, np.square(shifted @ weights).sum(axis=1))
    np.testing.assert_array_equal(lengths, np.square(block, dtype=float).sum(axis=1))
    np.testing.assert_array_equal(rows, np.abs(block @ weights + 1).argmax(axis=0))


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1), (0, 2, 1)], ids=["bip", "bsq", "bil"])
@pytest.mark.parametrize(("bands", "n"), [(4, 3), (100, 11), (43, 20)])
@pytest.mark.parametrize("fault", [None, np.nan, -9999, 0])
def test_every_way_of_projecting_on_the_cpu_screens_and_is_right(order, bands, n, fault):
    rng = np.random.default_rng(bands)
    cube, spectra = 1 + rng.random((15, 61, bands), np.float32), rng.random((n, bands))
    expected = cube @ np.linalg.pinv(spectra)
    if fault is not None:  # These pixels are in no sample. One has a partner, and one is left over.
        cube[-1, [7, -1]], expected[-1, [7, -1]] = fault, np.nan
    stored = np.ascontiguousarray(cube.transpose(order)).transpose(np.argsort(order))
    np.testing.assert_allclose(hsilab.uls(stored, spectra, backend="numba"), expected, atol=2e-5)


@pytest.mark.parametrize(("dtype", "bands"), [("u2", 32), ("i1", 66), ("f4", 37), ("f8", 100)])
def test_tensor_cores_take_every_type_and_alignment(backend, dtype, bands):
    if not getattr(place := open_backend(backend, 0), "tensor_cores", 0):
        pytest.skip("for tensor cores")
    rng, most = np.random.default_rng(0), 65535 if dtype == "u2" else 127
    block = rng.integers(0 if dtype == "u2" else -most, most, (20_001, bands)).astype(dtype)
    origin, weights = block[3].astype(float), rng.normal(size=(bands, 17))
    ops, shifted = linear.on(place), block - origin
    with place.active():
        sums, products = ops.sums(placed := place.put(block), origin)
        projected = place.get(ops.project(placed, origin, weights, np.float64))
    np.testing.assert_array_equal(sums, shifted.sum(axis=0))
    np.testing.assert_array_equal(products, shifted.T @ shifted)
    np.testing.assert_allclose(projected, shifted @ weights, atol=1e-7)


@pytest.mark.parametrize(("count", "levels"), [(1, 9), (40, 2), (50_000, 3), (50_000, 10**9)])
def test_leaders_bound_the_rest(backend, count, levels):
    place, rng = open_backend(backend, 0), np.random.default_rng(0)
    ops, (values, less) = linear.on(place), rng.integers(levels, size=(2, count)).astype(float)
    expected = values - less
    with place.active():
        rows, found, bound = ops.leaders(ops.subtract(place.put(values), place.put(less)))
    np.testing.assert_array_equal(found, expected[rows])
    assert expected.argmax() in rows and (np.diff(rows) > 0).all()
    assert (np.delete(expected, rows) <= bound).all()


def test_large_arrays_survive_the_round_trip(backend, either_kernel):
    place, arrays = (
        open_backend(backend, 0),
        [np.arange(size, dtype=float) for size in (9_000_001, 700_000, 3)],
    )
    with place.active():
        for array, placed in [(array, place.put(array)) for array in arrays]:
            np.testing.assert_array_equal(place.get(placed), array)


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1), (2, 1, 0)])
@pytest.mark.parametrize("dtype", ["<i2", ">i2"])
def test_large_cubes_with_gaps_survive_the_round_trip(backend, either_kernel, order, dtype):
    cube = np.random.default_rng(0).integers(1, 999, (150, 200, 130)).astype(dtype)
    cube[40:70, :90] = 0
    with prepared(cube.transpose(order).copy().transpose(np.argsort(order)), "rx", backend, 0) as p:
        found = [p.backend.get(block) for _, block in p.blocks()]
    np.testing.assert_array_equal(np.concatenate(found), cube[cube[:, :, 0] > 0])


def test_calls_from_several_threads(backend):
    cubes = [mixture(60, 60, seed=seed)[0] for seed in range(8)]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda cube: hsilab.rx(cube, backend=backend), cubes))
    np.testing.assert_allclose(
        found, [hsilab.rx(cube, backend="numpy") for cube in cubes], rtol=1e-5
    )


def test_a_backend_that_cannot_run_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "hsilab.backends.runtime.cuda", None)
    with pytest.raises(hsilab.BackendError, match=r"cupy backend cannot run.*`cuda` extra"):
        selection._open.__wrapped__("cupy", 0)


@pytest.mark.parametrize(
    ("algorithm", "shape", "once", "expected"),
    [
        ("rx", (20, 20, 100), False, "numba"),
        ("rx", (100, 100, 200), False, "cupy"),
        ("rx", (100, 100, 200), True, "numba"),
        ("local_rx", (2000, 2000, 200), True, "cupy"),
        ("hseg", (2000, 2000, 200), False, "numba"),
    ],
)
def test_auto_takes_a_gpu_only_where_it_pays(monkeypatch, algorithm, shape, once, expected):
    monkeypatch.setattr(selection, "_gpu_works", lambda: True)
    monkeypatch.setattr(selection, "_gpu_is_faster", lambda *_: True)
    monkeypatch.setattr(selection, "open_backend", lambda name, _: name)
    assert registry.backend_for(getattr(hsilab, algorithm), shape, "auto", 0, once) == expected


@pytest.mark.parametrize(
    ("place", "message"),
    [
        ({"backend": "gpu"}, "Choose auto, numpy"),
        ({"backend": "numba", "device": 3}, "no device 3"),
    ],
)
def test_unknown_backends_and_devices(place, message):
    with pytest.raises(hsilab.BackendError, match=message):
        hsilab.rx(mixture()[0], **place)


def test_auto_leaves_float64_work_to_the_cpu_beside_a_consumer_gpu(monkeypatch):
    rates = {
        "cupy": {np.float32: 3e12, np.float64: 1e11},
        "numba": {np.float32: 4e11, np.float64: 2e11},
    }
    fakes = {
        name: SimpleNamespace(name=name, multiply_add_rate=own.get) for name, own in rates.items()
    }
    monkeypatch.setattr(selection, "_gpu_works", lambda: True)
    monkeypatch.setattr(selection, "_gpu_is_faster", selection._gpu_is_faster.__wrapped__)
    monkeypatch.setattr(selection, "open_backend", lambda name, _: fakes[name])
    chosen = [registry.backend_for(f, (500, 500, 200), "auto", 0) for f in (hsilab.rx, hsilab.plsa)]
    assert [backend.name for backend in chosen] == ["numba", "cupy"]


def test_every_backend_measures_its_arithmetic(backend):
    assert 0 < open_backend(backend, 0).multiply_add_rate(np.float64) < 1e15
