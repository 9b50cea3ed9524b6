"""Libraries with gaps, shade and other units, and spectra that are hard to tell apart."""

import numpy as np
import pytest
import scipy.optimize
from hypothesis import given
from hypothesis import strategies as st
from support import BANDS, mixture

import hsilab
from hsilab.algorithms import abundances, blocks
from hsilab.algorithms.selecting_spectra import select
from hsilab.backends.solvers import cpu, reference

CUBE, SPECTRA, SHARES = mixture(6, 8)
STUB = np.where(np.arange(BANDS) < 2, 0.3, np.nan)
each_estimator = pytest.mark.parametrize("name", abundances.METHODS)


def run(name, spectra, cube=CUBE):
    return getattr(hsilab, name)(cube, spectra, backend="numpy")


@each_estimator
def test_a_short_spectrum_is_left_out_by_name(name):
    library = hsilab.Library(("stub", *"abcd"), np.vstack([STUB, SPECTRA]))
    with pytest.warns(UserWarning, match="'stub', which would leave only 2 of 12 bands"):
        found = run(name, library)
    assert np.isnan(found[..., 0]).all()
    np.testing.assert_array_equal(found[..., 1:], run(name, SPECTRA))


@each_estimator
@pytest.mark.parametrize("mark", ["mask", "masks in a list", -9999, -1.23e34])
def test_a_missing_value_costs_only_its_band(name, mark):
    spectra = SPECTRA.copy()
    spectra[1, 7] = 55 if isinstance(mark, str) else mark
    if isinstance(mark, str):
        spectra = np.ma.masked_equal(spectra, 55)
    found = run(name, list(spectra) if mark == "masks in a list" else spectra)
    expected = run(name, np.delete(SPECTRA, 7, axis=1), np.delete(CUBE, 7, axis=2))
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("name", ["uls", "nnls", "isra"])
@pytest.mark.parametrize("shade", [np.full(BANDS, 0.01), np.linspace(1e-6, 2e-6, BANDS)])
def test_shade_takes_no_share(name, shade):
    with pytest.warns(UserWarning, match=r"spectra\[4\], which is nearly black"):
        found = run(name, np.vstack([SPECTRA, shade]))
    np.testing.assert_array_equal(found, np.pad(run(name, SPECTRA), ((0, 0), (0, 0), (0, 1))))


def test_fcls_measures_shade_and_dark_water_is_no_shade():
    found = run("fcls", np.vstack([SPECTRA, np.full(BANDS, 1e-6)]), 0.7 * CUBE)
    assert found[..., 4].mean() == pytest.approx(0.3, abs=0.01)
    water = np.linspace(0.02, 0.001, BANDS)
    assert select(np.vstack([SPECTRA, water]), np.ones(BANDS, bool)).kept.all()


@each_estimator
@pytest.mark.parametrize("factor", [1e-4, 1e-2, 1e2, 1e4])
def test_a_library_in_other_units_is_refused(name, factor):
    with pytest.raises(hsilab.InputError, match="not in the same units"):
        run(name, hsilab.Library(tuple("abcd"), SPECTRA * factor))


def test_only_fcls_needs_arrays_in_the_cubes_units():
    np.testing.assert_allclose(run("nnls", SPECTRA * 100) * 100, run("nnls", SPECTRA), atol=1e-6)
    with pytest.raises(hsilab.InputError, match="not in the same units"):
        run("fcls", SPECTRA * 100)


def test_a_few_bright_objects_are_not_taken_for_other_units():
    cube = mixture(40, 40)[0] / 50
    cube[0, 1:5] = SPECTRA
    np.testing.assert_allclose(run("fcls", SPECTRA, cube)[0, 1:5], np.eye(4), atol=1e-6)


@pytest.mark.parametrize(
    ("spectra", "message"),
    [
        (SPECTRA[0], "two different spectra"),
        (SPECTRA[[0, 0]], "two different spectra"),
        (SPECTRA * STUB, "only 2 of the cube's 12 good bands"),
        (0 * SPECTRA, "all zero"),
        ("library.csv", "real numbers"),
    ],
)
def test_useless_spectra_are_refused(spectra, message):
    with pytest.raises(hsilab.InputError, match=message):
        run("fcls", spectra)


def test_an_encoders_basis_leaves_out_the_same_spectra():
    spectra = np.vstack([SPECTRA, STUB, np.full(BANDS, 1e-6)])
    with pytest.warns(UserWarning, match=r"spectra\[4\].*spectra\[5\]"):
        found = hsilab.hyca_encode(CUBE, spectra=spectra, backend="numpy")
    expected = hsilab.hyca_encode(CUBE, spectra=SPECTRA, backend="numpy")
    np.testing.assert_array_equal(found.values, expected.values)


