"""The user's own pytest settings, as far as they decide whether a test passes."""

import argparse
import configparser
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from jodpy.errors import JodError
from jodpy.source.files import shown
from jodpy.store import toml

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
# These are about files and about pytest's own start. jodpy chooses the tests, and runs them from a script.
_IGNORED = "testpaths python_files norecursedirs pythonpath cache_dir minversion required_plugins log_file".split()


class Settings(NamedTuple):
    options: Mapping[str, str] = {}  # as pytest.ini has them
    filters: tuple[str, ...] = ()  # of warnings

    @property
    def filtered_modules(self) -> list[str]:
        """The top-level names in the filters' categories and modules."""
        fields = (field for line in self.filters for field in line.split(":")[2:4])
        return [field.strip().lstrip("^").replace("\\", "").partition(".")[0] for field in fields]


def settings_in(folder: Path) -> Settings:
    """From the nearest file that has any."""
    for file in (above / name for above in (folder, *folder.parents) for name in _FILES):
        if file.is_file() and (table := _read(file)) is not None:
            options = {key: _as_ini(key, value) for key, value in table.items() if key not in _IGNORED}
            filters = [line.strip() for line in options.pop("filterwarnings", "").splitlines() if line.strip()]
            given = _deciding_arguments(options.pop("addopts", ""), file)
            options["addopts"] = shlex.join(["-m", given.marks] if given.marks else [])
            return Settings(options, (*filters, *given.filters))
    return Settings()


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


def _deciding_arguments(addopts: str, file: Path) -> argparse.Namespace:
    """The others, such as `--cov` and `-n`, are for plug-ins that work on files."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("-W", "--pythonwarnings", dest="filters", action="append", default=[])
    parser.add_argument("-m", dest="marks")
    try:
        return parser.parse_known_args(shlex.split(addopts))[0]
    except (ValueError, argparse.ArgumentError) as error:
        raise JodError(f"has bad `addopts`: {error}", "Mend them.", shown(file)) from None
