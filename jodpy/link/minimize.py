"""Makes a script small without changing what it does."""

import ast
import warnings

from jodpy.link import libraries

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def minimize(code: str) -> str:
    import python_minifier

    from jodpy.source.text import deep_recursion

    with warnings.catch_warnings(action="ignore"), deep_recursion():
        nodes = list(ast.walk(ast.parse(code)))
        small: str = python_minifier.minify(
            code,
            remove_annotations=False,
            remove_literal_statements=not _may_read_docstrings(code, nodes),
            hoist_literals=False,  # it would add globals
            rename_globals=False,
            convert_posargs_to_args=False,  # it changes which keywords a call may pass
            remove_builtin_exception_brackets=False,
            # A nested definition's name shows in `__name__`, and a parameter's in signatures and keyword calls.
            preserve_locals=sorted({name for node in nodes for name in _visible_names(node)}),
        )
    return small + "\n"


def _visible_names(node: ast.AST) -> list[str]:
    if isinstance(node, ast.arg):
        return [node.arg]
    named = isinstance(node, _DEFINITIONS) or type(node).__name__ in ("TypeVar", "ParamSpec", "TypeVarTuple")
    return [getattr(node, "name")] if named else []  # noqa: B009 (the last three are not in 3.11)


def _may_read_docstrings(code: str, nodes: list[ast.AST]) -> bool:
    """Outside libraries make help, parsers and schemas out of docstrings."""
    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    modules += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)]
    readers = any(not libraries.is_standard(each) or each in ("doctest", "cmd", "pydoc") for each in modules)
    return readers or "__doc__" in code or "getdoc" in code
