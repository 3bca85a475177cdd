"""A module with its analysis, as the linker reads it."""

import json
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jodpy.source.model import Detail, Method, Outline
from jodpy.source.module import Source

if TYPE_CHECKING:
    from jodpy.source.secrets import Secret
    from jodpy.store.dictionary import Dictionary


class Module:
    def __init__(
        self,
        source: Source,
        outline: Outline,
        load_detail: Callable[[int], Detail],
        props: Mapping[str, Any],
        dictionary: "Dictionary | None" = None,
    ) -> None:
        self.source, self.outline, self.props, self.dictionary = source, outline, props, dictionary
        self.name = source.name
        self._load_detail = load_detail
        self._details: dict[int, Detail] = {}

    @classmethod
    def indexed(cls, source: Source, outline: str, props: Mapping[str, Any], dictionary: "Dictionary") -> "Module":
        def load_detail(number: int) -> Detail:
            return Detail.from_json(json.loads(dictionary.detail(source.name, number)))

        return cls(source, Outline.from_json(json.loads(outline)), load_detail, props, dictionary)

    @classmethod
    def unstored(cls, source: Source, **props: Any) -> "Module":
        """A module that is in no dictionary, such as a group's header."""
        analysis = source.analyse()
        return cls(source, analysis.outline, analysis.details.__getitem__, props)

    @cached_property
    def text(self) -> str:
        return self.source.text()

    @property
    def path(self) -> Path | None:
        """Where its file is, or was, on this machine."""
        link = self.dictionary.file_link("module", self.name) if self.dictionary else None
        return link.path if link else None

    @cached_property
    def methods(self) -> list[Method]:
        """Those of all its classes, in the order of the text."""
        if self.dictionary is None:
            return list(self.source.analyse().methods)
        rows = self.dictionary.indexed_text("SELECT crc, methods FROM index_methods WHERE module = ?", self.name)
        return [Method._make(row) for row in json.loads(rows)]

    @cached_property
    def methods_by_word(self) -> dict[str, list[Method]]:
        by_word: dict[str, list[Method]] = {}
        for method in self.methods:
            by_word.setdefault(method.name.partition(".")[0], []).append(method)
        return by_word

    @cached_property
    def secrets(self) -> list["Secret"]:
        """The literals in its text that look like credentials."""
        from jodpy.source.secrets import Secret, find_secrets

        if self.dictionary is None:
            return find_secrets(self.text, python=True)
        sql = "SELECT start, end, line, label FROM index_secrets WHERE module = ? ORDER BY start"
        return list(map(Secret._make, self.dictionary.query(sql, self.name)))

    def detail(self, number: int) -> Detail:
        if number not in self._details:
            self._details[number] = self._load_detail(number)
        return self._details[number]
