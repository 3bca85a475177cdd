"""Finds where a global may be reached by a string, which no analysis of names can follow."""

import ast
import re
import unicodedata
from collections.abc import Iterator

from jodpy.analyze.codebase import Codebase, whole_words
from jodpy.analyze.reflection import lookups_into, module_finders, module_loaders, named_in_strings, possible_members
from jodpy.analyze.syntax import text_of
from jodpy.analyze.tests import is_test_code
from jodpy.program.graph import Statement, Symbol, Unit
from jodpy.refactor.chain import Chain
from jodpy.refactor.draft import Draft
from jodpy.source.notebook import MAGIC
from jodpy.source.text import line_of


def doubt_lost_names(chain: Chain) -> None:
    """Doubt the strings that may reach a word by one of the names that it loses."""
    draft, shift, lost = chain.draft, chain.shift, chain.lost
    if not shift.in_place and chain.stays_bound and chain.name_of(shift.old) == shift.old.name:
        # The old module still offers it, but replacing it there would no longer reach its other users.
        doubt_literal_lookups(draft, shift.old)
        doubt_dotted_names(draft, shift.old, as_target=True)
        lost = lost[1:]
    # A test that goes over all of a module's names sees a rename everywhere alike, unless something keeps the old name.
    name = shift.old.name
    namesakes = (draft.code.resolver.own_symbol(each, name) for each in draft.code.units(name) if name in each.sites)
    trusts_tests = chain.is_rename and all(each in lost for each in namesakes)
    for symbol in lost:
        stays = symbol is not shift.old or shift.in_place or chain.stays_bound
        _doubt_lookups(draft, symbol, shift.name if stays else "", trusts_tests)
        doubt_dotted_names(draft, symbol, draft.full_names[symbol.full_name])
        _doubt_texts(draft, symbol)
        _doubt_quoted_imports(draft, symbol)
        _doubt_unsure_modules(draft, symbol)
        _doubt_unknown_modules(draft, symbol)
        _doubt_lookups_by_scope(draft, symbol)
    _doubt_other_spellings(draft, shift.old.name)


def _doubt_unsure_modules(draft: Draft, symbol: Symbol) -> None:
    code = draft.code
    for statement in code.mentions(symbol.name):
        for use in code.uses(statement):
            if symbol.name in use.rest and symbol in possible_members(code, use):
                draft.doubt(statement.unit, use.span[0], f"{use.symbol.name} is not always the same module")


def _doubt_unknown_modules(draft: Draft, symbol: Symbol) -> None:
    """Where code gets hold of modules that cannot be named, the word may be any attribute or string of its name."""
    code, name = draft.code, symbol.name
    loaders = module_loaders(code)
    for unit in code.units(name):
        near = [*module_finders(code, unit), *(each for each in loaders if each.unit is unit)]
        for statement in code.mentioning(unit, name) if near or loaders else ():
            if "__all__" not in statement.code and statement not in code.makers(symbol):
                reason = f"this may be {symbol.full_name}, since {(near or loaders)[0].place()} can reach any module"
                for offset in _unresolved_spellings(code, statement, name, strings_only=not near):
                    draft.doubt(unit, offset, reason)
    if loaders:
        draft.note(f"{loaders[0].place()} loads modules by computed names, which do not follow")
        value = re.compile(rf"""(["']|: ){re.escape(name)}(["']|$)""", re.MULTILINE)
        _doubt_in_texts(draft, value, f"{loaders[0].place()} may be given this name")


def _unresolved_spellings(code: Codebase, statement: Statement, name: str, strings_only: bool) -> Iterator[int]:
    """Where `name` is a whole string, an attribute of something unknown, or a global that nothing defines."""
    syntax = code.syntax(statement)
    yield from (syntax.span(node)[0] for node, text in strings_naming(code, statement, name) if text == name)
    if not strings_only:
        uses = code.uses(statement)
        known = {use.span[1] for use in uses}
        for use in uses:
            if code.resolver.outside_name(use).partition(".")[0] not in ("", "__main__"):
                known.update(use.ref.spans[1::2])  # a library's attributes
        yield from (use.span[0] for use in uses if use.symbol.name == name and not use.symbol.is_defined)
        attributes = (syntax.span(node) for node in syntax.parents if getattr(node, "attr", "") == name)
        yield from (start for start, end in attributes if end not in known)


def doubt_literal_lookups(draft: Draft, symbol: Symbol, new_name: str = "") -> None:
    """Doubt each `getattr(module, "name")` and the like, and change its string to `new_name`, if that is given."""
    for use, key in ((each.use, each.key) for each in lookups_into(draft.code, symbol.unit)):
        if key and text_of(key) == symbol.name:
            unit = use.statement.unit
            draft.doubt(unit, use.span[0], f"{symbol.full_name} is looked up by a string")
            found = whole_words(symbol.name).search(unit.text, *draft.code.syntax(use.statement).span(key))
            if found and new_name:
                draft.edit(unit, *found.span(), new_name)


