"""A rename against rope's, and how a rename and the search for duplicates grow with the code."""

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
DJANGO = "django==5.2"


def rename(scratch: Path) -> Row:
    """`capfirst`, which 11 of Django's 883 modules use."""
    python, source, stored = peers("rope", DJANGO), scratch / "source", scratch / "stored"
    installed = next(python.parents[1].glob("lib/*/site-packages/django"))
    shutil.copytree(installed, source / "django", ignore=shutil.ignore_patterns("__pycache__", "*.po", "*.mo"))
    once([*JOD, "put", source], env=os.environ | {"JOD_HOME": str(stored)})

    def ours() -> Timing:
        environment = os.environ | {"JOD_HOME": str(stored)}
        timing = once([*JOD, "rename", "django.utils.text.capfirst", "renamed"], env=environment)
        once([*JOD, "undo"], env=environment)
        return timing

    def theirs() -> Timing:
        shutil.rmtree(copy := scratch / "copy", ignore_errors=True)
        return once([python, "-c", ROPE, shutil.copytree(source, copy), "django/utils/text.py", "capfirst", "renamed"])

    mine, ropes = compare(ours, theirs, repeats=3)
    against = f"rope's {ropes.seconds:.2f} s ({mine.cpu_seconds / ropes.cpu_seconds:.2f} times its CPU)"
    return Row("rename of capfirst in Django 5.2", mine.seconds / ropes.seconds, 1, against)


def rename_everywhere(scratch: Path, size: int) -> Timing:
    """A word that each function of `size` modules calls."""
    source, environment = scratch / f"calls{size}", os.environ | {"JOD_HOME": str(scratch / f"calls{size}-home")}
    source.mkdir()
    (source / "core.py").write_text("def shared(x):\n    return x\n")
    for number in range(size):
        functions = "".join(f"def f{k}(x):\n    return shared(m{number // 2}.f{k}(x)) + {k}\n" for k in range(10))
        (source / f"m{number}.py").write_text(f"import m{number // 2}\nfrom core import shared\n{functions}")
    once([*JOD, "put", source], env=environment)
    return once([*JOD, "rename", "core.shared", "renamed"], env=environment)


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
    yield rename(scratch)
    small, large = rename_everywhere(scratch, 200), rename_everywhere(scratch, 800)
    against = f"200 modules; in step with the code is 4 times. It took {large.cpu_seconds:.1f} s of CPU"
    yield Row("rename of a word that 800 modules use", large.cpu_seconds / small.cpu_seconds, 5, against)
    few, many = duplicates(scratch, 5_000), duplicates(scratch, 20_000)
    against = f"5,000 words; all pairs would take 16 times. It took {many.cpu_seconds:.1f} s of CPU"
    yield Row("duplicates among 20,000 words", many.cpu_seconds / few.cpu_seconds, 6, against)
