"""Makes a script small without changing what it does."""

import ast
import re
import warnings

from jodpy.link.verify import global_names
from jodpy.program.stdlib import is_standard
from jodpy.source.text import deep_recursion

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def minimize(code: str) -> str:
    with warnings.catch_warnings(action="ignore"), deep_recursion():
        nodes = list(ast.walk(ast.parse(code)))
        small = _minify(code, nodes, rename_locals=True)
        # Renaming is the one step in which the minifier can mistake a scope.
        return small if _has_same_globals(code, small) else _minify(code, nodes, rename_locals=False)


def _minify(code: str, nodes: list[ast.AST], rename_locals: bool) -> str:
    import python_minifier

    small: str = python_minifier.minify(
        code,
        remove_annotations=False,
        remove_literal_statements=not _may_read_docstrings(code, nodes),
        hoist_literals=False,  # it would add globals
        rename_globals=False,
        rename_locals=rename_locals,
        preserve_locals=sorted({name for node in nodes for name in _visible_names(node)}),
        convert_posargs_to_args=False,  # it changes which keywords a call may pass
        remove_builtin_exception_brackets=False,
        remove_dead_branches=False,
    )
    return small + "\n"


def _has_same_globals(code: str, small: str) -> bool:
    try:
        return global_names(code) == global_names(small)
    except SyntaxError:
        return False


def _visible_names(node: ast.AST) -> list[str]:
    """The locals that code can see by name, and those that the minifier puts in the wrong scope."""
    if isinstance(node, ast.arg):
        return [node.arg]
    if isinstance(node, ast.Constant) and isinstance(node.value, str):  # as in `query("n > @limit")`, or in SQL
        return re.findall(r"[^\W\d]\w*", node.value)
    if isinstance(node, ast.NamedExpr):
        return [node.target.id]
    named = isinstance(node, _DEFINITIONS) or type(node).__name__ in ("TypeVar", "ParamSpec", "TypeVarTuple")
    return [vars(node)["name"]] if named else []


def _may_read_docstrings(code: str, nodes: list[ast.AST]) -> bool:
    """Outside libraries make help, parsers and schemas out of docstrings."""
    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    modules += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)]
    readers = any(not is_standard(module) or module in ("doctest", "cmd", "pydoc") for module in modules)
    return readers or any(text in code for text in ("__doc__", "getdoc", "help("))
