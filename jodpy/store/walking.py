"""Lists a folder's files as git sees them: without hidden, git-ignored and installed ones."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from jodpy.source.files import is_environment


class Rule(NamedTuple):
    """One line of a `.gitignore`."""

    base: str  # the folder that the pattern starts from, with a final separator
    pattern: re.Pattern[str]
    only_folders: bool
    ignores: bool  # false for a line that starts with `!`


def files_in(folder: Path, exclude: Sequence[Rule] = (), visited: list[Path] | None = None) -> Iterator[Path]:
    """The files below `folder`. `visited` collects the folders and ignore files that decided the list."""
    visited = [] if visited is None else visited
    pending = [(folder, _inherited_rules(folder, visited) or [])]
    while pending:
        current, rules = pending.pop()
        visited.append(current)
        rules = rules + _rules_in(current, ".gitignore", visited)
        for entry in sorted(os.scandir(current), key=lambda entry: entry.name):
            is_folder = entry.is_dir(follow_symlinks=False)
            if entry.name.startswith(".") or _ignores([*rules, *exclude], entry.path, is_folder):
                continue
            if entry.is_file():
                yield Path(entry.path)
            elif is_folder and not is_environment(Path(entry.path)):
                pending.append((Path(entry.path), rules))


def is_ignored(file: Path) -> bool:
    rules = _inherited_rules(file.parent, [])
    return rules is None or _ignores(rules + _rules_in(file.parent, ".gitignore", []), str(file), False)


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


def _inherited_rules(folder: Path, visited: list[Path]) -> list[Rule] | None:
    """The rules from the repository's top down to `folder`. None if they ignore the folder itself."""
    chain = [folder, *folder.parents]
    top = next((place for place in chain if (place / ".git").exists()), None)
    if top is None:
        return []
    rules = _rules_in(top, ".git/info/exclude", visited)
    for below in reversed(chain[: chain.index(top)]):
        rules += _rules_in(below.parent, ".gitignore", visited)
        if _ignores(rules, str(below), True):
            return None
    return rules


def _rules_in(folder: Path, name: str, visited: list[Path]) -> list[Rule]:
    if not (file := folder / name).is_file():
        return []
    visited.append(file)
    return rules_of(file.read_text(encoding="utf-8-sig", errors="replace").splitlines(), folder)


def _ignores(rules: Sequence[Rule], path: str, is_folder: bool) -> bool:
    for rule in reversed(rules):
        if (is_folder or not rule.only_folders) and rule.pattern.match(path[len(rule.base) :].replace(os.sep, "/")):
            return rule.ignores
    return False
