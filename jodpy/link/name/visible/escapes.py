"""Finds where a definition gets to something that may go by its module: a conversion to text, or an unknown library."""

import ast
from collections.abc import Iterator
from functools import cached_property, partial
from itertools import permutations

from jodpy.effects.libraries import is_within
from jodpy.link.bailouts import Bailout
from jodpy.link.bailouts.names import takes_a_label
from jodpy.link.name.visible.flow import (
    CALLBACK,
    CLASS,
    FOREIGN,
    HOLDS_CLASS,
    IN_OBJECTS,
    MODULE_NAME,
    OWN,
    Flow,
    StatementFlow,
)
from jodpy.link.name.visible.kept import KeptCode, bailout_at
from jodpy.program import reflective, stdlib
from jodpy.program.graph import Statement, Symbol, Unit, Use
from jodpy.source.guards import arguments_of, dotted_name
from jodpy.source.model import QUOTED, WEAK, Import

_TAKES_A_LABEL = {dotted.rpartition(".")[2] for dotted in reflective.TAKES_A_LABEL}
_PASSES_CLASSES_ON = reflective.TAKES_ITEMS | reflective.HOLDS_CLASSES | reflective.GIVES_CLASSES | {"type"}
_GIVE_ANNOTATIONS = [
    *("__annotations__", "type", "annotation"),  # of a definition, a field and a parameter
    *((name, "result") for name in ("get_type_hints", "get_annotations", "signature")),
]


