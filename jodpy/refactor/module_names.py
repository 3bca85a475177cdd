"""Follows a module's name where it is not code: in strings, in its files, and in what it knows of itself."""

import re
from collections.abc import Iterator
from pathlib import Path

from jodpy.analyze.other_files import statements_naming_module
from jodpy.analyze.tests import is_conftest, is_test_code, is_test_module
from jodpy.program.definitions import is_used_as_data, makes_class
from jodpy.program.graph import Statement, Unit
from jodpy.program.literals import Span, readable_text
from jodpy.program.reflection import Kind, Reflection
from jodpy.refactor import identity, lookups, texts
from jodpy.refactor.draft import Draft
from jodpy.source.files import shown
from jodpy.store.modules import Module

_TAKE_A_DOTTED_NAME = {"logging.getLogger", "unittest.mock.patch", "mock.patch", "pkgutil.resolve_name", "pydoc.locate"}
_LOAD_MODULES = (Kind.IMPORT, Kind.MODULE_TABLE, Kind.RESOURCES)


def follow_module_name(draft: Draft, old: str, new: str) -> None:
    code, strings = draft.code, _Strings(draft, old, new)
    for unit in code.units(strings.name):
        strings.follow_in(unit)
    _check_lookups(draft, old, new)
    for unit in draft.moved_modules:
        _check_moved(draft, unit, old, new)
    words = (code.resolver.own_symbol(unit, name) for unit in draft.moved_modules for name in unit.sites if name != "*")
    if named := [word for word in words if identity.may_be_pickled(code, word)]:
        identity.check_pickles(draft, f"the definitions of {old}", named)
    for cls in (word for word in named if makes_class(code, word)):
        identity.check_module_readers(draft, cls)
    _move_files(draft, old, new)


class _Strings:
    """Changes the strings that surely name the module. Those that may name it are risks.

    `sales.orders` and `orders.total` may just as well be a table and a column, so their spelling is not enough.
    """

    def __init__(self, draft: Draft, old: str, new: str) -> None:
        self.draft, self.code, self.old, self.new = draft, draft.code, old, new
        self.name = old.rpartition(".")[2]
        self.dotted = re.compile(rf"(?<![\w./-])(?P<module>[\w.]*?\b{self.name})\b(?P<rest>[.:][\w.:]*\w)?")
        # If some module loads others by names that it is given, any string may be such a name.
        loads = (lookup for lookup in self.code.module_reflections if lookup.kind in _LOAD_MODULES)
        self.loaders = {lookup.statement.unit for lookup in loads if _is_given_name(lookup)}

    def follow_in(self, unit: Unit) -> None:
        keys = [span for statement in self.code.mentioning(unit, self.name) for span in _keys(self.draft, statement)]
        for start, end in readable_text(self.code, unit, self.name):
            if not self.draft.is_edited(unit, start, end):
                is_key = any(first <= start and end <= last for first, last in keys)
                unsure = [self._follow(unit, name, end, is_key) for name in self.dotted.finditer(unit.text, start, end)]
                if any(unsure) or re.search(texts.module_pattern(self.draft, self.old), unit.text[start:end]):
                    self.draft.risk((unit, start), f"a string may name the module {self.old}")

    def _follow(self, unit: Unit, dotted: re.Match[str], end: int, is_key: bool) -> bool:
        """Change one dotted name if it surely is the module's. Returns whether it is left in doubt."""
        spelled, rest = dotted["module"], dotted["rest"] or ""
        is_whole = unit.text[dotted.start() - 1] in "'\"" and dotted.end() == end - 1
        units = [] if spelled.startswith(".") else self.code.loader.find(unit, spelled) or []
        names_it = self.old in (spelled, *(module.name for module in units[spelled.count(".") :]))
        if not (names_it or (is_key and spelled.startswith("."))):
            is_alone = bool(self.loaders) and is_whole and dotted[0].lstrip(".") == self.name
            return is_alone or (unit in self.loaders and dotted[0].startswith(".") and bool(self._member(rest)))
        member, is_dotted, in_doctest = self._member(rest), "." in spelled, unit.text[end - 1] not in "'\""
        is_path = is_dotted and (member or (self.loaders and not rest))  # as in "pkg.old.clean"
        is_entry_point = member and ":" in rest  # as in "old:main"
        is_repr = member == "class" and (is_dotted or in_doctest)  # as in "<class 'pkg.old.Row'>"
        if is_key or is_repr or (is_whole and (is_path or is_entry_point)):
            folder = self.old.removesuffix(spelled.lstrip("."))
            if self.new.startswith(folder):
                start = dotted.end("module") - len(self.old) + len(folder)
                self.draft.edit(unit, start, dotted.end("module"), self.new.removeprefix(folder))
            return not self.new.startswith(folder)
        if member:  # only `old.total` inside a longer text, such as SQL, is passed over
            return is_whole or in_doctest or unit in self.loaders or dotted[0].count(".") > 1
        is_alone = not rest and bool(is_dotted or self.loaders or in_doctest)
        return is_whole and bool(is_alone or self._deals_in_modules(unit, end))

    def _member(self, rest: str) -> str:
        """What follows the module's name: a "class", another "member", or nothing that it has, as in `orders.csv`."""
        unit, names = self.code.stored_name(self.old + rest) or (None, [])
        symbol = self.code.resolver.own_symbol(unit, names[0]) if unit in self.draft.moved_modules and names else None
        if symbol and symbol.is_defined:
            return "class" if any(maker.part.kind == "class" for maker in self.code.definitions(symbol)) else "member"
        child = ".".join([self.old, *re.split("[.:]", rest)[1:2]])
        return "member" if rest and any(f"{m.name}.".startswith(f"{child}.") for m in self.draft.moved_modules) else ""

    def _deals_in_modules(self, unit: Unit, offset: int) -> bool:
        """Whether the statement at this offset uses modules' names, or its module builds a Python command line."""
        statement = next(holder for holder in unit.statements if offset <= holder.part.end)
        has_names = statement in self.code.mentioning(unit, "__name__", "__module__", "loggers")
        strings = (text for other in self.code.mentioning(unit, "m", "py") for _, text in other.syntax.strings())
        finds_modules = any(lookup.kind in _LOAD_MODULES for lookup in self.code.reflections(statement))
        is_in_command = not {"-m", ".py"}.isdisjoint(strings)
        return is_in_command or finds_modules or (has_names and statement.part.kind != "main")


