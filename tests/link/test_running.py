"""Entry points: command lines made from signatures, and `jod run`."""

import json
import subprocess
import sys

import pytest

import jodpy
from jodpy.errors import FileEdited, Refusal, UsageError

TOOLS = '''
    import datetime
    from pathlib import Path
    from typing import Literal, Optional

    LIMIT = [7]

    def load(source: Path, count: int, ratio: float = 0.5, *, dry_run: bool = False, cache=True, name=None,
             tags: list[int] | None = None, mode: Literal["a", "b"] = "a", day: Optional[datetime.date] = None,
             retries=3, limit: dict = LIMIT, pair: "tuple[str, ...]" = ()):
        """Load 100% of a file.

        Args:
            source: Where it is,
                on disk.
            ratio: At most 100%.
        """
        return repr([source.suffix, count, ratio, dry_run, cache, name, tags, mode, day, retries, limit, pair])

    def add(first: int, second: int = 10, /, *rest: int):
        return first + second + sum(rest)

    BATCH = 50 * 2

    def scale(size=BATCH, log=print):
        return size * 2

    def main(code: int):
        return code

    def nothing():
        pass

    def numbers(up_to: int):
        yield from range(up_to)

    async def later(text):
        return text * 2

    def parser(options):
        return options

    def own(argv):
        return argv

    def needs_frame(frame: "DataFrame"):
        pass

    class Polite(Exception):
        exit_code = 3

    def refuse():
        raise Polite("no thanks")
'''


@pytest.fixture
def run(write, capsys):
    jodpy.put(write({"tools.py": TOOLS}))

    def run(*words, status=0):
        assert jodpy.run(*words) == status
        captured = capsys.readouterr()
        return (captured.out + captured.err).strip()

    return run


def test_arguments_take_the_annotated_types_and_defaults_stay_the_functions_own(run):
    assert run("tools.load", "a.csv", "2") == "['.csv', 2, 0.5, False, True, None, None, 'a', None, 3, [7], ()]"

    options = (
        "--ratio 2 --dry-run --no-cache --name 007 --tags 1 2 --tags 3 --mode b --day 2024-02-29 --retries 1 --pair x"
    )
    assert run("tools.load", "a.csv", "2", *options.split()) == (
        "['.csv', 2, 2.0, True, False, '007', [1, 2, 3], 'b', datetime.date(2024, 2, 29), 1, [7], ('x',)]"
    )


def test_help_comes_from_the_docstring(run):
    text = " ".join(run("tools.load", "--help").split())

    assert "Load 100% of a file." in text
    assert "source Where it is, on disk." in text
    assert "At most 100%. (default: 0.5)" in text


def test_wrong_arguments_exit_with_2(run):
    assert "invalid int value: 'two'" in run("tools.load", "a.csv", "two", status=2)
    assert "invalid choice" in run("tools.load", "a.csv", "2", "--mode", "c", status=2)


@pytest.mark.parametrize(
    ("words", "output"),
    [
        ("add 1", "11"),
        ("add 1 2 3 --second 0", "6"),
        ("scale --size 4", "8"),
        ("nothing", ""),
        ("numbers 3", "0\n1\n2"),
        ("later ab", "abab"),
        ("parser x", "x"),
        ("own --anything at all", "['--anything', 'at', 'all']"),
    ],
)
def test_results_are_printed(run, words, output):
    assert run(*f"tools.{words}".split()) == output


def test_an_enum_is_given_by_value_or_by_name(run, write):
    kinds = """
        import enum
        class Base(enum.Enum): pass
        class Mode(Base):
            FAST = "fast"
            SAFE = "safe"
        class Level(enum.IntEnum):
            LOW = 1
            HIGH = 2
        Levels = list[Level]
    """
    job = """
        import kinds
        from kinds import Mode as How
        def pick(mode: "How", levels: kinds.Levels = (), other=kinds.Mode.SAFE):
            return [each.name for each in (mode, *levels, other)]
    """
    jodpy.put(write({"kinds.py": kinds, "picking.py": job}))

    assert run("pick", "fast") == "['FAST', 'SAFE']"
    assert run("pick", "SAFE", "--other", "fast", "--levels", "HIGH", "LOW") == "['SAFE', 'HIGH', 'LOW', 'FAST']"
    assert "invalid choice: 'slow' (choose from fast, safe)" in run("pick", "slow", status=2)


