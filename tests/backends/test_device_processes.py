"""Device backends under Ctrl-C and after a fork."""

import gc
import multiprocessing
import signal
import weakref

import numpy as np
import pytest
from support import mixture

import hsilab
from hsilab.backends import open_backend, selection
from hsilab.backends.runtime.device import Device

pytestmark = pytest.mark.parametrize("backend", ["cupy", "opencl"], indirect=True)

CUBE, SPECTRA, _ = mixture()
LONG_CALLS = {
    "nnls": lambda b: hsilab.nnls(np.tile(CUBE, (20, 20, 1)), SPECTRA, backend=b),
    "isra": lambda b: hsilab.isra(CUBE, SPECTRA, 500, backend=b),
    "local_rx": lambda b: hsilab.local_rx(np.tile(CUBE, (4, 1, 1)), 7, 1, backend=b),
    "plsa": lambda b: hsilab.plsa(CUBE, 4, 50, backend=b).spectra,
    "rhseg": lambda b: hsilab.rhseg(CUBE, backend=b).costs,
    "hyca": lambda b: hsilab.hyca_decode(
        hsilab.hyca_encode(CUBE, spectra=SPECTRA, backend="numpy"), 20, "fft", backend=b
    ),
}


@pytest.mark.parametrize("name", LONG_CALLS)
def test_long_work_is_queued_two_batches_at_a_time(backend, monkeypatch, name):
    device, expected = open_backend(backend, 0), LONG_CALLS[name](backend)
    completion, batches = device._completion, []

    def end_batch():
        assert all(is_done() for is_done in batches[-2:-1])
        batches.append(completion())
        return batches[-1]

    monkeypatch.setattr(device, "units", 2)
    monkeypatch.setattr(Device, "unit_work", 2**16)
    monkeypatch.setattr(device, "_completion", end_batch)
    np.testing.assert_allclose(LONG_CALLS[name](backend), expected, rtol=1e-3, atol=1e-6)
    assert len(batches) >= 8


def test_short_work_never_sleeps(backend, monkeypatch):
    device = open_backend(backend, 0)
    monkeypatch.setattr(device, "_batch_work", 0)
    monkeypatch.setattr(device, "_completion", lambda: pytest.fail("waited"))
    assert hsilab.isra(CUBE, SPECTRA, backend=backend).shape == (20, 24, 4)


def test_ctrl_c_ends_a_wait_and_leaves_the_device_usable(backend, monkeypatch):
    device, expected = open_backend(backend, 0), LONG_CALLS["isra"](backend)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Device, "unit_work", 2**10)
        patch.setattr(device, "_last_batch_is_done", lambda: True)
        patch.setattr(device, "_completion", lambda: lambda: signal.raise_signal(signal.SIGINT))
        LONG_CALLS["isra"](backend)
    signal.signal(signal.SIGINT, handler)
    np.testing.assert_array_equal(LONG_CALLS["isra"](backend), expected)


def work_in_child(backend):
    message = "no error"
    try:
        hsilab.rx(CUBE, backend=backend)
    except hsilab.BackendError as error:
        message = str(error)
    chosen = selection.choose("auto", 0, selection.Crossover(), CUBE.shape)
    return message, chosen.name, hsilab.rx(CUBE)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_is_told_to_spawn_and_auto_still_works(backend):
    expected = hsilab.rx(CUBE, backend=backend)
    selection.choose("auto", 0, selection.Crossover(), CUBE.shape)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        message, chosen, scores = pool.apply_async(work_in_child, [backend]).get(timeout=300)
    assert "spawn" in message and chosen == "numba"
    np.testing.assert_allclose(scores, expected, rtol=1e-5)
    np.testing.assert_array_equal(hsilab.rx(CUBE, backend=backend), expected)


LEFT_BEHIND = []


def outlives_a_collection():
    gc.collect()
    return LEFT_BEHIND[-1]() is not None


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_never_frees_its_parents_device_memory(backend):
    place = selection.open_backend(backend, 0)
    gc.disable()
    try:
        with place.active():
            circle = [place.put(np.ones(9))]
        circle.append(circle)
        LEFT_BEHIND.append(weakref.ref(circle[0]))
        del circle
        with multiprocessing.get_context("fork").Pool(1) as pool:
            assert pool.apply_async(outlives_a_collection).get(timeout=30)
    finally:
        gc.enable()
    assert not outlives_a_collection()
