import sys

import pytest

from jodpy.api.putting import put
from jodpy.program.codebase import Codebase
from jodpy.store.path import DictionaryPath


@pytest.fixture
def codebase(write):
    with DictionaryPath() as path:

        def codebase(files):
            put(write(files))
            return Codebase(path)

        yield codebase


def test_uses_are_found_under_any_name_and_not_under_a_namesake(codebase):
    code = codebase(
        {
            "a.py": "def f(): ...",
            "b.py": "from a import f as g\nfrom c import f\nf()",
            "c.py": "def f(): ...",
            "d.py": "import b\nfrom b import *\ndef h():\n    from b import g as k\n    return k, g, b.g, b.f",
        }
    )
    uses = code.uses_of(code.symbol_of(code.path.word("a.f")))
    assert sorted(".".join(use.ref.chain) for use in uses if use.reads) == ["b.g", "g", "k"]


def test_dependents_include_those_that_import_in_a_function(codebase):
    code = codebase({"a.py": "", "b.py": "def f():\n    import a", "c.py": "import b", "d.py": "import os"})
    assert [unit.name for unit in code.dependents([code.unit(code.path.module("a"))])] == ["a", "b", "c"]


@pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are deferred from 3.14")
def test_forward_references_are_told_from_other_annotations(codebase):
    code = codebase({"a.py": "class A: ...\ndef f(a: A, b: B, c: int, d: Nowhere, e: 'B'): ...\nclass B: ..."})
    uses = code.uses(code.unit(code.path.module("a")).statements[1])
    assert [use.symbol.name for use in uses if code.resolver.is_forward_reference(use)] == ["B", "Nowhere"]
