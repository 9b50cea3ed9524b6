"""What counts as no-data, and what becomes of the pixels and bands that hold it."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import BANDS, mixture, write_envi

import hsilab
from hsilab.pixels import screening, screening_kernels
from hsilab.pixels.lazy import Windows
from hsilab.pixels.survey import Surveyor

COUNTS = np.rint(5000 * mixture(30, 40)[0])
draws = np.random.default_rng(1).random((30, 40))


def surveyed(data, **declared):
    """Survey in plain NumPy, and check that streaming the cube changes nothing."""
    found, streamed = (
        Surveyor(hsilab.Cube(values, **declared)).survey(partial(screening.screen, values))
        for values in (data, Windows(data.shape, data.dtype, lambda *window: data[window]))
    )
    np.testing.assert_array_equal(found.valid, streamed.valid)
    np.testing.assert_array_equal(found.good_bands, streamed.good_bands)
    return found


def assert_loses(data, pixels=False, bands=(), **declared):
    found = surveyed(data, **declared)
    np.testing.assert_array_equal(~found.valid, np.broadcast_to(pixels, data.shape[:2]))
    assert np.flatnonzero(~found.good_bands).tolist() == list(bands)
    return found


@pytest.mark.parametrize("value", [1e9, -1e11, 1e20, 9.96921e36, 3.4e38, -3.4e38])
@pytest.mark.parametrize("bands", [slice(None), slice(4, 5), slice(6, None)])
def test_wild_values_are_no_data(value, bands):
    cube = COUNTS.astype("f4")
    cube[draws < 0.01, bands] = value
    assert_loses(cube, draws < 0.01)


@pytest.mark.parametrize("value", [1e11, 1e20, 9.96921e36])
@pytest.mark.parametrize("share", [0.6, 0.99])
def test_a_wild_fill_may_cover_most_of_the_scene(value, share):
    cube = COUNTS.astype("f4")
    cube[draws < share] = value
    assert_loses(cube, draws < share)


def test_a_wild_integer():
    cube = COUNTS.astype("i4")
    cube[3, 5, 2] = 2**31 - 1
    assert_loses(cube, (cube > 10**9).any(axis=2))


@pytest.mark.parametrize("scale", [1e-22, 1e-4, 1, 1e22])
def test_a_fire_is_data_in_any_units(scale):
    cube = COUNTS * scale
    cube[3, 5, 8:] *= 2000
    assert_loses(cube)


@pytest.mark.parametrize(
    ("dtype", "code", "scale"),
    [
        ("i2", -9999, 1),
        ("i2", -32768, 1),
        ("u2", 65535, 1),
        ("f4", -9999, 1e-4),
        ("f4", 65535, 1e-4),
    ],
)
@pytest.mark.parametrize("share", [0.001, 0.1])
def test_an_undeclared_code_in_some_bands(dtype, code, scale, share):
    cube = COUNTS.copy()
    cube[draws < share, 6:] = code
    assert_loses(cube.astype(dtype) * np.dtype(dtype).type(scale), draws < share)


def test_saturation_is_data_unless_it_lines_an_edge():
    cube = COUNTS.astype("u2")
    cube[10:14, 10:14] = 65535
    cube[20, 20] = np.linspace(5000, 90_000, BANDS).clip(0, 65535)
    assert_loses(cube)
    cube[10:14, 10:14], cube[:, :3] = COUNTS[10:14, 10:14], 65535
    assert_loses(cube, np.arange(40) < 3)


def test_a_code_within_a_noisy_bands_range_is_data():
    cube = COUNTS.copy()
    cube[..., 3] = np.random.default_rng(0).normal(0, 5000, (30, 40))
    cube[7, 7, 3] = -9999
    assert_loses(cube)


@pytest.mark.parametrize("fill", [-9999.0, -50.0])
@pytest.mark.parametrize("share", [0.005, 0.3, 0.9])
def test_a_fill_that_differs_by_band(fill, share):
    cube = COUNTS.copy()
    cube[draws < share] = fill / np.linspace(0.9, 3, BANDS)
    assert_loses(cube, draws < share)


@pytest.mark.parametrize(
    "cube",
    [
        COUNTS - COUNTS.mean(),
        np.log(COUNTS / 1e4),
        np.random.default_rng(0).normal(size=(30, 40, 4)),
    ],
    ids=["less its mean", "logarithms", "noise"],
)
def test_pixels_with_no_positive_value_are_data_in_a_signed_cube(cube):
    cube = (cube + (draws[..., None] - 0.8) * 8 * cube.std()).repeat(2, axis=0)
    assert (cube < 0).all(axis=2).any()
    assert_loses(cube)


@pytest.mark.parametrize("share", [0.15, 0.5, 0.999])
@pytest.mark.parametrize("gap", [np.nan, -9999])
def test_a_band_with_many_gaps_goes_and_its_pixels_stay(share, gap):
    cube = COUNTS.copy()
    cube[draws < share, 7] = gap
    assert_loses(cube, bands=[7])


def test_a_few_gaps_cost_their_pixels():
    cube = COUNTS.copy()
    cube[draws < 0.01, 7] = np.nan
    assert_loses(cube, draws < 0.01)


def test_scattered_gaps_are_filled_to_within_the_noise():
    clean = mixture(60, 60, bands=40)[0]
    gaps = np.random.default_rng(0).random(clean.shape) < 0.03
    found = assert_loses(cube := np.where(gaps, np.nan, clean))
    assert found.filled_pixels == gaps.any(axis=2).sum() > 2000
    np.testing.assert_array_equal(found.data[~gaps], clean[~gaps])
    assert (found.data - clean)[gaps].std() < 1.2 * 0.005
    scores = [hsilab.rx(values, backend="numpy").ravel() for values in (cube, clean)]
    assert np.corrcoef(scores)[0, 1] > 0.9
    assert hsilab.hysime(cube, backend="numpy") == 4


def test_a_band_that_varies_in_one_pixel_is_good_and_one_that_varies_in_no_data_is_not():
    cube = COUNTS.copy()
    cube[..., 2:4], cube[17, 9, 2] = 5, 6
    cube[:10, :, 3], cube[:10, :, 4:] = COUNTS[:10, :, 3], np.nan
    assert_loses(cube, np.arange(30)[:, None] < 10, bands=[3])


@pytest.mark.parametrize("dtype", ["i2", "f4"])
@given(
    shape=st.tuples(st.integers(1, 40), st.integers(1, 40), st.integers(1, 20)),
    order=st.permutations([0, 1, 2]),
    marker=st.sampled_from([np.nan, 5, -2]),
    odd=st.sampled_from([0, 0.01, 0.3]),
    seed=st.integers(0, 99),
)
def test_the_kernels_screen_as_numpy_does(dtype, shape, order, marker, odd, seed):
    rng = np.random.default_rng(seed)
    data = rng.integers(-3, 60, shape).astype(dtype)
    data[rng.random(shape) < odd / 5] = 100
    data[rng.random(shape[:2]) < odd] = rng.choice([0, -2, 5, 7])
    if dtype == "f4":
        data[rng.random(shape) < odd / 5] = rng.choice([np.nan, np.inf])
    good = rng.random(shape[2]) >= odd
    good[-1] = True
    low, high = rng.integers([-9, 60], [-2, 70], (shape[2], 2)).T.astype(float)
    bounds = screening.bounds_for(data.dtype, low, high, good, marker)
    stored = data.transpose(order).copy().transpose(np.argsort(order))
    np.testing.assert_array_equal(
        screening_kernels.screen(stored, bounds), screening.screen(data, bounds)
    )


@pytest.mark.parametrize("value", [1e11, -9999, np.nan, 0])
@pytest.mark.parametrize("layout", [np.ascontiguousarray, np.asfortranarray])
@pytest.mark.usefixtures("either_kernel")
def test_one_odd_pixel_is_found_by_every_kind_of_first_pass(backend, value, layout):
    cube, spectra = mixture(40, 50)[:2]
    calls = (
        hsilab.rx,
        partial(hsilab.uls, spectra=spectra),
        lambda cube, backend: hsilab.osp(cube, 4, backend=backend).positions,
        lambda cube, backend: hsilab.plsa(cube, 3, 2, backend=backend).scale,
    )
    valid = np.arange(2000).reshape(40, 50) < 1999
    expected = [call(hsilab.Cube(cube, valid=valid), backend="numpy") for call in calls]
    cube[39, 49, slice(None) if value == 0 else -1] = value
    for call, wanted in zip(calls, expected, strict=True):
        np.testing.assert_allclose(call(layout(cube), backend=backend), wanted, 1e-5, 1e-6)


@pytest.mark.parametrize(("dtype", "code"), [("i2", -9999), ("u2", 65535)])
def test_gains_that_differ_by_band_disguise_no_code(tmp_path, dtype, code):
    cube = COUNTS.astype(dtype)
    cube[draws < 0.01, 6:] = code
    gains = ", ".join(map(str, np.linspace(0.02, 0.07, BANDS)))
    header = write_envi(tmp_path / "a.img", cube, extra=f"data gain values = {{{gains}}}")
    np.testing.assert_array_equal(hsilab.read(header).valid, draws >= 0.01)
