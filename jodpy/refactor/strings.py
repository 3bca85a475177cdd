"""Finds where a global may be reached by a string, which no analysis of names can follow."""

import ast
import re
from collections.abc import Iterator, Sequence

from jodpy.analyze.codebase import Codebase, whole_words
from jodpy.analyze.reflection import lookups_into, names_in_scope_strings, possible_members
from jodpy.analyze.syntax import text_of
from jodpy.link.graph import Statement, Symbol, Unit
from jodpy.refactor.chain import Chain
from jodpy.refactor.draft import Doubt, Draft
from jodpy.source.notebook import MAGIC
from jodpy.source.text import line_of


def doubt_lost_names(chain: Chain) -> None:
    """Doubt the strings that may reach a word by one of the names that it loses."""
    draft, shift, lost = chain.draft, chain.shift, chain.lost
    if not shift.in_place and chain.stays_bound and chain.name_of(shift.old) == shift.old.name:
        # The old module still offers it, but replacing it there would no longer reach its other users.
        doubt_reflection(draft, shift.old, literals_only=True)
        doubt_dotted_names(draft, shift.old)
        lost = lost[1:]
    for symbol in lost:
        stays = symbol is not shift.old or shift.in_place or chain.stays_bound
        doubt_reflection(draft, symbol, shift.name if stays else "")
        doubt_dotted_names(draft, symbol, draft.full_names[symbol.full_name])
        _doubt_texts(draft, symbol)
        _doubt_unsure_modules(draft, symbol)
    _doubt_lookups_by_scope(draft, lost)


def _doubt_unsure_modules(draft: Draft, symbol: Symbol) -> None:
    code = draft.code
    for statement in code.mentions(symbol.name):
        for use in code.uses(statement):
            if symbol.name in use.rest and symbol in possible_members(code, use):
                draft.doubt(statement.unit, use.span[0], f"{use.symbol.name} is not always the same module")


def doubt_reflection(draft: Draft, symbol: Symbol, new_name: str = "", literals_only: bool = False) -> None:
    """Doubt each place that may look `symbol` up in its module. A literal is changed to `new_name`, if given."""
    for use, _, key, is_guess in lookups_into(draft.code, symbol.unit):
        unit = use.statement.unit
        if is_guess and not _is_spelled_out(draft.code, use.statement, symbol.name):
            draft.note(f"{use.statement.place(use.span[0])} imports modules by computed names, which do not follow")
        elif key is None and not literals_only:
            draft.doubt(unit, use.span[0], f"any name in {symbol.unit.label} may be looked up from here")
        elif key is not None and text_of(key) == symbol.name:
            draft.doubt(unit, use.span[0], f"{symbol.full_name} is looked up by a string")
            found = whole_words(symbol.name).search(unit.text, *draft.code.syntax(use.statement).span(key))
            if found and new_name:
                draft.edit(unit, *found.span(), new_name)


def _is_spelled_out(code: Codebase, importer: Statement, name: str) -> bool:
    """Whether code that imports whatever it is told to may be told this name."""
    data = re.compile(rf"""(["']|: ){re.escape(name)}(["']|$)""", re.MULTILINE)
    texts = [entry.data.decode(errors="replace") for each in code.dictionaries for entry in each.entries("text")]
    statements = (
        each for unit in code.units(name) for each in code.mentioning(unit, name) if "__all__" not in each.code
    )
    return f".{name}" in importer.code or any(map(data.search, [*texts, *(each.code for each in statements)]))


def doubt_dotted_names(draft: Draft, symbol: Symbol, new_full_name: str = "", whole: bool = False) -> None:
    """Doubt strings such as "pkg.io.clean", which `mock.patch` takes; if `whole`, not "pkg.io.clean.attribute"."""
    code = draft.code
    pattern = _dotted(symbol)
    for unit in code.units(symbol.name):
        if not pattern.search(unit.text):
            continue
        for start, end in _readable_text(code, unit, symbol.name):
            for found in pattern.finditer(unit.text, start, end):
                goes_on = whole and unit.text.startswith(".", found.end())
                if f".{symbol.unit.name}".endswith(f".{found['module']}") and not goes_on:
                    draft.doubt(unit, found.start(), f"a string names {symbol.full_name}")
                    if new_full_name and found["module"] == symbol.unit.name:
                        draft.edit(unit, *found.span(), found["mark"].join(new_full_name.rsplit(".", 1)))


