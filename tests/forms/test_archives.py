"""`.pyz` and `.zip` files: what they take from an environment, and that they run without it."""

import os
import shutil
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

import jodpy
from jodpy.errors import JodError, Refusal, UsageError


@pytest.fixture
def build(write, environment):
    def build(source, out="job.pyz", **options):
        jodpy.put(write({"job.py": source}))
        return jodpy.mls(main="job", out=out, python=environment, **options)

    return build


def distributions(file="job.pyz"):
    return {name.partition("-")[0] for name in zipfile.ZipFile(file).namelist() if name.endswith("/METADATA")}


def test_only_what_kept_code_imports_is_taken_with_what_that_requires(environment, write, bare):
    requires = ["beta[fast]", "old; python_version < '3'", "spare; extra == 'more'"]
    code = "import beta, importlib.metadata as m\nV = beta.V, m.version('alpha'), len(m.files('alpha'))"
    fields = [f"Requires-Dist: {line}" for line in requires]
    environment.install("alpha", {"alpha/__init__.py": code, "../../../bin/alpha": ""}, *fields, "Provides-Extra: more")
    environment.install("beta", {"beta.py": "from speedy import V"}, "Requires-Dist: speedy; extra == 'fast'")
    for name in ("speedy", "old", "spare", "unused"):
        environment.install(name, {f"{name}.py": "V = 7"})
    jodpy.put(write({"job.py": "import alpha\ndef show(): return alpha.V\ndef other():\n    import unused\n"}))

    built = jodpy.mls(main="job.show", out="job.pyz", python=environment)
    shutil.rmtree(environment.folder)

    assert distributions() == {"alpha", "beta", "speedy"}
    assert bare("job.pyz") == bare("job.pyz") == "(7, '1.0', 4)\n"
    assert built.notes == ["it holds alpha==1.0, beta==1.0, speedy==1.0, from environment"]


def test_an_optional_library_is_taken_if_it_could_change_the_result(environment, build, bare):
    extras = {"fast": "lxml", "test": "tester", "compare": "rival", "excel": "sheets"}
    fields = [f"Provides-Extra: {extra}\nRequires-Dist: {name}; extra == '{extra}'" for extra, name in extras.items()]
    code = "try: from lxml import NAME\nexcept ImportError: NAME = 'slow'\ndef test(): import tester"
    environment.install("soup", {"soup.py": code}, *fields)
    for name in (*extras.values(), "named"):
        environment.install(name, {f"{name}.py": "NAME = 'fast'"})
    source = "import soup\nprint(soup.NAME)"

    assert "lxml is included, because soup uses it if it is installed" in build(source).notes[0]
    assert (distributions(), bare("job.pyz")) == ({"soup", "lxml"}, "fast\n")

    build(f"{source}\nprint(dict(engine='named.Engine'))", external=["lxml"], require=["soup[excel]"])
    assert distributions() == {"soup", "sheets", "named"}


def test_of_a_namespace_package_only_the_imported_part_is_taken(environment, build, bare):
    for part in ("store", "query"):
        environment.install(f"cloud-{part}", {f"cloud/api/{part}/__init__.py": f"NAME = {part!r}"})

    build("from cloud.api import store\nprint(store.NAME)")

    assert (distributions(), bare("job.pyz")) == ({"cloud_store"}, "store\n")
    with pytest.raises(Refusal, match=r"imports cloud\.api\.absent, which is not installed"):
        build("import cloud.api.absent\nprint(cloud.api.absent)")


def test_plugins_data_programs_and_pth_files_work(environment, build, bare):
    host = """
        import importlib.metadata, pathlib, subprocess, sys
        def report():
            tool = pathlib.Path(__file__).with_name("tool")
            plugins = [point.load() for point in importlib.metadata.entry_points(group="some.readers")]
            return plugins, subprocess.check_output([tool]), sys.hooked
    """
    files = {"host/__init__.py": host, "host/tool": "#!/bin/sh\necho ran", "h.pth": "import sys; sys.hooked = 1"}
    environment.install("host", files)
    (environment.site / "host/tool").chmod(0o755)
    environment.install("reader", {"reader.py": "X = 'read'"}, entry_points="[some.readers]\nx = reader:X")
    environment.install("other", {"other.py": ""}, entry_points="[console_scripts]\no = other:m\n[else]\no = other")

    build("import host\nprint(host.report())")

    assert (distributions(), bare("job.pyz")) == ({"host", "reader"}, "(['read'], b'ran\\n', 1)\n")


