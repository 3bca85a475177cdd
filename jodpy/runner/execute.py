"""Runs a linked script in this process, or under another environment's Python."""

import sys
import types
from collections.abc import Callable, Sequence
from itertools import count
from typing import IO, Any

from jodpy.link.forms import packing
from jodpy.link.forms.environment import Environment
from jodpy.link.script import Script
from jodpy.program.graph import Unit
from jodpy.runner import guest

_serial = count(1)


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
    module = types.ModuleType(f"jod_words_{next(_serial)}")
    sys.modules[module.__name__] = module  # where pickle and dataclasses look
    for code in compiled(script):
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
