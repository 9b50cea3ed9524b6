import contextlib
import struct

import h5py
import numpy as np
import pytest
import rasterio
import scipy.io
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from support import write_envi

import hsilab
from hsilab.pixels import memory

CUBE = np.arange(1, 61).reshape(3, 4, 5)


@pytest.mark.parametrize("interleave", ["bsq", "bil", "bip"])
@pytest.mark.parametrize("order", [0, 1])
def test_envi_layouts(tmp_path, interleave, order):
    for dtype in ("u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"):
        header = write_envi(
            tmp_path / f"{dtype}.img", CUBE.astype(dtype), interleave, order, offset=7
        )
        np.testing.assert_array_equal(hsilab.read(header).data, CUBE)


@pytest.mark.parametrize(
    ("data", "header"),
    [("a b.dat", "a b.hdr"), ("a", "a.hdr"), ("a.bip", "a.bip.hdr"), ("a.1.IMG", "a.1.HDR")],
)
def test_either_file_may_be_named(tmp_path, data, header):
    write_envi(tmp_path / data, CUBE, header=tmp_path / header)
    for name in (data, header):
        np.testing.assert_array_equal(hsilab.read(tmp_path / name).data, CUBE)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "latin-1"])
def test_a_header_as_people_type_it(tmp_path, encoding):
    (tmp_path / "a.img").write_bytes(CUBE.astype("<i2").tobytes())
    text = """ENVI
description = { made by José
  lines = 99
}
  ; bands = 7
SAMPLES=4
Lines   =  3 ; three
bands = 5
Data Type = 2
interleave = BIP
sensor type =
data ignore value =
wavelength units = µm
wavelength = { 0.4, 0.5,

 0.6, 0.7, 0.8, }
bbl = {1.0,0,1,1,1}"""
    (tmp_path / "a.hdr").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    cube = hsilab.read(tmp_path / "a.hdr")
    np.testing.assert_array_equal(cube.data, CUBE)
    np.testing.assert_allclose(cube.wavelengths, [400, 500, 600, 700, 800])
    assert cube.good_bands.tolist() == [True, False, True, True, True]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("lines = 3", "lines = 3000000000000", "480 bytes.*480,000,000,000,000"),
        ("ENVI", "NROWS 3\nNCOLS 4", "ESRI"),
        ("data type = 14", "data type = 6", "'data type' is 6"),
        ("interleave = bip", "", "'interleave' is 'missing'"),
        ("bands = 5", "bands = 5\ndata gain values = {1, 2}", "each of the 5 bands"),
        ("samples = 4", "samples = 3", "480 bytes.*360.*4 samples"),
        ("bands = 5", "bands = 4", "480 bytes.*384.*5 bands"),
        ("data type = 14", "data type = 2", "480 bytes.*120.*8 bytes a value"),
        ("bands = 5", "bands = 5\nminor frame offsets = {4, 0}", "minor frame offsets"),
        ("bands = 5", "bands = 3\nfile type = ENVI Meta File", "ENVI Meta File"),
    ],
)
def test_bad_headers_are_explained(tmp_path, old, new, message):
    header = write_envi(tmp_path / "a.img", CUBE)
    header.write_text(header.read_text().replace(old, new))
    with pytest.raises(hsilab.InputError, match=message):
        hsilab.read(header)


@pytest.mark.parametrize("budget", [2**20, 100])
def test_calibration_is_the_same_loaded_or_streamed(tmp_path, monkeypatch, budget):
    monkeypatch.setattr(memory, "budget", lambda: budget)
    stored = CUBE.astype("i2")
    stored[0, 0, 2], stored[1, 1] = -9999, 0
    extra = "data gain values = {1,2,3,4,5}\ndata offset values = {5,5,5,5,0}\n"
    extra += "reflectance scale factor = 10\ndata ignore value = -9999"
    cube = hsilab.read(write_envi(tmp_path / "a.img", stored, "bsq", extra=extra))
    assert np.argwhere(~cube.valid).tolist() == [[0, 0], [1, 1]]
    np.testing.assert_allclose(
        cube.data[2], (CUBE[2] * [1, 2, 3, 4, 5] + [5, 5, 5, 5, 0]) / 10, rtol=1e-6
    )


