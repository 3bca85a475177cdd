"""Chooses the installed distributions that a `.pyz` or `.zip` holds, and gathers their files."""

import ast
import csv
import io
import re
import sys
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from jodpy.errors import Refusal, first_few, first_lines
from jodpy.link.carry.including import is_named
from jodpy.link.carry.model import OutsideImport, with_mode
from jodpy.link.carry.roots import File, SourceRoot
from jodpy.link.forms.installed import Installed, depth_in, files_below, listing_of, modules_in
from jodpy.link.forms.packing import carried_files
from jodpy.link.forms.requirements import Requirements, is_own, normalized
from jodpy.program.graph import COMMAND_LINE, Statement, Unit
from jodpy.source.files import shown
from jodpy.store.modules import Module

_LARGEST_SCANNED = 1 << 20
_DOTTED_NAME = re.compile(r"(\w+(?:\.\w+)*)(?::[\w.]+)?")
_READ_METADATA = ("importlib", "importlib_metadata", "pkg_resources")


class Bundle:
    def __init__(self, needs: Requirements) -> None:
        self.needs, self.environment, self.script = needs, needs.environment, needs.script
        self.taken: dict[Installed, dict[str, bytes]] = {}
        self.loose: dict[str, bytes] = {}  # of modules that belong to no distribution
        self.sources: set[str] = set()  # the places of the files that come from a working folder
        self.notes: list[str] = []
        self._extras: set[tuple[Installed, str]] = set()
        self._spared: set[Installed] = set()
        self._absent: set[str] = set()
        self._faults: list[str] = []
        self._carried = carried_files(self.script)
        self._own = {module.name for module in self.script.carried_modules}
        # The host supplies what `--external` names, unless that only keeps a stored copy from being linked.
        self._hosted = {name for name in needs.recipe.external if not self.script.plan.path.module(name)}
        self.environment.require_supported()
        self._choose()

    def files(self) -> dict[str, bytes]:
        """The carried files and the environment's, less what an import would find elsewhere first."""
        found = dict(self.loose)
        for installed, files in (self._metadata_read() | self.taken).items():
            found |= files | {f"{installed.info.name}/RECORD": _record(installed, files)}
        hidden = self._own | sys.stdlib_module_names
        visible = {
            place: data for place, data in found.items() if place.partition("/")[0].removesuffix(".py") not in hidden
        }
        return dict(sorted((visible | self._carried).items()))

    def _choose(self) -> None:
        for found in sorted(self.needs.imports, key=lambda found: found.may_not_run):
            self._take_import(found)
        for key, lines in self.needs.chosen.items():
            if key in self.environment.distributions:
                self._take(self.environment.distributions[key], ())
            elif self._applying(lines) and key not in map(normalized, self._hosted) and key not in self.needs.imported:
                self._faults.append(f"{key} is required, but not installed")
        self._take_named_in_strings()
        for user in list(self.taken):
            self._take_for(self._optional(user), f"{user.name} uses it if it is installed")
        while self._take_for(self._plugins(), "it is a plug-in"):
            pass
        if spared := ", ".join(sorted(installed.name for installed in self._spared - self.taken.keys())):
            self.notes.append(f"it leaves out {spared}; if the job uses one of these, add it with `--require`")
        if absent := first_few(sorted(self._absent), 8):
            self.notes.append(f"the job will fail if it comes to need what is not installed: {absent}")
        if self._faults:
            cause = f"the environment {self.environment} cannot supply this build:"
            remedy = "Install it, name another environment with `--python`, or leave it to the host with `--external`."
            if self.needs.unknown and not self.script.plan.path.project:
                remedy += " If it is your own code, run `jod init` at the top of your project, or `jod put` it."
            raise Refusal(cause + first_lines(list(dict.fromkeys(self._faults))), remedy)

    def _take_import(self, found: OutsideImport) -> None:
        top = found.dotted.partition(".")[0]
        is_sure = not (found.optional or found.guarded)
        if any(f"{found.dotted}.".startswith(f"{name}.") for name in self._hosted):
            if is_sure and not found.may_not_run and top in _imported_at_once(found.importer):
                file = found.importer.source.file
                self.notes.append(f"the job cannot start unless the host has {top}, which {file} imports as it loads")
            return
        needed = is_sure and top not in self.needs.recipe.external
        providers = self.environment.providers(found.dotted)
        if found.optional and not is_own(found.importer):  # an engine as large as Spark, which few jobs use
            self._spared.update(providers)
            return
        if found.may_not_run and is_own(found.importer):
            self._take_for(providers, f"{found.importer.source.file} may import it")
        for installed in providers:
            self._take(installed, ())
        if not providers and not self._take_loose(found.dotted.split(".")) and needed:
            is_late = top not in _imported_at_once(found.importer)  # as a driver is, when a job uses that database
            if found.may_not_run or (is_late and (self._has_all_declared or not is_own(found.importer))):
                self._absent.add(top)
            else:
                self._faults.append(f"{found.importer.source.file} imports {found.dotted}, which is not installed")

    @cached_property
    def _has_all_declared(self) -> bool:
        """Whether the environment is the one that the user's project asks for, so that what it lacks is optional."""
        projects = self.needs.projects
        asked = (key for project in projects for key in project.direct if self._applying(project.requirements[key]))
        return any(project.python or project.direct for project in projects) and all(
            key in self.environment.distributions for key in asked
        )

    def _take_loose(self, pieces: list[str]) -> bool:
        """Take a module that lies in one of the environment's folders, though no distribution lists it."""
        for folder in self.environment.folders:
            modules = modules_in(folder, pieces[:1])
            listed = {place: file for top, path in modules.items() for place, file in files_below(top, path)}
            if depth_in(listing_of(listed), pieces):
                self.loose |= self._read(listed, is_source=True)
                self.notes.append(f"{pieces[0]} is in no distribution, so what it imports in turn is not known")
                return True
        return False

    def _take(self, installed: Installed, extras: Iterable[str]) -> None:
        if self._is_hosted(installed):
            return
        if installed not in self.taken:
            is_users = installed.is_editable and installed.key != "jodpy"
            self.taken[installed] = self._read(installed.files, is_users)
            if is_users:
                self._faults += self._data_left_by(installed)
            self._check(installed)
        asked = self._applying(self.needs.chosen.get(installed.key) or self.needs.declared(installed.key)[0])
        for extra in ("", *extras, *(extra for line in asked for extra in sorted(line.extras))):
            if (installed, extra) not in self._extras:
                self._extras.add((installed, extra))
                for line in installed.requires(extra, self.environment.markers):
                    if other := self.environment.distributions.get(canonicalize_name(line.name)):
                        self._take(other, sorted(line.extras))
                    else:
                        self.notes.append(f"{installed.name} requires {line.name}, which is not installed")

    def _data_left_by(self, installed: Installed) -> list[str]:
        """Code that was never installed whole may climb from its `__file__` to the rest of its project."""
        has_paths = any(b"__file__" in data for place, data in self.taken[installed].items() if place.endswith(".py"))
        if not has_paths or installed.key in map(normalized, self.needs.recipe.require):
            return []
        folders = dict.fromkeys(path.parent for path in installed.sources.values())
        roots = (SourceRoot(None, folder) for folder in folders)
        held = set(installed.files.values())
        data = (file for root in roots for file in root.project_files if not file.is_about_project())
        left = [shown(file.path) for file in data if file.path and file.path not in held]
        advice = f"`jod put` its folder, or confirm with `--require {installed.key}` that it needs none of that"
        return [f"{installed.name} uses `__file__`, and would be without {first_few(left)}; {advice}"] if left else []

    def _is_hosted(self, installed: Installed) -> bool:
        return any(normalized(name) == installed.key or installed.depth([name]) for name in self._hosted)

    def _applying(self, lines: list[Requirement]) -> list[Requirement]:
        return [line for line in lines if not line.marker or line.marker.evaluate(self.environment.markers)]

    def _check(self, installed: Installed) -> None:
        lines, place = self.needs.declared(installed.key)
        for line in self._applying(lines or self.needs.chosen.get(installed.key, [])):
            if not line.specifier.contains(installed.version, prereleases=True):
                asked = f"{place or 'the stored code'} asks for {line.name}{line.specifier}"
                self._faults.append(f"{installed.name} {installed.version} is installed, but {asked}")
        if not any(map(is_compiled, self.taken[installed])):
            return
        if installed.text("INSTALLER").strip() == "conda":
            self._faults.append(
                f"{installed.name} is conda's build, which needs conda's libraries; install it with pip"
            )
        elif not installed.text("WHEEL") or "-linux_" in installed.text("WHEEL"):
            self.notes.append(f"{installed.name} was compiled for this system, and may need its shared libraries")

    # ---- what no import shows, and without which the job could give another result ----

    def _take_for(self, candidates: Iterable[Installed], reason: str) -> bool:
        count = len(self.taken)
        for installed in candidates:
            if installed not in self.taken and not self._is_hosted(installed):
                self._take(installed, ())
                advice = f"`--external {installed.key}` leaves it out"
                self.notes.append(f"{installed.name} is included, because {reason}; {advice}")
        return len(self.taken) > count

    @cached_property
    def _own_strings(self) -> dict[str, tuple[Statement, ast.AST]]:
        """Each with a place where it stands. A generated command line only repeats the names of parameters."""
        modules = self.script.carried_modules
        carried = (statement for module in modules for statement in Unit(module.name, module, True).statements)
        linked = (statement for statement in self.script.selection.uses if is_own(statement.unit.module))
        statements = (statement for statement in (*carried, *linked) if statement.unit.label != COMMAND_LINE)
        return {text: (statement, node) for statement in statements for node, text in statement.syntax.strings()}

    def _metadata_read(self) -> dict[Installed, dict[str, bytes]]:
        """Of the distributions whose version the user's code may ask for, such as that of their own project."""
        if not self.script.imports(*_READ_METADATA):
            return {}
        names = self._own | {text for text in self._own_strings if _DOTTED_NAME.fullmatch(text.replace("-", "_"))}
        named = filter(None, map(self.environment.distributions.get, set(map(normalized, names))))
        return {
            installed: {place: path.read_bytes() for place, path in installed.files.items() if "-info/" in place}
            for installed in named
            if not self._is_hosted(installed)
        }

    def _take_named_in_strings(self) -> None:
        """As in `engine="openpyxl"`, or a class's name in the settings of logging."""
        installed = {path.name.partition(".")[0] for folder in self.environment.folders for path in folder.iterdir()}
        candidates = installed - self._own - sys.stdlib_module_names
        for text, (statement, node) in sorted(self._own_strings.items()):
            if (found := _DOTTED_NAME.fullmatch(text)) and found[1].partition(".")[0] in candidates:
                # A bare folder is no module here, as some distributions install a stray `docs` or `src`.
                inside = [*found[1].split("."), "__init__"]
                providers = (provider for provider in self.environment.providers(found[1]) if provider.depth(inside))
                self._take_for(providers, f"{text!r} at {statement.place(statement.syntax.span(node)[0])} names it")

    def _optional(self, user: Installed) -> Iterator[Installed]:
        """Those that its extras list and its code names, as Beautiful Soup does lxml."""
        code = [data for place, data in self.taken[user].items() if place.endswith(".py") and "/tests/" not in place]
        for key in sorted(user.can_use(self.environment.markers)):
            if (other := self.environment.distributions.get(key)) and other not in self.taken:
                tops = {re.split(r"[/.]", place)[0] for place in other.files if place.endswith((".py", ".so", ".pyd"))}
                named = re.compile(rf"""(?:import |from |["'])(?:{"|".join(map(re.escape, tops))})\b""".encode())
                if tops and any(map(named.search, code)):
                    yield other

    def _plugins(self) -> list[Installed]:
        """Those with entry points in a group that is named for, or by, code that is taken."""
        others = [found for found in self.environment.distributions.values() if found not in self.taken]
        held = [self._carried, self.loose, *self.taken.values()]
        sources = (files[place] for files in held for place in files if place.endswith(".py"))
        code = [self.script.code.encode(), *(data for data in sources if b"entry_points" in data)]

        def is_asked_for(group: str) -> bool:
            named = (f"{quote}{group}{quote}".encode() in data for data in code for quote in "'\"")
            return any(installed.owns(group) for installed in self.taken) or any(named)

        groups = set(filter(is_asked_for, {group for found in others for group in found.plugin_groups}))
        return [found for found in others if groups.intersection(found.plugin_groups)]

    # ---- files ----

    def _read(self, files: dict[str, Path], is_source: bool) -> dict[str, bytes]:
        read = {place: with_mode(path.read_bytes(), path) for place, path in files.items()}
        if is_source:
            self.sources.update(read)
            self._look_for_credentials(files, read)
        return read

    def _look_for_credentials(self, files: dict[str, Path], read: dict[str, bytes]) -> None:
        """A working folder, unlike a published package, may hold its owner's settings."""
        from jodpy.source.secrets import secrets_in_file

        for place, data in read.items():
            if "-info/" in place or is_compiled(place) or not secrets_in_file(place, data[:_LARGEST_SCANNED]):
                continue
            found = f"{shown(files[place])} seems to hold a credential"
            if place.endswith((".py", ".pyi")):
                self.notes.append(f"{found}; the environment is a safer place for it")
            elif not is_named(self.script.plan, File(place, files[place])):
                self._faults.append(f"{found}; remove it, or name it with `--include`")


def _imported_at_once(module: Module) -> set[str]:
    parts = (part for part in module.outline.parts if part.kind == "import")
    return {found.module.partition(".")[0] for part in parts for found in part.imports}


def is_compiled(place: str) -> bool:
    return place.endswith((".so", ".pyd", ".dylib", ".dll"))


def _record(installed: Installed, places: Iterable[str]) -> bytes:
    """`importlib.metadata` finds a distribution's files here. The installer's list names this machine's too."""
    stream = io.StringIO()
    csv.writer(stream).writerows((place, "", "") for place in sorted([*places, f"{installed.info.name}/RECORD"]))
    return stream.getvalue().encode(errors="surrogateescape")
