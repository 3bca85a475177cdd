"""A points-to analysis of the code that runs on import, which finds each top-level statement's effects.

No stored code runs. Statements are evaluated in import order, with sets of abstract objects for values, until
nothing more is learnt. What comes out is all that a statement *may* do.
"""

import ast
from collections.abc import Callable, Iterable

from jodpy.effects.abstract import (
    ANY,
    CONSTANT,
    ITEMS,
    UNKNOWN,
    AbstractObject,
    Call,
    Effects,
    Frame,
    Instance,
    Known,
    Lazy,
    ModuleObject,
    Values,
    reachable,
)
from jodpy.effects.heap import Run, TooMuchWork, copies
from jodpy.effects.libraries import imports_quietly
from jodpy.effects.statements import Statements
from jodpy.effects.table import SideEffect
from jodpy.program import stdlib
from jodpy.program.graph import Binding, Namespace, Outside, Statement, Symbol, Unit
from jodpy.program.reflection import Kind, reflections_in
from jodpy.program.resolve import Resolver
from jodpy.source.model import DELETE, LATE, LAZY, STORE, WEAK, Import

# The bounds on work, in steps of a few microseconds. A statement that passes one is taken for unknown code.
STEPS_PER_STATEMENT = 40_000
STEPS_PER_PROGRAM = 500_000

_TEXT_GLOBALS = ("__name__", "__doc__", "__file__", "__package__")
_REACHES_GLOBALS = (Kind.GLOBALS, Kind.EVAL, Kind.MODULE_TABLE, Kind.FRAME)


