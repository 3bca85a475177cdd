"""Reads POSIX shell text, to keep the values of tags as data and to let no failure pass unseen.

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

from flows.failures import FailureChecks, PipedCommand
from flows.tags import HOLE, Filled, with_holes

_WORD_ENDS = " \t\n;&|<>()"  # The characters that end a shell word.
_WHOLE = rf"(?![^{_WORD_ENDS}])"  # Follows a reserved word.
_MIDDLE = rf"(?:then|elif|else|do){_WHOLE}"  # What stands between two lists of commands.
_CLOSING = rf"\)|;[;&]|(?:\}}|fi|done|esac){_WHOLE}"  # What ends a list of commands.
_LEADING_WORDS = ["time", "command", "exec"]  # A command may follow these.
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

    def program(self) -> str:
        """What a shell is sent to run this with no input, and to stop at the first failure."""
        checks = FailureChecks(self.text) if "|" in self.text or "&&" in self.text else None
        functions, text = (checks.functions(), _scanned(self.text, [], [], checks)) if checks else ("", self.text)
        assignments = "".join(f"{name}={shlex.quote(value)}; " for name, value in self.values.items())
        return f"{functions}{assignments}set -e; eval {shlex.quote(text)} </dev/null"


def shell_script(pieces: Sequence[str | Filled]) -> ShellScript:
    """The script for shell text with filled tags. Only `raw` tags are pasted."""
    text, tags = with_holes(pieces)
    placed: list[Filled] = []
    text = _scanned(text, tags, placed, None) if tags else text
    return ShellScript(text, {f"_jod_{number}": filled.text for number, filled in enumerate(placed, 1)})


def _scanned(text: str, tags: list[Filled], placed: list[Filled], checks: FailureChecks | None) -> str:
    """Shell text with references in place of its tags, and perhaps with checks for failures."""
    try:
        return _Commands(_Scanner(text, iter(tags), placed, checks)).text()
    except RecursionError:
        raise UserError("the shell text nests too deep") from None


def _is_shell(word: str) -> bool:
    """Whether a word names a shell."""
    return word.rpartition("/")[2] in _SHELLS


def _runs_next_word(words: list[str]) -> bool:
    """Whether a command that starts with these words takes its next one for shell text.

    >>> _runs_next_word(["sudo", "sh", "-ec"]), _runs_next_word(["ssh", "-i"])
    (True, False)
    """
    if words and words[0].rpartition("/")[2] in ("eval", "trap", "ssh"):
        return words[-1] not in ("-i", "-F")  # these options of ssh name files
    options = takewhile(lambda word: word.startswith("-"), reversed(words))
    return any(map(_is_shell, words)) and any(re.fullmatch(r"-[a-z]*c[a-z]*", option) for option in options)


@cache
def _pattern(text: str) -> re.Pattern[str]:
    """A pattern in which a dot takes a newline too."""
    return re.compile(text, re.DOTALL)


class _HereDocument(NamedTuple):
    """A here-document whose body starts after the present line."""

    slot: int  # where its delimiter stands in the output
    delimiter: str
    quoted: bool
    tabs: bool  # whether leading tabs are dropped
    is_code: bool


class _Commands:
    """Follows the shell's grammar through all of a text, or up to the `)` that ends a `$(`."""

    def __init__(self, scanner: "_Scanner") -> None:
        self.scanner = scanner
        self.out: list[str] = []
        self.last = 0  # the place in `out` of the last piece that is not blank or a comment
        self.waiting: list[_HereDocument] = []
        self.lists: list[
            list[list[PipedCommand]]
        ] = []  # each list of pipelines with && or || between, inner ones first
        self.is_posix = True  # if not, the text is left for the shell to run as it is, or to refuse

    def text(self, nested: bool = False) -> str:
        while not self.commands(r"\)" if nested else r"\Z") and self.add(_CLOSING):
            self.is_posix = False
        if self.scanner.checks and self.is_posix:
            for pipelines in self.lists:
                self.scanner.checks.add_to(self.out, pipelines)
        return "".join(self.out)

    def add(self, pattern: str) -> str:
        if found := self.scanner.take(pattern):
            self.last = len(self.out)
            self.out.append(found)
        return found

    def blanks(self, newlines: bool = False) -> None:
        scanner = self.scanner
        while blank := scanner.take(r"[ \t]+|\\\n|#[^\n]*" + r"|\n" * newlines):
            self.out.append(re.sub(HOLE, lambda _: next(scanner.tags).tag.source.replace("\n", " "), blank))
            while blank == "\n" and self.waiting:
                scanner.here_document(self.waiting.pop(0), self.out)

    def commands(self, closing: str) -> str:
        """Read commands up to a closing word, and take that if it is the one that is due."""
        while True:
            self.blanks(newlines=True)
            if self.scanner.sees(rf"{_CLOSING}|\Z"):
                return self.add(closing)
            if not self.add(_MIDDLE):
                self.and_or_list()

    def and_or_list(self) -> None:
        pipelines = [self.pipeline("")]
        while operator := self.add(r"&&|\|\|"):
            pipelines.append(self.pipeline(operator))
        if self.add(r"&(?!>)"):  # it runs in the background, where `$!` must stay its last program
            return
        self.lists.append(pipelines)
        if not (self.add(r";(?![;&])") or self.scanner.sees(rf"{_CLOSING}|\n|\Z|{_MIDDLE}")):
            self.is_posix = False
            self.add("[|&]")

    def pipeline(self, operator: str) -> list[PipedCommand]:
        self.blanks(newlines=True)
        is_negated = bool(self.add(f"!{_WHOLE}"))
        commands = [self.command()._replace(operator=operator, is_negated=is_negated)]
        while self.add(r"\|(?![|&])"):
            commands.append(self.command())
        return commands

    def command(self) -> PipedCommand:
        self.blanks(newlines=True)
        first = len(self.out)
        if self.scanner.sees(r"\(\(|\[\["):
            self.is_posix = False
        if self.add(r"\("):
            self.commands(r"\)")
        elif self.add(rf"(?:\{{|if|while|until){_WHOLE}|for[ \t]+\w+[ \t]*;?"):
            self.commands(rf"(?:\}}|fi|done){_WHOLE}")
        elif self.add(f"case{_WHOLE}"):
            self.case_clauses()
        words = self.words(after_compound=len(self.out) > first)
        if self.add(r"\([ \t]*\)"):  # it defines a function
            self.command()
        self.is_posix &= self.last >= first
        return PipedCommand(first, self.last, words)

    def case_clauses(self) -> None:
        for _ in ("the subject", "in"):
            self.blanks(newlines=True)
            self.out.append(self.scanner.word([]))
        while self.scanner.peek():
            self.blanks(newlines=True)
            if self.add(f"esac{_WHOLE}"):
                return
            self.add(r"\(")
            self.words()
            while self.add(r"\|"):
                self.words()
            if not self.add(r"\)") or self.commands(rf";[;&]|esac{_WHOLE}") in ("", "esac"):
                return

    def words(self, after_compound: bool = False) -> list[str]:
        """Read words and redirections. Give those from the program's name on, without their quotes."""
        scanner, words = self.scanner, list[str]()
        while True:
            self.blanks()
            if operator := self.add(r"<<(?!<)-?[ \t]*"):
                self.out.append(word := scanner.delimiter())
                plain, programs = "".join(shlex.split(word)), [word for word in words if not word.startswith("-")]
                is_code = (len(programs) == 1 and _is_shell(programs[0])) or scanner.is_piped_to_shell(scanner.at)
                self.waiting.append(_HereDocument(len(self.out) - 1, plain, plain != word, "-" in operator, is_code))
            elif self.add(r"[<>]+[&|]?"):
                continue
            elif scanner.peek() in _WORD_ENDS or (after_compound and scanner.sees(rf"{_CLOSING}|{_MIDDLE}")):
                return words
            else:
                self.out.append(word := scanner.word(words))
                if words or not (word in _LEADING_WORDS or re.match(r"\w+=", word)):
                    words.append(re.sub(r"""["'\\]""", "", word))
            self.last = len(self.out) - 1


