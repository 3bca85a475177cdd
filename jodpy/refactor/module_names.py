"""Follows a module's name where it is not code: in strings, in its files, and in what it knows of itself."""

import re
from collections.abc import Iterator
from pathlib import Path

from jodpy.analyze.tests import is_conftest, is_test_code, is_test_module
from jodpy.program.definitions import is_used_as_data, makes_class
from jodpy.program.graph import Statement, Unit
from jodpy.program.literals import readable_text
from jodpy.program.reflection import Kind, Reflection
from jodpy.refactor import lookups, own_name
from jodpy.refactor.draft import Draft, Search
from jodpy.refactor.imports import is_relative
from jodpy.source.files import shown
from jodpy.store.modules import Module

_TAKE_A_DOTTED_NAME = {"logging.getLogger", "unittest.mock.patch", "mock.patch", "pkgutil.resolve_name", "pydoc.locate"}
_PICK_MODULES = (Kind.IMPORT, Kind.MODULE_TABLE, Kind.RESOURCES)


def follow_module_name(draft: Draft, old: str, new: str) -> None:
    code, name = draft.code, old.rpartition(".")[2]
    strings = _Strings(draft, old, new)
    for unit in code.units(name):
        strings.follow_in(unit)
    _check_reflection(draft, old, new)
    for unit in draft.moved_modules:
        strings.check_own_name(unit)
    words = (code.resolver.own_symbol(unit, name) for unit in draft.moved_modules for name in unit.sites if name != "*")
    classes = [word for word in words if makes_class(code, word)]
    for cls in classes:
        own_name.check_module_readers(draft, cls)
    _move_files(draft, old, new)
    dotted = old.replace(".", "[./]")
    in_files = rf"""\b{dotted}\b""" if "." in old else rf"""\b{old}([.:]\w|/)|\[\s*["']{old}["']"""
    draft.searches.append(
        Search(rf"(?<![\w-])({in_files}|(?<!/){name}\.(py|ipynb)\b)", f"a stored file may name {old}")
    )
    lookups.check_unresolved_imports(draft, draft.moved_modules, name)
    lookups.check_unread_modules(draft, name)
    if classes:
        own_name.check_pickles(draft, f"the classes of {old}", draft.moved_modules)
    if any(code.mentioning(unit, "getLogger") for unit in draft.moved_modules):
        draft.note(f"loggers that were named after {old} will be named after {new}")


