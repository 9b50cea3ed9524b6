import numpy as np
import pytest
import spectral
from hypothesis import given
from hypothesis import strategies as st
from support import BANDS, mixture

import hsilab
from hsilab.backends.windows import device as window_kernels
from hsilab.io.reading import read_array
from hsilab.metrics import auc

SCENES = [
    "HYDICE-urban",
    *(f"abu-{n}" for n in ("airport-1", "airport-4", "beach-2", "urban-1", "urban-3")),
]


def direct(cube, window, guard, center):
    """The definition, one window at a time."""
    rows, cols, _ = cube.shape
    valid, scores = np.isfinite(cube).all(axis=2), np.full((rows, cols), np.nan)
    for row, col in np.argwhere(valid):
        top, left = np.clip(
            [row - window // 2, col - window // 2], 0, [rows - window, cols - window]
        )
        inside = np.zeros_like(valid)
        inside[top : top + window, left : left + window] = True
        if guard:
            inside[
                max(row - guard // 2, 0) : row + guard // 2 + 1,
                max(col - guard // 2, 0) : col + guard // 2 + 1,
            ] = False
        background = cube[inside & valid]
        mean = background.mean(axis=0) * center
        _, values, axes = np.linalg.svd(background - mean, full_matrices=False)
        scores[row, col] = len(background) * np.sum((axes @ (cube[row, col] - mean) / values) ** 2)
    return scores


def test_rx_matches_spectral_python(backend):
    cube = mixture()[0]
    np.testing.assert_allclose(
        hsilab.rx(cube, backend=backend) * 479 / 480, spectral.rx(cube), rtol=1e-5
    )


def test_uncentred_rx_is_the_leverage(backend):
    cube = mixture()[0]
    leverage = np.sum(np.linalg.qr(cube.reshape(-1, BANDS))[0] ** 2, axis=1)
    np.testing.assert_allclose(
        hsilab.rx(cube, False, backend=backend).ravel(), 480 * leverage, rtol=1e-5
    )


@given(
    window=st.sampled_from([7, 9, 15]),
    guard=st.sampled_from([0, 1, 3]),
    center=st.booleans(),
    seed=st.integers(0, 99),
)
def test_local_rx_matches_the_definition(backend, window, guard, center, seed):
    cube, rng = mixture(15, 17, seed=seed)[0], np.random.default_rng(seed)
    cube[rng.random((15, 17)) < 0.1] = np.nan
    cube[rng.integers(15), rng.integers(17)] *= 10
    scores = hsilab.local_rx(cube, window, guard, center, backend=backend)
    np.testing.assert_allclose(scores, direct(cube, window, guard, center), rtol=1e-3)


@pytest.mark.parametrize("kernel", ["in memory", "in registers", "quartets"])
@pytest.mark.parametrize(("guard", "center"), [(3, True), (0, False), (1, True), (5, False)])
def test_every_device_kernel_matches_the_definition(backend, kernel, guard, center, monkeypatch):
    if backend in ("numpy", "numba"):
        pytest.skip("for device backends")
    monkeypatch.setattr(window_kernels, "fits_registers", lambda *_: kernel != "in memory")
    monkeypatch.setattr(window_kernels, "quartets_pay", lambda *_: kernel == "quartets")
    if kernel != "in memory":  # with no second attempt to hide behind
        monkeypatch.setattr(window_kernels, "precisions", lambda *_: (np.float32,))
    monkeypatch.setattr(window_kernels, "SEGMENT", 4)
    cube = mixture(15, 21, bands=37, noise=0.02)[0]
    cube[5, 7] *= 3
    cube[3, 10:13] = np.nan
    np.testing.assert_allclose(
        hsilab.local_rx(cube, 11, guard, center, backend=backend),
        direct(cube, 11, guard, center),
        rtol=1e-3,
    )


def test_a_singular_window_borrows_from_the_scene(backend):
    cube = mixture()[0]
    pixels = cube.reshape(-1, BANDS)
    background = np.delete(cube[4:7, 4:7].reshape(9, BANDS), 4, axis=0)
    moments = (background.T @ background + BANDS * pixels.T @ pixels / 480) / (8 + BANDS)
    expected = cube[5, 5] @ np.linalg.solve(moments, cube[5, 5])
    assert hsilab.local_rx(cube, 3, 1, False, backend=backend)[5, 5] == pytest.approx(
        expected, rel=1e-3
    )


def test_an_anomaly_in_a_saturated_area_stands_out(backend):
    cube = mixture(30, 30)[0]
    cube[:18, :18] = 1
    cube[6, 6] += np.linspace(-0.3, 0, BANDS) ** 2
    scores = hsilab.local_rx(cube, 9, 3, backend=backend)
    assert np.isfinite(scores).all()
    assert scores[6, 6] > 10 * np.delete(scores[:13, :13], 6 * 13 + 6).max()
    np.testing.assert_allclose(
        scores, hsilab.local_rx(cube, 9, 3, backend="numpy"), rtol=1e-3, atol=1e-4
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"window": 8}, "odd.*7 or 9"),
        ({"window": 21}, "21.*20x24.*at most 19"),
        ({"window": 7}, "guard of 7.*window of 7"),
        ({"guard": 2}, "odd, or 0"),
        ({"window": 9.5}, "whole number"),
    ],
)
def test_bad_windows_are_explained(arguments, message):
    with pytest.raises(hsilab.InputError, match=message):
        hsilab.local_rx(mixture()[0], **arguments)


