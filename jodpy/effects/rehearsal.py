"""Rehearses the imports: walks each top-level statement with sets of possible objects for values.

No stored code runs. Every branch is taken and stored calls are followed, so what comes out is
all that a statement *may* change. Of a statement that cannot be followed, the worst is assumed.
"""

import ast
import sys
import warnings
from collections.abc import Iterator

from jodpy.effects import libraries
from jodpy.effects.evaluate import Evaluator
from jodpy.effects.heap import LOST_TRACK, CannotFollow, Heap, Run
from jodpy.effects.objects import Objects
from jodpy.effects.things import (
    ANY,
    CONSTANT,
    Call,
    Class,
    Effects,
    Frame,
    Function,
    Generator,
    Lost,
    StoredModule,
    Values,
    definitions,
    reachable,
)
from jodpy.link.computed_imports import guess_modules, named_import
from jodpy.program.graph import Binding, Outside, Statement, Symbol, Unit, Use
from jodpy.program.resolve import Resolver
from jodpy.source.model import DELETE, LATE, LAZY, STORE, WEAK, Import

_MAX_CALL_DEPTH = 60


class Rehearsal:
    def __init__(self, resolver: Resolver) -> None:
        self.resolver, self.loader = resolver, resolver.loader
        self.heap = Heap()
        self.objects = Objects(self.heap, self)
        self.evaluator = Evaluator(self.heap, self.objects, self)
        self.effects: dict[Statement, Effects] = {}
        self._entered: set[Unit] = set()
        self._next = 0
        self._too_hard: set[Statement] = set()  # definitions that it is no use trying to follow again

    # ---- statements ----

    def catch_up(self) -> None:
        """Rehearse the statements that were loaded since the last call."""
        statements = self.loader.statements
        while self._next < len(statements):
            statement = statements[self._next]
            self._next += 1
            self._entered.add(statement.unit)
            if statement.part.active and not self.is_finale(statement):
                self._rehearse(statement)

    @staticmethod
    def is_finale(statement: Statement) -> bool:
        """A main block that ends the script is kept anyway, and nothing after it depends on what it does."""
        return statement.part.kind == "main" and statement is statement.unit.statements[-1]

    def _rehearse(self, statement: Statement, out_of_turn: bool = False) -> None:
        if statement in self.effects:
            return
        heap = self.heap
        outer = getattr(heap, "run", None)
        heap.run = Run(statement, out_of_turn)
        self.effects[statement] = heap.run.effects
        try:
            self.evaluator.top_level(_parse(statement), Frame(None, statement, None, is_top=True))
        except (CannotFollow, RecursionError):
            self._assume_the_worst(statement)
        if outer:
            heap.run = outer

    def _assume_the_worst(self, start: Statement) -> None:
        """Take it that the statement does all that any code which it names, directly or not, could do."""
        heap, effects = self.heap, self.effects[start]
        self._too_hard.update(heap.run.stack[:1])
        heap.run.stack.clear()
        heap.run.steps = -sys.maxsize
        heap.event(LOST_TRACK)
        lost: Values = {Lost(effects)}
        values: Values = set()
        for statement in self._named_by(start):
            effects.ran.add(statement)
            for found in statement.detail.imports:
                if not found.flags & WEAK:
                    self.run_import(statement, found)
            for use in self.resolver.uses(statement):
                values |= self._assume_of_use(use, statement is start and not use.ref.flags & LATE, lost)
        for name in start.part.binds:
            self.bind(start.unit, name, lost, replace=False)
        for thing in reachable(values, set()):
            if thing.maker and not isinstance(thing, Function | Class | Lost | StoredModule):
                effects.touched.add(thing)
                effects.changed.add(thing)
                heap.add(thing.items, lost)

    def _assume_of_use(self, use: Use, is_direct: bool, lost: Values) -> Values:
        """Note the worst that one name can do, and return what it may stand for."""
        origin, writes = self.resolver.origin(use.symbol), use.ref.flags & (STORE | DELETE)
        if writes and not use.rest and use.ref.flags & LATE:
            self.rebind(use.symbol.unit, use.symbol.name, lost)
        if dotted := self.resolver.outside_name(use):
            role = libraries.CONFIG if writes and use.rest else libraries.role(dotted)
            if role in libraries.SET_UP and dotted != "warnings.warn":
                self.heap.event(role)
        if not isinstance(origin, Symbol):
            return set()
        values = (
            self._values(origin, True, set()) if not _is_plain_function(origin) else self.heap.ever.get(origin, set())
        )
        if is_direct or (writes and use.rest):
            named = [each for value in values for each in (value.ancestors() if isinstance(value, Class) else [value])]
            called = use.ref.after or use.statement.unit.text[use.ref.spans[-2] - 1] == "@"
            changeable = Class if called and not use.rest else Function | Class
            self.heap.run.effects.touched.update(each for each in named if isinstance(each, changeable))
        return values

    def _named_by(self, start: Statement) -> list[Statement]:
        found, seen = [start], {start}
        for statement in found:
            origins = [
                self.resolver.origin(use.symbol) for use in self.resolver.uses(statement) if not use.ref.flags & LAZY
            ]
            binders = [each for origin in origins if isinstance(origin, Symbol) for each in origin.binders]
            found += [each for each in dict.fromkeys(binders) if isinstance(each, Statement) and each not in seen]
            seen.update(found[len(seen) :])
        return found

    def run_import(self, statement: Statement, found: Import) -> None:
        """A function that imports is called at load time, so its modules may load now and not at their turn."""
        units = self.loader.load_late(statement, found)
        self.heap.run.effects.imports.update(dict.fromkeys(units))
        early, pending = [], list(units)
        while pending:
            unit = pending.pop()
            if unit not in self._entered and not self._has_begun(unit):
                self._entered.add(unit)
                unit.conditional = True
                early += unit.statements
                pending += unit.imported
        for each in sorted(early, key=lambda each: each.time):
            if each.part.active:
                self._rehearse(each)

    def import_by_name(self, statement: Statement, node: ast.Call) -> Values:
        """Rehearse a call of `import_module`. Returns the module, if its name is written out."""
        heap, run = self.heap, self.heap.run
        run.effects.imports_by_name = True
        guess = guess_modules(self.loader, statement.unit, [*node.args, *(each.value for each in node.keywords)])
        if guess.exact and not guess.stored:
            heap.event(libraries.UNKNOWN)
            return {heap.library(guess.exact)}
        if guess.exact:
            self.run_import(statement, named_import(guess.exact))
            return {heap.module(statement.loads[named_import(guess.exact)][-1])}
        # With no clue in the call itself, go by whether the code around it names a module that has yet to run.
        texts = [each.unit.text for each in (run.statement, *run.stack)]
        waiting = set(guess.stored) - {unit.name for unit in self.loader.loaded if self._has_begun(unit)}
        named = any(
            f"{name.rpartition('.')[2]}{quote}" in text for name in waiting for quote in "'\"" for text in texts
        )
        if waiting and (guess.has_clue or named or libraries.INPUT in run.effects.roles):
            heap.event(libraries.CONFIG)
        return set()

    def _has_begun(self, unit: Unit) -> bool:
        current = self.loader.statements[self._next - 1]
        return 0 < unit.began < current.time

    # ---- globals ----

    def read(self, unit: Unit, name: str) -> Values:
        symbol = self.resolver.symbol(unit, name)
        if name in unit.children and (module := self.resolver.module_of(symbol)):
            return {self.heap.module(module)}
        values = self._values(symbol, self.heap.run.out_of_turn, set())
        if name in libraries.BUILTINS and not any(name in each.part.sure for each in symbol.binders):
            return values | {self.heap.library(f"builtins.{name}")}
        return values or {self.heap.library(f"builtins.{name}" if name in libraries.BUILTINS else f"?.{name}")}

    def _values(self, symbol: Symbol, ever: bool, seen: set[Symbol]) -> Values:
        seen.add(symbol)
        self._run_passive(symbol)
        values = set((self.heap.ever if ever else self.heap.now).get(symbol, ()))
        if symbol.name in libraries.MODULE_HOOKS and symbol.name != "__all__":
            values.add(CONSTANT)
        for binder in symbol.binders:
            if isinstance(binder, Binding):
                values |= self.imported(binder, seen)
        return values

    def _run_passive(self, symbol: Symbol) -> None:
        """Plain definitions are parsed only once something reads them."""
        for binder in symbol.binders:
            if isinstance(binder, Statement) and not binder.part.active:
                self._rehearse(binder, out_of_turn=True)

    def imported(self, binding: Binding, seen: set[Symbol]) -> Values:
        target = self.resolver.target(binding)
        if isinstance(target, Outside):
            guessed = self.resolver.is_guessed(binding)
            defined = binding.symbol.name in libraries.BUILTINS or binding.symbol.name in binding.symbol.unit.sites
            return set() if guessed and defined else {self.heap.library(target.dotted)}
        if isinstance(target, Unit):
            return {self.heap.module(target)}
        return self._values(target, True, seen) if isinstance(target, Symbol) and target not in seen else set()

    def module_attribute(self, unit: Unit, name: str) -> Values:
        values: Values = set()
        for each in self.resolver.names_of(unit) if name == ANY else [name]:
            self.heap.step()
            member = self.resolver.member(unit, each)
            values |= {self.heap.module(member)} if isinstance(member, Unit) else self._values(member, True, set())
        return values or {self.heap.member(self.heap.module(unit), name)}

    def bind(self, unit: Unit, name: str, values: Values, replace: bool) -> None:
        """Bind a global from its own module's top level."""
        symbol, heap = self.resolver.own_symbol(unit, name), self.heap
        if replace and not heap.run.out_of_turn:
            heap.now[symbol] = set()
        heap.add(heap.now.setdefault(symbol, set()), values)
        heap.add(heap.ever.setdefault(symbol, set()), values)

    def rebind(self, unit: Unit, name: str, values: Values) -> None:
        """Bind a global from a function, or from another module."""
        symbol, heap = self.resolver.symbol(unit, name), self.heap
        heap.run.effects.rebinds.add(symbol)
        heap.note_change(symbol)
        self.bind(symbol.unit, symbol.name, values, replace=False)

    def late_import(self, frame: Frame, node: ast.Import | ast.ImportFrom) -> Iterator[tuple[str, Values]]:
        """The names that an import inside a function or class binds, with their values."""
        statement, names = frame.statement, {alias.asname or alias.name.partition(".")[0] for alias in node.names}
        for found in (*statement.part.imports, *statement.detail.imports):
            if found.alias in names and not found.flags & WEAK and (found.scope or found.flags & LATE):
                if found.flags & LATE:
                    self.run_import(statement, found)
                yield found.alias, self.imported(self.resolver.binding(statement, found), set())

    # ---- calls ----

    def call_function(self, function: Function, call: Call) -> Values:
        heap, run = self.heap, self.heap.run
        # Calls that leave out different arguments are kept apart, as for a decorator that may be given options first.
        unset = _left_as_none(function, call)
        frame = heap.made((function, unset), lambda effects: Frame(effects, function.statement, function.closure))
        if frame.function is None:
            frame.function, frame.unset = function, set(unset)
        before = heap.version
        self._bind_arguments(function, frame, call)
        run.effects.ran.add(function.statement)
        if len(run.stack) > _MAX_CALL_DEPTH or (not run.stack and function.statement in self._too_hard):
            raise CannotFollow
        if frame.running or (frame.ran_in == run.passes and heap.version == before):
            run.repeats = True
        else:
            frame.running, frame.ran_in = True, run.passes
            run.stack.append(function.statement)
            self.evaluator.body(function.node, frame, call.discarded)
            run.stack.pop()
            frame.running = False
        if frame.answers and not definitions(call.everything()) - {function}:
            run.effects.answering.add(function.statement)
        if function.cached:
            heap.fill(function, frame.returns)
            return set(function.items)
        if isinstance(function.node, ast.AsyncFunctionDef) or frame.generator:
            lazy = heap.made((frame, Generator), Generator)
            return {lazy} | frame.returns  # a context manager's `yield` is read through the generator
        return set(frame.returns)

    def _bind_arguments(self, function: Function, frame: Frame, call: Call) -> None:
        heap, arguments = self.heap, function.node.args
        ordered = [each.arg for each in (*arguments.posonlyargs, *arguments.args)]
        given = dict(zip(ordered, call.positional, strict=False))
        names = ordered + [each.arg for each in arguments.kwonlyargs]
        for name in names:
            values = given.get(name, call.keywords.get(name))
            if values is None:
                values = call.spread | function.defaults.get(name, set())
            heap.add(frame.attrs.setdefault(name, set()), values)
        extras = (
            (arguments.vararg, call.positional[len(ordered) :]),
            (arguments.kwarg, [values for name, values in call.keywords.items() if name not in names]),
        )
        for parameter, rest in extras:
            if parameter:
                packed = heap.container((frame, parameter), call.spread.union(*rest, [CONSTANT]))
                heap.add(frame.attrs.setdefault(parameter.arg, set()), packed)
        if ordered:
            frame.receivers = frame.attrs[ordered[0]]


def _left_as_none(function: Function, call: Call) -> frozenset[str]:
    """The first parameter that a call leaves out, if its default is None."""
    arguments = function.node.args
    left = [*arguments.posonlyargs, *arguments.args][len(call.positional) :]
    if call.spread or not 0 < len(left) <= len(arguments.defaults) or left[0].arg in call.keywords:
        return frozenset()
    default = arguments.defaults[-len(left)]
    return frozenset([left[0].arg] if isinstance(default, ast.Constant) and default.value is None else ())


def _is_plain_function(symbol: Symbol) -> bool:
    return all(each.part.kind == "function" and not each.part.active for each in symbol.binders)


def _parse(statement: Statement) -> list[ast.stmt]:
    prefix = "if 0: pass\n" if statement.part.kind == "else" else ""
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(prefix + statement.code).body
