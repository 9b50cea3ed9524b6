"""DataArrays in and out, as rioxarray, xarray, Dask and Zarr really make them."""

import dataclasses
import inspect
import subprocess
import sys

import numpy as np
import pytest
import rasterio
import rioxarray
import xarray as xr

import hsilab
from hsilab import Cube, InputError
from hsilab.algorithms import registry
from hsilab.pixels import memory

GRID = rasterio.Affine(30, 0, 380000, 0, -30, 5820000)
CENTRES = np.linspace(450, 950, 6)
STORED = np.random.default_rng(0).integers(100, 3000, (12, 10, 6), np.int16)
STORED[2, 3] = 77
GAINS = np.linspace(1, 2, 6)
PLAIN = xr.DataArray(STORED, dims=("y", "x", "band"))
pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning", "ignore:Left out")


def tiff(folder, **place):
    profile = {"height": 12, "width": 10, "count": 6, "dtype": "int16", "nodata": 77}
    place = place or {"transform": GRID}
    with rasterio.open(folder / "cube.tif", "w", crs="EPSG:32633", **place, **profile) as file:
        file.write(STORED.transpose(2, 0, 1))
        file.scales, file.offsets = [0.5] * 6, [3] * 6
        file.descriptions = [f"band ({centre / 1000} Micrometers)" for centre in CENTRES]
    return folder / "cube.tif"


def envi(folder):
    STORED.tofile(folder / "cube.img")
    (folder / "cube.hdr").write_text(
        "ENVI\nsamples = 10\nlines = 12\nbands = 6\ndata type = 2\ninterleave = bip\n"
        "byte order = 0\ndata ignore value = 77\nreflectance scale factor = 10000\n"
        "map info = {UTM, 1, 1, 380000, 5820000, 30, 30, 33, North, WGS-84}\n"
        f"bbl = {{1, 1, 1, 0, 1, 1}}\ndata gain values = {{{', '.join(map(str, GAINS))}}}\n"
        f"wavelength units = Micrometers\nwavelength = {{{', '.join(map(str, CENTRES / 1e3))}}}\n"
    )
    return folder / "cube.img"


@pytest.mark.filterwarnings("ignore:Scales differ")
@pytest.mark.parametrize("make", [tiff, envi])
@pytest.mark.parametrize("options", [{}, {"masked": True}, {"mask_and_scale": True}, {"chunks": 5}])
def test_what_rioxarray_opens_and_cuts_is_what_hsilab_reads_and_cuts(tmp_path, make, options):
    array, cube = rioxarray.open_rasterio(path := make(tmp_path), **options), hsilab.read(path)
    cut = array[[0, 3, 5], 10::-2, 3:].transpose("x", "band", "y")
    pairs = [(array, cube), (cut, cube[10::-2, 3:, [0, 3, 5]]), (array[:, 2:3], cube[2:3])]
    for found, expected in ((Cube(ours), theirs) for ours, theirs in pairs):
        np.testing.assert_allclose(found.masked(), expected.masked(), rtol=1e-6)
        np.testing.assert_allclose(found.wavelengths, expected.wavelengths)
        assert found.georeference.transform == expected.georeference.transform
        assert rasterio.CRS.from_user_input(found.georeference.crs).to_epsg() == 32633


def test_a_rotated_grid_and_control_points_are_kept(tmp_path):
    path = tiff(tmp_path, transform=rasterio.Affine(28, -10, 380000, -10, -28, 5820000))
    found = Cube(rioxarray.open_rasterio(path)[:, 3::2, 1:]).georeference.transform
    np.testing.assert_allclose(found, hsilab.read(path)[3::2, 1:].georeference.transform)
    points = tuple((r, c, 30.0 * c, -30.0 * r) for r in (0, 12) for c in (0, 10))
    path = tiff(tmp_path, gcps=[rasterio.control.GroundControlPoint(*point) for point in points])
    assert Cube(rioxarray.open_rasterio(path)).georeference.control_points == points


def test_a_swath_gets_control_points_from_its_latitudes_and_longitudes():
    dims, (rows, cols) = ("downtrack", "crosstrack"), np.indices((12, 10))
    coords = {"lon": (dims, 13 + cols / 99 + rows**2 / 999), "lat": (dims, 52 - rows / 99)}
    coords |= {"wavelengths": ("bands", CENTRES), "good_wavelengths": ("bands", [1, 0, 1, 1, 1, 1])}
    cube = Cube(xr.DataArray(STORED, coords, (*dims, "bands")).expand_dims("time"))
    assert (11.5, 0.5, 13 + 121 / 999, 52 - 11 / 99) in cube.georeference.control_points
    assert np.array_equal(cube.wavelengths, CENTRES)
    assert np.flatnonzero(~cube.good_bands).tolist() == [1]


