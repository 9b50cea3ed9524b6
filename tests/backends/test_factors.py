"""The baselines' device kernels, against the NumPy code that test_baselines.py checks."""

import numpy as np
import pytest

import hsilab
from hsilab.backends import factors, open_backend
from hsilab.experiments.scenes.generated import add_noise, dirichlet, smooth_spectra

# No size is a multiple of a group's, and the bands take two chunks of the kernel `weigh`.
CUBE = add_noise(dirichlet(rows=23, cols=29, bands=70, n=5, concentration=0.3)[0], 35)
PIXELS = CUBE.reshape(-1, 70)

pytestmark = pytest.mark.parametrize("backend", ["cupy", "opencl"], indirect=True)


@pytest.fixture
def device(backend, monkeypatch):
    """Make OpenCL on a CPU run the kernels too, with enough units to split every sum."""
    opened = open_backend(backend, 0)
    monkeypatch.setattr(opened, "is_serial", False)
    monkeypatch.setattr(opened, "units", 8)
    return opened


@pytest.mark.parametrize(("dimensions", "stacks"), [(21, 1), (21, 2), (70, 1)])
def test_every_start_descends_as_on_the_host(device, monkeypatch, dimensions, stacks):
    monkeypatch.setattr(device, "scratch_bytes", lambda: 16 * 5 * len(PIXELS) * 10 // stacks)
    units = PIXELS / np.linalg.norm(PIXELS, axis=1, keepdims=True)
    axes = np.linalg.svd(units.astype(float), full_matrices=False)[2][:dimensions].T

    def descend(place):
        with place.active():
            streams = np.random.default_rng(0).spawn(9)
            trials = factors.on(place).descend(place, place.put(units), axes, streams, 5, 15)
            return [(trial.error, trial.spectra, trial.shares()) for trial in trials]

    for found, expected in zip(descend(device), descend(open_backend("numpy", 0)), strict=True):
        for ours, theirs in zip(found, expected, strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("minvol", {}),
        ("minvol", {"tau": 1}),
        ("edaa", {"starts": 3, "iterations": 10}),
        *(("sparse_nmf", {"iterations": steps}) for steps in (0, 41, 42)),
    ],
)
def test_a_device_unmixes_as_the_host_does(device, name, options):
    cube = CUBE - np.float32(0.1)  # Some values are then negative, which only sparse_nmf clips.
    cube[3, 4:9] = np.nan
    found, again, expected = (
        getattr(hsilab, name)(cube, 5, **options, backend=backend)
        for backend in (device.name, device.name, "numpy")
    )
    for part in ("spectra", "abundances", "scale"):
        np.testing.assert_allclose(getattr(found, part), getattr(expected, part), atol=1e-4)
        np.testing.assert_array_equal(getattr(found, part), getattr(again, part))


@pytest.mark.parametrize("width", [0.5, 0.01])
def test_the_hinge_has_the_hosts_sums(device, width):
    rng = np.random.default_rng(0)
    scores, unmixer = rng.normal(size=(7001, 4)), rng.normal(size=(5, 5))
    with device.active():
        found = factors.on(device).hinge(device.put(scores))(unmixer, width)
    expected = factors.on(open_backend("numpy", 0)).hinge(scores)(unmixer, width)
    assert found.penalty == pytest.approx(expected.penalty, rel=1e-12)
    for ours, theirs in zip(found.sums(), expected.sums(), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-8)


@pytest.mark.parametrize("sparsity", [None, 1e-5, 1e9])
def test_a_device_finds_the_hosts_sparse_abundances(device, sparsity):
    cube, library = (
        CUBE[:6],
        np.vstack([PIXELS[-50:], smooth_spectra(150, 70, np.random.default_rng(0))]),
    )
    found, expected = (
        hsilab.sunsal(cube, library, sparsity=sparsity, backend=backend)
        for backend in (device.name, "numpy")
    )
    np.testing.assert_allclose(found, expected, atol=1e-5)
