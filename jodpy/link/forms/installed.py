"""One installed distribution: what it holds and what it requires."""

import ast
import csv
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from jodpy.link.forms.environment import added_folders, literal_calls
from jodpy.link.forms.requirements import plugin_groups

if TYPE_CHECKING:
    from importlib.metadata import PathDistribution

# These tell how and where it was installed, and would make the same distribution differ between machines.
_INSTALLERS_FILES = {"INSTALLER", "REQUESTED", "RECORD", "direct_url.json", "uv_cache.json", "uv_build.json"}
_FOR_DEVELOPERS = re.compile(r"all|full|complete|.*(dev|test|doc|lint|typ(e|ing)|mypy|check|cover|bench|build).*")


class Installed:
    def __init__(self, info: Path) -> None:
        self.info, self.site = info, info.parent
        self.key: str = canonicalize_name(re.sub(r"-\d.*", "", info.stem))

    def text(self, name: str) -> str:
        """A file of its metadata, or nothing."""
        file = self.info / name
        return file.read_text(encoding="utf-8", errors="replace") if file.is_file() else ""

    @cached_property
    def _metadata(self) -> "PathDistribution":
        from importlib.metadata import PathDistribution

        return PathDistribution(self.info)

    def field(self, name: str) -> str:
        """A field of one line, such as `Version`. A full parse would also read the long description."""
        headers = (self.text("METADATA") or self.text("PKG-INFO")).partition("\n\n")[0]
        found = re.search(rf"^{name}: *(.*)$", headers, re.MULTILINE | re.IGNORECASE)
        return found[1].strip() if found else ""

    @cached_property
    def name(self) -> str:
        return self.field("Name") or self.key

    @cached_property
    def version(self) -> str:
        return self.field("Version")

    @property
    def is_from_index(self) -> bool:
        """One that was installed from a folder or a URL may share its name with a stranger's package."""
        return not self.text("direct_url.json") and not (self.site / "setup.py").exists()

    # ---- what it requires ----

    @cached_property
    def _requirements(self) -> list[Requirement]:
        found = []
        for line in self._metadata.requires or ():
            with suppress(InvalidRequirement):  # installers pass over these too
                found.append(Requirement(line))
        return found

    def requires(self, extra: str, markers: Mapping[str, str]) -> list[Requirement]:
        values = {**markers, "extra": extra}
        return [needed for needed in self._requirements if not needed.marker or needed.marker.evaluate(values)]

    def can_use(self, markers: Mapping[str, str]) -> set[str]:
        """The distributions that its extras name, less those that only its developers need."""
        extras = self._metadata.metadata.get_all("Provides-Extra") or ()
        offered = [extra for extra in extras if not _FOR_DEVELOPERS.fullmatch(extra)]
        return {canonicalize_name(needed.name) for extra in offered for needed in self.requires(extra, markers)}

    @cached_property
    def plugin_groups(self) -> list[str]:
        return plugin_groups(self.text("entry_points.txt"))

    @property
    def plugin_modules(self) -> list[str]:
        return [point.module for point in self._metadata.entry_points if point.group in self.plugin_groups]

    def owns(self, group: str) -> bool:
        """Whether a group of entry points is named for it, as `sqlalchemy.dialects` is."""
        first = group.partition(".")[0]
        return canonicalize_name(first) == self.key or self.depth([first]) > 0

    # ---- what it holds ----

    @cached_property
    def _recorded(self) -> list[str]:
        rows = csv.reader(self.text("RECORD").splitlines())
        places = (os.path.normpath(row[0]).replace(os.sep, "/") for row in rows if row)
        return [place for place in places if not place.startswith(("../", "/")) and "__pycache__/" not in place]

    @cached_property
    def is_editable(self) -> bool:
        with suppress(ValueError, KeyError, TypeError):
            return bool(json.loads(self.text("direct_url.json"))["dir_info"]["editable"])
        return False

    @cached_property
    def _hooks(self) -> list[str]:
        """The files by which an editable install points at its sources."""
        tops = [place for place in self._recorded if "/" not in place] if self.is_editable else []
        return [place for place in tops if place.endswith((".pth", ".py")) and (self.site / place).is_file()]

    @cached_property
    def sources(self) -> dict[str, Path]:
        """Its packages and modules that no RECORD lists, by their place below an import root."""
        stated = self.text("top_level.txt").split()
        found = {} if self._recorded else modules_in(self.site, stated or [self.key.replace("-", "_")])
        for hook in (self.site / place for place in self._hooks):
            if hook.suffix == ".py":
                found |= _mapped(hook)
                continue
            for folder in added_folders(hook):
                # In a project's own folder, tests and scripts lie beside the package.
                is_project = (folder / "pyproject.toml").exists() or (folder / "setup.py").exists()
                named = modules_in(folder, stated or [self.key.replace("-", "_")]) if is_project else {}
                found |= named or modules_in(folder, [], packages_only=is_project)
        return found

    @cached_property
    def files(self) -> dict[str, Path]:
        """All that an import of it may need, by place."""
        listed = {place: self.site / place for place in self._recorded if place not in self._hooks}
        for place, path in (self.sources if self._recorded else {**self.sources, self.info.name: self.info}).items():
            listed.update(files_below(place, path))
        # Programs go where `pip install --target` puts them. Launchers, which name this machine's Python, stay.
        programs = [self.site / place for place in re.findall(r"(?m)^(?:\.\./)+bin/[^/,]+", self.text("RECORD"))]
        listed |= {f"bin/{path.name}": path for path in programs if _is_binary(path)}
        skipped = {f"{self.info.name}/{name}" for name in _INSTALLERS_FILES}
        return {place: path for place, path in listed.items() if place not in skipped and path.is_file()}

    @cached_property
    def _listing(self) -> str:
        record = self.text("RECORD")
        return listing_of(self.files) if self.is_editable or not record else "\n" + record.replace("\\", "/")

    def depth(self, pieces: list[str]) -> int:
        return depth_in(self._listing, pieces)


