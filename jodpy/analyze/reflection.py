"""Where code treats a module's names as data: `getattr` on the module, `globals()`, `import_module` and the like."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from jodpy.analyze.codebase import Codebase, whole_words
from jodpy.analyze.effects import outside_name
from jodpy.analyze.syntax import Syntax, text_of
from jodpy.link.graph import Binding, Statement, Symbol, Unit, Use
from jodpy.source.guards import last_name

_OWN_NAMES = ("globals", "eval", "exec")
_MODULE_NAMES = ("vars", "locals", "dir")  # when they are called outside a function
_IMPORTERS = ("importlib.import_module", "builtins.__import__", "sys.modules", "pytest.importorskip")
_IMPORTER_NAMES = [each.rpartition(".")[2] for each in _IMPORTERS]
_BY_ATTRIBUTE = {"getattr", "hasattr", "setattr", "delattr", "object"}
_READS_NO_NAME = {"reload", "testmod", "DocTestSuite", "getfile", "getsourcefile", "files", "print", "repr"}


class Lookup(NamedTuple):
    use: Use
    module: Unit
    key: ast.AST | None  # the string literal that picks a name; None if any name may be meant
    is_guess: bool = False  # the module's name is computed, and could be any


def lookups_in(code: Codebase, statement: Statement) -> Iterator[Lookup]:
    for use in code.uses(statement):
        if module := code.module_behind(use):
            yield from _lookup(code, use, module, code.syntax(statement).node_of(use))
        elif use.ref.chain[0] in (*_OWN_NAMES, *_MODULE_NAMES) and _reads_own_names(code, use):
            yield from _lookup(code, use, code.host(statement.unit), _headed_by(code.syntax(statement), use))
        elif use.ref.after and outside_name(code, use).startswith(_IMPORTERS):
            call = _headed_by(code.syntax(statement), use)
            modules = _imported(code, use, call)
            for module in code.units() if modules is None else modules:
                yield from (each._replace(is_guess=modules is None) for each in _lookup(code, use, module, call))


def lookups_into(code: Codebase, module: Unit) -> Iterator[Lookup]:
    """As `lookups_in` for all the code, but the text rules most statements out."""
    last = module.name.rpartition(".")[2]
    for unit in dict.fromkeys([module, *code.units(last, *_IMPORTER_NAMES)]):
        imports = [each for statement in unit.statements for each in statement.part.imports]
        aliases = [each.alias for each in imports if last == (each.name or each.module.rpartition(".")[2])]
        calls = whole_words(*_IMPORTER_NAMES, *(_OWN_NAMES + _MODULE_NAMES if unit is module else ()))
        hint = re.compile(rf"{whole_words(last, *aliases).pattern}(?!\.(?!__dict__))|{calls.pattern}[(\[.]")
        for statement in unit.statements if hint.search(unit.text) else ():
            if statement.part.kind != "import" and hint.search(statement.code):
                yield from (each for each in lookups_in(code, statement) if each.module is module)


def possible_members(code: Codebase, use: Use) -> list[Symbol]:
    """What `engine.load` may be, where `engine` is a stored module only at times, as after `except ImportError`."""
    resolver, found = code.resolver, list[Symbol]()
    names = [use.symbol] if use.rest and not code.module_behind(use) else []
    for name in names:
        for target in (resolver.target(each) for each in name.binders if isinstance(each, Binding)):
            module = resolver.module_of(target) if isinstance(target, Symbol) else target
            names += [target] if isinstance(target, Symbol) and not module and target not in names else []
            found += _member_at(code, module, use.rest) if isinstance(module, Unit) else []
    return found


def _member_at(code: Codebase, module: Unit, attributes: list[str]) -> list[Symbol]:
    member = code.resolver.member(module, attributes[0])
    if isinstance(member, Symbol):
        return [member]
    return _member_at(code, member, attributes[1:]) if attributes[1:] else []


def names_in_scope_strings(text: str) -> list[str]:
    """The globals that a string may read: pandas' `@name`, and the imports in `timeit`'s set-up."""
    imported = " ".join(re.findall(r"\bimport (.*)", text))
    return re.findall(r"(?<![\w.])@(\w+)", text) + re.findall(r"\w+", imported)


def _headed_by(syntax: Syntax, use: Use) -> ast.AST | None:
    """The call or subscript that an occurrence starts."""
    node = syntax.node_of(use)
    return (
        next((each for each in syntax.ancestors(node) if not isinstance(each, ast.Attribute)), None) if node else None
    )


def _reads_own_names(code: Codebase, use: Use) -> bool:
    if use.symbol.is_defined or not use.ref.after:
        return False
    given = len(getattr(_headed_by(code.syntax(use.statement), use), "args", ()))
    return given < 2 if use.symbol.name in _OWN_NAMES else not given and not use.ref.scope


def _imported(code: Codebase, use: Use, call: ast.AST | None) -> list[Unit] | None:
    """The stored modules that `import_module(...)` or `sys.modules[...]` may give; None if there is no telling."""
    argument = call.slice if isinstance(call, ast.Subscript) else next(iter(getattr(call, "args", ())), None)
    if call is None or argument is None or isinstance(code.syntax(use.statement).parents.get(call), ast.Expr):
        return []
    if isinstance(argument, ast.Name) and argument.id == "__name__":
        return [code.host(use.statement.unit)]
    if (literal := text_of(argument)) is not None:
        return [code.unit(each) for each in code.modules() if f".{each.name}".endswith(f".{literal.lstrip('.')}")]
    if outside_name(code, use).startswith("sys.") or last_name(argument) == "__module__":
        return []
    first = argument.values[0] if isinstance(argument, ast.JoinedStr) else getattr(argument, "left", None)
    start = re.split(r"[%{]", text_of(first) or "")[0].lstrip(".")
    if not start and re.search("__name__|__package__", ast.unparse(call)):  # a neighbour in its own package
        start = use.statement.unit.name.partition(".")[0]
    return [each for each in code.units() if f".{start}" in f".{each.name}"] if start else None


def _lookup(code: Codebase, use: Use, module: Unit, node: ast.AST | None) -> Iterator[Lookup]:
    """How the module or its namespace, which `node` gives, is used."""
    syntax = code.syntax(use.statement)
    call, parent = syntax.call_around(node), syntax.parents.get(node) if node else None
    if (code.module_behind(use) and use.rest[:1] not in ([], ["__dict__"])) or (
        call and last_name(call.func) in _READS_NO_NAME
    ):
        return
    if call and last_name(call.func) in _BY_ATTRIBUTE and len(call.args) > 1:
        key: ast.AST | None = call.args[1]
    else:  # globals()["name"], vars(module)["name"] or module.__dict__["name"]
        above = syntax.parents.get(parent) if parent and not isinstance(parent, ast.Subscript) else parent
        key = above.slice if isinstance(above, ast.Subscript) else None
    yield Lookup(use, module, key if text_of(key) is not None else None)
