"""Reads POSIX shell text, to keep the values of tags as data and to let no failure pass unseen.

No value is written into the text. Each becomes a shell variable, and its tag a reference that is quoted to suit the
place where it stands. So the shell never parses a value, even if the scanner here should misjudge a place.
"""

import re
import shlex
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from utils.errors import UserError

from flows.failures import AndOrList, FailureChecks, Pipeline, ShellCommand
from flows.tags import HOLE, Filled, with_holes

_WORD_ENDS = " \t\n;&|<>()"  # The characters that end a shell word.
_WHOLE = rf"(?![^{_WORD_ENDS}])"  # Follows a reserved word.
_MIDDLE = rf"(?:then|elif|else|do){_WHOLE}"  # What stands between two lists of commands.
_CLOSING = rf"\)|;;|(?:\}}|fi|done|esac){_WHOLE}"  # What ends a list of commands.
_LEADING_WORDS = ["time", "command", "exec"]  # A command may follow these.
_SHELLS = "sh ash bash dash ksh zsh su".split()  # Programs that run the text after -c.
# Bash's syntax that a POSIX shell reads as something else, at the start of a command.
_BASH_COMMAND = r"\[\[|\(\((?:\$\([^()]*\)|[^()])*\)\)|echo +-n?en? "
# The same within a word.
_BASH_WORD = rf"\$['\[]|\{{[\w./*{HOLE}-]*(?:,|\.\.)[\w./*{HOLE},-]*\}}"
# Lines of plain words and tags, which have nothing for the checks to add or refuse.
_PLAIN_TEXT = r"""(?:(?!==|echo +-)[\w\s./:,=+*?@%'"-]|\$\{_jod_\d+\})*+"""


class ShellScript(NamedTuple):
    """Shell text, and the values of the variables that it reads."""

    text: str
    values: dict[str, str]

    def program(self) -> str:
        """What a shell is sent to run this with no input, and to stop at the first failure."""
        assignments = "".join(f"{name}={shlex.quote(value)}; " for name, value in self.values.items())
        return assignments + _checked(self.text)


def shell_script(pieces: Sequence[str | Filled]) -> ShellScript:
    """The script for shell text with filled tags. Only `raw` tags are pasted."""
    text, tags = with_holes(pieces)
    placed: list[Filled] = []
    text = _scanned(text, tags, placed, None)
    return ShellScript(text, {f"_jod_{number}": filled.text for number, filled in enumerate(placed, 1)})


@lru_cache(maxsize=1024)
def _checked(text: str) -> str:
    """What runs shell text with checks for failures."""
    checks = None if re.fullmatch(_PLAIN_TEXT, text) else FailureChecks(text)
    command = f"set -e; eval {shlex.quote(_scanned(text, [], [], checks))} </dev/null"
    return checks.around(command) if checks else command


def _scanned(text: str, tags: list[Filled], placed: list[Filled], checks: FailureChecks | None) -> str:
    """Shell text with references in place of its tags, or with checks for failures."""
    try:
        return _Commands(_Scanner(text, iter(tags), placed, checks)).text() if tags or checks else text
    except RecursionError:
        raise UserError("the shell text nests too deep") from None


def _sealed(body: str) -> str:
    """The text for a `$(...)`. There, bash 5.2 loses a `;` that follows a here-document, unless it is quoted."""
    return f"eval {shlex.quote(body)}" if "<<" in body else body


def _is_shell(word: str) -> bool:
    """Whether a word names a shell."""
    return word.rpartition("/")[2] in _SHELLS


def _runs_its_input(words: list[str]) -> bool:
    """Whether a command is a shell that is given no script."""
    operands = [word for word in words if not word.startswith("-") and word not in ("sudo", "env")]
    return len(operands) == 1 and _is_shell(operands[0])


def _runs_next_word(words: list[str]) -> bool:
    """Whether a command that starts with these words takes its next one for shell text.

    >>> _runs_next_word(["sudo", "sh", "-ec"]), _runs_next_word(["ssh", "-i"])
    (True, False)
    """
    if words and words[0].rpartition("/")[2] in ("eval", "trap", "ssh"):
        return words[-1] not in ("-i", "-F")  # these options of ssh name files
    options = takewhile(lambda word: word.startswith("-"), reversed(words))
    return any(map(_is_shell, words)) and any(re.fullmatch(r"-[a-z]*c[a-z]*", option) for option in options)


