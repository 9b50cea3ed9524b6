import json
import os
import shutil
import subprocess
import sys

import h5py
import numpy as np
import pytest
import rasterio
import spectral
from support import mixture

import hsilab
from hsilab import metrics


@pytest.mark.parametrize("form", ["envi", "geotiff"])
@pytest.mark.parametrize(
    ("name", "main_map"), [("detect", "scores"), ("segment", "labels"), ("unmix", "abundances")]
)
def test_maps_keep_the_georeference(command, tmp_path, form, name, main_map):
    assert not command(f"{name} cube.hdr -o out --format {form}")
    with (
        rasterio.open("cube.img") as source,
        rasterio.open(f"out/{main_map}.{'img' if form == 'envi' else 'tif'}") as result,
    ):
        assert result.transform.almost_equals(source.transform)
        assert result.crs.to_epsg() == 32612
        assert np.argwhere(result.read_masks(1) == 0).tolist() == [[9, 9]]
    if form == "envi":
        assert (
            spectral.open_image(f"out/{main_map}.hdr").metadata["map info"]
            == spectral.open_image("cube.hdr").metadata["map info"]
        )
    assert json.loads((tmp_path / "out/record.json").read_text())["valid_pixels"] == 479
    assert (tmp_path / "out/preview.png").read_bytes().startswith(b"\x89PNG")


def test_a_geotiffs_georeference_reaches_envi(command, shared, tmp_path):
    shutil.copy(shared("samples/enmap_potsdam_tile_96_96.tif"), tmp_path / "in.tif")
    assert not command("detect in.tif -o rx.hdr -a rx -p center=false")
    with rasterio.open("in.tif") as source, rasterio.open("rx.img") as result:
        assert (result.transform, result.crs) == (source.transform, source.crs)
        np.testing.assert_array_equal(result.read(1), hsilab.rx(hsilab.read("in.tif"), False))


@pytest.mark.parametrize("algorithm", ["plsa", "chain", "osp", "vca", "fcls", "isra"])
def test_every_unmixing_algorithm_can_be_chosen(command, algorithm):
    assert not command(f"unmix cube.img -o out -n 4 -a {algorithm}")
    spectra = hsilab.read("out/spectra.csv").spectra
    np.testing.assert_allclose(spectral.envi.open("out/spectra.hdr").spectra, spectra, rtol=1e-7)
    rebuilt = (
        np.asarray(hsilab.read("out/scale.img"))
        * np.asarray(hsilab.read("out/abundances.img"))
        @ spectra
    )
    assert metrics.reconstruction_error(mixture()[0], rebuilt) < 0.03


def test_a_library_is_mapped_or_lends_its_names(command, tmp_path):
    _, spectra, shares = mixture()
    names = ["=1+1", "b, {x}", "c $d$", "é"]
    table = np.c_[np.arange(0.4, 0.99, 0.05), spectra.T * 1e4]
    np.savetxt(
        "library.csv",
        table,
        delimiter=";",
        header=";".join(["um", *names]),
        comments="",
        encoding="utf-8",
    )
    assert not command("unmix cube.img -o known --library library.csv")
    assert metrics.rmse(hsilab.read("known/abundances.img").data, shares) < 0.02
    assert hsilab.read("known/spectra.csv").names == tuple(names)
    assert ",'=1+1," in (tmp_path / "known/spectra.csv").read_text("utf-8")
    assert not command("unmix cube.img -o named -n 4 --library library.csv")
    found = hsilab.read("named/spectra.csv")
    assert [found.names[index][2:] for index in metrics.match(found.spectra, spectra)[0]] == names


