"""A rename against rope's, and how the search for duplicates grows with the number of words."""

import os
import random
import shutil
from collections.abc import Iterator
from pathlib import Path

from harness import JOD, Row, Timing, compare, once, peers

ROPE = """
import sys
from rope.base.project import Project
from rope.refactor.rename import Rename

project = Project(sys.argv[1], ropefolder=None)
file = project.get_file(sys.argv[2])
project.do(Rename(project, file, file.read().index(f"def {sys.argv[3]}(") + 4).get_changes(sys.argv[4]))
project.close()
"""
# In the standard library's asyncio: a word that many modules use, and one that only its own does.
RENAMES = {"much-used": ("events.py", "get_running_loop"), "little-used": ("base_events.py", "_interleave_addrinfos")}


def package(folder: Path) -> int:
    """A copy of asyncio, which has about 15,000 lines. Returns how many."""
    import asyncio

    shutil.copytree(Path(asyncio.__file__).parent, folder / "aio", ignore=shutil.ignore_patterns("__pycache__"))
    return sum(file.read_bytes().count(b"\n") for file in folder.rglob("*.py"))


def rename(scratch: Path, label: str, file: str, word: str) -> Row:
    python, source = peers("rope"), scratch / label / "source"
    lines = package(source)
    stored = scratch / label / "stored"
    once([*JOD, "put", source], env=os.environ | {"JOD_HOME": str(stored)})

    def fresh(folder: Path) -> Path:
        shutil.rmtree(copy := folder.with_name("copy"), ignore_errors=True)
        return shutil.copytree(folder, copy, symlinks=True)

    def ours() -> Timing:
        command = [*JOD, "rename", f"aio.{file.removesuffix('.py')}.{word}", "renamed", "--force"]
        return once(command, env=os.environ | {"JOD_HOME": str(fresh(stored))})

    mine, ropes = compare(ours, lambda: once([python, "-c", ROPE, fresh(source), f"aio/{file}", word, "renamed"]))
    against = f"rope's {ropes.seconds:.2f} s ({mine.cpu_seconds / ropes.cpu_seconds:.2f} times its CPU)"
    return Row(f"rename of a {label} word in {lines:,} lines", mine.seconds / ropes.seconds, 1.5, against)


def words(folder: Path, count: int) -> None:
    """Functions of random statements, of which one in ten is a copy."""
    chance, bodies = random.Random(count), list[str]()
    forms = ["x = [y.a{} for y in x if y > {}]", "x = x.b{}(LIMIT, {})", "if x.c{} < {}: return x", "x['d{}'] += {}"]
    folder.mkdir(parents=True)
    for number in range(count):
        lines = [chance.choice(forms).format(chance.randrange(999), chance.randrange(99)) for _ in range(5)]
        bodies.append(chance.choice(bodies) if number % 10 == 9 else "".join(f"    {line}\n" for line in lines))
    for start in range(0, count, 100):
        functions = (f"def f{number}(x):\n{bodies[number]}\n" for number in range(start, start + 100))
        (folder / f"m{start}.py").write_text("LIMIT = 5\n\n" + "".join(functions))


def duplicates(scratch: Path, count: int) -> Timing:
    environment = os.environ | {"JOD_HOME": str(scratch / f"home{count}")}
    words(scratch / f"words{count}", count)
    once([*JOD, "put", scratch / f"words{count}"], env=environment)
    return once([*JOD, "check", "--only", "duplicate"], env=environment)


def measure(scratch: Path) -> Iterator[Row]:
    for label, (file, word) in RENAMES.items():
        yield rename(scratch, label, file, word)
    few, many = duplicates(scratch, 5_000), duplicates(scratch, 20_000)
    against = f"5,000 words; all pairs would take 16 times. It took {many.cpu_seconds:.1f} s of CPU"
    yield Row("duplicates among 20,000 words", many.cpu_seconds / few.cpu_seconds, 6, against)