class Escapes:
    def __init__(self, kept: KeptCode, runs_as_main: bool) -> None:
        self._kept, self._exposure, self._runs_as_main = kept, kept.exposure, runs_as_main
        self._linked = [code for code in kept.uses if code.unit.has_file and not kept.loader.is_built_in(code.unit)]

    def to_text(self) -> Iterator[Bailout]:
        """The text of a class names its module, as in `str(type(error))`."""
        classes = filter(self._exposure.makes_a_class, self._linked)
        units = [*{code.unit: None for code in classes if self._kept.is_moved(code.unit)}]
        if not units:
            return
        for statement in self._flow.statements:
            if node := next(filter(partial(self._shows_a_class, statement), statement.nodes), None):
                yield Bailout("one of its classes may be turned into text", statement.place(node), units)

    def to_unknown_library(self) -> Iterator[Bailout]:
        """It may go by the module of any class or function that it can get hold of, and by any `__name__`."""
        if not (libraries := " or ".join(sorted({found.module.partition(".")[0] for _, found in self._imports}))):
            return
        for use in filter(self._gives_name_away, (use for code in self._linked for use in self._kept.uses[code])):
            yield bailout_at(use, f"its `__name__` may reach {libraries}")._replace(reads_data=True)
        units = [*{code.unit: None for code in self._linked if self._can_be_told_apart(code)}]
        if not units:
            return
        for statement in self._flow.statements:
            if node := self._giving_away(statement, OWN):
                reason = f"{libraries} may be given one of its classes or functions, and may look for its module"
                yield Bailout(reason, statement.place(node), units)

    def named_to_unknown_library(self) -> Iterator[Bailout]:
        """It may import a module whose name it is given, as in `app.config.from_object("config")`."""
        if not self._module_names:
            return
        for statement in self._flow.statements:
            if node := self._giving_away(statement, MODULE_NAME):
                for unit in self._module_names.values():
                    yield Bailout("its name may be given to a library", statement.place(node), [unit], is_import=True)

    @cached_property
    def _module_names(self) -> dict[str, Unit]:
        """The strings that name one of the user's modules, if there is an unknown library to get them."""
        loader, statements = self._kept.loader, [*self._kept.uses, *self._kept.carried_statements]
        strings = ((code.unit, text) for code in statements for _, text in code.syntax.strings())
        named = ((text, loader.module_named(importer, text.rstrip(".:"))) for importer, text in strings)
        return {text: unit for text, unit in named if unit and not loader.is_built_in(unit)} if self._imports else {}

    def _can_be_told_apart(self, code: Statement) -> bool:
        """The entry module stays `__main__`, but its classes would see other globals."""
        return self._exposure.makes_a_class(code) or (self._kept.is_moved(code.unit) and self._exposure.hands_on(code))

    @cached_property
    def _imports(self) -> list[tuple[Statement, Import]]:
        """The imports of unknown libraries in the user's code, linked or carried."""
        kept = self._kept
        linked = ((binding.statement, binding.found) for binding, _ in self._exposure.imports)
        imports = [(code, found) for code, found in linked if not kept.loader.is_built_in(code.unit)]
        imports += ((code, found) for code in kept.carried_statements for found in code.imports)
        return [(code, found) for code, found in imports if self._is_unknown(code.unit, found)]

    def _is_unknown(self, importer: Unit, found: Import) -> bool:
        top, dotted = found.module.partition(".")[0], f"{found.module}.{found.name}"
        is_exception = any(is_within(dotted, part) for part in reflective.GOES_BY_MODULE_NAMES)
        is_known = stdlib.is_standard(top) or (top in reflective.IGNORES_MODULE_NAMES and not is_exception)
        if not top or found.flags & WEAK or is_known:
            return False
        stored = self._kept.loader.find_stored(importer, found.module, found.name)
        return not stored or bool(self._kept.import_roots.distribution_of(stored[-1].module))

    def _gives_name_away(self, use: Use) -> bool:
        """Whether a `__name__` goes into a variable or to stored code. An outside call has been weighed already."""
        if not (use.symbol.constant and use.symbol.name == "__name__") or use.ref.flags & QUOTED:
            return False
        calls = (call for call in self._kept.uses[use.statement] if call.ref.spans[-1] < use.span[0] < call.ref.after)
        return not any(takes_a_label(self._kept.resolver.outside_name(call)) for call in calls)

    # ---- where values come from ----

    @cached_property
    def _flow(self) -> Flow:
        kept, carried = self._kept, self._kept.carried_statements
        moved = {code for code in kept.uses if kept.is_moved(code.unit)}
        flow = Flow([*kept.uses, *carried], moved, {*filter(self._exposure.hands_on, kept.uses), *carried})
        for code, found in self._imports:
            names = [found.alias] if found.name != "*" else self._unbound_names(code.unit)
            for place in (*names, (code, found.alias)):
                flow.store(place, FOREIGN)
        for text in self._module_names:
            flow.store((MODULE_NAME, text), MODULE_NAME)
        if (kept.annotation_readers or "typing.get_type_hints" in kept.outside) and self._annotates_with_classes:
            for place in _GIVE_ANNOTATIONS:
                flow.store(place, CLASS | HOLDS_CLASS | OWN)
        if not reflective.GETS_ERRORS.isdisjoint(kept.outside):
            flow.store((CALLBACK, 0), CLASS | HOLDS_CLASS | OWN)
        flow.store(("formatException", 0), HOLDS_CLASS | OWN)  # logging gives it `sys.exc_info()`
        flow.solve()
        if not self._runs_as_main:
            self._add_callers(flow)
        return flow

    @cached_property
    def _annotates_with_classes(self) -> bool:
        kept = self._kept
        origins = (kept.resolver.origin(use.symbol) for use in kept.all_uses if use.in_annotation)
        return any(isinstance(origin, Symbol) and origin.binders for origin in origins)

    def _add_callers(self, flow: Flow) -> None:
        """A program that imports the script may give a root what it got from a root, or from a library."""
        roots = {name for code in self._kept.uses if self._kept.selection.is_root(code) for name in code.part.binds}
        has_objects = any(flow[name, "result"] & OWN or name not in flow.functions for name in roots)
        for name in flow.functions if has_objects else roots:
            flow.store((name, "spread"), (OWN if has_objects else 0) | (FOREIGN if self._imports else 0))
        flow.solve()

    @staticmethod
    def _unbound_names(unit: Unit) -> set[str]:
        names = {ref.chain[0] for code in unit.statements for ref in code.detail.refs}
        return names.difference(unit.sites, stdlib.BUILTINS)

    # ---- where they go ----

    def _shows_a_class(self, statement: StatementFlow, node: ast.AST) -> bool:
        """The message of an error that nothing can read does not count, since its traceback shows the script anyway."""
        lists_members = isinstance(node, ast.Call) and self._flow.name_of(node.func) in ("dir", "getmembers")
        may_show = CLASS | HOLDS_CLASS | (OWN if lists_members or self._flow[IN_OBJECTS] else 0)
        if not statement.any_of(self._shown_by(statement, node)) & may_show:
            return False
        is_raised = any(isinstance(outer, ast.Raise) for outer in statement.code.syntax.ancestors(node))
        is_read = not (is_raised and self._runs_as_main) or self._kept.caught
        return bool(is_read) and not statement.code.declares_names

    @cached_property
    def _reads_lookup_errors(self) -> bool:
        return self._kept.catches(KeyError, ValueError)

    def _shown_by(self, statement: StatementFlow, node: ast.AST) -> list[ast.expr]:
        flow, reads_lookup_errors = self._flow, self._reads_lookup_errors
        match node:
            case ast.FormattedValue(shown) | ast.BinOp(op=ast.Mod(), right=shown):
                return [shown]
            case ast.Assert(msg=ast.expr() as shown) if self._kept.caught or not self._runs_as_main:
                return [shown]
            case ast.Raise(ast.Call() as error) if not self._runs_as_main:
                return arguments_of(error)
            case ast.Attribute(owner, "__dict__") if statement.value(owner) & CLASS:  # which has `__module__`
                return [owner]
            case ast.Attribute(owner, "__doc__") if "dataclasses.dataclass" in self._kept.outside:  # its signature
                return [owner] if self._annotates_with_classes else []
            case ast.Subscript(owner, key, ast.Load() | ast.Del()) if not statement.is_generic(owner):
                return [key] if reads_lookup_errors else []
            case ast.Call(callee) if flow.name_of(callee) not in reflective.IGNORES_CLASSES:
                name = flow.name_of(getattr(callee, "func", callee))  # as in `dataclass(frozen=True)(cls)`
                is_stored = name in flow.functions or name in flow.classes or statement.value(callee) & (OWN | CLASS)
                is_listed = name in _PASSES_CLASSES_ON or (name in reflective.LOOKS_UP and not reads_lookup_errors)
                makes_text = reflective.MAKES_TEXT.intersection(map(flow.name_of, [callee, *arguments_of(node)]))
                owners = [callee.value] if isinstance(callee, ast.Attribute) else []
                holders = [owner for owner in owners if statement.value(owner) & HOLDS_CLASS]
                return [*holders, *arguments_of(node)] if makes_text or not (is_stored or is_listed) else []
        return []

    def _giving_away(self, statement: StatementFlow, given: int) -> ast.AST | None:
        nodes = () if statement.code.declares_names else statement.nodes
        return next((node for node in nodes if self._gives(statement, node, given)), None)

    def _gives(self, statement: StatementFlow, node: ast.AST, given: int) -> bool:
        """Whether an unknown library may get such a value here."""
        value, any_of = statement.value, statement.any_of
        match node:
            case ast.Call(callee) if value(callee) & FOREIGN:
                is_label = given == MODULE_NAME and self._flow.name_of(callee) in _TAKES_A_LABEL
                return bool(any_of(arguments_of(node)) & given) and not is_label
            case ast.Call(callee) if not value(callee) & OWN:
                arguments = arguments_of(node)  # as in `map(library.save, rows)`
                return any(map(self._is_library_name, arguments)) and bool(any_of(arguments) & given)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                return bool(given & OWN and any_of(node.decorator_list) & FOREIGN)
            case ast.ClassDef():  # a descriptor is given its class
                members = (part.value for part in node.body if isinstance(part, ast.Assign | ast.AnnAssign))
                options = (keyword.value for keyword in node.keywords)
                return bool(any_of([*node.decorator_list, *node.bases, *options, *members]) & FOREIGN)
            case ast.Assign(targets, source):
                owners = (target.value for target in targets if isinstance(target, ast.Attribute | ast.Subscript))
                return bool(any_of(owners) & FOREIGN and value(source) & given)
            case ast.Subscript(owner, key):
                return bool(value(owner) & FOREIGN and value(key) & given & OWN)
            case ast.BinOp(one, _, other) | ast.AugAssign(one, _, other):
                return any(value(one) & left and value(other) & right for left, right in permutations([FOREIGN, given]))
            case ast.withitem(manager):  # which sees any error in its block
                return bool(given & OWN and value(manager) & FOREIGN) and self._raises_own
        return False

    def _is_library_name(self, node: ast.expr) -> bool:
        return dotted_name(node).partition(".")[0] in self._library_aliases

    @cached_property
    def _library_aliases(self) -> set[str]:
        return {found.alias for _, found in self._imports}

    @cached_property
    def _raises_own(self) -> bool:
        nodes = ((statement, node) for statement in self._flow.statements for node in statement.nodes)
        return any(isinstance(node, ast.Raise) and statement.value(node.exc) & OWN for statement, node in nodes)
