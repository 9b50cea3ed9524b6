import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
import rasterio
import rasterio.shutil
from PIL import Image
from scipy.io import savemat
from support import mixture, write_envi

import hsilab
from hsilab.cli.archive import finding, ledger, overview

RX = "-a rx --backend numpy"
NAMES = ["=b", "a", "deep/a"]


@pytest.fixture
def archive(command):
    """Fill the folder `in` with three different cubes, and with files that are not cubes."""
    Path("in/deep").mkdir(parents=True)
    cubes = {name: mixture()[0] for name in NAMES}
    for row, cube in enumerate(cubes.values()):
        cube[row, 5, ::2] += 0.5
    write_envi(Path("in/a.img"), cubes["a"])
    np.save("in/=b.npy", cubes["=b"])
    np.save("in/deep/a.npy", cubes["deep/a"])
    for name in ("README.md", "a.log", "a.img.ovr", ".hidden.npy", "notes.txt"):
        Path("in", name).write_text("No cube.")
    Image.new("RGB", (4, 4)).save("in/quicklook.png")
    return cubes


def summary(folder="out"):
    with Path(folder, "summary.csv").open(encoding="utf-8") as file:
        return {row["name"].lstrip("'"): row for row in csv.DictReader(file)}


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def redone(command, capsys, line):
    """Run a command, and return the files for which it printed a line of progress."""
    capsys.readouterr()
    assert not command(line)
    return [text.split("] ")[1].split(":")[0] for text in capsys.readouterr().err.splitlines()]


def test_each_cube_gets_the_map_that_it_gets_alone(command, archive):
    assert not command(f"detect in -o out {RX}")
    rows = summary()
    assert list(rows) == NAMES
    assert rows["=b"]["name"] == "'=b"
    sheet = np.asarray(Image.open("out/contact-sheet.png")).astype(int)
    for place, (name, cube) in enumerate(archive.items()):
        scores = hsilab.read(f"out/{name}/scores.img").data[:, :, 0]
        np.testing.assert_allclose(scores, hsilab.rx(cube, backend="numpy"), rtol=1e-4)
        assert [int(rows[name][f"highest_score_{axis}"]) for axis in ("row", "col")] == [place, 5]
        tile = sheet[4:137, 168 * place + 4 :][:, :160]
        yellowest = np.unravel_index((tile[..., 0] - tile[..., 2]).argmax(), tile.shape[:2])
        assert [round(index * 24 / 160) for index in yellowest] == [place, 5]


@pytest.mark.parametrize("line", ["unmix -n 3 -a chain", "segment -n 4"])
def test_the_files_equal_those_of_a_single_run(command, archive, line):
    assert not command(f"{line} in/a.hdr in/a.img in/=b.npy -o out --backend numpy")
    assert not command(f"{line} in/a.hdr -o one --backend numpy")
    assert list(summary()) == ["a", "=b"]
    for path, content in contents("one").items():
        is_same = Path("out/a", path.name).read_bytes() == content
        assert is_same or path.name in ("preview.png", "record.json")


def test_only_what_changed_is_done_again(command, archive, capsys):
    line = f"detect in -o out {RX}"
    assert len(redone(command, capsys, line)) == 3
    first = summary()
    assert redone(command, capsys, line) == []
    assert summary() == first
    with Path("in/a.hdr").open("a") as header:
        header.write("\ndescription = changed\n")
    Path("out/=b/scores.img").unlink()
    assert redone(command, capsys, line) == ["in/=b.npy", "in/a.img"]
    for option in ("-p center=false", "--window 1:,:", "--format geotiff", "--overwrite"):
        assert len(redone(command, capsys, line := f"{line} {option}")) == 3
    assert sorted(path.name for path in contents("out/a")) == [
        "preview.png",
        "record.json",
        "scores.tif",
    ]


def test_a_failed_attempt_leaves_what_was_done(command, archive, capsys):
    assert not command(f"detect in -o out {RX}")
    for option in ("--window 0:99,:", "-p center=7"):
        assert "3 files failed" in command(f"detect in -o out {RX} {option}")
        assert redone(command, capsys, f"detect in -o out {RX}") == []


def test_an_edited_output_is_neither_trusted_nor_replaced(command, archive):
    assert not command(f"detect in -o out {RX}")
    Path("out/a/scores.hdr").write_text("Mine.")
    assert "scores.hdr has changed" in command(f"detect in -o out {RX}")
    assert Path("out/a/scores.hdr").read_text() == "Mine."


def test_a_changed_mask_counts_as_a_changed_input(command, archive, capsys):
    for diagonal in (0, 10):
        np.save("in/clouds.npy", np.eye(20, 24, diagonal))
        assert len(redone(command, capsys, f"detect in -o out {RX} --mask in/clouds.npy")) == 3
    assert summary()["a"]["valid_pixels"] == "466"