class _Strings:
    """Changes the strings that surely name the module. Those that may name it are risks.

    `sales.orders` and `orders.total` may just as well be a table and a column, so their spelling is not enough.
    """

    def __init__(self, draft: Draft, old: str, new: str) -> None:
        self.draft, self.code, self.old, self.new = draft, draft.code, old, new
        self.name = name = old.rpartition(".")[2]
        self.dotted = re.compile(rf"(?<![\w./-])(?P<module>[\w.]*?\b{name})\b(?P<rest>[.:][\w.:]*\w)?")
        self.as_code = re.compile(
            rf"(\bimport|\bfrom|-m|%run|%aimport) +([\w.]+, *)*[\w.]*\b{name}\b|\b{name}(\.py\b|\.ipynb|/)"
        )
        # Where code picks modules by names that it is given, any string may be one.
        self.picks_any = any(
            found.kind in _PICK_MODULES and found.modules.is_any for found in self.code.module_reflections
        )

    def follow_in(self, unit: Unit) -> None:
        keys = [span for statement in self.code.mentioning(unit, self.name) for span in self._keys(statement)]
        for start, end in readable_text(self.code, unit, self.name):
            if not self.draft.is_edited(unit, start, end):
                is_key = any(first <= start and end <= last for first, last in keys)
                risky = [
                    self._follow(unit, found, end, is_key) for found in self.dotted.finditer(unit.text, start, end)
                ]
                if any(risky) or self._is_code(unit.text[start:end]):
                    self.draft.risk(unit, start, f"a string may name the module {self.old}")

    def check_own_name(self, unit: Unit) -> None:
        """A module's `__name__` may be data, as in `f"{__name__}.csv"`."""
        for statement in self.code.mentioning(unit, "__name__") if not is_test_code(unit) else ():
            known = list(self._keys(statement))
            for use in (use for use in self.code.uses(statement) if use.symbol.name == "__name__"):
                is_key = any(start <= use.span[0] < end for start, end in known)
                if not is_key and is_used_as_data(statement.syntax.path_to(*use.span), unit.name):
                    self.draft.risk_at(use, f"the name of {unit.name} may be used as a key or as data")

    def _keys(self, statement: Statement) -> Iterator[tuple[int, int]]:
        """The expressions that are known to give a module's name."""
        for found in self.code.reflections(statement):
            if found.module_key and found.kind is not Kind.DOTTED_NAME and _reaches(self.draft, found):
                yield found.module_key
        for use in self.code.uses(statement):
            if use.is_called and self.code.resolver.outside_name(use) in _TAKE_A_DOTTED_NAME:
                yield use.span[1], use.ref.after

    def _is_code(self, text: str) -> bool:
        """As for `python -c`, or a command line. SQL has a `from` too, and no `import`."""
        return any(not found[0].startswith("from") or "import" in text for found in self.as_code.finditer(text))

    def _follow(self, unit: Unit, found: re.Match[str], end: int, is_key: bool) -> bool:
        """Change one dotted name if it is sure. Returns whether it is a risk."""
        spelled, rest = found["module"], found["rest"] or ""
        is_whole = unit.text[found.start() - 1] in "'\"" and found.end() == end - 1
        if not ((is_key and spelled.startswith(".")) or self._names_it(unit, spelled)):
            return self.picks_any and is_whole and found[0].lstrip(".") == self.name
        member, is_dotted = self._member(rest), "." in spelled
        in_doctest = unit.text[end - 1] not in "'\""
        is_path = is_dotted and (member or (self.picks_any and not rest))  # as in "pkg.old.clean"
        is_entry_point = member and ":" in rest  # as in "old:main"
        is_repr = member == "class" and (is_dotted or in_doctest)  # as in "<class 'pkg.old.Row'>"
        if is_key or is_repr or (is_whole and (is_path or is_entry_point)):
            folder = self.old.removesuffix(spelled.lstrip("."))
            if not self.new.startswith(folder):
                return True
            start = found.end("module") - len(self.old) + len(folder)
            self.draft.edit(unit, start, found.end("module"), self.new[len(folder) :])
            return False
        if member:  # only `old.total` inside a longer text, such as SQL, is passed over
            return is_whole or in_doctest or found[0].count(".") > 1
        is_alone = not rest and (is_dotted or self.picks_any or in_doctest)
        return is_whole and (is_alone or self._is_among_modules(unit, end))

    def _names_it(self, unit: Unit, spelled: str) -> bool:
        found = self.code.loader.find(unit, spelled) if not spelled.startswith(".") else None
        return spelled == self.old or bool(found and len(found) > spelled.count(".") and found[-1].name == self.old)

    def _member(self, rest: str) -> str:
        """What follows the module's name: "module", the kind of a word, or nothing that it has, as in `orders.csv`."""
        pieces, member = self.old.split(".") + rest.replace(":", ".").split(".")[1:], ""
        for end in range(self.old.count(".") + 2, len(pieces) + 1):
            package, name = ".".join(pieces[: end - 1]), pieces[end - 1]
            if not (self.code.path.module(f"{package}.{name}") or self.code.path.first.modules_in(f"{package}.{name}")):
                module = self.code.path.module(package)
                sources = (
                    self.code.definitions(symbol := self.code.resolver.own_symbol(self.code.unit(module), name))
                    if module
                    else []
                )
                return sources[0].part.kind if sources else "import" if module and symbol.is_defined else member
            member = "module"
        return member

    def _is_among_modules(self, unit: Unit, offset: int) -> bool:
        """Whether the statement at this offset deals in modules' names, or has a `-m` as a command line would."""
        statement = next(holder for holder in unit.statements if offset <= holder.part.end)
        has_names = statement in self.code.mentioning(unit, "__name__", "__module__", "loggers")
        has_option = any(text == "-m" for _, text in statement.syntax.strings())
        finds_modules = any(found.kind in _PICK_MODULES for found in self.code.reflections(statement))
        return has_option or finds_modules or (has_names and statement.part.kind != "main")


