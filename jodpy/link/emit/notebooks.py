"""Gives a notebook's code what IPython would: `display`, and an event loop for top-level `await`."""

import ast
import inspect
import types
import warnings
from collections.abc import Iterator

from jodpy.link.emit.emitter import Chunk
from jodpy.link.verify import global_names
from jodpy.program.graph import Unit
from jodpy.program.splice import indented

_DISPLAY = '''\
def display(*values, **options):
    """Show values as text, where a notebook would draw them."""
    import builtins

    for value in values:
        builtins.print(builtins.repr(value))'''
_LOOP = '''\
def _jod_start_loop():
    """One event loop serves all the notebook's cells."""
    import asyncio
    import atexit

    runner = asyncio.Runner()
    atexit.register(runner.close)
    return runner.run


_jod_await = _jod_start_loop()'''


def is_provided(name: str, unit: Unit) -> bool:
    """Whether a module may use the name without defining it."""
    return name == "display" and _is_notebook(unit)


def completed(chunks: list[Chunk], opening: int) -> list[Chunk]:
    """The script's chunks as plain Python can run them. The first `opening` stay first."""
    cells = [chunk for chunk in chunks if chunk.statement and _is_notebook(chunk.statement.unit)]
    if not cells:
        return chunks
    with warnings.catch_warnings(action="ignore"):
        awaiting = {chunk.statement for chunk in cells if _awaits(chunk.text)}
        rest = [new for old in chunks[opening:] for new in (_in_loop(old) if old.statement in awaiting else [old])]
        helpers = [_DISPLAY] if any("display" in cell.text for cell in cells) and _lacks("display", rest) else []
    if awaiting:
        helpers.append(_LOOP)
    spaced = [rest[0]._replace(gap=2), *rest[1:]] if helpers else rest
    return [*chunks[:opening], *(Chunk(text, 2) for text in helpers), *spaced]


def _is_notebook(unit: Unit) -> bool:
    return bool(unit.module and unit.module.source.is_notebook)


def _lacks(name: str, chunks: list[Chunk]) -> bool:
    try:
        read, bound = global_names("\n".join(chunk.text for chunk in chunks))
    except SyntaxError:
        return False  # the last check reports it
    return name in read - bound


def _awaits(code: str) -> bool:
    try:
        compiled = compile(code, "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except SyntaxError:
        return False
    return bool(compiled.co_flags & inspect.CO_COROUTINE)


def _in_loop(chunk: Chunk) -> Iterator[Chunk]:
    """A statement as the body of a coroutine, whose variables are still the script's."""
    tree = ast.parse(chunk.text)
    annotated = [node for node in ast.walk(tree) if isinstance(node, ast.AnnAssign)]
    for node in annotated:
        node.simple = 0  # `(n): int = 1` may set a global, and `n: int = 1` may not
    heading, body = "async def _jod_cell():", indented(ast.unparse(tree) if annotated else chunk.text)
    constants = compile(f"{heading}\n{body}", "", "exec", dont_inherit=True).co_consts
    function = next(constant for constant in constants if isinstance(constant, types.CodeType))
    names = ", ".join(dict.fromkeys(function.co_varnames + function.co_cellvars))
    yield Chunk(f"{heading}\n    global {names}" if names else heading, 2)
    yield chunk._replace(text=body, gap=0)
    yield Chunk("_jod_await(_jod_cell())", 2)