@pytest.mark.parametrize("interleave", ["bil", "bip"])
@pytest.mark.parametrize("budget", [2**20, 100])
@pytest.mark.filterwarnings("ignore:Dataset has no geotransform")
def test_frame_offsets_are_skipped_as_gdal_does(tmp_path, monkeypatch, interleave, budget):
    monkeypatch.setattr(memory, "budget", lambda: budget)
    path = tmp_path / "a.img"
    write_envi(path, CUBE.astype("f4"), interleave, 1, extra="major frame offsets = {5, 2}")
    rows = np.frombuffer(path.read_bytes(), "u1").reshape(3, -1)
    np.pad(rows, [(0, 0), (5, 2)], constant_values=99).tofile(path)
    np.testing.assert_array_equal(hsilab.read(path), CUBE)
    with rasterio.open(path) as file:
        np.testing.assert_array_equal(np.moveaxis(file.read(), 0, 2), CUBE)


def test_a_trailer_is_noted_unless_it_would_shift_the_bands(tmp_path):
    path = tmp_path / "a.img"
    write_envi(path, CUBE)
    path.write_bytes(path.read_bytes() + bytes(7))
    with pytest.warns(UserWarning, match="last 7 are taken as a trailer"):
        np.testing.assert_array_equal(hsilab.read(path), CUBE)
    header = write_envi(path, np.ones((4, 4, 5)), "bsq")
    header.write_text(header.read_text().replace("lines = 4", "lines = 3"))
    with pytest.raises(hsilab.InputError, match="fit with 4 lines"):
        hsilab.read(path)


@pytest.mark.parametrize("budget", [2**20, 100])
def test_a_tiff_with_a_page_for_each_band(tmp_path, monkeypatch, budget):
    monkeypatch.setattr(memory, "budget", lambda: budget)
    thumbnail, cube = Image.new("L", (2, 2)), np.arange(144).reshape(3, 4, 12)
    pages = [Image.fromarray(band.astype("u2")) for band in np.moveaxis(cube, 2, 0)]
    thumbnail.save(tmp_path / "a.tif", save_all=True, append_images=pages)
    with pytest.warns(UserWarning, match="13 pages. Read 12 of 3x4"):
        np.testing.assert_array_equal(hsilab.read(tmp_path / "a.tif"), cube)


def test_pages_that_are_whole_images_must_be_picked(tmp_path):
    first, second = (Image.fromarray(CUBE[..., i : i + 3].astype("u1")) for i in (0, 2))
    first.save(tmp_path / "a.tif", save_all=True, append_images=[second])
    with pytest.raises(hsilab.InputError, match=r"2 pages.*--variable"):
        hsilab.read(tmp_path / "a.tif")
    np.testing.assert_array_equal(hsilab.read(tmp_path / "a.tif", "2"), CUBE[..., 2:])


@pytest.mark.parametrize(
    ("name", "message"),
    [("a.asd", "ASD"), ("a.SIG", "SVC"), ("a.sed", "SED"), ("a.spc", "SPC")],
)
def test_formats_that_are_not_read_are_named(tmp_path, name, message):
    (tmp_path / name).write_text("400 0.1\n500 0.2\n")
    with pytest.raises(hsilab.InputError, match=f"is an? .*{message}.*does not read"):
        hsilab.read(tmp_path / name)


@pytest.mark.parametrize("name", ["a.dat", "a.ASC"])
def test_text_under_other_suffixes_is_a_library(tmp_path, name):
    (tmp_path / name).write_text("400 0.1\n500 0.2\n600 0.4\n")
    assert hsilab.read(tmp_path / name).spectra.tolist() == [[0.1, 0.2, 0.4]]


def test_a_library_is_divided_by_its_scale_factor(tmp_path):
    extra = "file type = ENVI Spectral Library\nreflectance scale factor = 10\n"
    extra += "data ignore value = 2\nbbl = {1, 1, 1, 0}"
    write_envi(tmp_path / "a.sli", CUBE[:1, 0, :4, None], extra=extra)
    np.testing.assert_equal(hsilab.read(tmp_path / "a.hdr").spectra, [[0.1, np.nan, 0.3, np.nan]])


def save_v73(path, **arrays):
    with h5py.File(path, "w", userblock_size=512) as file:
        file.update({name: np.atleast_2d(array).T for name, array in arrays.items()})
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")


@pytest.mark.parametrize("save", [save_v73, lambda path, **arrays: scipy.io.savemat(path, arrays)])
def test_matlab(tmp_path, save):
    cube = np.random.default_rng(0).random((20, 30, 5))
    save(
        tmp_path / "a.mat", Y=cube.reshape(-1, 5, order="F").T, nRow=np.uint8(20), nCol=np.uint8(30)
    )
    np.testing.assert_array_equal(hsilab.read(tmp_path / "a.mat").data, cube)
    save(tmp_path / "b.mat", first=CUBE, second=cube, truth=cube[..., 0])
    with pytest.raises(hsilab.InputError, match=r"first \(3, 4, 5\), second .*--variable"):
        hsilab.read(tmp_path / "b.mat")
    np.testing.assert_array_equal(hsilab.read(tmp_path / "b.mat", "second").data, cube)


