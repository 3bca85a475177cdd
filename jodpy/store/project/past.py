"""A project as it was at a git revision."""

import shutil
from datetime import datetime
from pathlib import Path

from jodpy.errors import JodError, UnknownName
from jodpy.source.text import MAX_SOURCE_BYTES
from jodpy.store import database
from jodpy.store.entries import stays_below
from jodpy.store.git import git
from jodpy.store.project.dictionary import ProjectDictionary
from jodpy.store.project.settings import Project, project_at


def dictionary_at(present: ProjectDictionary, revision: str, scratch: Path) -> ProjectDictionary:
    """Its files are laid out in `scratch`, which must outlast it."""
    assert present.home
    _check_out(present.project.folder, revision, scratch)
    past = ProjectDictionary(project_at(scratch) or Project(scratch, present.project.document), present.home)
    copy = database.in_memory(present.connection)  # so that only the modules which differ are analysed
    copy.execute("DROP TABLE index_files")
    past.fill_in_memory(copy)
    return past


def time_of(folder: Path, revision: str) -> datetime | None:
    """When a commit was made."""
    shown = git(folder, "log", "-1", "--no-show-signature", "--format=%cI", "--end-of-options", revision, "--")
    return datetime.fromisoformat(shown.decode().strip()) if shown else None


def _check_out(folder: Path, revision: str, target: Path) -> None:
    if not shutil.which("git"):
        raise JodError("git is not installed", "Install it, or give the number of a revision from `jod log`.")
    commit = git(folder, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
    if commit is None:
        raise UnknownName(f"git knows no revision {revision!r} here", "Give a branch, a tag, a commit, or `HEAD~1`.")
    blobs = {}
    for line in filter(None, (git(folder, "ls-tree", "-rlz", commit.decode().strip()) or b"").split(b"\0")):
        facts, _, name = line.partition(b"\t")
        mode, _, sha, size = facts.split()
        place = name.decode(errors="replace")
        if mode.startswith(b"100") and int(size) <= MAX_SOURCE_BYTES and stays_below(place):
            blobs[place] = sha
    contents = git(folder, "cat-file", "--batch=%(objectsize)", given=b"".join(sha + b"\n" for sha in blobs.values()))
    if contents is None:
        raise JodError(f"git cannot read the files of {revision}", "Is the clone complete?")
    end = -1
    for place in blobs:
        start = contents.index(b"\n", end + 1) + 1
        end = start + int(contents[end + 1 : start])
        (target / place).parent.mkdir(parents=True, exist_ok=True)
        (target / place).write_bytes(contents[start:end])
    (target / "pyproject.toml").touch()