def test_bad_files_are_named_and_cost_no_other(command, archive):
    os.truncate("in/=b.npy", 500)
    shutil.copy("in/a.hdr", "in/lone.hdr")
    complaint = command(f"detect in gone.tif -o out {RX}")
    assert [line.split(":")[0].strip() for line in complaint.splitlines()[1:]] == [
        *("in/=b.npy", "in/lone.hdr", "gone.tif")
    ]
    assert [name for name, row in summary().items() if row["status"] == "done"] == NAMES[1:]
    assert "cut short" in summary()["=b"]["messages"]
    assert "in/=b.npy" in command("info in")
    np.save("in/=b.npy", archive["=b"])
    Path("in/lone.hdr").unlink()
    assert not command(f"detect in -o out {RX}")


def test_a_run_that_dies_after_writing_a_map_resumes(command, archive, capsys, monkeypatch):
    write = ledger.Ledger.write

    def die(self, item, entry):
        if item.name == "a" and entry.made_from:
            sys.exit(9)
        write(self, item, entry)

    with monkeypatch.context() as patch:
        patch.setattr(ledger.Ledger, "write", die)
        assert command(f"detect in -o out {RX}") == 9
    assert Path("out/a/scores.img").exists()
    assert redone(command, capsys, f"detect in -o out {RX}") == ["in/a.img", "in/deep/a.npy"]


def test_nothing_else_is_overwritten(command, archive):
    assert "in/a.img and in/deep/a.npy would share" in command(
        "detect in/a.img in/deep/a.npy -o out"
    )
    assert "holds the inputs" in command("detect in -o in")
    assert "Name a folder" in command("detect in -o out.tif")
    assert not Path("out").exists()
    assert not command(f"detect in/a.img -o out/a {RX}")
    before = contents("out/a")
    assert "scores.img exists" in command(f"detect in -o out {RX} -p center=false")
    assert contents("out/a") == before
    assert not command(f"detect in -o out {RX} --overwrite")
    before = contents("out/a")
    complaint = command(f"detect in/deep -o out {RX}")
    assert "in/a.img" in complaint and "in/deep/a.npy" in complaint
    assert "`segment`" in command("segment in -o out --backend numpy")
    assert contents("out/a") == before
    Path("summary.csv").write_text("Mine.")
    assert "summary.csv exists" in command("detect in -o .")


def test_outputs_inside_the_folder_are_not_taken_for_inputs(command, archive, monkeypatch):
    monkeypatch.setattr(overview, "_ON_A_SHEET", 2)
    for output in ("in/first", "in/second"):
        assert not command(f"detect in -o {output} {RX}")
        assert list(summary(output)) == NAMES
    assert Image.open("in/second/contact-sheet-2.png").width == 168


def test_quicklooks_masks_and_results_beside_the_cubes_are_passed_over(command, archive):
    cube = hsilab.read("cube.img")
    Image.new("RGB", (24, 20)).save("in/a.tif")
    Image.new("RGBA", (24, 20)).save("in/view.tif")
    write_envi(Path("in/true-colour.img"), cube.data[..., :3])
    write_envi(Path("in/a_mask.img"), cube.data[..., :8])
    hsilab.write("in/clouds.tif", cube.valid, like=cube)
    np.save("in/truth.npy", cube.valid)
    savemat("in/classes.mat", {"labels": cube.valid})
    with h5py.File("in/clouds.nc", "w") as file:
        file["cloud"] = cube.valid
    for name in ("in/saved.tif", "in/deep/saved.img"):
        hsilab.write(name, hsilab.pca(cube, 6, backend="numpy"))
    for output in ("in/deep", "in/components.tif", "in/deep/inner"):
        assert not command(f"reduce cube.img -o {output} --backend numpy")
    header = Path("in/deep/scores.hdr")  # Release 0.1 did not describe its maps.
    header.write_text(header.read_text().replace("A result of hsilab", ""))
    assert [item.name for item in finding.cubes([Path("in")])] == NAMES
    hsilab.write("in/part.tif", cube[2:, :, :4])
    assert [item.name for item in finding.cubes([Path("in/clouds.tif"), Path("in")])] == [
        *("clouds", "=b", "a", "part", "deep/a")
    ]


def test_a_folder_of_denoised_cubes_can_be_analysed(command, archive):
    assert not command("reduce in -a denoise -o clean --backend numpy")
    assert not command(f"detect clean -o out {RX}")
    assert list(summary()) == [f"{name}/denoised" for name in NAMES]
    assert "no cube" in command(f"detect out -o again {RX}")


def test_a_background_may_be_one_of_the_cubes(command, archive):
    assert not command(f"detect in -o out {RX} --background in/a.hdr")
    assert list(summary()) == NAMES


