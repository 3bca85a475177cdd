"""Python plug-ins, filters and workers."""

import os
import shlex
import sys
from pathlib import Path

import pytest
from etl.row_command import rows
from etl.row_job import transform_rows
from etl_base import EtlBase
from utils.errors import UserError

both = pytest.mark.parametrize("workers", [1, 2])


@both
def test_values_change_keys_come_and_go_and_order_is_kept(plugin, feed, read, workers):
    given = feed(9000)
    body = """
        if int(row["n"]) % 3 == 0:
            return None
        row["double"] = int(row["n"]) * self.factor
        del row["b"]
        return row
    """

    counts = rows(plugin(body, "self.factor = 2"), "in.csv", "out.csv", workers)

    kept = [{"n": row["n"], "a": row["a"], "double": str(int(row["n"]) * 2)} for row in given if int(row["n"]) % 3]
    assert read("out.csv") == kept
    assert counts == (9000, 6000, 3000, 0)


def test_an_init_need_not_call_super_and_neighbours_can_be_imported(write, feed, read):
    feed(1)
    source = """
        from dataclasses import dataclass
        from etl_base import EtlBase
        from rows_test_rates import RATE
        @dataclass
        class Settings:
            rate: "int"
        class Etl(EtlBase):
            def __init__(self):
                self.settings = Settings(RATE)
            def transform_row(self, row):
                return {"rate": self.settings.rate}
    """
    write({"month-end.py": source, "rows_test_rates.py": "RATE = 7"}, "mes plug-ins é")

    rows("mes plug-ins é/month-end.py", "in.csv", "out.jsonl")

    assert read("out.jsonl") == [{"rate": 7}]


@both
def test_before_action_runs_once_in_each_worker_and_prints_are_shown(plugin, feed, read, capfd, workers):
    feed(200)
    rows(
        plugin("import os, time\ntime.sleep(0.01)\nreturn {'pid': os.getpid()}", "print('ready')"),
        "in.csv",
        "out.jsonl",
        workers,
    )

    shown = capfd.readouterr()
    assert (shown.out, shown.err.count("ready")) == ("", workers)
    assert len({row["pid"] for row in read("out.jsonl")}) == workers


@both
@pytest.mark.parametrize(("out", "empty"), [("out.csv", ""), ("out.tsv", ""), ("out.parquet", None)])
def test_a_column_that_appears_late_is_kept(plugin, feed, read, workers, out, empty):
    given = feed(12000)

    rows(plugin("return {'late': 'x', **row} if row['n'] == '11999' else row"), "in.csv", out, workers)

    assert read(out) == [{**row, "late": "x" if row["n"] == "11999" else empty} for row in given]
    assert list(read(out)[0]) == ["n", "a", "b", "late"]


def test_a_plug_in_that_changes_folder_does_not_move_the_output(plugin, feed, read):
    given, here = feed(), Path.cwd()
    rows(plugin(before="import os; os.mkdir('work'); os.chdir('work')"), "in.csv", "out.csv")
    assert read(here / "out.csv") == given


def test_a_dict_that_the_plug_in_reuses_gives_distinct_rows(plugin, feed, read):
    feed(3)
    rows(plugin("self.out['n'] = row['n']\nreturn self.out", "self.out = {}"), "in.csv", "out.csv")
    assert read("out.csv") == [{"n": "1"}, {"n": "2"}, {"n": "3"}]


@both
def test_a_failure_names_the_first_bad_row_and_the_line_and_leaves_the_output(plugin, workers):
    Path("in.csv").write_text('n,note\n1,"two\nlines"\n' + "".join(f"{n},x\n" for n in range(2, 900)))
    Path("out.csv").write_text("old")
    name = plugin("if int(row['n']) >= 700:\n    row['x'] = 1 / 0\nreturn row")

    with pytest.raises(UserError) as caught:
        rows(name, "in.csv", "out.csv", workers)

    assert str(caught.value) == (
        "in.csv, row 700 (line 702): ZeroDivisionError: division by zero, at plugin.py:6: row['x'] = 1 / 0"
    )
    assert Path("out.csv").read_text() == "old"
    assert sorted(os.listdir()) == ["in.csv", "out.csv", "plugin.py"]