@pytest.mark.parametrize("name", sorted(set(registry.names()) - {"hyca_decode", "hyca_encode"}))
def test_every_algorithm_reads_by_name_and_returns_maps_with_coordinates(name):
    coords = {"y": np.arange(12.0)[::-1], "x": np.arange(10.0), "wavelength": ("band", CENTRES)}
    array = PLAIN.assign_coords(coords).transpose("band", "y", "x").rio.write_crs(32633)
    function = getattr(hsilab, name)
    given = {"n": 2, "spectra": STORED[0, :2], "window": 7, "guard": 1, "iterations": 3, "runs": 2}
    given = {key: given[key] for key in given if key in inspect.signature(function).parameters}

    def parts(result):
        if isinstance(result, hsilab.Hierarchy):
            return [result.labels(3)]
        is_record = dataclasses.is_dataclass(result)
        return [one for one in vars(result).values() if np.ndim(one)] if is_record else [result]

    found, expected = (parts(function(one, **given, backend="numpy")) for one in (array, STORED))
    for ours, theirs in zip(found, expected, strict=True):
        if np.shape(theirs)[:2] == (12, 10):
            assert ours.y.equals(array.y) and ours.rio.crs == array.rio.crs
            ours = ours.transpose("y", "x", ...)
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5)


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize("options", [{}, {"chunks": None}, {"mask_and_scale": False}])
def test_zarr_streams_under_the_budget(tmp_path, monkeypatch, options):
    array = rioxarray.open_rasterio(path := tiff(tmp_path), chunks=6, mask_and_scale=True)
    array.to_dataset(name="cube").to_zarr(tmp_path / "cube.zarr")
    array = xr.open_zarr(tmp_path / "cube.zarr", decode_coords="all", **options).cube
    expected, sizes, to_numpy = (
        hsilab.rx(hsilab.read(path), backend="numpy"),
        [],
        xr.Variable.compute,
    )
    monkeypatch.setattr(memory, "budget", lambda: STORED.nbytes)
    monkeypatch.setattr(xr.Variable, "compute", lambda one: sizes.append(one.size) or to_numpy(one))
    scores = hsilab.rx(array, backend="numpy")
    assert 0 < max(sizes) <= STORED.size / 2
    np.testing.assert_allclose(scores, expected, rtol=1e-4)
    hsilab.write(tmp_path / "scores.tif", scores)
    with rasterio.open(tmp_path / "scores.tif") as file:
        assert (file.transform, file.crs.to_epsg()) == (GRID, 32633)


def test_a_mask_is_read_by_its_dimensions_names():
    mask = (PLAIN.isel(band=0) > 2000).transpose("x", "y")
    assert np.array_equal(Cube(PLAIN).select(mask=mask).valid, STORED[..., 0] <= 2000)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (xr.DataArray(STORED), "dim_0"),
        (PLAIN.rename(band="time"), "'time': 6"),
        (PLAIN.expand_dims(time=2), "'time': 2"),
        (PLAIN.isel(band=0), "'y': 12, 'x': 10"),
        (PLAIN.to_dataset(name="radiance"), "Dataset of radiance"),
        (PLAIN.assign_attrs(_FillValue=-1, missing_value=0), "several no-data values"),
        (PLAIN.assign_attrs(scales=(1, 2)), "6 bands.*2 values"),
    ],
)
def test_what_is_unclear_is_refused(array, message):
    with pytest.raises(InputError, match=message):
        hsilab.rx(array, backend="numpy")


def test_uneven_coordinates_can_be_analysed_but_not_written(tmp_path):
    array = rioxarray.open_rasterio(tiff(tmp_path)).isel(x=[0, 1, 5, 9])
    scores = hsilab.rx(array, backend="numpy")
    with pytest.raises(InputError, match="no even grid"):
        hsilab.write(tmp_path / "scores.tif", scores)


def test_xarray_is_not_imported_for_other_arrays():
    code = "import sys, hsilab; hsilab.rx([[[1], [2], [4]]], backend='numpy'); hsilab.write; "
    code += "sys.exit('xarray' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("cols", [4, [4], [4, 1, 7, 2, 0, 9]])
def test_pixels_of_a_packed_array_serve_as_targets(cols):
    packed = PLAIN.assign_attrs(scales=GAINS, offsets=500, _FillValue=77)
    targets = packed.transpose("band", "y", "x").isel(y=5, x=cols)
    scores = hsilab.matched_filter(packed, targets, backend="numpy")
    np.testing.assert_allclose(np.diag(scores[5, np.ravel(cols)]), 1, rtol=1e-4)


def test_spectra_are_resampled_by_their_wavelengths():
    cube = Cube(STORED, CENTRES)
    reverse = xr.DataArray(STORED[5, 4, ::-1], {"wavelength": CENTRES[::-1] / 1000})
    assert hsilab.sam(cube, reverse, backend="numpy")[5, 4, 0] < 1e-3


def test_a_truth_is_compared_by_its_dimensions():
    square = PLAIN[:10, :, 0]
    assert hsilab.metrics.rmse(square, square.T) == 0


@pytest.mark.parametrize("opened", ["scene.hdr", object()])
def test_a_file_in_place_of_an_array_is_sent_to_read(opened):
    for cube, spectra in ((opened, STORED[0]), (STORED, opened)):
        with pytest.raises(InputError, match=r"hsilab\.read"):
            hsilab.sam(cube, spectra, backend="numpy")
