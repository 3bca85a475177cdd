"""Imports lead where Python's do, in the layouts that people have. Each job prints `right`."""

import os
from pathlib import Path

import pytest

import jodpy
from jodpy.api.putting import put
from jodpy.api.reading import get
from jodpy.errors import JodError, Refusal
from jodpy.program.finder import Finder
from jodpy.source.module import Source
from jodpy.store.path import DictionaryPath
from jodpy.store.search_path import added_folders

RIGHT, WRONG = "def said():\n    return 'right'\n", "def said():\n    return 'wrong'\n"


def job(module, before=""):
    return f"{before}from {module} import said\n\nif __name__ == '__main__':\n    print(said())\n"


# The job's file, what its runner puts on Python's path, and the files.
LAYOUTS = {
    "src": ("jobs/go.py", "src", {"jobs/go.py": job("pkg.io"), "src/pkg/__init__.py": "", "src/pkg/io.py": RIGHT}),
    "src as a package": ("go.py", "", {"go.py": job("src.io"), "src/__init__.py": "", "src/io.py": RIGHT}),
    "src both ways": ("go.py", "src", {"go.py": job("src.a"), "src/a.py": "from b import said", "src/b.py": RIGHT}),
    "stray init": ("j/go.py", "", {"j/go.py": job("tools"), "j/__init__.py": "", "j/tools.py": RIGHT}),
    "small projects": (
        "b/go.py",
        "",
        {"b/go.py": job("config"), "b/config.py": RIGHT, "a/config.py": WRONG, "config.py": WRONG},
    ),
    "small projects with packages": (
        "b/go.py",
        "",
        {
            "b/go.py": job("utils.x"),
            "b/utils/__init__.py": "",
            "b/utils/x.py": "from config import said",
            "b/config.py": RIGHT,
            "a/utils/__init__.py": "",
            "a/utils/x.py": WRONG,
            "config.py": WRONG,
        },
    ),
    "a folder named as its package": (
        "web/go.py",
        "",
        {"web/go.py": job("web.app"), "web/web/__init__.py": "", "web/web/app.py": RIGHT},
    ),
    "sys.path by a variable": (
        "a/b/go.py",
        "",
        {
            "a/b/go.py": job(
                "tools",
                "import sys\nfrom pathlib import Path\nTOP = Path(__file__).resolve().parents[2]\n"
                "sys.path.insert(0, str(TOP / 'lib'))\n",
            ),
            "lib/tools.py": RIGHT,
            "a/lib/tools.py": WRONG,
        },
    ),
    "sys.path by a helper": (
        "x/go.py",
        "",
        {
            "x/go.py": job("tools", "import paths\n"),
            "x/paths.py": "import os, sys\nsys.path.append(os.path.dirname(__file__) + '/../lib')\n",
            "lib/tools.py": RIGHT,
        },
    ),
    "a script's own statistics": ("s/go.py", "", {"s/go.py": job("statistics"), "s/statistics.py": RIGHT}),
    "a wrapper of the standard library": (
        "go.py",
        "",
        {
            "go.py": job("util.json"),
            "util/json.py": "import json\ndef said():\n    return json.loads('\"right\"')\n",
        },
    ),
}
IN_PROJECTS = {
    "airflow": (
        "air/dags/go.py",
        "air/plugins",
        {"air/dags/go.py": job("hooks.db"), "air/plugins/hooks/db.py": RIGHT},
    ),
    "a library in a monorepo": (
        "apps/go.py",
        "libs/one/src",
        {"apps/go.py": job("one"), "libs/one/pyproject.toml": "", "libs/one/src/one/__init__.py": RIGHT},
    ),
}


@pytest.mark.parametrize(
    ("layout", "is_project"), [*((name, False) for name in LAYOUTS), *((name, True) for name in LAYOUTS | IN_PROJECTS)]
)
def test_a_rename_and_a_build_follow_the_import(write, python, printed_by, monkeypatch, layout, is_project):
    file, on_path, files = (LAYOUTS | IN_PROJECTS)[layout]
    monkeypatch.chdir(write(files, "repo"))
    jodpy.init() if is_project else put(".")
    with DictionaryPath() as path:
        main = path.stored_from(file).label
        module = path.stored_from(next(place for place in files if "right" in files[place])).name
    jodpy.rename(f"{module}.said", "told", force=True)
    jodpy.sync()
    assert python(file, env=os.environ | {"PYTHONPATH": on_path}) == "right"
    assert printed_by(main=main) == "right"


def test_modules_are_named_as_they_are_imported(project):
    names = {
        "src/pkg/__init__.py": "pkg",
        "src/tool.py": "tool",
        "jobs/nightly.py": "jobs.nightly",
        "jobs/lib/__init__.py": "lib",
        "a/config.py": "a.config",
        "b/config.py": "b.config",
        "b/only.py": "only",
        "month-end.py": "month_end_py",
        "month_end.py": "month_end",
    }
    project(dict.fromkeys(names, "import lib"), 'roots = ["a", "b"]')
    with DictionaryPath() as path:
        assert {place: path.find(place).name for place in names} == names


def suspects(module, dotted, name=""):
    with DictionaryPath() as path:
        finder = Finder(path, (), (), lambda _: None)
        assert finder.find(path.module(module), dotted, name) is None
        return finder.suspects(path.module(module), dotted, name)


