"""A test that fails under the project's pytest settings must not pass under `jod test`."""

import pytest

import jodpy

FILES = {
    "shop/__init__.py": "",
    "shop/prices.py": """
        import warnings

        class Rounded(UserWarning): ...

        def gross(kind):
            warnings.warn("look", kind)
    """,
    "test_shop.py": """
        import pytest
        from shop.prices import Rounded, gross

        def test_warns(): gross(RuntimeWarning)

        def test_rounds(): gross(Rounded)

        @pytest.mark.xfail
        def test_mended(): pass

        @pytest.mark.slow
        def test_slow(): assert False
    """,
}
TOML = """
[tool.pytest.ini_options]
addopts = ["-m", "not slow", "--cov=shop", "-ra"]
testpaths = ["elsewhere"]
markers = ["slow: takes long", "other"]
filterwarnings = ["error", "ignore::shop.prices.Rounded"]
xfail_strict = true
"""
INI = """
[tool:pytest]
addopts = -m "not slow" -W error -W ignore::shop.prices.Rounded
markers =
    slow: takes 100% longer
    other
xfail_strict = true
"""


@pytest.mark.parametrize(("toml", "others"), [(TOML, {}), ("", {"setup.cfg": INI, "tox.ini": "[tox]\n"})])
def test_the_settings_decide_what_passes(project, toml, others):
    project(FILES | others, toml)

    outcomes = {result.name.rpartition(":")[2]: result.outcome for result in jodpy.test().results}

    assert outcomes == {"test_warns": "failed", "test_rounds": "passed", "test_mended": "failed"}


FAILS, PASSES = "def test_a(): assert 0\n", "def test_ok(): ...\n"
OPTIONS = "[tool.pytest.ini_options]\n"
WARNS = "import warnings\nwarnings.warn('old')\ndef f(): ...\n"
FAILING = {
    "strict markers": ("addopts = '--strict-markers'", {"test_a.py": "import pytest\n@pytest.mark.typo\n" + PASSES}),
    "warning on import": ("filterwarnings = ['error']", {"a.py": WARNS, "test_a.py": "import a\ndef test_a(): a.f()"}),
    "other names": (
        "python_files = 'check_*.py'\npython_functions = 'should'",
        {"check_a.py": "def should_work(): assert 0"},
    ),
    "import alone": ("", {"a.py": "X = 1 / 0", "test_a.py": "import a\n" + PASSES}),
    "import in a test": ("", {"a.py": "X = 1 / 0", "test_a.py": "def test_a():\n    import a"}),
    "stored plug-in": (
        "",
        {
            "conftest.py": "pytest_plugins = ['guards']",
            "guards.py": "import pytest\n@pytest.fixture(autouse=True)\ndef guard(): assert 0",
        },
    ),
}


@pytest.mark.parametrize("case", FAILING)
def test_what_fails_under_pytest_fails(project, case):
    options, files = FAILING[case]
    project({"test_ok.py": PASSES} | files, OPTIONS + options)

    tested = jodpy.test()

    assert not tested.ok
    assert not tested.unlinked


@pytest.mark.parametrize(
    "options",
    [
        "addopts = '--ignore src/live -n auto --cov'",
        "addopts = '--ignore-glob=*_a.py'",
        "addopts = '--deselect src/live/test_a.py::test_a'",
        "addopts = '-k ok'",
        "addopts = '-ra tests'",
        "testpaths = ['tests']",
        "norecursedirs = ['live']",
    ],
)
def test_what_the_settings_leave_out_is_not_run(project, options):
    project({"tests/test_ok.py": PASSES, "src/live/__init__.py": "", "src/live/test_a.py": FAILS}, OPTIONS + options)

    assert [result.name for result in jodpy.test().results] == ["tests/test_ok.py::test_ok"]


def test_an_ignored_module_runs_when_it_is_named(project):
    project({"tests/test_ok.py": PASSES, "tests/test_a.py": FAILS}, OPTIONS + "addopts = '--ignore tests/test_a.py'")

    assert jodpy.test("tests").ok
    assert not jodpy.test("tests", "tests/test_a.py").ok
