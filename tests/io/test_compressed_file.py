"""The file of a compressed cube: its tiles, its format, and what happens when it is damaged."""

import json
import struct
import tracemalloc
import zlib
from pathlib import Path

import numpy as np
import plain_reader
import pytest
from support import mixture

import hsilab
from hsilab import InputError
from hsilab.codec import tiles
from hsilab.io import compressed
from hsilab.jit import threads

CUBE = np.rint(mixture(40, 60)[0] * 4000).astype(np.int16)
STORED = Path(__file__).with_name("version-2.hsz")


@pytest.fixture
def small_tiles(monkeypatch):
    """Makes six tiles of 20x20 of CUBE."""
    monkeypatch.setattr(compressed, "_TILE_PIXELS", 400)


@pytest.fixture
def path(tmp_path, small_tiles):
    hsilab.compress(CUBE, tmp_path / "cube.hsz", max_error=0)
    return tmp_path / "cube.hsz"


def test_a_window_decodes_only_its_tiles_and_each_once(path, monkeypatch):
    decoded, decode = [], tiles.decode
    monkeypatch.setattr(tiles, "decode", lambda *given: decoded.append(1) or decode(*given))
    cube = hsilab.read(path)
    window = cube[25:30, 15:25]
    assert not decoded
    assert np.array_equal(window, CUBE[25:30, 15:25])
    assert np.array_equal(cube[39, 0], CUBE[39, 0])
    assert len(decoded) == 2
    assert hsilab.rx(cube, backend="numpy") == pytest.approx(hsilab.rx(CUBE, backend="numpy"))
    assert len(decoded) == 6


def test_changing_what_was_read_changes_no_later_read(path):
    cube = hsilab.read(path)
    cube.data[:20, :20][:] = 0
    assert np.array_equal(cube.data[:20, :20], CUBE[:20, :20])


@pytest.mark.parametrize("target", [{}, {"psnr": 50}])
def test_the_bytes_depend_on_neither_threads_nor_memory(path, monkeypatch, target):
    found = set()
    for count, budget in ((1, 2**29), (3, 2**29), (3, 1000)):
        monkeypatch.setattr(threads, "thread_count", lambda count=count: count)
        monkeypatch.setattr(compressed.memory, "budget", lambda budget=budget: budget)
        hsilab.compress(CUBE, path, overwrite=True, **target)
        found.add(path.read_bytes())
    assert len(found) == 1


def test_a_reader_that_follows_the_manual_finds_the_same_bits(tmp_path, small_tiles):
    rows, cols = np.mgrid[:19, :38]
    smooth = (2 + np.sin(rows / 5) * np.cos(cols / 7))[..., None] * np.arange(1.0, 6)
    awkward = CUBE[:9, :26].repeat(2, axis=0).astype(np.float32) / 7
    awkward[:3, :5], awkward[..., 4], awkward[8, 8, 8] = np.nan, 3, np.inf
    lossless, seen = {"max_error": 0}, set()
    for cube, target in (
        *((awkward, target) for target in (lossless, {}, {"psnr": 60})),
        *((smooth, target) for target in ({"psnr": 45}, {"max_error": 0.05})),
        (CUBE[:20, :20] % 50 / 10, lossless),
    ):
        hsilab.compress(cube, path := tmp_path / "cube.hsz", overwrite=True, **target)
        plain = plain_reader.read(path.read_bytes(), seen)
        assert plain.tobytes() == np.asarray(hsilab.read(path)).tobytes()
    assert seen == {"wavelets", "prediction", "palettes", "residuals", "repeats"}


def test_a_stored_version_2_file_still_opens():
    found = np.asarray(hsilab.read(STORED))
    assert np.array_equal(found, plain_reader.read(STORED.read_bytes(), set()))


def test_a_damaged_tile_is_refused_by_name_and_the_others_open(path):
    whole = path.read_bytes()
    path.write_bytes(whole[:-9] + bytes([whole[-9] ^ 1]) + whole[-8:])
    cube = hsilab.read(path)
    assert np.array_equal(cube[:, :40], CUBE[:, :40])
    with pytest.raises(InputError, match=r"cube\.hsz .* tile 5 \(rows 20:40, columns 40:60\)"):
        np.asarray(cube)
    path.write_bytes(whole[:-1])
    with pytest.raises(InputError, match=r"cube\.hsz is cut short, in tile 5"):
        hsilab.read(path)


def test_any_damage_to_the_header_is_refused(path):
    whole = path.read_bytes()
    for at in range(4, 10 + struct.unpack_from("<I", whole, 6)[0] + 6 * 8 + 4):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 0x41]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(InputError, match=r"cube\.hsz"):
                hsilab.read(path)


def test_a_newer_version_is_refused_by_number(path):
    path.write_bytes(path.read_bytes().replace(b"HSZ\x02", b"HSZ\x07", 1))
    with pytest.raises(InputError, match=r"format version 7.*Upgrade"):
        hsilab.read(path)


@pytest.mark.parametrize(
    "wrong",
    [
        {"shape": [10**9, 10**9, 12]},
        {"shape": [10**5, 10**5, 12], "tile": [10**5, 10**5]},
        {"shape": [2, 2, 10**9]},
        {"tile": [0, 2]},
        {"type": "|O"},
    ],
)
def test_impossible_sizes_under_a_right_checksum_take_no_memory(tmp_path, wrong):
    stated = {"shape": [2, 2, 12], "type": "<i2", "tile": [2, 2]} | wrong
    text = zlib.compress(json.dumps(stated).encode())
    header = struct.pack("<4sHI", b"\x89HSZ", 2, len(text)) + text + bytes(8)
    (path := tmp_path / "cube.hsz").write_bytes(header + struct.pack("<I", zlib.crc32(header)))
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="its header"):
            hsilab.read(path)
        assert tracemalloc.get_traced_memory()[1] < 2**22
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("name", "psnr", "most_bytes"),
    # The peers' sizes are those of `benchmarks/compression.py sizes`.
    [("jasperRidge2_R198", 60, 480_799 / 1.2), ("SalinasA_corrected", 45, 3_597)],
)
def test_a_real_scene_takes_less_room_than_with_the_peers(shared, tmp_path, name, psnr, most_bytes):
    cube = hsilab.read(shared(f"data/{name}.mat"))
    assert hsilab.compress(cube, tmp_path / "cube.hsz", psnr).bytes <= most_bytes
    assert hsilab.metrics.psnr(hsilab.read(tmp_path / "cube.hsz"), cube) >= psnr


def test_the_default_keeps_the_aircraft(shared, tmp_path):
    file = shared("data/abu-airport-4.mat")
    cube, truth = hsilab.read(file), hsilab.io.reading.read_array(file, "map")
    assert hsilab.compress(cube, tmp_path / "cube.hsz").ratio > 8
    before, after = (
        hsilab.metrics.auc(hsilab.detect(one, backend="numpy"), truth)
        for one in (cube, hsilab.read(tmp_path / "cube.hsz"))
    )
    assert after == pytest.approx(before, abs=0.003)
