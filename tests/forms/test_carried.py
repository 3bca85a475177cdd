"""Carried packages and data in each form, and under each command."""

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import jodpy
from jodpy.errors import JodError, Refusal, UsageError

FILES = {
    "pkg/__init__.py": "",
    "pkg/rates.py": "import pkgutil\ndef rate(): return int(pkgutil.get_data('pkg', 'rate.txt'))\n",
    "pkg/rate.txt": "7",
    "job.py": '''
        """The job."""
        from __future__ import annotations
        import multiprocessing
        from pkg.rates import rate
        def times(n: int) -> int: return n * rate()
        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(pool.map(times, [2]), __doc__)
    ''',
}


@pytest.mark.parametrize("out", ["built.py", "built.pyz", "job.zip"])
@pytest.mark.parametrize("build", [jodpy.mls, jodpy.compj])
@pytest.mark.parametrize("carry", [[], ["job"]])
def test_every_form_runs_and_knows_when_it_is_stale(write, bare, out, build, carry):
    jodpy.put(write(FILES))

    assert set(build(main="job", carry=carry, out=out).carried) == {"pkg", *carry}
    assert bare(out) == "[14] The job.\n"
    assert jodpy.status() == [(out, "fresh", "")]

    jodpy.put(write({"pkg/rate.txt": "8"}))
    changed = "carried files" if (out, build) == ("built.py", jodpy.compj) else "pkg/rate.txt"
    assert jodpy.status() == [(out, "stale", changed)]


def test_getrx_holds_the_carried_files_too(write, bare):
    jodpy.put(write(FILES))
    assert bare("-c", jodpy.getrx("job.times") + "print(times(2))") == "14\n"


def test_a_host_imports_a_carried_module_that_is_named_as_the_zip(write, bare):
    jodpy.put(write(FILES))
    jodpy.mls("job.times", carry=["job"], out="job.zip")
    zipfile.ZipFile("job.zip").extractall("host")

    assert bare("-c", "import sys; sys.path.append('host'); import job; print(job.times(2))") == "14\n"


@pytest.mark.parametrize("out", ["dist/built.py", "dist/built.pyz"])
def test_paths_beside_start_at_the_built_file(write, bare, out):
    source = "import pathlib\ndef save(): (pathlib.Path(__file__).parent / 'out.txt').write_text('saved')\n"
    jodpy.put(write({"saver.py": source}))

    jodpy.mls(main="saver.save", carry=["saver"], beside=["saver"], out=out)
    bare(out)

    assert Path("dist/out.txt").read_text() == "saved"


def test_each_run_in_one_process_has_the_current_code_and_leaves_no_trace(write, capsys):
    before = sys.path[:], os.getenv("PYTHONPATH")
    for rate in "78":
        jodpy.put(write(FILES | {"pkg/rate.txt": rate}))
        assert jodpy.run("job.times", "2") == 0

    assert capsys.readouterr().out == "14\n16\n"
    assert (sys.path, os.getenv("PYTHONPATH"), "pkg" in sys.modules) == (*before, False)


def test_status_finds_a_job_file_from_another_folder(write, monkeypatch):
    write({"job.py": "print(1)"})
    text = jodpy.mls(str(Path("src/job.py").absolute()), out="dist/job.py").text
    monkeypatch.chdir("dist")

    assert "# Command: jod mls src/job.py\n" in text
    assert jodpy.status() == [("job.py", "fresh", "")]


@pytest.mark.parametrize("out", ["built.py", "built.pyz"])
def test_a_path_that_was_wrongly_said_to_be_only_read_fails_the_job_when_it_lands_in_the_cache(write, bare, out):
    source = """
        import os, sys
        def main():
            path = os.path.join(os.path.dirname(__file__), "count.txt")
            list(map(open, [path], sys.argv[1:]))
            main.log = open("log.txt", "w")
            main.log.write(sys.argv[1])
            sys.exit(3)
    """
    jodpy.put(write({"pkg/__init__.py": "", "pkg/job.py": source, "pkg/count.txt": "1"}))
    jodpy.mls(main="pkg.job.main", include=["src/pkg"], out=out)

    assert bare(out, "r", status=3) == ""
    assert "count.txt, which is only a cache" in bare(out, "w", status=1)
    assert Path("log.txt").read_text() == "w"