def _dotted(symbol: Symbol) -> re.Pattern[str]:
    last = re.escape(symbol.unit.label.rpartition(".")[2])
    return re.compile(rf"(?<![\w.])(?P<module>(?:\w+\.)*{last})(?P<mark>[.:]){re.escape(symbol.name)}\b")


def _readable_text(code: Codebase, unit: Unit, name: str) -> Iterator[tuple[int, int]]:
    """The spans of the strings that code can read, and of what doctests expect, which mention `name`."""
    for statement in code.mentioning(unit, name):
        yield from (code.syntax(statement).span(node) for node, _ in strings_naming(code, statement, name))
    for doctest in code.embedded(unit):
        yield from ((each.start, each.start + len(each.code)) for each in code.snippets[doctest].embedded.outputs)


def strings_naming(code: Codebase, statement: Statement, name: str) -> list[tuple[ast.Constant, str]]:
    """The strings in a statement that have `name` as a whole word, less those that the analyser reads as code."""
    pattern, refs = whole_words(name), statement.detail.refs
    if statement.part.kind == "import" or len(pattern.findall(statement.code)) <= sum(
        ref.chain.count(name) for ref in refs
    ):
        return []  # which saves parsing it
    syntax, ends = code.syntax(statement), [ref.spans[-1] for ref in refs if name in ref.chain]
    found = [(node, text) for node, text in syntax.strings() if pattern.search(text)]
    return [
        (node, text)
        for node, text in found
        if syntax.in_fstring(node) or not any(syntax.span(node)[0] < end < syntax.span(node)[1] for end in ends)
    ]


def _doubt_lookups_by_scope(draft: Draft, symbols: Sequence[Symbol]) -> None:
    """Doubt the strings through which pandas, IPython, `timeit` and a module's `__getattr__` read its globals."""
    code = draft.code
    for symbol in symbols:
        unit, name = symbol.unit, re.escape(symbol.name)
        lazy = [each for each in (unit, *code.loader.packages_of(unit)) if "__getattr__" in each.sites]
        for statement in (each for one in dict.fromkeys([unit, *lazy]) for each in code.mentioning(one, symbol.name)):
            host = statement.unit
            followed = [each.start for each in draft.edits.get(host, ())]
            for node, text in strings_naming(code, statement, symbol.name):
                start, end = code.syntax(statement).span(node)
                in_magic = host.text.endswith(f"{MAGIC}(", 0, start) and re.search(rf"[${{]{name}\b|^%", text)
                looks_up = symbol.name in names_in_scope_strings(text) or in_magic
                if (looks_up or (host in lazy and text == symbol.name)) and not any(
                    start <= at < end for at in followed
                ):
                    draft.doubt(host, start, f"a string may stand for {symbol.full_name}")


def _doubt_texts(draft: Draft, symbol: Symbol) -> None:
    """Doubt the stored job files, macros and unreadable modules that seem to name a word."""
    name = re.escape(symbol.name)
    pattern = re.compile(rf"{_dotted(symbol).pattern}|(?<![\w.]){name}\(|\bimport .*\b{name}\b")
    for dictionary in draft.code.dictionaries:
        for entry in dictionary.entries("text"):
            text = entry.data.decode(errors="replace")
            if not entry.name.endswith(".md") and (found := pattern.search(text)):
                line = line_of(text, found.start())
                draft.doubts[
                    Doubt(f"{entry.name}:{line}", text.split("\n")[line - 1].strip(), "a stored text may name it")
                ] = None
        if any(symbol.full_name in words.values() for words in dictionary.about().get("runners", {}).values()):
            draft.doubts[Doubt(f"dictionary {dictionary.name}", "", "its manifest names the word as a runner")] = None
    for module in draft.code.modules(symbol.name):
        if module.outline.error:
            draft.doubts[Doubt(module.source.file, "", "mentions the name, and this Python cannot read it")] = None
