"""Seeded random refactorings of random programs are refused, or leave what the programs print as it was."""

import contextlib
import importlib
import io
import os
import random
import re
import sys

import pytest
from link.programs import Program, fresh_library

import jodpy
from jodpy.store.path import DictionaryPath

# Set JOD_REFACTORINGS to other seeds, such as 1000-3000, for a longer search.
SEEDS = range(*map(int, os.environ.get("JOD_REFACTORINGS", "0-40").split("-")))
STEPS = 4
# Names that a refactoring makes up. They show where a program prints a `__name__`, which is announced.
MADE_UP = re.compile(r"_renamed\d|_copy")


def printed(files, folder):
    """What `main` prints, or None if it fails."""
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    fresh_library()
    try:
        with contextlib.redirect_stdout(io.StringIO()) as output:
            importlib.import_module("main")
        return MADE_UP.sub("", output.getvalue())
    except Exception:
        return None
    finally:
        sys.path.remove(str(folder))
        for name, module in list(sys.modules.items()):
            if str(vars(module).get("__file__")).startswith(str(folder)):
                del sys.modules[name]


def stored_files():
    with DictionaryPath() as path:
        return {entry.source.file: entry.data for entry in path.first.entries("module")}


def files_of(program, with_copy, chance):
    """The program with a `main`. For a merge, one module has a copy, which `main` uses too."""
    files, roots = program.files(), [(module.name, name, module.kinds[name]) for module, name in program.roots]
    if with_copy:
        module = chance.choice(program.modules)
        file = module.name.replace(".", "/")
        files[f"{file}_copy.py"] = files[f"{file}.py"]
        shown = chance.sample(sorted(module.kinds.items()), min(2, len(module.kinds)))
        roots += [(module.name + suffix, *word) for word in shown for suffix in ("_copy", "")[: chance.randint(1, 2)]]
    imports = [f"from {module} import {name} as root{number}\n" for number, (module, name, _) in enumerate(roots)]
    reads = ", ".join(program.read_as(f"root{number}", kind) for number, (_, _, kind) in enumerate(roots))
    files["main.py"] = "".join(imports) + f"print({reads})\n" * 2
    return {name: text.encode() for name, text in files.items()}


def random_arguments(command, step, chance):
    with DictionaryPath() as path:
        words = [word for word in path.first.words() if word.module != "main"]
    words = [word for word in words if command != "merge" or word.module.endswith("_copy")]
    if not words:
        return None
    word = chance.choice(words)
    if command == "rename":
        return f"word:{word.full_name}", f"{word.name}_renamed{step}"
    if command == "merge":
        return word.full_name.replace("_copy", ""), word.full_name
    return word.full_name, chance.choice([chance.choice(words).module, f"{word.module}_new{step}"])


@pytest.mark.parametrize("command", ["rename", "move", "merge"])
def test_random_refactorings(command, tmp_path, home, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    accepted = refused = 0
    for seed in SEEDS:
        chance, folder = random.Random(f"{command} {seed}"), tmp_path / str(seed)
        expected = printed(files_of(Program(seed), command == "merge", chance), folder / "first")
        if expected is None or re.search("<(module|class) | at 0x", expected):
            continue
        (home / "mine.jod").unlink(missing_ok=True)
        jodpy.put(folder / "first")
        for step in range(STEPS):
            if arguments := random_arguments(command, step, chance):
                try:
                    done = getattr(jodpy, command)(*arguments)
                except jodpy.JodError:
                    refused += 1
                    continue
                accepted += 1
                found = printed(stored_files(), folder / str(step))
                assert found == expected, f"seed {seed}, in {folder}: {done.summary}\n{done.diff}"
    print(f"{command}: {accepted} accepted, {refused} refused")
    assert accepted, "all were refused"
