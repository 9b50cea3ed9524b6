"""Where outputs may go: under a suffix of their own format, and without harm to other files."""

from collections.abc import Sequence
from pathlib import Path

from hsilab.errors import InputError
from hsilab.io import atomic, envi_header, formats

RASTER_SUFFIXES = (*formats.GEOTIFF_SUFFIXES, ".hdr", *filter(None, envi_header.RAW_SUFFIXES))
_KNOWN_SUFFIXES = {
    *RASTER_SUFFIXES,
    *formats.TEXT_SUFFIXES,
    *formats.GDAL_SUFFIXES,
    *formats.UNREAD,
    *formats.ARRAY_SUFFIXES,
    *(".hsz", ".zarr", ".lan", ".gis"),
    *(".sli", ".json", ".geojson", ".xml", ".gpkg", ".shp", ".kml", ".pdf", ".svg", ".gif"),
}
# What GDAL, QGIS, ArcGIS and ENVI add to a raster's name for its overviews, statistics and mask.
_DERIVED = (".aux.xml", ".ovr", ".ovr.aux.xml", ".msk", ".msk.ovr", ".aux", ".enp", ".sta")


def check_suffix(output: Path, allowed: Sequence[str], advice: str) -> None:
    """Refuse a suffix that stands for a format other than the one that will be written."""
    if (suffix := output.suffix.lower()) in _KNOWN_SUFFIXES and suffix not in allowed:
        raise InputError(f"This command does not write {suffix} files. {advice}")


def check(targets: list[Path], inputs: list[Path], overwrite: bool) -> list[Path]:
    """Refuse targets that would replace or hide other files.

    Return the files that were derived from the rasters about to be replaced, and must go too.
    """
    atomic.check_free(targets, inputs, overwrite)
    # Paths are compared by name below, so every folder must be spelled one way.
    targets, inputs = ([p.parent.resolve() / p.name for p in paths] for paths in (targets, inputs))
    outdated = [path.with_name(path.name + suffix) for path in targets for suffix in _DERIVED]
    for target in targets:
        if target.suffix == ".hdr":
            _check_header(target, targets, inputs)
        elif target.suffix.lower() in formats.GEOTIFF_SUFFIXES:
            outdated += _old_header_of_tiff(target, inputs)
        for header in (source for source in inputs if source.suffix.lower() == ".hdr"):
            if header.parent == target.parent and envi_header.is_named_for(target, header):
                raise _clash(target, f"would be taken for the data of {header.name}")
    return [path for path in outdated if path.is_file() and path not in inputs]


def _check_header(header: Path, targets: list[Path], inputs: list[Path]) -> None:
    """Refuse a header that another data file would take, or that its own would not."""
    neighbours = header.parent.iterdir() if header.parent.is_dir() else ()
    others = [file for file in neighbours if envi_header.is_named_for(file, header)]
    for data in {*others, *inputs} - set(targets):
        names, current = envi_header.header_names(data), envi_header.header_of(data)
        if current and header in names[: names.index(current) + 1] and data != current:
            raise _clash(header, f"would take the place of the header of {data.name}")
    for data in (target for target in targets if target.with_suffix(".hdr") == header != target):
        names = envi_header.header_names(data)
        for earlier in filter(Path.is_file, names[: names.index(header)]):
            raise _clash(data, f"would be read with {earlier.name}, which is there already")


def _old_header_of_tiff(tiff: Path, inputs: list[Path]) -> list[Path]:
    header = formats.header_of_tiff(tiff) if tiff.parent.is_dir() else None
    if header is None:
        return []
    if header in inputs or formats.raw_files_of(header) or not tiff.exists():
        raise _clash(tiff, f"would be read with {header.name}, which describes another image")
    return [header]


def _clash(target: Path, consequence: str) -> InputError:
    return InputError(f"The output {target.name} {consequence}. Choose another output.")
