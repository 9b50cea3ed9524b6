import itertools

import numpy as np
import pytest
import scipy.linalg
import scipy.optimize
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA
from support import BANDS, mixture

import hsilab
from hsilab.backends import open_backend


@pytest.mark.parametrize("factor", [1, 1e-4])
def test_counts_on_indian_pines(shared, backend, factor):
    cube = np.load(shared("data/Indian_pines_corrected.npy")) * float(factor)
    assert [hsilab.vd(cube, rate, backend=backend) for rate in (1e-3, 1e-4, 1e-5)] == [48, 43, 37]
    assert hsilab.hysime(cube, backend=backend) == 18


@pytest.mark.parametrize("reduce", [hsilab.pca, hsilab.spca])
@pytest.mark.parametrize("standardize", [False, True])
def test_components_match_scikit_learn(backend, reduce, standardize):
    cube = mixture()[0]
    matrix = cube.reshape(-1, BANDS) / (cube.std(axis=(0, 1)) if standardize else 1)
    oracle = PCA(3, svd_solver="full").fit(matrix)
    found = reduce(cube, 3, standardize=standardize, backend=backend)
    np.testing.assert_allclose(found.components, oracle.components_, atol=1e-6)
    np.testing.assert_allclose(found.variances * 480 / 479, oracle.explained_variance_, rtol=1e-6)
    np.testing.assert_allclose(found.scores.reshape(-1, 3), oracle.transform(matrix), atol=1e-5)


@pytest.mark.parametrize("extract", [hsilab.nfindr, hsilab.osp, hsilab.vca])
@pytest.mark.parametrize("noise", [0, 0.001])
def test_extractors_find_the_planted_pixels(backend, extract, noise):
    cube = mixture(noise=noise)[0]
    found = extract(cube, 4, backend=backend)
    assert sorted(found.positions.tolist()) == [[0, 0], [0, 1], [0, 2], [0, 3]]
    np.testing.assert_array_equal(found.spectra, cube[tuple(found.positions.T)])


@given(seed=st.integers(0, 999))
def test_no_swap_enlarges_nfindrs_simplex(backend, seed):
    cube = np.random.default_rng(seed).random((8, 9, BANDS))
    points = np.c_[np.ones(72), PCA(3, svd_solver="full").fit_transform(cube.reshape(-1, BANDS))]
    simplex = points[hsilab.nfindr(cube, 4, seed, backend=backend).positions @ [9, 1]]
    swapped = np.tile(simplex, (4, 72, 1, 1))
    swapped[np.arange(4), :, np.arange(4)] = points
    assert np.abs(np.linalg.det(swapped)).max() <= abs(np.linalg.det(simplex)) * (1 + 1e-8)


def test_nfindr_survives_a_singular_start(backend):
    cube = np.ones((40, 40, BANDS))
    cube[7, 3:6] = mixture()[1][:3]
    assert len(np.unique(hsilab.nfindr(cube, 4, backend=backend).spectra, axis=0)) == 4


def test_osp_picks_the_pivots_of_qr(backend):
    cube = mixture(70, 70, noise=0.05)[0]
    pivots = scipy.linalg.qr(cube.reshape(-1, BANDS).T, mode="r", pivoting=True)[1]
    np.testing.assert_array_equal(
        hsilab.osp(cube, 10, backend=backend).positions @ [70, 1], pivots[:10]
    )


@pytest.mark.parametrize("algorithm", [hsilab.nfindr, hsilab.osp, hsilab.vca, hsilab.unmix])
def test_more_endmembers_than_the_rank(algorithm):
    with pytest.raises(hsilab.InputError, match=r"n is 7.*only 4"):
        algorithm(mixture(noise=0)[0], 7)


def simplex_oracle(spectra, pixel):
    """The best of the equality-constrained fits on every subset."""
    best = np.inf
    for size in range(1, len(spectra) + 1):
        for subset in map(np.array, itertools.combinations(spectra, size)):
            rest = np.linalg.lstsq((subset[1:] - subset[0]).T, pixel - subset[0], rcond=1e-10)[0]
            shares = np.r_[1 - rest.sum(), rest]
            if shares.min() >= 0:
                best = min(best, np.linalg.norm(shares @ subset - pixel))
    return best


