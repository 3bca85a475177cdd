"""Code that finds modules by name: `import_module`, `sys.modules`, and strings such as those given to `patch`."""

from __future__ import annotations

import ast
import re
from typing import TYPE_CHECKING

from jodpy.effects import libraries
from jodpy.link.computed_imports import guess_modules, named_import
from jodpy.link.lookups import Lookups
from jodpy.program.graph import Statement, Unit, Use

if TYPE_CHECKING:
    from jodpy.link.select import Selection

# What stands before a module that is only asked about its names.
READS_MODULE = re.compile(r"\b(getattr|hasattr|dir|getmembers)\(\s*$")

# A name that could be anything keeps the whole package, up to this many modules.
_WHOLE_PACKAGE = 30

_OTHER_IMPORTERS = ("builtins.__import__", "importlib.__import__", "importlib.util.find_spec", "runpy.run_module")
_STRING_RESOLVERS = ("unittest.mock.patch", "mock.patch", "logging.config.", "pydoc.locate", "pkgutil.resolve_name")
_DATA_READERS = ("importlib.resources.", "importlib_resources.", "pkgutil.get_data", "pkg_resources.resource_")
_DOTTED_STRING = re.compile(r"""["'](?:ext://)?([^\W\d]\w*(?:[.:]\w+)+)["']""")


