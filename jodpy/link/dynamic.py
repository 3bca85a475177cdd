"""Rule 6: code that finds names at run time works by keeping more, or is refused with a remedy."""

from __future__ import annotations

import ast
import json
import re
from typing import TYPE_CHECKING

from jodpy.link import libraries
from jodpy.link.computed_imports import guess_modules, is_stored, named_import
from jodpy.link.graph import Namespace, Outside, Statement, Symbol, Unit, Use
from jodpy.link.hopeless import refuse_hopeless
from jodpy.source.guards import dotted_name
from jodpy.source.model import DELETE, LAZY, READ, STORE, WEAK, Ref
from jodpy.source.text import line_end, line_start

if TYPE_CHECKING:
    from jodpy.link.select import Selection

DECLARE = "Say which with `# jod: uses NAME...` on this statement, or with `# jod: defines NAME...` if it makes them."

# A name that could be anything keeps the whole package, up to this many modules.
_WHOLE_PACKAGE = 30

_OTHER_IMPORTERS = (
    "builtins.__import__",
    "importlib.__import__",
    "importlib.util.find_spec",
    "runpy.run_module",
)
_READS_MAIN = ("unittest.main", "doctest.testmod", "fire.Fire", "cProfile.run", "profile.run", "pdb.run")
_NAME_ONLY = re.compile(r"Path\(__file__\)\.(stem|name)\b|basename\(__file__\)")
_FRAME_LOOKUP = re.compile(r"""(f_globals|__globals__)(\[|\.get\()\s*+(?!["']__)|getattr\(\s*(inspect\.)?getmodule\(""")
_QUERY_NAME = re.compile(r"(?<![\w\n])(?<!  )@(\w+)")
_TABLE_NAME = re.compile(r"\b(?:from|join)\s+(\w+)", re.IGNORECASE)
_STRING_RESOLVERS = ("unittest.mock.patch", "mock.patch", "logging.config.", "pydoc.locate", "pkgutil.resolve_name")
_DOTTED_STRING = re.compile(r"""["'](?:ext://)?([^\W\d]\w*(?:[.:]\w+)+)["']""")
_DATA_READERS = ("importlib.resources.", "importlib_resources.", "pkgutil.get_data", "pkg_resources.resource_")
_READS_MODULE = re.compile(r"\b(getattr|hasattr|dir|getmembers)\(\s*$")
_LITERAL_NAME = re.compile(r"""\s*,\s*(["'])(\w+)\1\s*[,)]""")
_ONE_KEY = re.compile(r"""(?:\[|\.get\()\s*(["'])(?!__)(\w+)\1\s*[],)](\s*=(?!=))?""")
_KEY_TEST = re.compile(r"""(["'])(?!__)(\w+)\1\s+(?:not\s+)?in\s+$""")
_ONLY_WRITES = re.compile(r"\[[^][]*(\[[^][]*\][^][]*)*\]\s*=(?!=)|\.update\(")
_ONLY_READS = re.compile(r"\[(?!.*\]\s*\S?=(?!=))|\.(get|items|keys|values|copy)\(")