def test_a_stored_job_is_refused_once_a_file_that_it_includes_is_edited(write):
    files = {"job.sql": "-- include=part.sql\n", "part.sql": "-- target=log.n\nselect 1\n", "other.sql": "select 2\n"}
    jodpy.put(*(write(files) / name for name in files))
    write({"other.sql": "select 3\n"})
    assert "select 1" in jodpy.mls("job.sql").text

    write({"part.sql": "-- target=log.n\nselect 4\n"})

    for command in (jodpy.mls, jodpy.run):
        with pytest.raises(FileEdited, match=r"part\.sql"):
            command("job.sql")
    assert "select 1" in jodpy.mls("job.sql", stored=True).text


def test_mains_result_is_the_exit_status(run):
    assert run("tools.main", "4", status=4) == ""


def test_an_error_meant_for_the_user_has_no_traceback(run):
    assert run("tools.refuse", status=3) == "error: no thanks"


def test_what_cannot_be_an_entry_point_is_refused(run):
    with pytest.raises(Refusal, match="parameter frame"):
        jodpy.run("needs_frame")
    with pytest.raises(UsageError, match="not a function"):
        jodpy.run("tools.LIMIT")


def test_a_noun_that_hides_a_shipped_group_says_how_to_run_the_group(write):
    jodpy.put(write({"job.py": "rows = []"}))

    with pytest.raises(UsageError, match=r"job\.rows is not a function.*\n.*`group:rows`"):
        jodpy.run("rows")


def test_a_groups_entry_point_works_the_same_as_a_script(run):
    jodpy.grp("sums", "tools.add", main="add")
    jodpy.mls("sums", out="sums.py")

    assert run("sums", "1") == "11"
    assert subprocess.check_output([sys.executable, "-I", "-S", "sums.py", "1"], text=True) == "11\n"


def test_tracebacks_name_the_stored_module_and_line(write, jod):
    files = {
        "pkg/__init__.py": "",
        "pkg/sums.py": "# Sums.\n\ndef unused(): pass\n\ndef ratio(a, b):\n    import pkg\n\n    return a / b\n",
        "job.py": "import pkg.sums\n\ndef ratio(n: int):\n    return pkg.sums.ratio(\n        n, 0)\n",
    }
    jodpy.put(write(files))

    lines = jod("run", "job.ratio", "1", status=1).stderr.splitlines()

    assert [line.strip() for line in lines if "File" in line] == [
        'File "jod:mine/job.py", line 4, in ratio',
        'File "jod:mine/pkg/sums.py", line 8, in ratio',
    ]
    assert "    return a / b" in lines


def test_a_run_can_spawn_workers_and_write_to_the_dictionary(write, jod):
    source = """
        import multiprocessing, subprocess, sys
        def square(n):
            return n * n
        if __name__ == "__main__":
            subprocess.run([sys.executable, "-m", "jodpy", "put", "-"], input=b"A = 1", check=True, timeout=60)
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(pool.map(square, [3]), sys.argv[1:])
    """
    jodpy.put(write({"work.py": source}))

    assert jod("run", "work", "--flag").stdout.endswith("[9] ['--flag']\n")


def test_a_python_file_runs_and_builds_without_being_stored(write, jod):
    write({"job.py": "from lib import twice\nprint(twice(2))\n", "lib.py": "twice = (2).__mul__\n"})

    assert jod("run", "src/job.py").stdout == "4\n"
    assert "twice = " in jodpy.mls("src/job.py").text
    assert jodpy.ls() == []


def test_a_notebook_is_a_script_whose_shell_commands_are_not_dropped_in_silence(write, capsys):
    def notebook(*cells):
        return json.dumps({"cells": [{"cell_type": "code", "source": cell} for cell in cells]})

    cells = ["%matplotlib inline\nRATE = 2", "%%time\ndef gross(n):\n    return n * RATE", "print(gross(2))"]
    jodpy.put(write({"plain.ipynb": notebook(*cells), "shell.ipynb": notebook("def f(): pass", "!cp a b")}))

    assert jodpy.run("plain") == 0
    assert capsys.readouterr().out == "4\n"
    assert "print(" not in jodpy.mls("gross").text
    assert jodpy.mls("shell.f").words == ["shell.f"]
    with pytest.raises(Refusal, match=r"shell\.ipynb, code cell 2, line 1: a magic or shell command"):
        jodpy.mls(main="shell")


def test_an_option_of_jod_after_the_name_gets_a_hint(write, jod):
    jod("put", write({"job.py": "DAYS = 1\ndef report(): return DAYS\n"}))

    assert "put it before report" in jod("run", "report", "--define", "DAYS=0", status=2).stderr
