"""What the user says of requirements: in PEP 723 blocks, `pyproject.toml`, `requirements.txt` and lock files."""

import os
import re
import tomllib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from operator import itemgetter
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from packaging.markers import Marker
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from jodpy.errors import JodError
from jodpy.source.files import shown

Table = dict[str, Any]

_BLOCK = re.compile(r"^# /// script$\n(?P<content>(?:^#(?: .*)?$\n)+?)^# ///$", re.MULTILINE)
_OPTION = re.compile(r"(?P<option>--[\w-]+|-\w)[ =]*(?P<value>\S*)")
# The settings of `[tool.uv]` that decide where packages come from, or which versions.
_UV_SETTINGS = (
    "index index-url extra-index-url index-strategy find-links no-index exclude-newer prerelease"
    " constraint-dependencies override-dependencies"
).split()
_PATH_SETTINGS = ("path", "url", "find-links", "index-url", "extra-index-url")


class Declared:
    """The requirements of one script's block, or of one folder. Distributions go by normalized name."""

    def __init__(self, label: str, folder: Path | None = None) -> None:
        self.label, self.folder = label, folder
        self.requirements: dict[str, list[Requirement]] = {}  # several, if their markers differ
        self.direct: set[str] = set()  # what the program itself needs, as against its tools
        self.pins: dict[str, list[Requirement]] = {}
        self.locked_needs: dict[str, list[str]] = {}
        self.sources: Table = {}
        self.uv: Table = {}
        self.python = ""

    def add(self, lines: Iterable[str], direct: bool = True) -> None:
        for key, found in _by_name(map(Requirement, lines)).items():
            self.requirements.setdefault(key, found)
            if direct:
                self.direct.add(key)

    def add_settings(self, python: str, uv: Table) -> None:
        self.python = str(SpecifierSet(python)) and python
        self.uv |= {key: uv[key] for key in _UV_SETTINGS if key in uv}
        self.sources |= {canonicalize_name(name): source for name, source in uv.get("sources", {}).items()}

    def lines(self, key: str) -> list[Requirement]:
        """Its requirements on a distribution, with the versions that are locked or pinned."""
        asked, pins = self.requirements.get(key, []), self.pins.get(key, [])
        pinned = [_pinned(line, pin) for line in asked for pin in pins if _fits(line, pin)]
        return pinned or asked or pins

    def uv_settings(self, needed: Collection[str], target: Path) -> Table:
        """Where `needed` come from, and the locked versions of what they need, for a script in `target`."""
        reached = list(needed)
        for key in reached:
            reached += [other for other in dict.fromkeys(self.locked_needs.get(key, ())) if other not in reached]
        locked = [str(pin) for key in reached if key not in needed for pin in self.pins.get(key, ()) if pin.specifier]
        settings = self.uv | {"sources": {key: self.sources[key] for key in sorted(reached) if key in self.sources}}
        settings["constraint-dependencies"] = sorted({*self.uv.get("constraint-dependencies", ()), *locked})
        return {key: self._rebased(key, value, target) for key, value in settings.items()}

    def _rebased(self, key: str, value: Any, target: Path) -> Any:
        """A setting with its relative paths as seen from `target`."""
        if isinstance(value, dict):
            return {name: self._rebased(name, inner, target) for name, inner in value.items()}
        if isinstance(value, list):
            return [self._rebased(key, inner, target) for inner in value]
        if key not in _PATH_SETTINGS or not self.folder or os.path.isabs(value) or re.search(r"://|\$\{", value):
            return value
        return Path(os.path.relpath(self.folder / value, target)).as_posix()

    # ---- files ----

    def read_pyproject(self, table: Table) -> None:
        project = table.get("project", {})
        self.add(project.get("dependencies", ()))
        for group in (*project.get("optional-dependencies", {}).values(), *table.get("dependency-groups", {}).values()):
            self.add([line for line in group if isinstance(line, str)], direct=False)
        uv = table.get("tool", {}).get("uv", {})
        python = self._read_poetry(poetry) if (poetry := table.get("tool", {}).get("poetry")) else ""
        self.add_settings(project.get("requires-python", python), uv)
        if any("workspace" in source for source in self.sources.values()) and self.folder:
            self.sources |= _members(self.folder)  # a script is in no workspace

    def _read_poetry(self, table: Table) -> str:
        """Add what `[tool.poetry]` says, and return its range of Pythons."""
        from jodpy.link.forms import poetry

        for lines, is_direct in poetry.requirements(table):
            self.add(lines, is_direct)
        self.add_settings("", poetry.uv_settings(table))
        return poetry.python_range(table)

    def read_requirements(self, file: Path) -> None:
        lines, constraints = list[str](), list[str]()
        for line, is_constraint in _requirement_lines(file, False, set()):
            if not (found := _OPTION.match(line)):
                with suppress(InvalidRequirement):  # a bare path or URL, which names no distribution
                    (constraints if is_constraint else lines).append(str(Requirement(re.sub(r"\s--\w.*", "", line))))
            elif found["option"] in ("-i", "--index-url"):
                self.uv["index-url"] = found["value"]
            elif found["option"] in ("-f", "--find-links", "--extra-index-url"):
                key = "extra-index-url" if "extra" in found["option"] else "find-links"
                self.uv[key] = [*self.uv.get(key, ()), found["value"]]
            elif found["option"] == "--no-index":
                self.uv["no-index"] = True
        if self.direct:  # pyproject.toml says what is needed, and this file which versions
            constraints += lines
        self.add(lines, direct=not self.direct)
        self.pins |= _by_name(map(Requirement, constraints))

    def read_lock(self, packages: Sequence[Table]) -> None:
        """The packages of `uv.lock` or of `pylock.toml`."""
        pins = []
        for package in packages:
            key, source = canonicalize_name(package["name"]), _locked_source(package)
            forks = " or ".join(f"({marker})" for marker in package.get("resolution-markers", ()))
            marker = forks or package.get("marker", "")
            version = f"=={package['version']}" if "version" in package and not source else ""
            # A script has no extras or dependency groups for a marker to ask about.
            pins.append(key + version + (f"; {marker}" if marker and not re.search("extra|group", marker) else ""))
            needs = (canonicalize_name(needed["name"]) for needed in package.get("dependencies", ()))
            self.locked_needs.setdefault(key, []).extend(needs)
            if source:
                self.sources[key] = source
        self.pins |= _by_name(map(Requirement, pins))
        self._add_indexes(packages)

    def _add_indexes(self, packages: Sequence[Table]) -> None:
        """Keep the indexes that packages were locked from, which the user's settings may name somewhere else."""
        urls = {found["name"]: found.get("index") or found.get("source", {}).get("registry", "") for found in packages}
        indexes = self.uv.setdefault("index", [])
        stated = [self.uv.get("index-url", ""), *self.uv.get("extra-index-url", ()), *map(itemgetter("url"), indexes)]
        has_default = "index-url" in self.uv or any(index.get("default") for index in indexes)
        for url, _ in Counter(url for url in urls.values() if "://" in url).most_common():
            if _address(url) in map(_address, stated):
                continue
            if not has_default:
                self.uv["index-url"], has_default = url, True
                continue
            indexes.append({"name": f"locked-{len(indexes) + 1}", "url": url, "explicit": True})
            self.sources |= {canonicalize_name(key): {"index": indexes[-1]["name"]} for key in urls if urls[key] == url}