class Dynamics:
    def __init__(self, selection: Selection) -> None:
        self.selection, self.resolver, self.loader = selection, selection.resolver, selection.loader
        self.importable: dict[str, list[Unit]] = {}  # what `import_module` may name, with the packages above each
        self.open_lookups: list[tuple[Use, str]] = []  # those that will see all the script's globals
        self.published: dict[str, Unit] = {}  # those that outside code looks for in `sys.modules`
        self.injected: set[str] = set()  # names that code adds to the builtins
        self.file_uses: list[Use] = []  # of a `__file__` that will be the script's
        self._resolves_strings = False
        self._generating: dict[Unit, Statement] = {}  # modules whose globals are made at run time

    def examine(self, statement: Statement, uses: list[Use]) -> list[Use]:
        """Keep what the statement's reflection needs. Returns its uses, some of them redirected."""
        if statement.unit.generated and not statement.unit.whole:
            return uses  # the linker's own helpers
        self._obey_declarations(statement)
        if not _is_declared(statement):
            refuse_hopeless(self.loader, statement)
            self._keep_names_in_strings(statement, uses)
        self._resolves_strings |= "monkeypatch." in statement.code
        redirected = [new for use in uses if not use.ref.flags & (WEAK | LAZY) and (new := self._examine_use(use))]
        return redirected + [use for use in uses if not any(_within(use, each) for each in redirected)]

    def outside_name(self, use: Use) -> str:
        """The dotted name of the outside thing that a use stands for, if it does."""
        origin = self.resolver.origin(use.symbol)
        if isinstance(origin, Outside):
            return ".".join([origin.dotted, *use.rest])
        builtin = isinstance(origin, Symbol) and not origin.is_defined and origin.name in libraries.BUILTINS
        return ".".join(["builtins", use.symbol.name, *use.rest]) if builtin else ""

    def _examine_use(self, use: Use) -> Use | None:
        symbol = use.symbol
        if symbol.name in libraries.MODULE_PATHS and not symbol.is_defined:
            return self._path(use)
        if symbol.name == "__annotations__" and not symbol.is_defined:
            self._keep_all_names(use, "`__annotations__`")
        dotted = self.outside_name(use)
        self._resolves_strings |= dotted.startswith(_STRING_RESOLVERS)
        match dotted:
            case "builtins.eval" | "builtins.exec":
                self._evaluation(use, dotted.removeprefix("builtins."))
            case "builtins.globals" | "builtins.locals" | "builtins.vars" | "builtins.dir":
                return self._globals(use, dotted.removeprefix("builtins."))
            case "importlib.import_module":
                return self._import_module(use)
            case "sys.modules" | "sys.modules.get":
                return self._sys_modules(use)
            case "importlib.reload" if _arguments(use) and self._is_stored_module(use, _arguments(use)[0]):
                raise use.refusal(
                    "a script cannot load one of its own modules again", "Build with `--external MODULE`."
                )
            case "gettext.install":
                self.injected.add("_")
            case _ if (
                dotted.startswith("builtins.") and use.rest and use.ref.flags & STORE and symbol.name == "builtins"
            ):
                self.injected.add(use.rest[0])
            case _ if dotted in _READS_MAIN and (not _has_positional(use) or dotted.endswith(".run")):
                self._keep_all_names(use, f"`{dotted}`")
            case "enum.global_enum":
                self._keep_all_names(use, "`global_enum`", writes=True)
            case _ if dotted.startswith("enum.") and dotted.endswith("._convert_"):
                raise use.refusal(
                    "`_convert_` rewrites the globals of a module that it finds by name", keep_external(symbol.unit)
                )
            case _ if dotted in _OTHER_IMPORTERS or dotted.startswith(_DATA_READERS):
                self._check_outside_only(use, dotted)
        return None

    # ---- declarations ----

    def _obey_declarations(self, statement: Statement) -> None:
        selection, unit = self.selection, statement.unit
        for name in statement.part.declared("uses") or ():
            symbol = self.resolver.symbol(unit, name)
            if symbol.is_defined:
                self._keep_as_named(symbol, statement, "declares that it uses")
            if is_stored(self.loader, unit, name) and "import_module" in statement.code:
                self._make_importable(statement, name)
            elif not symbol.is_defined:
                raise statement.refusal(
                    f"`# jod: uses` names {name}, which is no name in {unit.label} and no module for `import_module`",
                    "Correct the comment.",
                )
        for name in statement.part.declared("defines") or ():
            symbol = self.resolver.symbol(unit, name)
            selection.pin(symbol, statement)
            selection.rebound.add(symbol)

    def _keep_as_named(self, symbol: Symbol, statement: Statement, how: str) -> None:
        value = self.selection.need_value(symbol, statement, how)
        if isinstance(value, Namespace):
            value.name = symbol.name  # a name for a module has no value of its own, so the module's object takes it
        self.selection.pin(value, statement)

    def _keep_names_in_strings(self, statement: Statement, uses: list[Use]) -> None:
        """pandas and DuckDB look up their caller's globals by the names in a query, and so can code with a frame."""
        unit, code = statement.unit, statement.code
        names = _QUERY_NAME.findall(code) if ".query(" in code or ".eval(" in code else []
        names += _TABLE_NAME.findall(code) if "duckdb" in unit.text else []
        for name in dict.fromkeys(names):
            if any(found is None and each.part.kind == "statement" for each, found in unit.sites.get(name, ())):
                self._keep_as_named(self.resolver.symbol(unit, name), statement, "names in a query")
        if uses and ("getmodule" in code or "globals" in code) and _FRAME_LOOKUP.search(code):
            self._keep_all_names(uses[0], "a lookup in a frame's or a function's globals")

    # ---- files beside the source ----

    def _path(self, use: Use) -> Use | None:
        unit, name, statement = use.symbol.unit, use.symbol.name, use.statement
        if unit.is_entry or unit.is_loose or unit.module is None:
            return None
        if name != "__file__":
            raise use.refusal(f"`{name}` describes the files of {unit.name}, which a script lacks", keep_external(unit))
        line = line_start(statement.unit.text, use.span[0]), line_end(statement.unit.text, use.span[0])
        if any(found.start() < use.span[0] < found.end() for found in _NAME_ONLY.finditer(statement.unit.text, *line)):
            own_file = Symbol(unit, name)
            own_file.constant = json.dumps(unit.module.source.file, ensure_ascii=False)
            return _in_place_of(use, own_file, use.span[1])
        if statement.part.declared("beside") is None:
            self.file_uses.append(use)
        return None

    # ---- globals() and eval ----

    def _evaluation(self, use: Use, name: str) -> None:
        given = _arguments(use)[1:2]
        if not given or (isinstance(given[0], ast.Constant) and given[0].value is None):
            self._keep_all_names(use, f"`{name}`", writes=name == "exec")
        elif any(self._is_stored_module(use, node) for node in ast.walk(given[0])) and not _is_declared(use.statement):
            raise use.refusal(
                f"`{name}` needs a true dict, not a stored module's names", "Give it a dict of what it may use."
            )

    def _is_stored_module(self, use: Use, node: ast.AST) -> bool:
        """Whether a name in a use's arguments stands for a whole stored module."""
        uses = self.resolver.uses(use.statement)
        named = (
            each
            for each in uses
            if ".".join(each.ref.chain).removesuffix(".__dict__") == dotted_name(node).removesuffix(".__dict__")
        )
        return any(isinstance(each.symbol, Namespace) for each in named)

    def _globals(self, use: Use, name: str) -> Use | None:
        statement, unit = use.statement, use.statement.unit
        if not use.ref.after or _arguments(use) or (name != "globals" and use.ref.scope) or _is_declared(statement):
            return None
        before = unit.text[line_start(unit.text, use.span[0]) : use.span[0]]
        after = unit.text[use.ref.after : line_end(unit.text, use.ref.after)]
        if re.search(r"__import__\([^()]*(\(\), *)?$", before):
            return None  # only its `__package__` is looked at
        if key := _ONE_KEY.match(after) or _KEY_TEST.search(before):
            symbol = self.resolver.symbol(unit, key[2])
            self._keep_as_named(symbol, statement, "looks up")
            if key.lastindex == 3:
                self.selection.rebound.add(symbol)
            return None
        reads = name == "dir" or bool(_ONLY_READS.match(after)) or before.endswith(" in ")
        writes = not reads or before.endswith("del ")
        # Anything but an index or a method may need a true dict.
        as_mapping = name != "dir" and (after.startswith(("[", ".")) or before.endswith(" in "))
        has_company = sum(not each.generated and bool(each.statements) for each in self.loader.loaded) > 1
        if not as_mapping or not has_company or unit.is_loose:
            self._keep_all_names(use, f"`{name}()`", writes)
            return None
        self.selection.need_namespace(unit, statement, [] if _ONLY_WRITES.match(after) else None)
        if writes:
            self._generating.setdefault(unit, statement)
        return _in_place_of(use, unit.namespace, use.ref.after, ".__dict__")

    def _keep_all_names(self, use: Use, what: str, writes: bool = False) -> None:
        """Any of the module's names may be meant, so all stay, under their own names."""
        statement, unit = use.statement, use.statement.unit
        if _is_declared(statement):
            return
        if unit.is_loose:
            raise use.refusal(f"{what} may reach any word", DECLARE)
        self.open_lookups.append((use, what))
        self.check_listable(unit)
        if writes:
            self._generating.setdefault(unit, statement)
        for name in self.resolver.names_of(unit):
            if name not in libraries.MODULE_HOOKS and name not in unit.children:
                self._keep_as_named(self.resolver.symbol(unit, name), statement, f"may reach through {what}")

    def check_listable(self, unit: Unit) -> None:
        for statement, found in unit.sites.get("*", ()):
            assert found
            if self.resolver.imported_module(statement, found) is None and libraries.star_names(found.module) is None:
                raise statement.refusal(
                    f"all the names of {unit.name} are needed, and those from `{found.module}` cannot be listed",
                    "Import the names that are used in place of `*`.",
                )

    def allow_generated_names(self) -> None:
        """Where kept code writes to a module's globals by a computed name, any name that is read may be one."""
        selection, rehearsal = self.selection, self.selection.rehearsal
        for namespace in list(selection.members):
            thing = rehearsal.heap.module(namespace.unit)
            writers = (each for each, effects in rehearsal.effects.items() if thing in effects.touched)
            if writer := next((each for each in writers if each in selection.kept), None):
                self._generating.setdefault(namespace.unit, writer)
        for unit, writer in self._generating.items():
            selection.writable.add(unit)
            kept = [each for each in unit.symbols.values() if each in selection.kept]
            values = [each for each in kept if not self.resolver.module_of(each)]
            read = [each for each in values if each.name not in libraries.MODULE_HOOKS]
            selection.rebound.update(read)
            if unit.namespace in selection.members:
                selection.need_namespace(unit, writer, [each.name for each in read])
            if any(use.statement.unit is unit for use, _ in self.open_lookups):
                for symbol in read:
                    selection.pin(symbol, writer)

    # ---- imports by name ----

    def _import_module(self, use: Use) -> Use | None:
        statement = use.statement
        declared = statement.part.declared("uses")
        guess = guess_modules(self.loader, statement.unit, _arguments(use))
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
            self._make_importable(statement, name)
        return (
            _in_place_of(use, self.selection.helper("_import_module"), use.ref.spans[-1]) if names or declared else None
        )

    def _make_importable(self, statement: Statement, name: str) -> None:
        self.selection.helper("_IMPORTABLE")
        units = self.importable[name] = self.loader.load_late(statement, named_import(name))
        self.selection.importing.run_in_full(units)
        self.selection.need_value(units[-1], statement, "may import")

    def publish_named_modules(self) -> None:
        """`patch("pkg.mod.name")` and logging's configuration find stored code through `sys.modules`."""
        for statement in list(self.selection.uses) if self._resolves_strings else ():
            own = statement.unit.name
            code = re.sub(r"""__name__ *\+ *(["'])""", rf"\g<1>{own}", statement.code).replace("{__name__}", own)
            for found in _DOTTED_STRING.finditer(code):
                pieces = re.split("[.:]", found[1])
                units = self.loader.find(statement.unit, ".".join(pieces[:-1]))
                if units and pieces[len(units)] in (*units[-1].sites, *libraries.BUILTINS):
                    self._publish(statement, units, pieces, statement.part.code)

    def _publish(self, statement: Statement, units: list[Unit], pieces: list[str], offset: int) -> None:
        if not units[-1].began or units[-1].conditional:
            raise statement.refusal(
                f"this string names {'.'.join(pieces)}, which a library would import by itself",
                f"Add `import {units[-1].name}` at the top of this module.",
                offset,
            )
        for depth, unit in enumerate(units, 1):
            self.published[".".join(pieces[:depth])] = unit
            self.selection.need_namespace(unit, statement, [pieces[depth]] if unit is units[-1] else [])
        for package, child, name in zip(units, units[1:], pieces[1:], strict=False):
            self.selection.members[package.namespace].setdefault(name, child.namespace)
        self.selection.rebound.add(self.resolver.symbol(units[-1], pieces[len(units)]))

    def _check_outside_only(self, use: Use, dotted: str) -> None:
        """These look for a module's files, so they work only for what is not in the script."""
        unit, arguments = use.statement.unit, _arguments(use)
        reads_data = dotted.startswith(_DATA_READERS)
        if _is_declared(use.statement) or (reads_data and not use.ref.after):
            return
        guess = guess_modules(self.loader, unit, arguments)
        if reads_data and (
            not arguments or self._is_stored_module(use, arguments[0]) or (guess.stored and guess.has_clue)
        ):
            raise use.refusal(
                f"`{dotted}` reads data from a stored package, which a script does not hold",
                f"Read it from beside `__file__`, with `# jod: beside` on the statement. {keep_external(unit)}",
            )
        if not reads_data and guess.stored and (guess.has_clue or guess.stored != [unit.name]):
            raise use.refusal(
                f"`{dotted.removeprefix('builtins.')}` may be given the name of a stored module",
                "Use `importlib.import_module` for that. If it never is, put `# jod: uses` on this statement.",
            )

    def _sys_modules(self, use: Use) -> Use | None:
        statement, unit, arguments = use.statement, use.statement.unit, _arguments(use)
        if not arguments or _is_declared(statement):
            return None
        key, guess = ast.unparse(arguments[0]), guess_modules(self.loader, unit, arguments)
        named = self.loader.find(unit, guess.exact) if guess.exact and guess.stored else None
        target = unit if key == "__name__" and not unit.is_loose else named[-1] if named else None
        if target and target.began and not (target.conditional and target is not unit):
            after = unit.text[use.ref.after : line_end(unit.text, use.ref.after)]
            if re.match(r"(\.__class__)?\s*=(?!=)", after):
                raise use.refusal(f"this replaces {target.name} in `sys.modules`", keep_external(target))
            return _in_place_of(use, target.namespace, use.ref.after)
        searched = _READS_MODULE.search(unit.text, line_start(unit.text, use.span[0]), use.span[0])
        if key == "__name__" or (searched and key.endswith(".__module__")):
            self._keep_all_names(use, "`sys.modules`")
        elif guess.stored and guess.has_clue:
            raise use.refusal(
                "this looks in `sys.modules` for a stored module, which will not be there",
                "Import the module instead. If it does not matter, put `# jod: uses` on this statement.",
            )
        return None

    # ---- modules as values ----

    def module_as_value(self, use: Use) -> None:
        selection, unit, text = self.selection, use.symbol.unit, use.statement.unit.text
        start, end = use.span
        if use.rest and use.rest[0] not in ("__dict__", "__class__"):
            selection.need_namespace(unit, use.statement, use.rest[:1])
            if use.ref.flags & (STORE | DELETE) and len(use.rest) == 1:
                selection.rebound.add(self.resolver.symbol(unit, use.rest[0]))
            return
        reader = _READS_MODULE.search(text, line_start(text, start), start)
        literal = _LITERAL_NAME.match(text, end) if reader else None
        selection.need_namespace(unit, use.statement, [literal[2]] if literal else None)
        if not reader:
            selection.writable.add(unit)


