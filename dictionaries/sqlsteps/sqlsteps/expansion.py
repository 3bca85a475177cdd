"""Fills a step's templates, variables and calls. A value that has been pasted is never read again."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from utils.errors import UserError

from sqlsteps.calls import Call, parse_call, split_arguments
from sqlsteps.context import JobContext, value_text
from sqlsteps.parsing import MOST_NESTING, MOST_PASTED
from sqlsteps.scanner import REFERENCE_PATTERN, STANDARD_SQL, Dialect, SqlPiece, escape_quoted, nested_braces, scan_sql

# The second form is a misspelt reference, such as `${my-name}`, which must not pass as plain text.
VARIABLE_USE = re.compile(rf"(?=\$){REFERENCE_PATTERN}|\$\{{[\w .-]+\}}")
# `@{name}` or `@{name(arguments)}`.
TEMPLATE_USE = re.compile(rf"@\{{\s*(\w+)\s*(\({nested_braces(6)})?\}}")


class BadReference(UserError):
    """An error that comes from a reference, whose text tells on which line it is."""

    def __init__(self, cause: str, remedy: str, written: str) -> None:
        super().__init__(cause, remedy)
        self.written = written


class Pasted(NamedTuple):
    """A value for a gap in the text. A call's value is worked out only when it is asked for."""

    value: Callable[[], object]


def template_text(body: str, dialect: Dialect = STANDARD_SQL) -> str:
    """Drop a template's line comments and closing semicolon, which would harm the text after its use.

    >>> template_text("a, -- first\\nb; -- last")
    'a, \\nb'
    """
    pieces = scan_sql(body, dialect, references=True)
    kept = "".join(piece.text for piece in pieces if piece.kind != "comment" or piece.text.startswith("/*"))
    return kept.strip().rstrip("; \t\n")


class TemplateFiller:
    """Pastes templates into one step's text.

    >>> TemplateFiller({"twice": "#{x} * 2"}).fill("select @{Twice(x=a = b)}")
    'select a = b * 2'
    """

    def __init__(self, templates: Mapping[str, str], dialect: Dialect = STANDARD_SQL) -> None:
        self.templates, self.dialect = templates, dialect
        self.size = 0

    def fill(self, text: str, above: tuple[str, ...] = ()) -> str:
        if "@{" not in text:
            return text
        paste = partial(self._paste, above)
        pieces = scan_sql(text, self.dialect, references=True)
        return "".join(each.text if each.kind == "comment" else TEMPLATE_USE.sub(paste, each.text) for each in pieces)

    def _paste(self, above: tuple[str, ...], use: re.Match[str]) -> str:
        name = use[1].lower()
        if name not in self.templates:
            raise BadReference(f"unknown template {use[1]}", "Define it in an earlier `template` step.", use[0])
        if name in above:
            raise UserError(f"template {name} uses itself: {' -> '.join([*above[above.index(name) :], name])}")
        given = {key: self.fill(value, above) for key, value in self._arguments(use)}
        text = re.sub(r"#\{(\w+)\}", lambda gap: given.get(gap[1].lower(), gap[0]), self.templates[name])
        self.size += max(len(text), 100)  # so that many small uses meet the limit too
        if len(above) >= MOST_NESTING or self.size > MOST_PASTED:
            raise UserError(f"template {name} goes past {MOST_NESTING} levels or {MOST_PASTED:,} characters")
        return self.fill(text, (*above, name))

    def _arguments(self, use: re.Match[str]) -> Iterator[tuple[str, str]]:
        listed = (use[2] or "()").rstrip()
        for argument in filter(None, split_arguments(listed[1:-1])):
            found = re.fullmatch(r"(\w+)\s*=\s*(.*)", argument, re.DOTALL)
            if not found or not listed.endswith(")"):
                remedy = "Write @{name(p=text, q=text)}, with no comma inside a text."
                raise BadReference(f"the arguments of template {use[1]} cannot be read", remedy, f"@{{{use[1]}")
            yield found[1].lower(), found[2]


def fill_references(sql: str, context: JobContext, dialect: Dialect = STANDARD_SQL) -> str:
    """Paste variables and the results of calls into SQL. Between quotes, a value stays text.

    >>> context = JobContext()
    >>> context.add_vars({"who": "O'Neill"})
    >>> fill_references("select '${Who}', ${n:0} -- ${unread}", context)
    "select 'O''Neill', 0 -- ${unread}"
    """
    if "${" not in sql:
        return sql
    # Every variable is read before any function runs.
    pieces = [
        (piece, [piece.text] if piece.kind == "comment" else list(text_and_gaps(piece.text, context)))
        for piece in scan_sql(sql, dialect, references=True)
    ]
    return "".join(joined_piece(piece, parts, dialect) for piece, parts in pieces)


