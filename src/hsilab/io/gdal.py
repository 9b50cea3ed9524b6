"""What hsilab asks of GDAL for every format: georeference, and the metadata of bands."""

import itertools
import shutil
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.errors import CRSError, NotGeoreferencedWarning

from hsilab.errors import InputError
from hsilab.georeference import Georeference
from hsilab.io import metadata, offline
from hsilab.io.envi_header import GeoFields, Header, geo_lines
from hsilab.io.metadata import Metadata

# These drivers fetch their values from servers, or from other rasters that they name unchecked.
_INDIRECT_DRIVERS = """
    DAAS DERIVED EEDA EEDAI GDALG GTI HTTP KMLSUPEROVERLAY MAP NGW OGCAPI PLMOSAIC PostGISRaster
    STACIT STACTA VRT WCS WMS WMTS
"""
_CACHE_BYTES = 64 * 2**20


def opened(path: Path | str, mode: str = "r", **profile: Any) -> Any:
    """Open a file, or a subdataset by GDAL's name for it."""
    # Rasterio would take a relative path such as "s3:a.tif" for a URL.
    name = path.absolute() if isinstance(path, Path) else path
    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        return rasterio.open(name, mode, **profile)


def opened_by_any(path: Path, drivers: set[str]) -> Any:
    """Open a file by one of these drivers. `rasterio.open` takes only one, or else tries all."""
    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        return rasterio.io.DatasetReader(str(path.absolute()), driver=sorted(drivers))


def local_drivers() -> set[str]:
    """Return the drivers that read a raster from its own files."""
    with rasterio.Env() as env:
        # XYZ would take any table of numbers for a raster.
        return set(env.drivers()) - {*_INDIRECT_DRIVERS.split(), "XYZ"}


def created(
    path: Path,
    driver: str,
    shape: Sequence[int],
    dtype: Any,
    place: Georeference | None,
    **profile: Any,
) -> Any:
    """Open a new raster of shape (rows, cols, bands) that lies at `place`."""
    if place:
        profile |= {"crs": _system(place), "rpcs": dict(place.rpcs) or None}
        if place.transform:
            profile["transform"] = rasterio.Affine(*place.transform)
        elif place.control_points:
            profile["gcps"] = [GroundControlPoint(*point) for point in place.control_points]
            # ENVI's geo points are latitudes and longitudes, though GDAL gives them no system.
            profile["crs"] = _system(place) or ("EPSG:4326" if place.envi_fields else CRS())
    sizes = dict(zip(("height", "width", "count"), shape, strict=True))
    return opened(path, "w", driver=driver, dtype=dtype, **sizes, **profile)


def small_cache() -> Any:
    """Limit GDAL's cache, which would otherwise take a twentieth of the machine's memory."""
    return rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES)


@contextmanager
def local_files_only() -> Iterator[None]:
    """Apply the settings for reading, under which no file can send GDAL to the network."""
    settings = rasterio.Env(
        GDAL_CACHEMAX=_CACHE_BYTES,
        CPL_VSIL_CURL_ALLOWED_FILENAME="none",
        # The user's own settings of these two would overrule the environment's.
        GDAL_HTTP_PROXY=offline.DEAD_PROXY,
        GDAL_HTTPS_PROXY=offline.DEAD_PROXY,
        GDAL_VRT_ENABLE_PYTHON="NO",
        GDAL_ONE_BIG_READ="NO",  # One big read would fill a raw file that is too short with zeros.
    )
    with offline.libcurl_blocked(), settings:
        yield


def georeference(dataset: Any, envi_fields: GeoFields = ()) -> Georeference | None:
    points, points_crs = dataset.gcps
    crs = dataset.crs or points_crs
    found = Georeference(
        None if dataset.transform.is_identity else tuple(dataset.transform)[:6],
        crs.to_wkt() if crs else None,
        tuple((point.row, point.col, point.x, point.y) for point in points),
        envi_fields,
        tuple(sorted(dataset.tags(ns="RPC").items())),
    )
    return None if found == Georeference() else found


