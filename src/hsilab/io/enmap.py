"""The METADATA.XML file that comes with an EnMAP or DESIS image."""

import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from hsilab.io import metadata
from hsilab.io.failures import note
from hsilab.io.metadata import Metadata
from hsilab.pixels.units import nanometres

# A product's files have the same start to their names.
_IMAGE = re.compile(r"(.*)SPECTRAL_IMAGE(_VNIR|_SWIR)?(_COG)?\.(TIFF?|BSQ|BIL|BIP)", re.IGNORECASE)
_XML = "METADATA.XML"


def is_xml(path: Path) -> bool:
    return path.name.upper().endswith(_XML)


def xml_of(image: Path) -> Path | None:
    if not (match := _IMAGE.fullmatch(image.name)):
        return None
    name = match[1].upper() + _XML
    return next((file for file in image.parent.iterdir() if file.name.upper() == name), None)


def images_of(xml: Path) -> list[Path]:
    return sorted(file for file in xml.parent.iterdir() if xml_of(file) == xml)


def band_metadata(image: Path, bands: int, dtype: np.dtype) -> Metadata:
    if (xml := xml_of(image)) is None:
        return Metadata()
    try:
        root = ElementTree.parse(xml)
        # DESIS and EnMAP differ in the case of their tags.
        entries = [
            {item.tag.lower(): item.text for item in band}
            for band in root.iterfind(".//bandCharacterisation/*")
        ]
        # A level 1B product has an image for each detector, and one list for both.
        if "_VNIR" in image.name.upper():
            entries = entries[:bands]
        elif "_SWIR" in image.name.upper():
            entries = entries[-bands:]
        if len(entries) != bands:
            raise ValueError(f"it lists {len(entries)} bands, and the image has {bands}")
        centres, gains, offsets = (
            np.array([entry.get(f"{name}ofband") or default for entry in entries], float)
            for name, default in (("wavelengthcenter", np.nan), ("gain", 1), ("offset", 0))
        )
        background = root.findtext(".//backgroundValue")
        nodata = float(background) if background else None
    except (ElementTree.ParseError, ValueError) as error:
        note(f"{xml} is ignored: {error}.")
        return Metadata()
    # Products hold integers. An image of floats has been converted by someone already.
    calibration = None if dtype.kind == "f" else metadata.calibration(gains, offsets)
    return Metadata(nanometres(centres, "nm"), calibration=calibration, nodata=nodata)
