"""Runs the named benchmarks, or all, and prints a Markdown table.

Each is a module in this folder with `def measure(scratch: Path) -> Iterator[Row]`. It runs in
`scratch`, with a JOD_HOME of its own.
"""

import compileall
import contextlib
import importlib
import os
import sys
import tempfile
from pathlib import Path

import jodpy

KNOWN = sorted(path.stem for path in Path(__file__).parent.glob("*.py") if path.stem not in ("__main__", "harness"))


def main(names: list[str]) -> int:
    if unknown := set(names) - set(KNOWN):
        sys.exit(f"No benchmark is named {', '.join(unknown)}. There are: {', '.join(KNOWN)}.")
    # An installed package has its bytecode; a checkout may not.
    compileall.compile_dir(Path(jodpy.__file__).parent, quiet=1)
    missed = 0
    print("| measure | result | limit | against |\n|---|---:|---:|---|")
    for name in names or KNOWN:
        with tempfile.TemporaryDirectory(prefix="jod-bench-") as scratch, contextlib.chdir(scratch):
            os.environ["JOD_HOME"] = str(Path(scratch, "home"))
            for row in importlib.import_module(name).measure(Path(scratch)):
                short = row.limit is not None and row.value > row.limit
                missed += short
                value = f"{row.value:,.2f}" if row.value < 100 else f"{row.value:,.0f}"
                limit = "" if row.limit is None else f"{row.limit:,g}"
                print(f"| {row.what} | {value}{' (missed)' if short else ''} | {limit} | {row.against} |", flush=True)
    return int(missed > 0)


if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).resolve().parent)
    sys.exit(main(sys.argv[1:]))
