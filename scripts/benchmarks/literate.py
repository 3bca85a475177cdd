"""`jod lit` on real definitions, against the time that it takes to import WeasyPrint."""

import ast
import re
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path

from harness import JOD, Row, compare, once

WORDS = 106
LINES = 1300
COPIES = 10
# Modules whose definitions name each other often, so that the pages are full of links.
MODULES = ("statistics", "shutil", "inspect", "base64", "calendar", "gettext", "mimetypes", "tempfile")


def sample() -> dict[str, str]:
    """Modules made of WORDS functions of the standard library, of about LINES lines together."""
    modules, words, lines = {}, 0, 0
    for name in MODULES:
        text = Path(sysconfig.get_path("stdlib"), f"{name}.py").read_text("utf-8")
        chosen = {}
        for node in ast.parse(text).body:
            if isinstance(node, ast.FunctionDef) and not node.decorator_list and node.name not in chosen:
                size = node.end_lineno - node.lineno + 1
                if words < WORDS and lines + size <= (words + 2) * LINES / WORDS and not _is_dynamic(node):
                    chosen[node.name] = node, ast.get_source_segment(text, node)
                    words, lines = words + 1, lines + size
        if chosen:
            modules[name] = _module(name, chosen)
    assert words == WORDS, words
    assert lines > LINES * 0.95, lines
    return modules


def _is_dynamic(node: ast.AST) -> bool:
    names = {inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name)}
    return bool(names & {"eval", "exec", "globals", "__import__", "__file__"}) or "global " in ast.unparse(node)


def _module(name: str, chosen: dict[str, tuple[ast.AST, str]]) -> str:
    """The functions, which take all else that they need from the real module."""
    used = {inner.id for node, _ in chosen.values() for inner in ast.walk(node) if isinstance(inner, ast.Name)}
    needed = sorted((used & set(vars(__import__(name)))) - set(chosen) - {"__name__"})
    return "\n\n\n".join([f"from {name} import {', '.join(needed)}", *(code for _, code in chosen.values())]) + "\n"


def store(folder: Path, copies: int) -> None:
    """Make a group named as the folder. Every word is in its interface, which is the slower case."""
    folder.mkdir()
    files = []
    for copy in range(copies):
        for number, (name, text) in enumerate(sample().items()):
            own = "|".join(re.findall(r"^def (\w+)", text, re.MULTILINE))
            files.append(folder / f"{folder.name}_{name}{copy}.py")
            files[-1].write_text(re.sub(rf"(?<![\w.])({own})\b", rf"\g<1>{number}{copy}", text), "utf-8")
    once([*JOD, "put", folder])
    once([*JOD, "grp", folder.name, *(file.stem for file in files)])


def measure(scratch: Path) -> Iterator[Row]:
    store(scratch / "small", 1)
    store(scratch / "large", COPIES)
    floor, small, html = compare(
        lambda: once([sys.executable, "-c", "import weasyprint"]),
        lambda: once([*JOD, "lit", "small", "-o", "small.pdf"]),
        lambda: once([*JOD, "lit", "small", "-o", "small.html"]),
    )
    large = once([*JOD, "lit", "large", "-o", "large.pdf"])
    against = f"times `import weasyprint` ({floor.seconds:.2f} s)"
    yield Row(f"`lit`, PDF of {WORDS} words", small.seconds / floor.seconds, 7, against)
    yield Row(f"`lit`, HTML of {WORDS} words", html.seconds / floor.seconds, None, against)
    many = f"`lit`, PDF of {WORDS * COPIES:,} words"
    yield Row(many, large.seconds / small.seconds, 10, f"times {WORDS} words ({small.seconds:.1f} s)")
    yield Row(f"{many}, peak memory", large.megabytes, 1000, "MB")
