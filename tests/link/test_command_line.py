"""Sub-commands, short options and dicts in a generated command line."""

import subprocess
import sys

import pytest

import jodpy
from jodpy.errors import Refusal

SHOP = '''
    from typing import Annotated

    Url = Annotated[str, "URL", "the database to use"]

    def load(db: Url = "here", quiet: Annotated[bool, "-q"] = False, var: dict[str, int] | None = None):
        """Load 100% of the day."""
        return repr([db, quiet, var])

    def show(*names: str, db: Url = "here"):
        """List tables.

        Each on its own line.
        """
        yield from (f"{db}.{name}" for name in names)

    def drop(name: str):
        return f"dropped {name}"

    # Keep the shop's tables.
    COMMANDS = {None: load, "load": load, "ls": show, "drop": drop}
    NO_DEFAULT = {"load": load, "drop": drop}
    BAD_DEFAULT = {None: drop}
    RATES = {"food": 7}
'''


@pytest.fixture
def run(write, capsys):
    jodpy.put(write({"shop.py": SHOP}))

    def run(line, status=0, **options):
        assert jodpy.run(*f"shop.{line}".split(), **options) == status
        captured = capsys.readouterr()
        return " ".join((captured.out + captured.err).split())

    return run


@pytest.mark.parametrize(
    ("line", "output"),
    [
        ("load -q --var a=1 b=2 --var a=3", "['here', True, {'a': 3, 'b': 2}]"),
        ("COMMANDS", "['here', False, None]"),
        ("COMMANDS --quiet load --var a=1", "['here', True, {'a': 1}]"),
        ("COMMANDS ls a b", "here.a here.b"),
        ("COMMANDS --db there ls a", "there.a"),
        ("NO_DEFAULT drop a", "dropped a"),
    ],
)
def test_arguments_reach_the_function(run, line, output):
    assert run(line) == output


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("load --var a", "'a' is not NAME=VALUE"),
        ("COMMANDS --db there drop a", "drop has no option --db"),
        ("COMMANDS list", "invalid choice"),
        ("NO_DEFAULT", "required: COMMAND"),
    ],
)
def test_wrong_usage(run, line, message):
    assert message in run(line, status=2)


def test_help_lists_the_commands(run):
    text = run("COMMANDS --help")
    assert "Keep the shop's tables." in text
    assert "--db URL the database to use (default: 'here')" in text
    assert "load Load 100% of the day. ls List tables. drop" in text
    assert "Each on its own line." in run("COMMANDS ls --help")


def test_define_chooses_among_the_commands(run):
    assert run("COMMANDS ls a", define=["COMMANDS=None,ls"]) == "here.a"
    assert "invalid choice" in run("COMMANDS drop a", status=2, define=["COMMANDS=None,ls"])


@pytest.mark.parametrize(("name", "cause"), [("BAD_DEFAULT", "positional arguments"), ("RATES", "7 is not a command")])
def test_a_dict_that_cannot_be_run_is_refused(run, name, cause):
    with pytest.raises(Refusal, match=cause):
        run(name)


@pytest.mark.parametrize("name", ["app", "alias"])
def test_a_callable_object_runs_as_a_console_script_does(write, capsys, name):
    source = """
        import sys
        class Runner:
            def __call__(self):
                print(sys.argv[1:])
                return 3
        app = Runner()
        alias = app
    """
    jodpy.put(write({"tool.py": source}))
    assert jodpy.run(f"tool.{name}", "--own") == 3
    assert capsys.readouterr().out == "['--own']\n"


def test_a_function_that_reads_its_own_arguments_gives_the_exit_status(write, capsys):
    jodpy.put(write({"tool.py": "import sys\ndef script(): return 65 if sys.argv[1:] else 'fine'"}))
    assert (jodpy.run("tool.script", "bad"), jodpy.run("tool.script")) == (65, 0)
    assert capsys.readouterr().out == "fine\n"


def test_the_spelling_of_a_console_script_gets_no_generated_options(write, tmp_path):
    source = "import sys\nclass Program:\n    def run(self, words=None): return len(sys.argv)\nprogram = Program()"
    jodpy.put(write({"tool.py": source}))
    jodpy.mls(main="tool:program.run", out=tmp_path / "built.py")
    assert subprocess.run([sys.executable, tmp_path / "built.py", "--own", "x"]).returncode == 3


@pytest.mark.parametrize(
    ("rest", "printed"),
    [("", "6\n"), ("import logging\nlogging.basicConfig()\n", "6\n"), ("print(report(5))\n", "10\n")],
)
def test_a_module_that_calls_nothing_gives_way_to_its_function_of_that_name(write, capsys, rest, printed):
    jodpy.put(write({"report.py": f"def report(n: int): return n * 2\n{rest}"}))

    assert jodpy.run("report", "3") == 0
    assert capsys.readouterr().out == printed


def test_help_shows_a_default_as_it_is_typed(write, capsys):
    code = "from datetime import date\nfrom pathlib import Path\ndef go(since=date(2026, 1, 2), to=Path('out')): ..."
    jodpy.put(write({"job.py": code}))

    jodpy.run("go", "--help")

    shown = " ".join(capsys.readouterr().out.split())
    assert "--since YYYY-MM-DD (default: 2026-01-02) --to TO (default: out)" in shown


@pytest.mark.parametrize(
    ("arguments", "said"),
    [(["1,5", "2024-01-02"], "'1,5' is not a number such as"), (["1.5", "3/3/26"], "'3/3/26' is not a date such as")],
)
def test_a_bad_value_is_told_what_is_expected(write, capsys, arguments, said):
    code = "from datetime import date\nfrom decimal import Decimal\ndef go(amount: Decimal, day: date): ..."
    jodpy.put(write({"job.py": code}))

    assert jodpy.run("go", *arguments) == 2
    assert said in capsys.readouterr().err


def test_the_command_line_imports_only_what_it_uses_beside_carried_code(write):
    jodpy.put(write({"rules.py": "def run(rule: str):\n    return eval(rule)\n"}))

    assert "import asyncio" not in jodpy.mls(main="rules.run").text


@pytest.mark.parametrize(
    "source",
    [
        "def rows(n: int): return (number for number in range(n))",
        "def logged(f): return lambda n: f(n)\n@logged\ndef rows(n: int): yield from range(n)",
        "import asyncio\ndef ran(f): return lambda n: asyncio.run(f(n))\n@ran\nasync def rows(n): return '0\\n1'",
    ],
)
def test_what_a_function_returns_decides_how_it_is_shown(write, capsys, source):
    jodpy.put(write({"job.py": source}))

    assert (jodpy.run("job.rows", "2"), capsys.readouterr().out) == (0, "0\n1\n")
