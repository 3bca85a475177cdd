"""Reads YAML and JSON with nothing changed on the way: order, numbers, dates and `no` stay as written."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from utils.errors import UserError
from utils.packages import needs_package

from flows.values import parse_json, typed_number

MAX_TEMPLATE_BYTES = 4_000_000  # The largest template or settings file.
MAX_TEMPLATE_DEPTH = 60  # How deep lists and mappings may nest.
MAX_TEMPLATE_VALUES = 250_000  # How many values a file may hold once its aliases are spelled out.
MAX_TEMPLATE_TEXT = 16_000_000  # How many characters it may then hold.

# The plain scalars that are not text or numbers.
YAML_CONSTANTS = {
    **dict.fromkeys(["true", "True", "TRUE"], True),
    **dict.fromkeys(["false", "False", "FALSE"], False),
    **dict.fromkeys(["", "~", "null", "Null", "NULL"]),
}
# The usual causes of broken YAML, by what stands on or just above the line.
YAML_HINTS = {
    rb"(?m)^ *\t": "Indent with spaces, not tabs.",
    rb"\xc2\xa0": "There is a no-break space here, which looks like a space but is not one.",
    rb"(?m)^```": "Take out the Markdown fence.",
    rb"(?m)^\s*//": "A comment starts with #.",
    rb"\{\{": "A value that starts with {{, or has a tag inside [ ] or { }, needs quotes.",
    rb": .*: ": "A value that holds `: ` needs quotes.",
}


def read_yaml(file: str | Path) -> dict[str, Any]:
    """The mapping that a YAML or JSON file holds. An empty file gives an empty one."""
    try:
        with open(file, "rb") as stream:
            data = stream.read(MAX_TEMPLATE_BYTES + 1)
    except OSError as error:
        raise UserError(f"cannot read {file}: {error.strerror}") from None
    if len(data) > MAX_TEMPLATE_BYTES:
        raise UserError(f"{file} is larger than {MAX_TEMPLATE_BYTES:,} bytes. Keep data in files of its own.")
    value = _json_document(data) or _yaml_document(data, str(file)) or {}
    if not isinstance(value, dict):
        raise UserError(f"{file} must hold a mapping of names to values")
    _check_extent(value, str(file))
    return value


def _json_document(data: bytes) -> Any:
    """YAML parsers reject some valid JSON, such as escaped emoji. What is not clean JSON is left for them to report."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(dict(pairs)) < len(pairs):
            raise ValueError
        return dict(pairs)

    try:
        return parse_json(data.decode("utf-8-sig"), object_pairs_hook=unique)
    except (ValueError, RecursionError):
        return None


def _yaml_document(data: bytes, file: str) -> Any:
    """The value of a YAML document."""
    with needs_package("pyyaml"):
        import yaml

    try:
        return _YamlBuilder(yaml.parse(data, getattr(yaml, "CBaseLoader", yaml.BaseLoader)), file).document()
    except yaml.MarkedYAMLError as error:
        # The library's own text quotes the line, which may hold a password.
        line = error.problem_mark.line if error.problem_mark else 0
        near = b"\n".join(data.splitlines()[max(line - 1, 0) : line + 1])
        hint = next((hint for pattern, hint in YAML_HINTS.items() if re.search(pattern, near)), "")
        raise UserError(f"broken YAML: {error.problem}", hint, f"{file}:{line + 1}") from None
    except yaml.reader.ReaderError as error:
        line = data.count(b"\n", 0, error.position)
        raise UserError(f"{file}:{line + 1}: {error.reason}. Save the file as UTF-8 text.") from None


