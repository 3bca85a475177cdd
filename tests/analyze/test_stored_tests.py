import json
import os

import pytest

import jodpy
from jodpy.analyze.tests import Tests as StoredTests
from jodpy.api.putting import put
from jodpy.program.codebase import Codebase
from jodpy.store.entries import Entry
from jodpy.store.path import DictionaryPath

PROJECT = {
    "money/__init__.py": "",
    "money/rates.py": "def rate():\n    return 2\n",
    "money/sums.py": '''
        import math
        from money.rates import rate

        class Bad(Exception): ...

        def gross(x):
            """
            >>> gross(math.floor(2.5))
            4
            >>> from money.rates import rate
            >>> import money.sums
            >>> money.sums.gross(-rate())
            Traceback (most recent call last):
            money.sums.Bad: -2
            """
            if x < 0:
                raise Bad(x)
            return x * rate()

        def alone(): ...
    ''',
    "conftest.py": "import pytest\n@pytest.fixture\ndef amount():\n    return 1\n",
    "tests/conftest.py": """
        import pytest
        from money import sums
        @pytest.fixture
        def amount(amount):
            return amount + 2
        @pytest.fixture(scope="session")
        def error():
            return sums.Bad
    """,
    "tests/test_sums.py": """
        import unittest
        from unittest import mock
        import pytest
        from money import rates, sums
        from money.sums import gross

        def test_same_name(amount):
            assert gross(amount) == 6

        @pytest.mark.parametrize("x", [-1, -2])
        def test_negative(x, error):
            with pytest.raises(error):
                gross(x)

        def test_patched(monkeypatch):
            with mock.patch("money.sums.rate", lambda: 5):
                assert (gross(1), rates.rate()) == (5, 2)
            monkeypatch.setattr(sums, "rate", lambda: 7)
            assert gross(1) == 7

        class Sums(unittest.TestCase):
            def test_one(self):
                self.assertEqual(gross(1), 2)
    """,
    "tests/test_other.py": "def test_same_name(error):\n    assert error\ndef test_nothing(): ...\n",
    "tests/test_skipped.py": "import pytest\npytest.importorskip('no_such_package')\ndef test_never(): assert 0\n",
}


def outcomes(tested):
    return {result.name: result.outcome for result in tested.results}


def test_fixtures_marks_patches_and_doctests_work_as_under_pytest(store):
    store(PROJECT)
    names = "same_name", "negative[-1]", "negative[-2]", "patched"
    assert outcomes(tested := jodpy.test()) == {
        **{f"tests/test_sums.py::test_{name}": "passed" for name in names},
        "tests/test_sums.py::Sums::test_one": "passed",
        "tests/test_other.py::test_same_name": "passed",
        "tests/test_other.py::test_nothing": "passed",
        "money/sums.py::money.sums.gross": "passed",
        "tests/test_skipped.py": "skipped",
    }
    assert tested.ok


def test_failures_point_at_stored_lines_and_show_values(store, jod):
    lib = '\n\ndef half(x):\n    """\n    >>> half(4)\n    3\n    """\n    return 2 // x\n'
    store(
        {
            "lib.py": lib.encode(),
            "test_lib.py": "from lib import half\n\ndef test_a():\n    assert half(1) == 5\n"
            "def test_b():\n    half(0)\n",
        }
    )
    shown = jod("test", status=1).stdout
    for expected in (
        "jod:mine/test_lib.py:4: AssertionError",
        "assert 2 == 5",
        "jod:mine/lib.py:8: ZeroDivisionError",
        'File "jod:mine/lib.py", line 5',
        "3 failed",
    ):
        assert expected in shown


