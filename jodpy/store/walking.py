"""Lists a folder's files as git sees them: without hidden, git-ignored and installed ones."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from jodpy.source.files import is_environment


class Rule(NamedTuple):
    """One line of a `.gitignore`."""

    base: str  # the folder that the pattern starts from, with a final separator
    pattern: re.Pattern[str]
    only_folders: bool
    ignores: bool  # false for a line that starts with `!`


def _nothing(_: Path) -> None:
    pass


def files_in(
    folder: Path,
    exclude: Sequence[Rule] = (),
    visit: Callable[[Path], None] = _nothing,
    is_apart: Callable[[Path], bool] = lambda _: False,
) -> Iterator[Path]:
    """The files below `folder`. `visit` is called before each folder and ignore file that decides the list is read."""
    tracked = cache(partial(_tracked, folder))
    pending = [(folder, _inherited_rules(folder, visit) or [], False)]
    while pending:
        current, rules, is_in_ignored = pending.pop()
        visit(current)
        rules = rules + _rules_in(current, ".gitignore", visit)
        for entry in sorted(os.scandir(current), key=lambda entry: entry.name):
            is_folder = entry.is_dir(follow_symlinks=False)
            if entry.name.startswith(".") or entry.name == "__pycache__":
                continue
            if (is_excluded := _verdict(exclude, entry.path, is_folder)) is True:
                continue
            ignored = is_excluded is None and (is_in_ignored or bool(_verdict(rules, entry.path, is_folder)))
            path = Path(entry.path)
            if ignored and path not in tracked():
                continue
            if not is_folder and os.path.isfile(path):
                yield path
            elif is_folder and os.access(path, os.R_OK | os.X_OK) and not is_environment(path) and not is_apart(path):
                pending.append((path, rules, ignored))


def is_ignored(file: Path) -> bool:
    rules = _inherited_rules(file.parent)
    matches = rules is None or _verdict(rules + _rules_in(file.parent, ".gitignore"), str(file), False)
    return bool(matches) and file not in _tracked(file.parent)


def _tracked(folder: Path) -> set[Path]:
    """The files that were added to git though a rule ignores them, and their folders."""
    from jodpy.store.git import git

    listed = top_of(folder) and git(folder, "ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
    found = [folder / os.fsdecode(place) for place in (listed or b"").split(b"\0") if place]
    return {path for file in found for path in (file, *file.parents)}


def top_of(folder: Path) -> Path | None:
    """The git repository that a folder is in."""
    return next((place for place in (folder, *folder.parents) if (place / ".git").exists()), None)


def rules_of(lines: Iterable[str], folder: Path) -> list[Rule]:
    """The rules in these lines of a `.gitignore` that stands in `folder`."""
    from wcmatch import glob

    rules = []
    for line in lines:
        line = re.sub(r"(?<!\\) +$", "", line)
        pattern = line.removeprefix("!").removesuffix("/")
        if not pattern or line.startswith("#"):
            continue
        # A pattern matches the path itself, never what is below it: the walk does not enter an ignored folder.
        pattern = pattern.removeprefix("/") if "/" in pattern else f"**/{pattern}"
        pattern += "/*" if pattern.endswith("/**") else ""
        with suppress(ValueError, re.error):  # git passes over a line that is no pattern
            [regex], _ = glob.translate(pattern, flags=glob.GLOBSTAR | glob.DOTGLOB | glob.FORCEUNIX)
            rules.append(Rule(os.path.join(folder, ""), re.compile(regex), line.endswith("/"), line[0] != "!"))
    return rules


def _inherited_rules(folder: Path, visit: Callable[[Path], None] = _nothing) -> list[Rule] | None:
    """The rules from the repository's top down to `folder`. None if they ignore the folder itself."""
    chain = [folder, *folder.parents]
    top = top_of(folder)
    if top is None:
        return []
    rules = _rules_in(top, ".git/info/exclude", visit)
    for below in reversed(chain[: chain.index(top)]):
        rules += _rules_in(below.parent, ".gitignore", visit)
        if _verdict(rules, str(below), True):
            return None
    return rules


def _rules_in(folder: Path, name: str, visit: Callable[[Path], None] = _nothing) -> list[Rule]:
    if not (file := folder / name).is_file():
        return []
    visit(file)
    return rules_of(file.read_text(encoding="utf-8-sig", errors="replace").splitlines(), folder)


def _verdict(rules: Sequence[Rule], path: str, is_folder: bool) -> bool | None:
    """Whether the last rule that matches ignores the path. None if no rule does."""
    for rule in reversed(rules):
        if (is_folder or not rule.only_folders) and rule.pattern.match(path[len(rule.base) :].replace(os.sep, "/")):
            return rule.ignores
    return None
