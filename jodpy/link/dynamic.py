"""Rule 6: code that finds names at run time works by keeping more, or is refused with a remedy."""

from __future__ import annotations

import ast
import re
from typing import TYPE_CHECKING

from jodpy.link import libraries
from jodpy.link.graph import Binding, Missing, Namespace, Outside, Statement, Symbol, Unit, Use, statement_of
from jodpy.source.model import DELETE, GUARDED, LAZY, NESTED, OPTIONAL, READ, STORE, WEAK, Ref
from jodpy.source.text import line_end, line_start

if TYPE_CHECKING:
    from jodpy.link.resolve import Target
    from jodpy.link.select import Node, Selection

_IMPORTERS = (
    "importlib.import_module",
    "importlib.__import__",
    "builtins.__import__",
    "importlib.util.find_spec",
    "runpy.run_module",
    "pkgutil.resolve_name",
    "importlib.reload",
)
_DATA_READERS = ("importlib.resources.", "importlib_resources.", "pkgutil.get_data", "pkg_resources.resource_")
_READS_MODULE = re.compile(r"\b(getattr|hasattr|dir|getmembers)\(\s*$")
_LITERAL_NAME = re.compile(r"""\s*,\s*(["'])(\w+)\1\s*[,)]""")
_ONE_KEY = re.compile(r"""(?:\[|\.get\()\s*(["'])(\w+)\1\s*[],)](\s*=(?!=))?""")
_KEY_TEST = re.compile(r"""(["'])(\w+)\1\s+(?:not\s+)?in\s+$""")
_ONLY_READS = re.compile(r"\[(?!.*\]\s*=(?!=))|\.(get|items|keys|values|copy)\(")
_DECLARE = "Say which with `# jod: uses NAME...` on this statement, or with `# jod: defines NAME...` if it makes them."