def test_it_is_the_stored_code_that_is_tested(store, jod, tmp_path):
    store({"lib.py": "def one(): return 1", "test_lib.py": "import lib\ndef test_a(): assert lib.one() == 1"})
    (tmp_path / "src/lib.py").write_text("def one(): return 2")
    assert "jod sync" in jod("test", status=1).stderr
    assert json.loads(jod("test", "--stored", "--json", cwd="src").stdout)["ok"]


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("money.sums.alone", []),
        (
            "money.rates.rate",
            [
                "money.sums.gross",
                *(f"tests.test_sums.{name}" for name in ("test_same_name", "test_negative", "test_patched", "Sums")),
            ],
        ),
        ("conftest.amount", ["tests.test_sums.test_same_name"]),
    ],
)
def test_the_tests_that_reach_a_word(store, word, expected):
    store(PROJECT)
    with DictionaryPath() as path:
        tests = StoredTests(Codebase(path))
        assert [test.full_name for test in tests.affected_by([tests.code.symbol_of(path.word(word))])] == expected


def test_affected_follows_registries_and_runs_nothing_else(store):
    lib = "R = {}\ndef step(f):\n    R['up'] = f\n@step\ndef up(x): return x + 1\ndef run(n): return R[n](1)\n"
    store(
        {
            "lib.py": lib,
            "test_lib.py": "from lib import run\ndef test_up(): assert run('up') == 2\ndef test_no(): assert 0",
        }
    )
    assert outcomes(jodpy.test(affected=["lib.up"])) == {"test_lib.py::test_up": "passed"}


def test_a_suite_of_loose_tests_and_a_scripts_doctest_do_not_run_the_script(store, tmp_path):
    store({"job.py": 'def two():\n    """\n    >>> two()\n    2\n    """\n    return 2\nopen("ran", "w")\n'})
    put(
        text="import pytest\n@pytest.fixture\ndef n(): return 2\n"
        "def test_two(n): assert two() == n\ndef test_no(): assert 0\n"
    )
    jodpy.grp("suite", "test_two", "job.two")
    assert outcomes(jodpy.test("suite")) == {"test_two.py::test_two": "passed", "job.py::job.two": "passed"}
    assert not (tmp_path / "ran").exists()


def test_a_module_that_cannot_be_linked_fails_alone(store):
    store({"test_a.py": "def test_a(): assert nope", "test_b.py": "def test_b(): assert 1"})
    tested = jodpy.test()
    assert (tested.ok, outcomes(tested), tested.unlinked[0].name) == (False, {"test_b.py::test_b": "passed"}, "test_a")


@pytest.mark.parametrize("top", ["import no_such_package as x", "x = 1\nassert x == 2"])
def test_a_module_that_fails_as_it_loads_fails_alone(store, top):
    store({"test_a.py": f"{top}\ndef test_a(): assert x", "test_b.py": "def test_b(): ..."})
    assert outcomes(tested := jodpy.test()) == {"test_b.py::test_b": "passed", "test_a.py": "error"}
    assert not tested.ok


def test_a_jobs_cases_go_to_the_word_that_its_runner_names(store):
    store({"jobs.py": "def run(file): ...\ndef try_case(file):\n    assert open(file).read() == 'good', 'bad case'\n"})
    runner = {"run": "jobs.run", "test": "jobs.try_case", "test_suffixes": [".case"]}
    with DictionaryPath() as path, path.changing("texts") as change:
        change.put(Entry("about", "dictionary", b"", {"runners": {".job": runner}}))
        for name, data in {"q/a.job": b"", "q/a.case": b"good", "q/a_2.case": b"bad", "b.case": b"good"}.items():
            change.put(Entry("text", name, data, {}))
    assert outcomes(jodpy.test("b.case")) == {"b.case::case": "passed"}
    assert outcomes(jodpy.test()) == {"q/a.case::case": "passed", "q/a_2.case::case": "failed"}


def test_a_closed_pipe_ends_the_run_quietly(store):
    store({"test_a.py": "def test_a(): ..."})
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as out, pytest.raises(BrokenPipeError):
        jodpy.test(pytest=["-v"], out=out)


