"""Reads the TOML and text files that people edit."""

import re
import tomllib
from typing import Any

from jodpy.errors import JodError

_LONG_KEY = r"""(?m)(^|[{,])[ \t\[]*+(([\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+){100}"""


def text_of(data: bytes, shown: str) -> str:
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError:
        raise JodError("is not UTF-8 text", "Save it as UTF-8.", shown) from None


def parse(data: bytes, shown: str) -> dict[str, Any]:
    text = text_of(data, shown)
    # tomllib's time and memory grow with the square of a key's length.
    if any(line.count(".") >= 100 for line in text.split("\n")) and re.search(_LONG_KEY, text):
        raise JodError("has a key of more than 100 parts", place=shown)
    try:
        return tomllib.loads(text)
    except ValueError as error:
        remedy = "Finish the merge: it still has conflict markers." if "\n=======\n" in text else ""
        raise JodError(f"is not valid TOML: {error}", remedy, shown) from None
    except RecursionError:
        raise JodError("is nested too deeply", place=shown) from None
