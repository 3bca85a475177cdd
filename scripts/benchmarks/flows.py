"""A built flow of 100 commands, beside a bare Python loop of `subprocess.run`."""

import os
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import JOD, Row, compare, once

COMMANDS = 100
BARE_LOOP = f"""
import subprocess
for n in range({COMMANDS}):
    print(subprocess.run(f"echo x {{n}}", shell=True, capture_output=True, text=True).stdout, end="", flush=True)
"""


def measure(scratch: Path) -> Iterator[Row]:
    run = partial(once, cwd=scratch, env={**os.environ, "JOD_HOME": str(scratch / "home")})
    for name, word in [("plain", "x"), ("tagged", "{{ vars.word }}")]:
        entries = "".join(f'    c{n}:\n      command: "echo {word} {n}"\n' for n in range(COMMANDS))
        (scratch / f"{name}.yml").write_text(f"variables: {{word: x}}\nwork:\n  commands:\n{entries}")
        run([*JOD, "mls", f"{name}.yml", "-o", f"{name}.py"])
    (scratch / "bare.py").write_text(BARE_LOOP)
    runs = (
        partial(run, [sys.executable, script]) for script in ["-cpass", "bare.py", "plain.py", "tagged.py", "-mplain"]
    )
    python, bare, plain, tagged, cached = compare(*runs, repeats=21)
    peer = bare.seconds + python.seconds
    against = f"a Python script that only loops over `subprocess.run`, plus Python's start, {peer * 1000:.0f} ms"
    yield Row(f"a built flow of {COMMANDS} commands", plain.seconds / peer, 1, against)
    yield Row("the same with a tag in each command", tagged.seconds / peer, None, against)
    yield Row("the first as `python -m`, which keeps the compiled code", cached.seconds / peer, None, against)
