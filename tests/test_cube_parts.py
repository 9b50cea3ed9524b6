"""Slicing a Cube, and selecting by wavelength or mask."""

import numpy as np
import pytest
import rasterio
from hypothesis import given, settings
from hypothesis import strategies as st
from rasterio.rpc import RPC
from rasterio.transform import RPCTransformer

import hsilab
from hsilab import Cube, Georeference, InputError
from hsilab.pixels import memory
from hsilab.pixels.lazy import Windows
from hsilab.pixels.units import calibrated

DATA = np.random.default_rng(0).uniform(1, 2, (9, 8, 7))
CENTRES = np.linspace(400, 1000, 7)
GRID = (30, 4, 380000, 3, -20, 5820000)


def watched(data, asked):
    def read(rows, cols):
        asked.append((rows, cols))
        return data[rows, cols]

    return Windows(data.shape, data.dtype, read)


def picks(size, lists=False):
    slices = st.slices(size).filter(lambda key: len(range(size)[key]))
    return slices | st.lists(st.integers(-size, size - 1), min_size=1) if lists else slices


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.data(), st.booleans(), st.sampled_from([600, 2**20]))
def test_a_part_of_a_part_is_what_numpy_cuts(draws, is_lazy, budget):
    valid, good, data, centres = DATA[..., 0] > 1.2, DATA[0, 0] > 1.2, DATA, CENTRES
    cube = Cube(watched(data, []) if is_lazy else data, centres, valid=valid, good_bands=good)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(memory, "budget", lambda: budget)
        for _ in range(2):
            rows, cols, bands = (draws.draw(picks(n, i == 2)) for i, n in enumerate(cube.shape))
            cube, data = cube[rows, cols, bands], data[rows, cols, bands]
            valid, good, centres = valid[rows, cols], good[bands], centres[bands]
            assert np.array_equal(cube, data)
            assert np.array_equal(cube.data[-1, 1:], data[-1, 1:])
            assert np.array_equal(cube.declared_valid, valid)
            assert np.array_equal(cube.declared_bands, good)
            assert np.array_equal(cube.wavelengths, centres)


def test_a_window_of_a_calibrated_file_is_read_late_once_and_alone(monkeypatch):
    monkeypatch.setattr(memory, "budget", lambda: DATA.nbytes)
    stored, asked = DATA.copy(), []
    stored[3, 4] = -1
    data, nodata = calibrated(watched(stored, asked), 2, 1, -1)
    part = Cube(data, CENTRES, nodata=nodata).select((500, 800))[2:6, 3:7]
    assert not asked
    expected = hsilab.rx(np.where(stored < 0, np.nan, stored)[2:6, 3:7, 1:5], backend="numpy")
    np.testing.assert_allclose(hsilab.rx(part, backend="numpy"), expected, rtol=1e-5)
    assert asked == [(slice(2, 6), slice(3, 7))]


def test_a_part_is_surveyed_anew_and_keeps_the_no_data_value():
    data = DATA.copy()
    data[3, 4] = 7
    cube = Cube(data, nodata=7)
    assert not cube.valid[3, 4]
    assert np.argwhere(~cube[2:, 1:].valid).tolist() == [[1, 3]]


@pytest.mark.parametrize("key", [np.s_[3, -2], np.s_[..., 2], np.s_[1, 2, 3], np.s_[2:5, 0]])
def test_an_integer_gives_plain_values(key):
    assert np.array_equal(Cube(watched(DATA, []))[key], DATA[key])


@pytest.mark.parametrize("key", [np.s_[2:7, 3:], np.s_[1::3, 2::2], np.s_[::-2, 6:1:-1]])
def test_every_pixel_stays_where_it_was(key):
    one, north, east = ([float(i == term) for i in range(20)] for term in (0, 2, 1))
    model = RPC(0, 100, 52, 0.1, one, north, 4, 5, 13, 0.1, one, east, 3, 6).to_gdal()
    points = tuple((r, c, 13 + c / 9, 52 - r / 7) for r in (0, 9) for c in (0, 8))
    place = Georeference(GRID, "EPSG:32633", points, rpcs=tuple(model.items()))

    def centres(cube):
        place, (rows, cols) = cube.georeference, np.indices(cube.shape[:2]).reshape(2, -1)
        controls = [rasterio.control.GroundControlPoint(*point) for point in place.control_points]
        with RPCTransformer(dict(place.rpcs), RPC_PIXEL_ERROR_THRESHOLD=1e-6) as sensor:
            found = [sensor.xy(rows, cols)]
        for grid in (rasterio.Affine(*place.transform), controls):
            found.append(rasterio.transform.xy(grid, rows, cols))
        return np.reshape(found, (6, *cube.shape[:2])).transpose(1, 2, 0)

    whole = Cube(DATA, georeference=place)
    np.testing.assert_allclose(centres(whole[key]), centres(whole)[key], rtol=0, atol=1e-6)


def test_select_joins_ranges_and_masks_and_leaves_the_cube_alone():
    cube = Cube(DATA, np.float32(CENTRES / 1000) * np.float64(1000), valid=DATA[..., 0] > 1.2)
    part = cube.select([(400, 500), (700, 700), (900, np.inf)], DATA[..., 1] > 1.8)
    assert np.array_equal(part, DATA[..., [0, 1, 3, 5, 6]])
    assert np.array_equal(part.valid, (DATA[..., 0] > 1.2) & (DATA[..., 1] <= 1.8))
    assert np.array_equal(cube.valid, DATA[..., 0] > 1.2)


@pytest.mark.parametrize(
    ("cut", "message"),
    [
        (lambda cube: cube[20:30], "20:30 holds none of the cube's 9 rows"),
        (lambda cube: cube[..., [7]], "7 bands: index 7"),
        (lambda cube: cube[..., [True, False]], "7 bands.*2"),
        (lambda cube: cube[..., 400.0:500.0], "7 bands.*integers"),
        (lambda cube: cube[DATA[..., 0] > 1.5], "select"),
        (lambda cube: cube[:, :, :, :], "got 4 indices"),
        (lambda cube: cube.select([(400, 500), (1.5, 2)]), "1.5 and 2 nm.*400 to 1000 nm"),
        (lambda cube: cube.select((900, 500)), r"\(low, high\).*\(900, 500\)"),
        (lambda cube: Cube(DATA).select((400, 500)), "no wavelengths"),
        (lambda cube: cube.select(mask=np.eye(8, 9)), r"\(8, 9\).*\(9, 8\)"),
        (lambda cube: cube[1:].select(mask=zeros_on(cube)[:-1]), "another grid"),
    ],
)
def test_bad_parts_are_refused_with_both_values(cut, message):
    with pytest.raises(InputError, match=message):
        cut(Cube(DATA, CENTRES, georeference=Georeference(GRID)))


def zeros_on(cube):
    return Cube(np.zeros((*cube.shape[:2], 1)), georeference=cube.georeference)