def _doubt_lookups(draft: Draft, symbol: Symbol, new_name: str, trusts_tests: bool) -> None:
    code = draft.code
    doubt_literal_lookups(draft, symbol, new_name)
    for lookup in lookups_into(code, symbol.unit):
        unit, at = lookup.use.statement.unit, lookup.use.span[0]
        if text_of(lookup.key) != symbol.name and any(map(lookup.may_mean, filter(None, [symbol.name, new_name]))):
            is_spelled = any(_readable_text(code, unit, symbol.name))
            if trusts_tests and lookup.is_sweep and is_test_code(unit) and not is_spelled:
                draft.note(f"the tests in {unit.label} go over all the names in {symbol.unit.label}, so run them")
            else:
                draft.doubt(unit, at, f"names in {symbol.unit.label} are looked up from here")


def doubt_dotted_names(draft: Draft, symbol: Symbol, new_full_name: str = "", as_target: bool = False) -> None:
    """Doubt strings that hold "pkg.io.clean"; with `as_target`, only those that end with it, as `mock.patch`'s do."""
    code, pattern = draft.code, _dotted(symbol)
    for unit in (each for each in code.units(symbol.name) if pattern.search(each.text)):
        for start, end in _readable_text(code, unit, symbol.name):
            for found in pattern.finditer(unit.text, start, end):
                is_target = unit.text.startswith(("'", '"'), found.end())
                if f".{symbol.unit.name}".endswith(f".{found['module']}") and (is_target or not as_target):
                    draft.doubt(unit, found.start(), f"a string names {symbol.full_name}")
                    if new_full_name and found["module"] == symbol.unit.name:
                        draft.edit(unit, *found.span(), found["mark"].join(new_full_name.rsplit(".", 1)))


def _doubt_quoted_imports(draft: Draft, symbol: Symbol) -> None:
    """As in the code that `python -c` or `timeit` is given."""
    code, module = draft.code, re.escape(symbol.unit.label)
    pattern = re.compile(rf"\bfrom {module} import [\w, ]*\b{symbol.name}\b")
    for statement in code.mentions(symbol.name):
        for node, text in strings_naming(code, statement, symbol.name):
            if pattern.search(text):
                draft.doubt(
                    statement.unit, code.syntax(statement).span(node)[0], f"a string imports {symbol.full_name}"
                )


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
    as_code = sum(ref.chain.count(name) for ref in refs)
    if statement.part.kind == "import" or len(pattern.findall(statement.code)) <= as_code:
        return []  # which saves parsing it
    syntax, ends = code.syntax(statement), [ref.spans[-1] for ref in refs if name in ref.chain]
    found = [(node, text) for node, text in syntax.strings() if pattern.search(text)]
    return [
        (node, text)
        for node, text in found
        if syntax.in_fstring(node) or not any(syntax.span(node)[0] < end < syntax.span(node)[1] for end in ends)
    ]


def _doubt_lookups_by_scope(draft: Draft, symbol: Symbol) -> None:
    """Doubt the strings through which pandas, DuckDB, IPython, `timeit` and a `__getattr__` read a module's globals."""
    code, name = draft.code, symbol.name
    lazy = [each for each in (symbol.unit, *code.loader.packages_of(symbol.unit)) if "__getattr__" in each.sites]
    for unit in dict.fromkeys([symbol.unit, *lazy]):
        for statement in (each for each in code.mentioning(unit, name) if "__all__" not in each.part.binds):
            is_queried = symbol in named_in_strings(code, statement)
            for node, text in strings_naming(code, statement, name):
                start, end = code.syntax(statement).span(node)
                in_magic = unit.text.endswith(f"{MAGIC}(", 0, start) and re.search(rf"[${{]{name}\b|^%", text)
                is_named = (unit in lazy and text == name) or (text == f".{name}" and "__name__" in statement.code)
                if (is_queried or in_magic or is_named) and not draft.edits_in(unit, start, end):
                    draft.doubt(unit, start, f"a string may stand for {symbol.full_name}")


def _doubt_texts(draft: Draft, symbol: Symbol) -> None:
    """Doubt the stored job files, macros and unreadable modules that seem to name a word."""
    name = re.escape(symbol.name)
    pattern = re.compile(rf"{_dotted(symbol).pattern}|(?<![\w.]){name}\(|\bimport .*\b{name}\b")
    _doubt_in_texts(draft, pattern, "a stored text may name it")
    for dictionary in draft.code.dictionaries:
        if any(symbol.full_name in words.values() for words in dictionary.about().get("runners", {}).values()):
            draft.doubt_at(f"dictionary {dictionary.name}", "its manifest names the word as a runner")
    for module in draft.code.modules(symbol.name):
        if module.outline.error:
            draft.doubt_at(module.source.file, "mentions the name, and this Python cannot read it")


def _doubt_in_texts(draft: Draft, pattern: re.Pattern[str], reason: str) -> None:
    for entry in (each for dictionary in draft.code.dictionaries for each in dictionary.entries("text")):
        text = entry.data.decode(errors="replace")
        if not entry.name.endswith(".md") and (found := pattern.search(text)):
            line = line_of(text, found.start())
            draft.doubt_at(f"{entry.name}:{line}", reason, text.split("\n")[line - 1].strip())


def _doubt_other_spellings(draft: Draft, name: str) -> None:
    """Python reads the ligature in a name pasted from a PDF as its plain letters, and a search of the text does not."""
    for module in draft.code.modules_beyond_ascii():
        words = () if unicodedata.is_normalized("NFKC", module.text) else set(re.findall(r"\w+", module.text))
        if any(each != name and unicodedata.normalize("NFKC", each) == name for each in words):
            draft.doubt_at(module.source.file, f"spells {name} with other Unicode characters")
