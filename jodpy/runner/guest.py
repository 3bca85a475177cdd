"""Runs a linked script so that tracebacks, debuggers and logs name the stored module and line.

It needs only the standard library, so that another environment's Python can run it: `python guest.py FILE`.
"""

import __future__

import ast
import gc
import linecache
import sys
import types
import warnings
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any, TypedDict

GENERATED = "<jod script>"


class Program(TypedDict):
    """A script as plain data."""

    code: str
    preamble: str  # unpacks the carried files
    whole: str  # both as one module
    carried: list[str]  # the names of the carried packages
    lazy_annotations: bool
    spans: list[tuple[int, str, int, list[int]]]  # where a statement starts in `code`; its file, line and lines there
    texts: dict[str, str]  # of those files


def compiled(program: Program, prepare: Callable[[ast.Module, str], None] | None = None) -> list[types.CodeType]:
    """The script as code objects, one for each run of statements from the same module.

    `prepare` may change each tree, given with its file's name, before it is compiled.
    """
    flags = __future__.annotations.compiler_flag if program["lazy_annotations"] else 0
    show_sources(program)
    codes: list[types.CodeType] = []
    with warnings.catch_warnings(action="ignore"):
        for file, pairs in groupby(_relocated(program), key=lambda pair: pair[0]):
            tree = ast.Module(_without_docstring([node for _, node in pairs], len(codes)), [])
            if prepare:
                prepare(tree, file)
            codes.append(compile(tree, file, "exec", flags, dont_inherit=True))
    return [compile(program["preamble"], "<jod files>", "exec"), *codes] if program["preamble"] else codes


def show_sources(program: Program) -> None:
    """Let tracebacks and debuggers find the program's lines."""
    for file, text in {GENERATED: program["code"], **program["texts"]}.items():
        # With no modification time, linecache keeps the entry and does not look for the file.
        linecache.cache[file] = (len(text), None, [f"{line}\n" for line in text.split("\n")], file)


def forget_carried(program: Program) -> dict[str, types.ModuleType]:
    """Take out of `sys.modules` what would be found in place of the carried packages, and return that."""
    return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in program["carried"]}


def run_as_main(program: Program, codes: Sequence[types.CodeType], file: str, argv: list[str], restore: bool) -> int:
    """Run a compiled script as `python FILE` would, and return its exit status."""
    import atexit
    import os
    import tempfile
    from importlib.machinery import ModuleSpec
    from pathlib import Path

    # Processes that multiprocessing spawns import the main module by its spec's name.
    scratch = tempfile.TemporaryDirectory(prefix="jod-")
    atexit.register(scratch.cleanup)
    Path(scratch.name, "_jod_main.py").write_text(program["whole"], encoding="utf-8")
    module = types.ModuleType("__main__")
    module.__file__, module.__spec__ = file, ModuleSpec("_jod_main", None)
    before, hidden = (sys.modules["__main__"], sys.argv, sys.path[:]), forget_carried(program)
    inherited = {name: os.environ[name] for name in os.environ.keys() & {"PYTHONPATH"}}
    sys.modules["__main__"], sys.argv = module, argv
    sys.path.insert(0, scratch.name)
    gc.set_threshold(min(gc.get_threshold()[0], 2000))  # the command line raises it for jod's own work
    try:
        return _exit_status(codes, vars(module))
    finally:
        if restore:
            sys.modules["__main__"], sys.argv, sys.path[:] = before
            forget_carried(program)
            sys.modules.update(hidden)
            os.environ.pop("PYTHONPATH", None)
            os.environ.update(inherited)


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
        while frames and frames.tb_next and frames.tb_frame.f_code.co_filename == GENERATED:
            frames = frames.tb_next
        report = traceback.print_exception if sys.excepthook is sys.__excepthook__ else sys.excepthook
        report(type(error), error.with_traceback(frames), frames)
        return 1
    return 0


def _relocated(program: Program) -> Iterator[tuple[str, ast.stmt]]:
    """Each top-level statement with its file's name, its lines renumbered as in that file."""
    spans = program["spans"]
    lines = {number: line for first, _, _, stored in spans for number, line in enumerate(stored, first)}
    starts = [span[0] for span in spans]
    for node in ast.parse(program["code"]).body:
        if (last := node.end_lineno or node.lineno) in lines:
            _, file, line, _ = spans[bisect_right(starts, last) - 1]
            _renumber(node, lines, line)
            yield file, node
        else:
            yield GENERATED, node


def _renumber(top: ast.stmt, lines: dict[int, int], default: int) -> None:
    node: Any
    for node in ast.walk(top):
        if hasattr(node, "lineno"):
            start, end = lines.get(node.lineno, default), lines.get(node.end_lineno, default)
            if end - start != node.end_lineno - node.lineno:
                end, node.col_offset, node.end_col_offset = max(start, end), 0, 0
            node.lineno, node.end_lineno = start, end


def _without_docstring(nodes: list[ast.stmt], position: int) -> list[ast.stmt]:
    """Only the script's first string is its `__doc__`."""
    is_string = isinstance(nodes[0], ast.Expr) and isinstance(nodes[0].value, ast.Constant)
    return nodes[1:] if position and is_string else nodes


if __name__ == "__main__":
    import json

    with open(sys.argv[1], encoding="utf-8") as stream:
        given = json.load(stream)
    arguments = [given["name"], *sys.argv[2:]]
    sys.exit(run_as_main(given["program"], compiled(given["program"]), given["file"], arguments, restore=False))