class _HereDocument(NamedTuple):
    """A here-document whose body starts after the present line."""

    slot: int  # where its delimiter stands in the output
    delimiter: str
    quoted: bool
    tabs: bool  # whether leading tabs are dropped
    command: ShellCommand


class _Commands:
    """Follows the shell's grammar through all of a text, or up to the `)` that ends a `$(`."""

    def __init__(self, scanner: "_Scanner", nested: bool = False) -> None:
        self.scanner = scanner
        self.out: list[str] = []
        self.last = 0  # the place in `out` of the last piece that is not blank or a comment
        self.waiting: list[_HereDocument] = []
        self.lists: list[AndOrList] = []  # inner ones first
        self.commands()
        if scanner.take(r"\)") != ")" * nested or (scanner.peek() and not nested):
            raise scanner.not_posix()

    def text(self, may_say_no: bool = False) -> str:
        pieces = self.out.copy()
        if checks := self.scanner.checks:
            for listed in self.lists:
                checks.add_to(pieces, listed, may_say_no and listed is self.lists[-1])
        return "".join(pieces)

    def add(self, pattern: str) -> str:
        return self.keep(self.scanner.take(pattern))

    def keep(self, piece: str) -> str:
        if piece:
            self.last = len(self.out)
            self.out.append(piece)
        return piece

    def require(self, pattern: str) -> str:
        if found := self.add(pattern):
            return found
        raise self.scanner.not_posix()

    def blanks(self, newlines: bool = False) -> None:
        scanner = self.scanner
        while blank := scanner.take(r"[ \t]+|\\\n|#[^\n]*" + r"|\n" * newlines):
            self.out.append(re.sub(HOLE, lambda _: next(scanner.tags).tag.source.replace("\n", " "), blank))
            while blank == "\n" and self.waiting:
                scanner.here_document(self.waiting.pop(0), self.out)

    def commands(self) -> None:
        """Read commands up to a closing word or the end."""
        while True:
            self.blanks(newlines=True)
            if self.scanner.sees(rf"{_CLOSING}|\Z"):
                return
            if not self.add(_MIDDLE):
                self.and_or_list()

    def and_or_list(self) -> None:
        pipelines = [self.pipeline(len(self.out))]
        while self.add(r"&&|\|\|"):
            pipelines.append(self.pipeline(self.last))
        if (ending := self.add(r"&(?!>)|;(?![;&])")) or self.scanner.sees(rf"{_CLOSING}|\n|\Z|{_MIDDLE}"):
            return self.lists.append(AndOrList(pipelines, self.last if ending == "&" else 0))
        raise self.scanner.not_posix()

    def pipeline(self, operator: int) -> Pipeline:
        self.blanks(newlines=True)
        is_negated, starts, commands = bool(self.add(f"!{_WHOLE}")), [], list[ShellCommand]()
        while not commands or self.add(r"\|(?![|&])"):
            starts.append(len(self.scanner.placed))
            commands.append(self.command())
        for place, command in enumerate(commands):
            command.is_code = any(_runs_its_input(later.words) for later in commands[place:])
            if command.is_code and command.words[:1] in (["echo"], ["printf"], []):  # a compound command has no words
                self.scanner.require_plain(starts[place], starts[place + 1])
        return Pipeline(operator, is_negated, commands)

    def command(self) -> ShellCommand:
        self.blanks(newlines=True)
        scanner, command, earlier = self.scanner, ShellCommand(len(self.out)), len(self.lists)
        outer, scanner.command = scanner.command, command
        if scanner.sees(_BASH_COMMAND):
            raise scanner.not_posix()
        if self.compound():
            command.inner = self.lists[earlier:]
            self.words(after_compound=True)
        elif not (words := self.words()):
            scanner.keep_last_status(self.out)
        elif self.add(r"\([ \t]*\)"):  # it defines a function
            self.lists.append(AndOrList([Pipeline(self.last, False, [self.command()])]))
        else:
            command.words = words
        if self.last < command.first or not self.out:
            raise scanner.not_posix()
        command.last, scanner.command = self.last, outer
        return command

    def compound(self) -> bool:
        """Read a compound command, if one starts here."""
        opening = self.add(rf"\(|(?:\{{|if|while|until|for|case){_WHOLE}")
        if opening == "case":
            self.case_clauses()
        elif opening:
            if opening == "(" and self.scanner.checks:
                self.out[-1] += self.scanner.checks.scope
            if opening == "for" and not self.add(rf"[ \t]+\w+\s+do{_WHOLE}"):
                self.require(r"[ \t]+\w+\s*")
                self.words()
                self.add(";")
            self.commands()
            self.require({"(": r"\)", "{": r"\}", "if": "fi"}.get(opening, "done"))
        return bool(opening)

    def case_clauses(self) -> None:
        for _ in ("the subject", "in"):
            self.blanks(newlines=True)
            self.keep(self.scanner.word([]))
        while True:
            self.blanks(newlines=True)
            if self.add(f"esac{_WHOLE}"):
                return
            self.add(r"\(")
            self.words()
            while self.add(r"\|"):
                self.words()
            self.require(r"\)")
            self.commands()
            if self.require(";;|esac") == "esac":
                return

    def words(self, after_compound: bool = False) -> list[str]:
        """Read words and redirections. Give those from the program's name on, without their quotes."""
        scanner, command, words = self.scanner, self.scanner.command, list[str]()
        while True:
            self.blanks()
            if scanner.sees("<<<") or (words[:1] in (["["], ["test"]) and scanner.sees(f"=={_WHOLE}")):
                raise scanner.not_posix()
            if operator := self.add(r"<<-?[ \t]*"):
                word = self.keep(scanner.delimiter())
                plain = "".join(shlex.split(word))
                self.waiting.append(_HereDocument(self.last, plain, plain != word, "-" in operator, command))
            elif operator := self.add(r"\d?(?!<<)[<>]+[&|]?[ \t]*"):
                command.hides_errors |= (operator.strip(), self.keep(scanner.word([]))) == ("2>", "/dev/null")
            elif scanner.peek() in _WORD_ENDS or (after_compound and scanner.sees(rf"{_CLOSING}|{_MIDDLE}")):
                return words
            elif not words and scanner.sees(r"\w+="):
                command.effects.append(self.keep(scanner.word(words)))
            else:
                if not words:  # the arguments are expanded before the assignments are made
                    command.effects.clear()
                if (word := self.keep(scanner.word(words))) not in _LEADING_WORDS or words:
                    words.append(re.sub(r"""["'\\]""", "", word))