class _Scanner:
    """Walks shell text. Each method takes a part of a word, and returns it with references in place of tags."""

    def __init__(self, text: str, tags: Iterator[Filled], placed: list[Filled], checks: FailureChecks | None) -> None:
        self.text, self.at, self.tags, self.checks = text, 0, tags, checks
        self.placed = placed  # the tags that have references so far, each with its variable's value
        self.in_arithmetic = False

    def inner(self, text: str) -> "_Scanner":
        return _Scanner(text, self.tags, self.placed, self.checks)

    def take(self, pattern: str) -> str:
        found = _pattern(pattern).match(self.text, self.at)
        if not found:
            return ""
        self.at = found.end()
        return found[0]

    def sees(self, pattern: str) -> bool:
        return bool(_pattern(pattern).match(self.text, self.at))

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

    def word(self, before: list[str]) -> str:
        start, first = self.at, len(self.placed)
        word = self.unquoted(_WORD_ENDS)
        prints = before[:1] in (["echo"], ["printf"])
        if self.placed[first:] and (_runs_next_word(before) or (prints and self.is_piped_to_shell(start))):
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
            return opening + _Commands(self).text(nested=True)
        if opening := self.take(r"\$\{"):
            return opening + self.parameter(quoted)
        return self.take(r"\$\$?")

    def backquotes(self, in_quotes: bool) -> str:
        text = self.take(r"`(?:[^`\\]|\\.)*`?")
        if HOLE not in text and not (self.checks and re.search(r"\||&&", text)):
            return text
        closing = "`" if text.endswith("`") else ""
        body = re.sub(r'\\([$`\\"])' if in_quotes else r"\\([$`\\])", r"\1", text[1:].removesuffix(closing))
        return "`" + re.sub(r"[`\\]", r"\\\g<0>", _Commands(self.inner(body)).text()) + closing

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