def _keys(draft: Draft, statement: Statement) -> Iterator[Span]:
    """The expressions that are known to give a module's name."""
    for lookup in draft.code.reflections(statement):
        if lookup.module_key and lookup.kind is not Kind.DOTTED_NAME and _reaches(draft, lookup):
            yield lookup.module_key
    for use in draft.code.uses(statement):
        if use.is_called and draft.code.resolver.outside_name(use) in _TAKE_A_DOTTED_NAME:
            yield use.span[1], use.ref.after


def _is_given_name(lookup: Reflection) -> bool:
    """Whether the module that it picks is named elsewhere than in the call."""
    has_arguments = bool(lookup.use and lookup.use.arguments())
    return lookup.modules.is_any or (lookup.kind is Kind.RESOURCES and not lookup.module_key and has_arguments)


def _reaches(draft: Draft, lookup: Reflection) -> bool:
    return any(draft.renamed_module(unit.name) != unit.name for unit in lookup.units)


def _check_lookups(draft: Draft, old: str, new: str) -> None:
    code = draft.code
    for lookup in code.module_reflections:
        unit = lookup.statement.unit
        if lookup.module_key and _reaches(draft, lookup) and not draft.is_edited(unit, *lookup.module_key):
            is_relative = re.search(r"""__name__|__package__|^[fr'"]*\.""", unit.text[slice(*lookup.module_key)])
            if not (is_relative and unit in draft.moved_modules):
                draft.risk(lookup, f"this may ask for {old} by its name")
        elif lookups.may_import_relatively(lookup) and old.startswith(f"{unit.source.package}."):
            draft.risk(lookup, f"this may ask for {old} by its name")
        elif lookup in draft.computed_imports:
            draft.note(f"{lookup.place} loads modules by computed names, which do not follow")
    for parent in filter(None, (code.path.first.module(name.rpartition(".")[0]) for name in (old, new))):
        for lookup in code.reflections_into(code.unit(parent)):
            fails_visibly = lookup.names.is_any and is_test_code(lookup.statement.unit)
            is_followed = lookup.kind is Kind.DOTTED_NAME
            if lookup.names.matches(old.removeprefix(f"{parent.name}.")) and not (is_followed or fails_visibly):
                draft.risk(lookup, f"this may ask {parent.name} for its module by name")
    lookups.check_listings(draft, old, new)


def _check_moved(draft: Draft, unit: Unit, old: str, new: str) -> None:
    """Where a module's `__name__`, its folder or its file name matters."""
    code = draft.code
    if not is_test_code(unit):
        for use in code.uses_in(code.mentioning(unit, "__name__")):
            is_name = use.symbol.name == "__name__"
            is_data = is_name and is_used_as_data(use.statement.syntax.path_to(*use.span), unit.name)
            if is_data and not any(start <= use.span[0] < end for start, end in _keys(draft, use.statement)):
                draft.risk(use, f"the name of {unit.name} may be used as a key or as data")
    if not (unit in code.importers or unit.has_main):
        for statement in statements_naming_module(code, unit):
            if not draft.is_edited(statement.unit, statement.part.code, statement.part.end):
                draft.risk(statement, f"this may load {unit.name} by its name")
    if code.mentioning(unit, "getLogger"):
        draft.note(f"loggers that were named after {old} will be named after {new}")
    if draft.new_packages:
        for lookup in code.reflections_into(unit):
            if lookup.kind in (Kind.FILE, Kind.LOCATION, Kind.RESOURCES):
                draft.risk(lookup, f"{unit.name} would be in another folder")
    moved = Unit(draft.source_of(unit).name, Module.unstored(draft.source_of(unit)._replace(data=b"")))
    roles = {(is_test_module(module), is_conftest(module), module.name.endswith("__")) for module in (unit, moved)}
    if len(roles) > 1 or (is_conftest(unit) and unit.name == old):
        draft.risk(unit.place(1), "Python or pytest finds this file by its name or its folder")


def _move_files(draft: Draft, old: str, new: str) -> None:
    """A package takes its data along, and a module its type stub. What is not stored would stay behind."""
    first, (source, target) = draft.code.path.first, (name.replace(".", "/") for name in (old, new))
    root = first.root_of(old.partition(".")[0])
    for entry in (*first.entries("data"), *first.entries("text")):
        place = entry.name.removeprefix(f"{root}/") if entry.kind == "data" else entry.name
        if place.startswith(f"{source}/") or place == f"{source}.pyi":
            name = entry.name.removesuffix(place) + target + place.removeprefix(source)
            draft.moved_files.append((entry, entry._replace(name=name)))
    module = first.entry("module", draft.moved_modules[-1].name)
    if module and (link := first.file_link(*module[:2])) and (top := module.root_above(link.path)):
        for file in sorted([*Path(top, source).rglob("*"), Path(top, f"{source}.pyi")]):
            is_litter = "__pycache__" in file.parts or file.name == ".DS_Store"
            if file.is_file() and not is_litter and not first.entries_from(file):
                draft.risk(shown(file), "is not stored, so it would stay behind")
