"""What a build says of carried code, and the carrying of installed distributions, groups and job files."""

import subprocess
import sys
from pathlib import Path

import pytest

import jodpy
from jodpy.errors import Refusal, UsageError

RULES = {
    "limits.py": "TOP = 2\n",
    "rules.py": "import limits\n\ndef passes(rule):\n    return eval(rule)\n",
    "job.py": "from rules import passes\n\ndef main():\n    print(passes('limits.TOP > 1'))\n",
}


def output_of(script):
    Path("built.py").write_text(script.text, encoding="utf-8")
    done = subprocess.run([sys.executable, "-I", "-S", "built.py"], capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return done.stdout


def distribution(name, files, requires=(), entry_points=""):
    info = f"{name}-1.0.dist-info"
    lines = [f"Name: {name}", "Version: 1.0", *(f"Requires-Dist: {other}" for other in requires)]
    files = {**files, f"{info}/METADATA": "\n".join(lines), f"{info}/entry_points.txt": entry_points}
    return {**files, f"{info}/RECORD": "".join(f"{place},,\n" for place in files)}


def carried(script):
    return sorted(note.split()[0] for note in script.notes if " is carried whole" in note)


def test_mls_and_why_name_the_line_that_caused_each_package_to_be_carried(write):
    jodpy.put(write(RULES))

    assert jodpy.mls(main="job.main").notes == [
        "rules is carried whole, because rules uses `eval` (rules.py:4)",
        "limits is carried whole, because rules imports it (rules.py:1)",
    ]
    assert jodpy.why("job.main", "TOP") == [
        ("is carried whole", "limits", ""),
        ("because", "rules imports it", "rules.py:1"),
        ("which is carried because", "rules uses `eval`", "rules.py:4"),
    ]


def test_why_works_on_a_build_that_is_refused(write):
    jodpy.put(write({"job.py": "def broken():\n    return nowhere\n\ndef main():\n    broken()\n"}))

    with pytest.raises(Refusal, match=r"job\.py:2: nowhere"):
        jodpy.mls("job.main")
    assert [step.what for step in jodpy.why("job.main", "broken")] == ["job.main", "job.broken"]


def test_requirements_are_those_of_the_carried_modules_that_may_run(write):
    files = {
        "app/__init__.py": "",
        "app/job.py": "import absent_needed\ntry: import absent_optional\nexcept ImportError: pass\nrun = eval\n",
        "app/plots.py": "import absent_unrelated\n",
    }
    jodpy.put(write(files))

    assert "# Also imports: absent_needed\n" in jodpy.mls("app.job.run").text


def test_an_installed_distribution_travels_whole_with_its_plug_ins_and_the_job_stays_linked(write):
    core = """
        from importlib.metadata import entry_points, version
        from pathlib import Path

        def banner():
            plugins = [point.load().NAME for point in entry_points(group="core.plugins")]
            return version("core"), Path(__file__).with_name("motto.txt").read_text(), plugins
    """
    site = {
        **distribution("core", {"core/__init__.py": core, "core/motto.txt": "hi"}, requires=["helper"]),
        **distribution("helper", {"helper.py": ""}),
        **distribution("extra", {"extra.py": "NAME = 'x'"}, entry_points="[core.plugins]\nx = extra\n"),
        **distribution("other", {"other.py": ""}),
    }
    job = "import core\ndef unused(): pass\ndef main(): print(core.banner())"
    jodpy.put(write(site, "site"), write({"job.py": job}))
    script = jodpy.mls(main="job.main")

    assert carried(script) == ["core", "extra", "helper"]
    assert "unused" not in script.text
    assert output_of(script) == "('1.0', 'hi', ['x'])\n"


def test_a_fault_in_an_installed_distribution_carries_it(write):
    library = distribution("old", {"old.py": "def text(value):\n    return value if value else unicode()\n"})
    jodpy.put(write(library, "site"), write({"job.py": "import old\ndef main(): print(old.text('a'))\n"}))

    assert output_of(jodpy.mls(main="job.main")) == "a\n"


def test_a_groups_text_travels_if_it_is_found_through_the_file_and_is_reported_if_not(write):
    job = "from pathlib import Path\ndef main(): print(Path(__file__).with_name('a.sql').read_text())\n"
    folder = write({"job.py": job, "a.sql": "select 1", "b.sql": "select 2"})
    jodpy.put(*(folder / name for name in ("job.py", "a.sql", "b.sql")))
    jodpy.grp("nightly", "job.main", "a.sql", "b.sql", main="job.main")
    script = jodpy.mls("nightly")

    assert output_of(script) == "select 1\n"
    assert script.notes[0] == "data travels in the script: a.sql"
    assert "b.sql is not in the script" in script.notes[1]


def test_one_question_covers_all_the_paths_of_a_module(write):
    reads = "from pathlib import Path\nHERE = Path(__file__).parent\nopen(HERE / 'a.csv')\nopen(HERE / 'b.sql')\n"
    jodpy.put(write({"job.py": reads, "a.csv": "", "b.sql": ""}))
    with pytest.raises(Refusal, match=r"`--include 'src/a\.csv' --include 'src/b\.sql'`"):
        jodpy.mls(main="job")

    jodpy.put(write({"job.py": reads + "open(HERE / 'last.txt', 'w')\n"}))
    with pytest.raises(Refusal, match=r"Build with `--beside job`.*copy of src/a\.csv, src/b\.sql"):
        jodpy.mls(main="job")
    with pytest.raises(Refusal, match="Leave that `--include` out"):
        jodpy.mls(main="job", beside=["job"], include=["src/a.csv"])
    assert jodpy.mls(main="job", beside=["job"]).notes == [
        "job reads src/a.csv, src/b.sql; put a copy beside the built file"
    ]


def test_beside_says_where_a_path_that_leaves_its_package_will_lead(write):
    code = "from pathlib import Path\nROOT = Path(__file__).parents[1]\ndef run(): open(ROOT / 'app/q.sql')\n"
    jodpy.put(write({"app/__init__.py": "", "app/paths.py": code, "app/q.sql": ""}))

    assert "src/app/q.sql at ../app/q.sql, outside" in jodpy.mls("run", beside=["app"]).notes[0]


def test_a_groups_header_replaces_a_carried_noun_by_a_literal(write):
    jodpy.put(write(RULES))
    jodpy.grp("nightly", "job.main", main="job.main", header="TOP = 0\n")
    assert output_of(jodpy.mls("nightly")) == "False\n"

    jodpy.grp("nightly", header="import os\nTOP = len(os.sep)\n")
    with pytest.raises(Refusal, match="by more than a literal"):
        jodpy.mls("nightly")


def test_a_loose_word_can_use_carried_code_but_must_declare_its_own_lookups(write, jod):
    jodpy.put(write(RULES))
    jod(
        "put",
        "-",
        stdin="def check():\n    return passes('limits.TOP')\n\ndef find(name):\n    return globals()[name]\n",
    )

    assert output_of(jodpy.mls(main="check")) == "2\n"
    with pytest.raises(Refusal, match="# jod: uses"):
        jodpy.mls("find")


def test_a_job_file_carries_its_package_from_the_folder(write):
    job = "import importlib, kinds\nprint(importlib.import_module('kinds.' + 'csv'.lower()).NAME)\n"
    write({"job.py": job, "kinds/__init__.py": "", "kinds/csv.py": "NAME = 'csv'\n"})

    assert output_of(jodpy.mls("src/job.py")) == "csv\n"


def test_carried_code_finds_its_settings_beside_the_script(write):
    pytest.importorskip("dotenv")
    job = "import os, dotenv\nif __name__ == '__main__':\n    dotenv.load_dotenv()\n    print(os.getenv('REGION'))\n"
    jodpy.put(write({"job.py": job}))
    jodpy.mls(main="job", carry=["job"], out="dist/job.py")
    write({".env": "REGION=north\n"}, "dist")

    assert subprocess.check_output([sys.executable, "dist/job.py"], text=True) == "north\n"


def test_a_console_script_reads_its_own_arguments(write, jod):
    job = "import argparse\ndef parse(): argparse.ArgumentParser(prog='tool').parse_args()\ndef launch(): parse()\n"
    jodpy.put(write({"job.py": job}))

    assert jod("run", "launch", "--help").stdout.startswith("usage: tool")


def test_edited_data_stops_the_build_and_line_endings_do_not_change_it(write):
    code = "from importlib.resources import files\ndef run(): return (files('pkg') / 'a.txt').read_text()\n"
    jodpy.put(write({"pkg/__init__.py": code, "pkg/a.txt": "a"}))
    before = jodpy.mls("run").text
    jodpy.put(write({"pkg/__init__.py": code.replace("\n", "\r\n").encode()}))
    assert jodpy.mls("run").text == before

    write({"pkg/a.txt": "b"})
    with pytest.raises(Refusal, match=r"a\.txt: was edited"):
        jodpy.mls("run")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"carry": ["absent"]}, "no module or package"),
        ({"beside": ["absent"]}, "no such module"),
        ({"include": ["absent/*"]}, "matches no file"),
        ({"declare": ["job keep"]}, "not a place and a declaration"),
        ({"declare": ["job:99 keep"]}, "no statement at line 99"),
    ],
)
def test_an_option_that_names_nothing_is_an_error(write, options, message):
    jodpy.put(write(RULES))

    with pytest.raises(UsageError, match=message):
        jodpy.mls("job.main", **options)


