"""Finds the project, and reads `[tool.jod]`. A clone may come from anyone, so every path in it is checked."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from jodpy.errors import JodError, did_you_mean

PYPROJECT = "pyproject.toml"
PROJECT = "project"  # the name of its dictionary

_MOST_BYTES = 4 * 1024 * 1024
_RECIPE = {"out": str, "main": str, "python": str} | dict.fromkeys(
    ("names", "define", "external", "require", "carry", "include", "beside", "declare"), list
)
# The keys of each kind of target. They are the options of `mls` and of `lit`.
TARGET_KEYS: dict[str, dict[str, type]] = {
    "scripts": _RECIPE | {"minimized": bool},
    "documents": _RECIPE
    | dict.fromkeys(("title", "author", "order", "since", "paper", "templates", "built"), str)
    | {"tests": bool, "omit": list},
}
_KEYS: dict[str, type] = {"roots": list, "exclude": list, "needs": list, "scripts": dict, "documents": dict}
_WANTED = {str: "a string", list: "a list of strings", bool: "true or false", dict: "a table"}


class Target(NamedTuple):
    kind: str  # scripts or documents
    name: str
    options: Mapping[str, Any]


class Project:
    def __init__(self, folder: Path, document: Mapping[str, Any]) -> None:
        self.folder, self.document = folder, document
        self.file = folder / PYPROJECT
        settings = document["tool"]["jod"]
        self._check_table(settings, _KEYS, "tool.jod")
        self.roots = [self.place_of(root, "tool.jod.roots") for root in settings.get("roots", ())]
        self.exclude: list[str] = settings.get("exclude", [])
        self.needs: list[str] = settings.get("needs", [])
        self.scripts: dict[str, dict[str, Any]] = settings.get("scripts", {})
        self.targets = [
            Target(kind, name, options) for kind in TARGET_KEYS for name, options in settings.get(kind, {}).items()
        ]
        written: dict[str, str] = {}
        for kind, name, options in self.targets:
            out = self._check_target(kind, options, key := f"tool.jod.{kind}.{name}")
            if written.setdefault(out.casefold(), key) != key:
                remedy = "Give each its own `out`. To rename or remove a target, edit its table in that file."
                raise self._error(f"`{key}` and `{written[out.casefold()]}` both write {out}", remedy)

    def outputs(self) -> list[Path]:
        """The files that its targets write."""
        return [self.folder / os.path.normpath(target.options["out"]) for target in self.targets]

    def place_of(self, path: str, key: str) -> str:
        """A path from the settings, as a place below the project's folder. Links must not lead it out."""
        place = PurePath(os.path.normpath(path))
        if "\0" in path or place.anchor or ".." in place.parts or not self.holds(self.folder / place):
            raise self._error(f"`{key}` is outside the project: {path}", "Give a path below the project's folder.")
        return place.as_posix()

    def holds(self, file: Path) -> bool:
        """Whether writing `file` would change only this project's own files, and not git's or the cache."""
        real, top = Path(os.path.realpath(file)), os.path.realpath(self.folder)
        pieces = {piece.casefold().rstrip(". ") for piece in real.parts[len(Path(top).parts) :]}
        return real.is_relative_to(top) and pieces.isdisjoint((".git", ".jod"))

    def packaging_roots(self) -> Iterator[str]:
        """The import roots that the settings of setuptools, Poetry, Hatch, PDM and pytest name."""
        for key in (
            "setuptools/package-dir/",
            "setuptools/packages/find/where",
            "poetry/packages/from",
            "hatch/build/targets/wheel/sources",
            "pdm/build/package-dir",
            "uv/build-backend/module-root",
            "pytest/ini_options/pythonpath",
            "pytest/pythonpath",
        ):
            yield from (PurePath(path).as_posix() for path in _strings_at(self.document["tool"], key.split("/")))

    def declares(self, name: str) -> bool:
        """Whether `name` is that of a distribution which the project depends on."""
        lines = [*_strings_at(self.document, ["project", "dependencies"])]
        lines += _strings_at(self.document, ["project", "optional-dependencies", "*"])
        lines += _strings_at(self.document, ["dependency-groups", "*"])
        return name.lower() in {re.split(r"[^\w]", line.strip().lower().replace("-", "_"))[0] for line in lines}

    def _check_target(self, kind: str, options: Any, key: str) -> str:
        self._check_table(options, TARGET_KEYS[kind], key)
        if not options.get("out"):
            raise self._error(f"`{key}` has no `out`", 'Name the file to write, as in `out = "dist/job.py"`.')
        for name in ("include", "templates"):
            for path in _strings_at(options, [name]):
                self.place_of(path, f"{key}.{name}")
        return self.place_of(options["out"], f"{key}.out")

    def _check_table(self, table: Any, keys: Mapping[str, type], where: str) -> None:
        if not isinstance(table, dict):
            raise self._error(f"`{where}` must be a table", f"Write it as `[{where}]`.")
        for key, value in table.items():
            if key not in keys:
                close = did_you_mean(key, keys)
                raise self._error(f"`{where}` has no key `{key}`", f"{close}Its keys are {', '.join(keys)}.")
            is_text = not isinstance(value, list) or all(isinstance(item, str) for item in value)
            if not isinstance(value, keys[key]) or not is_text:
                example = f'Write `{key} = ["{value}"]`.' if keys[key] is list and isinstance(value, str) else ""
                raise self._error(f"`{where}.{key}` must be {_WANTED[keys[key]]}", example)

    def _error(self, cause: str, remedy: str) -> JodError:
        return JodError(cause, remedy, _shown(self.file))


def find_project(folder: Path) -> Project | None:
    """The project that `folder` is in. A repository is never part of a project above it."""
    for place in (folder, *folder.parents):
        if project := project_at(place):
            return project
        if os.path.exists(place / ".git"):
            break
    return None


def project_at(folder: Path) -> Project | None:
    file = folder / PYPROJECT
    if not os.path.isfile(file) or not os.access(file, os.R_OK):
        return None
    with file.open("rb") as stream:
        data = stream.read(_MOST_BYTES + 1)
    if b"jod" not in data.replace(b"\0", b""):  # which spares other folders the parsing, and their faults
        return None
    try:
        document = parsed(data, file)
    except JodError:
        if b"tool.jod" in data.replace(b"\0", b""):
            raise
        return None
    tools = document.get("tool")
    return Project(folder, document) if isinstance(tools, dict) and "jod" in tools else None


def parsed(data: bytes, file: Path) -> dict[str, Any]:
    from jodpy.store.toml import parse

    if len(data) > _MOST_BYTES:
        raise JodError(f"is larger than {_MOST_BYTES >> 20} MB", place=_shown(file))
    return parse(data, _shown(file))


def _shown(file: Path) -> str:
    return os.path.relpath(file) if Path.cwd().is_relative_to(file.parent) else str(file)


def _strings_at(value: Any, keys: list[str]) -> Iterator[str]:
    """The strings below a path of keys, whatever shape another tool's table has. `*` stands for any key."""
    if isinstance(value, list):
        for item in value:
            yield from _strings_at(item, keys)
    elif isinstance(value, dict) and keys:
        for item in value.values() if keys[0] == "*" else [value.get(keys[0])]:
            yield from _strings_at(item, keys[1:])
    elif isinstance(value, str) and not keys:
        yield value
