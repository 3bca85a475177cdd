"""Builds every public word of published packages and of the standard library, and loads each script.

    python scripts/sweep.py [--sample N] [--limit SECONDS] [--verbose] [REQUIREMENT:MODULE | stdlib ...]

A script is *right* if it loads where its package cannot be imported, and its word then looks as
it does in the original: same type, name, signature, members and plain values. It is *wrong* if
it fails to load or looks otherwise, and a crash of the linker counts as wrong too. A build
that passes the limit of CPU time is stopped, and counts as *slow*.
"""

import argparse
import collections
import contextlib
import json
import os
import random
import re
import shutil
import signal
import statistics
import subprocess
import sys
import sysconfig
import tempfile
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path
from typing import NamedTuple

from rich.console import Console
from rich.progress import track

import jodpy
from jodpy.errors import JodError

PACKAGES = """attrs==26.1.0:attr boltons==26.2.0:boltons click==8.4.0:click colorama==0.4.6:colorama
    funcy==2.0:funcy idna==3.13:idna jinja2==3.1.6:jinja2 jmespath==1.1.0:jmespath markdown-it-py==4.4.0:markdown_it
    more-itertools==11.2.1:more_itertools packaging==26.3:packaging petl==1.7.17:petl pyparsing==3.3.2:pyparsing
    python-dateutil==2.9.0.post0:dateutil schema==0.7.7:schema sortedcontainers==2.4.0:sortedcontainers
    sqlparse==0.5.3:sqlparse tabulate==0.10.0:tabulate tomlkit==0.15.3:tomlkit toolz==1.2.0:toolz""".split()
OUTCOMES = ("right", "refused", "slow", "wrong")
CACHE = Path(tempfile.gettempdir(), f"jodpy-sweep-{sys.implementation.cache_tag}")
# Tests, programs that open windows or browsers, and data.
LEFT_OUT = re.compile(
    r"(^|\.)(_.*|tests?|idlelib|turtle(demo)?|tkinter|antigravity|this|lib2to3|ensurepip|encodings|pydoc_data|config_.*)"
    r"(\.|$)"
)

# Run with a module's name and some of its names, to print what each looks like.
DESCRIBE = """
import importlib, inspect, json, re, sys, types
def plain(value, depth=0):
    if isinstance(value, (str, bytes, int, float, type(None), re.Pattern)):
        return repr(value)
    if depth < 3 and type(value) in (list, tuple, set, frozenset, dict):
        items = [plain(each, depth + 1) for each in (value.items() if type(value) is dict else value)]
        return sorted(items, key=str) if isinstance(value, (set, frozenset)) else items
    return "module" if isinstance(value, types.ModuleType) else type(value).__name__
def describe(value):
    if isinstance(value, types.ModuleType):
        return "module"
    facts = [plain(value), str(getattr(value, "__name__", ""))]
    if isinstance(value, types.FunctionType):
        facts += [value.__code__.co_varnames[: value.__code__.co_argcount], plain(value.__defaults__)]
    if isinstance(value, type):
        facts.append([each.__name__ for each in value.__mro__])
    members = vars(value) if hasattr(value, "__dict__") else {}
    return facts + sorted([name, plain(each, 1)] for name, each in members.items() if not name.startswith("_"))
report, sys.stdout = sys.stdout, sys.stderr
sys.path[:0] = json.loads(sys.argv[1])
module = importlib.import_module(sys.argv[2])
json.dump({name: describe(getattr(module, name)) for name in sys.argv[3:] if hasattr(module, name)}, report)
"""


class Result(NamedTuple):
    word: str
    outcome: str
    reason: str
    size: int = 0


class TooSlow(BaseException):
    """Not an `Exception`, so that no handler in the linker takes it for a fault of the code."""


def build(word: str, limit: float) -> str:
    def stop(*_: object) -> None:
        raise TooSlow

    signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, limit)
    try:
        return jodpy.mls(f"word:{word}").text
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def describe(folders: list[Path], module: str, names: list[str], cwd: Path) -> dict | str:
    """What the names look like, or the last line of the error."""
    command = [sys.executable, "-B", "-S", "-s", "-P", "-c", DESCRIBE, json.dumps(list(map(str, folders))), module]
    environment = {"PYTHONHASHSEED": "0", "PATH": os.environ["PATH"]}
    done = subprocess.run([*command, *names], capture_output=True, text=True, timeout=120, cwd=cwd, env=environment)
    return (done.stderr.strip().splitlines() or ["failed"])[-1] if done.returncode else json.loads(done.stdout)