@pytest.mark.parametrize(
    "hooks",
    [
        {"_acme.pth": "{folder}"},
        {"__editable__.pth": "import _finder", "_finder.py": "MAPPING: dict = {{'acme': '{folder}/acme'}}"},
        {"_acme.pth": "import _impl", "_impl.py": "F.map_module('acme', '{folder}/acme/__init__.py')"},
    ],
)
def test_an_editable_install_is_taken_from_its_sources(environment, build, write, bare, hooks):
    code = "import pkgutil\nTEXT = pkgutil.get_data('acme', 'a.txt')"
    files = {"pyproject.toml": "", "acme/__init__.py": code, "acme/a.txt": "hi", "acme/.env": "", "tests/t.py": ""}
    folder = write(files, "checkout").absolute()
    hooks = {name: text.format(folder=folder) for name, text in hooks.items()}
    environment.install("acme", hooks, origin={"url": folder.as_uri(), "dir_info": {"editable": True}})

    build("import acme\nprint(acme.TEXT)")

    archive = zipfile.ZipFile("job.pyz")
    held = [name for name in archive.namelist() if "-info/" not in name]
    assert held == ["__main__.py", "__job__.py", "acme/__init__.py", "acme/a.txt"]
    assert not any(str(Path.cwd()).encode() in archive.read(name) for name in archive.namelist())
    assert bare("job.pyz") == "b'hi'\n"

    (folder / "acme/db.ini").write_text("[db]\npassword = Sup3rS3cretPw\n")
    with pytest.raises(Refusal, match=r"db\.ini seems to hold a credential"):
        build("import acme\nprint(acme.TEXT)")


def test_output_beside_an_editable_install_is_not_lost_in_the_cache(environment, build, write, bare):
    code = "import pathlib\nPASSWORD = 'hunter2'\npathlib.Path(__file__).with_name('out.txt').write_text('')"
    folder = write({"acme/__init__.py": code}, "checkout").absolute()
    origin = {"url": folder.as_uri(), "dir_info": {"editable": True}}
    environment.install("acme", {"_acme.pth": str(folder)}, origin=origin)

    assert "seems to hold a credential" in build("import acme\nprint(acme)").notes[0]
    assert "out.txt, which is only a cache" in bare("job.pyz", status=1)


def test_an_editable_install_that_may_read_data_above_its_package_is_asked_about(environment, write):
    code = "import pathlib\nRATES = pathlib.Path(__file__).parents[1] / 'rates.csv'"
    folder = write({"acme/__init__.py": code, "rates.csv": "1"}, "checkout").absolute()
    origin = {"url": folder.as_uri(), "dir_info": {"editable": True}}
    environment.install("acme", {"_acme.pth": str(folder)}, origin=origin)
    jodpy.put(write({"job.py": "import acme\nprint(acme)"}))

    with pytest.raises(Refusal, match=r"would be without checkout/rates\.csv"):
        jodpy.mls(main="job", python=environment, out="job.pyz")
    jodpy.mls(main="job", python=environment, require=["acme"], out="job.pyz")


def test_a_project_can_ask_for_its_own_version(environment, write, bare):
    source = "from importlib.metadata import version\nprint(version('My-Reports'))"
    folder = write({"reports/__init__.py": "", "reports/job.py": source}).absolute()
    origin = {"url": folder.as_uri(), "dir_info": {"editable": True}}
    environment.install("my-reports", {"r.pth": str(folder)}, "Requires-Dist: big", version="2.5", origin=origin)
    environment.install("big", {"big.py": ""})
    jodpy.put(folder)

    jodpy.mls(main="reports.job", out="job.pyz", python=environment)

    assert (distributions(), bare("job.pyz")) == ({"my_reports"}, "2.5\n")


def test_an_older_python_names_requirements_but_is_not_packed(environment, build):
    (environment.folder / "pyvenv.cfg").write_text("version = 3.9.1\n")
    environment.install("Alpha", {"alpha.py": ""})
    environment.site.parent.rename(environment.folder / "lib/python3.9")

    assert 'dependencies = ["Alpha"]' in build("import alpha\nprint(alpha)", "built.py").text
    with pytest.raises(JodError, match=r"has Python 3\.9, and jodpy needs 3\.11"):
        build("import alpha\nprint(alpha)")


def test_all_that_the_environment_lacks_is_refused_at_once(environment, build):
    environment.install("alpha", {"alpha.py": ""})
    source = """
        import alpha, one, two
        try:
            import three
        except ImportError:
            three = None
        print(alpha, one, two, three)
    """

    with pytest.raises(Refusal) as refusal:
        build(source, require=["alpha>=2"])

    assert str(refusal.value).splitlines()[1:-1] == [
        "  alpha 1.0 is installed, but --require asks for alpha>=2",
        "  job.py imports one, which is not installed",
        "  job.py imports two, which is not installed",
    ]
    assert not Path("job.pyz").exists()