@pytest.mark.parametrize("name", ["made.txt", "../../made.txt"])
def test_output_in_the_cache_fails_every_run_and_is_never_read_as_data(write, bare, name):
    source = """
        import pathlib
        def main(name):
            (path,) = map(pathlib.Path(__file__).parent.joinpath, [name])
            if not path.exists():
                path.write_text("")
    """
    jodpy.put(write({"pkg/__init__.py": "", "pkg/job.py": source, "pkg/a.txt": ""}))
    jodpy.mls(main="pkg.job.main", include=["src/pkg"], out="built.py")

    for _ in range(2):
        assert "made.txt, which is only a cache" in bare("built.py", name, status=1)


def test_a_file_that_does_not_parse_stops_no_build_that_only_might_import_it(write, bare, monkeypatch):
    job = "import importlib\ndef main(argv): print(importlib.import_module(argv[0]).N)\n"
    files = {"job.py": job, "plug.py": "N = 1\n", "old.py": "print 'a'\n", "uses_old.py": "def f(): import old\n"}
    monkeypatch.chdir(write(files))
    Path("latin.py").write_bytes(b"N = '\xe9'\n")
    jodpy.init()
    notes = jodpy.mls(main="job.main", out="dist/built.pyz").notes

    assert any("does not parse: old.py:1" in note for note in notes)
    assert bare("dist/built.pyz", "plug") == "1\n"
    assert "SyntaxError" in bare("dist/built.pyz", "old", status=1)


@pytest.mark.parametrize("out", ["built.py", "built.pyz"])
def test_a_project_finds_its_own_version_and_plug_ins(write, bare, environment, out):
    job = """
        from importlib.metadata import entry_points, version
        def main(): print(version("my-tool"), [point.load() for point in entry_points(group="tool.rules")])
    """
    files = {"tool/__init__.py": "", "tool/cli.py": job, "tool/rules.py": "LIMIT = 5\n"}
    environment.install("my-tool", files, version="2.1", entry_points="[tool.rules]\nlimit = tool.rules:LIMIT\n")
    jodpy.put(write(files))
    jodpy.mls(main="tool.cli.main", python=environment, out=out)

    assert bare(out) == "2.1 [5]\n"


def test_a_library_that_carried_code_may_never_import_need_not_be_installed(write, bare, environment):
    source = "def main(): print(1)\ndef export():\n    import absent\n"
    jodpy.put(write({"job.py": source}))
    notes = jodpy.mls(main="job.main", carry=["job"], python=environment, out="built.pyz").notes

    assert "the job will fail if it comes to need what is not installed: absent" in notes
    assert bare("built.pyz") == "1\n"

    environment.install("absent", {"absent.py": ""})
    notes = jodpy.mls(main="job.main", carry=["job"], python=environment, out="built.pyz").notes
    assert "absent is included, because job.py may import it; `--external absent` leaves it out" in notes


def test_a_carried_script_inside_a_package_imports_a_module_beside_it(write, bare):
    helper = "import pathlib\nRATE = pathlib.Path(__file__).with_name('rate.txt').read_text()\n"
    files = {"jobs/__init__.py": "", "jobs/helper.py": helper, "jobs/rate.txt": "7"}
    jodpy.put(write(files | {"jobs/run.py": "import helper\nif __name__ == '__main__': print(helper.RATE)\n"}))
    jodpy.mls(main="jobs.run", carry=["jobs"], out="built.py")

    assert bare("built.py") == "7\n"


