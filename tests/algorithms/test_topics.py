import numpy as np
import pytest
from scipy import stats
from support import BANDS, mixture

import hsilab
from hsilab import metrics
from hsilab.backends.topics import cpu, reference
from hsilab.io.arrays import fold_columns
from hsilab.io.reading import read_array


@pytest.mark.parametrize(("n", "is_short"), [(3, False), (3, True), (11, True), (45, False)])
@pytest.mark.parametrize("sparsity", [0, 0.3])
def test_a_step_is_the_papers_equations(backend, either_kernel, n, is_short, sparsity):
    cube = mixture(9, 17)[0]
    cube = (30_000 * cube / cube.max()).astype("i2") if is_short else cube
    start = hsilab.plsa(cube, n, 0, backend="numpy")
    counts, shares, topics = (
        cube.reshape(-1, BANDS),
        start.abundances.reshape(-1, n).astype(float),
        start.spectra,
    )
    posterior = shares[:, None, :] * topics.T  # pixels × bands × topics
    posterior /= posterior.sum(axis=2, keepdims=True)
    expected = counts[:, :, None] * posterior
    found = hsilab.plsa(
        cube, n, 1, abundance_sparsity=sparsity, spectrum_sparsity=sparsity, backend=backend
    )
    for ours, theirs in (
        (found.abundances.reshape(-1, n), expected.sum(axis=1)),
        (found.spectra, expected.sum(axis=0).T),
    ):
        theirs = np.maximum(
            theirs / theirs.sum(axis=1, keepdims=True) - sparsity / theirs.shape[1], 0
        )
        np.testing.assert_allclose(ours, theirs / theirs.sum(axis=1, keepdims=True), atol=2e-6)


@pytest.mark.parametrize("n", [3, 45])
def test_the_likelihood_never_falls(backend, n):
    cube = mixture(9, 17)[0]
    found = hsilab.plsa(cube, n, 60, tol=1e-12, backend=backend)
    assert len(found.likelihood) == 60
    assert np.diff(found.likelihood).min() > -1e-7
    expected = np.sum(cube * np.log(found.abundances @ found.spectra)) / cube.sum()
    assert found.likelihood[-1] == pytest.approx(expected, abs=1e-6)


def test_the_stopping_test_waits_for_convergence():
    cube = mixture()[0]
    early, full = hsilab.plsa(cube, 4, tol=1e-6), hsilab.plsa(cube, 4, tol=1e-14)
    assert 10 < len(early.likelihood) < 1000
    assert full.likelihood[-1] - early.likelihood[-1] < 0.02 * np.ptp(full.likelihood)


def test_deplsa_rebuilds_the_cube(backend):
    cube = mixture(9, 17, n=3, noise=0)[0]
    found = hsilab.deplsa(cube, 3, deep_topics=45, iterations=200, backend=backend)
    assert (
        metrics.reconstruction_error(
            cube, found.scale[..., None] * found.abundances @ found.spectra
        )
        < 0.05
    )


def test_a_mean_removed_cube_is_refused():
    with pytest.raises(hsilab.InputError, match="negative"):
        hsilab.plsa(mixture()[0] - mixture()[0].mean(axis=(0, 1)), 3)


def test_unmix_recovers_a_shaded_mixture(backend):
    cube, spectra, shares = mixture(noise=0.0005)
    shade = np.random.default_rng(1).uniform(0.5, 1, (20, 24))
    shade[0, :4] = 1
    found = hsilab.unmix(cube * shade[..., None] * 100, backend=backend)
    order = metrics.match(found.spectra, spectra)[0]
    assert found.count == 4
    np.testing.assert_allclose(found.spectra[order], spectra * 100, atol=4)
    np.testing.assert_allclose(found.abundances[..., order], shares, atol=0.05)
    np.testing.assert_allclose(found.abundances.sum(axis=2), 1, atol=1e-6)
    np.testing.assert_allclose(found.scale, shade, atol=0.05)


@pytest.mark.parametrize(
    ("scene", "truth", "sad", "rmse"),
    [("samson_1", "Samson_GT", 0.023, 0.020), ("jasperRidge2_R198", "Jasper_GT", 0.040, 0.036)],
)
def test_unmix_on_real_scenes(shared, scene, truth, sad, rmse):
    cube, path = hsilab.read(shared(f"data/{scene}.mat")), shared(f"data/{truth}.mat")
    spectra, shares = read_array(path, "M").T, fold_columns(read_array(path, "A"), *cube.shape[:2])
    errors = []
    for seed in range(10):
        found = hsilab.unmix(cube, len(spectra), seed)
        converted = metrics.peak_abundances(found.abundances, found.spectra)
        order = metrics.match(found.spectra, spectra)[0]
        errors.append(
            [metrics.sad(found.spectra, spectra), metrics.rmse(converted[..., order], shares)]
        )
    assert (np.mean(errors, axis=0) <= [sad, rmse]).all()
    assert (np.max(errors, axis=0) <= [1.5 * sad, 1.5 * rmse]).all()


@pytest.mark.parametrize("width", [3, 250])
def test_starts_are_uniform_on_the_simplex(width):
    rows = cpu.random_rows(20_000, width, 12345)
    np.testing.assert_allclose(rows, reference.random_rows(20_000, width, 12345), rtol=1e-5)
    np.testing.assert_allclose(rows.sum(axis=1), 1, rtol=1e-5)
    assert stats.kstest(rows[:, 1], stats.beta(1, width - 1).cdf).pvalue > 0.001
    assert abs(np.corrcoef(rows[1:, 0], rows[:-1, 0])[0, 1]) < 0.03
    assert len(np.unique(rows, axis=0)) == len(rows)
