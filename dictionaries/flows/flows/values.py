"""The values that templates hold, and their text."""

import json
import re
from collections.abc import Iterator
from typing import Any


class Numeral(float):
    """A number that keeps the text it was typed with, as 1.10 must.

    >>> print(Numeral("1.10"), Numeral("1.10") > 1)
    1.10 True
    """

    def __init__(self, text: str) -> None:
        self.text = text

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f'Numeral("{self.text}")'


def typed_number(text: str) -> int | float | str:
    """The number that `text` spells in JSON's way, or else the text, so that 01234 and 12:30 stay as they are."""
    if re.fullmatch(r"0|-?[1-9][0-9]{0,999}", text):
        return int(text)
    if re.fullmatch(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?", text):
        return Numeral(text)
    return text


def parse_json(text: str, **options: Any) -> Any:
    """Read JSON, keeping the text of its numbers."""
    return json.loads(text, parse_int=typed_number, parse_float=Numeral, parse_constant=str, **options)


def json_text(value: object) -> str:
    """Compact JSON, with numbers as they were typed.

    >>> json_text({"v": [Numeral("1.10"), None]})
    '{"v":[1.10,null]}'
    """
    if isinstance(value, dict):
        return "{" + ",".join(f"{json_text(str(key))}:{json_text(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(json_text, value)) + "]"
    return value.text if isinstance(value, Numeral) else json.dumps(value, ensure_ascii=False, default=str)


def text_of(value: object) -> str:
    """What a tag gives for a value: nothing for null, and JSON for booleans, lists and mappings."""
    if value is None:
        return ""
    return json_text(value) if isinstance(value, bool | dict | list | tuple) else str(value)


def texts_in(value: Any) -> Iterator[str]:
    """Each text in a value, however deep."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)
    elif isinstance(value, str):
        yield value


def to_bytes(text: str) -> bytes:
    """UTF-8, with the stray bytes that `from_bytes` kept put back."""
    return text.encode(errors="surrogateescape")


def from_bytes(data: bytes) -> str:
    """A program's output as text. Bytes that are not UTF-8 survive the way into the next command."""
    return data.decode(errors="surrogateescape")