@pytest.mark.parametrize("save", [save_v73, lambda path, **arrays: scipy.io.savemat(path, arrays)])
@pytest.mark.parametrize(("sizes", "order"), [(("H", "W"), "C"), (("lines", "cols"), "F")])
def test_matlab_pixels_beside_their_truth(tmp_path, save, sizes, order):
    pixels, path = CUBE.reshape(-1, 5, order=order).T, tmp_path / "a.mat"
    size, truth = dict(zip(sizes, (3, 4), strict=True)), np.full((3, 4, 2), 0.5)
    save(path, Y=pixels, fractions=truth, E=np.ones((5, 2)), **size)
    np.testing.assert_array_equal(cube := hsilab.read(path), CUBE)
    assert cube.variable == "Y"
    assert hsilab.read(path, "fractions").shape == truth.shape
    for others in ({"Y": pixels}, {"E": np.ones((5, 2))}):
        save(path, fractions=truth, **others)
        with pytest.raises(hsilab.InputError, match="looks like ground truth"):
            hsilab.read(path)


def test_moffett_is_its_truth_times_its_spectra(shared):
    cube = hsilab.read(path := shared("data/moffett.mat"))
    truth = scipy.io.loadmat(path)
    assert np.corrcoef(np.ravel(cube), np.ravel(truth["S_GT"] @ truth["GT"]))[0, 1] > 0.95


@pytest.mark.parametrize("order", "<>")
def test_erdas_lan(tmp_path, order):
    for version, sizes in ((b"HEAD74", "ii"), (b"HEADER", "ff")):
        header = version + struct.pack(f"{order}hh6x{sizes}88x4f", 2, 5, 4, 3, 15, 90, 30, 20)
        values = CUBE.transpose(0, 2, 1).astype(f"{order}i2").tobytes()
        (tmp_path / "a.lan").write_bytes(header + values)
        np.testing.assert_array_equal(cube := hsilab.read(tmp_path / "a.lan"), CUBE)
        assert cube.georeference.transform == (30, 0, 0, 0, -20, 100)


@pytest.mark.parametrize(
    ("name", "shape", "valid", "bands"),
    [
        ("ang20150422t163638_corr_v1e_img_4000-4010_550-560.img", (10, 10, 432), 40, 373),
        ("corn-kernel-hyperspectral.hdr", (31, 43, 580), 1333, 580),
        ("Radiometric_8x2_1x1.hdr", (1, 384, 363), 384, 363),
        ("enmap_potsdam_tile_96_96.tif", (32, 32, 224), 1024, 218),
        ("Sandiego.mat", (100, 100, 189), 10000, 189),
        ("92AV3GT.GIS", (145, 145, 1), 21025, 1),
    ],
)
def test_real_files(shared, name, shape, valid, bands):
    cube = hsilab.read(shared(f"samples/{name}"))
    assert (cube.shape, cube.valid.sum(), cube.good_bands.sum()) == (shape, valid, bands)


def test_gdal_reads_the_same_pixels(shared):
    with rasterio.open(shared("samples/toy.bil")) as file:
        np.testing.assert_array_equal(
            hsilab.read(shared("samples/toy.hdr")).data, np.moveaxis(file.read(), 0, 2)
        )


@pytest.mark.parametrize(
    ("name", "size", "shape"),
    [
        ("HySpexNIR", 2662400 + 13 * 384 * 288 * 2, (13, 384, 288)),
        ("resonon pika.bip", 8640, (3, 3, 240)),
    ],
)
def test_real_headers(shared, tmp_path, name, size, shape):
    (tmp_path / f"{name}.hdr").write_bytes(shared(f"samples/{name}.hdr").read_bytes())
    (tmp_path / name).write_bytes(bytes(size))
    assert hsilab.read(tmp_path / f"{name}.hdr").shape == shape


