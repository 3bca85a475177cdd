"""Times whole processes. Every figure is a ratio to a peer that was measured in the same run."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

JOD = [str(Path(sys.executable).with_name("jod"))]


class Timing(NamedTuple):
    seconds: float  # wall time
    cpu_seconds: float
    megabytes: float  # peak memory of the largest process


class Row(NamedTuple):
    """One line of the report. It is met if `value` is at most `limit`."""

    what: str
    value: float
    limit: float | None
    against: str


def once(command: Sequence[object], **options) -> Timing:
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        process = subprocess.Popen([str(part) for part in command], stdout=log, stderr=log, **options)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - start, status
        if status:
            log.seek(0)
            raise SystemExit(f"{command} failed:\n{log.read().decode(errors='replace')[-2000:]}")
    return Timing(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def compare(*runs: Callable[[], Timing], repeats: int = 5) -> list[Timing]:
    """The median timing of each. They take turns, so that a change in the machine's load falls on all alike."""
    rounds = [[run() for run in runs] for _ in range(repeats)]
    return [Timing(*map(statistics.median, zip(*timings, strict=True))) for timings in zip(*rounds, strict=True)]


def peers(*requirements: str) -> Path:
    """The Python of a cached environment that has these packages, which jodpy itself does not need."""
    name = "-".join(requirements).replace("/", "_")
    folder = Path(tempfile.gettempdir(), f"jodpy-peers-{sys.implementation.cache_tag}", name)
    if not (folder / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([folder / "bin" / "python", "-m", "pip", "install", "-q", *requirements], check=True)
        (folder / "ready").touch()
    return folder / "bin" / "python"