def test_an_extra_that_is_not_installed_is_no_requirement_of_code_that_may_never_run(write, environment):
    project = '[project]\nname = "a"\ndependencies = ["core"]\n[project.optional-dependencies]\nmore = ["sheets"]\n'
    jodpy.put(
        write({"pyproject.toml": project, "job.py": "def main():\n    import core\ndef save():\n    import sheets\n"})
    )

    assert 'dependencies = ["core"]' in jodpy.mls(main="job.main", carry=["job"], python=environment).text


def test_a_password_in_carried_code_is_reported(write):
    jodpy.put(write({"job.py": "def main(): pass\nPASSWORD = 'hunter2'\n"}))

    assert any("the value of PASSWORD from job.py" in note for note in jodpy.mls(main="job.main", carry=["job"]).notes)


def test_an_optional_import_is_required_if_the_project_depends_on_it(write, environment):
    job = "try: import fast, rare\nexcept ImportError: fast = rare = None\ndef main(): print(fast, rare)\n"
    environment.install("fast", {"fast.py": ""})
    environment.install("rare", {"rare.py": ""})
    jodpy.put(write({"requirements.txt": "fast>=1\n", "job.py": job}))

    assert 'dependencies = ["fast>=1"]' in jodpy.mls(main="job.main", python=environment).text


def test_a_token_in_the_query_of_a_requirement_stays_out_of_the_script(write):
    jodpy.put(write({"job.py": "def main(): pass\n"}))
    built = jodpy.mls(main="job.main", require=["acme @ https://files.test/acme.whl?private_token=abcdefghij123456"])

    assert "abcdefghij" not in built.text
    assert "a login in a requirement's URL is left out" in built.notes[0]


def test_include_starts_from_the_current_folder_inside_a_project(write, bare, monkeypatch):
    job = "from pathlib import Path\nprint((Path(__file__).parent / 'sql/a.sql').read_text())\n"
    monkeypatch.chdir(write({"job.py": job, "sql/a.sql": "select 1"}))
    jodpy.init()
    monkeypatch.chdir("sql")
    jodpy.mls(main="job", include=["*.sql"], out="../dist/job.py")

    assert bare("../dist/job.py") == "select 1\n"


def test_private_data_or_a_password_in_a_job_file_makes_the_script_private(write):
    code = "import pathlib\ndef main(): print(pathlib.Path(__file__).with_name('pay.csv').read_text())\n"
    job = "a:\n  mysqls:\n    x: {execute: select 1, password: hunter22x}\n"
    jodpy.put(write({"pkg/__init__.py": code, "pkg/pay.csv": "1"}))
    write({"job.yml": job}, ".")
    Path("src/pkg/pay.csv").chmod(0o600)
    jodpy.mls(main="pkg.main", out="data.py")
    jodpy.mls("job.yml", out="packed.py")

    assert [Path(name).stat().st_mode & 0o077 for name in ("data.py", "packed.py")] == [0, 0]


def test_a_module_that_travels_unstored_must_hold_no_credential(write):
    jodpy.put(write({"pkg/__init__.py": "def main(): pass\n"}))
    write({"pkg/local.py": "PASSWORD = 'hunter2'\n"})

    with pytest.raises(Refusal, match=r"pkg/local\.py:1: this looks like"):
        jodpy.mls(main="pkg.main", carry=["pkg"])


@pytest.mark.parametrize("carry", [[], ["job"]])
def test_a_search_of_the_import_root_finds_no_file_of_a_library(write, bare, environment, carry):
    job = "import lib, pathlib\nprint(lib.N, [path.name for path in pathlib.Path(__file__).parent.rglob('*.csv')])\n"
    environment.install("lib", {"lib/__init__.py": "N = 1", "lib/sample.csv": ""})
    jodpy.put(write({"job.py": job, "sales.csv": ""}))
    jodpy.mls(main="job", include=["src/*.csv"], carry=carry, python=environment, out="built.pyz")

    assert bare("built.pyz") == "1 ['sales.csv']\n"


