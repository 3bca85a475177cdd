import json
from pathlib import Path

import pytest

import jodpy
from jodpy.analyze.statistics import count_tokens

FILES = {
    "lib.py": '''
        import re
        # Names, with an é.
        TABLE = {"a": "alpha" * 3, "b": "beta", "c": "gamma", "d": "delta", "e": "epsilon"}
        GAP = " "
        def clean(text):
            """Clean it.

            >>> clean("a")
            'a'
            """
            return re.sub(GAP, "", text) if text and text.strip() else ""
        def rows(lines):
            return [TABLE[clean(each)] for each in lines if each] or rows(["a"])
    ''',
    "job.py": "from lib import rows as read, clean\n"
    "def main():\n    return read([clean('a')])\nif __name__ == '__main__':\n    main()\n",
}


@pytest.mark.parametrize("options", [{}, {"main": "job"}, {"define": ["GAP=-"]}])
def test_stats_agree_with_the_files_that_are_written(store, options):
    store(FILES)
    jodpy.grp("etl", "rows")
    found = jodpy.stats("etl", **options)
    built = jodpy.mls("etl", out="full.py", **options)
    jodpy.compj("etl", out="small.py", **options)
    assert (found.script_bytes, found.minimized_bytes) == (
        Path("full.py").stat().st_size,
        Path("small.py").stat().st_size,
    )
    assert (found.words, found.script_lines) == (len(built.words), Path("full.py").read_bytes().count(b"\n"))
    assert found.tokens == count_tokens(built.text)
    assert found.mean_bytes_per_word == round(found.minimized_bytes / found.words, 1)
    assert found.largest_noun == "lib.TABLE"
    assert 60 < found.minimized_bytes - found.minimized_bytes_without_largest_noun < 80


def test_measures_of_a_whole_dictionary(store):
    store(FILES)
    found = jodpy.stats()
    assert {row.name: row[3:] for row in found.per_word} == {
        "job.main": (1, 0, 2, False, False),
        "lib.TABLE": (1, 1, 0, True, False),
        "lib.GAP": (1, 1, 0, False, True),
        "lib.clean": (3, 2, 1, True, True),
        "lib.rows": (4, 1, 2, False, False),
    }
    assert (found.documented, found.tested, found.max_complexity, found.mean_complexity) == (0.4, 0.4, 4, 2.7)


def test_stats_json_is_flat(store, jod):
    store(FILES)
    found = json.loads(jod("stats", "lib.rows", "--json").stdout)
    assert (found["words"], found["tested"], found["max_fan_out"]) == (4, 0.5, 2)
    assert found["script_bytes"] > found["minimized_bytes"]


def test_uses_goes_both_ways(store, jod):
    store(FILES)
    assert jod("uses", "lib.rows").stdout.splitlines() == [
        "lib.rows",
        "  uses",
        "  ├─ lib.TABLE",
        "  └─ lib.clean",
        "     └─ lib.GAP",
        "  used by",
        "  └─ job.main",
        "     └─ job (top level)",
    ]
    usage = jodpy.uses("lib.clean", depth=1)
    assert (usage.uses, usage.used_by, usage.outside) == (["lib.GAP"], ["job.main", "lib.rows"], ["re.sub"])


def test_uses_as_diagrams(store):
    store(FILES)
    usage = jodpy.uses("lib.clean", callers=False)
    assert '"lib.clean" -> "lib.GAP";' in usage.dot()
    assert usage.mermaid() == 'flowchart LR\n  n0["lib.clean"]\n  n1["lib.GAP"]\n  n0 --> n1\n'


def test_stats_count_what_is_carried(store, jod):
    store(
        FILES | {"pkg/__init__.py": "def a(): return 1\ndef b(): ...", "use.py": "import pkg\ndef f(): return pkg.a()"}
    )
    found = jodpy.stats("use.f", carry=["pkg"])
    jodpy.mls("use.f", carry=["pkg"], out="full.py")
    assert (found.words, found.carried_words, found.script_bytes) == (3, 2, Path("full.py").stat().st_size)
    assert [size[:3] for size in found.carried] == [("pkg", 1, 30)]
    assert "`--carry` names it" in jod("stats", "use.f", "--carry", "pkg").stdout