@given(seed=st.integers(0, 999), flaw=st.sampled_from(["none", "duplicate", "zero", "mixture"]))
def test_constrained_abundances_are_optimal(backend, seed, flaw):
    cube, spectra, _ = mixture(2, 4, n=5, noise=0.2, seed=seed)
    spectra[4] = {
        "none": spectra[4],
        "duplicate": spectra[0],
        "zero": 0,
        "mixture": spectra[:2].mean(0),
    }[flaw]
    positive, summed = (
        solve(cube, spectra, backend=backend) for solve in (hsilab.nnls, hsilab.fcls)
    )
    assert min(positive.min(), summed.min()) >= 0
    np.testing.assert_allclose(summed.sum(axis=2), 1, atol=1e-6)
    for place in np.ndindex(2, 4):
        errors = [
            np.linalg.norm(shares[place] @ spectra - cube[place]) for shares in (positive, summed)
        ]
        best = [
            scipy.optimize.nnls(spectra.T, cube[place])[1],
            simplex_oracle(spectra, cube[place]),
        ]
        np.testing.assert_allclose(errors, best, atol=1e-5)


def test_more_spectra_than_bands(backend):
    cube, spectra = mixture(3, 5, noise=0.3)[0], mixture(n=20, seed=1)[1]
    errors = np.linalg.norm(hsilab.nnls(cube, spectra, backend=backend) @ spectra - cube, axis=2)
    best = [scipy.optimize.nnls(spectra.T, pixel)[1] for pixel in cube.reshape(-1, BANDS)]
    np.testing.assert_allclose(errors.ravel(), best, atol=1e-5)


def test_uls_is_least_squares(backend):
    cube, spectra, _ = mixture()
    expected = np.linalg.lstsq(spectra.T, cube.reshape(-1, BANDS).T)[0].T
    np.testing.assert_allclose(
        hsilab.uls(cube, spectra, backend=backend).reshape(-1, 4), expected, atol=1e-6
    )


def test_isra_stays_positive_and_tends_to_nnls(backend):
    cube, spectra, _ = mixture(noise=0.2)
    cube[0, 0] = np.linspace(-1, 0.1, BANDS)
    found = hsilab.isra(cube, spectra, 20_000, backend=backend)
    assert found.min() >= 0
    np.testing.assert_allclose(found, hsilab.nnls(cube, spectra), atol=5e-3)


@pytest.mark.parametrize("estimate", [hsilab.uls, hsilab.nnls, hsilab.fcls, hsilab.isra])
def test_spectra_with_another_band_count(estimate):
    with pytest.raises(hsilab.InputError, match=r"\(3, 11\).*\(n, 12\)"):
        estimate(mixture()[0], np.ones((3, 11)))


@pytest.mark.parametrize(
    "stages", list(itertools.product(["vd", "hysime"], ["pca", "spca"], ["uls", "isra"]))
)
def test_a_chain_is_its_stages_with_one_upload(backend, either_kernel, stages, monkeypatch):
    (count, reduce, estimate), cube, sizes = stages, mixture()[0], []
    kind = type(open_backend(backend, 0))
    put = kind.put
    monkeypatch.setattr(kind, "put", lambda *args: sizes.append(args[1].size) or put(*args))
    found = hsilab.chain(cube, 4, count, reduce, "nfindr", estimate, backend=backend)
    assert sizes.count(cube.size) == 1
    assert found.count == getattr(hsilab, count)(cube)
    np.testing.assert_array_equal(found.spectra, hsilab.nfindr(cube, 4).spectra)
    np.testing.assert_allclose(
        found.abundances, getattr(hsilab, estimate)(cube, found.spectra), atol=1e-4
    )


def test_any_stage_of_a_chain_may_be_a_function():
    cube, spectra, shares = mixture(noise=0)
    found = hsilab.chain(
        cube, count=lambda _: 4, reduce=hsilab.pca, estimate=lambda c, s: c @ np.linalg.pinv(s)
    )
    np.testing.assert_allclose(found.abundances, shares, atol=1e-9)
    np.testing.assert_allclose(
        hsilab.chain(cube, 4, extract=lambda *_: spectra).abundances, shares, atol=1e-5
    )