def test_nothing_to_run_is_an_error(store):
    store({"a.py": "def f(): ..."})
    with pytest.raises(jodpy.JodError, match="no test or doctest in f"):
        jodpy.test("f")


FAILS = "def test_fails(): assert 0\n"
SKIPS = "import pytest\npytest.importorskip('no_such_package')\n"
HIDDEN_FAILURES = {
    "top-level call": {"p/__init__.py": "", "p/test_a.py": "def check(): assert 0\ncheck()\n"},
    "made in a loop": {"test_a.py": "def fail(): assert 0\nfor n in 'ab': globals()['test_' + n] = fail\n"},
    "marked class": {"test_a.py": "class Check:\n    __test__ = True\n    def test_x(self): assert 0\n"},
    "own decorator": {
        "test_ok.py": "import pytest\nown = pytest.fixture(autouse=True)\n@own\ndef g(): 1 / 0\ndef test_a(): ..."
    },
    "doctest under if": {"lib.py": "if len('a'):\n    def f():\n        '''\n        >>> 1\n        2\n        '''\n"},
    "process ends": {"test_a.py": "import os\n" + SKIPS.replace("no_such_package", "os") + "def test_a(): os._exit(0)"},
    "pytest.exit": {"test_z.py": "import pytest\ndef test_a(): pytest.exit('x', returncode=0)\n" + FAILS},
    "helper skips": {"test_a.py": FAILS, "test_b.py": "import lib\ndef test_b(): lib.x", "lib.py": SKIPS + "x = 1"},
    "conftest skips": {"test_a.py": FAILS, "sub/test_b.py": "def test_b(): ...", "sub/conftest.py": SKIPS},
}


@pytest.mark.parametrize("case", HIDDEN_FAILURES)
def test_a_failure_is_not_hidden(store, case):
    store({"test_ok.py": "def test_ok(): ...\n"} | HIDDEN_FAILURES[case])
    tested = jodpy.test()
    assert not tested.ok
    assert not tested.unlinked


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_a_test_can_start_processes_that_import_its_functions(write, method):
    source = f"""
        import multiprocessing
        def square(n): return n * n
        def test_pool():
            with multiprocessing.get_context({method!r}).Pool(1) as pool:
                assert pool.map_async(square, [2]).get(60) == [4]
    """
    jodpy.put(write({"pool.py": source}))

    assert jodpy.test().ok


def test_tests_read_the_files_beside_them(write):
    read = "(Path(__file__).parent / 'data.txt').read_text()"
    check = f"lib.read() + {read} == 'codetest'"
    files = {
        "data.txt": "code",
        "lib.py": f"from pathlib import Path\ndef read(): return {read}\n",
        "tests/data.txt": "test",
        "tests/test_lib.py": f"from pathlib import Path\nimport lib\ndef test_a(): assert {check}",
    }
    jodpy.put(write(files))

    assert jodpy.test().ok


def test_only_the_chosen_tests_of_carried_modules_run_and_failures_show_values(write, jod):
    tests = "def test_one(seven): assert seven == 8\ndef test_two(): pass\n"
    conftest = "import pytest\n@pytest.fixture\ndef seven(): return 7\n"
    files = {"__init__.py": "", "conftest.py": conftest, "test_a.py": tests, "test_b.py": tests}
    jodpy.put(write(files, "checks"))

    report = jod("test", "--carry", "checks", "test_a.test_two", "test_b.test_one", status=1).stdout

    assert "1 failed, 1 passed" in report
    assert "assert 7 == 8" in report


def test_a_table_of_doctests_is_run(store):
    store({"lib.py": 'def f(): return 1\n__test__ = {"one": """\n>>> f()\n1\n""", "two": """\n>>> f()\n2\n"""}\n'})
    assert outcomes(jodpy.test()) == {"lib.py::lib.__test__.one": "passed", "lib.py::lib.__test__.two": "failed"}