def test_a_traceback_shows_the_job_and_not_the_list_of_libraries(environment, build, bare):
    environment.install("alpha", {"alpha.py": "V = 0"})
    build("import alpha\nprint(1 / alpha.V)")

    shown = bare("job.pyz", status=1)

    assert "print(1 / alpha.V)" in shown
    assert "dist-info" not in shown


def test_what_the_host_supplies_is_left_out(environment, build):
    environment.install("alpha", {"alpha.py": ""}, "Requires-Dist: sdk")
    environment.install("sdk", {"sdk.py": ""})

    build("import alpha, sdk\nprint(alpha, sdk)", "task.zip", external=["sdk"])

    assert distributions("task.zip") == {"alpha"}


def test_a_shipped_job_leaves_out_an_engine_that_it_may_never_use(environment):
    for name in ("pyspark", "duckdb"):
        environment.install(name, {f"{name}/__init__.py": ""}, version="9")
    options = {"out": "job.pyz", "python": environment, "external": ["clevercsv", "defusedxml", "filelock"]}

    notes = jodpy.mls("swiftprep", **options).notes

    assert distributions() == {"duckdb"}
    assert "it leaves out pyspark; if the job uses one of these, add it with `--require`" in notes


def test_compiled_code_runs_on_a_bare_python(write, bare):
    jodpy.put(write({"job.py": "import markupsafe._speedups as fast\nprint(fast.__file__)"}))

    jodpy.mls(main="job", out="job.pyz")

    assert bare("job.pyz").strip().endswith(sysconfig.get_config_var("EXT_SUFFIX"))


@pytest.mark.parametrize(
    ("tag", "ending", "needs"),
    [
        ("cp{0}-cp{0}-win_arm64", ".cp{0}-win_arm64.pyd", "on win32 arm64"),
        ("cp39-abi3-manylinux_2_17_s390x.manylinux2014_s390x", ".abi3.so", "or later on linux s390x"),
        ("py3-none-any", ".cpython-{0}t-other.so", "Python 3."),
    ],
)
def test_on_the_wrong_platform_it_says_so_plainly(environment, build, bare, tag, ending, needs):
    version = "{}{}".format(*sys.version_info)
    environment.install("fast", {f"fast{ending.format(version)}": ""}, tag=tag.format(version))
    build("import fast\nprint(fast)")

    said = bare("job.pyz", status=1)

    assert said.startswith("error: this file needs Python")
    assert needs in said


@pytest.mark.parametrize("out", ["job.pyz", "task.zip"])
@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_child_processes_find_everything(environment, build, bare, out, method, monkeypatch):
    monkeypatch.delenv("TMPDIR")  # the test's own is too long a path for the fork server's socket
    environment.install("alpha", {"alpha.py": "def double(n): return 2 * n"})
    source = """
        import multiprocessing, subprocess, sys
        import alpha
        def work(n): return alpha.double(n)
        if __name__ == "__main__":
            with multiprocessing.get_context(sys.argv[1]).Pool(1) as pool:
                print(pool.map(work, [1, 2]), sys.argv[0], flush=True)
            subprocess.run([sys.executable, "-c", "import alpha; print(alpha.double(4))"])
    """
    build(source, out)

    assert bare(out, method) == f"[2, 4] {out}\n8\n"


def test_in_a_pyz_file_is_the_built_file_and_tracebacks_show_lines(build, bare):
    build("'Doc.'\nimport sys\nprint(__file__, __doc__, __name__)\nif sys.argv[1:]:\n    1 / 0  # here\n")

    assert bare("job.pyz") == f"{Path.cwd() / 'job.pyz'} Doc. __main__\n"
    assert "1 / 0  # here" in bare("job.pyz", "fail", status=1)


def test_a_zip_is_a_module_for_a_host_that_unpacks_it(environment, write, bare):
    environment.install("alpha", {"alpha.py": "V = 7"})
    jodpy.put(write({"job.py": "import alpha\ndef handler(event): return alpha.V + event\n"}))

    jodpy.compj("job.handler", out="my-task.zip", python=environment)
    zipfile.ZipFile("my-task.zip").extractall("host")

    for place in ("host", "my-task.zip"):
        assert bare("-c", f"import sys; sys.path.append({place!r}); import my_task; print(my_task.handler(1))") == "8\n"
    with pytest.raises(UsageError, match="would hide the module"):
        jodpy.mls("job.handler", out="alpha.zip", python=environment)
    with pytest.raises(UsageError, match="needs an entry point"):
        jodpy.mls("job.handler", out="job.pyz", python=environment)


