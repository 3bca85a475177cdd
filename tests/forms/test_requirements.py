"""What a script's PEP 723 block says, and what must stay out of its header."""

import re
import sys
import tomllib
from pathlib import Path

import pytest

import jodpy
from jodpy.errors import JodError, UsageError
from jodpy.link.forms.versions import python_range

JOB = "import acme_tools, yaml\nprint(acme_tools, yaml)\n"


@pytest.fixture
def block(write, environment):
    environment.install("PyYAML", {"yaml/__init__.py": ""})

    def block(files, **options):
        jodpy.put(write({"job.py": JOB, **files}) / "job.py")
        text = jodpy.mls(main="job", python=environment, out="dist/job.py", **options).text
        assert str(Path.cwd()) not in text
        return tomllib.loads(re.sub(r"(?m)^# ?", "", re.search(r"(?ms)^# /// script$(.*?)^# ///$", text)[1]))

    return block


def test_a_scripts_own_block_keeps_its_markers_sources_and_range(block):
    source = '''
        """The job."""
        # /// script
        # requires-python = ">=3.12,<3.14"
        # dependencies = ["acme-tools>=1", "pyyaml==5; python_version < '3.13'", "pyyaml==6; python_version >= '3.13'"]
        # [tool.uv.sources]
        # acme-tools = { path = "../acme" }
        # ///
        import acme_tools, yaml
        print(acme_tools, yaml)
    '''
    assert block({"job.py": source}) == {
        "requires-python": ">=3.12,<3.14",
        "dependencies": ["acme-tools>=1", 'pyyaml==5; python_version < "3.13"', 'pyyaml==6; python_version >= "3.13"'],
        "tool": {"uv": {"sources": {"acme-tools": {"path": "../acme"}}}},
    }


PYPROJECT = """
    [project]
    name = "reports"
    requires-python = ">=3.9,<4"
    dependencies = ["acme-tools[fast]>=1", "pyyaml>=5; os_name == 'posix'", "unused"]
    [tool.uv.sources]
    acme-tools = { index = "corp" }
    unused = { path = "libs/unused" }
    [[tool.uv.index]]
    name = "corp"
    url = "https://ann:Sup3rS3cretPw@packages.example/simple"
"""


def test_a_project_gives_its_versions_and_sources_for_what_is_imported(block):
    assert block({"pyproject.toml": PYPROJECT}) == {
        "requires-python": ">=3.11,<4",
        "dependencies": ["acme-tools[fast]>=1", 'pyyaml>=5; os_name == "posix"'],
        "tool": {
            "uv": {
                "index": [{"name": "corp", "url": "https://packages.example/simple"}],
                "sources": {"acme-tools": {"index": "corp"}},
            }
        },
    }


def test_uv_lock_pins_what_is_imported_and_what_that_needs(block):
    lock = """
        [[package]]
        name = "acme-tools"
        version = "1.2"
        source = { registry = "https://packages.example/simple" }
        dependencies = [{ name = "inner" }, { name = "private" }]
        [[package]]
        name = "inner"
        version = "3"
        [[package]]
        name = "private"
        version = "1"
        source = { git = "https://git.example/private?branch=main#0a1b2c" }
        [[package]]
        name = "pyyaml"
        version = "6.0.2"
        [[package]]
        name = "unused"
        version = "9"
    """
    found = block({"pyproject.toml": PYPROJECT, "uv.lock": lock})

    assert found["dependencies"] == ["acme-tools[fast]==1.2", 'pyyaml==6.0.2; os_name == "posix"']
    assert found["tool"]["uv"]["constraint-dependencies"] == ["inner==3"]
    assert found["tool"]["uv"]["sources"]["private"] == {"git": "https://git.example/private", "rev": "0a1b2c"}


def test_a_lock_keeps_the_indexes_that_the_project_does_not_name(block):
    origins = {"pyyaml": "public", "other": "public", "acme-tools": "corp"}
    lock = "".join(
        f"[[package]]\nname = '{name}'\nversion = '1'\nsource.registry = 'https://{host}.example/simple'\n"
        for name, host in origins.items()
    )
    assert block({"uv.lock": lock})["tool"]["uv"] == {
        "index-url": "https://public.example/simple",
        "index": [{"name": "locked-1", "url": "https://corp.example/simple", "explicit": True}],
        "sources": {"acme-tools": {"index": "locked-1"}},
    }


def test_pylock_gives_versions_and_folders(block):
    lock = """
        [[packages]]
        name = "acme-tools"
        directory = { path = "libs/acme" }
        [[packages]]
        name = "pyyaml"
        version = "6.0.2"
    """
    found = block({"pylock.toml": lock})

    assert found["dependencies"] == ["acme-tools", "pyyaml==6.0.2"]
    assert found["tool"]["uv"] == {"sources": {"acme-tools": {"path": "../src/libs/acme"}}}


