"""The published baselines, against their papers' equations and against other solvers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog
from scipy.special import softmax
from sklearn.linear_model import Lasso

import hsilab
from hsilab.experiments.scenes.generated import add_noise, dirichlet, smooth_spectra
from hsilab.metrics import reconstruction_error, sad

CLEAN, TRUTH = dirichlet(rows=14, cols=16, bands=40, n=4, concentration=0.3)
CUBE = add_noise(CLEAN, 35).astype(float).clip(0)
PIXELS = CUBE.reshape(-1, 40)


def gain_left(spectra, tau):
    """Return by how much a linear program can lower SISAL's objective, in steps of at most 1e-3."""
    centred = PIXELS - PIXELS.mean(axis=0)
    axes, n, count = np.linalg.svd(centred, full_matrices=False)[2][:3], 4, len(PIXELS)
    corners, points = (
        np.vstack([axes @ (x - PIXELS.mean(axis=0)).T, np.ones(len(x))]) for x in (spectra, PIXELS)
    )
    shares = np.linalg.solve(corners, points)
    # The unknowns are D, in Q ← (I + D)Q, and each share's distance below zero.
    best = linprog(
        np.append(-np.eye(n), np.full(n * count, tau)),
        -np.hstack([np.kron(np.eye(n), shares.T), np.eye(n * count)]),
        shares.ravel(),
        np.hstack([np.tile(np.eye(n), n), np.zeros((n, n * count))]),
        np.zeros(n),
        [(-1e-3, 1e-3)] * n**2 + [(0, None)] * (n * count),
    )
    return tau * np.maximum(-shares, 0).sum() - best.fun


@pytest.mark.parametrize("tau", [0.1, 1])
def test_no_linear_program_improves_on_minvol(tau):
    spectra = hsilab.minvol(CUBE, 4, tau=tau, backend="numpy").spectra
    assert gain_left(spectra, tau) < 2e-4
    assert gain_left(spectra, 2 * tau) > 1e-3


@pytest.mark.parametrize(
    ("snr", "tau", "most"), [(300, 1, 0.002), (300, "noise", 0.002), (30, "noise", 0.01)]
)
def test_minvol_needs_no_pure_pixel(snr, tau, most):
    clean, truth = dirichlet(rows=60, cols=60, bands=100, purity=0.7)
    cube = add_noise(clean, snr)
    assert sad(hsilab.minvol(cube, 4, tau=tau, backend="numpy").spectra, truth.spectra) < most
    assert sad(hsilab.vca(cube, 4, backend="numpy").spectra, truth.spectra) > 0.04


def test_sparse_nmf_makes_the_papers_updates():
    start = hsilab.vca(CUBE, 4, 2, backend="numpy").spectra
    shares = hsilab.fcls(CUBE, start, backend="numpy").reshape(-1, 4).T.clip(1e-3).astype(float)
    data, spectra = PIXELS.T / CUBE.max(), (start.T / CUBE.max()).clip(1e-3)
    root = np.sqrt(len(PIXELS))
    weight = sum((root - x.sum() / np.linalg.norm(x)) / (root - 1) for x in data) / np.sqrt(40)
    for _ in range(100):
        spectra *= (data @ shares.T) / (spectra @ shares @ shares.T)
        tall_data, tall = (np.pad(m, ((0, 1), (0, 0)), constant_values=15) for m in (data, spectra))
        penalty = np.where(shares < 1e-4, 0, weight / 2 / np.sqrt(shares))
        shares *= (tall.T @ tall_data) / (tall.T @ tall @ shares + penalty)
    for dimensions, error in ((40, 1e-5), (None, 2e-3)):
        found = hsilab.sparse_nmf(
            CUBE, 4, 2, iterations=100, dimensions=dimensions, backend="numpy"
        )
        np.testing.assert_allclose(found.spectra, CUBE.max() * spectra.T, atol=error)
        amounts = found.scale[..., None] * found.abundances
        np.testing.assert_allclose(amounts.reshape(-1, 4), shares.T, atol=error)


