"""Where code treats a module's names as data: `getattr` on the module, `globals()`, `import_module` and the like."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from jodpy.analyze.codebase import Codebase, whole_words
from jodpy.analyze.syntax import Syntax, text_of
from jodpy.effects import libraries
from jodpy.link.computed_imports import guess_modules
from jodpy.program.graph import Namespace, Statement, Symbol, Unit, Use
from jodpy.source.guards import last_name

_OWN_NAMES = ("globals", "eval", "exec")
_MODULE_NAMES = ("vars", "locals", "dir")  # when they are called outside a function
_IMPORTERS = ("importlib.import_module", "builtins.__import__", "pytest.importorskip")
_BY_MODULE_NAME = (*_IMPORTERS, "sys.modules")
_IMPORTER_NAMES = [each.rpartition(".")[2] for each in _BY_MODULE_NAME]
_FILE_LOADERS = ("runpy.run_path", "runpy.run_module", "importlib.util.module_from_spec")
_BY_ATTRIBUTE = {"getattr", "hasattr", "setattr", "delattr", "object"}
_READS_NO_NAME = {"reload", "testmod", "DocTestSuite", "getfile", "getsourcefile", "files", "print", "repr"}
_ONLY_READS = {"getattr", "hasattr", "getmembers", "dir", "eval", "format", "format_map"}
_ANYTHING = ".*"


class Lookup(NamedTuple):
    use: Use
    module: Unit
    key: ast.AST | None  # the expression that picks a name, if there is one
    names: str  # a regular expression for those that it may pick
    may_write: bool

    @property
    def is_sweep(self) -> bool:
        return self.names == _ANYTHING

    def may_mean(self, name: str) -> bool:
        return bool(re.fullmatch(self.names, name))


def lookups_in(code: Codebase, statement: Statement) -> Iterator[Lookup]:
    for use in code.uses(statement):
        if isinstance(use.symbol, Namespace):
            if use.rest[:1] in ([], ["__dict__"]):
                yield from _lookup(code, use, use.symbol.unit, code.syntax(statement).node_of(use))
        elif use.ref.chain[0] in (*_OWN_NAMES, *_MODULE_NAMES) and _reads_own_names(use):
            yield from _lookup(code, use, code.host(statement.unit), _headed_by(code.syntax(statement), use))
        elif use.ref.after and code.resolver.outside_name(use).startswith(_BY_MODULE_NAME):
            for module in _imported(code, use) or ():
                yield from _lookup(code, use, module, _headed_by(code.syntax(statement), use))


def lookups_into(code: Codebase, module: Unit) -> Iterator[Lookup]:
    """As `lookups_in` for all the code, but the text rules most statements out."""
    last = module.name.rpartition(".")[2]
    for unit in dict.fromkeys([module, *code.units(last, *_IMPORTER_NAMES)]):
        imports = [each for statement in unit.statements for each in statement.part.imports]
        aliases = [each.alias for each in imports if last == (each.name or each.module.rpartition(".")[2])]
        calls = whole_words(*_IMPORTER_NAMES, *(_OWN_NAMES + _MODULE_NAMES if unit is module else ()))
        hint = re.compile(rf"{whole_words(last, *aliases).pattern}(?!\.(?!__dict__))|{calls.pattern}[(\[.,]")
        for statement in unit.statements if hint.search(unit.text) else ():
            if statement.part.kind != "import" and hint.search(statement.code):
                yield from (each for each in lookups_in(code, statement) if each.module is module)


def loads_any_module(code: Codebase, statement: Statement) -> bool:
    """Whether it imports by a wholly computed name or runs a file, as a loader of plug-ins does."""
    calls = ((use, code.resolver.outside_name(use)) for use in code.uses(statement) if use.ref.after)
    return any(
        dotted in _FILE_LOADERS or (dotted in _IMPORTERS and _imported(code, use) is None) for use, dotted in calls
    )


def module_finders(code: Codebase, unit: Unit) -> list[Statement]:
    """The statements that get at the names of some loaded module, with no telling which."""
    calling = code.mentioning(unit, "getmodule", "modules", "exec", "__main__")
    return [
        *code.mentioning(unit, "__globals__", "f_globals"),
        *(each for each in calling if _finds_module(code, each)),
    ]


def _finds_module(code: Codebase, statement: Statement) -> bool:
    calls = ((use, code.resolver.outside_name(use)) for use in code.uses(statement))
    return any(
        dotted.startswith(("inspect.getmodule", "__main__"))
        or (dotted == "builtins.exec" and _reads_own_names(use))
        or (dotted.startswith("sys.modules") and _imported(code, use) is None)
        for use, dotted in calls
    )


def module_loaders(code: Codebase) -> list[Statement]:
    """All the statements of which `loads_any_module` is true."""
    names = (each.rpartition(".")[2] for each in (*_IMPORTERS, *_FILE_LOADERS))
    return [each for each in code.mentions(*names) if loads_any_module(code, each)]


def named_in_strings(code: Codebase, statement: Statement) -> list[Symbol]:
    """The globals that a library reads by their names in a string: a pandas or DuckDB query, or `timeit`'s set-up."""
    names = libraries.globals_named_in(statement.code, statement.unit.text)
    names = [name for name in names if not any(name in scope.names for scope in statement.detail.scopes)]
    names += re.findall(r"\w+", " ".join(re.findall(r"""["']from __main__ import ([\w, ]+)""", statement.code)))
    symbols = (code.resolver.symbol(statement.unit, name) for name in dict.fromkeys(names))
    return [each for each in symbols if code.sources(each)]


