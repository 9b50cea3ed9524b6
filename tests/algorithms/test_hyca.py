import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
import scipy.optimize
from support import mixture

import hsilab
from hsilab import Measurements, metrics
from hsilab.experiments.scenes.generated import add_noise, squares


def small_problem():
    cube, spectra, _ = mixture(3, 5, n=3, noise=0.05)
    cube[1, 2] = np.nan
    return cube, spectra, hsilab.hyca_encode(cube, 2, 2, spectra, sensing="gaussian")


def test_measurements_are_inner_products(backend):
    cube, spectra, _ = mixture(7, 9, n=3)
    found = hsilab.hyca_encode(cube, 2, 4, spectra, backend=backend)
    matrices = np.tile(found.matrices, (2, 3, 1, 1))[:7, :9]
    np.testing.assert_allclose(found.values, np.einsum("ijqb,ijb->ijq", matrices, cube), atol=1e-6)


@pytest.fixture(scope="module")
def minimum():
    """The coefficients that a general solver finds, with a slack variable for each difference."""
    _, spectra, found = small_problem()
    forward = np.tile(found.matrices, (2, 3, 1, 1))[:3, :5] @ spectra.T
    basis = np.eye(45).reshape(3, 5, 3, 45)
    steps = np.concatenate([basis - np.roll(basis, 1, axis) for axis in (0, 1)]).reshape(90, 45)
    known = np.isfinite(found.values)
    matrix, values = np.einsum("ijqn,ijnz->ijqz", forward, basis)[known], found.values[known]
    result = scipy.optimize.minimize(
        lambda x: (
            0.5 * np.sum((matrix @ x[:45] - values) ** 2) + 0.05 * x[45:].sum(),
            np.r_[matrix.T @ (matrix @ x[:45] - values), np.full(90, 0.05)],
        ),
        np.ones(135),
        jac=True,
        method="SLSQP",
        bounds=[(0, None)] * 135,
        constraints=scipy.optimize.LinearConstraint(
            np.block([[steps, np.eye(90)], [-steps, np.eye(90)]]), 0
        ),
        options={"ftol": 1e-12, "maxiter": 1000},
    )
    return result.x[:45].reshape(3, 5, 3)


@pytest.mark.parametrize("solver", ["fast", "fft"])
def test_both_solvers_reach_the_convex_minimum(backend, solver, minimum):
    cube, spectra, found = small_problem()
    decoded = hsilab.hyca_decode(found, 2000, solver, lam=0.05, mu=0.3, backend=backend)
    np.testing.assert_allclose(decoded, minimum @ spectra + 0 * cube, atol=2e-3)


@pytest.mark.parametrize("shape", [(1, 1), (1, 70), (33, 16)])
@pytest.mark.parametrize("settings", [{"joint": True, "inner_steps": 3}, {"solver": "fft"}])
def test_backends_agree_at_any_size(backend, shape, settings):
    cube, spectra, _ = mixture(40, 70, n=3)
    found = hsilab.hyca_encode(cube[: shape[0], : shape[1]], 2, 4, spectra, sensing="gaussian")
    expected = hsilab.hyca_decode(found, 31, **settings, backend="numpy")
    np.testing.assert_allclose(
        hsilab.hyca_decode(found, 31, **settings, backend=backend), expected, atol=1e-4
    )


@pytest.mark.parametrize("sensing", ["gaussian", "subspace"])
@pytest.mark.parametrize(("q", "snr", "least"), [(5, None, 70), (3, None, 50), (5, 30, 40)])
def test_psnr_on_the_papers_scene(shared, sensing, q, snr, least):
    found = []
    for seed in range(5):
        cube, truth = squares(shared("data/USGS_1995_Library.mat"), seed)
        seen = cube if snr is None else add_noise(cube, snr, seed)
        decoded = hsilab.hyca_decode(
            hsilab.hyca_encode(seen, q, spectra=truth.spectra, sensing=sensing)
        )
        found.append(metrics.psnr(decoded, cube))
    assert np.mean(found) >= least


@pytest.mark.parametrize(("settings", "least"), [({}, 42.5), ({"sensing": "gaussian"}, 35)])
def test_psnr_on_jasper_at_any_scale(shared, settings, least):
    cube = np.asarray(hsilab.read(shared("data/jasperRidge2_R198.mat"))) / 5000
    found = [
        metrics.psnr(hsilab.hyca_decode(hsilab.hyca_encode(c, **settings)), c)
        for c in (cube, cube * 1e4)
    ]
    assert found[0] >= least
    assert found[1] == pytest.approx(found[0], abs=0.01)


def test_a_file_keeps_everything(tmp_path):
    place = hsilab.Georeference(
        (30, 0, 5, 0, -30, 9), "EPSG:32633", envi_fields=(("map info", "x"),)
    )
    cube = hsilab.Cube(mixture()[0], np.arange(12) + 400.5, nodata=-9999, georeference=place)
    (before := hsilab.hyca_encode(cube)).save(tmp_path / "cube.hyca")
    np.testing.assert_equal(vars(Measurements.load(tmp_path / "cube.hyca")), vars(before))


def test_a_version_1_file_still_opens():
    found = Measurements.load(Path(__file__).with_name("version-1.npz"))
    assert metrics.psnr(hsilab.hyca_decode(found), mixture(6, 7, noise=0)[0]) > 80


def test_damaged_files_are_refused_by_name(tmp_path):
    small_problem()[2].save(path := tmp_path / "cube.npz")
    whole, original = path.read_bytes(), Measurements.load(path)
    for cut in range(0, len(whole), 97):
        path.write_bytes(whole[:cut])
        with pytest.raises(hsilab.InputError, match=r"cube\.npz"):
            Measurements.load(path)
    for place in range(0, len(whole), 5):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x41]) + whole[place + 1 :])
        try:  # some bytes, such as dates, mean nothing
            np.testing.assert_equal(vars(Measurements.load(path)), vars(original))
        except hsilab.InputError as error:
            assert "cube.npz" in str(error)


def test_newer_and_pickled_files_are_refused(tmp_path):
    np.savez(tmp_path / "new.npz", description=json.dumps({"format": "hsilab-hyca", "version": 3}))
    with pytest.raises(hsilab.InputError, match=r"new\.npz has format version 3.*Upgrade"):
        Measurements.load(tmp_path / "new.npz")
    np.savez(tmp_path / "code.npz", description=np.array([zipfile.Path], object))
    with pytest.raises(hsilab.InputError, match=r"code\.npz.*pickle"):
        Measurements.load(tmp_path / "code.npz")