def test_fewer_pixels_than_bands():
    cube = mixture(2, 5)[0]
    with pytest.raises(hsilab.InputError, match="10 pixels and 12 bands"):
        hsilab.rx(cube)
    assert np.isfinite(hsilab.detect(cube)).all()


def test_the_papers_auc_on_hydice(shared):
    path = shared("data/HYDICE-urban.mat")
    cube, truth = hsilab.read(path), read_array(path, "map")
    assert auc(hsilab.rx(cube, False), truth) == pytest.approx(0.9855, abs=5e-5)
    assert auc(hsilab.local_rx(cube, 23, 0, False), truth) == pytest.approx(0.9961, abs=5e-5)


@pytest.mark.parametrize("brightness", [1, 10])
@pytest.mark.parametrize("name", SCENES)
def test_float32_stays_close_to_float64_on_real_scenes(shared, backend, name, brightness):
    if backend == "numpy" or (
        backend == "opencl" and not hsilab.backends.open_backend(backend, 0).is_gpu
    ):
        pytest.skip("computes in float64")
    path = shared(f"data/{name}.mat")
    cube = np.asarray(hsilab.read(path), float)
    cube[targets := read_array(path, "map") > 0] *= brightness
    if name not in ("abu-urban-3", "abu-beach-2"):  # Those are the hardest; the oracle is slow.
        top = int(np.clip(targets.sum(axis=1).argmax() - 15, 0, len(cube) - 30))
        cube = cube[top : top + 30]
    settings = {"guard": 0, "center": False} if brightness == 1 else {}
    found = hsilab.local_rx(cube, **settings, backend=backend)
    np.testing.assert_allclose(found, hsilab.local_rx(cube, **settings, backend="numpy"), rtol=1e-3)


def test_580_bands(shared, backend):
    cube = np.asarray(hsilab.read(shared("samples/corn-kernel-hyperspectral.hdr")), float)[:, :31]
    scores, row, col = hsilab.local_rx(cube, backend=backend), 15, 12
    inside = np.ones((31, 31), bool)
    inside[row - 3 : row + 4, col - 3 : col + 4] = False
    offset = cube[row, col] - cube[inside].mean(axis=0)
    expected = offset @ np.linalg.solve(np.cov(cube[inside].T, bias=True), offset)
    assert scores[row, col] == pytest.approx(expected, rel=1e-3)
