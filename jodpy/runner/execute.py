"""Runs a linked script in this process, or under another environment's Python."""

import sys
import types
from collections.abc import Callable, Sequence
from itertools import count
from typing import IO, Any, NamedTuple

from jodpy.link.forms import packing
from jodpy.link.forms.environment import Environment
from jodpy.link.plan import Plan
from jodpy.link.script import Script
from jodpy.program.graph import Unit
from jodpy.runner import guest
from jodpy.runner.cache import cached

_serial = count(1)


class Ready(NamedTuple):
    """A script that is linked and compiled."""

    program: guest.Program
    codes: list[types.CodeType]
    roots: list[str]
    gone: list[str]  # notes on the files that were deleted after their put


def prepare(plan: Plan, stored: bool = True, name_of: Callable[[Unit], str] | None = None) -> Ready:
    def make() -> tuple[Any, ...]:
        from jodpy.link.build import link

        script = link(plan, stored)
        program = program_of(script, name_of)
        return program, guest.compiled(program), script.roots, script.gone

    ready = Ready(*cached(plan, make))
    guest.show_sources(ready.program)
    return ready


def program_of(script: Script, name_of: Callable[[Unit], str] | None = None) -> guest.Program:
    """`name_of` says how tracebacks name a module, if not as `file_name` does."""
    spans, texts = [], {}
    for first, chunk in script.placed():
        if (statement := chunk.statement) and statement.unit.module and not statement.unit.generated:
            texts[file := (name_of or file_name)(statement.unit)] = statement.unit.text
            spans.append((first, file, statement.part.line, chunk.source_lines()))
    preamble = packing.preamble(script)
    return {
        "code": script.code,
        "preamble": preamble,
        "whole": packing.finished(script, preamble),
        "carried": [carried.name for carried in script.carried if carried.modules],
        "lazy_annotations": "from __future__ import annotations" in (chunk.text for chunk in script.chunks),
        "spans": spans,
        "texts": texts,
    }


def compiled(script: Script) -> list[types.CodeType]:
    """Code objects to run in turn, in one namespace. Carried packages that were imported before are forgotten."""
    program = program_of(script)
    guest.forget_carried(program)
    return guest.compiled(program)


def load(script: Script) -> dict[str, Any]:
    """Run the script as a module of its own, and return its globals."""
    return _loaded(compiled(script))


def load_word(plan: Plan) -> Any:
    """The value of a plan's one word."""
    ready = prepare(plan)
    guest.forget_carried(ready.program)
    return _loaded(ready.codes)[ready.roots[0]]


def _loaded(codes: Sequence[types.CodeType]) -> dict[str, Any]:
    module = types.ModuleType(f"jod_words_{next(_serial)}")
    sys.modules[module.__name__] = module  # where pickle and dataclasses look
    for code in codes:
        exec(code, vars(module))
    return vars(module)


def run_in(environment: Environment, program: guest.Program, file: str, argv: list[str]) -> int:
    """Run a script as the main module of another Python, and return its exit status."""
    import json
    import tempfile
    from pathlib import Path

    with tempfile.TemporaryDirectory(prefix="jod-") as scratch:
        given = Path(scratch, "program.json")
        given.write_text(json.dumps({"program": program, "file": file, "name": argv[0]}), encoding="utf-8")
        return run_python(environment, [guest.__file__, str(given), *argv[1:]])


def run_python(environment: Environment, arguments: Sequence[str], out: IO[str] | None = None) -> int:
    """Wait for the environment's Python, which gets the signals that are meant to stop the job."""
    import signal
    import subprocess
    import threading

    environment.require_supported()
    # -P keeps the files in the working folder from standing in for what is stored.
    with subprocess.Popen([environment.executable, "-P", *arguments], stdout=out) as child:
        # A terminal sends Ctrl-C to both processes.
        handlers = {signal.SIGINT: lambda *_: None, signal.SIGTERM: lambda *_: child.terminate()}
        is_main = threading.current_thread() is threading.main_thread()
        before = {number: signal.signal(number, handler) for number, handler in handlers.items() if is_main}
        try:
            status = child.wait()
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
    return status if status >= 0 else 128 - status


def file_name(unit: Unit) -> str:
    """As tracebacks name a unit's module."""
    module = unit.module
    assert module
    if module.dictionary is None:
        return f"jod:{module.source.file}"
    return f"jod:{module.dictionary.name}/{module.source.file}"
