"""Finds where a global may be reached by a string, which no analysis of references can follow."""

import ast
import re
import unicodedata
from collections.abc import Collection, Iterator

from jodpy.analyze.tests import is_test_code
from jodpy.program.codebase import Codebase
from jodpy.program.graph import Namespace, Outside, Statement, Symbol, Unit, Use
from jodpy.program.literals import Span, readable_text, strings_naming
from jodpy.program.load_time import rebindings
from jodpy.program.reflection import Kind, Reflection
from jodpy.program.traversal import closure
from jodpy.refactor.aliases import Aliases
from jodpy.refactor.draft import Draft, Search
from jodpy.refactor.follow import replace_name
from jodpy.source.notebook import MAGIC

_READ_SOURCE = ("getsource", "getsourcelines", "findsource")


def check_lost_names(aliases: Aliases) -> None:
    """Look for what may still ask for a word by one of the names that it loses."""
    draft, code, old, new, lost = aliases.draft, aliases.code, aliases.old, aliases.relocation, aliases.lost
    if not new.in_place and aliases.stays_bound and aliases.name_of(old) == old.name:
        check_patches(draft, lost.pop(0))  # the old module still offers it, but not to its other users
    # A test that loops over a module's names still passes after a rename, unless another word keeps the old name.
    namesakes = {code.resolver.own_symbol(unit, old.name) for unit in code.units(old.name) if old.name in unit.sites}
    tests_will_tell = aliases.is_rename and namesakes <= set(lost)
    is_used = any(use.reads and use.statement not in code.makers(old) for use in aliases.uses)
    unknown = [found for found in code.module_reflections if found.modules.is_any] if lost else []
    for symbol in lost:
        is_offered = symbol is not old or new.in_place or aliases.stays_bound
        for found in code.reflections_into(symbol.unit):
            # Code that loads a whole module by name wants its entry points, not its imports or its helpers.
            is_by_name = found.kind is Kind.DOTTED_NAME or not found.modules.is_exact
            if is_by_name and found.names.is_any and (symbol is not old or (is_used and found.modules.is_exact)):
                unknown.append(found)
            else:
                _check_lookup(draft, found, symbol, new.name if is_offered else "", tests_will_tell)
    if lost:
        _check_unknown_modules(draft, lost, unknown)
        _check_strings(draft, lost)
        _check_unread(draft, lost)
        check_unresolved_imports(draft, {symbol.unit for symbol in lost}, old.name)


def check_patches(draft: Draft, symbol: Symbol) -> None:
    """What replaces a global in its module, as a test does, would no longer reach code that has left."""
    for found in draft.code.reflections_into(symbol.unit):
        if symbol.name in found.names.globs and (found.may_write or found.kind is Kind.DOTTED_NAME):
            draft.risk_at(found, f"a string names {symbol.full_name}")


def check_made_by_lookup(draft: Draft, symbol: Symbol) -> None:
    """A name that nothing binds may be set through `globals()`, in its module or in one that a star import reads."""
    resolver = draft.code.resolver

    def star_sources(unit: Unit) -> list[Unit]:
        return [source for star in unit.stars if isinstance(source := resolver.imported_module(*star), Unit)]

    for unit in closure([symbol.unit], star_sources):
        for found in draft.code.reflections_into(unit):
            if found.may_write and found.names.matches(symbol.name) and found.kind in (Kind.GLOBALS, Kind.EVAL):
                draft.risk_at(found, f"this may set {symbol.name}, which the moved code would no longer see")


def check_imported_value(draft: Draft, use: Use) -> None:
    """`from module import name` keeps the value of that moment, so it matters when the import runs."""
    code, symbol = draft.code, use.symbol
    if isinstance(origin := code.resolver.origin(symbol), Outside) and origin.name:
        for statement in (statement for statement in code.mentions(origin.name) if statement.part.active):
            if draft.effects.of(statement).patches & {origin.dotted, origin.module}:
                draft.risk_at(
                    statement, f"this replaces {origin.dotted}, which would be imported on the other side of it"
                )
    for source in code.sources(symbol) if use.links == 1 and not symbol.home else ():
        writers = (
            found for found in code.reflections_into(source.unit) if found.kind is Kind.GLOBALS and found.may_write
        )
        if source is not symbol and (
            rebindings(code, source) or any(found.names.matches(source.name) for found in writers)
        ):
            draft.risk_at(use, f"{symbol.name} changes, and this is its value when imported")


