"""QGIS's XML, built so that users' text stays text."""

import re
from xml.etree.ElementTree import Element, indent, tostring

from pyproj import CRS

QGIS_VERSION = "3.22.0"  # the oldest that reads these files; later ones read its format too
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def element(tag: str, /, *content: Element | str | float, **attributes: object) -> Element:
    """Content is child elements, or one text. Booleans become 1 and 0."""
    made = Element(tag, {key: str(int(v) if isinstance(v, bool) else v) for key, v in attributes.items()})
    for part in content:
        if isinstance(part, Element):
            made.append(part)
        else:
            made.text = str(part)
    return made


def texts(**values: str | float) -> list[Element]:
    return [element(tag, value) for tag, value in values.items()]


def options(values: object, /, **name: str) -> Element:
    """QGIS's form of nested settings."""
    if isinstance(values, dict):
        entries = (options(value, name=key) for key, value in values.items())
        return element("Option", *entries, type="Map", **name)
    if isinstance(values, bool):
        return element("Option", value=str(values).lower(), type="bool", **name)
    return element("Option", value=values, type="int" if isinstance(values, int) else "QString", **name)


def crs(epsg: int) -> Element:
    return element("spatialrefsys", *texts(wkt=CRS(epsg).to_wkt(), authid=f"EPSG:{epsg}"))


def to_text(root: Element) -> str:
    indent(root)
    return _NOT_IN_XML.sub("\ufffd", tostring(root, encoding="unicode"))
