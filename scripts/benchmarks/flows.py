"""A built flow of 100 commands, beside a shell loop that starts `sh -c` as often."""

import os
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import JOD, Row, compare, once

COMMANDS = 100


def measure(scratch: Path) -> Iterator[Row]:
    run = partial(once, cwd=scratch, env={**os.environ, "JOD_HOME": str(scratch / "home")})
    for name, word in [("plain", "x"), ("tagged", "{{ vars.word }}")]:
        entries = "".join(f'    c{n}:\n      command: "echo {word} {n}"\n' for n in range(COMMANDS))
        (scratch / f"{name}.yml").write_text(f"variables: {{word: x}}\nwork:\n  commands:\n{entries}")
        run([*JOD, "mls", f"{name}.yml", "-o", f"{name}.py"])
    loop = f'n=0; while [ $n -lt {COMMANDS} ]; do /bin/sh -c "echo x $n"; n=$((n + 1)); done'
    commands = [["/bin/sh", "-c", loop], *([sys.executable, each] for each in ("-cpass", "plain.py", "tagged.py"))]
    shell, python, plain, tagged = compare(*(partial(run, each) for each in commands), repeats=15)
    against = "a shell loop of as many `sh -c`, plus Python's start"
    for what, timing in [("commands", plain), ("commands with a tag each", tagged)]:
        yield Row(f"a built flow of {COMMANDS} {what}", timing.seconds / (shell.seconds + python.seconds), 2, against)
