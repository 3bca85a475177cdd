"""Runs a linked script so that tracebacks, debuggers and logs name the stored module and line."""

import __future__

import ast
import gc
import linecache
import sys
import types
import warnings
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import count, groupby
from typing import Any

from jodpy.link.script import Script
from jodpy.program.graph import Unit

_GENERATED = "<jod script>"
_serial = count(1)


def compiled(script: Script, prepare: Callable[[ast.Module, str], None] | None = None) -> list[types.CodeType]:
    """The script as code objects, one for each run of statements from the same module.

    `prepare` may change each tree, given with its file's name, before it is compiled.
    """
    lazy = "from __future__ import annotations" in (chunk.text for chunk in script.chunks)
    flags = __future__.annotations.compiler_flag if lazy else 0
    _remember(_GENERATED, script.code)
    codes: list[types.CodeType] = []
    with warnings.catch_warnings(action="ignore"):
        for file, pairs in groupby(_relocated(script, ast.parse(script.code).body), key=lambda pair: pair[0]):
            tree = ast.Module(_without_docstring([node for _, node in pairs], len(codes)), [])
            if prepare:
                prepare(tree, file)
            codes.append(compile(tree, file, "exec", flags, dont_inherit=True))
    return codes


def load(script: Script) -> dict[str, Any]:
    """Run the script as a module of its own, and return its globals."""
    module = types.ModuleType(f"jod_words_{next(_serial)}")
    sys.modules[module.__name__] = module  # where pickle and dataclasses look
    for code in compiled(script):
        exec(code, vars(module))
    return vars(module)


def run_as_main(codes: Sequence[types.CodeType], text: str, file: str, argv: list[str], restore: bool) -> int:
    """Run a script as `python FILE` would, and return its exit status."""
    import atexit
    import tempfile
    from importlib.machinery import ModuleSpec
    from pathlib import Path

    # Processes that multiprocessing spawns import the main module by its spec's name.
    scratch = tempfile.TemporaryDirectory(prefix="jod-")
    atexit.register(scratch.cleanup)
    Path(scratch.name, "_jod_main.py").write_text(text, encoding="utf-8")
    module = types.ModuleType("__main__")
    module.__file__, module.__spec__ = file, ModuleSpec("_jod_main", None)
    before = sys.modules["__main__"], sys.argv, sys.path[:]
    sys.modules["__main__"], sys.argv = module, argv
    sys.path.insert(0, scratch.name)
    gc.set_threshold(min(gc.get_threshold()[0], 2000))  # the command line raises it for jod's own work
    try:
        return _exit_status(codes, vars(module))
    finally:
        if restore:
            sys.modules["__main__"], sys.argv, sys.path[:] = before


def _exit_status(codes: Sequence[types.CodeType], names: dict[str, Any]) -> int:
    try:
        for code in codes:
            exec(code, names)
    except SystemExit as stop:
        if stop.code is None or isinstance(stop.code, int):
            return stop.code or 0
        print(stop.code, file=sys.stderr)
        return 1
    except BrokenPipeError:
        raise
    except Exception as error:
        import traceback

        frames = error.__traceback__ and error.__traceback__.tb_next
        while frames and frames.tb_next and frames.tb_frame.f_code.co_filename == _GENERATED:
            frames = frames.tb_next
        report = traceback.print_exception if sys.excepthook is sys.__excepthook__ else sys.excepthook
        report(type(error), error.with_traceback(frames), frames)
        return 1
    return 0


def _relocated(script: Script, body: list[ast.stmt]) -> Iterator[tuple[str, ast.stmt]]:
    """Each top-level statement with its file's name, its lines renumbered as in that file."""
    placed = [(first, chunk) for first, chunk in script.placed() if chunk.statement and chunk.statement.unit.module]
    lines: dict[int, int] = {}
    for first, chunk in placed:
        lines.update(enumerate(chunk.source_lines(), first))
    starts, files = [first for first, _ in placed], dict[Unit, str]()
    for node in body:
        last = node.end_lineno or node.lineno
        statement = placed[bisect_right(starts, last) - 1][1].statement if last in lines else None
        if statement is None or statement.unit.generated:
            yield _GENERATED, node
            continue
        if statement.unit not in files:
            files[statement.unit] = file_name(statement.unit)
            _remember(files[statement.unit], statement.unit.text)
        _renumber(node, lines, statement.part.line)
        yield files[statement.unit], node


def _renumber(top: ast.stmt, lines: dict[int, int], default: int) -> None:
    node: Any
    for node in ast.walk(top):
        if hasattr(node, "lineno"):
            start, end = lines.get(node.lineno, default), lines.get(node.end_lineno, default)
            if end - start != node.end_lineno - node.lineno:
                end, node.col_offset, node.end_col_offset = max(start, end), 0, 0
            node.lineno, node.end_lineno = start, end


def file_name(unit: Unit) -> str:
    """As tracebacks name a unit's module."""
    module = unit.module
    assert module
    if module.dictionary is None:
        return str(module.props.get("origin") or f"jod:{module.source.file}")
    return f"jod:{module.dictionary.name}/{module.source.file}"


def _remember(file: str, text: str) -> None:
    # With no modification time, linecache keeps the entry and does not look for the file.
    linecache.cache[file] = (len(text), None, [f"{line}\n" for line in text.split("\n")], file)


def _without_docstring(nodes: list[ast.stmt], position: int) -> list[ast.stmt]:
    """Only the script's first string is its `__doc__`."""
    is_string = isinstance(nodes[0], ast.Expr) and isinstance(nodes[0].value, ast.Constant)
    return nodes[1:] if position and is_string else nodes