def _is_binary(file: Path) -> bool:
    with suppress(OSError), file.open("rb") as stream:
        return b"\0" in stream.read(64)
    return False


def listing_of(places: Iterable[str]) -> str:
    """Places in the form of a RECORD, in which a search is quick."""
    return "".join(f"\n{place}," for place in places)


def depth_in(listing: str, pieces: list[str]) -> int:
    """How many leading pieces of a dotted name are a listed module. Only a whole name may be a namespace package."""
    if f"\n{pieces[0]}" not in listing:
        return 0
    for depth in range(len(pieces), 0, -1):
        folder = "/" if depth == len(pieces) else r"/__init__\."
        if re.search(rf"\n{re.escape('/'.join(pieces[:depth]))}({folder}|\.py,|\.[\w.-]*(so|pyd),)", listing):
            return depth
    return 0


def files_below(place: str, path: Path) -> Iterator[tuple[str, Path]]:
    """A file, or the files of a folder, less hidden ones and bytecode."""
    if not path.is_dir():
        yield place, path
    elif not (path.is_symlink() and path.resolve() in path.parents):
        for child in sorted(path.iterdir()):
            if not child.name.startswith(".") and child.name != "__pycache__":
                yield from files_below(f"{place}/{child.name}", child)


def modules_in(folder: Path, names: list[str], packages_only: bool = False) -> dict[str, Path]:
    """The modules and packages of these names in a folder, or else all."""
    found = {}
    for path in sorted(folder.iterdir()):
        name = path.name.partition(".")[0]
        is_module = path.suffix in (".py", ".so", ".pyd") or (path.is_dir() and name == path.name != "__pycache__")
        wanted = name in names if names else not packages_only or (path / "__init__.py").is_file()
        if is_module and name.isidentifier() and wanted:
            found[path.name] = path
    return found


def _mapped(finder: Path) -> dict[str, Path]:
    """The modules that an editable install's import hook maps to paths: setuptools' table, or calls of `editables`."""
    code = finder.read_bytes()
    paths = {arguments[0]: arguments[-1] for arguments in literal_calls(code, "map_module")}
    with suppress(SyntaxError, ValueError):
        for node in ast.parse(code).body:
            target = node.targets[0] if isinstance(node, ast.Assign) else getattr(node, "target", None)
            if isinstance(target, ast.Name) and target.id == "MAPPING":
                paths |= ast.literal_eval(vars(node)["value"])
    found = {}
    for module, text in paths.items():
        path, package = Path(text.removesuffix("__init__.py")), module.rpartition(".")[0].replace(".", "/")
        path = path if path.exists() else path.with_suffix(".py")
        found[f"{package}/{module.rpartition('.')[2]}{path.suffix if path.is_file() else ''}".lstrip("/")] = path
    return found
