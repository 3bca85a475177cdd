"""Everyday ways to read a package's data build with no question, in a repository that has the usual other files."""

import pickle
import subprocess
from pathlib import Path

import linking
import pytest

import jodpy
from jodpy.errors import Refusal

AROUND = {
    "pyproject.toml": "[project]\nname = 'shop'\nversion = '1'\n",
    "README.md": "junk",
    "LICENSE": "junk",
    "requirements.txt": "flask\n",
    ".gitignore": "__pycache__/\nout/\n",
    "docs/conf.py": "project = 'junk'\n",
    "docs/index.html": "junk",
    "tests/conftest.py": "import pytest\n",
    "tests/test_shop.py": "import pytest\ndef test_it(): assert 'junk'\n",
    "tests/fixtures/daily.sql": "junk",
    "tests/fixtures/settings.json": '"junk"',
    "scripts/release.py": "print('junk')\n",
}
PACKAGE = {
    "__init__.py": "",
    "sql/daily.sql": "select 1",
    "templates/index.html": "Hello {{ name }}",
    "static/site.css": "p {}",
    "test/rows.csv": "n\n1\n2\n",
    "settings.json": '{"rate": 2}',
    "settings.yaml": "rate: 3",
    "settings.toml": "rate = 4",
    "model.pickle": pickle.dumps([5], protocol=0).decode(),
    "euro.py": "RATE = 6\n",
}
HERE = "from pathlib import Path\nHERE = Path(__file__).parent\n"
# The library that each needs, its argument, and its source.
JOBS = {
    "flask": (
        "flask",
        "Ann",
        """from flask import Flask, render_template
app = Flask(__name__)
@app.route("/docs/<name>")
def page(name): return render_template("index.html", name=name)
def run(name): return [app.test_client().get(url).text for url in (f"/docs/{name}", "/static/site.css")]""",
    ),
    "query": ("", "daily", HERE + 'def run(name): return (HERE / "sql" / f"{name}.sql").read_text()'),
    "loader": (
        "",
        "test/rows.csv",
        """from pathlib import Path
class Loader:
    def __init__(self): self.folder = Path(__file__).parent
    def read(self, name): return (self.folder / name).read_text()
def run(name): return Loader().read(name)""",
    ),
    "loader_given_a_folder": (
        "",
        "daily",
        HERE
        + """class Loader:
    def __init__(self, folder=HERE / "sql"): self.folder = Path(folder)
    def read(self, name): return (self.folder / "{}.sql".format(name)).read_text()
QUERIES = Loader()
def run(name): return QUERIES.read(name)""",
    ),
    "json": ("", "rate", HERE + 'import json\ndef run(key): return json.load(open(HERE / "settings.json"))[key]'),
    "yaml": ("yaml", "", HERE + 'import yaml\ndef run(_): return yaml.safe_load(open(HERE / "settings.yaml"))'),
    "toml": (
        "",
        "settings",
        HERE
        + """import tomllib
def run(name):
    with (HERE / f"{name}.toml").open("rb") as file:
        return tomllib.load(file)""",
    ),
    "pandas": (
        "pandas",
        "test",
        HERE + 'import pandas as pd\ndef run(split): return pd.read_csv(HERE / split / "rows.csv").n.sum()',
    ),
    "file_system_loader": (
        "jinja2",
        "index.html",
        HERE
        + """import jinja2
PAGES = jinja2.Environment(loader=jinja2.FileSystemLoader(HERE / "templates"))
def run(page): return PAGES.get_template(page).render(name="Ann")""",
    ),
    "package_loader": (
        "jinja2",
        "index.html",
        """import jinja2
PAGES = jinja2.Environment(loader=jinja2.PackageLoader("shop"))
def run(page): return PAGES.get_template(page).render(name="Ann")""",
    ),
    "resources": (
        "",
        "test/rows.csv",
        'from importlib.resources import files\ndef run(name): return files("shop").joinpath(name).read_text()',
    ),
    "import": ("", "shop.euro", "from importlib import import_module\ndef run(name): return import_module(name).RATE"),
    "pickle": (
        "",
        "",
        HERE
        + """import pickle
def run(_):
    with open(HERE / "model.pickle", "rb") as file:
        return pickle.load(file)""",
    ),
    "frame": (
        "",
        "done",
        """import inspect, os
def log(message):
    caller = inspect.currentframe().f_back
    return f"{os.path.basename(caller.f_code.co_filename)}:{caller.f_lineno} {caller.f_code.co_name}: {message}"
def run(message): return log(message)""",
    ),
}
NIGHTLY = """import sys
from pathlib import Path
from shop.job import run
OUT = Path(__file__).parent / "out"
if __name__ == "__main__":
    OUT.mkdir(exist_ok=True)
    (OUT / f"{sys.argv[1]}.txt").write_text(run(sys.argv[1]))
"""