def test_a_virtual_raster_stands_for_its_source(command, archive, capsys):
    rasterio.shutil.copy("cube.img", "in/tile.tif")
    rasterio.shutil.copy("in/tile.tif", "in/view.vrt", driver="VRT")
    assert [item.name for item in finding.cubes([Path("in")])] == ["=b", "a", "view", "deep/a"]
    assert "in/tile.tif" in capsys.readouterr().out
    assert len(finding.cubes([Path("in/tile.tif"), Path("in/view.vrt")])) == 2


def test_a_product_is_one_cube(tmp_path):
    enmap = [f"ENMAP01-L2A-{end}" for end in ("SPECTRAL_IMAGE.TIF", "QL_VNIR.TIF", "METADATA.XML")]
    emit = [f"EMIT_L2A_{kind}_001.nc" for kind in ("RFL", "MASK", "RFLUNCERT")]
    for name in [*enmap, *emit]:
        (tmp_path / name).write_bytes(b"II*\0" if name.endswith("TIF") else b"\x89HDF\r\n")
    for paths in ([tmp_path], sorted(tmp_path.iterdir())):
        assert [item.file.name for item in finding.cubes(paths)] == [emit[0], enmap[0]]


def test_a_folder_is_compressed_and_restored(command, archive):
    assert not command("compress in -o small -q 6 --backend numpy")
    assert not command("decompress small -o back --backend numpy -p iterations=20")
    assert float(summary("small")["a"]["ratio"]) > 1
    for name, cube in archive.items():
        alone = hsilab.hyca_decode(
            hsilab.Measurements.load(f"small/{name}.npz"), 20, backend="numpy"
        )
        np.testing.assert_array_equal(hsilab.read(f"back/{name}.img").data, alone)
        assert alone.shape == cube.shape


def test_the_example_gives_the_same_outputs_through_snakemake(command):
    example = Path(__file__).parents[2] / "examples/archive"
    subprocess.run([sys.executable, example / "make_tiles.py", "3"], check=True)
    Path("local").mkdir()
    Path("local/config.yaml").write_text("cores: 1")
    complaint = command(f"detect tiles -o here {RX}")
    assert "tiles/cut-short.npy" in complaint
    assert command(f"detect tiles -o there {RX} --profile local --batch-size 2") == complaint
    assert len(list(Path("there/.hsilab").glob("run-*/*.done"))) == 2
    for path, content in contents("here").items():
        if path.name != "record.json" and ".hsilab" not in path.parts:
            assert Path("there", *path.parts[1:]).read_bytes() == content
    found = [row["highest_score_col"] for row in summary("there").values()]
    assert found == ["", "0", "1", "2"]


def test_a_part_of_a_cube_keeps_its_place(command):
    clouds = np.eye(20, 24, dtype=bool)
    np.save("clouds.npy", clouds)
    part = "--window 2:18,4: --wavelengths 400-550,800-950 --mask clouds.npy"
    assert not command(f"detect cube.img -o out {RX} {part}")
    values = np.where(clouds[..., None], np.nan, hsilab.read("cube.img").masked())
    expected = hsilab.rx(values[2:18, 4:][..., [0, 1, 2, 3, 8, 9, 10, 11]], backend="numpy")
    with rasterio.open("cube.img") as whole, rasterio.open("out/scores.img") as result:
        np.testing.assert_allclose(result.read(1), expected, rtol=1e-4)
        np.testing.assert_allclose(result.xy(0, 0), whole.xy(2, 4), atol=1e-3)
    assert json.loads(Path("out/record.json").read_text())["window"] == "2:18,4:"
    assert not command("compress cube.img -o small.npz --backend numpy")
    for output, options in (("all.npy", ""), ("part.npy", part)):
        assert not command(
            f"decompress small.npz -o {output} -p iterations=5 --backend numpy {options}"
        )
    values = np.where(clouds[..., None], np.nan, np.load("all.npy"))
    np.testing.assert_array_equal(np.load("part.npy"), values[2:18, 4:][..., np.r_[:4, 8:12]])


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("--window 0:21,0:5", ["0:21", "20 rows"]),
        ("--window 5:5,:", ["empty"]),
        ("--window 1,2,3,4", ["0:500,200:700"]),
        ("--wavelengths 0.4-0.9", ["0.4", "950"]),
        ("--wavelengths red", ["400-1300"]),
        ("--profile slurm", ["several files"]),
    ],
)
def test_a_bad_part_is_refused(command, option, words):
    complaint = command(f"detect cube.img -o out {option}")
    assert all(word in complaint for word in words), complaint
    assert not Path("out").exists()


def test_help_imports_nothing_slow():
    check = "import sys, hsilab.cli.main; sys.exit(bool({'numba', 'numpy'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", check], check=True)
