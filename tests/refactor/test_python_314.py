import sys

import pytest

import jodpy

pytestmark = pytest.mark.skipif(sys.version_info < (3, 14), reason="t-strings and deferred annotations")


@pytest.mark.parametrize("field", ["{RATE}", "{RATE=}", "{RATE + 1:>5}", "{lib.RATE}"])
def test_a_name_in_a_t_string_is_data_so_a_rename_asks_first(project, field):
    main = f'import lib\nfrom lib import RATE\nprint(t"{field}".values)\n'
    p = project({"lib.py": "RATE = 1\n", "main.py": main})
    p.refuses("rename", "RATE", "TAX", match="main.py:3")
    jodpy.rename("RATE", "TAX", force=True)
    p.expect({"lib.py": "TAX = 1\n", "main.py": main.replace("RATE", "TAX")})


def test_a_word_with_a_t_string_moves(project):
    a = 'RATE = 1\n\n\ndef f():\n    return t"{RATE=}".strings\n'
    p = project({"a.py": a, "main.py": "from a import f\nprint(f())\n"})
    jodpy.move("f", "b")
    p.works()


FORWARD = """
    from dataclasses import dataclass
    from typing import TYPE_CHECKING
    if TYPE_CHECKING:
        from nowhere import Frame
    @dataclass
    class Order:
        line: Line
    class Line:
        def load(self, frame: Frame) -> Line: ...
"""
MAIN = "import annotationlib, a\nprint(annotationlib.get_annotations(a.Order)['line'] is a.Line)\n"


def test_deferred_annotations_follow_a_rename(project):
    p = project({"a.py": FORWARD, "main.py": MAIN})
    jodpy.rename("Line", "Item")
    p.expect({"a.py": FORWARD.replace("Line", "Item"), "main.py": MAIN.replace("Line", "Item")})


@pytest.mark.parametrize("word", ["Line", "Order"])
def test_deferred_annotations_get_their_imports_in_a_move(project, word):
    p = project({"a.py": FORWARD, "main.py": MAIN})
    jodpy.move(word, "b")
    p.works()
