"""Pastes variables and the results of calls into a step. A value that has been pasted is never read again."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate, repeat
from typing import Any

from etl.sql import STANDARD_SQL, Dialect, SqlPiece, escape_quoted
from utils.errors import UserError

from sqlsteps.calls import BadReference, Call, parse_call
from sqlsteps.context import JobContext, NullText, value_text
from sqlsteps.limits import MOST_JOB_CHARACTERS, MOST_REFERENCE_NESTING, Budget
from sqlsteps.references import REFERENCE_PATTERN, scan_job_sql

# A variable or a call. One that is misspelt, as `${my-name}`, or whose braces do not balance must not pass for text.
VARIABLE_USE = re.compile(
    rf"(?=\$){REFERENCE_PATTERN}|\$\{{[\w .-]++\}}|(?P<unreadable>\$\{{(?:[\w.-]++[:(]|\w*+\$\{{))"
)
# A gap in the text, as a function that gives its value. A call is made only when that is asked for.
Gap = Callable[[], object]


class ReferenceFiller:
    """Fills the references of one step. Between quotes, a value stays text.

    >>> context = JobContext()
    >>> context.add_vars({"who": "O'Neill"})
    >>> ReferenceFiller(context).fill("select '${Who}', ${n:0} -- ${unread}")
    "select 'O''Neill', 0 -- ${unread}"
    """

    def __init__(self, context: JobContext, dialect: Dialect = STANDARD_SQL) -> None:
        self.context, self.dialect = context, dialect
        self.characters = Budget(MOST_JOB_CHARACTERS, "characters from variables and calls in this step")

    def fill(self, sql: str) -> str:
        if "${" not in sql:
            return sql
        # Every variable is read before any function runs.
        pieces = [
            (piece, [piece.text] if piece.kind == "comment" else list(self._parts(piece.text)))
            for piece in scan_job_sql(sql, self.dialect)
        ]
        return "".join(text for piece, parts in pieces for text in self._fitted(piece, parts))

    def call(self, call: Call) -> Any:
        """Make the call of a condition, a `func` step or a check."""
        return self.context.call(call.function, [self._argument(text, in_header=True) for text in call.arguments])

    def call_written(self, text: str) -> Any:
        """Make a call that is held in a variable, in which `{name}` stands for `${name}`."""
        return self.call(parse_call(re.sub(r"(?<!\$)\{(\w+)\}", r"${\1}", text)))

    def _parts(self, text: str) -> Iterator[str | Gap]:
        """Cut text into what the job's author wrote, defaults included, and the gaps for values."""
        position = 0
        for use in VARIABLE_USE.finditer(text):
            yield text[position : use.start()]
            position = use.end()
            if use["unreadable"]:
                remedy = (
                    f"A name has letters, digits and _. Braces must balance, at most {MOST_REFERENCE_NESTING} deep."
                )
                raise BadReference(f"the reference {use[0]}... cannot be read", remedy, use[0])
            if re.match(r"\$\{\s*\w+\s*\(", use[0]):
                call = parse_call(use[0][2:-1])
                arguments = [self._argument(written, in_header=False) for written in call.arguments]
                yield partial(self.context.call, call.function, arguments)
            else:
                yield from self._variable(use[0])
        yield text[position:]

    def _variable(self, reference: str) -> Iterator[str | Gap]:
        name, default = self._name_and_default(reference)
        if name in self.context.vars:
            value = self.context.vars[name]
            yield lambda: value
        elif name in self.context.list_vars:
            raise BadReference(f"{name} is a list, which cannot be pasted", "Pass it to a function.", reference)
        elif default is not None:
            yield from self._parts(default)
        else:
            written = reference[2:-1].strip()
            remedy = "Set it with --var or in a `variables` step, or give a default: ${name:text}."
            raise BadReference(f"unknown variable {written if written.lower() == name else name}", remedy, reference)

    def _name_and_default(self, reference: str) -> tuple[str, str | None]:
        """Read `${name:default}`, whose name may be given by other variables."""
        found = re.fullmatch(rf"((?:{REFERENCE_PATTERN}|[^:])*+)(?::(.*))?", reference[2:-1], re.DOTALL)
        assert found
        return self._plain_text(found[1]).strip().lower(), found[2]

    def _argument(self, argument: str, in_header: bool) -> object:
        """Give an argument's text, or the whole value if it is exactly one variable.

        As in Easy SQL, a header passes any value as it is, while a body passes text for all but lists and objects.
        """
        if (use := VARIABLE_USE.fullmatch(argument)) and not use["unreadable"]:
            name, default = self._name_and_default(argument)
            if self.context.is_list(name):
                return list(self.context.list_vars[name])
            value = self.context.vars.get(name)
            if in_header and (name in self.context.vars or default is None):
                return value
            if value is None and name in self.context.vars:
                return NullText(None)
            if not isinstance(value, str | int | float | None):
                return value
        return self._plain_text(argument)

    def _plain_text(self, text: str) -> str:
        """Fill the references in text that is not SQL."""
        return "".join(part if isinstance(part, str) else self._text_of(part) for part in self._parts(text))

    def _text_of(self, gap: Gap) -> str:
        self.characters.spend(len(text := value_text(gap())))
        return text

    def _fitted(self, piece: SqlPiece, parts: Sequence[str | Gap]) -> Iterator[str]:
        """Give a piece's texts, with each value written so that it cannot end the piece."""
        inner = gaps_in_literals(parts) if piece.kind == "dollar" else repeat(False)
        before = ""  # the author's text since the last value
        for part in parts:
            if isinstance(part, str):
                before += part
                yield part
            elif value := fitted_value(self._text_of(part), piece, before, next(inner), self.dialect):
                before = ""
                yield value


def fitted_value(value: str, piece: SqlPiece, before: str, in_inner_literal: bool, dialect: Dialect) -> str:
    """Escape a value for the code or the quotes that it is pasted into. `before` is the job's text just ahead of it."""
    if piece.kind == "code":
        return f" {value}" if before.endswith("-") and value.startswith("-") else value  # 5 - -1 is no comment
    if piece.kind in ("quoted", "escaped"):
        quote = "'" if piece.kind == "escaped" else piece.text[0]
        backslashes = piece.kind == "escaped" or dialect.has_escapes(quote)
        loose_backslash = backslashes and (len(before) - len(before.rstrip("\\"))) % 2
        return "\\" * loose_backslash + escape_quoted(value, quote, backslashes)
    closing = piece.text[: piece.text.index("$", 1) + 1] if piece.kind == "dollar" else piece.text[-1]
    if closing in value:
        raise UserError(f"a value holds {closing}, which would end its quotes", "Put the reference in '..' quotes.")
    return value.replace("'", "''") if in_inner_literal else value


def gaps_in_literals(parts: Sequence[str | Gap]) -> Iterator[bool]:
    """Tell for each value in `$$ ... $$`, such as a routine's body, whether it also stands between single quotes.

    >>> list(gaps_in_literals(["$$ select ", str, ", '", str, "' -- it's ", str, "$$"]))[:3]
    [False, True, False]
    """
    marked = "".join(part if isinstance(part, str) else "\0" for part in parts)
    code = re.sub(r"('[^']*')|--[^\n]*", lambda found: found[1] or "\0" * found[0].count("\0"), marked)
    quotes = list(accumulate(text.count("'") for text in code.split("\0")))
    return (count % 2 == 1 and quotes[-1] % 2 == 0 for count in quotes)