def keep_external(unit: Unit) -> str:
    return f"To leave the module an import, build with `--external {unit.label.partition('.')[0]}`."


def _is_declared(statement: Statement) -> bool:
    return statement.part.declared("uses") is not None or statement.part.declared("defines") is not None


def names_in_literal_code(use: Use) -> set[str] | None:
    """All that `eval` or `exec` can look up, where its code is written out. None for any other lookup."""
    match use.symbol.name, _arguments(use):
        case "eval" | "exec", [ast.Constant(value=str(code)), *_]:
            names = set(re.findall(r"\w+", code))
            looks_further = names & {"eval", "exec", "globals", "locals", "vars", "dir"}
            return None if looks_further or not code.isascii() else names
    return None


def _arguments(use: Use) -> list[ast.expr]:
    """What is in the brackets after a use."""
    if not use.ref.after:
        return []
    try:
        node = ast.parse(f"(f{use.statement.unit.text[use.ref.spans[-1] : use.ref.after]})", mode="eval").body
    except SyntaxError:
        return []  # `(eval)(x)`
    if isinstance(node, ast.Call):
        return [*node.args, *(keyword.value for keyword in node.keywords)]
    return [node.slice] if isinstance(node, ast.Subscript) else []


def _has_positional(use: Use) -> bool:
    inside = use.statement.unit.text[use.ref.spans[-1] : use.ref.after]
    return bool(re.match(r"\(\s*[^\s)]", inside)) and not re.match(r"\(\s*\w+\s*=", inside)


def _in_place_of(use: Use, symbol: Symbol, end: int, suffix: str = "") -> Use:
    """A use of `symbol` that replaces the text from the start of `use` to `end`."""
    ref = Ref(("",), (use.ref.spans[-2], end), READ, use.ref.scope, 0)
    return Use(use.statement, ref, symbol, 1, suffix=suffix)


def _within(use: Use, outer: Use) -> bool:
    return outer.span[0] <= use.span[0] < outer.span[1]