def test_a_module_that_does_not_parse_gives_no_empty_script(write, jod):
    write({"job.py": "def run(): pass\n"}, ".")
    jod("init")
    write({"job.py": "<<<<<<< HEAD\ndef run(): pass\n"}, ".")

    assert "Mend that file" in jod("mls", "job", status=1).stderr


def test_a_stored_library_that_a_string_names_travels_for_a_library_that_imports_by_name(write):
    host = distribution("host", {"host.py": "def use(names): return [__import__(name).NAME for name in names]"})
    others = distribution("lists", {"lists.py": "NAME = 'lists'"}) | distribution("spare", {"spare.py": "NAME = 1"})
    jodpy.put(write(host | others, "site"))
    jodpy.put(write({"job.py": "import host\nEXTENSIONS = ['lists']\ndef main(): print(host.use(EXTENSIONS))"}))

    script = jodpy.mls(main="job.main")

    assert carried(script) == ["host", "lists"]
    assert output_of(script) == "['lists']\n"


def test_a_path_in_an_attribute_takes_its_packages_data_along(write):
    steps = "".join(f"def step{n}(a):\n    a.path = a.path / 'x{n}'\n    return a.path\n" for n in range(60))
    job = "from pathlib import Path\nclass A: path = Path(__file__).with_name('data')\n" + steps
    job += f"def run(): return [{', '.join(f'step{n}' for n in range(60))}], (A.path / 'a.txt').read_text()\n"
    jodpy.put(write({"pkg/__init__.py": "", "pkg/job.py": job, "pkg/data/a.txt": "7"}))

    assert "data travels in the script: pkg/data/a.txt" in jodpy.mls("run").notes


@pytest.mark.parametrize(
    ("job", "rules", "notes"),
    [
        ("import rules\ndef main(): return rules.gone()", "", ["job.py:2: rules has no gone"]),
        ("from rules import gone\ndef main(): return gone()", "", ["job.py:1: rules has no gone"]),
        ("import rules\ndef main(): return rules.made", "globals().update(made=1)", []),
        ("import rules\ndef main(): return rules.used(), rules.__file__", "def used(): pass\ndef idle(): gone", []),
    ],
)
def test_a_name_that_carried_code_lacks_gets_a_note(write, job, rules, notes):
    jodpy.put(write({"job.py": job, "rules.py": rules}))

    said = jodpy.mls(main="job.main", carry=["rules"], beside=["rules"]).notes

    assert [note.partition(",")[0] for note in said if "will probably fail" in note] == notes