def test_two_machines_build_the_same_bytes(make_environment, write):
    jodpy.put(write({"job.py": "import alpha\nprint(alpha)"}))
    for name, time in (("mine", 10**9), ("theirs", 2 * 10**9)):
        other = make_environment(name)
        other.install("alpha", {"alpha.py": "", f"../../../bin/{name}": ""})
        os.utime(other.site / "alpha.py", (time, time))
        jodpy.mls(main="job", out=f"{name}.pyz", python=other.folder.absolute())

    assert Path("mine.pyz").read_bytes() == Path("theirs.pyz").read_bytes()


def test_status_and_check_understand_an_archive(environment, build):
    environment.install("alpha", {"alpha.py": ""})
    source = "import alpha\nRATE = 1\nprint(alpha, RATE)"
    build(source)
    assert jodpy.status("job.pyz", python=str(environment)) == [("job.pyz", "fresh", "")]
    assert not build(source).changed

    (environment.site / "alpha.py").write_text("NEW = 1")
    with pytest.raises(JodError, match=r"is stale: RATE, alpha\.py"):
        build(source.replace("1", "2"), check=True)

    with zipfile.ZipFile("job.pyz", "a") as archive:
        archive.writestr("added.txt", "by hand")
    assert jodpy.status("job.pyz")[0].state == "edited"
    with pytest.raises(JodError, match="was edited"):
        build(source)


def test_an_environment_is_read_and_not_run(environment, build):
    environment.install("alpha", {"alpha.py": "open('ran', 'w')", "a.pth": "import os; open('ran', 'w')"})
    Path(environment).unlink()
    Path(environment).write_text("#!/bin/sh\ntouch ran")
    Path(environment).chmod(0o755)

    build("import alpha\nprint(alpha)")

    assert distributions() == {"alpha"}
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("python", "message"), [("nowhere", "no such interpreter"), ("src", "not a Python environment")]
)
def test_a_wrong_environment_is_named(write, python, message):
    jodpy.put(write({"job.py": "print(1)"}))
    with pytest.raises(JodError, match=message):
        jodpy.mls(main="job", out="job.pyz", python=python)


def test_run_and_test_use_an_environment_without_jodpy_or_pytest(environment, write, jod, monkeypatch):
    environment.install("alpha", {"alpha.py": "V = 7"})
    source = """
        import alpha
        def ratio(by: int): return alpha.V // by
        def test_ratio(): assert ratio(7) == 1
        def test_wrong(): assert ratio(1) == 8
    """
    jodpy.put(write({"job.py": source}))

    assert jod("run", "--python", environment, "job.ratio", "2").stdout == "3\n"
    assert 'job.py", line 2, in ratio' in jod("run", "--python", environment, "job.ratio", "0", status=1).stderr
    monkeypatch.setenv("VIRTUAL_ENV", str(environment.folder))
    report = jod("test", status=1).stdout
    assert "1 failed, 1 passed" in report
    assert "assert 7 == 8" in report
    assert jod("run", "reb", "a  b").stdout == "a b\n"


def test_a_late_import_is_optional_if_all_that_the_project_declares_is_installed(environment, write, build, bare):
    source = "import sys\ndef plot():\n    import charts\nplot() if sys.argv[1:] else print('no plot')\n"
    write({"requirements.txt": "alpha\n"})
    with pytest.raises(Refusal, match="imports charts, which is not installed"):
        build(source)

    environment.install("alpha", {"alpha.py": ""})
    assert build(source).notes == ["the job will fail if it comes to need what is not installed: charts"]
    assert bare("job.pyz") == "no plot\n"


def test_a_string_takes_a_module_that_it_names_but_no_stray_folder(environment, build):
    environment.install("engine", {"engine/__init__.py": ""})
    environment.install("untidy", {"untidy.py": "", "docs/conf.py": "", "notes/a.c": ""})

    notes = build("print('docs', 'notes')\nprint('engine')").notes

    assert distributions() == {"engine"}
    assert "because 'engine' at job.py:2 names it" in notes[0]


def test_a_function_of_a_file_that_was_never_stored_can_be_the_entry_point(environment, write, bare):
    environment.install("word", {"word.py": ""})
    write({"k.py": "def copy(word): return word * 2\n"}, ".")
    jodpy.mls("k.py", main="copy", python=environment, out="job.pyz")

    assert (bare("job.pyz", "a"), distributions()) == ("aa\n", set())
    assert jodpy.status() == [("job.pyz", "fresh", "")]