def test_a_workspace_member_becomes_a_path(block):
    pyproject = """
        project = { name = "reports", dependencies = ["acme-tools"] }
        tool.uv = { workspace.members = ["libs/*"], sources.acme-tools.workspace = true }
    """
    found = block({"pyproject.toml": pyproject, "libs/a/pyproject.toml": "project.name = 'Acme_Tools'"})

    assert found["tool"]["uv"] == {"sources": {"acme-tools": {"path": "../src/libs/a"}}}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_requirements_txt_is_read_as_people_save_it(block, encoding):
    text = "--extra-index-url https://packages.example/simple\r\n-r base.txt\r\n-e .\r\n"
    text += "PyYAML==6.0.2 \\\r\n    --hash=sha256:00  # via x\r\n"
    files = {
        "requirements.txt": text.encode(encoding),
        "base.txt": "acme_tools>=1\n-c pins.txt",
        "pins.txt": "acme-tools<2",
    }

    found = block(files)

    assert found["dependencies"] == ["acme_tools<2,>=1", "PyYAML==6.0.2"]
    assert found["tool"]["uv"] == {"extra-index-url": ["https://packages.example/simple"]}


def test_the_option_wins_and_nothing_comes_from_jodpys_own_environment(block):
    source = "import markdown_it, yaml\nprint(markdown_it, yaml)"
    assert block({"job.py": source, "requirements.txt": "pyyaml==5"}, require=["pyyaml>6"])["dependencies"] == [
        "pyyaml>6"
    ]


def test_a_dependency_that_a_library_loads_by_itself_is_named(block, environment):
    extras = ["Provides-Extra: excel", "Provides-Extra: test", "Requires-Dist: tester; extra == 'test'"]
    environment.install("acme-tools", {"acme_tools.py": ""}, "Requires-Dist: sheets; extra == 'excel'", *extras)
    for name in ("sheets", "tester"):
        environment.install(name, {f"{name}.py": ""})

    found = block({"requirements.txt": "acme-tools\nsheets==1\ntester"})

    assert found["dependencies"] == ["acme-tools", "PyYAML", "sheets==1"]


def test_a_private_package_is_not_named_without_its_source(block, environment):
    environment.install("acme-tools", {"acme_tools.py": ""}, origin={"url": "file:///srv/acme", "dir_info": {}})
    assert block({})["dependencies"] == ["PyYAML"]


@pytest.mark.parametrize("text", ["[project", "project.dependencies = ['a b c']", "project.dependencies = 3"])
def test_a_file_that_cannot_be_read_is_named(block, text):
    with pytest.raises(JodError, match=r"src/pyproject\.toml: its requirements cannot be read"):
        block({"pyproject.toml": text})


@pytest.mark.parametrize(
    ("minor", "stated", "expected"),
    [
        (11, [], ">=3.11"),
        (12, [">=3.8, <3.14"], ">=3.12,<3.14"),
        (11, ["==3.12.*"], "==3.12.*"),
        (11, ["~=3.9"], ">=3.11,~=3.9"),
    ],
)
def test_the_python_range_is_the_users_within_what_the_syntax_allows(minor, stated, expected):
    assert python_range(minor, stated) == expected


@pytest.mark.parametrize(
    ("code", "minor"),
    [
        ("""X = f"{ {'a': 1}['a']!r:>{3}}\\n" f'''{"a"\n}'''""", 11),
        ('X = f"{ {"a": 1}["a"] }"', 12),
        ("""X = f"{'\\n'.join('ab')}" """, 12),
        ('X = f"{1 +\n2}"', 12),
        ("type X = int", 12),
        ("def X[T = int](): ...", 13),
        ("def X(a: Later): ...\nclass Later: ...", 14),
    ],
)
def test_requires_python_follows_the_syntax(write, code, minor):
    if sys.version_info.minor < minor:
        pytest.skip(f"needs Python 3.{minor}")
    jodpy.put(write({"m.py": code.encode()}))
    assert f'requires-python = ">=3.{minor}"' in jodpy.mls("m.X").text


