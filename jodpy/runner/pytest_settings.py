"""The user's own pytest settings, as far as they decide whether a test passes."""

import argparse
import configparser
import os
import shlex
from collections.abc import Mapping, Sequence
from fnmatch import fnmatch
from glob import glob as glob_paths
from pathlib import Path
from typing import Any, NamedTuple

from jodpy.errors import JodError
from jodpy.source.files import shown
from jodpy.store import toml
from jodpy.store.modules import Module

# Each file with the table or section that has the settings, in the order in which pytest looks.
_FILES = {
    "pytest.toml": "pytest",
    ".pytest.toml": "pytest",
    "pytest.ini": "pytest",
    ".pytest.ini": "pytest",
    "pyproject.toml": "tool.pytest",
    "tox.ini": "pytest",
    "setup.cfg": "tool:pytest",
}
# jodpy chooses the tests by the first two, and the others say where files are. The tests run from a script.
_NOT_PASSED_ON = ("testpaths", "norecursedirs", "pythonpath", "cache_dir", "log_file")
# These options do not change whether a test passes, and need its file or pytest's cache.
_DROPPED = """-n --numprocesses --dist --maxprocesses --cov --cov-report --cov-config --cov-fail-under --cov-context
    --doctest-glob --import-mode --rootdir --confcutdir""".split()
_DROPPED_FLAGS = """--cov-branch --cov-append --no-cov --no-cov-on-fail --doctest-modules --pyargs --cache-clear
    --lf --last-failed --ff --failed-first --nf --new-first""".split()


class Settings(NamedTuple):
    folder: Path = Path()  # from which their paths start
    options: Mapping[str, str] = {}  # as pytest.ini has them, less `addopts`
    arguments: Sequence[str] = ()  # what is passed on of `addopts`
    test_paths: Sequence[str] = ()  # globs; if there are any, test modules are looked for only there
    ignored: Sequence[str] = ()  # globs of the files and folders that are left out
    deselected: Sequence[str] = ()  # the starts of node ids

    def listed(self, option: str) -> list[str]:
        return self.options.get(option, "").split()

    @property
    def filtered_modules(self) -> list[str]:
        """The top-level names in the categories and modules of the filters of warnings."""
        lines = [*self.options.get("filterwarnings", "").splitlines(), *self.arguments]
        fields = (field for line in lines for field in line.split(":")[2:4])
        return [field.strip().lstrip("^").replace("\\", "").partition(".")[0] for field in fields]

    def place_of(self, module: Module | None) -> str:
        """A module's file as the settings name it. Empty if they are not about it."""
        file = module.path if module else None
        return file.relative_to(self.folder).as_posix() if file and file.is_relative_to(self.folder) else ""

    def leaves_out(self, place: str, is_test_module: bool) -> bool:
        def matches(globs: Sequence[str]) -> bool:
            return any(fnmatch(f"{place}/", f"{Path(glob).as_posix()}/*".removeprefix("./")) for glob in globs)

        is_elsewhere = is_test_module and bool(self.test_paths) and not matches(self.test_paths)
        return is_elsewhere or matches(self.ignored)


def settings_in(folder: Path) -> Settings:
    """From the nearest file that has any."""
    for file in (above / name for above in (folder, *folder.parents) for name in _FILES):
        if file.is_file() and (table := _read(file)) is not None:
            return _settings(file, {key: _as_ini(key, value) for key, value in table.items()})
    return Settings()


def _settings(file: Path, options: dict[str, str]) -> Settings:
    given, arguments = _parse_addopts(options.pop("addopts", ""), file)
    pairs = zip(["", *arguments], arguments, strict=False)
    paths = [path for before, path in pairs if before not in ("-k", "-m", "-p") and _holds_code(file.parent / path)]
    wanted = paths or options.get("testpaths", "").split()
    skipped = [glob for name in options.get("norecursedirs", "").split() for glob in (name, f"*/{name}")]
    return Settings(
        file.parent,
        {key: value for key, value in options.items() if key not in _NOT_PASSED_ON},
        [argument for argument in arguments if argument not in paths],
        [glob for glob in wanted if glob_paths(glob, root_dir=file.parent, recursive=True)],
        [*given.ignore, *skipped],
        given.deselect,
    )


def _holds_code(path: Path) -> bool:
    return (os.path.isfile(path) and path.suffix == ".py") or (os.path.isdir(path) and any(path.rglob("*.py")))


def _read(file: Path) -> Mapping[str, Any] | None:
    name, is_pytests = _FILES[file.name], "pytest" in file.name
    if file.suffix == ".toml":
        table: Any = toml.parse(file.read_bytes(), shown(file))
        for key in name.split("."):
            table = table.get(key, {})
        return table.get("ini_options", table) if table or is_pytests else None
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(toml.text_of(file.read_bytes(), shown(file)))
    except configparser.Error as error:
        raise JodError(f"cannot be read: {error.message.splitlines()[0]}", "Mend it.", shown(file)) from None
    return parser[name] if parser.has_section(name) else {} if is_pytests else None


def _as_ini(key: str, value: object) -> str:
    if not isinstance(value, list):
        return str(value)
    return shlex.join(map(str, value)) if key == "addopts" else "\n".join(map(str, value))


def _parse_addopts(addopts: str, file: Path) -> tuple[argparse.Namespace, list[str]]:
    """The options that choose tests by their paths, and the arguments that pytest can take as they are."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("--ignore", "--ignore-glob", action="append", default=[])
    parser.add_argument("--deselect", action="append", default=[])
    parser.add_argument(*_DROPPED, nargs="?")
    parser.add_argument(*_DROPPED_FLAGS, action="store_true")
    try:
        return parser.parse_known_args(shlex.split(addopts))
    except (ValueError, argparse.ArgumentError) as error:
        raise JodError(f"has bad `addopts`: {error}", "Mend them.", shown(file)) from None
