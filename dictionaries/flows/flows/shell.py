"""Puts values into shell text so that they stay data.

No value is written into the text. Each becomes a shell variable, and its tag a reference that is quoted to suit the
place where it stands. So the shell never parses a value, even if the scanner here should misjudge a place.
"""

import re
import shlex
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import takewhile
from typing import NamedTuple

from utils.errors import UserError

from flows.tags import HOLE, Filled, with_holes

_WORD_ENDS = " \t\n;&|<>()"  # The characters that end a shell word.
_LEADING_WORDS = "! { if then elif else while until do time command exec".split()  # A command may follow these.
_SHELLS = "sh ash bash dash ksh zsh su".split()  # Programs that run the text after -c.

# The rest of a command whose output is piped into a shell, to be run.
_PIPED_TO_SHELL = (
    r"""(?:'[^']*'|"(?:[^"\\]|\\.)*"|\\.|>&|[^;&\n'"\\])*?(?<!\|)\|\s*(?:(?:sudo|env|exec) +)?(?:\S*/)?"""
    rf"(?:{'|'.join(_SHELLS)})(?: +-[abd-z-]*)* *(?:[;&|)>#\n]|2>|\Z)"
)


class ShellScript(NamedTuple):
    """Shell text, and the values of the variables that it reads."""

    text: str
    values: dict[str, str]

    def assignments(self) -> str:
        """Shell text that sets the variables."""
        return "".join(f"{name}={shlex.quote(value)}\n" for name, value in self.values.items())


def shell_script(pieces: Sequence[str | Filled]) -> ShellScript:
    """The script for shell text with filled tags. Only `raw` tags are pasted."""
    text, tags = with_holes(pieces)
    if not tags:
        return ShellScript(text, {})
    placed: list[Filled] = []
    try:
        text = _Scanner(text, iter(tags), placed).commands()
    except RecursionError:
        raise UserError("the shell text nests too deep") from None
    return ShellScript(text, {f"_jod_{number}": filled.text for number, filled in enumerate(placed, 1)})


@cache
def _pattern(text: str) -> re.Pattern[str]:
    """A pattern in which a dot takes a newline too."""
    return re.compile(text, re.DOTALL)


class _SimpleCommand:
    """The words of a command so far, as far as they tell what the next one means."""

    def __init__(self) -> None:
        self.words: list[str] = []

    def add(self, word: str) -> None:
        if self.words or not (word in _LEADING_WORDS or re.match(r"\w+=", word)):
            self.words.append(re.sub(r"""["'\\]""", "", word))

    def runs_next_word(self) -> bool:
        if self.words and self.words[0].rpartition("/")[2] in ("eval", "trap", "ssh"):
            return self.words[-1] not in ("-i", "-F")  # these options of ssh name files
        options = list(takewhile(lambda word: word.startswith("-"), reversed(self.words)))
        return any(map(self.is_shell, self.words)) and any(
            re.fullmatch(r"-[a-z]*c[a-z]*", option) for option in options
        )

    def prints(self) -> bool:
        return self.words[:1] in (["echo"], ["printf"])

    def runs_input(self) -> bool:
        programs = [word for word in self.words if not word.startswith("-")]
        return programs in ([word] for word in programs[:1] if self.is_shell(word))

    @staticmethod
    def is_shell(word: str) -> bool:
        return word.rpartition("/")[2] in _SHELLS


class _HereDocument(NamedTuple):
    """A here-document whose body starts after the present line."""

    slot: int  # where its delimiter stands in the output
    delimiter: str
    quoted: bool
    tabs: bool  # whether leading tabs are dropped
    is_code: bool