@pytest.mark.parametrize("out", ["built.py", "built.pyz"])
def test_a_file_keeps_its_mode_and_a_change_of_mode_makes_the_script_stale(write, bare, out):
    job = "import os, pathlib\ndef main(): print(os.access(pathlib.Path(__file__).with_name('hook'), os.X_OK))\n"
    jodpy.put(write({"pkg/__init__.py": job, "pkg/hook": "echo ran"}))
    jodpy.mls(main="pkg.main", include=["src/pkg/hook"], out=out)
    assert bare(out) == "False\n"

    Path("src/pkg/hook").chmod(0o755)
    assert [state for _, state, _ in jodpy.status()] == ["stale"]
    jodpy.mls(main="pkg.main", include=["src/pkg/hook"], out=out)
    assert bare(out) == "True\n"


@pytest.mark.parametrize("out", ["built.py", "built.pyz", "built.zip"])
def test_a_child_python_with_its_own_environment_finds_the_code_however_it_is_started(write, bare, out):
    job = """
        import subprocess, sys
        def main():
            subprocess.run([sys.executable, "-m", "work"], env={"RATE": "7"}, check=True)
            subprocess.run("$PY -m work", shell=True, env={"PY": sys.executable, "RATE": "8"}, check=True)
    """
    jodpy.put(write({"job.py": job, "work.py": "import os\nprint(os.environ['RATE'])\n"}))
    jodpy.mls(main="job.main", out=out)

    assert bare(out) == "7\n8\n"


def test_a_job_that_starts_no_python_gives_its_children_only_their_own_environment(write, bare):
    job = "import subprocess\ndef main(): subprocess.run('echo ${PYTHONPATH-unset}', shell=True, env={})\n"
    jodpy.put(write({"job.py": job}))
    jodpy.mls(main="job.main", carry=["job"], out="built.py")

    assert bare("built.py") == "unset\n"


@pytest.fixture
def two_roots(write, monkeypatch):
    """A project whose job lies in one import root, and whose package in another reads above both."""
    settings = "from pathlib import Path\nROOT = Path(__file__).resolve().parents[2]\n"
    settings += "def load(): return (ROOT / 'config/a.txt').read_bytes()\n"
    files = {"src/pkg/__init__.py": "", "src/pkg/settings.py": settings, "config/a.txt": "7\n"}
    monkeypatch.chdir(write(files | {"jobs/j.py": "from pkg.settings import load\nprint(load())\n"}, "project"))
    jodpy.init()


def test_include_answers_for_a_module_in_another_import_root(two_roots, bare):
    jodpy.mls("jobs/j.py", include=["config/a.txt"], out="dist/j.py")
    assert bare("dist/j.py") == "b'7\\n'\n"

    Path("config/a.txt").write_text("8")
    assert jodpy.status("dist/j.py")[0][1:] == ("stale", "config/a.txt")


@pytest.mark.parametrize("carry", [[], ["pkg"]])
@pytest.mark.parametrize(
    ("nouns", "file", "define"),
    [
        ("ROOT = Path(__file__).resolve().parents[2]", "ROOT / 'config/a.txt'", "ROOT=."),
        ("HERE = Path(__file__).parent\nTOP = HERE.parent.parent\nCONF = TOP / 'config'", "CONF / 'a.txt'", "TOP=."),
        ("CONF = Path(__file__).parents[2] / 'config'", "CONF / 'a.txt'", "CONF=config"),
        ("TOP = os.path.abspath(os.path.dirname(__file__) + '/../..')", "TOP + '/config/a.txt'", "TOP=."),
    ],
)
def test_a_module_that_climbs_is_told_the_define_that_works(two_roots, bare, nouns, file, define, carry):
    code = f"import os\nfrom pathlib import Path\n{nouns}\ndef load(): return open({file}, 'rb').read()\n"
    Path("src/pkg/settings.py").write_text(code)
    option = f"`--define pkg.settings.{define}`"

    with pytest.raises(JodError, match=re.escape(option)):
        jodpy.mls("jobs/j.py", carry=carry)
    assert option in " ".join(jodpy.mls("jobs/j.py", carry=carry, beside=["pkg.settings"]).notes)

    jodpy.mls("jobs/j.py", carry=carry, define=[f"pkg.settings.{define}"], out="dist/j.py")
    assert bare("dist/j.py") == "b'7\\n'\n"


