"""Seeded refactorings of the linker's hard programs are refused, or leave what the programs print as it was."""

import os
import random
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import pytest

import jodpy
from jodpy.store.path import DictionaryPath

# Set JOD_HARD_PROGRAMS to a seed and a number of programs, such as 7:1000, for a longer search.
SEED, COUNT = map(int, os.environ.get("JOD_HARD_PROGRAMS", "0:12").split(":"))
CASES = [
    case
    for file in sorted(Path(__file__).parents[1].glob("link/*.toml"))
    for case in tomllib.loads(file.read_text(encoding="utf-8"))["case"]
    if sys.version_info >= tuple(case.get("python", [3])) and ("probe" in case or "main" in case)
]
MARK = "_zz"  # in each name that a refactoring makes up


def files_of(case):
    """A probe is stored too, so that its imports follow. A main module is run by its file's name."""
    if "main" in case:
        return case["files"]
    imports = ["from {} import {}\n".format(*root.rsplit(".", 1)) for root in case["roots"]]
    return case["files"] | {"probe.py": "".join(imports) + case["probe"]}


def printed(case):
    command = [sys.executable, "-BES", "-m", case.get("main", "probe"), *case.get("args", [])]
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(".", Path(scratch, "run"), ignore=shutil.ignore_patterns(".jod"))
        done = subprocess.run(command, cwd=copy, capture_output=True, text=True, input="")
    return None if done.returncode else done.stdout.replace(MARK, "").replace(scratch, "")


def refactorings(case, chance):
    with DictionaryPath() as path:
        words = [word for word in path.first.words() if word.module != "probe"]
        modules = [name for name in path.first.names("module") if name != "probe"]
    for word in chance.sample(words, min(len(words), 3)):
        yield "rename", f"word:{word.full_name}", word.name + MARK
        yield "move", word.full_name, word.module + MARK
        yield "move", word.full_name, chance.choice(modules)
    yield from (("merge", one.full_name, other.full_name) for one in words for other in words if one.name == other.name)
    for module in (module for module in modules if not f"{case.get('main')}.".startswith(f"{module}.")):
        yield "rename", f"module:{module}", module + MARK


def rank(case):
    """By its name alone, so that a new case leaves the rest of the sample as it is."""
    return random.Random(f"{SEED} {case['name']}").random()


@pytest.mark.parametrize("case", sorted(CASES, key=rank)[:COUNT], ids=lambda case: case["name"])
def test_hard_programs(case, write):
    write(files_of(case) | {"pyproject.toml": "[tool.jod]"}, ".")
    if (expected := printed(case)) is None:
        pytest.skip("it needs a library")
    for command, *arguments in refactorings(case, random.Random(f"{SEED} {case['name']}")):
        try:
            done = getattr(jodpy, command)(*arguments)
        except jodpy.JodError:
            continue
        found = printed(case)
        signs = ["will say", *["pickles that were saved"] * ("pickle" in str(case["files"]))]
        is_announced = found is not None and any(sign in note for note in done.notes for sign in signs)
        assert found == expected or is_announced, f"{done.summary}\n{done.diff}"
        jodpy.undo(done.revision)
