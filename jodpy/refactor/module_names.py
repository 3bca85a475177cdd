"""Follows a module's name where it is not code: in strings, in its files, and in what it knows of itself."""

import re
from pathlib import Path

from jodpy.analyze.tests import is_conftest, is_test_module
from jodpy.program.graph import Unit
from jodpy.program.reflection import Kind, Reflection
from jodpy.refactor import lookups, own_name
from jodpy.refactor.draft import Draft, Search
from jodpy.source.files import shown
from jodpy.store.modules import Module


def follow_module_name(draft: Draft, old: str, new: str) -> None:
    code, name = draft.code, old.rpartition(".")[2]
    strings = _Strings(draft, old, new)
    for unit in code.units(name):
        strings.follow_in(unit)
    _check_reflection(draft, old, new)
    _move_files(draft, old, new)
    dotted = old.replace(".", "[./]")
    in_files = rf"""\b{dotted}\b""" if "." in old else rf"""\b{old}([.:]\w|/)|\[\s*["']{old}["']"""
    draft.searches.append(
        Search(rf"(?<![\w-])({in_files}|(?<!/){name}\.(py|ipynb)\b)", f"a stored file may name {old}")
    )
    lookups.check_unresolved_imports(draft, draft.moved_modules, name)
    lookups.check_unread_modules(draft, name)
    if any(statement.part.kind == "class" for unit in draft.moved_modules for statement in unit.statements):
        draft.note(f"pickles that were saved with the classes of {old} in them will no longer load")
        for use in own_name.unpickling(code, draft.moved_modules):
            draft.risk_at(use, f"this may load a pickle that was saved with a class of {old} in it")
    if any(code.mentioning(unit, "getLogger") for unit in draft.moved_modules):
        draft.note(f"loggers that were named after {old} will be named after {new}")


class _Strings:
    """Changes the strings that surely name the module. Those that may name it are risks."""

    def __init__(self, draft: Draft, old: str, new: str) -> None:
        self.draft, self.code, self.old, self.new = draft, draft.code, old, new
        self.name = old.rpartition(".")[2]
        self.dotted = re.compile(rf"(?<![\w./-])(?P<module>[\w.]*?\b{self.name})\b(?:[.:](?P<member>\w+))?[\w.:]*")
        self.as_code = re.compile(
            rf"(?:\bimport|\bfrom|-m|%run|%aimport) +{self.name}\b|\b{self.name}(?:\.py\b|\.ipynb|/)"
        )
        finders = self.code.module_reflections
        self.loads_any = any(found.kind is Kind.IMPORT and found.modules.is_any for found in finders)

    def follow_in(self, unit: Unit) -> None:
        statements = self.code.mentioning(unit, self.name)
        reflections = [found for statement in statements for found in self.code.reflections(statement)]
        keys = [found.module_key for found in reflections if found.module_key and _reaches(self.draft, found)]
        for start, end in lookups.readable_text(self.code, unit, self.name):
            is_key = any(first <= start and end <= last for first, last in keys)
            if not self.draft.is_edited(unit, start, end):
                self._follow(unit, start, end, is_key)

    def _follow(self, unit: Unit, start: int, end: int, is_key: bool) -> None:
        text, is_output = unit.text, unit.text[end - 1] not in "'\""
        is_risky = bool(self.as_code.search(text, start, end))
        for found in self.dotted.finditer(text, start, end):
            spelled, is_whole = found["module"], text[found.start() - 1] in "'\"" and found.end() == end - 1
            is_relative = is_key and spelled.startswith(".")
            if not (is_relative or self._names_it(unit, spelled)):
                is_risky |= self.loads_any and is_whole and found[0].lstrip(".") == self.name
                continue
            is_sure = self._has(found["member"]) if found["member"] else "." in spelled
            folder = self.old.removesuffix(spelled.lstrip("."))
            if (is_key or (is_sure and (is_whole or is_output))) and self.new.startswith(folder):
                self.draft.edit(
                    unit, found.end("module") - len(spelled.lstrip(".")), found.end("module"), self.new[len(folder) :]
                )
            elif is_key or is_sure or (is_whole and not found["member"] and self._may_be_module(unit, start)):
                is_risky = True
        if is_risky:
            self.draft.risk(unit, start, f"a string may name the module {self.old}")

    def _names_it(self, unit: Unit, spelled: str) -> bool:
        found = self.code.loader.find(unit, spelled) if not spelled.startswith(".") else None
        return spelled == self.old or bool(found and len(found) > spelled.count(".") and found[-1].name == self.old)

    def _has(self, member: str) -> bool:
        """Whether the module has a word or a submodule of this name, which `orders.csv` does not show."""
        inside = (unit for unit in self.draft.moved_modules if f"{unit.name}.".startswith(f"{self.old}.{member}."))
        itself = (unit for unit in self.draft.moved_modules if unit.name == self.old)
        return any(inside) or any(self.code.resolver.own_symbol(unit, member).is_defined for unit in itself)

    def _may_be_module(self, unit: Unit, offset: int) -> bool:
        """A bare name may just as well be that of a table or a column."""
        near = self.code.mentioning(unit, "__name__", "__module__", "getLogger", "loggers", "sys")
        return self.loads_any or any(
            one.part.start <= offset < one.part.end and one.part.kind != "main" for one in near
        )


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
            if found.names.matches(old.removeprefix(f"{module.name}.")) and found.kind is not Kind.DOTTED_NAME:
                draft.risk(found.statement.unit, found.span[0], f"this may ask {module.name} for its module by name")
    lookups.check_listings(draft, old, new)
    for unit in draft.moved_modules:
        for found in code.reflections_into(unit) if len(parents) > 1 else ():
            if found.kind in (Kind.FILE, Kind.LOCATION, Kind.RESOURCES):
                draft.risk(found.statement.unit, found.span[0], f"{unit.name} would be in another folder")
        moved = Unit(draft.source_of(unit).name, Module.unstored(draft.source_of(unit)._replace(data=b"")))
        if _role(unit) != _role(moved) or (is_conftest(unit) and unit.name == old):
            draft.risk_at(unit.place(1), "Python or pytest finds this file by its name or its folder")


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
