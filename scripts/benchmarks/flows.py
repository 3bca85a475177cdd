"""A built flow of 100 commands, beside a shell loop that starts `sh -c` as often."""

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
    loop = f'n=0; while [ $n -lt {COMMANDS} ]; do /bin/sh -c "echo x $n"; n=$((n + 1)); done'
    (scratch / "bare.py").write_text(BARE_LOOP)
    scripts = ["-cpass", "plain.py", "tagged.py", "bare.py"]
    commands = [["bash", "-c", loop], ["/bin/sh", "-c", loop], *([sys.executable, each] for each in scripts)]
    bash, sh, python, plain, tagged, bare = compare(*(partial(run, each) for each in commands), repeats=21)
    for what, timing, limit in [
        (f"a built flow of {COMMANDS} commands", plain, 2),
        ("the same with a tag in each command", tagged, None),
        ("a bare Python loop of `subprocess.run`", bare, None),
    ]:
        what, seconds = f"{what}, less Python's start", timing.seconds - python.seconds
        yield Row(what, seconds / bash.seconds, limit, f"a bash loop of `sh -c`, {bash.seconds * 1000:.0f} ms")
        yield Row(what, seconds / sh.seconds, None, f"the same loop in /bin/sh, {sh.seconds * 1000:.0f} ms")