@pytest.mark.parametrize("output", ["back.img", "back.tif"])
def test_compress_and_decompress(command, output):
    assert not command("compress cube.img -o small.npz -q 4")
    assert "is a compressed cube" in command("detect small.npz -o out")
    assert "does not write .mat" in command("decompress small.npz -o back.mat")
    assert not command("info small.npz")
    assert not command(f"decompress small.npz -o {output}")
    before, after = hsilab.read("cube.img"), hsilab.read(output)
    assert after.nodata == -9999
    np.testing.assert_array_equal(after.valid, before.valid)
    np.testing.assert_array_equal(after.wavelengths, before.wavelengths)
    np.testing.assert_allclose(after.georeference.transform, before.georeference.transform)
    assert metrics.psnr(after.masked(), before.masked()) > 45


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("detect missing.hdr -o out", "Cannot open missing.hdr"),
        ("detect notes.txt -o out", "notes.txt is text"),
        ("detect cut.hdr -o out", "has 100 bytes"),
        ("detect cut.npy -o out", "cut.npy is cut short"),
        ("detect cube.img -o cube.dat --overwrite", "would overwrite an input"),
        ("compress cube.hdr -o cube.img --overwrite", "would overwrite an input"),
        ("detect cube.img -o cube.img.dat", "the header of cube.img"),
        ("compress cube.hdr -o cube", "taken for the data of cube.hdr"),
        ("detect cube.img -o out.mat", "does not write .mat"),
        ("compress cube.img -o out.tif", "does not write .tif"),
        ("detect cube.img -o out -a local_rx -p window=8", "must be odd"),
        ("detect cube.img -o out -a local_rx -p windw=9", "Did you mean 'window'"),
        ("detect cube.img -o out --backend gpu", "no backend 'gpu'"),
        ("segment cube.img -o out -n 9999", "from 1 to 479"),
        ("decompress cube.img -o out.img", "cube.img is not a cube that hsilab compressed"),
        ("reproduce --study anomally", "Did you mean 'anomaly'"),
        ("reproduce --sweep windw=9,11", "Did you mean 'window'"),
        ("reproduce --sweep window=9 --scene hydice-urbn", "Did you mean 'hydice-urban'"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(command, tmp_path, line, message):
    (tmp_path / "notes.txt").write_text("Remember the milk.\n")
    shutil.copy("cube.hdr", "cut.hdr")
    (tmp_path / "cut.img").write_bytes(bytes(100))
    np.save("cut.npy", mixture()[0])
    os.truncate("cut.npy", 500)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    complaint = command(line)
    assert message in complaint
    assert "\n" not in complaint
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_outputs_are_replaced_only_on_request(command, tmp_path):
    assert not command("detect cube.img -o out")
    first = (tmp_path / "out/scores.img").read_bytes()
    assert "--overwrite" in command("detect cube.img -o out -a rx")
    assert (tmp_path / "out/scores.img").read_bytes() == first
    derived = [tmp_path / "out/scores.img.ovr", tmp_path / "out/scores.img.aux.xml"]
    for path in derived:
        path.write_text("of the old map")
    assert "must be odd" in command("detect cube.img -o out -a local_rx -p window=8 --overwrite")
    assert all(path.exists() for path in derived)
    assert not command("detect cube.img -o out -a rx --overwrite")
    assert not any(path.exists() for path in derived)
    assert (tmp_path / "out/scores.img").read_bytes() != first


@pytest.mark.parametrize("form", ["envi", "geotiff"])
def test_a_failing_disk_leaves_nothing(command, tmp_path, form):
    assert not command("detect cube.img -o warm")
    limited = "from resource import *; setrlimit(RLIMIT_FSIZE, (1500, 1500))\n"
    limited += "import hsilab.__main__"
    result = subprocess.run(
        [sys.executable, "-B", "-c", limited, "detect", "cube.img", "-o", "out", "--format", form],
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1
    assert len(result.stderr.splitlines()) == 1, result.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cube.hdr", "cube.img", "warm"]


def test_the_summary_names_the_variable_and_counts_the_mask(command, tmp_path, capsys):
    np.savez("scene.npz", radiance=mixture()[0], abundances=mixture()[2])
    np.save("clouds.npy", clouds := np.eye(20, 24, dtype=bool))
    assert not command("detect scene.npz --mask clouds.npy -o out -a rx --backend numpy")
    printed = capsys.readouterr().out
    assert "variable radiance" in printed
    assert "Left out 20 no-data pixels" in printed
    assert json.loads((tmp_path / "out/record.json").read_text())["variable"] == "radiance"
    np.testing.assert_array_equal(np.isnan(hsilab.read("out/scores.img").data[..., 0]), clouds)


@pytest.mark.parametrize("name", ["unmix", "segment", "compress -q 5", "info"])
def test_every_file_command_takes_a_mask(command, capsys, name):
    np.save("clouds.npy", np.eye(20, 24, 1))
    output = "" if name == "info" else "-o out --backend numpy"
    assert not command(f"{name} cube.img --mask clouds.npy {output}")
    assert ("459 of 480" if name == "info" else "Left out 21 ") in capsys.readouterr().out


def test_a_swath_gets_a_geotiff(command):
    with h5py.File("swath.nc", "w") as file:
        file["radiance"], file["sensor_band_parameters/wavelengths"] = mixture()[0], range(12)
        file["location/lat"], file["location/lon"] = np.indices((20, 24)) / 1e3
    assert "Write a GeoTIFF" in command("detect swath.nc -o out --format envi")
    assert not command("detect swath.nc -o out -a rx --backend numpy")
    with rasterio.open("out/scores.tif") as result:
        assert (len(result.gcps[0]), result.gcps[1].to_epsg()) == (256, 4326)


def test_a_swaths_maps_are_put_on_its_grid(command):
    rows, cols = np.random.default_rng(0).integers(0, 21, (2, 15, 30))
    with h5py.File("swath.nc", "w") as file:
        file["radiance"], file["sensor_band_parameters/wavelengths"] = mixture()[0], range(12)
        file["location/glt_y"], file["location/glt_x"] = rows, cols
        system = rasterio.CRS.from_epsg(4326).to_wkt()
        file.attrs.update(geotransform=[10, 0.5, 0, 50, 0, -0.5], spatial_ref=system)
    for line, name, fill in (("detect -a rx", "scores", np.nan), ("segment", "labels", 0)):
        assert not command(f"{line} swath.nc -o {name}-swath.tif --backend numpy")
        assert not command(f"{line} swath.nc -o {name}.tif --grid --backend numpy")
        swath = hsilab.read(f"{name}-swath.tif").data[..., 0]
        with rasterio.open(f"{name}.tif") as result:
            expected = np.where(rows * cols, swath[rows - 1, cols - 1], fill)
            np.testing.assert_array_equal(result.read(1), expected)
            assert result.xy(0, 0) == (10.25, 49.75)
    assert "whole swath" in command("detect swath.nc -o out --grid --window :5,:")
    assert "no lookup table" in command("detect cube.img -o out --grid")


def test_a_note_is_printed_and_recorded(command, tmp_path, capsys):
    with (tmp_path / "cube.img").open("ab") as file:
        file.write(b"end")
    assert not command("detect cube.img -o out -a rx --backend numpy")
    assert "Note: cube.img has 46,083 bytes" in capsys.readouterr().out
    assert "trailer" in json.loads((tmp_path / "out/record.json").read_text())["notes"][0]


def test_info_and_devices(command, capsys):
    assert not command("info cube.hdr")
    assert not command("devices")
    printed = capsys.readouterr().out
    assert all(
        fact in printed for fact in ("20 rows x 24 columns x 12 bands", "479 of 480", "numba   0")
    )
