"""Pastes templates into a step's text."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from etl.sql import STANDARD_SQL, Dialect
from utils.errors import UserError

from sqlsteps.calls import BadReference, split_arguments
from sqlsteps.limits import MOST_JOB_CHARACTERS, MOST_JOB_NESTING, MOST_REFERENCE_NESTING, MOST_TEMPLATE_USES, Budget
from sqlsteps.references import INSIDE_REFERENCE, scan_job_sql

# `@{name}`, `@{name(arguments)}`, or the start of a use whose braces do not balance.
TEMPLATE_USE = re.compile(rf"@\{{\s*(?P<name>\w+)\s*(?:(?P<arguments>\({INSIDE_REFERENCE})?\}}|\()")
# `#{name}`, where a template takes an argument.
TEMPLATE_PARAMETER = re.compile(r"#\{(\w+)\}")


def template_text(body: str, dialect: Dialect = STANDARD_SQL) -> str:
    """Drop a template's line comments and closing semicolon, which would harm the text after its use.

    >>> template_text("a, -- first\\nb; -- last")
    'a, \\nb'
    """
    pieces = scan_job_sql(body, dialect)
    kept = "".join(piece.text for piece in pieces if piece.kind != "comment" or piece.text.startswith("/*"))
    return kept.strip().rstrip("; \t\n")


def template_arguments(use: re.Match[str]) -> Iterator[tuple[str, str]]:
    """Give the names and texts in a template's use, without the comments that end its lines."""
    listed = re.sub(r"(?<=\s)--[^\n]*+\n|('[^'\n]*')", lambda found: found[1] or "", use["arguments"] or "()").rstrip()
    found = [re.fullmatch(r"(\w+)\s*=\s*(.*)", text, re.DOTALL) for text in split_arguments(listed[1:-1]) if text]
    if not all(found) or not listed.endswith(")") or not use[0].endswith("}"):
        remedy = f"Write @{{name(p=text)}}, with no comma in a text, and braces at most {MOST_REFERENCE_NESTING} deep."
        raise BadReference(f"the arguments of template {use['name']} cannot be read", remedy, f"@{{{use['name']}")
    return ((pair[1].lower(), pair[2]) for pair in found if pair)


class TemplateFiller:
    """Pastes templates into one step's text.

    >>> TemplateFiller({"twice": "#{x} * 2"}).fill("select @{Twice(x=a = b)}")
    'select a = b * 2'
    """

    def __init__(self, templates: Mapping[str, str], dialect: Dialect = STANDARD_SQL) -> None:
        self.templates, self.dialect = templates, dialect
        self.uses = Budget(MOST_TEMPLATE_USES, "uses of templates in this step")
        self.characters = Budget(MOST_JOB_CHARACTERS, "characters from templates in this step")

    def fill(self, text: str, above: tuple[str, ...] = (), depth: int = 0) -> str:
        """`above` names the templates that the text is part of. `depth` also counts the arguments that it is in."""
        return self._replaced(TEMPLATE_USE, partial(self._paste, above, depth), text)

    def _replaced(self, pattern: re.Pattern[str], replace: Callable[[re.Match[str]], str], text: str) -> str:
        """Replace a pattern outside comments."""
        if not pattern.search(text):
            return text
        pieces = scan_job_sql(text, self.dialect)
        return "".join(part if kind == "comment" else pattern.sub(replace, part) for kind, part in pieces)

    def _paste(self, above: tuple[str, ...], depth: int, use: re.Match[str]) -> str:
        name = use["name"].lower()
        if name not in self.templates:
            raise BadReference(f"unknown template {use['name']}", "Define it in an earlier `template` step.", use[0])
        if name in above:
            raise UserError(f"template {name} uses itself: {' -> '.join([*above[above.index(name) :], name])}")
        if depth >= MOST_JOB_NESTING:
            raise UserError(f"templates nest more than {MOST_JOB_NESTING} deep, at {name}")
        self.uses.spend(1)
        self.characters.spend(len(self.templates[name]))
        given = {key: self.fill(value, above, depth + 1) for key, value in template_arguments(use)}
        return self.fill(self._with_arguments(name, given, use[0]), (*above, name), depth + 1)

    def _with_arguments(self, name: str, given: Mapping[str, str], written: str) -> str:
        def argument(parameter: re.Match[str]) -> str:
            if (text := given.get(parameter[1].lower())) is None:  # between quotes it would pass for a value
                remedy = f"Write @{{{name}({parameter[1]}=text)}}."
                raise BadReference(f"template {name} is given no {parameter[1]}", remedy, written)
            self.characters.spend(len(text))
            return text

        return self._replaced(TEMPLATE_PARAMETER, argument, self.templates[name])
