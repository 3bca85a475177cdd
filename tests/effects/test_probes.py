"""Statements that change what a root gives, by every route that could be thought of, are never silently dropped."""

from pathlib import Path

import linking
import pytest

_, *SECTIONS = Path(__file__).with_name("probes.txt").read_text(encoding="utf-8").split("\n== ")
PROBES = [pytest.param(*section.split("\n", 1), id=section.split()[0]) for section in SECTIONS]


def case(heading, code, module):
    default = "" if "def f(" in code or ", f = " in code else "def f(): return L\n"
    libraries = {"libraries": heading.split()[1:]} if " " in heading else {}
    files = {f"{module.replace('.', '/')}.py": f"L = []\n{code}\n{default}"}
    return {"roots": [f"{module}.f"], "probe": "print(f())", "files": files, **libraries}


@pytest.mark.parametrize(("heading", "code"), PROBES)
def test_in_a_library(heading, code):
    probe = case(heading, code, "lib.m")
    probe["files"]["lib/__init__.py"] = ""
    linking.check(probe)


@pytest.mark.parametrize(("heading", "code"), PROBES)
def test_in_a_script_it_is_kept_or_asked_about(heading, code):
    linking.check(case(heading, code, "m") | {"may_refuse": ["# jod: keep"]})
