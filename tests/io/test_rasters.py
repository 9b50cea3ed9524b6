"""Rasters that only GDAL reads, and the rule that they stay off the network."""

import http.server
import os
import threading
import warnings

import numpy as np
import pytest
import rasterio.shutil
from rasterio.errors import RasterioIOError
from support import write_envi

import hsilab
from hsilab.io import formats, gdal
from hsilab.pixels import memory

CUBE = np.arange(1, 61, dtype="u2").reshape(3, 4, 5)
PLACE = hsilab.Georeference((30, 0, 1000, 0, -30, 9000), "EPSG:32611")


def write(path, driver="GTiff", cube=CUBE, **profile):
    with gdal.created(path, driver, cube.shape, cube.dtype, PLACE, **profile) as file:
        file.write(np.moveaxis(cube, 2, 0))
    return path


def write_vrt(path, *sources):
    """Each source is a file's name, its type and its no-data value."""
    bands = "".join(
        f'<VRTRasterBand dataType="{kind}"><NoDataValue>{fill}</NoDataValue><SimpleSource>'
        f'<SourceFilename relativeToVRT="1">{name}</SourceFilename></SimpleSource></VRTRasterBand>'
        for name, kind, fill in sources
    )
    path.write_text(f'<VRTDataset rasterXSize="4" rasterYSize="3">{bands}</VRTDataset>')
    return path


@pytest.mark.parametrize("budget", [2**20, 100])
@pytest.mark.parametrize(
    ("name", "driver"), [("b.img", "HFA"), ("b.bil", "EHdr"), ("b.pix", "PCIDSK"), ("b.vrt", "VRT")]
)
def test_gdal_formats(tmp_path, monkeypatch, budget, name, driver):
    monkeypatch.setattr(memory, "budget", lambda: budget)
    rasterio.shutil.copy(write(tmp_path / "a.tif"), tmp_path / name, driver=driver)
    np.testing.assert_array_equal(cube := hsilab.read(tmp_path / name), CUBE)
    np.testing.assert_array_equal(cube.data[1:3, 2:4], CUBE[1:3, 2:4])
    assert cube.georeference.transform == PLACE.transform


def test_a_vrt_keeps_the_metadata_of_its_bands(tmp_path):
    extra = "wavelength = {1, 1.5, 2, 2.2, 2.4}\nwavelength units = Micrometers\n"
    write_envi(tmp_path / "a.img", CUBE, extra=extra + "data ignore value = 7")
    rasterio.shutil.copy(tmp_path / "a.img", vrt := tmp_path / "b.vrt", driver="VRT")
    cube = hsilab.read(vrt)
    assert (cube.wavelengths.tolist(), cube.nodata) == ([1000, 1500, 2000, 2200, 2400], 7)
    assert {file.name for file in formats.files_of(vrt)} == {"a.img", "a.hdr", "b.vrt"}
    (tmp_path / "a.img").write_bytes(CUBE.tobytes()[:100])
    with pytest.raises(hsilab.InputError, match=r"100 bytes.*120"):
        hsilab.read(vrt)


def test_a_short_esri_file_is_refused(tmp_path):
    path = write(tmp_path / "a.bil", "EHdr")
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(hsilab.InputError, match="cut short"):
        hsilab.read(path)


def test_a_vrt_of_bands_with_their_own_types_and_fills(tmp_path):
    write(tmp_path / "a.tif", cube=CUBE[..., :1])
    write(tmp_path / "b.tif", cube=CUBE[..., :1] + np.float32(0.5))
    vrt = write_vrt(tmp_path / "c.vrt", ("a.tif", "UInt16", 1), ("b.tif", "Float32", 6.5))
    np.testing.assert_array_equal(hsilab.read(vrt).data[0, :2], [[np.nan, 1.5], [6, np.nan]])


@pytest.mark.parametrize(("source", "message"), [("a.vrt", "itself"), ("b.tif", "b.tif.*not a")])
def test_a_vrt_needs_its_sources(tmp_path, source, message):
    with pytest.raises(hsilab.InputError, match=message):
        hsilab.read(write_vrt(tmp_path / "a.vrt", (source, "Byte", 0)))


@pytest.fixture
def server(monkeypatch):
    """Return the address of a server of this test's own, and the connections that it gets."""
    connections = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def setup(self):
            connections.append(self.client_address)
            super().setup()

    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("NO_PROXY", "*")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}", connections
        running.shutdown()


