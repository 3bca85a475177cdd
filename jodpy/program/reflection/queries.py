"""Which of its caller's globals a library may look up as it evaluates a string."""

import ast
import re
from collections.abc import Sequence
from functools import lru_cache

from jodpy.program import stdlib
from jodpy.program.graph import Statement, Symbol, Unit
from jodpy.program.patterns import ANY, NONE, Pattern
from jodpy.program.reflective import MAKES_FRAMES, QUERIES_FRAMES
from jodpy.program.resolve import Resolver
from jodpy.source.strings import QUERY_VARIABLE, TABLE, UNKNOWN, templates

_IDENTIFIER = re.compile(r"[^\W\d]\w*")


def is_written_out(code: ast.AST | None) -> bool:
    return not any(UNKNOWN in text for text in templates(code))


def identifiers(texts: Sequence[str]) -> Pattern:
    return Pattern.of(name for text in texts for name in _IDENTIFIER.findall(text))


def may_evaluate(resolver: Resolver, method: str) -> bool:
    """Whether a method of this name may be that of a library which reads its caller's names."""
    return method in ("query", "eval", "from_formula", "sql") or queries_frames(resolver)


def queries_frames(resolver: Resolver) -> bool:
    return any(map(resolver.is_imported, QUERIES_FRAMES))


def may_run_sql(resolver: Resolver, statement: Statement) -> bool:
    """With DuckDB, or on a connection that the caller gives it, with a query that may name a frame of its module."""
    if queries_frames(resolver):
        return True
    has_query = any(clue.kind == "method" for clue in statement.detail.clues)
    if not (has_query and any(map(resolver.is_imported, MAKES_FRAMES))):
        return False
    return computes_a_query(statement) or frames_in_sql(resolver, statement.unit, statement) != NONE


def computes_a_query(statement: Statement) -> bool:
    """Whether it calls a method such as `execute` with a text that is not written out."""
    paths = (statement.syntax.path_to(clue.start, clue.end) for clue in statement.detail.clues if clue.kind == "method")
    queries = (query for path in paths for call in path[:1] for query in getattr(call, "args", [])[:1])
    return not all(map(is_written_out, queries))


def tables_in(statement: Statement) -> set[str]:
    """The names that follow FROM or JOIN in its strings."""
    texts = [text for _, text in statement.syntax.strings()] if TABLE.search(statement.code) else []
    return {name for text in texts for name in TABLE.findall(text)}


def frames_in_sql(resolver: Resolver, caller: Unit, statement: Statement) -> Pattern:
    """The frames that are named in those of its strings that may be SQL. DuckDB may get them by any route."""
    strings = statement.syntax.strings() if frames_of(resolver, caller) else ()
    written = identifiers([text.lower() for _, text in strings if text.split()[1:]])
    return Pattern.of(name for name in frames_of(resolver, caller) if name.lower() in written.globs)


def names_in_query(resolver: Resolver, caller: Unit, method: str, arguments: Sequence[ast.AST | None]) -> Pattern:
    """pandas takes `@name` from the caller, statsmodels a formula's names, and DuckDB a query's tables.

    A query that is not written out may come from anywhere. Loose words see all others, so only their strings count.
    """
    is_complete, is_pandas = all(map(is_written_out, arguments)), method in ("query", "eval")
    if is_pandas and not is_complete and not caller.is_loose:
        return ANY
    texts = [text for query in arguments for text in templates(query)] if is_complete else _strings_in(caller)
    names = list(identifiers(texts).globs) if method == "from_formula" else []
    if is_pandas:
        names += (name for text in texts for name in QUERY_VARIABLE.findall(text))
    if method == "sql" or (method not in ("eval", "from_formula") and queries_frames(resolver)):
        written = {name.lower() for name in identifiers(texts).globs}  # SQL ignores case
        is_open = not is_complete and queries_frames(resolver)  # Spark's `sql` reads no globals
        names += (name for name in frames_of(resolver, caller) if name.lower() in written or is_open)
    return Pattern.of(name for name in names if resolver.symbol(caller, name).is_defined or caller.is_loose)


@lru_cache(maxsize=16)
def frames_of(resolver: Resolver, unit: Unit) -> list[str]:
    names = [*resolver.names_of(unit), *unit.links]
    return [name for name in names if may_be_a_frame(resolver, resolver.symbol(unit, name))]


@lru_cache(maxsize=16)  # a module's statements are mostly read in a row
def _strings_in(unit: Unit) -> list[str]:
    nodes = (node for statement in unit.statements for node in ast.walk(statement.syntax.root))
    return [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]


def may_be_a_frame(resolver: Resolver, symbol: Symbol) -> bool:
    """Whether it is a noun that is made by more than literals and the standard library."""
    origin = resolver.origin(symbol)
    if not isinstance(origin, Symbol):
        return False
    makers = [maker for maker in origin.binders if isinstance(maker, Statement) and maker.part.active]
    inputs = (
        resolver.outside_name(use)
        for maker in makers
        if maker.part.kind not in ("function", "class")
        for use in resolver.uses(maker)
        if use.reads and not use.symbol.constant
    )
    return bool(origin.late_binders) or any(not stdlib.is_standard(dotted) for dotted in inputs)