def text_and_gaps(text: str, context: JobContext) -> Iterator[str | Pasted]:
    """Cut text into what the job's author wrote, defaults included, and the values to paste."""
    position = 0
    for use in VARIABLE_USE.finditer(text):
        yield text[position : use.start()]
        position = use.end()
        if re.match(r"\$\{\s*\w+\s*\(", use[0]):
            call = parse_call(use[0][2:-1])
            arguments = [argument_value(each, context, in_header=False) for each in call.arguments]
            yield Pasted(partial(context.call, call.function, arguments))
            continue
        name, default = name_and_default(use[0], context)
        if name in context.vars:
            yield Pasted(partial(value_text, context.vars[name]))
        elif name in context.list_vars:
            raise BadReference(f"{name} is a list, which cannot be pasted", "Pass it to a function.", use[0])
        elif default is not None:
            yield from text_and_gaps(default, context)
        else:
            written = use[0][2:-1].strip()
            remedy = "Set it with --var or in a `variables` step, or give a default: ${name:text}."
            raise BadReference(f"unknown variable {written if written.lower() == name else name}", remedy, use[0])
    yield text[position:]


def name_and_default(reference: str, context: JobContext) -> tuple[str, str | None]:
    """Read `${name:default}`, whose name may be given by other variables."""
    found = re.fullmatch(rf"((?:{REFERENCE_PATTERN}|[^:])*+)(?::(.*))?", reference[2:-1], re.DOTALL)
    assert found
    return plain_text(found[1], context).strip().lower(), found[2]


def plain_text(text: str, context: JobContext) -> str:
    """Fill the references in text that is not SQL."""
    return "".join(part if isinstance(part, str) else value_text(part.value()) for part in text_and_gaps(text, context))


def argument_value(argument: str, context: JobContext, in_header: bool) -> object:
    """Give an argument's text, or the whole value if it is exactly one variable."""
    if VARIABLE_USE.fullmatch(argument):
        name, default = name_and_default(argument, context)
        if context.is_list(name):
            return list(context.list_vars[name])
        value = context.vars.get(name)
        if in_header and (name in context.vars or default is None):
            return value
        if not isinstance(value, str | int | float | None):
            return value
    return plain_text(argument, context)


def call_from_header(call: Call, context: JobContext) -> Any:
    """Make the call of a condition, a `func` step or a check."""
    return context.call(call.function, [argument_value(each, context, in_header=True) for each in call.arguments])


def joined_piece(piece: SqlPiece, parts: Sequence[str | Pasted], dialect: Dialect) -> str:
    """Put a piece together again, with each value written so that it cannot end the piece."""
    texts, written = [], ""
    for part in parts:
        texts.append(part if isinstance(part, str) else fitted_value(value_text(part.value()), piece, written, dialect))
        written += part if isinstance(part, str) else ""
    return "".join(texts)


def fitted_value(value: str, piece: SqlPiece, before: str, dialect: Dialect) -> str:
    """Write a value for its place in a piece, after the author's text `before`."""
    if piece.kind == "code":
        return f" {value}" if before.endswith("-") and value.startswith("-") else value  # 5 - -1 is no comment
    if piece.kind in ("quoted", "escaped"):
        backslashes = dialect.backslashes or piece.kind == "escaped"
        escaped = escape_quoted(value, piece.text.lstrip("eE")[0], backslashes)
        loose_backslash = backslashes and (len(before) - len(before.rstrip("\\"))) % 2
        return f"\\{escaped}" if loose_backslash else escaped
    closing = piece.text[: piece.text.index("$", 1) + 1] if piece.kind == "dollar" else piece.text[-1]
    if closing in value:
        raise UserError(f"a value holds {closing}, which would end its quotes", "Put the reference in '..' quotes.")
    return value.replace("'", "''") if piece.kind == "dollar" and in_inner_literal(piece, before) else value


def in_inner_literal(piece: SqlPiece, before: str) -> bool:
    """Tell whether a place in dollar-quoted text, such as a routine's body, is inside a literal of its own."""
    whole, start = (re.sub(r"('[^']*')|--[^\n]*", r"\1", text) for text in (piece.text, before))
    return whole.count("'") % 2 == 0 and start.count("'") % 2 == 1