def check_listings(draft: Draft, *modules: str) -> None:
    """Code that lists a package's modules, as for plug-ins, sees which of them there are and what each holds."""
    code = draft.code
    listers = [found for found in code.module_reflections if found.kind is Kind.IMPORT and found.modules.is_any]
    for package in filter(None, (code.path.first.module(name.rpartition(".")[0]) for name in modules if listers)):
        for found in code.reflections_into(code.unit(package)):
            near = [lister.what for lister in listers if lister.statement.unit is found.statement.unit]
            is_handed_on = found.names.is_any and any(what.startswith("pkgutil.") for what in near)
            if is_handed_on or (near and found.what in ("__path__", "__file__")):
                draft.risk_at(found, f"this may list the modules of {package.name}")


def check_unresolved_imports(draft: Draft, modules: Collection[Unit], name: str) -> None:
    """An import that leads to no stored module may still reach one, by a `sys.path` that cannot be worked out."""
    code, pieces = draft.code, {piece for unit in modules for piece in unit.name.split(".")}
    for unit in code.units(name):
        for found in (found for statement in unit.statements for found in statement.imports):
            if unit.module and not pieces.isdisjoint((*found.module.split("."), found.name)):
                for suspect in code.loader.finder.suspects(unit.module, found.module, found.name):
                    if any(f"{module.name}.".startswith(f"{suspect}.") for module in modules):
                        reason = f"this import may be of {suspect}: name its folder in `roots` or `put --root`"
                        draft.risk(unit, found.start, reason)


def check_source_readers(draft: Draft, changed: Collection[Unit]) -> None:
    """`inspect.getsource` would give the new text of a word or a module that it is given."""
    code = draft.code
    for statement in code.mentions(*code.spellings(*_READ_SOURCE)):
        if any(found.kind is Kind.SOURCE_TEXT for found in code.reflections(statement)):
            for use in (use for use in code.uses(statement) if use.reads and not use.is_called):
                is_module = isinstance(use.symbol, Namespace) and use.symbol.unit in changed
                makers = code.definitions(use.symbol)
                if is_module or any(draft.is_edited(maker.unit, maker.part.start, maker.part.end) for maker in makers):
                    draft.risk_at(use, f"this may read the source text of {use.symbol.name}, which would change")


def _check_lookup(draft: Draft, found: Reflection, symbol: Symbol, new_name: str, tests_will_tell: bool) -> None:
    """A string that surely names the word is also changed, which `--force` lets through."""
    unit, name = found.statement.unit, symbol.name
    if name in found.names.globs and found.kind is Kind.DOTTED_NAME:
        draft.risk_at(found, f"a string names {symbol.full_name}")
        for mark in ".:":
            old, new = (mark.join(full.rsplit(".", 1)) for full in (symbol.full_name, draft.renamed(symbol.full_name)))
            replace_name(draft, unit, found.span, old, new)
    elif name in found.names.globs:
        draft.risk_at(found, f"{symbol.full_name} is looked up by a string")
        if found.key and new_name and len(found.names.globs) == 1:
            replace_name(draft, unit, found.key, name, new_name)
    elif found.names.matches(name) or (new_name and found.names.matches(new_name)):
        is_test_of_all = found.names.is_any and is_test_code(unit) and not any(readable_text(draft.code, unit, name))
        if tests_will_tell and is_test_of_all:
            draft.note(f"the tests in {unit.label} go over all the names in {symbol.unit.label}, so run them")
        else:
            draft.risk_at(found, f"names in {symbol.unit.label} are looked up from here")


def _check_unknown_modules(draft: Draft, lost: list[Symbol], finders: list[Reflection]) -> None:
    """Where code gets hold of modules that cannot be named, the word may be any attribute or string of its name."""
    code, name, full_name = draft.code, lost[0].name, lost[0].full_name
    anywhere = [found for found in finders if found.names.matches(name)]
    for found in anywhere:
        if not found.names.is_any:
            draft.risk_at(found, f"this may be {full_name}, since it can reach any module")
    loaders = [found for found in anywhere if found.kind in (Kind.IMPORT, Kind.DOTTED_NAME) and found.names.is_any]
    in_unit = {found.statement.unit: found for found in anywhere if found.names.is_any}
    for statement in code.mentions(name):
        for use in code.uses(statement):
            if name in use.rest and not set(lost).isdisjoint(code.possible_members(use)):
                draft.risk_at(use, f"{use.symbol.name} is not always the same module")
        passes_own_name = statement.unit is lost[0].unit and statement in code.mentioning(statement.unit, "__name__")
        near = in_unit.get(statement.unit) or next(
            (finder for finder in anywhere if finder.may_write and passes_own_name), None
        )
        if (finder := near or next(iter(loaders), None)) and statement not in code.makers(lost[0]):
            strings = (span for span, text in strings_naming(statement, name) if text == name)
            for span in (*strings, *(_unresolved(code, statement, name) if near else ())):
                if not draft.is_edited(statement.unit, *span) and "__all__" not in statement.part.binds:
                    reason = f"this may be {full_name}, since {finder.place} can reach any module"
                    draft.risk(statement.unit, span[0], reason)
    if loaders:
        draft.note(f"{loaders[0].place} loads modules by computed names, which do not follow")
        value = rf"""(?m)(["']|: ){name}(["']|$)"""
        draft.searches.append(Search(value, f"{loaders[0].place} may be given this name", ["text"]))


