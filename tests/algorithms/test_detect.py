import numpy as np
import pytest
from scipy import ndimage

import hsilab
from hsilab.backends import open_backend
from hsilab.experiments.scenes.generated import add_noise, mixtures
from hsilab.io.reading import read_array
from hsilab.metrics import auc, detection_rate
from hsilab.pixels import memory

SCENES = ["HYDICE-urban", "abu-airport-1", "abu-airport-4", "abu-beach-2", "abu-urban-1"]
SCENES += ["abu-urban-3"]


def figures(detector, cube, anomalies):
    scores = detector(cube, backend="numpy")
    return auc(scores, anomalies), detection_rate(scores, anomalies, 0.01)


def noise(*shape):
    return np.random.default_rng(0).normal(10, 1, shape)


def test_the_real_scenes(shared):
    found = []
    for name in SCENES:
        scene = hsilab.read(path := shared(f"data/{name}.mat")), read_array(path, "map")
        found.append(figures(hsilab.detect, *scene))
        assert np.greater(found[-1], figures(hsilab.rx, *scene)).all()
    assert (np.mean(found, axis=0) >= (0.983, 0.62)).all()


def test_aircraft_are_not_buried_by_a_roof_that_is_full_of_spots(shared):
    path = shared("samples/Sandiego.mat")
    assert figures(hsilab.detect, read_array(path, "hsi"), read_array(path, "hsi_gt"))[0] > 0.975


def test_faint_points_are_found_where_the_noise_varies_over_the_scene():
    rng = np.random.default_rng(0)
    field = ndimage.gaussian_filter(rng.normal(size=(100, 100)), 1.5)
    cube = rng.normal(size=(100, 100, 100)) * np.exp(0.15 * field / field.std())[..., None]
    points = rng.random((100, 100)) < 0.005
    cube[points] += rng.normal(0, 1, (points.sum(), 100))
    assert figures(hsilab.detect, cube, points)[1] > 0.6  # rx finds 28%.


@pytest.mark.parametrize("side", [14, 20, 24])
def test_a_wide_target_that_masks_itself_is_found_better_than_by_rx(side):
    cube, square = noise(100, 100, 100), np.zeros((100, 100), bool)
    square[30 : 30 + side, 50 : 50 + side] = True
    cube[square] += 3
    assert np.greater(*(figures(each, cube, square) for each in (hsilab.detect, hsilab.rx))).all()


def test_sub_pixel_targets_are_found_as_well_as_by_rx():
    made = [mixtures(48, 48, 60, targets=12, seed=seed) for seed in range(6)]
    scenes = [(add_noise(cube, 22), truth.anomalies) for cube, truth in made]
    ours, theirs = (
        np.mean([figures(detector, *scene) for scene in scenes], axis=0)
        for detector in (hsilab.detect, hsilab.rx)
    )
    assert ours[0] > theirs[0]
    assert ours[1] > theirs[1] - 0.03  # That is two of the 72 targets.


def test_a_rare_area_that_is_wider_than_the_lines_stands_out():
    cube, area = noise(200, 200, 12), np.zeros((200, 200), bool)
    area[30:55, 50:75] = True
    cube[area] += 20
    assert figures(hsilab.detect, cube, area)[1] > 0.95


@pytest.mark.parametrize("shape", [(1, 60), (60, 1), (5, 5), (30, 30)])
@pytest.mark.parametrize("bands", [1, 3])
@pytest.mark.parametrize("step", [1, 2])
def test_an_outlier_is_found_without_lines_or_neighbours(shape, bands, step):
    cube, valid = noise(*shape, bands), np.zeros(shape, bool)
    valid[::step, ::step] = True
    cube[0, 0] += 30
    scores = hsilab.detect(hsilab.Cube(cube, valid=valid), backend="numpy")
    np.testing.assert_array_equal(np.isfinite(scores), valid)
    assert np.nanargmax(scores) == 0


def test_one_spot_on_a_background_without_noise():
    cube = np.ones((90, 90, 4))
    cube[41, 17] = 2, 3, 1, 5
    scores = hsilab.detect(cube, backend="numpy")
    assert np.isfinite(scores).all()
    assert scores.argmax() == 41 * 90 + 17


@pytest.mark.parametrize(("budget", "stays"), [(2**29, True), (2**20, True), (2**16, False)])
def test_a_gpu_keeps_the_pixels_if_it_has_room(backend, monkeypatch, budget, stays):
    if backend not in ("cupy", "opencl"):
        pytest.skip("for devices")
    cube, device = noise(70, 90, 12), open_backend(backend, 0)
    cube[:9, :20] = np.nan
    expected, fetched, get = hsilab.detect(cube, backend="numpy"), [], device.get
    monkeypatch.setattr(device, "is_serial", False)
    monkeypatch.setattr(device, "get", lambda array: fetched.append(array.shape) or get(array))
    monkeypatch.setattr(device, "scratch_bytes", lambda: budget // 4)
    monkeypatch.setattr(device, "resident_bytes", lambda: 2 * budget)
    monkeypatch.setattr(memory, "budget", lambda: budget)
    np.testing.assert_allclose(hsilab.detect(cube, backend=backend), expected, rtol=1e-3)
    rows = sum(shape[0] for shape in fetched if shape[1:] == (12,) and shape[0] > 13)
    assert rows == 2 * 4096 if stays else rows == np.isfinite(expected).sum()