def band_metadata(path: Path, bands: Sequence[tuple[Any, int]]) -> Metadata:
    """Return what GDAL knows of these bands. Each is an open dataset and a band's number in it."""
    first = bands[0][0]
    former = former_band_names(first)
    units = {key: text for key, text in first.tags().items() if "units" in key.lower()}
    tags = [
        Header(path, units | dataset.tags(band, ns="ENVI") | dataset.tags(band))
        for dataset, band in bands
    ]
    lists = {key: [one.text(key) for one in tags] for key in ("wavelength", "bbl")}
    if any(lists["bbl"]):
        lists["bbl"] = [flag or "1" for flag in lists["bbl"]]
    fields = {key: ",".join(texts) for key, texts in lists.items() if any(texts)}
    fields["wavelength units"] = tags[0].text("wavelength units")
    centres = [
        f"{dataset.tags(band, ns='IMAGERY').get('CENTRAL_WAVELENGTH_UM')} um"
        for dataset, band in bands
    ]
    gains, offsets, names = (
        [getattr(dataset, name)[band - 1] for dataset, band in bands]
        for name in ("scales", "offsets", "descriptions")
    )
    return (
        metadata.from_header(Header(path, fields), len(bands))
        | Metadata(
            metadata.wavelengths_in(centres),
            calibration=metadata.calibration(np.array(gains), np.array(offsets)),
            nodata=first.nodata,
        )
        | Metadata(metadata.wavelengths_in(names))
        | Metadata(metadata.wavelengths_in(former) if len(former) == len(bands) else None)
    )


def former_band_names(dataset: Any) -> list[str]:
    """Return the band names of the ENVI file that this one was made from.

    They are all that is left of its wavelengths after `gdalwarp -dstalpha`.
    """
    tags = dataset.tags()
    keys = (f"Band_{number}" for number in itertools.count(1))
    return [tags[key] for key in itertools.takewhile(tags.__contains__, keys)]


@contextmanager
def envi_miniature(fields: GeoFields, bands: int = 1, sidecar: Path | None = None) -> Iterator[Any]:
    """Open an ENVI image of one pixel that has these fields, and a copy of this .aux.xml file.

    GDAL refuses many real headers. This way it interprets their georeference all the same.
    """
    layout = f"ENVI\nsamples = 1\nlines = 1\nbands = {bands}\ndata type = 1\ninterleave = bsq\n"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "one.img").write_bytes(bytes(bands + 8))
        Path(folder, "one.hdr").write_text(layout + geo_lines(fields), "utf-8")
        if sidecar:
            shutil.copyfile(sidecar, Path(folder, "one.img.aux.xml"))
        with local_files_only(), opened(Path(folder, "one.img"), driver="ENVI") as dataset:
            yield dataset


def envi_fields(place: Georeference) -> GeoFields | None:
    """Return ENVI's fields for `place`, or None if GDAL would read them as another place."""
    if place.envi_fields and _reads_back(place.envi_fields, place):
        return place.envi_fields
    with tempfile.TemporaryDirectory() as folder:
        created(Path(folder, "one.img"), "ENVI", (1, 1, 1), np.uint8, place).close()
        fields = Header.read(Path(folder, "one.hdr")).geo_fields()
    return fields if _reads_back(fields, place) else None


def _reads_back(fields: GeoFields, place: Georeference) -> bool:
    def numbers(one: Georeference) -> Any:
        return np.nan_to_num(np.ravel(one.transform or one.control_points))

    def projection(one: Georeference) -> dict[str, Any]:
        """Compare projections by their parameters, as a header changes their names."""
        return dict(system.to_dict()) if (system := _system(one)) else {}

    with envi_miniature(fields) as dataset:
        found = georeference(dataset) or Georeference()
    ours, theirs = numbers(place), numbers(found)
    return (
        ours.shape == theirs.shape
        and np.allclose(ours, theirs, rtol=1e-10, atol=1e-9 * np.abs(ours[:2]).sum())
        and projection(found) == projection(place)
        and (bool(place.transform) or found.rpcs == place.rpcs)  # A grid overrules RPCs.
    )


def _system(place: Georeference) -> CRS | None:
    try:
        return CRS.from_user_input(place.crs) if place.crs else None
    except CRSError as error:
        raise InputError(f"The cube's coordinate system is not valid: {error}") from error