def _unresolved(code: Codebase, statement: Statement, name: str) -> Iterator[Span]:
    """Where `name` is a keyword, an attribute of something unknown, or a global that nothing defines."""
    uses, syntax = code.uses(statement), statement.syntax
    known = {use.span[1] for use in uses}
    for use in uses:
        if code.resolver.outside_name(use).partition(".")[0] not in ("", "__main__"):
            known.update(use.ref.spans[1::2])  # a library's attributes
    yield from (use.span for use in uses if use.symbol.name == name and not use.symbol.is_defined)
    nodes = (
        node for node in syntax.parents if name == getattr(node, "arg" if type(node) is ast.keyword else "attr", "")
    )
    yield from (span for span in map(syntax.span, nodes) if span[1] not in known)


def _check_strings(draft: Draft, lost: list[Symbol]) -> None:
    """Code in a longer string, as for `python -c`, in a notebook's magic, or asked of a module's `__getattr__`."""
    code, name = draft.code, lost[0].name
    by_module = {symbol.unit.label: symbol for symbol in lost}
    homes = {unit: symbol for symbol in lost for unit in (*code.loader.packages_of(symbol.unit), symbol.unit)}
    qualified = re.compile(rf"(?<![\w.])([\w.]+)[.:]{name}\b|\bfrom ([\w.]+) import [\w, ]*\b{name}\b")
    for unit in code.units(name):
        for start, end in readable_text(code, unit, name):
            modules = [found[1] or found[2] for found in qualified.finditer(unit.text, start, end)]
            named = [
                by_module[label] for module in modules for label in by_module if f".{label}".endswith(f".{module}")
            ]
            is_lazy = "__getattr__" in unit.sites and unit.text[start + 1 : end - 1].lstrip(".") == name
            if unit in homes and (is_lazy or unit.text.endswith(f"{MAGIC}(", 0, start)):
                named.append(homes[unit])
            if named and not draft.is_edited(unit, start, end):
                draft.risk(unit, start, f"a string names {named[0].full_name}")


def _check_unread(draft: Draft, lost: list[Symbol]) -> None:
    """The stored job files, manifests and modules whose names cannot be resolved."""
    code, name = draft.code, lost[0].name
    dotted = "|".join(rf"\b{re.escape(symbol.unit.label.rpartition('.')[2])}[.:]{name}\b" for symbol in lost)
    draft.searches.append(Search(rf"{dotted}|\bimport .*\b{name}\b", "a stored file may name it"))
    draft.searches.append(Search(rf"(?<![\w.]){name}\(", "a job file may call it", ["text"]))
    for dictionary in code.dictionaries:
        runners = {word for words in dictionary.about().get("runners", {}).values() for word in words.values()}
        if any(symbol.full_name in runners for symbol in lost):
            draft.risk_at(f"dictionary {dictionary.name}", "its manifest names the word as a runner")
    check_unread_modules(draft, name)


def check_unread_modules(draft: Draft, name: str) -> None:
    for module in draft.code.modules(name):
        if module.outline.error:
            draft.risk_at(module.source.file, f"mentions {name}, and this Python cannot read it")
    # Python reads the ligature in a name pasted from a PDF as its plain letters, and a search of the text does not.
    for module in draft.code.modules_beyond_ascii():
        words = () if unicodedata.is_normalized("NFKC", module.text) else set(re.findall(r"\w+", module.text))
        if any(word != name and unicodedata.normalize("NFKC", word) == name for word in words):
            draft.risk_at(module.source.file, f"spells {name} with other Unicode characters")
