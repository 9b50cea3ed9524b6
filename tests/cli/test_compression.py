"""`hsilab compress` and `decompress`, with the codec."""

import csv
from pathlib import Path

import numpy as np
import pytest
from support import mixture

import hsilab


@pytest.mark.parametrize("name", ["back.img", "back.tif", "back.npy"])
def test_a_lossless_round_trip(command, capsys, name):
    assert not command("compress cube.img --max-error 0 -o small.hsz")
    assert " to 1; lossless" in capsys.readouterr().out
    assert not command(f"decompress small.hsz -o {name}")
    before, after = hsilab.read("cube.img"), hsilab.read(name)
    assert np.array_equal(before, after) and before.data.dtype == after.data.dtype
    if name != "back.npy":
        assert after.nodata == before.nodata
        assert after.wavelengths == pytest.approx(before.wavelengths)
        assert after.georeference.transform == before.georeference.transform


def test_other_commands_open_the_file_under_either_name(command, capsys):
    for name in ("small.hsz", "small.npz"):
        assert not command(f"compress cube.img --psnr 50 -o {name}")
        assert "PSNR 50." in capsys.readouterr().out
        assert not command(f"info {name}")
        assert "479 of 480" in capsys.readouterr().out
        assert not command(f"detect {name} -o {name}-scores --backend numpy")


def test_a_mask_and_a_window_are_kept(command):
    np.save("clouds.npy", clouds := np.eye(20, 24, dtype=bool))
    assert not command("compress cube.img --mask clouds.npy -o small.hsz")
    assert not command("decompress small.hsz --window 0:8,0:9 -o back.npy")
    assert np.array_equal(np.isnan(np.load("back.npy")).all(axis=2), clouds[:8, :9])


@pytest.mark.parametrize(
    "options", ["--psnr 50 --max-error 1", "--psnr nan", "--max-error -1", "-q 3 --psnr 50"]
)
def test_contradictory_options_are_refused(command, options):
    assert command(f"compress cube.img {options} -o small.hsz")
    assert not Path("small.hsz").exists()


def test_a_folder_of_cubes(command):
    Path("in").mkdir()
    for seed in (1, 2):
        np.save(f"in/{seed}.npy", mixture(seed=seed)[0])
    assert not command("compress in --max-error 0.01 -o small")
    with Path("small/summary.csv").open(encoding="utf-8-sig") as file:
        assert [0 < float(row["max_error"]) <= 0.01 for row in csv.DictReader(file)] == [True] * 2
    assert not command("decompress small -o back")
    assert np.abs(hsilab.read("back/2.img").data - mixture(seed=2)[0]).max() <= 0.01
    assert not command("detect small -o scores --backend numpy")
    assert Path("scores/1").is_dir()


def test_hyca_measurements_are_rounded_to_their_noise(command):
    assert not command("compress cube.img -q 4 -o small.npz --backend numpy")
    stored, cube = hsilab.Measurements.load("small.npz"), hsilab.read("cube.img")
    exact = hsilab.hyca_encode(cube, q=4, backend="numpy")
    assert stored.step == pytest.approx(0.005, rel=0.4)  # That is the noise of `mixture`.
    np.testing.assert_allclose(stored.values, exact.values, atol=0.501 * stored.step)
    np.testing.assert_array_equal(stored.values, exact.quantised(cube).values)
    assert np.load("small.npz")["values"].dtype == np.int16
