"""A team's week, with real git. Each person has a JOD_HOME and a clone of their own."""

import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

import jodpy
from jodpy.api.reading import get
from jodpy.errors import UnknownName
from jodpy.store.path import DictionaryPath

FILES = {
    "pyproject.toml": '[project]\nname = "sales"\nversion = "1"\n',
    "src/sales/__init__.py": "",
    "src/sales/rates.py": "RATE = 2\n",
    "src/sales/sums.py": "from sales.rates import RATE\n\n\ndef gross(net):\n    return net * RATE\n",
    "jobs/nightly.py": "from sales.sums import gross\n\nif __name__ == '__main__':\n    print(gross(10))\n",
}


def git(*arguments, status=0):
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.org", "-c", "commit.gpgsign=false"]
    done = subprocess.run(["git", *identity, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def commit(message):
    git("add", "-A")
    git("commit", "-qm", message)


@pytest.fixture
def working_in(tmp_path, monkeypatch, shipped_cache):
    @contextmanager
    def working_in(folder, person):
        if not (home := tmp_path / f"home-{person}").exists():
            home.mkdir()
            (home / "cache").symlink_to(shipped_cache)
        with monkeypatch.context() as patch:
            patch.setenv("JOD_HOME", str(home))
            patch.chdir(tmp_path / folder)
            yield

    return working_in


def test_a_week(write, cli, python, working_in, tmp_path):
    def rate(value):
        write({"src/sales/rates.py": f"RATE = {value}\n"}, ".")

    def built():
        cli("build")
        return python("-I", "dist/nightly.py")

    write(FILES, "first")
    with working_in("first", "one"):  # Monday: adopt it
        git("init", "-qb", "main")
        cli("init")
        cli("grp", "money", "gross")
        cli("mls", "--main", "jobs.nightly", "-o", "dist/nightly.py", "--save", "nightly")
        with Path("pyproject.toml").open("a") as settings:
            settings.write('\n[tool.jod.documents.money]\nnames = ["money"]\nout = "dist/money.html"\n')
        assert built() == "20"
        commit("Adopt jodpy")
        assert ".jod" not in git("ls-files")

    git("clone", "-q", "first", "second")
    with working_in("second", "two"):  # Tuesday: a clone needs no set-up, and builds the same bytes
        assert cli("build", "--check").split() == "fresh nightly dist/nightly.py fresh money dist/money.html".split()
        Path("dist/nightly.py").unlink()
        assert "missing" in cli("build", "--check", status=1)
        cli("build", "nightly")
        assert git("status", "--porcelain") == ""
        rate(3)
        assert "stale" in cli("build", "--check", status=1)
        cli("rename", "gross", "with_tax")
        assert built() == "30"
        commit("Raise the rate")

    with working_in("first", "one"):  # Wednesday: a branch, and a merge with a conflict
        git("switch", "-qc", "promo")
        rate(1)
        commit("Promotion")
        assert get("RATE") == "RATE = 1\n"
        git("switch", "-q", "main")
        assert get("RATE") == "RATE = 2\n"
        git("pull", "-q", "--ff-only", tmp_path / "second", "main")
        assert jodpy.grp("money")[0].words == ["sales.sums.with_tax"]
        git("merge", "promo", status=1)
        assert "rates.py:" in cli("build", status=1)
        assert get("with_tax")
        rate(4)
        assert built() == "40"
        commit("Merge")
        with DictionaryPath.at("promo") as path:
            assert (path.find("RATE").word.source, path.find("gross").name) == ("RATE = 1\n", "sales.sums.gross")
        with pytest.raises(UnknownName, match="git knows no revision"), DictionaryPath.at("--help"):
            pass
        git("worktree", "add", "-q", tmp_path / "hotfix", "-b", "hotfix")

    with working_in("hotfix", "one"):  # Thursday: a worktree builds its own code
        rate(5)
        assert built() == "50"
        assert [row.file for row in jodpy.status()] == [str(Path("dist/nightly.py"))]
        commit("Hotfix")
        git("rebase", "-q", "--onto", "main~1", "main", "-X", "theirs")
        assert built() == "50"

    with working_in("first/src", "one"):  # Friday: move a file and delete one, from a folder below the top
        cli("build", "--check")
        git("mv", "../jobs/nightly.py", "../jobs/daily.py")
        assert "jobs.nightly" in cli("build", "--check", status=1)
        cli("mls", "../jobs/daily.py", "-o", "../dist/nightly.py", "--save", "nightly")
        assert 'names = ["jobs/daily.py"]\n' in Path("../pyproject.toml").read_text()
        cli("build", "--check")
        git("rm", "-q", "sales/rates.py")
        assert "sales.rates" in cli("build", "--check", status=1)


def test_saving_over_a_target_says_what_it_had(project, caplog):
    project({"job.py": "def main(): ...\n"})
    jodpy.mls(main="job.main", out="job.pyz", save="job")
    jodpy.mls(main="job.main", out="job.pyz", save="job")
    assert not caplog.text

    jodpy.mls(main="job.main", out="dist/job.py", save="job")

    assert "replaces the saved target job, which had out = 'job.pyz'" in caplog.text


def test_targets_that_fail_for_one_cause_show_it_once(write, jod):
    targets = "".join(f'[tool.jod.scripts.{name}]\nmain = "gone"\nout = "{name}.py"\n' for name in "ab")
    write({"pyproject.toml": targets}, ".")

    said = jod("build", status=1).stderr
    assert "a, b: " in said
    assert said.count("gone") == 1