@given(seed=st.integers(0, 999), gaps=st.floats(0, 0.4))
def test_kept_spectra_share_most_bands_of_the_longest(seed, gaps):
    rng = np.random.default_rng(seed)
    spectra = np.where(rng.random((9, 60)) < gaps * rng.random((9, 1)), np.nan, rng.random((9, 60)))
    chosen = select(spectra, good := rng.random(60) < 0.9)
    covers = np.isfinite(spectra) & good
    np.testing.assert_array_equal(chosen.bands, covers[chosen.kept].all(axis=0))
    assert chosen.bands.sum() >= 0.75 * covers.sum(axis=1).max()
    assert list(chosen.reasons) == np.flatnonzero(~chosen.kept).tolist()


@pytest.mark.parametrize("marked", [False, True])
def test_resampling_bridges_a_lost_channel_but_not_a_gap(marked):
    grid = np.r_[400:1000:2.0, 1000:2500:20.0]
    has = ((grid <= 1300) | (grid >= 1500)) & (grid != 1700)
    values = np.where(has, grid, np.nan)
    library = hsilab.Library(("ramp",), *((values, grid) if marked else (grid[has], grid[has])))
    bands = np.arange(405.0, 2400, 10)
    expected = np.where((bands > 1305) & (bands < 1495), np.nan, bands)
    found = library.resampled(hsilab.Cube(np.ones((1, 1, len(bands))), bands))
    np.testing.assert_allclose(found[0], expected, atol=5)


@pytest.mark.parametrize("offset", [1e2, 1e3, 1e5, 1e8])
def test_a_shared_offset_costs_no_accuracy(backend, offset):
    cube = mixture(6, 8, noise=0.1)[0]
    pixels, spectra = cube.reshape(-1, BANDS) + offset, SPECTRA + offset
    expected = {
        "uls": np.linalg.lstsq(spectra.T, pixels.T)[0].T,
        "nnls": [scipy.optimize.nnls(spectra.T, pixel)[0] for pixel in pixels],
        "fcls": run("fcls", SPECTRA, cube).reshape(-1, 4),
    }
    for name, right in expected.items():
        found = getattr(hsilab, name)(cube + offset, spectra, backend=backend)
        np.testing.assert_allclose(found.reshape(-1, 4), right, atol=1e-5, err_msg=name)
    found = hsilab.isra(SHARES @ spectra, spectra, backend=backend)
    np.testing.assert_allclose(found[1:], SHARES[1:], atol=1e-4)


def test_an_offset_beside_shade(backend):
    spectra = np.vstack([SPECTRA + 1e5, np.zeros(BANDS)])
    shares = np.concatenate([0.8 * SHARES, np.full((6, 8, 1), 0.2)], axis=2)
    found = hsilab.fcls(shares @ spectra, spectra, backend=backend)
    np.testing.assert_allclose(found, shares, atol=1e-5)


def test_ordinary_and_repeated_spectra_stay_on_the_backend(monkeypatch):
    monkeypatch.delattr(abundances.solvers, "nearest_mixtures")
    for solve in (hsilab.nnls, hsilab.fcls):
        found = solve(CUBE, np.vstack([SPECTRA, SPECTRA[0]]), backend="numba")
        np.testing.assert_allclose(found[..., 1:4], SHARES[..., 1:], atol=0.05)


def test_long_solves_come_in_pieces_that_let_ctrl_c_through(monkeypatch):
    sizes = []
    monkeypatch.setattr(
        cpu, "map_on_threads", lambda _, parts: sizes.extend(p.stop - p.start for p in parts)
    )
    cpu.nonnegative(np.empty((20_000, 500)), np.eye(500), 200, False)
    assert sum(sizes) == 20_000
    assert max(sizes) < 20


def test_short_blocks_give_the_same_abundances(monkeypatch):
    expected, sizes = run("nnls", SPECTRA), []
    solve = reference.nonnegative
    monkeypatch.setattr(blocks, "_BLOCK_PRODUCTS", 16 * BANDS * 4)
    monkeypatch.setattr(reference, "nonnegative", lambda *a: sizes.append(len(a[0])) or solve(*a))
    np.testing.assert_allclose(run("nnls", SPECTRA), expected, atol=1e-6)
    assert sizes == [16, 16, 16]
