"""`check`, `stats` and `uses` on Django against vulture, and how their time grows with the code."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from harness import JOD, Row, Timing, compare, once, peers

# The arguments of each command, and the most that it may take of vulture's time.
COMMANDS = {
    "check": (["check"], 2),
    "stats": (["stats"], 1),
    "uses": (["uses", "django.utils.text.capfirst"], 0.25),
}
COPIES = 3
# Both tools end with a status that is not 0 when they find something, as they do in Django.
ALLOWING_FINDINGS = ["sh", "-c", 'expected=$1; shift; "$@"; [ $? -eq "$expected" ]', "sh"]


def copy_package(package: Path, folder: Path, name: str) -> int:
    """Copy the package's modules under another name, and return their number of lines."""
    lines = 0
    for file in package.rglob("*.py"):
        text = re.sub(r"\bdjango\b(?=[. ])", name, file.read_text(encoding="utf-8"))
        if name != "django":  # so that all the copies use one word
            text = text.replace(f"from {name}.utils.text import", "from django.utils.text import")
        copy = folder / name / file.relative_to(package)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(text, encoding="utf-8")
        lines += text.count("\n")
    return lines


def commands_on(source: Path) -> list[Callable[[], Timing]]:
    environment = os.environ | {"JOD_HOME": str(source.with_suffix(".home"))}
    once([*JOD, "put", source], env=environment)
    once([*JOD, "ls", "--all"], env=environment)  # indexes the shipped dictionaries
    return [
        partial(once, [*ALLOWING_FINDINGS, int(name == "check"), *JOD, *arguments], env=environment)
        for name, (arguments, _) in COMMANDS.items()
    ]


def measure(scratch: Path) -> Iterator[Row]:
    python = peers("vulture", "django==5.2")
    django = python.parent.parent / "lib" / f"python3.{sys.version_info.minor}" / "site-packages" / "django"
    lines = copy_package(django, scratch / "one", "django")
    vulture = partial(once, [*ALLOWING_FINDINGS, 3, python, "-m", "vulture", scratch / "one"])
    peer, *timings = compare(vulture, *commands_on(scratch / "one"), repeats=3)
    for (name, (_, limit)), timing in zip(COMMANDS.items(), timings, strict=True):
        what = f"`{name}` on Django 5.2, {lines:,} lines"
        yield Row(what, timing.seconds / peer.seconds, limit, f"vulture, {peer.seconds:.1f} s")

    for number in range(COPIES):
        copy_package(django, scratch / "several", f"django{number or ''}")
    for name, small, run in zip(COMMANDS, timings, commands_on(scratch / "several"), strict=True):
        what = f"`{name}` on {COPIES} times that code"
        yield Row(what, run().cpu_seconds / small.cpu_seconds, COPIES * 1.3, "its CPU time on Django")
