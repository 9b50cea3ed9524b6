"""`compress` meets its target on any cube, and `read` gives back all that the cube had."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import hsilab
from hsilab import Cube, Georeference, InputError, metrics
from hsilab.io import compressed


def scene(rows=30, cols=28, bands=12, noise=4.0, seed=0):
    """Smooth mixtures of three spectra, with values up to about 3,000."""
    rng = np.random.default_rng(seed)
    shares = rng.normal(size=(rows, cols, 3)).cumsum(axis=0).cumsum(axis=1)
    shares = 0.1 + (shares - shares.min()) / (np.ptp(shares) + 1e-9)
    return shares @ rng.uniform(200, 1000, (3, bands)) + rng.normal(0, noise, (rows, cols, bands))


def changed(cube, key, value):
    cube[key] = value
    return cube


@pytest.fixture(scope="module")
def round_trip(tmp_path_factory):
    path = tmp_path_factory.mktemp("compressed") / "cube.hsz"

    def run(cube, **target):
        reached = hsilab.compress(cube, path, overwrite=True, **target)
        assert reached.bytes == path.stat().st_size
        return reached, hsilab.read(path)

    return run


SCATTERED = np.random.default_rng(1).random((30, 28, 12)) < 0.01
CUBES = {
    **{kind: lambda kind=kind: scene().astype(kind) for kind in ("i2", ">u2", "f2", ">f4", "f8")},
    "bytes": lambda: (scene() / 8).clip(0, 255).astype("u1"),
    "signed bytes": lambda: (scene() / 8 - 128).clip(-128, 127).astype("i1"),
    "wide integers": lambda: (scene() * 1e6).astype("u4"),
    "huge integers": lambda: scene().astype("i8") * (2**50 + 1),
    "scaled": lambda: (np.rint(scene()) * np.linspace(1e-4, 3e-4, 12) + 0.01).astype("f4"),
    "tiny": lambda: scene() * 1e-300,
    "far from zero": lambda: scene() * 1e-6 + 1e6,
    "signed": lambda: scene() - scene().mean(axis=(0, 1)),
    "negative": lambda: -scene(),
    "no noise": lambda: scene(noise=0).astype("f4"),
    "only noise": lambda: np.random.default_rng(0).random((30, 28, 12)),
    "constant": lambda: np.full((9, 9, 12), 7.25),
    "zero": lambda: np.zeros((9, 9, 12), "i2"),
    "all NaN": lambda: np.full((4, 4, 12), np.nan),
    "one pixel": lambda: scene(1, 1),
    "one row": lambda: scene(1, 70).astype("i2"),
    "one column": lambda: scene(70, 1).astype("i2"),
    "one band": lambda: scene(bands=1).astype("i2"),
    "repeats": lambda: scene().repeat(2, axis=0).repeat(2, axis=1).astype("i2"),
    "NaN and infinity": lambda: changed(changed(scene(), SCATTERED, np.nan), (3, 3, 3), -np.inf),
    "wild fill": lambda: changed(scene().astype("f4"), np.s_[:9], 9.96921e36),
    "wild values": lambda: changed(scene(), SCATTERED, -1.7e308),
    "undeclared code": lambda: changed(scene().astype("i2"), SCATTERED, -32768),
    "zero border": lambda: changed(scene().astype("u2"), np.s_[:, :7], 0),
    "dead bands": lambda: changed(changed(scene(), (..., 2), -0.01), (..., 5), np.nan),
    "fire": lambda: changed(scene().astype("f4"), np.s_[4, 5, 8:], 9e5),
    "declared": lambda: Cube(changed(scene().astype("i2"), SCATTERED, 1500), nodata=1500),
    "band first": lambda: np.asfortranarray(scene()),
}


def check_targets(round_trip, cube, decibels=(30, 55), shares=(1e-4, 0.03)):
    cube = cube if isinstance(cube, Cube) else Cube(cube)
    data = cube.data
    reached, back = round_trip(cube, max_error=0)
    assert (back.data.dtype, back.data.tobytes()) == (data.dtype, data.tobytes())
    assert (reached.max_error, reached.psnr) == (0, np.inf)
    is_finite = np.isfinite(data)
    size = float(np.median(np.abs(data[is_finite].astype(float)) / 2)) if is_finite.any() else 1
    targets = [{}, *({"psnr": one} for one in decibels), *({"max_error": size * s} for s in shares)]
    for target in targets:
        reached, back = round_trip(cube, **target)
        assert back.data.dtype == data.dtype
        assert back.data[~is_finite].tobytes() == data[~is_finite].tobytes()
        misses = np.abs(back.data[is_finite].astype(float) - data[is_finite])
        assert misses.max(initial=0) == reached.max_error <= target.get("max_error", np.inf)
        assert reached.psnr >= target.get("psnr", 0) or "psnr" not in target
        if "psnr" in target and 1e-150 < misses.max(initial=0) < 1e150:
            assert metrics.psnr(back, cube) >= target["psnr"]
        yield target, back


@pytest.mark.parametrize("kind", CUBES)
def test_every_target_is_met_and_no_data_stays_as_it_was(round_trip, kind):
    cube = CUBES[kind]()
    cube = cube if isinstance(cube, Cube) else Cube(cube)
    for target, back in check_targets(round_trip, cube):
        assert (back.valid == cube.valid).all(), target
        assert back.filled_pixels == cube.filled_pixels, target
        assert (back.data == cube.data)[~cube.valid].all() or "NaN" in kind
        assert ((back.data == 1500) == (cube.data == 1500)).all() or cube.nodata is None
        assert not (back.good_bands & ~cube.good_bands).any()


@given(
    st.sampled_from(["i2", "f4", "f8"]).flatmap(
        lambda kind: arrays.arrays(kind, arrays.array_shapes(min_dims=3, max_dims=3, max_side=9))
    )
)
def test_any_array_meets_its_targets(round_trip, data):
    list(check_targets(round_trip, data, decibels=[40], shares=[0.01]))


def test_a_cube_of_many_bands(round_trip):
    cube = scene(6, 7, 1024).astype("i2")
    assert np.abs(round_trip(cube, max_error=3)[1].data - cube).max() == 3


@pytest.mark.parametrize("psnr", [35, 50, 65])
def test_a_psnr_is_met_closely_and_reported_as_the_metric_gives_it(round_trip, psnr):
    cube = scene(40, 40).astype("i2")
    reached, back = round_trip(cube, psnr=psnr)
    assert reached.psnr == pytest.approx(metrics.psnr(back, cube))
    assert psnr <= reached.psnr < psnr + 1
    assert reached.ratio == cube.nbytes / reached.bytes


def test_a_fill_value_is_not_taken_for_the_peak(round_trip):
    cube = CUBES["wild fill"]()
    assert metrics.psnr(round_trip(cube, psnr=50)[1].data[9:], cube[9:]) >= 50


def test_the_default_keeps_each_band_within_its_noise_and_a_rare_pixel(round_trip):
    noise = np.geomspace(0.5, 20, 40)
    cube = scene(60, 60, 40, noise)
    cube[7, 7, 3:6] += 40
    reached, back = round_trip(cube.astype("f4"))
    misses = np.abs(back.data - cube)
    assert (np.sqrt(np.square(misses).mean(axis=(0, 1))) < noise).all()
    assert (misses.max(axis=(0, 1)) < 1.5 * noise).all()
    assert reached.ratio > 12


def test_scaled_whole_numbers_cost_little_more_than_the_numbers(round_trip):
    whole = scene(60, 60).astype("i2")
    size = round_trip(whole, max_error=0)[0].bytes
    assert round_trip(whole / 1e4, max_error=0)[0].bytes < 1.2 * size
    assert round_trip(whole / 1e4, max_error=1e-6)[0].bytes < 1.2 * size


def test_a_fire_that_a_sample_overlooks_costs_little(round_trip):
    cube = scene(110, 110)
    cube[0, 1, 8:] = 9e4
    reached, back = round_trip(cube, psnr=70)
    assert 70 <= metrics.psnr(back, cube) < 71 and reached.ratio > 200


def test_the_default_keeps_a_cube_without_noise(round_trip):
    assert round_trip(scene(noise=0))[0].psnr > 110


@pytest.mark.parametrize(
    "place",
    [
        Georeference((30.0, 0.0, 38e4, 0.0, -30.0, 582e4), "EPSG:32633", (), (("x start", "é"),)),
        Georeference(crs="EPSG:4326", control_points=((0.5, 0.5, 13.1, 52.2),) * 3),
        Georeference(rpcs=(("LINE_OFF", "15"), ("SAMP_OFF", "14 pixels"))),
    ],
)
def test_what_the_cube_says_about_itself_comes_back(round_trip, place):
    cube = Cube(
        scene().astype("i2"), np.geomspace(400, 2500, 12), valid=~SCATTERED[..., 0],
        good_bands=np.arange(12) != 4, nodata=np.int16(-9999), georeference=place,
    )  # fmt: skip
    back = round_trip(cube, psnr=50)[1]
    assert (back.georeference, back.nodata) == (place, -9999)
    for name in ("wavelengths", "declared_valid", "declared_bands"):
        assert np.array_equal(getattr(back, name), getattr(cube, name))


@pytest.mark.parametrize(
    "target",
    [
        {"psnr": 50, "max_error": 1},
        *({"psnr": value} for value in (0, -3, np.nan, np.inf, "50", True)),
        *({"max_error": value} for value in (-1, np.nan, np.inf, [1, 2])),
    ],
)
def test_a_senseless_target_is_refused(tmp_path, target):
    with pytest.raises(InputError, match=r"PSNR|maximum error"):
        hsilab.compress(scene(), tmp_path / "cube.hsz", **target)
    assert not list(tmp_path.iterdir())


def test_no_file_is_lost(tmp_path, monkeypatch):
    hsilab.compress(scene(), path := tmp_path / "cube.hsz")
    before = path.read_bytes()
    with pytest.raises(InputError, match="exists"):
        hsilab.compress(scene(), path)
    with pytest.raises(InputError, match="overwrite an input"):
        hsilab.compress(hsilab.read(path)[:9], path, overwrite=True)
    with pytest.raises(InputError, match=r"does not write \.tif"):
        hsilab.compress(scene(), tmp_path / "cube.tif")
    monkeypatch.setattr(compressed.zlib, "crc32", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        hsilab.compress(scene(), path, psnr=40, overwrite=True)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]