class Analysis(Statements):
    def __init__(self, resolver: Resolver, steps: int = STEPS_PER_PROGRAM) -> None:
        super().__init__()
        self.resolver, self.loader = resolver, resolver.loader
        self.effects: dict[Statement, Effects] = {}
        self.beside_roots: dict[Statement, Effects] = {}  # of a script's calls of roots, less what those do
        self.gave_up: dict[Statement, None] = {}  # those that passed a bound on work
        self.ever: dict[Symbol, Values] = {}  # all that each global has held
        self._now: dict[Symbol, Values] = {}  # what it may hold at this point of the import
        self._steps = steps
        self._position = 0  # in loader.statements
        self._passed: set[Statement] = set()
        self._modules: dict[Unit, ModuleObject] = {}
        self._all_plain: Values = set()  # known to hold only plain data, so that a long table is not walked again
        self._escaped: set[Statement | Symbol] = set()
        self._rebindable: set[Symbol] = set()  # globals that escaped code may assign
        self._replacing: dict[Statement, dict[str, Values]] = {}

    def of(self, statement: Statement) -> Effects:
        """The effects of a statement. A plain definition has none."""
        return self.effects.get(statement) or Effects()

    def may_rebind(self, statement: Statement, symbol: Symbol) -> bool:
        """Whether it may bind a global from afar, by itself or through a callback that unknown code holds."""
        effects = self.of(statement)
        return symbol in effects.rebinds or (symbol in self._rebindable and bool(effects.outside & SideEffect.UNKNOWN))

    def is_plain(self, value: AbstractObject) -> bool:
        """Whether reading it, holding it or letting it go surely does nothing."""
        if isinstance(value, Known):
            return value.maker is None or (value.kind.plain and not value.escaped)
        if isinstance(value, Instance):
            return not (self.is_opaque(value) or value.cls.methods())
        return not (value.is_open or isinstance(value, Lazy))

    def held_by(self, symbol: Symbol) -> Values:
        """All that a global may hold, even if nothing reads it on import."""
        values: Values = set()
        for maker in [binder for binder in symbol.binders if isinstance(binder, Statement)][:1]:
            stand_in = Statement(maker.unit, maker.number, maker.part)
            self.solve(stand_in, Effects(), lambda: values.update(self.values_of(symbol)))
        return values

    def catch_up(self) -> None:
        """Analyse the statements that were loaded since the last call."""
        while self._position < len(self.loader.statements):
            self._position += 1
            self._pass(self.loader.statements[self._position - 1])

    def _pass(self, statement: Statement) -> None:
        """Go past a statement, and analyse it unless it is a plain definition. Those are analysed when first read."""
        self.has_active_objects |= "__class_getitem__" in statement.code
        if (statement.part.active and not is_closing_main(statement)) or self._has_active_annotation(statement):
            self._analyse(statement)
        self._passed.add(statement)

    def _has_active_annotation(self, statement: Statement) -> bool:
        """Whether an annotation of a plain definition names a stored object, and may do more than read it."""
        if statement.part.active or not self.has_active_objects:
            return False
        text, spans = statement.unit.text, statement.detail.annotations
        complex_spans = [(start, end) for start, end in spans if not text[start:end].isidentifier()]
        refs = (ref for ref in statement.detail.refs if not ref.flags & (LATE | LAZY | WEAK)) if complex_spans else ()
        heads = (ref.chain[0] for ref in refs if any(start <= ref.spans[0] < end for start, end in complex_spans))
        origins = (self.resolver.origin(self.resolver.symbol(statement.unit, name)) for name in heads)
        return any(isinstance(origin, Unit) or (isinstance(origin, Symbol) and origin.binders) for origin in origins)

    def _analyse(self, statement: Statement) -> None:
        if statement in self.effects:
            return
        node, frame = statement.syntax.root, Frame(None, statement, None, None)
        if statement.part.active and _binds_last(node):
            self._replacing[statement] = {name: set() for name in statement.part.sure}
        self.effects[statement] = Effects()
        self.solve(statement, self.effects[statement], lambda: self.value(node, frame))

    def solve(self, statement: Statement, effects: Effects, work: Callable[[], object]) -> None:
        """Repeat `work` until it shows nothing new, which is what follows loops and recursion."""
        outer = getattr(self, "run", None)
        allowed = min(STEPS_PER_STATEMENT, max(self._steps, 0)) + len(statement.code)
        self.run = run = Run(statement, effects, allowed)
        before = -1
        try:
            while self.version != before:
                before, run.current_pass = self.version, object()
                work()
        except (TooMuchWork, RecursionError):
            self.run, run.effects = run, effects
            self._give_up(statement)
        self._steps -= allowed - run.steps
        run.steps = STEPS_PER_PROGRAM
        self._finish(statement)
        if effects.ran & self.roots and run.in_body:
            self.beside_roots[statement] = effects
            self.effects[statement] = run.effects = effects | run.in_roots
            self._finish(statement)
        if outer:
            self.run = outer

    def _give_up(self, statement: Statement) -> None:
        self.gave_up[statement] = None
        self.note(SideEffect.UNKNOWN)
        self.run.effects.ran.add(statement)
        self._replacing.pop(statement, None)
        spent, self.run.steps = self.run.steps, STEPS_PER_PROGRAM
        for name in statement.part.binds:
            self._assign_global(self.resolver.own_symbol(statement.unit, name), {UNKNOWN})
        self.hand_over(named := self._escape_names([statement]))
        for value in named:
            value.is_open |= value.maker is not None
        self.run.steps = spent

    def _finish(self, statement: Statement) -> None:
        effects, unit = self.run.effects, statement.unit
        for name, values in self._replacing.pop(statement, {}).items():
            self._now[symbol := self.resolver.own_symbol(unit, name)] = set()
            self._assign_global(symbol, values)
        for name in statement.part.declared("defines") or ():
            self._assign_global(self.resolver.own_symbol(unit, name), {UNKNOWN})
        if self.run.in_body or not effects.outside & SideEffect.ACTS:
            self._note_held(effects)
            self._note_lineage(effects)
        if effects.outside or not all(map(self._is_inert, self.run.made.values())):
            self._all_plain.clear()
        if effects.outside & SideEffect.UNKNOWN:
            for code in (statement, *effects.ran):
                self.expose(self._reflected_by(code))

    def _reflected_by(self, code: Statement) -> Values:
        """What this code may get at without naming it: the globals of modules, and subclasses."""
        if "__subclasses__" in code.code:
            self.hand_over(set(self.derived))
        found = [found for found in reflections_in(self.resolver, code) if found.kind in _REACHES_GLOBALS]
        return {self.module(unit) for reflection in found for unit in reflection.units or [code.unit]}

    # ---- a safety net: it goes by the globals that are named, so it holds whatever the aliases are ----

    def _note_held(self, effects: Effects) -> None:
        """Take a statement to touch every object in the globals that it names, apart from plain data."""
        values = {value for symbol in {*effects.reads, *effects.rebinds} for value in self.ever.get(symbol, ())}
        held = set(reachable(values - self._all_plain, set(), lambda found: found.parts() - self._all_plain))
        self._steps -= len(held) // 2
        effects.touches.update(found for found in held if not self.is_plain(found))
        effects.states.update(*(found.kind.state.split() for found in held if isinstance(found, Known)))
        if all(map(self._is_inert, held)):
            self._all_plain |= held
        else:
            self._all_plain.clear()

    def _is_inert(self, value: AbstractObject) -> bool:
        return self.is_plain(value) and not (isinstance(value, Known) and value.kind.state)

    def _note_lineage(self, effects: Effects) -> None:
        """Take a statement that changes anything to touch all the data from which its globals were made."""
        run = self.run
        if run.mutates or (run.in_body and run.is_blind):
            values = (value for symbol in self._lineage(effects.reads) for value in self.ever.get(symbol, ()))
            reached = reachable(values, set(), lambda found: set() if found.is_data else found.references())
            if run.in_body and not run.is_blind:
                reached = (found for found in reached if copies(found) or (run.may_change_cell and _is_nested(found)))
            at_risk = effects.exposes if run.in_body else effects.touches
            at_risk.update(found for found in reached if found.is_data)

    def _lineage(self, symbols: set[Symbol]) -> set[Symbol]:
        """These globals, and all that their values were made from."""
        found, pending = set(symbols), list(symbols)
        while pending:
            for binder in pending.pop().binders:
                sources = self.of(binder).reads - found if isinstance(binder, Statement) else set()
                found |= sources
                pending += sources
        return found

    # ---- globals ----

    def module(self, unit: Unit) -> ModuleObject:
        if unit not in self._modules:
            self._modules[unit] = ModuleObject(unit)
        return self._modules[unit]

    def read_global(self, frame: Frame, name: str, is_fallback: bool) -> Values:
        unit = frame.code.unit
        symbol = self.resolver.symbol(unit, name)
        values = self.values_of(symbol, self._now if self.run.statement.part.active else self.ever)
        if name in _TEXT_GLOBALS:
            values.add(CONSTANT)
        elif name in stdlib.BUILTINS and not is_fallback and not self._is_bound(symbol):
            values.add(self.named(f"builtins.{name}"))
        elif not (values or is_fallback or symbol.is_defined):
            values.add(self.named(f"builtins.{name}"))  # such as IPython's `display`
        return values

    def _is_bound(self, symbol: Symbol) -> bool:
        """Whether it surely hides a builtin by now."""
        statements = [binder.statement if isinstance(binder, Binding) else binder for binder in symbol.binders]
        is_deleted = any(statement.part.kind == "delete" for statement in statements)
        return not is_deleted and any(found in self._passed and symbol.name in found.part.sure for found in statements)

    def values_of(self, symbol: Symbol, held: dict[Symbol, Values] | None = None) -> Values:
        """What a global may hold, through any imports: by default at any time."""
        values: Values = set()
        sources = [symbol]
        for source in sources:
            self.run.effects.reads.add(source)
            for binder in source.binders:
                if isinstance(binder, Binding):
                    target = self._imported(binder)
                    if not isinstance(target, Symbol):
                        values |= target
                    elif target not in sources:
                        sources.append(target)
                elif self._waits(binder):
                    self._analyse(binder)
            values |= (held if held is not None and source is symbol else self.ever).get(source, set())
            if child := source.unit.children.get(source.name):
                values.add(self.module(child))
            if source in self._rebindable or self.module(source.unit).escaped:
                values.add(UNKNOWN)
            if source.constant:
                values.add(CONSTANT)
        return values

    def _waits(self, statement: Statement) -> bool:
        """Whether it has run by now, but is analysed only when something reads it."""
        return statement in self._passed and not statement.part.active

    def _imported(self, binding: Binding) -> Symbol | Values:
        target = self.resolver.target(binding)
        if isinstance(target, Outside):
            name = binding.symbol.name
            is_unlikely = self.resolver.is_guessed(binding) and (
                name in stdlib.BUILTINS or name in binding.symbol.unit.sites
            )
            return set() if is_unlikely else {self.named(target.dotted)}
        if isinstance(target, Unit):
            return {self.module(target)}
        if isinstance(target, Symbol) and (target.is_defined or target.name in target.unit.children):
            return target
        return {UNKNOWN}  # what is missing, or comes from a module's `__getattr__`

    def module_attribute(self, module: ModuleObject, name: str) -> Values:
        member = None if name == ANY else self.resolver.member(module.unit, name)
        if isinstance(member, Unit):
            return {self.module(member)}
        if name in _TEXT_GLOBALS:
            return {CONSTANT}
        return self.values_of(member) if member and member.is_defined else self.unknown(Call(module, ({module},)))

    def set_module_attribute(self, module: ModuleObject, name: str, values: Values) -> None:
        if name == ANY:
            self.unknown(Call(module, ({module}, values)))
        else:
            self._rebind(self.resolver.symbol(module.unit, name), values)

    def bind_global(self, frame: Frame, name: str, values: Values) -> None:
        if frame.node is not None or frame.code is not self.run.statement:
            self._rebind(self.resolver.symbol(frame.code.unit, name), values)
        elif (replaced := self._replacing.get(frame.code, {}).get(name)) is not None:
            replaced |= values
        else:
            self._assign_global(self.resolver.own_symbol(frame.code.unit, name), values)

    def _rebind(self, symbol: Symbol, values: Values) -> None:
        self.run.effects.rebinds.add(symbol)
        self.note_change(symbol)
        self._assign_global(symbol, values)

    def _assign_global(self, symbol: Symbol, values: Values) -> None:
        now = self._now.setdefault(symbol, set())
        self.version += len(values - now)
        now |= values
        self.ever.setdefault(symbol, set()).update(values)
        if symbol in self._escaped or self.module(symbol.unit).escaped:
            self.escape(values)

    # ---- imports ----

    def import_names(self, node: ast.Import | ast.ImportFrom, frame: Frame) -> None:
        code, aliases = frame.code, {alias.asname or alias.name.partition(".")[0] for alias in node.names}
        for found in (*code.part.imports, *code.detail.imports):
            if found.alias in aliases and not found.flags & WEAK:
                if found.flags & LATE:
                    self._import_late(code, found)
                if self.resolver.imported_module(code, found) is None and not stdlib.always_imports(found.module):
                    self.run.effects.raises.add("ImportError")
                if frame.node is not None:
                    if self.resolver.imported_module(code, found) is None:
                        self.run.effects.states.update(("sys.modules", library := found.module.partition(".")[0]))
                        if not imports_quietly(library):
                            self.call_outside(found.module, Call((node, frame)))
                    target = self._imported(self.resolver.binding(code, found))
                    self.bind(found.alias, self.values_of(target) if isinstance(target, Symbol) else target, frame)

    def _import_late(self, code: Statement, found: Import) -> None:
        """A function that imports may be called now, so its modules may load now and not at their turn."""
        units = self.loader.load_late(code, found)
        self.run.effects.imports.update(dict.fromkeys(units))
        now = self.loader.statements[self._position - 1].time
        early = [unit for unit in units if unit.began >= now]
        for unit in early:
            early += [other for other in unit.imported if other.began >= now and other not in early]
        early = [unit for unit in early if not any(map(self._passed.__contains__, unit.statements))]
        waiting = sorted((statement for unit in early for statement in unit.statements), key=lambda found: found.time)
        for unit in early:
            unit.conditional = True
        for statement in waiting:
            self._pass(statement)

    # ---- code that has escaped ----

    def escape_globals(self, code: Frame | ModuleObject) -> Values:
        if isinstance(code, Frame):
            return self._escape_names([code.code])
        names = self.resolver.names_of(code.unit) if code.unit.began else ()  # or they escape as they are bound
        return self._escape_names(self.resolver.own_symbol(code.unit, name) for name in names)

    def _escape_names(self, starts: Iterable[Statement | Symbol]) -> Values:
        """The values of all the globals that this code names, directly or not. It is not evaluated, so they escape."""
        values: Values = set()
        pending = list(starts)
        while pending:
            if (node := pending.pop()) in self._escaped:
                continue
            self._escaped.add(node)
            if isinstance(node, Statement):
                pending += self._named_by(node)
                values |= self._reflected_by(node)
            elif isinstance(node, Namespace):
                values.add(self.module(node.unit))
            else:
                values |= self.ever.get(node, set())
                for binder in node.binders:
                    if isinstance(binder, Binding) and isinstance(target := self.resolver.target(binder), Symbol):
                        pending.append(target)
                    elif isinstance(binder, Statement) and not binder.part.active:
                        pending.append(binder)
        return values

    def _named_by(self, code: Statement) -> list[Symbol]:
        for found in code.detail.imports:
            if not found.flags & WEAK:
                self._import_late(code, found)
        uses = [use for use in self.resolver.uses(code) if not use.ref.flags & (WEAK | LAZY)]
        assigned = [use for use in uses if use.ref.flags & (STORE | DELETE) and not use.rest]
        self._rebindable.update(use.symbol for use in assigned if use.ref.flags & LATE or use.links > 1)
        for use in uses:
            if use.ref.flags & (STORE | DELETE) and use.rest and (dotted := self.resolver.outside_name(use)):
                self.patched.setdefault(dotted, set())
        return [use.symbol for use in uses]


def is_closing_main(statement: Statement) -> bool:
    """A `__main__` block that ends its module is kept anyway, and no later statement depends on what it does."""
    return statement.part.kind == "main" and statement is statement.unit.statements[-1]


def _is_nested(value: AbstractObject) -> bool:
    """Whether it holds changeable objects, which a frame that is made from it would hold too."""
    return any(item.is_data for item in value.field(ITEMS))


def _binds_last(statement: ast.stmt) -> bool:
    """Whether the last thing that a statement does is to bind its names, so that their earlier values are gone."""
    match statement:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return True
        case ast.Assign([ast.Name()], value) | ast.AnnAssign(ast.Name(), value=ast.expr() as value):
            return not any(isinstance(node, ast.NamedExpr) for node in ast.walk(value))
    return False
