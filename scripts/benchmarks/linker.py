"""`put`, `get` and `mls`, beside Python's own compiler, Typer's start-up and stickytape."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path

from harness import JOD, Row, Timing, compare, once, peers

LINES = 70_000
TYPER = [sys.executable, "-c", "import typer"]


def measure(scratch: Path) -> Iterator[Row]:
    yield from putting(scratch)
    python = peers("more-itertools==11.2.1", "stickytape==0.2.1")
    package = shutil.copytree(next(python.parents[1].glob("lib/*/site-packages/more_itertools")), "lib/more_itertools")
    yield from reading(scratch, Path(package))
    yield from beside_stickytape(scratch, python)


def jod(home: Path, *arguments: object) -> Timing:
    return once([*JOD, *arguments], env={**os.environ, "JOD_HOME": str(home)})


def putting(scratch: Path) -> Iterator[Row]:
    tree, home = sample_of_the_standard_library(Path("tree")), scratch / "put"
    for copy in range(10):
        shutil.copytree(tree, f"tenfold/copy{copy}")

    def first_put(folder: object) -> Timing:
        shutil.rmtree(home, ignore_errors=True)
        return jod(home, "put", folder)

    compileall, put, again = compare(
        lambda: once([sys.executable, "-m", "compileall", "-qf", tree]),
        lambda: first_put(tree),
        lambda: jod(home, "put", tree),
    )
    against = f"`compileall -qf`, {compileall.seconds:.2f} s"
    yield Row(f"`put` of {LINES:,} lines", put.seconds / compileall.seconds, 5, against)
    yield Row("`put` again, unchanged", again.seconds / compileall.seconds, 1.5, against)
    tenfold = first_put("tenfold")
    yield Row(
        "`put` of ten times the lines", tenfold.seconds / put.seconds, 12, f"the first `put`, {put.seconds:.2f} s"
    )
    yield Row("its peak memory", tenfold.megabytes, 1000, "MB")


def sample_of_the_standard_library(folder: Path) -> Path:
    folder.mkdir()
    lines = 0
    for file in sorted(Path(sysconfig.get_path("stdlib")).glob("[a-z]*.py")):
        if lines < LINES:
            lines += Path(shutil.copy(file, folder)).read_bytes().count(b"\n")
    return folder


def reading(scratch: Path, package: Path) -> Iterator[Row]:
    small, large = scratch / "small", scratch / "large"
    Path("filler").mkdir()
    for module in range(1000):
        words = (f"def word_{module}_{word}(x):\n    return x + {word}\n" for word in range(100))
        Path("filler", f"module_{module}.py").write_text("\n".join(words))
    jod(large, "put", "filler")
    for home in (small, large):
        jod(home, "put", package)
        listed = subprocess.check_output(
            [*JOD, "ls", "more_itertools.more.[a-z]*", "--kind", "function", "--json"],
            env={**os.environ, "JOD_HOME": str(home)},
        )
        jod(home, "grp", "hundred", *[row["name"] for row in json.loads(listed)][:100])
    typer, get, mls, large_get, large_mls = compare(
        lambda: once(TYPER),
        lambda: jod(small, "get", "chunked"),
        lambda: jod(small, "mls", "hundred"),
        lambda: jod(large, "get", "chunked"),
        lambda: jod(large, "mls", "hundred"),
        repeats=21,
    )
    against = f"`import typer`, {typer.seconds * 1000:.0f} ms"
    yield Row("`get`", get.seconds / typer.seconds, 1.5, against)
    yield Row("`mls` of a 100-word group", mls.seconds / typer.seconds, 2.5, against)
    yield Row("`get` among 100,000 words", large_get.seconds / get.seconds, 1.2, "`get` among 200")
    yield Row("`mls` among 100,000 words", large_mls.seconds / mls.seconds, 1.2, "`mls` among 200")


def beside_stickytape(scratch: Path, python: Path) -> Iterator[Row]:
    Path("job.py").write_text("from more_itertools import chunked\n\nprint(list(chunked(range(5), 2)))\n")
    jod(scratch / "small", "put", "job.py")
    tape = [python.with_name("stickytape"), "job.py", "--add-python-path", "lib", "--output-file", "taped.py"]
    taped, linked = compare(
        lambda: once(tape), lambda: jod(scratch / "small", "mls", "--main", "job", "-o", "linked.py")
    )
    size = Path("taped.py").stat().st_size
    what = "`mls` of a script that uses `more_itertools.chunked`"
    yield Row(f"{what}: time", linked.seconds / taped.seconds, None, f"stickytape, {taped.seconds * 1000:.0f} ms")
    yield Row(f"{what}: size, %", Path("linked.py").stat().st_size / size * 100, None, f"stickytape, {size:,} bytes")