@pytest.mark.parametrize(
    "text",
    [
        "wavelength,soil,leaf\n400,0.1,0.5\n500,0.2,\n600,0.3,0.7\n",
        "\ufeffMy library\r\n\r\nµm;soil;leaf;\r\n"
        "0,4;0,1;0,5;\r\n0,5;0,2;NaN;\r\n0,6;0,3;0,7;\r\n;;;\r\n",
        '# exported\n"nm"\t"soil"\t"leaf"\n'
        "400\t.1\t5e-1\n500\t.2\t-1.23e34\n600\t.3\t.7\nSource: lab\n",
        "soil,Wavelength,leaf,note\n-,um,-,\n0.1,0.4,0.5,ok\n0.2,0.5,,\n0.3,0.6,0.7,ok\n",
        "name,400,500,600\nsoil,0.1,0.2,0.3\nleaf,0.5,NA,0.7",
        ",400,500,600\nsoil,0.1,0.2,0.3\nleaf,0.5,NA,0.7",
        "nm  soil  leaf\n 400  0.1  0.5\n 500  0.2  nan\n 600  0.3  0.7\n",
    ],
)
def test_csv_libraries_as_people_save_them(tmp_path, text):
    (tmp_path / "a.csv").write_bytes(text.encode())
    library = hsilab.read(tmp_path / "a.csv")
    assert library.names == ("soil", "leaf")
    np.testing.assert_allclose(library.wavelengths, [400, 500, 600])
    np.testing.assert_allclose(library.spectra, [[0.1, 0.2, 0.3], [0.5, np.nan, 0.7]])


def test_an_ambiguous_number_names_its_line(tmp_path):
    (tmp_path / "a.csv").write_text("nm;soil\n400;0.5\n500;1,234\n")
    with pytest.raises(hsilab.InputError, match="line 3: '1,234'"):
        hsilab.read(tmp_path / "a.csv")


def test_a_library_is_resampled_to_the_cube():
    fine = np.arange(350.0, 751)
    library = hsilab.Library(("ramp",), (fine + 9 * np.sin(fine * np.pi / 25 + 1))[None], fine)
    cube = hsilab.Cube(CUBE, [400, 500, 600, 700, 900])
    np.testing.assert_allclose(library.resampled(cube), [[400, 500, 600, 700, np.nan]], atol=0.01)


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(max_examples=200)
@given(
    name=st.sampled_from(["a.hdr", "a.csv"]),
    place=st.integers(0, 150),
    cut=st.integers(0, 9),
    noise=st.text('0123456789.,;={}\n\t"-eµ\0 x', max_size=6),
)
def test_fuzzed_text_reads_or_is_refused(tmp_path_factory, name, place, cut, noise):
    folder = tmp_path_factory.mktemp("fuzz")
    write_envi(folder / "a.img", CUBE, extra="wavelength = {1,2,3,4,6}\nbbl = {1,1,1,1,1}")
    (folder / "a.csv").write_text(
        "nm,soil,leaf\n" + "".join(f"{400 + i},0.{i},0.5\n" for i in range(9))
    )
    text = (folder / name).read_text()
    (folder / name).write_text(text[:place] + noise + text[place + cut :], "utf-8")
    with contextlib.suppress(hsilab.InputError):
        found = hsilab.read(folder / name)
        assert found.wavelengths is None or len(found.wavelengths) == np.asarray(found).shape[-1]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ["a.tif", "a.mat", "a.npz"])
def test_files_that_are_cut_short_are_named_once(tmp_path, name):
    Image.fromarray(CUBE[..., :3].astype("u1")).save(tmp_path / "a.tif")
    scipy.io.savemat(tmp_path / "a.mat", {"cube": CUBE}, do_compression=True)
    np.savez_compressed(tmp_path / "a.npz", cube=CUBE)
    whole = (path := tmp_path / name).read_bytes()
    for length in range(0, len(whole) - 8, 13):
        path.write_bytes(whole[:length])
        with pytest.raises(hsilab.InputError) as refusal:
            hsilab.read(path)
        assert str(refusal.value).count(name) == 1


def test_the_usgs_library_in_matlab_format(shared):
    library = hsilab.read(shared("data/USGS_1995_Library.mat"))
    assert (library.spectra.shape, library.names[0]) == ((498, 224), "Acmite NMNH133746")
    assert (library.wavelengths[0], library.spectra[0, 0]) == pytest.approx((383.15, 0.04158624))


@pytest.mark.parametrize(
    ("title", "stored", "expected"),
    [
        ("reflectance [*10000]", 5000, 0.5),
        ("Reflectance (%)", 50, 0.5),
        ("reflectance [*10000]", 0.5, 0.5),
        ("Value", 5000, 5000),
    ],
)
def test_a_library_is_scaled_by_its_axis_title(tmp_path, title, stored, expected):
    extra = f"file type = ENVI Spectral Library\nz plot titles = {{wavelength, {title}}}"
    header = write_envi(tmp_path / "a.sli", np.full((1, 3, 1), stored), extra=extra)
    assert hsilab.read(header).spectra.tolist() == [[expected] * 3]