class _Scanner:
    """Walks POSIX shell text. Each method takes one construct and returns it with references in place of tags."""

    def __init__(self, text: str, tags: Iterator[Filled], placed: list[Filled]) -> None:
        self.text, self.at, self.tags = text, 0, tags
        self.placed = placed  # the tags that have references so far, each with its variable's value
        self.in_arithmetic = False

    def inner(self, text: str) -> "_Scanner":
        return _Scanner(text, self.tags, self.placed)

    def take(self, pattern: str) -> str:
        found = _pattern(pattern).match(self.text, self.at)
        if not found:
            return ""
        self.at = found.end()
        return found[0]

    def peek(self) -> str:
        return self.text[self.at : self.at + 1]

    def is_piped_to_shell(self, at: int) -> bool:
        return "|" in self.text and bool(_pattern(_PIPED_TO_SHELL).match(self.text, at))

    def refusal(self, place: str, filled: Filled | None = None) -> UserError:
        source = (filled or next(self.tags)).tag.source
        return UserError(f"{source} cannot be kept as data {place}. Move it, or add `| raw` if you trust its value.")

    def reference(self, bare: bool = False) -> str:
        filled = next(self.tags)
        value = filled.text.rstrip("\n") if bare or self.in_arithmetic else filled.text
        if self.in_arithmetic and not re.fullmatch(r"\s*[-+]?[0-9]+\s*", value):
            raise self.refusal("in $(( )), as its value is not a whole number", filled)
        self.placed.append(Filled(filled.tag, value))
        return f"${{_jod_{len(self.placed)}}}"

    def require_plain(self, first: int) -> None:
        """Allow only plain words in the latest references, which stand in text that a shell will read again."""
        self.placed[first:] = [Filled(filled.tag, filled.text.rstrip("\n")) for filled in self.placed[first:]]
        for filled in self.placed[first:]:
            if not re.fullmatch(r"[\w@%+=:,./-]+", filled.text):
                raise self.refusal("in text that a shell reads a second time, as its value is not a plain word", filled)

    def commands(self, nested: bool = False) -> str:
        """A list of commands: all the text or, if `nested`, up to the `)` that ends a `$(`."""
        out: list[str] = []
        waiting: list[_HereDocument] = []
        opened: list[str] = []  # each open "(", and each open case's "subject", "next", "pattern" or "body"
        command = _SimpleCommand()
        while char := self.peek():
            if blank := self.take(r"[ \t]+|\\\n"):
                out.append(blank)
            elif comment := self.take(r"#[^\n]*"):
                out.append(re.sub(HOLE, lambda _: next(self.tags).tag.source.replace("\n", " "), comment))
            elif operator := self.take(r"<<(?!<)-?[ \t]*"):
                out += [operator, word := self.delimiter()]
                plain = "".join(shlex.split(word))
                is_code = command.runs_input() or self.is_piped_to_shell(self.at)
                waiting.append(_HereDocument(len(out) - 1, plain, plain != word, "-" in operator, is_code))
            elif char in "<>":
                out.append(self.take(r"[<>]+[&|]?"))
            elif char not in _WORD_ENDS:
                out.append(word := self.word(command))
                command = self.after_word(word, command, opened)
            else:
                out.append(operator := self.take(r";[;&]|."))
                if operator == ")" and nested and not opened:
                    break
                self.after_operator(operator, opened)
                command = _SimpleCommand()
                while operator == "\n" and waiting:
                    self.here_document(waiting.pop(0), out)
        return "".join(out)

    @staticmethod
    def after_word(word: str, command: _SimpleCommand, opened: list[str]) -> _SimpleCommand:
        """Follows `case`, whose patterns end in a `)` that closes nothing."""
        state = opened[-1] if opened else ""
        if state == "subject" and word == "in" and command.words != ["case"]:
            opened[-1] = "next"
            return _SimpleCommand()
        if not command.words and word == "esac" and state in ("next", "body"):
            opened.pop()
        elif state == "next":
            opened[-1] = "pattern"
        elif not command.words and word == "case" and state != "pattern":
            opened.append("subject")
        command.add(word)
        return command

    @staticmethod
    def after_operator(operator: str, opened: list[str]) -> None:
        match operator, opened[-1] if opened else "":
            case ")", "pattern":
                opened[-1] = "body"
            case ";;" | ";&", "body":
                opened[-1] = "next"
            case "(", "next":
                opened[-1] = "pattern"
            case "(", _:
                opened.append("(")
            case ")", "(":
                opened.pop()

    def word(self, command: _SimpleCommand) -> str:
        start, first = self.at, len(self.placed)
        word = self.unquoted(_WORD_ENDS)
        if self.placed[first:] and (command.runs_next_word() or (command.prints() and self.is_piped_to_shell(start))):
            self.require_plain(first)
        return word

    def unquoted(self, ends: str) -> str:
        out = []
        while (char := self.peek()) and char not in ends:
            if plain := self.take(r"[\w./=-]+"):
                out.append(plain)
            elif self.take(rf"\\?{HOLE}"):  # the backslash would only have quoted the value's first character
                out.append(f'"{self.reference(bare=True)}"')
            elif char == "'":
                out.append(re.sub(HOLE, lambda _: f"'\"{self.reference()}\"'", self.take(r"'[^']*'?")))
            elif char == '"':
                out.append(self.double_quotes())
            elif self.text.startswith("$'", self.at):
                out.append(self.dollar_quotes())
            else:
                out.append(self.expansion(quoted=False) or self.take(r"\\.|."))
        return "".join(out)

    def double_quotes(self) -> str:
        return self.take('"') + self.quoted('"') + self.take('"')

    def quoted(self, ends: str) -> str:
        """Text in which expansions work but words are not split: in double quotes or a here-document."""
        out = []
        while (char := self.peek()) and char not in ends:
            if hole := self.take(rf"\\?{HOLE}"):
                out.append(hole[:-1] * 2 + self.reference())
            else:
                out.append(self.expansion(quoted=True, in_quotes=ends == '"') or self.take(r"\\.|."))
        return "".join(out)

    def dollar_quotes(self) -> str:
        """Shells disagree on what $'...' means, and on where it ends if it holds an escaped quote."""
        text = self.take(r"\$'(?:[^'\\]|\\.)*'?")
        if HOLE in text or ("\\'" in text and HOLE in self.text[self.at :]):
            raise self.refusal("in or after $'...', which shells read in different ways")
        return text

    def expansion(self, quoted: bool, in_quotes: bool = False) -> str:
        """Whatever starts with `$` or a backquote here, if anything does."""
        if self.peek() == "`":
            return self.backquotes(in_quotes)
        if self.peek() != "$":
            return ""
        if self.take(rf"\$(?={HOLE})"):
            return "\\$"
        if opening := self.take(r"\$\(\("):
            return opening + self.arithmetic()
        if opening := self.take(r"\$\("):
            return opening + self.commands(nested=True)
        if opening := self.take(r"\$\{"):
            return opening + self.parameter(quoted)
        return self.take(r"\$\$?")

    def backquotes(self, in_quotes: bool) -> str:
        text = self.take(r"`(?:[^`\\]|\\.)*`?")
        if HOLE not in text:
            return text
        closing = "`" if text.endswith("`") else ""
        body = re.sub(r'\\([$`\\"])' if in_quotes else r"\\([$`\\])", r"\1", text[1:].removesuffix(closing))
        return "`" + re.sub(r"[`\\]", r"\\\g<0>", self.inner(body).commands()) + closing

    def arithmetic(self) -> str:
        before, out, depth = self.in_arithmetic, [], 2
        while depth and (char := self.peek()):
            depth += (char == "(") - (char == ")")
            # A substitution's commands take any value, as only their output counts.
            self.in_arithmetic = not self.text.startswith(("$(", "`"), self.at)
            out.append(self.reference() if self.take(HOLE) else self.expansion(quoted=True) or self.take("."))
        self.in_arithmetic = before
        return "".join(out)

    def parameter(self, quoted: bool) -> str:
        """The inside of `${...}`. A tag may stand in a default or a pattern."""
        head = self.take(r"(?:\w+|[@*#?$!-])(?::?[-=?+]|##?|%%?)")
        if not head:
            if HOLE in (text := self.take(r"[^}]*\}?")):
                raise self.refusal("in this part of ${...}")
            return text
        if not quoted or head[-1] in "#%":
            return head + self.unquoted("}") + self.take(r"\}")
        out = [head]
        while self.peek() not in ("", "}"):
            out.append(self.double_quotes() if self.peek() == '"' else self.quoted('"}'))
        return "".join(out) + self.take(r"\}")

    def delimiter(self) -> str:
        word = self.take(rf"""(?:'[^']*'|"(?:[^"\\]|\\.)*"|\\.|[^{_WORD_ENDS}'"\\])+""")
        if HOLE in word:
            raise self.refusal("in a here-document's delimiter")
        return word

    def here_document(self, document: _HereDocument, out: list[str]) -> None:
        lines, closing = [], ""
        while not closing and (line := self.take(r"[^\n]*\n?" if document.quoted else r"(?:[^\n\\]|\\.?)*\n?")):
            if (line.lstrip("\t") if document.tabs else line).removesuffix("\n") == document.delimiter:
                closing = line
            else:
                lines.append(line)
        body = "".join(lines)
        if HOLE in body:
            if document.quoted:  # references need the kind that expands, so all else in it is escaped
                out[document.slot] = f"JOD_END_{len(self.placed)}_OF_TEXT"
                body, closing = re.sub(r"[$`\\]", r"\\\g<0>", body), closing and f"{out[document.slot]}\n"
            first = len(self.placed)
            body = self.inner(body).quoted("")
            if document.is_code:
                self.require_plain(first)
        out += [body, closing]
