"""Imports point one way, jodpy knows nothing of ETL, and the shipped dictionaries nothing of jodpy."""

import ast
import tomllib
from pathlib import Path

import pytest

import jodpy

ROOT = Path(__file__).parent.parent
# Each may import those after it.
LAYERS = [
    {"__main__", "__init__", "ipython"},
    {"cli"},
    {"api"},
    {"refactor", "analyze", "literate", "runner"},
    {"link"},
    {"effects"},
    {"program"},
    {"store"},
    {"source"},
    {"errors", "atomic", "resources"},
]
SHIPPED = sorted(path.parent for path in ROOT.glob("dictionaries/*/jod.toml"))


def imports(folder):
    for file in sorted(folder.rglob("*.py")):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from ((file, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield from ((file, f"{node.module}.{alias.name}") for alias in node.names)


def depth(name):
    return next(number for number, names in enumerate(LAYERS) if name in names)


def test_imports_point_down():
    upward = []
    for file, module in imports(ROOT / "jodpy"):
        own, (top, *below) = file.relative_to(ROOT / "jodpy").parts[0].removesuffix(".py"), module.split(".")
        if top != "jodpy":
            continue
        # The package's own namespace is the API.
        target = below[0] if below and any(below[0] in names for names in LAYERS) else "api"
        if depth(target) < depth(own) and module != "jodpy.__version__":
            upward.append(f"{file.relative_to(ROOT)} imports {module}")
    assert upward == []


def test_only_the_store_opens_dictionaries_and_no_shipped_code_is_imported():
    forbidden = {folder.name for folder in SHIPPED} | {"etl_base"}
    found = [(file.relative_to(ROOT).parts[1], module.partition(".")[0]) for file, module in imports(ROOT / "jodpy")]

    assert {layer for layer, top in found if top in ("sqlite3", "sqlite_utils")} == {"store"}
    assert [pair for pair in found if pair[1] in forbidden] == []


@pytest.mark.parametrize("folder", SHIPPED, ids=lambda folder: folder.name)
def test_a_shipped_dictionary_imports_only_the_dictionaries_that_it_needs(folder):
    needs = tomllib.loads((folder / "jod.toml").read_text(encoding="utf-8")).get("needs", [])
    others = ({folder.name for folder in SHIPPED} | {"jodpy"}) - {folder.name, *needs}

    assert [(file.name, module) for file, module in imports(folder) if module.partition(".")[0] in others] == []


@pytest.mark.parametrize("folder", SHIPPED, ids=lambda folder: folder.name)
def test_every_shipped_word_has_a_summary_and_check_finds_no_fault(folder, jod):
    with jodpy.using(folder.name):
        assert [row.name for row in jodpy.ls() if not row.summary and ".tests." not in row.name] == []
    jod("check", "-d", folder.name)