def _check_extent(value: Any, file: str) -> None:
    """Aliases can make a small file stand for a vast one."""
    level, count, size = [value], 0, 0
    for _ in range(MAX_TEMPLATE_DEPTH):
        holders = [node for node in level if isinstance(node, dict | list)]
        count += sum(map(len, holders))
        if count > MAX_TEMPLATE_VALUES:
            raise UserError(f"{file} holds more than {MAX_TEMPLATE_VALUES:,} values, counting those of its aliases")
        level = [
            item for holder in holders for item in ([*holder, *holder.values()] if isinstance(holder, dict) else holder)
        ]
        size += sum(len(node) for node in level if isinstance(node, str))
        if size > MAX_TEMPLATE_TEXT:
            raise UserError(f"{file} holds more than {MAX_TEMPLATE_TEXT:,} characters, counting those of its aliases")
    if level:
        raise UserError(f"{file} nests more than {MAX_TEMPLATE_DEPTH} deep")


class _YamlBuilder:
    """Makes values from a YAML parser's events."""

    def __init__(self, events: Iterator[Any], file: str) -> None:
        self.events, self.file = events, file
        self.anchors: dict[str, Any] = {}
        self.count = 0  # values so far, with those that merges copy

    def document(self) -> Any:
        starts = (event for event in self.events if type(event).__name__ == "DocumentStartEvent")
        documents = [(start, self.value(next(self.events), 0)) for start in starts]
        filled = [(start, value) for start, value in documents if value is not None]
        if len(filled) > 1:
            raise self.error(filled[1][0], "a second YAML document starts here. Keep one to a file.")
        return filled[0][1] if filled else None

    def error(self, event: Any, cause: str) -> UserError:
        return UserError(f"{self.file}:{event.start_mark.line + 1}: {cause}")

    def add(self, count: int, event: Any) -> None:
        self.count += count
        if self.count > 2 * MAX_TEMPLATE_VALUES:  # keys count too
            raise self.error(event, f"the file holds more than {MAX_TEMPLATE_VALUES:,} values by here")

    def value(self, event: Any, depth: int) -> Any:
        kind = type(event).__name__
        self.add(1, event)
        if depth > MAX_TEMPLATE_DEPTH:
            raise self.error(event, f"this nests more than {MAX_TEMPLATE_DEPTH} deep")
        if kind == "AliasEvent":
            if event.anchor not in self.anchors:
                raise self.error(event, f"*{event.anchor} names no anchor that is complete by here")
            return self.anchors[event.anchor]
        if event.tag and not event.tag.startswith("tag:yaml.org,2002:"):
            raise self.error(event, f"the YAML tag {event.tag} has no meaning here. Quote a value that starts with !.")
        value: Any
        if kind == "MappingStartEvent":
            value = self.mapping(depth)
        elif kind == "SequenceStartEvent":
            value = [self.value(item, depth + 1) for item in self.until("SequenceEndEvent")]
        elif event.style or (event.tag or "").endswith(":str"):
            value = event.value
        else:
            value = YAML_CONSTANTS.get(event.value, typed_number(event.value))
        if event.anchor:
            self.anchors[event.anchor] = value
        return value

    def until(self, end: str) -> Iterator[Any]:
        while type(event := next(self.events)).__name__ != end:
            yield event

    def mapping(self, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        written = set()
        for event in self.until("MappingEndEvent"):
            key = self.value(event, depth + 1)
            if isinstance(key, dict | list):
                raise self.error(event, "a key must be text. A key or value that starts with {{ needs quotes.")
            key, value = getattr(event, "value", str(key)), self.value(next(self.events), depth + 1)
            if key == "<<" and not getattr(event, "style", None):
                self.merge(mapping, value, event)
            elif key in written:
                raise self.error(event, f"the key {key!r} is repeated. To use a mod twice, put each use in a step.")
            else:
                written.add(key)
                mapping[key] = value
        return mapping

    def merge(self, mapping: dict[str, Any], sources: Any, event: Any) -> None:
        for source in sources if isinstance(sources, list) else [sources]:
            if not isinstance(source, dict):
                raise self.error(event, "<< takes a mapping or a list of mappings")
            self.add(len(source), event)
            mapping.update({key: value for key, value in source.items() if key not in mapping})
