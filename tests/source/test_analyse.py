import sys
import sysconfig
import textwrap
from pathlib import Path

import pytest

from jodpy.errors import BadSource
from jodpy.link.verify import global_names
from jodpy.source.analyse import analyse
from jodpy.source.model import DEFERRED, LATE, LOCAL, PINNED, WEAK
from jodpy.source.text import decode


def words_of(source):
    return {word.name: word for word in analyse(textwrap.dedent(source)).words}


def test_words_have_kinds_and_summaries():
    words = words_of('''
        import os

        # Section: rates.

        # Agreed with finance. Do not change.
        RATE = 2
        LIMIT = 5  # rows at most
        URL = "http://x/#top"  # noqa: E501
        try:
            from fast import parse
        except ImportError as error:
            def parse(text):
                """Read a row,
                slowly.

                More.
                """
        class Row: pass
        def test_connection(): return os.name
        def test_parse(): assert parse("")
        temporary = 1
        del temporary
        if __name__ == "__main__":
            arguments = []
    ''')

    assert {name: (word.kind, word.summary) for name, word in words.items()} == {
        "RATE": ("noun", "Agreed with finance."),
        "LIMIT": ("noun", "rows at most"),
        "URL": ("noun", ""),
        "parse": ("function", "Read a row, slowly."),
        "Row": ("class", ""),
        "test_connection": ("function", ""),
        "test_parse": ("test", ""),
    }


def test_a_word_is_made_of_the_parts_that_bind_or_plainly_change_it():
    words = words_of("A = {}\nB = 1\nA['x'] = B\nfor n in range(2):\n    A.update(n=n)\nprint(A)\n")

    assert words["A"].parts == [0, 2, 3]


def test_a_part_keeps_its_comments_and_not_its_neighbours():
    text = "#!/bin/python\n# About a.\na = 1; b = 2  # about b\n\n"
    text += "def f():\n    pass\n    # closing f\n\n# About c.\nc = 3\n"

    assert [text[part.start : part.end] for part in analyse(text).outline.parts] == [
        "# About a.\na = 1",
        "b = 2  # about b",
        "def f():\n    pass\n    # closing f",
        "# About c.\nc = 3",
    ]


def test_a_directive_in_a_string_is_only_text():
    parts = analyse('a = "# jod: keep"\nif a:\n   \\\n  # jod: uses x, y\n b = 1\n').outline.parts

    assert [part.directives for part in parts] == [[], [["uses", "x", "y"]]]


@pytest.mark.parametrize("name", ["argparse", "dataclasses", "enum", "typing", "traceback", "asyncio/base_events"])
def test_every_global_that_the_compiler_sees_is_found_at_its_place(name):
    text = decode(Path(sysconfig.get_path("stdlib"), f"{name}.py").read_bytes(), name)
    refs = [ref for detail in analyse(text).details for ref in detail.refs if not ref.flags & (LOCAL | WEAK)]

    assert {ref.chain[0] for ref in refs} >= global_names(text)[0] - {"__class__"}
    assert all(text[ref.spans[0] : ref.spans[1]] == ref.chain[0] for ref in refs)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a = 1\ndef f(:\n", "x.py:2: "),
        ("a = 1\nreturn a\n", "x.py:2: 'return' outside"),
        ("a\n\0", "x.py:2: "),
        ("(" * 500, "x.py"),
    ],
)
def test_what_python_would_refuse_is_refused_with_its_place(text, message):
    with pytest.raises(BadSource, match=message):
        analyse(text, place="x.py")


def flags_of(source, name):
    return next(ref.flags for detail in analyse(source).details for ref in detail.refs if ref.chain[0] == name)


def test_an_annotation_is_deferred_from_python_3_14():
    assert bool(flags_of("def f(row: Row): ...", "Row") & LATE) == (sys.version_info >= (3, 14))
    assert not flags_of("def f(row: 'Row'): ...", "Row") & DEFERRED


@pytest.mark.skipif(sys.version_info < (3, 14), reason="t-strings are new in 3.14")
def test_a_name_in_a_template_string_cannot_be_respelled():
    assert [bool(flags_of("t'{RATE:{WIDTH}}'", name) & PINNED) for name in ("RATE", "WIDTH")] == [True, False]


def test_a_string_in_brackets_is_a_type_only_after_a_generic():
    refs = [ref.chain[0] for detail in analyse("type['Row'], type.__dict__['mro']").details for ref in detail.refs]
    assert refs == ["type", "Row", "type"]


def test_annotations_are_lazy_under_any_name_for_the_feature():
    assert analyse("from __future__ import annotations as _annotations").outline.lazy_annotations