def of_script(text: str, label: str, folder: Path | None) -> Declared | None:
    """What a module's own PEP 723 block says."""
    if not (block := _BLOCK.search(text)):
        return None
    declared = Declared(label, folder)
    with _naming_faults(f"{label}, in its `# /// script` block"):
        table = tomllib.loads("\n".join(line[2:] for line in block["content"].splitlines()))
        declared.add(table.get("dependencies", ()))
        declared.add_settings(table.get("requires-python", ""), table.get("tool", {}).get("uv", {}))
    return declared


def of_folder(folder: Path, names: Sequence[str]) -> Declared:
    """What the files of a project's folder say. A lock file's versions win."""
    files = [folder / name for name in names if (folder / name).is_file()]
    declared = Declared(" and ".join(map(shown, files)), folder)
    for file in files:
        with _naming_faults(shown(file)):
            if file.suffix == ".txt":
                declared.read_requirements(file)
                continue
            table = _toml(file)
            if file.name == "pyproject.toml":
                declared.read_pyproject(table)
            elif file.name == "poetry.lock":
                from jodpy.link.forms import poetry

                declared.read_lock(list(poetry.locked(table.get("package", ()))))
            else:
                declared.read_lock(table.get("package") or table.get("packages", ()))
    return declared


@contextmanager
def _naming_faults(place: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, AttributeError, KeyError, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise JodError(f"its requirements cannot be read: {cause}", "Mend it, and build again.", place) from None


def _requirement_lines(file: Path, is_constraint: bool, seen: set[Path]) -> Iterator[tuple[str, bool]]:
    """The lines of a requirements file and of those that it names, each with whether it only constrains."""
    seen.add(file.resolve())
    data = file.read_bytes()
    text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")  # as PowerShell saves it
    for line in re.sub(r"\\\r?\n", " ", text).splitlines():
        line = re.sub(r"(^|\s)#.*", "", line).strip()
        found = _OPTION.match(line)
        if found and found["option"] in ("-r", "--requirement", "-c", "--constraint"):
            if "://" not in found["value"] and (other := file.parent / found["value"]).resolve() not in seen:
                yield from _requirement_lines(other, is_constraint or "-c" in found["option"], seen)
        elif line:
            yield line, is_constraint


def _address(url: str) -> str:
    """A URL without its scheme and login."""
    return re.sub(r".*//(.*@)?", "", url, count=1).rstrip("/")


def _members(folder: Path) -> Table:
    """The members of the uv workspace that a folder is in, as sources."""
    for root in (folder, *folder.parents):
        if (root / "pyproject.toml").is_file():
            workspace = _toml(root / "pyproject.toml").get("tool", {}).get("uv", {}).get("workspace")
            if workspace is not None:
                patterns = [f"{member}/pyproject.toml" for member in (".", *workspace.get("members", ()))]
                files = {file: _toml(file).get("project") for pattern in patterns for file in root.glob(pattern)}
                paths = {project["name"]: file.parent for file, project in files.items() if project}
                return {canonicalize_name(name): {"path": os.path.relpath(paths[name], folder)} for name in paths}
    return {}


def _toml(file: Path) -> Table:
    return tomllib.loads(file.read_text(encoding="utf-8-sig"))


def _locked_source(package: Table) -> Table:
    """Where a locked package comes from, as `[tool.uv.sources]` says it. Empty for one from an index."""
    source = package.get("source", {})
    if path := source.get("editable") or source.get("directory") or source.get("path") or source.get("virtual"):
        return {"path": path}
    if "git" in source:
        url = urlsplit(source["git"])
        within = {key: value for key, value in parse_qsl(url.query) if key == "subdirectory"}
        return {"git": url._replace(query="", fragment="").geturl(), "rev": url.fragment, **within}
    if vcs := package.get("vcs"):
        return {"git": vcs["url"], "rev": vcs["commit-id"]} | {key: vcs[key] for key in vcs.keys() & {"subdirectory"}}
    place = package.get("directory") or package.get("archive") or source
    return {key: place[key] for key in ("path", "url", "subdirectory") if key in place}


def _by_name(requirements: Iterable[Requirement]) -> dict[str, list[Requirement]]:
    found: dict[str, list[Requirement]] = {}
    for requirement in dict.fromkeys(requirements):
        found.setdefault(canonicalize_name(requirement.name), []).append(requirement)
    return found


def _fits(line: Requirement, pin: Requirement) -> bool:
    exact = [part.version for part in pin.specifier if part.operator == "==" and "*" not in part.version]
    return not line.url and all(line.specifier.contains(version, prereleases=True) for version in exact)


def _pinned(line: Requirement, pin: Requirement) -> Requirement:
    pinned = Requirement(str(line))
    is_exact = any(part.operator == "==" and "*" not in part.version for part in pin.specifier)
    pinned.url = pin.url
    pinned.specifier = pin.specifier if is_exact or pin.url else line.specifier & pin.specifier
    markers = dict.fromkeys(f"({marker})" for marker in (line.marker, pin.marker) if marker)
    pinned.marker = Marker(" and ".join(markers)) if markers else None
    return pinned