class Dynamics:
    def __init__(self, selection: Selection) -> None:
        self.selection, self.resolver, self.loader = selection, selection.resolver, selection.loader
        self.registered: dict[str, Unit] = {}  # declared modules, which go into sys.modules
        self.picklers: list[Use] = []
        self._open_lookups: list[tuple[Use, str]] = []

    # ---- each kept statement ----

    def examine(self, statement: Statement, uses: list[Use]) -> list[Use]:
        """Keep what the statement's reflection needs. Returns its uses, some of them redirected."""
        self._obey_declarations(statement)
        if not statement.unit.generated:
            self._check_traits(statement)
        redirected = []
        for use in uses:
            if not use.ref.flags & (WEAK | LAZY) and (own_module := self._examine_use(use)):
                redirected.append(own_module)
        return redirected + [use for use in uses if not any(_within(use, each) for each in redirected)]

    def _obey_declarations(self, statement: Statement) -> None:
        selection, unit = self.selection, statement.unit
        for name in statement.part.declared("uses") or ():
            symbol = self.resolver.symbol(unit, name)
            if symbol.is_defined:
                selection.need_value(symbol, statement, "declares that it uses")
                selection.pin(self._pinnable(symbol), statement)
            else:
                self._register(statement, name)
        for name in statement.part.declared("defines") or ():
            symbol = self.resolver.symbol(unit, name)
            selection.pin(symbol, statement)
            selection.rebound.add(symbol)

    def _pinnable(self, symbol: Symbol) -> Symbol:
        """A name for a module has no value of its own, so the namespace object takes it."""
        if unit := self.resolver.module_of(symbol):
            unit.namespace.name = symbol.name
            return unit.namespace
        return symbol

    def _register(self, statement: Statement, name: str) -> None:
        units = self.loader.find(statement.unit, name) or []
        if len(units) <= name.count("."):
            raise statement.refusal(
                f"`# jod: uses` names {name}, which is neither a name in {statement.unit.label} nor a stored module",
                "Correct the comment.",
            )
        self.loader.load_top(units[-1])
        self.selection.run_modules(units)
        self.selection.need_value(units[-1], statement, "declares that it uses")
        pieces = name.split(".")
        for depth, unit in enumerate(units, 1):
            self.registered[".".join(pieces[:depth])] = unit
            self.selection.need_namespace(unit, statement, pieces[depth : depth + 1])

    def _check_traits(self, statement: Statement) -> None:
        if "__module__" in statement.detail.traits and statement.part.declared("uses") is None:
            if (
                not any(ref.chain[0] == "__name__" for ref in statement.detail.refs)
                and "getmembers" not in statement.code
            ):
                return
            if not statement.unit.is_entry or "getmembers" in statement.code:
                raise statement.refusal(
                    "this picks out a module's own definitions by `__module__`, which in a script is the same for all",
                    "List the definitions by name. If it does not matter here, put `# jod: uses` on the statement.",
                )

    def _examine_use(self, use: Use) -> Use | None:
        symbol = use.symbol
        if symbol.name in libraries.MODULE_PATHS and not symbol.is_defined:
            self._check_path(use)
        if symbol.name == "__annotations__" and not symbol.is_defined:
            self._open_lookup(use, "`__annotations__`")
        dotted = self.outside_name(use)
        if dotted.startswith(("pickle.", "multiprocessing", "shelve.", "dill.", "joblib.")) or "ProcessPool" in dotted:
            self.picklers.append(use)
        if use.statement.unit.generated or not dotted:
            return None
        if dotted.startswith("builtins.") and dotted != "builtins.__import__":
            self._check_builtin(use, dotted.removeprefix("builtins."))
        elif dotted in _IMPORTERS:
            self._check_import(use)
        elif dotted.startswith(_DATA_READERS) and self._names_stored_code(use, unknown=not self._arguments(use)):
            self._refuse_data(use, f"`{dotted}` reads data from a stored package")
        elif dotted in ("sys.modules", "sys.modules.get"):
            return self._check_sys_modules(use, dotted)
        elif dotted == "enum.global_enum":
            self._open_lookup(use, "`global_enum`")
        return None

    def outside_name(self, use: Use) -> str:
        """The dotted name of the outside thing that a use stands for, if it does."""
        origin = self.resolver.origin(use.symbol)
        if isinstance(origin, Outside):
            return ".".join([origin.dotted, *use.rest])
        builtin = isinstance(origin, Symbol) and not origin.is_defined and origin.name in libraries.BUILTINS
        return ".".join(["builtins", use.symbol.name, *use.rest]) if builtin else ""

    @staticmethod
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

    # ---- files beside the source ----

    def _check_path(self, use: Use) -> None:
        unit, name = use.symbol.unit, use.symbol.name
        if unit.is_entry or unit.is_loose:
            return
        if name == "__file__" and (
            use.statement.code.startswith("sys.path.") or use.statement.part.declared("beside") is not None
        ):
            return
        if name == "__file__":
            self._refuse_data(use, f"`__file__` of {unit.name} is used, and the script will be somewhere else")
        raise use.refusal(
            f"`{name}` describes the files of {unit.name}, which a script does not have", self._external(unit)
        )

    def _refuse_data(self, use: Use, cause: str) -> None:
        if "__file__" in cause:
            remedy = "If what it looks for will sit beside the script, put `# jod: beside` on this statement."
        else:
            remedy = "Read it from beside `__file__`, with `# jod: beside` on the statement."
        raise use.refusal(cause, f"{remedy} {self._external(use.statement.unit)}")

    @staticmethod
    def _external(unit: Unit) -> str:
        return f"To leave the module an import, build with `--external {unit.label.partition('.')[0]}`."

    # ---- globals() and eval ----

    def _check_builtin(self, use: Use, name: str) -> None:
        if name not in ("globals", "locals", "vars", "dir", "eval", "exec") or not use.ref.after:
            return
        arguments = self._arguments(use)
        if name in ("eval", "exec"):
            given = arguments[1:2]
            if not given or (isinstance(given[0], ast.Constant) and given[0].value is None):
                self._open_lookup(use, f"`{name}`", reads_only=name == "eval")
        elif not arguments and (name == "globals" or not use.ref.scope):
            self._globals(use, name)

    def _globals(self, use: Use, name: str) -> None:
        text = use.statement.unit.text
        before, after = (
            text[line_start(text, use.span[0]) : use.span[0]],
            text[use.ref.after : line_end(text, use.ref.after)],
        )
        if key := _ONE_KEY.match(after) or _KEY_TEST.search(before):
            symbol = self.resolver.symbol(use.statement.unit, key[2])
            self.selection.need_value(symbol, use.statement, "looks up")
            self.selection.pin(self._pinnable(symbol), use.statement)
            if key.lastindex == 3:
                self.selection.rebound.add(symbol)
        elif not before.rstrip().endswith("__import__(") and not re.search(r"__import__\([^()]*$", before):
            reads_only = name == "dir" or bool(_ONLY_READS.match(after)) or before.endswith(" in ")
            self._open_lookup(use, f"`{name}()`", reads_only)

    def _open_lookup(self, use: Use, what: str, reads_only: bool = False) -> None:
        """Any of the module's names may be meant, so all stay, under their own names."""
        statement, unit = use.statement, use.statement.unit
        if statement.part.declared("uses") is not None or statement.part.declared("defines") is not None:
            return
        if unit.is_loose:
            raise use.refusal(f"{what} may reach any word", _DECLARE)
        self._open_lookups.append((use, what))
        self.check_listable(unit, statement)
        if not reads_only:
            self.selection.writable.add(unit)
        for name in self.resolver.names_of(unit):
            if name not in libraries.MODULE_HOOKS and name not in unit.children:
                symbol = self.resolver.symbol(unit, name)
                self.selection.need_value(symbol, statement, f"may reach through {what}")
                self.selection.pin(self._pinnable(symbol), statement)

    def check_listable(self, unit: Unit, by: Node | None) -> None:
        for statement, found in unit.sites.get("*", ()):
            assert found
            if self.resolver.imported_module(statement, found) is None and libraries.star_names(found.module) is None:
                raise statement.refusal(
                    f"all the names of {unit.name} are needed, and those from `{found.module}` cannot be listed",
                    "Import the names that are used in place of `*`.",
                )

    # ---- imports by name ----

    def _check_import(self, use: Use) -> None:
        if use.statement.part.declared("uses") is None and self._names_stored_code(use, unknown=True):
            raise use.refusal(
                "this imports by a name that may be a stored module's",
                "Name the stored modules that it can reach, if any, with `# jod: uses MODULE...` on this statement.",
            )

    def _names_stored_code(self, use: Use, unknown: bool) -> bool:
        """Whether the first argument may name a stored module. `unknown` is the answer if it could be anything."""
        arguments, unit = self._arguments(use), use.statement.unit
        names = {node.id for each in arguments for node in ast.walk(each) if isinstance(node, ast.Name)}
        if names & {"__name__", "__package__"}:
            return not unit.is_entry or "__package__" in names
        start, complete = _known_start(arguments[0]) if arguments else ("", False)
        if complete or "." in start:
            module = start if complete else start.rpartition(".")[0]
            return start.startswith(".") or bool(self.loader.find(unit, module)) or self._is_stored_folder(unit, module)
        if (
            arguments
            and isinstance(arguments[0], ast.Name)
            and self.resolver.module_of(self.resolver.symbol(unit, arguments[0].id))
        ):
            return True
        return unknown and self._has_neighbours(unit)

    def _is_stored_folder(self, unit: Unit, name: str) -> bool:
        dictionary = unit.module.dictionary if unit.module else None
        return bool(dictionary and not libraries.is_standard(name) and dictionary.root_of(name) is not None)

    @staticmethod
    def _has_neighbours(unit: Unit) -> bool:
        module = unit.module
        if module is None or module.dictionary is None or unit.is_loose:
            return False
        return module.dictionary.modules_in_root(module.props.get("root", "")) > 1

    def _check_sys_modules(self, use: Use, dotted: str) -> Use | None:
        statement, arguments = use.statement, self._arguments(use)
        if not arguments:
            return None
        key, text = ast.unparse(arguments[0]), statement.unit.text
        after = text[use.ref.after : line_end(text, use.ref.after)]
        if key == "__name__" and not statement.unit.is_loose:
            if re.match(r"(\.__class__)?\s*=(?!=)", after):
                raise use.refusal("this module replaces itself in `sys.modules`", self._external(statement.unit))
            ref = Ref(("",), (use.ref.spans[0], use.ref.after), READ, use.ref.scope, 0)
            return Use(statement, ref, statement.unit.namespace, 1)
        if re.fullmatch(r"(self|cls|type\(self\)|self\.__class__)\.__module__", key) or key == "__name__":
            self._open_lookup(use, "`sys.modules`")
        elif statement.part.declared("uses") is None and self._names_stored_code(use, unknown=False):
            raise use.refusal(
                "this looks for a stored module in `sys.modules`",
                "Name it with `# jod: uses MODULE` on this statement.",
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

    def examine_import(self, binding: Binding, target: Target) -> None:
        statement, found, symbol = binding.statement, binding.found, binding.symbol
        handled = found.flags & (OPTIONAL | GUARDED) or (
            statement.unit.conditional and not found.flags & NESTED and self.selection.is_strict(statement.unit)
        )
        if isinstance(target, Missing) and not handled:
            raise statement.refusal(
                f"{target.what} is imported, but is not stored",
                f"Store it with `jod put`. If it is installed apart, use `--external {target.what.lstrip('.')}`.",
                found.start,
            )
        if binding in self.resolver.doubtful and (len(symbol.binders) > 1 or symbol.name in libraries.BUILTINS):
            raise statement.refusal(
                f"whether this binds {symbol.name} depends on an `__all__` that is computed",
                "Import the names that are used in place of `*`.",
            )

    # ---- once selection is complete ----

    def check_whole(self) -> None:
        for uses in self.selection.uses.values():
            for use in uses:
                self._check_defined(use)
        for node in self.selection.kept:
            if isinstance(node, Binding):
                self._check_imported(node)
            elif isinstance(node, Symbol) and not isinstance(node, Namespace):
                self._check_submodule_clash(node)
        for use, what in self._open_lookups:
            self._check_alone(use, what)

    def _exists(self, symbol: Symbol) -> bool:
        return (
            symbol.is_defined or symbol in self.selection.rebound or symbol.name in libraries.MODULE_HOOKS - {"__all__"}
        )

    def _check_defined(self, use: Use) -> None:
        symbol, flags = use.symbol, use.ref.flags
        if flags & (STORE | DELETE) and not use.rest and use.links > 1 and self.resolver.module_of(symbol):
            raise use.refusal(
                f"this replaces the module that {symbol.full_name} stands for", self._external(symbol.unit)
            )
        reads = flags & READ or use.rest
        if not reads or flags & (GUARDED | LAZY | WEAK) or self._exists(symbol):
            return
        if use.links > 1:
            raise use.refusal(f"{symbol.unit.name} has no {symbol.name}", self._how_to_define(symbol))
        if symbol.name == "__ipython__":
            raise use.refusal(
                "a magic or shell command works only in IPython", "Write it in Python, or put `# jod: body` above it."
            )
        if symbol.name not in libraries.BUILTINS:
            raise use.refusal(f"{symbol.name} is used, but is defined nowhere", self._how_to_define(symbol))

    def _check_imported(self, binding: Binding) -> None:
        target = self.resolver.target(binding)
        if not isinstance(target, Symbol) or binding.found.flags & GUARDED:
            return
        if not self._exists(target) and "__getattr__" not in target.unit.sites:
            cause = f"{target.name} is imported, but {target.unit.name} does not define it"
            raise binding.statement.refusal(cause, self._how_to_define(target), binding.found.start)

    def _how_to_define(self, symbol: Symbol) -> str:
        from jodpy.errors import did_you_mean

        if self.loader.child(symbol.unit, symbol.name):
            return f"Import the submodule: `import {symbol.full_name}`."
        elsewhere = [
            word.full_name for each in self.loader.path.dictionaries for word in each.words_ending(symbol.name)
        ]
        hint = f"There is {', '.join(elsewhere[:3])}. " if elsewhere else did_you_mean(symbol.name, symbol.unit.sites)
        return (
            f"{hint}Define or import it. If code makes it at run time, put `# jod: defines {symbol.name}` on that code."
        )

    def _check_submodule_clash(self, symbol: Symbol) -> None:
        child = None if symbol.home else symbol.unit.children.get(symbol.name)
        if child and symbol.binders and child.finished > (last := statement_of(symbol.binders[-1])).time:
            raise last.refusal(
                f"importing the submodule {child.name} later replaces this {symbol.name}", "Rename one of the two."
            )

    def _check_alone(self, use: Use, what: str) -> None:
        """The lookup would see every name in the script, so they must all be names that it saw before."""
        unit = use.statement.unit
        visible = {self.resolver.origin(self.resolver.symbol(unit, name)) for name in self.resolver.names_of(unit)}
        for statement in self.selection.uses:
            other = statement.unit
            names = [] if other is unit or other.generated else statement.part.binds
            if stranger := next((name for name in names if self.resolver.symbol(other, name) not in visible), None):
                raise use.refusal(
                    f"{what} would also see other modules' names in the script, such as {other.label}.{stranger}",
                    f"It reaches names that cannot be told from the code. {_DECLARE}",
                )


def _within(use: Use, outer: Use) -> bool:
    return outer.span[0] <= use.span[0] < outer.span[1]


def _known_start(node: ast.expr) -> tuple[str, bool]:
    """The text that a string expression surely starts with, and whether that is all of it."""
    match node:
        case ast.Constant(value=str(text)):
            return text, True
        case ast.JoinedStr(values=[first, *_]) | ast.BinOp(left=first, op=ast.Add()):
            return _known_start(first)[0], False
        case ast.BinOp(left=first, op=ast.Mod()) | ast.Call(func=ast.Attribute(value=first, attr="format")):
            return re.split(r"[%{]", _known_start(first)[0])[0], False
    return "", False
