"""Poetry's tables and lock file, restated in the standard's and uv's terms."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from poetry.core.constraints.version import VersionRange, VersionUnion
from poetry.core.factory import Factory

Table = dict[str, Any]


def requirements(poetry: Table) -> Iterator[tuple[list[str], bool]]:
    """PEP 508 lines for each dependency, and whether the program itself needs it. Paths are left to `uv_settings`."""
    for position, table in enumerate(_tables(poetry)):
        for name in (name for name in table if name != "python"):
            specs = _specs(table[name])
            is_direct = position == 0 and not all(spec.get("optional") for spec in specs)
            yield [_requirement(name, spec) for spec in specs], is_direct


def python_range(poetry: Table) -> str:
    versions = poetry.get("dependencies", {}).get("python", "*")
    return _requirement("python", {"version": versions}).removeprefix("python").strip(" ()")


def uv_settings(poetry: Table) -> Table:
    """Where the packages come from. As in Poetry, a primary source replaces PyPI unless that is listed too."""
    listed = poetry.get("source", [])
    own = [source for source in listed if "url" in source]
    indexes = {source["name"]: {"name": source["name"], "url": source["url"]} for source in own}
    for source in own:
        if source.get("priority") == "explicit":
            indexes[source["name"]] |= {"explicit": True}
    primary = [source for source in own if source.get("priority", "primary") in ("primary", "default")]
    if primary and own == listed:
        indexes[primary[-1]["name"]]["default"] = True
    sources: Table = {}
    for table in reversed(_tables(poetry)):
        specs = [(name, spec) for name in table for spec in _specs(table[name])]
        sources |= {name: {"index": spec["source"]} for name, spec in specs if spec.get("source") in indexes}
        sources |= {name: {"path": spec["path"]} for name, spec in specs if "path" in spec}
    return {"index": list(indexes.values()), "sources": sources}


def locked(packages: Sequence[Table]) -> Iterator[Table]:
    """The packages of `poetry.lock`, as `pylock.toml` would have them."""
    versions = Counter(package["name"] for package in packages)
    for package in packages:
        found = {"name": package["name"], "dependencies": [{"name": name} for name in package.get("dependencies", ())]}
        markers = package.get("markers", "")
        marker = markers.get("main", "") if isinstance(markers, dict) else markers
        if versions[package["name"]] == 1:
            found["version"] = package["version"]
        elif marker and "extra" not in marker:  # an older lock does not say which version is for what
            found |= {"version": package["version"], "marker": marker}
        yield found | _locked_source(package.get("source", {}))


def _locked_source(source: Table) -> Table:
    within = {key: source[key] for key in source.keys() & {"subdirectory"}}
    match source.get("type"):
        case "git":
            return {"vcs": {"url": _git_url(source["url"]), "commit-id": source["resolved_reference"], **within}}
        case "directory" | "file":
            return {"directory": {"path": source["url"]}}
        case "url":
            return {"archive": {"url": source["url"], **within}}
        case "legacy":
            return {"index": source["url"]}
    return {}


def _git_url(url: str) -> str:
    """A URL also for `git@host:path`, which Poetry takes and uv does not."""
    return _requirement("any", {"git": url}).partition("git+")[2]


def _tables(poetry: Table) -> list[Table]:
    """The tables of dependencies, with the main one first."""
    groups = (group.get("dependencies", {}) for group in poetry.get("group", {}).values())
    return [poetry.get("dependencies", {}), *groups, poetry.get("dev-dependencies", {})]


def _specs(given: str | Table | list[Table]) -> list[Table]:
    return [{"version": given}] if isinstance(given, str) else [given] if isinstance(given, dict) else given


def _requirement(name: str, spec: Table) -> str:
    dependency = Factory.create_dependency(name, {key: value for key, value in spec.items() if key != "path"})
    if isinstance(union := dependency.constraint, VersionUnion) and "||" in dependency.to_pep_508():
        first, last = union.ranges[0], union.ranges[-1]  # a standard requirement has no "or", so it spans them
        dependency.constraint = VersionRange(first.min, last.max, first.include_min, last.include_max)
    return dependency.to_pep_508()
