"""Small jobs as one file, beside the installed job, shiv and stickytape; with $PYINSTALLER set, PyInstaller too.

JOBS names another file of jobs.
"""

import os
import shutil
import statistics
import subprocess
import tomllib
from collections.abc import Iterator
from contextlib import chdir, suppress
from functools import partial
from pathlib import Path
from unittest.mock import patch

from harness import JOD, Row, compare, once, peers

JOBS = Path(os.getenv("JOBS") or Path(__file__).parents[2] / "tests/forms/apps.toml")
APPS = tomllib.loads(JOBS.read_text(encoding="utf-8"))["app"]
Figures = dict[str, dict[str, float]]  # by tool: whether it was right, its size, and its times to build and to run


def measure(scratch: Path) -> Iterator[Row]:
    variables = {"XDG_CACHE_HOME": f"{scratch}/cache", "SHIV_ROOT": f"{scratch}/shiv", "PYTHONDONTWRITEBYTECODE": ""}
    results = []
    for app in APPS:
        (scratch / app["name"]).mkdir()
        with chdir(app["name"]), patch.dict(os.environ, variables):
            results.append(compared(app))

    def ratio(figure: str, tool: str, base: str) -> float:
        pairs = [(found[tool], found[base]) for found in results if found[tool]["right"] and found[base]["right"]]
        return statistics.median(ours[figure] / theirs[figure] for ours, theirs in pairs) if pairs else float("nan")

    yield Row("a warm `.pyz` runs", ratio("run", "`.pyz`", "installed"), 1.1, "the installed job")
    yield Row("a `.pyz` builds", ratio("build", "`.pyz`", "shiv"), 3, "shiv, given the installed packages")
    yield Row("a `.pyz`'s size", ratio("size", "`.pyz`", "shiv"), 1, "shiv's file")
    slowest = max(found["`.py`"].get("build", 0) for found in results)
    yield Row("the slowest `.py` build, in seconds of CPU", slowest, 10, "")
    for tool in list(results[0])[1:]:
        right = [found[tool] for found in results if found[tool]["right"]]
        pure = [found[tool]["right"] for found in results if found["installed"]["pure"]]
        size = statistics.median([found["size"] for found in right] or [0]) / 1000
        against = f"{sum(pure)} of the {len(pure)} without compiled code; median {size:,.0f} kB"
        yield Row(f"jobs of {len(APPS)} that are right with {tool}", len(right), None, against)
        if tool != "`.pyz`":
            yield Row(f"a warm run with {tool}", ratio("run", tool, "installed"), None, "the installed job")


def compared(app: dict) -> Figures:
    python, tools = peers(*app["install"]), peers("shiv==1.0.8", "stickytape==0.2.1").parent
    site = packages_of(python)
    is_pure = not any(site.rglob("*.so"))
    Path("src").mkdir()
    Path("src/job.py").write_text(app["job"], encoding="utf-8")
    Path("src/start.py").write_text("import job\njob.main()\n")
    mls = [*JOD, "mls", "--main", "job.main", "--python", python, "-o"]
    shiv = [tools / "shiv", "--site-packages", site, "--site-packages", "src", "-e", "job:main", "-o"]
    tape = [tools / "stickytape", "src/start.py", "--add-python-path", site, "--output-file"]
    builds = {  # what is stored first, the command, and its file
        "`.pyz`": (["src/job.py"], mls, "jod.pyz"),
        "`.py`": ([site, "src/job.py"] if is_pure else ["src/job.py"], mls, "jod.py"),
        "shiv": ([], shiv, "shiv.pyz"),
        "stickytape": ([], tape, "tape.py"),
    }
    if os.getenv("PYINSTALLER"):  # which takes minutes
        freeze = [peers("pyinstaller", *app["install"]), "-m", "PyInstaller", "-F", "--distpath", ".", "src/start.py"]
        builds["PyInstaller"] = ([], [*freeze, "-n"], "frozen")
    runs = {"installed": [python, "src/start.py"]}
    expected, figures = printed(runs["installed"]), {"installed": {"right": 1.0, "pure": is_pure}}
    for tool, (stored, command, file) in builds.items():
        figures[tool], variables = {"right": 0}, {**os.environ, "JOD_HOME": f"{Path(file).absolute()}.home"}
        with suppress(SystemExit):  # a build that fails is not right
            if stored:
                once([*JOD, "put", *stored], env=variables)
            figures[tool] |= {"build": once([*command, file], env=variables).cpu_seconds, "size": os.path.getsize(file)}
            # The tools' Python starts as the installed job's does, but has none of the job's packages.
            run = [f"./{file}"] if tool == "PyInstaller" else [tools / "python", file]
            if expected is not None and printed(run) == expected:
                runs[tool], figures[tool]["right"] = run, 1
    for tool, timing in zip(runs, compare(*(partial(once, run) for run in runs.values()), repeats=3), strict=True):
        figures[tool]["run"] = timing.seconds
    return figures


def packages_of(python: Path) -> Path:
    """A copy of an environment's packages without pip and setuptools, which shiv would pack too."""
    unwanted = shutil.ignore_patterns("pip", "pip-*", "setuptools*", "pkg_resources", "*distutils*", "__pycache__")
    return Path(shutil.copytree(next(python.parents[1].glob("lib/*/site-packages")), "site-packages", ignore=unwanted))


def printed(command: list) -> bytes | None:
    done = subprocess.run(command, capture_output=True, timeout=120)
    return None if done.returncode else done.stdout
