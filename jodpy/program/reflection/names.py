"""Reflection that reaches globals: `globals()`, `eval`, and libraries that read their caller's names."""

import ast
from collections.abc import Iterator
from functools import partial

from jodpy.program import reflective
from jodpy.program.graph import Use
from jodpy.program.patterns import ANY, NONE, Pattern
from jodpy.program.reflection import queries
from jodpy.program.reflection.access import Access
from jodpy.program.reflection.reader import Reader, Reflection
from jodpy.program.reflective import Kind
from jodpy.program.syntax import text_of
from jodpy.source.guards import arguments_of
from jodpy.source.model import LATE
from jodpy.source.strings import templates

_LOOKS_FURTHER = {"eval", "exec", "globals", "locals", "vars", "dir", "__import__", "import"}


def namespace(reader: Reader, use: Use, found: Reflection) -> Iterator[Reflection]:
    ref = use.ref
    if found.what != "builtins.globals":
        at_top_level = not ref.flags & LATE and not reader.statement.detail.scopes[ref.scope].is_class
        sees_scope = not use.arguments() if use.is_called else found.what == "builtins.locals"
        if not (at_top_level and sees_scope):
            return
    access = Access(ANY) if found.what == "builtins.dir" else reader.access.of_dict(reader.call(use)[1])
    if access.names != NONE:
        yield reader.in_unit(found, reader.own, access)


def evaluation(reader: Reader, use: Use, found: Reflection) -> Iterator[Reflection]:
    call, is_exec = reader.call(use)[0], found.what == "builtins.exec"
    code, *namespaces = call.args if call and call.args else [None]
    names = queries.identifiers(templates(code))
    if not queries.is_written_out(code) or any(map(names.matches, _LOOKS_FURTHER)):
        is_compiled = isinstance(code, ast.Call) and reader.outside_name(code.func) == "builtins.compile"
        if is_exec or is_compiled or names.matches("__import__"):
            yield found._replace(kind=Kind.IMPORT, modules=ANY, names=ANY)
        names = ANY
    if namespaces and not isinstance(namespaces[0], ast.Constant | ast.Starred):
        yield found  # whatever gives the namespace is reflection of its own
    else:
        binds_globals = is_exec and (not use.ref.flags & LATE or names.matches("global"))
        yield reader.in_unit(found, reader.own, Access(names, binds_globals))


def caller_names(reader: Reader, use: Use, found: Reflection, listed: str) -> Iterator[Reflection]:
    call = reader.call(use)[0]
    arguments = arguments_of(call) if call else []
    if listed in reflective.EVALUATES_TYPES:
        types = arguments if listed == "pydantic.TypeAdapter" else arguments[1:]  # the first is a name
        inner = [] if listed.startswith("typing.") else types  # the index has the references in typing's strings
        texts = filter(None, (text_of(node) for argument in inner for node in ast.walk(argument)))
        access = Access(queries.identifiers(list(texts)) if all(map(partial(_is_written_type, reader), types)) else ANY)
    elif listed in reflective.TAKES_ALL_GLOBALS or not call:
        access = Access(ANY, reflective.TAKES_ALL_GLOBALS.get(listed, False))
    elif listed in reflective.SEARCHES_GLOBALS:
        if listed == "unittest.main" and (call.args or {"module", None} & {keyword.arg for keyword in call.keywords}):
            yield found._replace(kind=Kind.IMPORT, modules=ANY, names=ANY)
        access = Access(NONE if call.args and not isinstance(call.args[0], ast.Constant) else ANY)
    else:
        code = [argument for argument in arguments[:1] if not reader.is_definition(argument)]
        is_whole = all(map(queries.is_written_out, code))
        access = Access(
            queries.identifiers([text for node in arguments for text in templates(node)]) if is_whole else ANY
        )
    if access.names != NONE:
        reads_main = listed.partition(".")[0] in ("unittest", "doctest", "timeit", "cProfile", "profile", "pdb")
        main = reader.resolver.loader.entry if reads_main else None
        for unit in dict.fromkeys([reader.own, main or reader.own]):
            yield reader.in_unit(found, unit, access)


def _is_written_type(reader: Reader, node: ast.AST) -> bool:
    """Whether an expression holds no variable, which might be the name of a type as a string."""
    if isinstance(node, ast.Name | ast.Attribute):
        return bool(reader.outside_name(node)) or reader.is_definition(node)
    return all(map(partial(_is_written_type, reader), ast.iter_child_nodes(node)))


def tables(reader: Reader, known: list[Reflection]) -> Iterator[Reflection]:
    """The frames that SQL names in any of its strings, if no `known` query has them."""
    frames = queries.frames_in_sql(reader.resolver, reader.own, reader.statement).globs
    names = Pattern.of(name for name in frames if not any(found.may_reach(reader.own, name) for found in known))
    if names != NONE:
        found = Reflection(Kind.CALLER_NAMES, reader.statement, (reader.statement.part.code,) * 2, "sql")
        yield reader.in_unit(found, reader.own, Access(names))


def variable(reader: Reader, found: Reflection, name: str) -> Iterator[Reflection]:
    """`@name` in a string. The query may be run by the string's module, or by one that imports from it."""
    resolver, own = reader.resolver, reader.own
    holders = (unit for unit in resolver.loader.loaded if name in unit.sites or name in unit.late_sites or unit.stars)
    importers = (unit for unit in holders if own in unit.imported)
    for unit in [own, *importers]:
        if resolver.symbol(unit, name).is_defined:
            yield reader.in_unit(found, unit, Access(Pattern((name,))))


def query(reader: Reader, found: Reflection) -> Iterator[Reflection]:
    """A call such as `frame.query(text)`, whose span `found` has."""
    if not queries.may_evaluate(reader.resolver, found.what):
        return
    call = next(iter(reader.statement.syntax.path_to(*found.span)), None)
    keywords = {keyword.arg: keyword.value for keyword in getattr(call, "keywords", ())}
    if "level" in keywords and found.what in ("query", "eval"):  # it then reads the names of a caller further up
        yield found._replace(kind=Kind.FRAME)
    named = [keywords[name] for name in ("expr", "query", "formula", None) if name in keywords]
    given = [*call.args[: 2 if found.what == "query" else 1], *named] if isinstance(call, ast.Call) else [None]
    if given and not (given[0] and reader.is_definition(given[0])):
        names = queries.names_in_query(reader.resolver, reader.own, found.what, given)
        if names != NONE:
            yield reader.in_unit(found, reader.own, Access(names))