class _Scanner:
    """Walks shell text. Each method takes a part of a word, and returns it with references in place of tags."""

    def __init__(self, text: str, tags: Iterator[Filled], placed: list[Filled], checks: FailureChecks | None) -> None:
        self.text, self.at, self.tags, self.checks = text, 0, tags, checks
        self.placed = placed  # the tags that have references so far, each with its variable's value
        self.in_arithmetic = False
        self.command = ShellCommand(0)  # the one that is being read
        self.defaults: list[str] = []  # the starts of the `${x:-...}` and `${x:+...}` that it is inside
        self.moved = (self.command, "", "")  # the latest `$(...)`: its command, what stands for it, and itself

    def inner(self, text: str) -> "_Scanner":
        return _Scanner(text, self.tags, self.placed, self.checks)

    def take(self, pattern: str) -> str:
        if found := self.sees(pattern):
            self.at = found.end()
        return found[0] if found else ""

    def sees(self, pattern: str) -> re.Match[str] | None:
        return re.compile(f"(?s){pattern}").match(self.text, self.at)

    def peek(self) -> str:
        return self.text[self.at : self.at + 1]

    def not_posix(self) -> UserError:
        found = re.match(r"echo +\S+|\S{0,20}", self.text[self.at :].replace(HOLE, "{{...}}"))
        place = f"at `{found[0]}`" if found and found[0] else "where it ends"
        return UserError(f"the text is not for a POSIX shell {place}", "Write it for /bin/sh, or pass it to `bash -c`.")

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

    def require_plain(self, first: int, end: int | None = None) -> None:
        """Allow only plain words in some references, which stand in text that a shell will read again."""
        self.placed[first:end] = [Filled(filled.tag, filled.text.rstrip("\n")) for filled in self.placed[first:end]]
        for filled in self.placed[first:end]:
            if not re.fullmatch(r"[\w@%+=:,./-]+", filled.text):
                raise self.refusal("in text that a shell reads a second time, as its value is not a plain word", filled)

    def word(self, before: list[str]) -> str:
        first, word = len(self.placed), self.unquoted(_WORD_ENDS)
        if self.placed[first:] and _runs_next_word(before):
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
            elif char in "${" and self.sees(_BASH_WORD):
                raise self.not_posix()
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

    def expansion(self, quoted: bool, in_quotes: bool = False) -> str:
        """Whatever starts with `$` or a backquote here, if anything does."""
        if self.peek() == "`":
            return self.backquotes(in_quotes)
        if self.peek() != "$":
            return ""
        if self.take(rf"\$(?={HOLE})"):
            return "\\$"
        if opening := self.take(r"\$\(\("):
            return self.noting_effect(opening + self.arithmetic(), quoted)
        if self.sees(r"\$\(\s*<\s*[^\s()]+\s*\)"):  # only bash reads the file
            raise self.not_posix()
        if self.take(r"\$\("):
            return self.substitution(self, nested=True)
        if opening := self.take(r"\$\{"):
            return self.noting_effect(opening + self.parameter(quoted), quoted)
        return self.take(r"\$\$?")

    def noting_effect(self, expansion: str, quoted: bool) -> str:
        if "=" in expansion:
            self.command.effects.append(f': "{expansion}"' if quoted else f": {expansion}")
        return expansion

    def backquotes(self, in_quotes: bool) -> str:
        if not (text := self.take(r"`(?:[^`\\]|\\.)*`")):
            raise self.not_posix()
        body = re.sub(r'\\([$`\\"])' if in_quotes else r"\\([$`\\])", r"\1", text[1:-1])
        return self.substitution(self.inner(body + "\n" * ("#" in body or "\n" in body)), nested=False)

    def substitution(self, scanner: "_Scanner", nested: bool) -> str:
        """Read the commands of a `$(...)`. With checks, a variable takes its place."""
        defaults, self.defaults = self.defaults, []
        commands, self.defaults = _Commands(scanner, nested), defaults
        if not self.checks:
            return f"$({' ' * (not nested)}{commands.text()})"
        ahead, in_place = (_sealed(self.checks.scope + commands.text(may_say_no)) for may_say_no in (True, False))
        reference = self.checks.run_ahead(self.command, ahead, defaults)
        self.moved = self.command, reference, f"$( {in_place})"
        return reference

    def keep_last_status(self, out: list[str]) -> None:
        """Put the last `$(...)` of a command with no program back in its place, as its status is the command's."""
        command, reference, substitution = self.moved
        if command is self.command and command.assignments and out[command.first] not in _LEADING_WORDS:
            command.assignments.pop()
            out[command.first :] = [piece.replace(reference, substitution) for piece in out[command.first :]]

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
        out, outer = [head], self.defaults
        if head[-1] not in "#%":
            self.defaults = [*outer, f"${{{head[:-1]}{'+' if head[-1] == '+' else '-'}"]
        if not quoted or head[-1] in "#%":
            out.append(self.unquoted("}"))
        while self.peek() not in ("", "}"):
            out.append(self.double_quotes() if self.peek() == '"' else self.quoted('"}'))
        self.defaults = outer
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
        if HOLE in body or not document.quoted:
            if document.quoted:  # references need the kind that expands, so all else in it is escaped
                out[document.slot] = f"JOD_END_{len(self.placed)}_OF_TEXT"
                body, closing = re.sub(r"[$`\\]", r"\\\g<0>", body), closing and f"{out[document.slot]}\n"
            if document.tabs:  # the shell would not drop those in a `$(...)` that has been moved
                body = re.sub(r"(?m)(?<!\\\n)^\t+", "", body)
            first, inner = len(self.placed), self.inner(body)
            inner.command = document.command
            body = inner.quoted("")
            if document.command.is_code:
                self.require_plain(first)
        out += [body, closing]