@pytest.mark.parametrize("out", ["job.py", "job.pyz"])
@pytest.mark.parametrize("build", [jodpy.mls, jodpy.compj])
def test_a_defined_password_stays_out_of_the_header_and_the_records(write, home, bare, out, build):
    source = "PASSWORD = ''\nURL = ''\nSIZE = 1\ndef show(): return PASSWORD, URL, SIZE + 1\n"
    jodpy.put(write({"job.py": source}))
    options = {"main": "show", "out": out, "define": ["PASSWORD=it's S3cret", "URL=pg://ann:S3cret@db/x", "SIZE=2"]}

    build(main="show", out=out)
    built = build(**options)

    assert "S3cret" not in built.text.partition("# ///\n")[0]
    assert not any(b"S3cret" in file.read_bytes() for file in home.glob("*") if file.is_file())
    assert bare(out) == """("it's S3cret", 'pg://ann:S3cret@db/x', 3)\n"""
    assert Path(out).stat().st_mode & 0o077 == 0
    assert jodpy.status() == [(out, "fresh", "")]
    build(**options, check=True)
    with pytest.raises(JodError, match="is stale: PASSWORD"):
        build(**options | {"define": ["PASSWORD=other", *options["define"][1:]]}, check=True)
    with pytest.raises(UsageError, match="Give the real one"):
        build(**options | {"define": ["PASSWORD=********"]})
    jodpy.put(write({"job.py": source.replace("+ 1", "+ 2")}))
    assert jodpy.status() == [(out, "stale", "show")]


POETRY = """
    [tool.poetry.dependencies]
    python = "^3.12"
    acme-tools = { version = "^1 || ^2", extras = ["fast"], source = "corp" }
    PyYAML = [{ version = "~5.4", python = "<3.13" }, { version = "^6.0", python = ">=3.13" }]
    [tool.poetry.group.dev.dependencies]
    unused = { path = "libs/unused", develop = true }
    [[tool.poetry.source]]
    name = "corp"
    url = "https://packages.example/simple"
    priority = "explicit"
"""


def test_poetrys_tables_are_restated(block):
    assert block({"pyproject.toml": POETRY}) == {
        "requires-python": ">=3.12,<4.0",
        "dependencies": [
            "acme-tools[fast]<3,>=1",
            'PyYAML<5.5,>=5.4; python_version < "3.13"',
            'PyYAML<7.0,>=6.0; python_version >= "3.13"',
        ],
        "tool": {
            "uv": {
                "index": [{"name": "corp", "url": "https://packages.example/simple", "explicit": True}],
                "sources": {"acme-tools": {"index": "corp"}},
            }
        },
    }


def test_poetry_lock_pins_versions_and_keeps_sources(block):
    pyproject = """
        [tool.poetry]
        dependencies = { acme-tools = { path = "libs/acme" }, pyyaml = "^6" }
        source = [{ name = "corp", url = "https://packages.example/simple" }]
    """
    lock = """
        [[package]]
        name = "acme-tools"
        version = "1.2"
        dependencies = { Inner_One = ">=1", private = "*", forked = "*" }
        source = { type = "directory", url = "libs/acme" }
        [[package]]
        name = "inner-one"
        version = "3"
        [[package]]
        name = "forked"
        version = "1"
        [[package]]
        name = "forked"
        version = "2"
        [[package]]
        name = "private"
        version = "1"
        source = { type = "git", url = "https://git.example/a/private.git", resolved_reference = "0a1b2c" }
        [[package]]
        name = "pyyaml"
        version = "6.0.2"
        source = { type = "legacy", url = "https://packages.example/simple", reference = "corp" }
    """
    found = block({"pyproject.toml": pyproject, "poetry.lock": lock})

    assert found["dependencies"] == ["acme-tools", "pyyaml==6.0.2"]
    assert found["tool"]["uv"] == {
        "index": [{"name": "corp", "url": "https://packages.example/simple", "default": True}],
        "constraint-dependencies": ["inner-one==3"],
        "sources": {
            "acme-tools": {"path": "../src/libs/acme"},
            "private": {"git": "https://git.example/a/private.git", "rev": "0a1b2c"},
        },
    }


@pytest.mark.parametrize(("source_mode", "is_private"), [(0o600, True), (0o644, False)])
def test_a_password_in_the_code_is_noted_and_stays_as_private_as_it_was(write, source_mode, is_private):
    file = write({"job.py": "print('postgresql://ann:Sup3rS3cretPw@db/shop')"}) / "job.py"
    file.chmod(source_mode)

    (note,) = jodpy.mls(str(file), out="out.py").notes

    assert "password" in note
    assert "Sup3r" not in note
    assert (not Path("out.py").stat().st_mode & 0o044) == is_private


def test_status_finds_an_unstored_source_from_any_folder(write, monkeypatch):
    folder = write({"job.py": "print(1)"}).absolute()
    monkeypatch.chdir(folder)
    jodpy.mls("job.py", out="../server/out.py")
    monkeypatch.chdir("../server")
    assert [script.state for script in jodpy.status()] == ["fresh"]
    (folder / "job.py").write_text("print(2)")
    assert [script.state for script in jodpy.status()] == ["stale"]
