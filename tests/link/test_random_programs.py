"""Seeded random programs print the same as scripts, minimized or not, as they do from their sources."""

import contextlib
import importlib
import io
import os
import re
import sys
from unittest import mock

import pytest
from link.programs import Program, fresh_library

import jodpy

# Set JOD_PROGRAMS to a larger number for a longer search.
COUNT = int(os.environ.get("JOD_PROGRAMS", 120))
BATCHES = 4


@contextlib.contextmanager
def imports_forgotten():
    """Neither the sources nor what a script carries may be left for the next run to find."""
    with mock.patch.object(sys, "path", list(sys.path)), mock.patch.dict(os.environ):
        try:
            yield
        finally:
            for name in [name for name in sys.modules if name.partition(".")[0] in ("pkg", *"abcd")]:
                del sys.modules[name]


def output_of(*sources):
    library = fresh_library()
    with contextlib.redirect_stdout(io.StringIO()) as out, imports_forgotten():
        names = {"__name__": "built"}
        for source in sources:
            exec(source, names)
            names = dict(names)  # the probe's own names must not reach the script
    return f"{out.getvalue()}{library.TABLE}"


def original_output(program, folder):
    """None if the program does not work as it is."""
    imports = "\n".join(f"from {module.name} import {name}" for module, name in program.roots)
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    try:
        output = output_of(imports, program.probe())
        return None if re.search("<(module|class) | at 0x", output) else output  # a star changed a name's kind
    except (SyntaxError, RecursionError, NameError, TypeError, AttributeError, ImportError):
        return None
    finally:
        sys.path.remove(str(folder))


@pytest.mark.parametrize("batch", range(BATCHES))
def test_random_programs(batch, write, tmp_path, home):
    tried = 0
    for seed in range(batch, COUNT, BATCHES):
        program = Program(seed)
        folder = write(program.files(), tmp_path / str(seed))
        if not program.roots or (expected := original_output(program, folder)) is None:
            continue
        tried += 1
        (home / "mine.jod").unlink(missing_ok=True)
        jodpy.put(folder)
        roots = [f"word:{module.name}.{name}" for module, name in program.roots]
        for build in (jodpy.mls, jodpy.compj):
            try:
                script = build(*roots).text
                found = output_of(script, program.probe())
            except Exception as error:
                pytest.fail(f"seed {seed}, in {folder}, roots {roots}: {error!r}")
            assert found == expected, f"seed {seed}, in {folder}, roots {roots}:\n{script}"
    assert tried > COUNT / BATCHES / 3, "too few of the programs work as they are"
