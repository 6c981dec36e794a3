"""Shrink Matplotlib's SVG to about a third, and pack it as a data URI."""

import base64
import io
import re
from urllib.parse import quote
from xml.etree import ElementTree

from PIL import Image

_SVG, _XLINK = "{http://www.w3.org/2000/svg}", "{http://www.w3.org/1999/xlink}href"
_PNG = "data:image/png;base64,"
_GEOMETRY = ("d", "x", "y", "transform")
_SURPLUS_DIGITS = re.compile(r"(?<=\.\d\d)\d+")
_PALETTE = 32


def as_small_uri(drawing: str) -> str:
    """It goes by attributes, so that no text of the user's is touched."""
    root = ElementTree.fromstring(drawing)
    classes: dict[str, str] = {}
    for element in root.iter():
        element.tag, element.tail = element.tag.removeprefix(_SVG), None
        attributes = element.attrib
        if element.tag not in ("text", "style"):
            element.text = None
        if element.tag == "g":
            attributes.pop("id", None)
        for name in attributes.keys() & _GEOMETRY:
            attributes[name] = " ".join(_SURPLUS_DIGITS.sub("", attributes[name]).split())
        if attributes.get("transform", "").startswith("rotate(-0 "):
            del attributes["transform"]
        if style := attributes.pop("style", None):
            style = re.sub("font-family: [^;]*", "font-family: system-ui, sans-serif", style)
            attributes["class"] = classes.setdefault(style, f"s{len(classes)}")
        if link := attributes.pop(_XLINK, None):
            attributes["href"] = _with_palette(link) if link.startswith(_PNG) else link
    sheet = ElementTree.SubElement(root, "style")
    sheet.text = "".join(f".{name}{{{style}}}" for style, name in classes.items())
    root.set("xmlns", _SVG.strip("{}"))
    return "data:image/svg+xml," + quote(ElementTree.tostring(root, "unicode"), safe=" /:=;,+()")


def _with_palette(uri: str) -> str:
    """A cloud of points is one colour at a few strengths."""
    out = io.BytesIO()
    image = Image.open(io.BytesIO(base64.b64decode(uri.removeprefix(_PNG))))
    image.quantize(_PALETTE).save(out, "png", optimize=True)
    return _PNG + base64.b64encode(out.getvalue()).decode()