@pytest.fixture(params=["", "src/"], ids=["flat", "src"])
def repository(request):
    """Puts the repository with one job in it, and gives its import root."""

    def put(job, others=()):
        code = {f"shop/{name}": text for name, text in (PACKAGE | {"job.py": job}).items()} | dict(others)
        for name, text in (AROUND | {request.param + name: text for name, text in code.items()}).items():
            Path("repo", name).parent.mkdir(parents=True, exist_ok=True)
            Path("repo", name).write_bytes(text.encode())
        subprocess.run(["git", "init", "-q", "repo"], check=True)
        jodpy.put(root := f"repo/{request.param}")
        return root

    return put


@pytest.mark.parametrize(("library", "argument", "job"), JOBS.values(), ids=JOBS)
def test_a_job_builds_with_no_question(repository, library, argument, job):
    if library:
        pytest.importorskip(library)
    root, probe = repository(job), f"print(run({argument!r}))"
    built = jodpy.mls("word:shop.job.run")
    lines = f"import sys; sys.path.insert(0, {root!r})\nfrom shop.job import run\n{probe}"
    expected = linking.python("-B", "-c", lines, libraries=library)
    Path("repo").rename("gone")

    assert linking.script_output({"roots": ["run"], "probe": probe, "libraries": library}, built.text) == expected
    assert "fixtures" not in built.text


def test_an_entry_script_writes_beside_itself(repository):
    repository(JOBS["query"][2], {"nightly.py": NIGHTLY, "out/old.txt": "junk"})
    linking.script_output({"main": "nightly", "args": ["daily"]}, jodpy.mls(main="nightly").text)

    assert Path("out/daily.txt").read_text() == "select 1"


def test_a_look_at_frames_asks_nothing_about_data_that_no_code_names(repository):
    repository(JOBS["frame"][2], {"exports/sales.csv": "junk"})

    assert any("exports/sales.csv" in note for note in jodpy.mls("word:shop.job.run").notes)


def test_a_loader_does_not_count_as_reading_the_modules_that_run(repository):
    pytest.importorskip("dotenv")
    repository("import dotenv\ndotenv.load_dotenv()\n" + JOBS["loader"][2])
    case = {"roots": ["run"], "probe": "print(run('sql/daily.sql'))", "libraries": "dotenv"}

    assert linking.script_output(case, jodpy.mls("word:shop.job.run").text) == "select 1\n"


def test_one_note_names_what_is_left_behind(repository):
    repository(JOBS["loader"][2])
    [note] = [note for note in jodpy.mls("word:shop.job.run").notes if "left behind" in note]

    assert all(f"repo/{name}" in note for name in ("README.md", "LICENSE", "docs", "tests"))


def test_paperwork_that_the_code_names_is_asked_about(repository):
    repository(JOBS["loader"][2].replace("read(name)", 'read(name + "../LICENSE")'))

    with pytest.raises(Refusal, match="LICENSE"):
        jodpy.mls("word:shop.job.run")
