from pathlib import Path

import pytest

import jodpy
from jodpy.api.putting import put

PACKAGE = {
    "pkg/__init__.py": "",
    "pkg/base.py": "B = 1\n",
    "pkg/old.py": "from .base import B\nfrom . import base\ndef f():\n    return B + base.B\n",
    "pkg/sub/__init__.py": "from .. import old\nfrom ..old import f\nfrom .deep import g\n",
    "pkg/sub/deep.py": "import pkg.old\nfrom . import deep\ndef g():\n    return pkg.old.f()\n",
    "far/__init__.py": "",
}
USERS = [
    "import pkg.old\nprint(pkg.old.f())",
    "import pkg.old, pkg.base\nprint(pkg.old.f(), pkg.base.B)",
    "import pkg.old\nprint(pkg.old.f(), pkg.base.B)",
    "import pkg.old as m\nprint(m.f())",
    "import pkg.sub as s, pkg as p\nprint(s.old.f(), p.old.f(), p.sub.deep.g())",
    "from pkg import base, old\nprint(old.f(), base.B)",
    "from pkg import old as m\nprint(m.f())",
    "from pkg import old\nnew = 3\nprint(old.f(), new)",
    "def run(new=0):\n    from pkg import old\n    return old.f()\nprint(run())",
    "from pkg.old import *\nprint(f())",
    "from pkg.sub import old, f, g\nprint(old.f(), f(), g())",
    "import pkg.sub.deep\nfrom pkg.sub.deep import g\nprint(g(), pkg.sub.deep.g())",
    "try:\n    from pkg import old\nexcept ImportError:\n    old = None\nprint(old.f())",
    "import importlib\nprint(importlib.import_module('pkg.old').f(), importlib.import_module('pkg.sub.deep').g())",
    "from unittest import mock\nimport pkg.sub\nwith mock.patch('pkg.old.B', 5):\n    print(pkg.sub.f())",
]


@pytest.mark.parametrize("main", USERS)
@pytest.mark.parametrize(
    ("old", "new"),
    [("pkg.old", "pkg.new"), ("pkg.old", "far.new"), ("pkg.old", "new"), ("pkg", "new"), ("pkg.sub", "far.new")],
)
def test_every_kind_of_user_still_works(project, main, old, new):
    p = project({**PACKAGE, "main.py": main})
    jodpy.rename(f"module:{old}", new)
    assert not [file for file in p.files if file.replace("/", ".").startswith(f"{old}.")]
    p.works()


def test_imports_keep_their_style(project):
    main = '''
        """
        >>> from pkg import %(n)s
        >>> %(n)s.f()
        2
        """
        import logging
        import pkg.%(n)s
        from pkg import (
            base,  # old stays in comments
            %(n)s,
        )
        print(%(n)s.f(), pkg.%(n)s.f(), "old", "old.csv", logging.getLogger("pkg.%(n)s") and 1)
    '''
    init = "from . import %(n)s\n__all__ = ['%(n)s']\n"
    files = {"pkg/__init__.py": init, "main.py": main}
    p = project(
        {"pkg/base.py": "B = 1\n", "pkg/old.py": PACKAGE["pkg/old.py"]}
        | {k: v % {"n": "old"} for k, v in files.items()}
    )
    assert jodpy.rename("module:old", "new").summary == "renamed module pkg.old to pkg.new"
    p.expect({"pkg/new.py": PACKAGE["pkg/old.py"]} | {file: text % {"n": "new"} for file, text in files.items()})


def test_a_folder_of_scripts_goes_on_using_short_names(project):
    p = project({"jobs/tools.py": "X = 1\n", "jobs/daily.py": "import tools\nfrom tools import X\nprint(tools.X)\n"})
    jodpy.rename("module:tools", "helpers")
    p.expect(
        {"jobs/helpers.py": "X = 1\n", "jobs/daily.py": "import helpers\nfrom helpers import X\nprint(helpers.X)\n"}
    )


def test_a_table_of_the_same_name_is_left_alone(project):
    main = "import %s\nprint(%s.total, 'orders', 'select orders.total from orders', 'orders.csv')\n"
    p = project({"orders.py": "total = 1\n", "main.py": main % ("orders", "orders")})
    jodpy.rename("module:orders", "sales")
    p.expect({"sales.py": "total = 1\n", "main.py": main % ("sales", "sales")})


def test_groups_documents_and_loose_words_follow(project, capsys):
    project({"old.py": "def f():\n    return 1\n"})
    put(text="def twice():\n    return 2 * f()\n")
    jodpy.grp("job", "old.f", main="module:old", post="import old\nprint(old.f())\n")
    jodpy.doc("module:old", text="Module.")
    jodpy.doc("old.f", text="Word.")
    jodpy.rename("module:old", "new")
    group = jodpy.grp("job")[0]
    assert (group.words, group.main, group.post) == (["new.f"], "module:new", "import new\nprint(new.f())\n")
    assert (jodpy.doc("module:new").document, jodpy.doc("new.f").document) == ("Module.", "Word.")
    assert (jodpy.run("twice"), capsys.readouterr().out) == (0, "2\n")


