"""Shrink Matplotlib's SVG to about a third, and pack it as a data URI."""

import base64
import io
import re
from urllib.parse import quote
from xml.etree import ElementTree

from PIL import Image

_SVG_NAMESPACE = "http://www.w3.org/2000/svg"
_XLINK_HREF = "{http://www.w3.org/1999/xlink}href"
_PNG_PREFIX = "data:image/png;base64,"
_GEOMETRY_ATTRIBUTES = ("d", "x", "y", "transform")
_DIGITS_PAST_TWO_DECIMALS = re.compile(r"(?<=\.\d\d)\d+")
_PALETTE_COLOURS = 32


def as_small_uri(drawing: str) -> str:
    """An SVG drawing as a data URI, without what a browser does not need.

    It edits the parsed attributes, and not the source, so that no text of the user's is touched.
    """
    root = ElementTree.fromstring(drawing)
    class_by_style: dict[str, str] = {}
    for element in root.iter():
        _strip_needless_markup(element)
        _shorten_geometry(element)
        # Many elements share a style, so each is written once, as a class.
        if style := element.attrib.pop("style", None):
            style = re.sub("font-family: [^;]*", "font-family: system-ui, sans-serif", style)
            element.set("class", class_by_style.setdefault(style, f"s{len(class_by_style)}"))
        if link := element.attrib.pop(_XLINK_HREF, None):
            element.set("href", _with_palette(link) if link.startswith(_PNG_PREFIX) else link)
    sheet = ElementTree.SubElement(root, "style")
    sheet.text = "".join(f".{name}{{{style}}}" for style, name in class_by_style.items())
    root.set("xmlns", _SVG_NAMESPACE)
    return "data:image/svg+xml," + quote(ElementTree.tostring(root, "unicode"), safe=" /:=;,+()")


def _strip_needless_markup(element: ElementTree.Element) -> None:
    """Remove an element's namespace and indentation, and a group's id, which nothing refers to."""
    element.tag = element.tag.removeprefix(f"{{{_SVG_NAMESPACE}}}")
    element.tail = None
    if element.tag not in ("text", "style"):
        element.text = None
    if element.tag == "g":
        element.attrib.pop("id", None)


def _shorten_geometry(element: ElementTree.Element) -> None:
    """Cut an element's coordinates to two decimals, and drop a rotation by nothing."""
    attributes = element.attrib
    for name in attributes.keys() & _GEOMETRY_ATTRIBUTES:
        attributes[name] = " ".join(_DIGITS_PAST_TWO_DECIMALS.sub("", attributes[name]).split())
    if attributes.get("transform", "").startswith("rotate(-0 "):
        del attributes["transform"]


def _with_palette(uri: str) -> str:
    """An embedded PNG, made smaller by a palette of a few colours.

    That loses little, as a cloud of points is one colour at a few strengths.
    """
    image = Image.open(io.BytesIO(base64.b64decode(uri.removeprefix(_PNG_PREFIX))))
    smaller = io.BytesIO()
    image.quantize(_PALETTE_COLOURS).save(smaller, "png", optimize=True)
    return _PNG_PREFIX + base64.b64encode(smaller.getvalue()).decode()
