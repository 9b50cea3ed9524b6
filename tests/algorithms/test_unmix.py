"""`unmix` averages pure pixels where there are some, and otherwise reaches beyond the pixels."""

import numpy as np
import pytest
from scipy.io import loadmat

import hsilab
from hsilab import metrics
from hsilab.algorithms import facets
from hsilab.experiments.scenes.generated import add_noise, dirichlet


def scene(snr=35, **settings):
    cube, truth = dirichlet(**{"rows": 60, "cols": 60, "bands": 40, "seed": 3} | settings)
    return add_noise(cube, snr) if snr else cube, truth.spectra


def purest_pixels(cube, spectra):
    """The SAD of the pixels nearest to the true spectra, which no pick of pixels can beat."""
    pixels = cube.reshape(-1, cube.shape[2])
    nearest = (pixels / np.linalg.norm(pixels, axis=1, keepdims=True) @ spectra.T).argmax(axis=0)
    return metrics.sad(pixels[nearest], spectra)


@pytest.mark.parametrize(
    "settings",
    [{}, {"n": 6}, {"purity": 0.6}, {"illumination": 0.3}, {"concentration": 0.3}, {"snr": 0}],
    ids=str,
)
def test_spectra_beyond_every_pixel(settings):
    cube, spectra = scene(**{"purity": 0.8} | settings)
    found = hsilab.unmix(cube, len(spectra), backend="numba")
    assert metrics.sad(found.spectra, spectra) < purest_pixels(cube, spectra) / 4
    order = metrics.match(found.spectra, spectra)[0]
    np.testing.assert_allclose(found.spectra[order].mean(axis=1), spectra.mean(axis=1), rtol=0.2)


def test_reaching_does_not_depend_on_units_or_backend():
    cube, spectra = scene(purity=0.8, rows=20)
    expected = hsilab.unmix(cube, 4, backend="numpy").spectra
    assert metrics.sad(expected, spectra) < purest_pixels(cube, spectra) / 2
    for factor in (1e-6, 1e4):
        found = hsilab.unmix(cube * factor, 4, backend="numba").spectra
        np.testing.assert_allclose(found / factor, expected, atol=1e-3)


def test_a_few_pure_pixels_outside_the_facets_are_kept():
    cube, spectra = scene(snr=0)
    cube = add_noise(0.7 * cube + 0.3 * spectra.mean(axis=0), 60)
    cube[0, :4] = spectra
    assert metrics.sad(hsilab.unmix(cube, 4, backend="numba").spectra, spectra) < 0.005


def test_a_rare_material_is_found():
    cube, spectra = scene(n=5, rarity=0.99, concentration=0.3, illumination=0.2)
    found = hsilab.unmix(cube, 5, backend="numba")
    assert metrics.sad_per_material(found.spectra, spectra).max() < 0.05


@pytest.mark.parametrize("seed", [3, 4])
def test_in_strong_noise_the_corners_are_better_than_those_of_minvol(seed):
    cube, spectra = scene(snr=20, n=6, purity=0.8, rows=120, seed=seed)
    found = hsilab.unmix(cube, 6, backend="numba").spectra
    rival = hsilab.minvol(cube, 6, tau="noise", backend="numpy").spectra
    assert metrics.sad(found, spectra) < 0.7 * metrics.sad(rival, spectra)


def test_clusters_of_pure_pixels_are_kept_beside_a_material_that_is_never_pure(shared):
    truth = loadmat(shared("data/end4_groundTruth.mat"))
    spectra, shares, rng = truth["M"].T, truth["A"].T[::7], np.random.default_rng(0)
    lost = 0.6 * np.maximum(shares[:, 1:2] - 0.5, 0)
    shares = shares + lost * np.insert(rng.dirichlet([0.5] * 3, len(shares)), 1, -1, axis=1)
    cube = add_noise((shares @ spectra * rng.lognormal(0, 0.2, lost.shape))[None], 35)
    angles = metrics.sad_per_material(hsilab.unmix(cube, 4, backend="numba").spectra, spectra)
    assert angles[1] < 0.7 * purest_pixels(cube, spectra[1:2])
    assert np.sort(angles)[1] < 0.005


def test_corrupted_pixels_change_neither_the_spectra_nor_the_count():
    cube, spectra = scene(variability=0.02, concentration=0.3)
    clean = hsilab.unmix(cube, backend="numba")
    cube[5, 5, :20], cube[40, 9, 30:33] = 0, 20
    found = hsilab.unmix(cube, backend="numba")
    assert found.count == clean.count == len(spectra)
    assert metrics.sad(found.spectra, clean.spectra) < 0.01
    assert np.isfinite(found.abundances).all()


@pytest.mark.parametrize("snr", [0, 50])
def test_a_lone_pixel_is_a_material_if_no_other_is_left(snr):
    cube, spectra = scene(snr=0, n=5, rarity=1)
    assert np.sum(np.isclose(cube, spectra[-1]).all(axis=2)) == 1
    found = hsilab.unmix(add_noise(cube, snr) if snr else cube, 5, backend="numba")
    assert metrics.sad_per_material(found.spectra, spectra).max() < 0.02


def test_salinas_a_has_six_similar_crops_and_two_corrupted_pixels(shared):
    cube = loadmat(shared("data/SalinasA_corrected.mat"))["salinasA_corrected"]
    labels = loadmat(shared("data/SalinasA_gt.mat"))["salinasA_gt"]
    crops = np.array([cube[labels == label].mean(axis=0) for label in np.unique(labels)[1:]])
    found = hsilab.unmix(cube, backend="numpy")
    assert found.count == len(crops)
    assert metrics.sad(found.spectra, crops) < 0.05


def test_curved_mixing_is_not_taken_for_linear():
    cube = scene(snr=0)[0].reshape(-1, 40)
    noise = 1e-3 * np.random.default_rng(0).standard_normal(cube.shape)
    for bend, is_linear in ((0, True), (1, False)):
        pixels = cube + bend * cube**2 + noise
        axes = np.linalg.svd(pixels, full_matrices=False)[2][:12].T
        assert facets.is_linear(pixels @ axes, 4) == is_linear


@pytest.mark.parametrize(
    "settings", [{"n": 3}, {"n": 7}, {"variability": 0.04, "concentration": 0.3}], ids=str
)
def test_the_count(settings):
    cube, spectra = scene(bands=60, **settings)
    assert abs(hsilab.unmix(cube, backend="numba").count - len(spectra)) <= 1


@pytest.mark.parametrize("n", [1, 2, 4, 7, 12])
def test_any_n_on_scenes_that_are_no_mixture(n):
    rng = np.random.default_rng(n)
    few_spectra = rng.random((12, 12))[rng.integers(12, size=(40, 40))]
    for cube in (few_spectra, rng.standard_normal((40, 40, 12)), rng.random((40, 40, 12))):
        found = hsilab.unmix(cube, n, backend="numba")
        assert np.isfinite(found.spectra).all()
        np.testing.assert_allclose(found.abundances.sum(axis=2), 1, atol=1e-5)