@pytest.mark.parametrize("out", ["out.csv", "out.jsonl", "out.parquet"])
@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        ("[1]", "gave a list"),
        ("False", "gave a bool"),
        ("{}", "no columns"),
        ("{1: 2}", "name 1 is not text"),
        ("{'x': {1}}", "type set"),
        ("{'x': [object()]}", "object"),
        ("{'x': '\\ud800'}", "surrogate"),
        ("exit(0)", "SystemExit"),
    ],
)
def test_an_answer_that_cannot_be_written_names_its_row(plugin, feed, out, answer, reason):
    feed(5)
    with pytest.raises(UserError, match=f"row 4 .*{reason}"):
        rows(plugin(f"from sys import exit\nreturn {answer} if row['n'] == '4' else row"), "in.csv", out)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = (", "plugin.py:1"),
        ("\nimport no_such_package", "No module named 'no_such_package', at plugin.py:2"),
        ("class Other: pass", "has no class Etl"),
        ("from etl_base import *\nclass Etl(EtlBase):\n def transform(self, row): pass", "no `transform_row`"),
        (
            "class Etl:\n def transform_row(self, row): pass\n def before_action(self): 1 / 0",
            "before the first row: ZeroDivisionError.*plugin.py:3",
        ),
    ],
)
@both
def test_a_broken_plug_in_is_explained(feed, source, message, workers):
    feed(0)
    Path("plugin.py").write_text(source)
    with pytest.raises(UserError, match=message):
        rows("plugin.py", "in.csv", "out.csv", workers)


@pytest.mark.parametrize("death", ["os.execlp('true', 'true')", "os.kill(os.getpid(), 9)"])
def test_a_worker_that_dies_fails_the_run(plugin, feed, death):
    feed(500)
    with pytest.raises(UserError, match="a worker died"):
        rows(plugin(f"import os\nif row['n'] == '300': {death}\nreturn row"), "in.csv", "out.csv", 2)
    assert not Path("out.csv").exists()


@both
def test_allowed_rejects_are_kept_as_they_came_with_their_reasons(plugin, read, workers):
    Path("in.csv").write_text("n,qty\n1,2\n2,x\n3,4,5\n4,0\n5,6\n")
    name = plugin("row['n'] = 'changed'\nreturn {'qty': int(row['qty'])} if row['qty'] != '0' else None")

    assert rows(name, "in.csv", "out.csv", workers, max_rejects=2) == (5, 2, 1, 2)

    assert read("out.csv") == [{"qty": "2"}, {"qty": "6"}]
    first, second = read("out.csv.rejects.jsonl")
    assert (first["row"], first["line"], first["data"]) == (2, 3, {"n": "2", "qty": "x"})
    assert "ValueError" in first["reason"]
    assert (second["row"], second["stage"], second["data"]) == (3, "extract", ["3", "4", "5"])
    with pytest.raises(UserError, match=r"(?s)row 3 .*More than 1 rows"):
        rows(name, "in.csv", "other.csv", workers, max_rejects=1)
    assert not Path("other.csv").exists()


def test_the_rejects_cannot_replace_the_input(plugin, feed):
    feed()
    with pytest.raises(UserError, match="overwrite"):
        rows(plugin(), "in.csv", "out.csv", max_rejects=1, rejects="./in.csv")


def test_a_class_can_be_given_from_python(feed, read):
    class Numbers(EtlBase):
        def transform_row(self, row):
            return {"n": int(row["n"])}

    feed(2)
    assert transform_rows(Numbers, Path("in.csv"), Path("out.jsonl")).written == 2
    assert read("out.jsonl") == [{"n": 1}, {"n": 2}]


def command(code):
    Path("filter.py").write_text(f"import json, sys\nfor row in map(json.loads, sys.stdin):\n    {code}\n")
    return f"{shlex.quote(sys.executable)} -S filter.py"


@pytest.mark.parametrize("code", ["print(json.dumps(row if keep else None))", "keep and print(json.dumps(row))"])
def test_a_command_skips_a_row_by_writing_null_or_nothing(feed, read, code):
    given = feed(9000)
    assert rows(command(f"keep = int(row['n']) % 3; {code}"), "in.csv", "out.csv") == (9000, 6000, 3000, 0)
    assert read("out.csv") == [row for row in given if int(row["n"]) % 3]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("sys.exit(3) if row['n'] == '7' else print(json.dumps(row))", "row 7 or a later one.*status 3"),
        ("print('debug')", "wrote 'debug', which is not a JSON object"),
        ("print('{}\\n{}')", "wrote 20 rows for 10"),
        ("row['n'] == '5' and print('{}')", "the command wrote a bad row"),
    ],
)
def test_a_command_that_goes_wrong_fails_the_run(feed, code, message):
    feed(10)
    with pytest.raises(UserError, match=message):
        rows(command(code), "in.csv", "out.csv")


def test_a_missing_plug_in_is_named(feed):
    feed()
    with pytest.raises(UserError, match=r"there is no plug-in nope\.py"):
        rows("nope.py", "in.csv", "out.csv")
    with pytest.raises(UserError, match=r"in\.csv is not a plug-in"):
        rows("in.csv", "nope.py", "out.csv")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_file_that_a_worker_cannot_save_fails_the_run(plugin, feed):
    feed()
    name = plugin("self.log.write('seen'); return row", before="type(self).log = open('/dev/full', 'w')")
    with pytest.raises(UserError, match="could not be saved"):
        transform_rows(name, "in.csv", "out.csv", 2)
    assert not Path("out.csv").exists()
