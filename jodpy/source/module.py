"""A module's stored bytes, and how they become text and an analysis."""

import re
from typing import NamedTuple

from jodpy.errors import BadSource
from jodpy.source.model import Analysis
from jodpy.source.text import decode

# A loose word is stored as a module whose name no import can spell.
LOOSE = "~"

_TEST_FILE = re.compile(r"(^|/)(test_[^/]*|[^/]*_test|tests)\.py$")


class Source(NamedTuple):
    name: str  # `pkg.io`, or `~clean` for a loose word
    file: str  # below its import root, with forward slashes: `pkg/io.py`
    data: bytes

    @property
    def is_loose(self) -> bool:
        return self.name.startswith(LOOSE)

    @property
    def is_notebook(self) -> bool:
        return self.file.lower().endswith(".ipynb")

    @property
    def is_test_file(self) -> bool:
        return not self.is_loose and bool(_TEST_FILE.search(self.file))

    @property
    def is_package(self) -> bool:
        return self.file.endswith("/__init__.py")

    @property
    def package(self) -> str:
        return self.name if self.is_package else self.name.rpartition(".")[0]

    def text(self, place: str = "") -> str:
        if self.is_notebook:
            from jodpy.source import notebook

            return notebook.to_text(self.data, place or self.file)
        return decode(self.data, place or self.file)

    def with_text(self, text: str) -> "Source":
        """The inverse of `text`: the module with new text, in the encoding and with the line endings that it had."""
        from jodpy.source import encoding, notebook

        if self.is_notebook:
            return self._replace(data=notebook.with_text(self.data, text))
        return self._replace(data=encoding.encoded_like(self.data, text, self.file))

    def analyse(self, place: str = "") -> Analysis:
        from jodpy.source.analyse import analyse

        place = place or self.file
        text = self.text(place)
        try:
            return analyse(text, self.package, place, self.is_loose or self.is_test_file)
        except BadSource as error:
            line = error.place.removeprefix(f"{place}:")
            if not line.isdigit():
                raise
            raise BadSource(error.cause, error.remedy, self.place(text, int(line), place)) from None

    def place(self, text: str, line: int, file: str = "") -> str:
        """A line of this module, as messages name it."""
        if self.is_notebook:
            from jodpy.source import notebook

            return f"{file or self.file}, {notebook.cell_place(text, line)}"
        return f"{file or self.file}:{line}"


def full_name(module: str, word: str) -> str:
    return word if module.startswith(LOOSE) else f"{module}.{word}"