def test_edaa_takes_the_papers_steps_and_makes_its_choice():
    data, trials = (PIXELS / np.linalg.norm(PIXELS, axis=1, keepdims=True)).T, []
    for rng in np.random.default_rng(3).spawn(8):
        weights = softmax(0.1 * rng.random((4, len(PIXELS))).T, axis=0)
        shares = np.full(weights.T.shape, 1 / 4)
        step = 2.0 ** rng.integers(-3, 4) / np.linalg.norm(data @ weights, 2) ** 2
        for _ in range(30):
            for _ in range(5):
                slope = -(data @ weights).T @ (data - data @ weights @ shares)
                shares = softmax(np.log(shares) - step * slope, axis=0)
            for _ in range(5):
                slope = -data.T @ ((data - data @ weights @ shares) @ shares.T)
                weights = softmax(np.log(weights) - step * np.sqrt(4 / len(PIXELS)) * slope, axis=0)
        fit = np.abs(data - data @ weights @ shares).sum()
        trials.append((np.max(np.corrcoef((data @ weights).T) - 2 * np.eye(4)), fit, shares))
    least = min(fit for _, fit, _ in trials)
    expected = min(trial for trial in trials if trial[1] <= 1.05 * least)[2]
    for dimensions, error, backend in (
        (40, 1e-4, "numpy"),
        (40, 5e-3, "numba"),
        (None, 0.02, "numpy"),
    ):
        found = hsilab.edaa(
            CUBE, 4, 3, starts=8, iterations=30, dimensions=dimensions, backend=backend
        )
        np.testing.assert_allclose(found.abundances.reshape(-1, 4), expected.T, atol=error)


@pytest.mark.parametrize("name", ["minvol", "sparse_nmf", "edaa"])
def test_an_unmixing_rebuilds_the_cube_in_its_units(name):
    brief = {
        "minvol": {},
        "sparse_nmf": {"iterations": 50, "sparsity": 0.01},
        "edaa": {"starts": 4},
    }
    found = getattr(hsilab, name)(1e4 * CUBE, 4, **brief[name], backend="numpy")
    rebuilt = found.scale[..., None] * (found.abundances @ found.spectra)
    assert reconstruction_error(1e4 * CUBE, rebuilt) < 0.04
    assert sad(found.spectra, TRUTH.spectra) < 0.05
    with pytest.raises(hsilab.InputError, match=r"n is 6, but .* only 4"):
        getattr(hsilab, name)(CLEAN, 6, backend="numpy")


@given(st.integers(0, 99), st.sampled_from([3, 40, 41, 120]), st.sampled_from([1e-3, 0.1]))
def test_sunsal_is_the_positive_lasso(seed, n, sparsity):
    rng = np.random.default_rng(seed)
    library = rng.random((n, 40)) * rng.uniform(0.5, 2, (n, 1))
    pixels = PIXELS[seed : seed + 3]
    lasso = Lasso(sparsity / 40, fit_intercept=False, positive=True, tol=1e-12, max_iter=10**5)
    expected = lasso.fit(library.T, pixels.T).coef_
    for backend in ("numpy", "numba"):
        found = hsilab.sunsal(pixels[None], library, sparsity=sparsity, backend=backend)
        np.testing.assert_allclose(found[0], expected, atol=1e-4)


def test_sunsal_takes_a_library_that_nnls_refuses():
    library = smooth_spectra(1500, 40, np.random.default_rng(0))
    cube = np.array([[0.3 * library[7] + 0.7 * library[1400], library[99]]])
    found = hsilab.sunsal(cube, library, sparsity=1e-6, backend="numba")[0]
    np.testing.assert_allclose(found[[0, 0, 1], [7, 1400, 99]], [0.3, 0.7, 1], atol=0.02)
    with pytest.raises(hsilab.InputError, match="sunsal takes up to 8192"):
        hsilab.nnls(cube, library)
    with pytest.raises(hsilab.InputError, match="up to 8192 spectra"):
        hsilab.sunsal(cube, np.ones((8193, 40)))


def test_sunsal_keeps_a_column_for_each_spectrum_that_it_leaves_out():
    library = np.vstack([np.full(40, np.nan), TRUTH.spectra, np.zeros(40)])
    with pytest.warns(UserWarning, match=r"spectra\[0\]"):
        found = hsilab.sunsal(CLEAN, library, sparsity=0, backend="numpy")
    assert np.isnan(found[..., 0]).all()
    np.testing.assert_allclose(
        found[..., 1:], np.pad(TRUTH.abundances, ((0, 0), (0, 0), (0, 1))), atol=1e-4
    )
