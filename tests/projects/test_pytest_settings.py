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