def test_an_import_that_could_be_a_stored_module_is_a_suspect_until_its_root_is_stated(project, printed_by):
    files = {"jobs/go.py": job("tools"), "odd/place/tools.py": RIGHT, "pkg/__init__.py": "", "pkg/redis.py": ""}
    project(files | {"use.py": "import pkg.redis, redis"})
    assert suspects("jobs.go", "tools", "said") == ["odd.place.tools"]
    assert suspects("jobs.go", "tools", "other") == suspects("use", "redis") == []
    with pytest.raises(JodError, match="roots"):
        jodpy.mls(main="jobs.go")
    with pytest.raises(JodError, match=r"jobs/go\.py"):
        jodpy.delete("said")
    project(files, 'roots = ["odd/place"]')
    assert printed_by(main="jobs.go") == "right"


def test_put_root_names_the_files_anew(write, printed_by):
    put(write({"jobs/go.py": job("tools"), "odd/tools.py": RIGHT}))
    put("src", root=["src/odd"])
    assert [row.name for row in jodpy.ls(kind="module")] == ["jobs.go", "tools"]
    assert printed_by(main="jobs.go") == "right"


def test_another_folder_s_module_is_not_taken_for_one_s_own(write, printed_by):
    put(write({"config.py": RIGHT, "go.py": job("config")}, "a"))
    put(write({"config.py": RIGHT}, "b"))
    assert printed_by(main="go") == "right"
    put(write({"config.py": WRONG}, "b"))
    assert suspects("go", "config") == [os.path.join("a", "config.py")]


def test_a_build_refuses_in_a_second_checkout_and_says_when_a_file_is_gone(write, monkeypatch):
    put(write({"src/go.py": job("lib"), "src/lib.py": WRONG}, "one") / "src")
    monkeypatch.chdir(write({"src/go.py": job("lib"), "src/lib.py": RIGHT}, "two"))
    with pytest.raises(JodError, match="differs from the stored module lib"):
        jodpy.mls(main="go")
    monkeypatch.chdir("..")
    Path("one/src/lib.py").unlink()
    assert any("lib.py is gone" in note for note in jodpy.mls(main="go").notes)


def test_a_file_stands_for_its_module_with_no_put(write, home):
    write({"j/go.py": job("tools"), "j/__init__.py": "", "j/tools.py": RIGHT}, ".")
    assert get("j/tools.py") == RIGHT
    assert jodpy.mls("j/go.py").words == ["j.tools.said"]
    assert not (home / "mine.jod").exists()


@pytest.mark.parametrize(
    ("code", "folders"),
    [
        ("sys.path.append(os.path.join(os.path.dirname(os.path.abspath(__file__)), '..', 'lib'))", ["/r/lib"]),
        ("up = os.pardir\nsrc = os.path.join(os.getcwd(), up, 'src')\nsys.path.append(src)", ["../src"]),
        ("from sys import path as p\np.append('a')\np.insert(0, 'b')\nsys.path += ['c']", ["b", "a", "c"]),
        ("d = Path(__file__).parent\nd = d.parent\nsys.path = [f'{d}/x'] + sys.path", ["/r/x"]),
        ("site.addsitedir(Path(__file__).parent.joinpath('v').as_posix())", ["/r/s/v"]),
        ("sys.path.append(os.environ['X'])\na = a + a\nsys.path.append(a)", ["<computed>"] * 2),
    ],
)
def test_the_folders_that_a_module_adds_are_read_from_its_code(code, folders):
    assert [added.folder for added in added_folders(Source("m", "m.py", code.encode()), "/r/s/m.py")] == folders


@pytest.mark.parametrize("above", ["", "pkg/"])
def test_a_package_that_wraps_an_installed_one_does_not_take_its_place(project, above):
    wrapper = {f"{above}contrib/hdfs/__init__.py": "", f"{above}contrib/hdfs/client.py": "import hdfs"}
    project(wrapper | {"pkg/__init__.py": "", "go.py": f"import {above.replace('/', '.')}contrib.hdfs.client"})
    assert suspects(f"{above.replace('/', '.')}contrib.hdfs.client", "hdfs") == []


def test_the_working_folder_on_the_path_is_not_the_inside_of_a_package(project):
    runner = "import sys\ndef start():\n    sys.path.insert(0, '')\n"
    files = {"pkg/__init__.py": "", "pkg/runner.py": runner, "pkg/yaml/__init__.py": "def wrap(): ..."}
    project(files | {"go.py": "import pkg.yaml, yaml\ndef read(text): return yaml.safe_load(text)"})

    built = jodpy.mls("read")

    assert (built.words, built.carried) == (["go.read"], [])
    assert 'dependencies = ["pyyaml"]' in built.text.lower()


@pytest.mark.parametrize("carry", [[], ["app"]])
@pytest.mark.parametrize("line", ["from app.local import *", "from app import local", "from app.local import RATE"])
def test_a_build_stops_at_an_optional_module_that_git_ignores(project, python, line, carry):
    job = f"RATE = 1\ntry:\n    {line}\nexcept ImportError:\n    pass\nif __name__ == '__main__':\n    print(RATE)\n"
    project({"app/__init__.py": "", "app/job.py": job, "app/local.py": "RATE = 2\n", ".gitignore": "local.py"})

    with pytest.raises(Refusal, match=r"but is left out(?s:.*)--external app\.local"):
        jodpy.mls(main="app.job", carry=carry)

    assert python("-I", "-c", jodpy.mls(main="app.job", carry=carry, external=["app.local"]).text) == "1"


def test_a_carried_package_takes_no_file_that_the_project_excludes(project):
    project({"app/__init__.py": "def run(): ...\n", "app/draft.py": "DRAFT = 1\n"}, 'exclude = ["draft.py"]')

    assert "DRAFT" not in jodpy.mls("run", carry=["app"]).text