class NamedImports:
    def __init__(self, selection: Selection, lookups: Lookups) -> None:
        self.selection, self.resolver, self.loader = selection, selection.resolver, selection.loader
        self.lookups = lookups
        self.importable: dict[str, list[Unit]] = {}  # what `import_module` may name, with the packages above each
        self.published: dict[str, Unit] = {}  # those that outside code looks for in `sys.modules`
        self.open_lookups: set[Statement] = set()  # they look in `sys.modules` for whatever name they are given
        self.resolves_strings = False  # kept code uses a library that imports what a string names

    def examine(self, use: Use, dotted: str) -> Use | None:
        """Keep what a use of this outside name may import. Returns the use that replaces it, if any does."""
        self.resolves_strings |= dotted.startswith(_STRING_RESOLVERS)
        if dotted == "importlib.import_module":
            return self._import_module(use)
        if dotted in ("sys.modules", "sys.modules.get"):
            return self._sys_modules(use)
        if dotted in _OTHER_IMPORTERS or dotted.startswith(_DATA_READERS):
            self._check_outside_only(use, dotted)
        elif dotted == "importlib.reload" and any(
            self.resolver.is_stored_module(use.statement, each) for each in use.arguments()
        ):
            raise use.refusal("a script cannot load one of its own modules again", "Build with `--external MODULE`.")
        elif dotted.endswith(libraries.REWRITES_NAMED_MODULE):
            raise use.refusal(
                f"`{dotted}` rewrites the globals of a module that it finds by name", use.statement.unit.external_advice
            )
        return None

    def _import_module(self, use: Use) -> Use | None:
        statement = use.statement
        declared = statement.part.declared("uses")
        guess = guess_modules(self.loader, statement.unit, use.arguments())
        names = guess.stored if declared is None else []
        if names == [statement.unit.name] and not guess.has_clue:
            names = []  # it is the only module there is
        if names and not guess.has_clue:
            if len(names) > _WHOLE_PACKAGE or len({name.partition(".")[0] for name in names}) > 1:
                raise use.refusal(
                    "this imports by a name that may be a stored module's",
                    "Name the stored modules that it can reach, if any, with `# jod: uses MODULE...` on it.",
                )
            self.loader.note(
                f"{statement.place(use.span[0])} imports by a computed name, so all of {names[0]} is kept;"
                " `# jod: uses MODULE...` on that statement keeps only those"
            )
        for name in names:
            self.make_importable(statement, name)
        return (
            use.replaced_by(self.selection.helper("_import_module"), use.ref.spans[-1]) if names or declared else None
        )

    def make_importable(self, statement: Statement, name: str) -> None:
        self.selection.helper("_IMPORTABLE")
        units = self.importable[name] = self.loader.load_late(statement, named_import(name))
        self.selection.importing.run_in_full(units)
        self.selection.need_value(units[-1], statement, "may import")

    def publish_named_modules(self) -> None:
        """`patch("pkg.mod.name")` and logging's configuration find stored code through `sys.modules`."""
        for statement in list(self.selection.uses) if self.resolves_strings else ():
            own = statement.unit.name
            code = re.sub(r"""__name__ *\+ *(["'])""", rf"\g<1>{own}", statement.code).replace("{__name__}", own)
            for found in _DOTTED_STRING.finditer(code):
                pieces = re.split("[.:]", found[1])
                units = self.loader.find(statement.unit, ".".join(pieces[:-1]))
                if units and pieces[len(units)] in (*units[-1].sites, *libraries.BUILTINS):
                    self._publish(statement, units, pieces)

    def _publish(self, statement: Statement, units: list[Unit], pieces: list[str]) -> None:
        if not units[-1].began or units[-1].conditional:
            raise statement.refusal(
                f"this string names {'.'.join(pieces)}, which a library would import by itself",
                f"Add `import {units[-1].name}` at the top of this module.",
            )
        for depth, unit in enumerate(units, 1):
            self.published[".".join(pieces[:depth])] = unit
            self.selection.need_namespace(unit, statement, [pieces[depth]] if unit is units[-1] else [])
        for package, child, name in zip(units, units[1:], pieces[1:], strict=False):
            self.selection.members[package.namespace].setdefault(name, child.namespace)
        self.selection.rebound.add(self.resolver.symbol(units[-1], pieces[len(units)]))

    def _check_outside_only(self, use: Use, dotted: str) -> None:
        """These look for a module's files, so they work only for what is not in the script."""
        unit, arguments = use.statement.unit, use.arguments()
        reads_data = dotted.startswith(_DATA_READERS)
        if use.statement.declares_names or (reads_data and not use.ref.after):
            return
        guess = guess_modules(self.loader, unit, arguments)
        if reads_data and (
            not arguments
            or self.resolver.is_stored_module(use.statement, arguments[0])
            or (guess.stored and guess.has_clue)
        ):
            raise use.refusal(
                f"`{dotted}` reads data from a stored package, which a script does not hold",
                f"Read it from beside `__file__`, with `# jod: beside` on the statement. {unit.external_advice}",
            )
        if not reads_data and guess.stored and (guess.has_clue or guess.stored != [unit.name]):
            raise use.refusal(
                f"`{dotted.removeprefix('builtins.')}` may be given the name of a stored module",
                "Use `importlib.import_module` for that. If it never is, put `# jod: uses` on this statement.",
            )

    def _sys_modules(self, use: Use) -> Use | None:
        statement, unit, arguments = use.statement, use.statement.unit, use.arguments()
        if not arguments or statement.declares_names:
            return None
        key, guess = ast.unparse(arguments[0]), guess_modules(self.loader, unit, arguments)
        named = self.loader.find(unit, guess.exact) if guess.exact and guess.stored else None
        target = unit if key == "__name__" and not unit.is_loose else named[-1] if named else None
        if target and target.began and not (target.conditional and target is not unit):
            if re.match(r"(\.__class__)?\s*=(?!=)", use.after):
                raise use.refusal(f"this replaces {target.name} in `sys.modules`", target.external_advice)
            return use.replaced_by(target.namespace, use.ref.after)
        if key == "__name__" or (READS_MODULE.search(use.before) and key.endswith(".__module__")):
            self.lookups.keep_all_names(use, "`sys.modules`")
        elif guess.stored and guess.has_clue:
            raise use.refusal(
                "this looks in `sys.modules` for a stored module, which will not be there",
                "Import the module instead. If it does not matter, put `# jod: uses` on this statement.",
            )
        elif not guess.has_clue and not key.endswith(".__module__"):
            self.open_lookups.add(statement)
        return None