def _reaches(draft: Draft, found: Reflection) -> bool:
    return any(draft.renamed_module(unit.name) != unit.name for unit in found.units)


def _check_reflection(draft: Draft, old: str, new: str) -> None:
    code, parents = draft.code, {name.rpartition(".")[0] for name in (old, new)}
    for found in code.module_reflections:
        unit, is_inside = found.statement.unit, found.statement.unit in draft.moved_modules
        if found.module_key and _reaches(draft, found) and not draft.is_edited(unit, *found.module_key):
            key = unit.text[slice(*found.module_key)]
            if not (is_inside and ("__name__" in key or "__package__" in key or key.lstrip("fr'\"").startswith("."))):
                draft.risk(unit, found.span[0], f"this may ask for {old} by its name")
        elif found.kind is Kind.IMPORT and found.modules.is_any:
            draft.note(f"{found.place} loads modules by computed names, which do not follow")
    for module in filter(None, map(code.path.first.module, parents)):
        for found in code.reflections_into(code.unit(module)):
            if found.names.matches(old.removeprefix(f"{module.name}.")) and not _is_harmless(found):
                draft.risk_at(found, f"this may ask {module.name} for its module by name")
    lookups.check_listings(draft, old, new)
    for unit in draft.moved_modules:
        for found in code.reflections_into(unit) if len(parents) > 1 else ():
            if found.kind in (Kind.FILE, Kind.LOCATION, Kind.RESOURCES):
                draft.risk_at(found, f"{unit.name} would be in another folder")
        if len(parents) > 1 and unit.name == old and (unit.has_main or unit not in code.importers):
            for statement in unit.statements:  # Python puts a script's own folder on its path
                beside = (statement.loads.get(found) for found in statement.imports if not is_relative(unit, found))
                if any(loads and loads[0].name.rpartition(".")[0] == old.rpartition(".")[0] for loads in beside):
                    draft.risk_at(statement, "run as a file from its new folder, the script would not find this")
        moved = Unit(draft.source_of(unit).name, Module.unstored(draft.source_of(unit)._replace(data=b"")))
        if _role(unit) != _role(moved) or (is_conftest(unit) and unit.name == old):
            draft.risk_at(unit.place(1), "Python or pytest finds this file by its name or its folder")


def _is_harmless(found: Reflection) -> bool:
    """Dotted strings are dealt with by `_Strings`, and a test that loops over a package's names fails visibly."""
    return found.kind is Kind.DOTTED_NAME or (found.names.is_any and is_test_code(found.statement.unit))


def _role(unit: Unit) -> tuple[bool, bool, bool]:
    return is_test_module(unit), is_conftest(unit), unit.name.endswith("__")


def _move_files(draft: Draft, old: str, new: str) -> None:
    """A package takes its data along, and a module its type stub. What is not stored would stay behind."""
    first, (source, target) = draft.code.path.first, (name.replace(".", "/") for name in (old, new))
    root = first.root_of(old.partition(".")[0])
    for entry in (*first.entries("data"), *first.entries("text")):
        place = entry.name.removeprefix(f"{root}/") if entry.kind == "data" else entry.name
        if place.startswith(f"{source}/") or place == f"{source}.pyi":
            name = entry.name.removesuffix(place) + target + place.removeprefix(source)
            draft.moved_files.append((entry, entry._replace(name=name)))
    unit = draft.moved_modules[-1]
    module, links = first.entry("module", unit.name), first.file_links()
    if module and (link := links.get(("module", unit.name))) and (top := module.root_above(link.path)):
        stored = {link.path for link in links.values()}
        for file in sorted(Path(top, source).rglob("*")):
            if file.is_file() and file not in stored and "__pycache__" not in file.parts and file.name != ".DS_Store":
                draft.risk_at(shown(file), "is not stored, so it would stay in the old folder")