def fetch(spec: str) -> tuple[Path, Path]:
    """The package, and a folder that holds only its dependencies."""
    requirement, module = spec.split(":")
    folder = CACHE / requirement
    if not (folder / "src").exists():
        shutil.rmtree(folder, ignore_errors=True)
        install = [sys.executable, "-m", "pip", "install", "-q", "--no-compile", "--target", folder / "lib"]
        subprocess.run([*install, requirement], check=True, capture_output=True)
        (folder / "src").mkdir()
        for path in [*folder.glob(f"lib/{module}"), *folder.glob(f"lib/{module}.py")]:
            path.rename(folder / "src" / path.name)
    return next((folder / "src").iterdir()), folder / "lib"


def try_module(module: str, names: list[str], original: list[Path], outside: list[Path], limit: float) -> list[Result]:
    results = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        first, second = (describe(original, module, names, folder) for _ in range(2))
        for name in first if isinstance(first, dict) else ():
            word = f"{module}.{name}"
            try:
                text = build(word, limit)
            except JodError as error:
                results.append(Result(word, "refused", f"{error.place}: {error.cause}"))
            except TooSlow:
                results.append(Result(word, "slow", f"over {limit:g} s"))
            except Exception as error:
                results.append(Result(word, "wrong", f"the linker crashed: {error!r}"))
            else:
                (folder / "built.py").write_text(text, encoding="utf-8")
                built = describe([folder, *outside], "built", [name], folder)
                steady = isinstance(second, dict) and first[name] == second[name]
                fault = built if isinstance(built, str) else difference(first[name], built.get(name)) if steady else ""
                results.append(Result(word, "wrong" if fault else "right", fault, len(text.encode())))
    return results


def difference(expected: object, found: object) -> str:
    if isinstance(expected, list) and isinstance(found, list) and expected != found:
        expected, found = (
            [line for line in expected if line not in found],
            [line for line in found if line not in expected],
        )
        return f"{str(expected)[:150]} became {str(found)[:150]}"
    return "" if expected == found else f"{expected} became {found}"


def sweep(spec: str, sample: int, limit: float) -> list[Result]:
    if spec == "stdlib":
        source, original, outside = Path(sysconfig.get_path("stdlib")), [], []
        paths = [path for path in source.iterdir() if path.suffix == ".py" or (path / "__init__.py").exists()]
        paths = [path for path in paths if path.stem.startswith("_") or not LEFT_OUT.search(path.stem)]
    else:
        package, libraries = fetch(spec)
        paths, original, outside = [package], [package.parent, libraries], [libraries]
    jodpy.put(*paths, skip_bad=True)
    words = [row.name for row in jodpy.ls() if row.kind != "test" and not LEFT_OUT.search(row.name)]
    by_module = collections.defaultdict(list)
    for word in sorted(random.Random(0).sample(words, min(sample or len(words), len(words)))):
        by_module[word.rpartition(".")[0]].append(word.rpartition(".")[2])
    terminal = Console(stderr=True)
    with ProcessPoolExecutor() as pool:
        jobs = [pool.submit(try_module, *each, original, outside, limit) for each in by_module.items()]
        done = track(
            as_completed(jobs), spec, len(jobs), console=terminal, transient=True, disable=not sys.stderr.isatty()
        )
        return sorted(result for job in done for result in job.result())


def print_row(label: str, results: list[Result]) -> None:
    counts = collections.Counter(result.outcome for result in results)
    median = statistics.median([result.size for result in results if result.size] or [0])
    print(f"| {label} | {' | '.join(str(counts[outcome]) for outcome in OUTCOMES)} | {median:,.0f} |", flush=True)


def print_reasons(results: list[Result], outcomes: list[str]) -> None:
    words = collections.defaultdict(list)
    for result in results:
        if result.outcome in outcomes:
            words[result.outcome, result.reason].append(result.word)
    for (outcome, reason), alike in words.items():
        print(f"  {outcome} {len(alike)}, as {alike[0]}: {reason}", file=sys.stderr)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("specs", nargs="*", default=[*PACKAGES, "stdlib"])
    parser.add_argument("--sample", type=int, default=0, help="at most this many words of each")
    parser.add_argument("--limit", type=float, default=10, help="seconds of CPU time for one build, or 0 for no limit")
    parser.add_argument("--verbose", action="store_true", help="list the refusals too")
    options = parser.parse_args()
    everything = []
    print(f"| code | {' | '.join(OUTCOMES)} | median bytes |\n|---|{'---:|' * len(OUTCOMES)}---:|", flush=True)
    for spec in options.specs:
        with tempfile.TemporaryDirectory() as home, contextlib.chdir(home):
            os.environ["JOD_HOME"] = home
            results = sweep(spec, options.sample, options.limit)
        print_row(spec.split(":")[0], results)
        print_reasons(results, ["wrong", "slow", "refused"] if options.verbose else ["wrong", "slow"])
        everything += results
    print_row("all", everything)
    return int(any(result.outcome == "wrong" for result in everything))


if __name__ == "__main__":
    sys.exit(main())