def test_a_climb_inside_a_function_is_told_to_become_a_noun(two_roots):
    code = "from pathlib import Path\ndef load(): return (Path(__file__).parents[2] / 'config/a.txt').read_bytes()\n"
    Path("src/pkg/settings.py").write_text(code)

    with pytest.raises(JodError, match=r"climbs out .* top-level name and set that with `--define`"):
        jodpy.mls("jobs/j.py")


def test_the_summary_counts_carried_words_as_the_statistics_do(two_roots, jod):
    said = jod("mls", "jobs/j.py", "--carry", "pkg", "--include", "config/a.txt", "-o", "j.py").stderr
    assert re.search(r"j.py: 2 words, 2 of them in 1 carried package, [\d,]+ bytes", said)
    assert jodpy.stats("jobs/j.py", carry=["pkg"], include=["config/a.txt"]).words == 2


def test_the_summary_says_that_a_script_has_no_entry_point(write, jod):
    jodpy.put(write({"a.py": "def f(): return 1\n"}))
    assert "1 word, no entry point (see --main), " in jod("mls", "f", "-o", "f.py").stderr
    assert "entry point" not in jod("mls", "--main", "f", "-o", "f.py").stderr
    assert "entry point" not in jod("mls", "f", "-o", "job.zip").stderr


@pytest.mark.parametrize(("attributes", "ending"), [("", r"\n"), ("*.txt eol=crlf", r"\r\n")])
def test_line_endings_that_git_changes_on_one_machine_do_not_change_the_script(two_roots, bare, attributes, ending):
    Path(".gitattributes").write_text(attributes)
    subprocess.run("git init -q && git add config && rm config/a.txt", shell=True, check=True)
    subprocess.run(["git", "-c", "core.autocrlf=true", "checkout", "config"], check=True)
    assert Path("config/a.txt").read_bytes() == b"7\r\n"

    jodpy.mls("jobs/j.py", include=["config/a.txt"], out="dist/j.py")
    assert bare("dist/j.py") == f"b'7{ending}'\n"


def test_a_module_of_functions_alone_is_no_job(write):
    jodpy.put(write({"idle.py": "def total(): return 1\n", "loud.py": "print('loaded')\ndef total(): return 1\n"}))

    with pytest.raises(UsageError, match=r"would do nothing\s.*`--main idle\.total`"):
        jodpy.mls("src/idle.py", out="idle.pyz")
    assert "loud.py calls none of its functions" in jodpy.mls(main="loud").notes[0]


def test_the_libraries_that_carrying_costs_are_named(write, environment):
    jodpy.put(write({"job.py": "import frames\ndef main(argv): print(eval(argv[0]))\n"}))
    notes = "\n".join(jodpy.mls(main="job.main", external=["frames"], python=environment, out="built.pyz").notes)

    assert "the carried code imports frames;" in notes
    assert "cannot start unless the host has frames, which job.py imports" in notes


def test_private_data_of_a_package_that_is_carried_as_asked_makes_the_script_private(write):
    jodpy.put(write({"pkg/__init__.py": "def main(): pass\n", "pkg/pay.csv": "1"}))
    Path("src/pkg/pay.csv").chmod(0o600)
    jodpy.mls(main="pkg.main", carry=["pkg"], out="built.py")

    assert Path("built.py").stat().st_mode & 0o077 == 0
