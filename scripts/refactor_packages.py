#!/usr/bin/env python3
"""Make seeded renames of words and modules, and moves, in published packages, and run their own tests.

    python scripts/refactor_packages.py [--seed 1] [--count 20] [--every 1] [--only module] [PACKAGE...]

Each change builds on the last. It must be refused with a reason, or leave the suite as it was.
"""

import argparse
import os
import random
import re
import subprocess
import sys
import tarfile
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import jodpy
from jodpy.api.putting import put
from jodpy.store.path import DictionaryPath

CACHE = Path(tempfile.gettempdir(), "jodpy-sdists")
VERBS = ["rename", "move", "module"]


class Package(NamedTuple):
    version: str
    folders: list[str]  # what is stored; the first is the package
    pytest: list[str]


PACKAGES = {
    "toolz": Package("1.0.0", ["toolz", "tlz"], ["--doctest-modules", "toolz"]),
    "sqlparse": Package("0.5.3", ["sqlparse", "tests"], ["tests"]),
    "boltons": Package("25.0.0", ["boltons", "tests"], ["--noconftest", "--doctest-modules", "boltons", "tests"]),
    "click": Package("8.1.8", ["src/click", "tests"], ["tests"]),
}


def unpack(name: str, into: Path) -> Path:
    stem = f"{name}-{PACKAGES[name].version}"
    if not (CACHE / f"{stem}.tar.gz").exists():
        wanted = f"{name}=={PACKAGES[name].version}"
        subprocess.run(
            [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--no-binary", name, "-d", CACHE, wanted],
            check=True,
        )
    with tarfile.open(CACHE / f"{stem}.tar.gz") as archive:
        archive.extractall(into, filter="data")
    return into / stem


def run_suite(package: Package, folder: Path) -> tuple[Counter[str], str]:
    """How many tests had each outcome, and the report."""
    root = (folder / package.folders[0]).parent
    options = "-q --tb=short -p no:cacheprovider -W default".split()
    command = [sys.executable, "-B", "-m", "pytest", *options, *package.pytest]
    environment = os.environ | {"PYTHONPATH": str(root)}
    report = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True).stdout
    counts = re.findall(r"(\d+) (passed|failed|error)", report.strip().rpartition("\n")[2])
    return Counter({outcome: int(number) for number, outcome in counts}), report


def choose_module(name: str, step: int, chance: random.Random) -> tuple[str, str]:
    """A module or subpackage, with a new name: a third of the time in another package."""
    with DictionaryPath() as path:
        modules = [module for module in path.first.modules_in(name) if "test" not in module and "__" not in module]
        packages = [name, *(module for module in modules if path.first.modules_in(module))]
    module = chance.choice(modules)
    parent, _, last = module.rpartition(".")
    return f"module:{module}", f"{chance.choice([parent, parent, chance.choice(packages)])}.{last}_{step}"


def choose(name: str, verb: str, step: int, chance: random.Random) -> tuple[str, str]:
    """A word of the package, with a new name or another module: a new one half the time."""
    if verb == "module":
        return choose_module(name, step, chance)
    with DictionaryPath() as path:
        words = [word for word in path.first.words() if word.module.partition(".")[0] == name]
    words = [word for word in words if "test" not in word.module and not word.name.startswith("__")]
    word = chance.choice(words)
    if verb == "rename":
        return word.full_name, f"{word.name}_{step}"
    others = sorted({other.module for other in words} - {word.module})
    return word.full_name, chance.choice([chance.choice(others), f"{name}.moved_{step}"])


def trial(name: str, scratch: Path, seed: int, verbs: list[str], every: int) -> bool:
    package, folder = PACKAGES[name], unpack(name, scratch)
    os.environ["JOD_HOME"] = str(scratch / "home")
    put(*(folder / stored for stored in package.folders))
    expected, _ = run_suite(package, folder)
    assert expected["passed"], f"the suite of {name} does not run here"
    chance, tally, untested = random.Random(f"{name} {seed}"), Counter[str](), 0
    for step, verb in enumerate(verbs, 1):
        word, target = choose(name, verb, step, chance)
        try:
            (jodpy.move if verb == "move" else jodpy.rename)(word, target)
            outcome, reason = "done", ""
            untested += 1
        except jodpy.JodError as refusal:
            places = str(refusal).removeprefix("this may break code that jodpy cannot follow:")
            outcome, reason = "refused", ": " + " ".join(places.split())[:150]
        tally[f"{verb}s {outcome}"] += 1
        print(f"  {verb} {word} {target}: {outcome}{reason}", flush=True)
        if untested and (untested == every or step == len(verbs)):
            jodpy.sync()
            found, report = run_suite(package, folder)
            if found != expected:
                print(f"{report[-5000:]}\n{name}: BROKEN: {dict(found)}, not {dict(expected)}")
                return False
            untested = 0
    print(f"{name}: {dict(sorted(tally.items()))}; its suite still gives {dict(expected)}")
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("packages", nargs="*", metavar="PACKAGE", help=f"any of {', '.join(PACKAGES)}")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=20, help="of each kind of change, in each package")
    parser.add_argument("--only", choices=VERBS, help="make only this kind of change")
    parser.add_argument("--every", type=int, default=1, help="run the suite after this many changes")
    options = parser.parse_args()
    verbs, passed = ([options.only] if options.only else VERBS) * options.count, []
    for name in options.packages or PACKAGES:
        with tempfile.TemporaryDirectory() as scratch:
            passed.append(trial(name, Path(scratch), options.seed, verbs, options.every))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
