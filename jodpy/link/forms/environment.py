"""A Python environment, read from its files. Neither its interpreter nor any of its code is run."""

import ast
import os
import re
import shutil
import sys
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from jodpy.errors import JodError, UsageError
from jodpy.source.files import shown

if TYPE_CHECKING:
    from jodpy.link.forms.installed import Installed

OLDEST = (3, 11)


def choose(python: str, project: Path | None) -> "Environment":
    """That of `--python`, else the project's, else the active one, else jodpy's own."""
    if python:
        return _named(python)
    conda = os.getenv("CONDA_PREFIX") if os.getenv("CONDA_DEFAULT_ENV") != "base" else None
    for folder in (project and project / ".venv", os.getenv("VIRTUAL_ENV"), conda):
        if folder and Path(folder).is_dir():
            return Environment(Path(folder).absolute())
    return own()


def own() -> "Environment":
    return Environment(Path(sys.prefix), Path(sys.executable))


def _named(python: str) -> "Environment":
    path = Path(shutil.which(python) or python).expanduser().absolute()
    if path.is_dir():
        return Environment(path)
    if not path.is_file() or not path.name.startswith("py"):
        raise UsageError(f"--python {python}: there is no such interpreter or folder", "Give one such as `.venv`.")
    # A virtual environment's interpreter is a link to another Python's, so that link is not followed.
    executable = path if (path.parent.parent / "pyvenv.cfg").is_file() else path.resolve()
    in_bin = executable.parent.name in ("bin", "Scripts")
    return Environment(executable.parents[1] if in_bin else executable.parent, executable)


class Environment:
    def __init__(self, prefix: Path, executable: Path | None = None) -> None:
        self.prefix, self._executable = prefix, executable
        same_program = executable is None or executable.resolve() == Path(sys.executable).resolve()
        self.is_own = prefix.resolve() == Path(sys.prefix).resolve() and same_program

    def __str__(self) -> str:
        return shown(self.prefix)

    @cached_property
    def executable(self) -> Path:
        for path in (self._executable, *(self.prefix / name for name in _INTERPRETERS)):
            if path and path.is_file():
                return path
        raise JodError("has no Python interpreter", "Make it again, or name another with `--python`.", str(self))

    @cached_property
    def _config(self) -> dict[str, str]:
        file = self.prefix / "pyvenv.cfg"
        lines = file.read_text(encoding="utf-8", errors="replace").splitlines() if file.is_file() else []
        return {key.strip(): value.strip() for key, _, value in (line.partition("=") for line in lines)}

    @cached_property
    def version(self) -> tuple[int, ...]:
        """Of its Python: two numbers, or three."""
        if self.is_own or _has_distributions(self.prefix):
            return sys.version_info[:3]
        libraries = [path.parent.name for path in sorted(self.prefix.glob("lib/python3*/os.py"))]
        libraries += [f"3.{path.stem.removeprefix('python3')}" for path in self.prefix.glob("python3?*.dll")]
        stated = self._config.get("version") or self._config.get("version_info", "")
        for text in (stated, self._executable.name if self._executable else "", *libraries):
            if found := re.search(r"3\.\d+(\.\d+)?", text):
                return tuple(map(int, found[0].split(".")))
        remedy = "Give `--python` the folder of a virtual environment, or the real interpreter if this is a shim."
        raise JodError("is not a Python environment", remedy, shown(self._executable or self.prefix))

    def require_supported(self) -> None:
        """Any environment can name a script's requirements, but not any can run it."""
        if self.version < OLDEST:
            cause = "has Python {}.{}, and jodpy needs 3.11 or later".format(*self.version)
            raise JodError(cause, "Name another environment with `--python`.", str(self))

    @cached_property
    def markers(self) -> dict[str, str]:
        """What differs from jodpy's own Python, for the markers of requirements."""
        full = ".".join(map(str, (*self.version, 0)[:3]))
        return {"python_version": full.rpartition(".")[0], "python_full_version": full, "implementation_version": full}

    @cached_property
    def folders(self) -> list[Path]:
        """Where imports look after the standard library, with what `.pth` files add."""
        folders = list(dict.fromkeys(folder.resolve() for folder in self._sites() if folder.is_dir()))
        for folder in folders:
            added = (path for file in sorted(folder.glob("*.pth")) for path in added_folders(file))
            folders += [path for path in dict.fromkeys(added) if path not in folders]
        return folders

    def _sites(self) -> Iterator[Path]:
        if self.is_own:
            yield from (Path(path) for path in sys.path if path and _has_distributions(Path(path)))
        name, prefixes = "python{}.{}".format(*self.version), [self.prefix]
        if self._config.get("include-system-site-packages") == "true":
            home = Path(self._config.get("home", ""))
            prefixes.append(home.parent if home.name == "bin" else home)
        if prefixes[1:] or not self._config:
            prefixes.insert(len(prefixes) - 1, Path(os.path.expanduser("~/.local")))
        if _has_distributions(self.prefix):  # as `pip install --target` makes it
            yield self.prefix
            return
        for prefix in prefixes:
            yield from (prefix / layout.format(name) for layout in _LAYOUTS)

    @cached_property
    def distributions(self) -> "dict[str, Installed]":
        """By normalized name. Of two with one name, the one that an import would find."""
        from jodpy.link.forms.installed import Installed

        found: dict[str, Installed] = {}
        for folder in self.folders:
            for info in sorted(folder.glob("*.*-info")):
                installed = Installed(info)
                found.setdefault(installed.key, installed)
        return found

    def providers(self, dotted: str) -> "list[Installed]":
        """The distributions that hold the module which an import of `dotted` reaches."""
        pieces, everything = dotted.split("."), list(self.distributions.values())
        # Most imports are of a package that is named as its distribution, which spares reading the others.
        likely = [found for found in everything if found.key.replace("-", "_") == pieces[0].lower()]
        if likely and likely[0].depth(pieces) >= max(1, len(pieces) - 1):
            return likely[:1]
        depths = {found: found.depth(pieces) for found in everything}
        deepest = max(depths.values(), default=0)
        return [found for found in everything if deepest and depths[found] == deepest]


_INTERPRETERS = ("bin/python", "bin/python3", "Scripts/python.exe", "python.exe")
_LAYOUTS = (
    "lib/{}/site-packages",
    "lib/{}t/site-packages",
    "lib64/{}/site-packages",
    "Lib/site-packages",
    "local/lib/{}/dist-packages",
    "lib/python3/dist-packages",
)


def _has_distributions(folder: Path) -> bool:
    return any(folder.glob("*.dist-info"))


def added_folders(pth: Path) -> Iterator[Path]:
    """The folders that a `.pth` file lists, or gives to `site.addsitedir`."""
    for line in pth.read_text(encoding="utf-8-sig", errors="surrogateescape").splitlines():
        paths = [line.rstrip()] if line.strip() and not line.startswith("#") else []
        if line.startswith(("import ", "import\t")):
            paths = [arguments[0] for arguments in literal_calls(line, "addsitedir")]
        yield from ((pth.parent / path).resolve() for path in paths if os.path.isdir(pth.parent / path))


def literal_calls(code: str | bytes, method: str) -> Iterator[list[str]]:
    """The arguments of each call of `method` that is given only string literals."""
    try:
        nodes = ast.walk(ast.parse(code))
    except (SyntaxError, ValueError):
        return
    for node in nodes:
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == method:
            texts = [arg.value for arg in node.args if isinstance(arg, ast.Constant) and isinstance(arg.value, str)]
            if texts and len(texts) == len(node.args):
                yield texts