def test_a_package_moves_with_its_data_and_undo_moves_it_back(project):
    def on_disk():
        return {file.as_posix(): file.read_bytes() for file in Path("src").rglob("*") if file.is_file()}

    read = "from importlib.resources import files\nprint(files('%s').joinpath('mail.txt').read_text())\n"
    project({"old/__init__.py": "", "old/mail.txt": "Hello", "old/sql/a.sql": "select 1", "main.py": read % "old"})
    first = on_disk()
    jodpy.rename("module:old", "new")
    jodpy.sync()
    moved = {name.replace("old", "new"): data for name, data in first.items()}
    assert on_disk() == moved | {"src/main.py": (read % "new").encode()}
    assert not Path("src/old").exists()
    jodpy.undo()
    jodpy.sync()
    assert on_disk() == first
    assert not Path("src/new").exists()


def test_a_file_that_is_not_stored_would_be_left_behind(project):
    p = project({"old/__init__.py": ""})
    Path("src/old/extra.py").write_text("X = 1\n")
    p.refuses("rename", "module:old", "new", match="extra.py: is not stored")


@pytest.mark.parametrize(
    ("files", "new", "message"),
    [
        ({}, "pkg.base", "already a module"),
        ({}, "pkg.old.inner", "cannot be moved"),
        ({}, "pkg.base.inner", "not a package"),
        ({}, "json", "standard library"),
        ({}, "pkg.a-b", "not a module's name"),
        ({"main.py": "import requests\nrequests.get()"}, "requests", "would hide the requests"),
        ({"pkg/__init__.py": "new = 1"}, "pkg.new", "already has a new"),
        ({"main.py": "run(['python', '-c', 'import pkg.old'])"}, "pkg.new", "main.py:1: a string may name"),
        ({"main.py": "spark.table('pkg.old')"}, "pkg.new", "main.py:1: a string may name"),
        ({"main.py": "run(['python', 'pkg/old.py'])"}, "pkg.new", "main.py:1: a string may name"),
        ({"main.py": "import importlib\nimportlib.import_module('pkg.' + input())"}, "pkg.new", "main.py:2"),
        ({"main.py": "import pkg, pkg.old\ngetattr(pkg, 'old')"}, "pkg.new", "main.py:2"),
        ({"main.py": "import pkg, pkgutil\nfound = pkgutil.iter_modules(pkg.__path__)"}, "far.old", "main.py:2"),
        ({"pkg/jobs.yaml": "step: pkg.old.f"}, "pkg.new", "jobs.yaml:1"),
        ({"pkg/old.py": "HERE = __file__"}, "far.old", "another folder"),
        ({"far/__init__.py": "print('far')"}, "far.old", "would now run"),
        ({"pkg/old.py": "import pickle\nclass K: ...\npickle.loads(b'')"}, "pkg.new", "pickle"),
        ({"pkg/old.py": "OUT = __name__ + '.csv'"}, "pkg.new", "name of pkg.old may be used as a key"),
        ({"pkg/old.py": "class K:\n def key(s): return {type(s).__module__: 1}"}, "pkg.new", "`__module__` of a class"),
        ({"pkg/old.py": "SQL = open(__file__[:-3] + '.sql')"}, "pkg.new", "path from the name of pkg/old.py"),
        ({}, "pkg.test_old", "pytest"),
    ],
)
def test_what_might_break_is_refused(project, files, new, message):
    project(PACKAGE | files).refuses("rename", "module:pkg.old", new, match=message)


@pytest.mark.parametrize(
    "user",
    [
        "run(['python', '-m', 'old'])",
        "import sys\ndef get(name): return sys.modules[name]\nget('old')",
        "import pkgutil\ndef read(name): return pkgutil.get_data(name, 'a.txt')\nread('old')",
        "import importlib\ndef load(part): importlib.import_module(f'.part{part}', 'old')",
        "from importlib.resources import files\nfiles('old.sql')",
        "import json, logging.config\nlogging.config.dictConfig(json.loads(TEXT % 'old'))",
        "INI = '[handler]\\n class=old.sinks.Loud'",
    ],
)
def test_a_string_that_may_be_the_name_of_a_top_package_is_refused(project, user):
    p = project({"old/__init__.py": "", "old/sinks.py": "class Loud: ...", "main.py": user})
    p.refuses("rename", "module:old", "new", match="a string may name")


def test_a_script_that_would_leave_its_neighbours_behind_is_refused(project):
    p = project({"tools.py": "X = 1\n", "daily.py": "import tools\nprint(tools.X)\n"})
    p.refuses("rename", "module:daily", "jobs.daily", match="daily.py:1: run as a file")


def test_a_file_gets_the_name_under_which_it_is_stored(write):
    write({"mailing-list.py": "print(1)\n", "pyproject.toml": "[tool.jod]\n"}, ".")
    jodpy.rename("module:mailing-list.py", "mailing_list")
    assert {file.name: file.read_text() for file in Path().glob("*.py")} == {"mailing_list.py": "print(1)\n"}
    jodpy.undo()
    assert [file.name for file in Path().glob("*.py")] == ["mailing-list.py"]