def write_service(path, address):
    """GDAL asks this kind of service what it offers as soon as it opens the file."""
    path.write_text(f"<GDAL_WMTS><GetCapabilitiesUrl>{address}</GetCapabilitiesUrl></GDAL_WMTS>")
    return path


def test_no_file_leads_to_the_network(tmp_path, server):
    address, connections = server
    service = write_service(tmp_path / "service.xml", address)
    sources = [f"/vsicurl/{address}/a.tif", f"{address}/a.tif", "0.vrt", service.name]
    sources += [f'NETCDF:"{address}/a.nc":a']
    vrts = [write_vrt(tmp_path / f"{i}.vrt", (name, "Byte", 0)) for i, name in enumerate(sources)]
    for path in (*vrts, service):
        with pytest.raises(hsilab.InputError, match=r"network|local raster"):
            hsilab.read(path)
    for name in (service, f"/vsicurl/{address}/b.tif", f"/vsicurl_streaming/{address}/b.tif"):
        with gdal.local_files_only(), pytest.raises(RasterioIOError):
            gdal.opened(name)
    assert not connections
    for path in (vrts[0], service):
        with pytest.raises(RasterioIOError), gdal.opened(path) as unguarded:
            unguarded.read()
        assert connections
        connections.clear()


@pytest.mark.parametrize(("name", "driver"), [("a.tif", "GTiff"), ("a.bil", "EHdr")])
@pytest.mark.parametrize("side", [".ovr", ".msk", ".aux.xml"])
@pytest.mark.parametrize("kind", ["service", "vrt"])
def test_no_side_file_leads_to_the_network(tmp_path, server, name, driver, side, kind):
    address, connections = server
    path, remote = write(tmp_path / name, driver), tmp_path / (name + side)
    if side == ".aux.xml":
        entry = f'<MDI key="OVERVIEW_FILE">{tmp_path}/b.xml</MDI>'
        remote.write_text(
            f'<PAMDataset><Metadata domain="OVERVIEWS">{entry}</Metadata></PAMDataset>'
        )
        remote = tmp_path / "b.xml"
    if kind == "service":
        write_service(remote, address)
    else:  # A warped VRT opens its source at once, and netCDF has a web client of its own.
        remote.write_text(
            '<VRTDataset rasterXSize="4" rasterYSize="3" subClass="VRTWarpedDataset">'
            '<VRTRasterBand dataType="Byte" subClass="VRTWarpedRasterBand"/><GDALWarpOptions>'
            f'<SourceDataset>NETCDF:"{address}/a.nc":a</SourceDataset></GDALWarpOptions></VRTDataset>'
        )
    for file in (path, write_vrt(tmp_path / "view.vrt", (name, "UInt16", 0))):
        with warnings.catch_warnings(record=True, action="always") as notes:
            np.testing.assert_array_equal(hsilab.read(file)[..., 0], CUBE[..., 0])
        if side == ".msk" and file == path:
            assert ".msk is ignored" in str(notes[0].message)
    assert not connections


def test_a_label_does_not_lead_to_the_network(tmp_path, server):
    address, connections = server
    write_service(tmp_path / "b.xml", address)
    (label := tmp_path / "a.ers").write_text(
        'DatasetHeader Begin\nDataSetType = Translated\nDataFile = "b.xml"\nRasterInfo Begin\n'
        "NrOfLines = 3\nNrOfCellsPerLine = 4\nNrOfBands = 1\nRasterInfo End\nDatasetHeader End\n"
    )
    with pytest.raises(hsilab.InputError):
        hsilab.read(label)
    assert not connections
    with pytest.raises(RasterioIOError):
        gdal.opened(label)
    assert connections


def test_the_block_lasts_until_the_last_reader_leaves(tmp_path, server, monkeypatch):
    address, connections = server
    monkeypatch.setenv("http_proxy", address)
    with gdal.local_files_only():
        hsilab.read(write(tmp_path / "a.tif"))
        with pytest.raises(RasterioIOError):
            gdal.opened(f'NETCDF:"{address}/a.nc":a')
        assert os.environ["no_proxy"] == "127.0.0.1"
    assert not connections
    with pytest.raises(RasterioIOError):
        gdal.opened(f'NETCDF:"{address}/a.nc":a')
    assert connections