def possible_members(code: Codebase, use: Use) -> list[Symbol]:
    """What `engine.load` may be, where `engine` is a stored module only at times, as after `except ImportError`."""
    if not use.rest or isinstance(use.symbol, Namespace):
        return []
    targets = (target for name in code.chain(use.symbol) for target in code.targets(name))
    return [member for each in targets if isinstance(each, Unit) for member in _member_at(code, each, use.rest)]


def _member_at(code: Codebase, module: Unit, attributes: list[str]) -> list[Symbol]:
    member = code.resolver.member(module, attributes[0])
    if isinstance(member, Symbol):
        return [member]
    return _member_at(code, member, attributes[1:]) if attributes[1:] else []


def _headed_by(syntax: Syntax, use: Use) -> ast.AST | None:
    """The call or subscript that an occurrence starts."""
    node = syntax.node_of(use)
    around = syntax.ancestors(node) if node else ()
    return next((each for each in around if not isinstance(each, ast.Attribute)), None)


def _reads_own_names(use: Use) -> bool:
    if use.symbol.is_defined or not (use.ref.after or use.symbol.name in _OWN_NAMES):
        return False
    given = len(use.arguments())
    return given < 2 if use.symbol.name in _OWN_NAMES else not given and not use.ref.scope


def _imported(code: Codebase, use: Use) -> list[Unit] | None:
    """The stored modules that `import_module(...)` or `sys.modules[...]` may give; None if there is no telling."""
    syntax, unit = code.syntax(use.statement), code.host(use.statement.unit)
    call, arguments = _headed_by(syntax, use), use.arguments()
    if not arguments or (call and isinstance(syntax.parents.get(call), ast.Expr)):
        return []
    if isinstance(arguments[0], ast.Name) and arguments[0].id == "__name__":
        return [unit]
    guess = guess_modules(code.loader, unit, arguments)
    if not guess.has_clue or last_name(arguments[0]) == "__module__":
        return None
    found = (code.loader.find(unit, name) or [] for name in guess.stored)
    gives_the_top = use.ref.chain[-1] == "__import__"
    return [code.unit(each.module) for units in found for each in units[0 if gives_the_top else -1 :] if each.module]


def _lookup(code: Codebase, use: Use, module: Unit, node: ast.AST | None) -> Iterator[Lookup]:
    """How the module or its namespace, which `node` gives, is used."""
    syntax = code.syntax(use.statement)
    call, called = syntax.call_around(node), syntax.called_with(node)
    parent = syntax.parents.get(node) if node else None
    if called in _READS_NO_NAME:
        return
    only_reads = called in _ONLY_READS or use.ref.chain[0] in _ONLY_READS
    if call and called in _BY_ATTRIBUTE and len(call.args) > 1:
        yield Lookup(use, module, call.args[1], _pattern(call.args[1]), not only_reads)
        return
    item = syntax.parents.get(parent) if parent and called == "vars" else parent
    if isinstance(item, ast.Subscript) and (called or item.value is node):  # globals()[key] or vars(module)[key]
        yield Lookup(use, module, item.slice, _pattern(item.slice), not isinstance(item.ctx, ast.Load))
    elif isinstance(parent, ast.Attribute) and parent.attr != "__dict__" and _gives_named_module(code, use):
        yield Lookup(use, module, None, parent.attr, not isinstance(parent.ctx, ast.Load))
    else:
        is_unpacked = isinstance(parent, ast.keyword) and parent.arg is None
        yield Lookup(use, module, None, _ANYTHING, not (only_reads or is_unpacked))


def _gives_named_module(code: Codebase, use: Use) -> bool:
    return code.resolver.outside_name(use).startswith(("importlib.import_module", "sys.modules"))


def _pattern(node: ast.AST | None) -> str:
    """A regular expression for the strings that an expression may give."""
    match node:
        case ast.Constant(value=str(text)):
            return re.escape(text)
        case ast.JoinedStr(values=pieces):
            return "".join(map(_pattern, pieces))
        case ast.BinOp(left=left, op=ast.Add(), right=right):
            return _pattern(left) + _pattern(right)
        case ast.BinOp(left=form, op=ast.Mod()) | ast.Call(func=ast.Attribute(value=form, attr="format")):
            return re.escape(re.split(r"[%{]", text_of(form) or "")[0]) + _ANYTHING
    return _ANYTHING
