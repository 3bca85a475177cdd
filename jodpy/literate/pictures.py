"""Stored images and TeX formulas as `data:` URLs, so that a document needs no other file."""

import base64
import io
import re
import warnings
from pathlib import PurePosixPath
from xml.etree import ElementTree

from markupsafe import Markup

from jodpy.source.secrets import masked

MEDIA_TYPES = {
    ".gif": "image/gif",
    ".jpeg": "image/jpeg",
    ".jpg": "image/jpeg",
    ".png": "image/png",
    ".svg": "image/svg+xml",
    ".webp": "image/webp",
}
MAX_PIXELS = 50_000_000
_MAX_FORMULA = 2000
_MAX_LEVELS = 8  # each level of a formula doubles the time to set it


def is_image(name: str) -> bool:
    return PurePosixPath(name).suffix.lower() in MEDIA_TYPES


def image_url(name: str, data: bytes) -> str:
    """Nothing for an image that is damaged or too large."""
    from PIL import Image

    try:
        if name.lower().endswith(".svg"):
            ElementTree.fromstring(data)
            return data_url(name, masked(data.decode("latin-1")).encode("latin-1"))
        with warnings.catch_warnings(action="ignore"), Image.open(io.BytesIO(data)) as image:
            return data_url(name, data) if image.width * image.height <= MAX_PIXELS and image.load() else ""
    except (OSError, SyntaxError, ValueError, LookupError, Image.DecompressionBombError):
        return ""


def data_url(name: str, data: bytes) -> str:
    suffix = PurePosixPath(name).suffix.lower()
    kind = MEDIA_TYPES.get(suffix) or f"font/{suffix[1:]}"
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"


def draw_formula(tex: str, inline: bool) -> Markup:
    from ziamath.tex import tex2mml
    from ziamath.zmath import Latex

    if len(tex) > _MAX_FORMULA or re.search(r"\\((re)?new(command|environment)|def|let)\b", tex):
        raise ValueError(f"it defines a macro, or is over {_MAX_FORMULA} characters")
    if _levels(ElementTree.fromstring(tex2mml(tex))) > _MAX_LEVELS:
        raise ValueError(f"it is nested over {_MAX_LEVELS} deep")
    size, margin = 24, 1
    formula = Latex(tex, size=size, inline=inline, margin=margin)
    svg = formula.svgxml()
    _, top, width, height = (float(edge) / size for edge in svg.attrib["viewBox"].split())
    style = f"width: {width:.3f}em; vertical-align: {-(top + height):.3f}em"
    source = data_url("formula.svg", formula.svg().encode())
    return Markup('<img class="formula" src="{}" alt="{}" style="{}">').format(source, tex, style)


def _levels(element: ElementTree.Element) -> int:
    """How deeply fractions, roots, scripts, matrices and stretched brackets are nested in MathML."""
    is_plain = element.tag.endswith(("math", "mrow", "mtr", "mtd", "mstyle"))
    counts = any(child.get("fence") for child in element) if is_plain else len(element) > 0
    return counts + max(map(_levels, element), default=0)
