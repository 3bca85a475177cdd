"""Chooses the installed distributions that a `.pyz` or `.zip` holds, and gathers their files."""

import csv
import io
import os
import sys
from collections.abc import Collection, Iterable, Iterator
from fnmatch import fnmatch
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from jodpy.errors import Refusal, first_few, first_lines
from jodpy.link.carry.model import OutsideImport
from jodpy.link.forms.installed import Installed, depth_in, files_below, listing_of, modules_in
from jodpy.link.forms.packing import carried_files
from jodpy.link.forms.requirements import Requirements, normalized
from jodpy.source.files import shown

_LARGEST_SCANNED = 1 << 20


class Bundle:
    def __init__(self, needs: Requirements) -> None:
        self.needs, self.environment, self.script = needs, needs.environment, needs.script
        self.taken: dict[Installed, dict[str, bytes]] = {}
        self.loose: dict[str, bytes] = {}  # of modules that belong to no distribution
        self.executables: set[str] = set()
        self.notes: list[str] = []
        self._extras: set[tuple[Installed, str]] = set()
        self._faults: list[str] = []
        self._carried = carried_files(self.script)
        # The host supplies what `--external` names, unless that only keeps a stored copy from being linked.
        self._hosted = {name for name in needs.recipe.external if not self.script.plan.path.module(name)}
        self._choose()

    def files(self) -> dict[str, bytes]:
        """The carried files and the environment's, less what an import would find elsewhere first."""
        found = dict(self.loose)
        for installed, files in self.taken.items():
            found |= files | {f"{installed.info.name}/RECORD": _record(installed, files)}
        own = {module.name for carried in self.script.carried if not carried.installed for module in carried.modules}
        hidden = own | sys.stdlib_module_names
        visible = {
            place: data for place, data in found.items() if place.partition("/")[0].removesuffix(".py") not in hidden
        }
        return dict(sorted((visible | self._carried).items()))

    def _choose(self) -> None:
        for found in self.needs.imports:
            self._take_import(found)
        for key, lines in self.needs.chosen.items():
            if key in self.environment.distributions:
                self._take(self.environment.distributions[key], ())
            elif self._applying(lines) and key not in map(normalized, self._hosted):
                self._faults += [f"{key} is required, but not installed"] if not self._is_reported(key) else []
        while more := [found for found in self._loaded_by_libraries() if not self._is_hosted(found)]:
            for installed in more:
                self._take(installed, ())
        if self._faults:
            cause = f"the environment {self.environment} cannot supply this build:"
            remedy = "Install what is missing, or name another environment with `--python`."
            raise Refusal(cause + first_lines(list(dict.fromkeys(self._faults))), remedy)
        self._note_optional()

    def _is_reported(self, key: str) -> bool:
        return any(normalized(found.dotted.partition(".")[0]) == key for found in self.needs.imports)

    def _take_import(self, found: OutsideImport) -> None:
        top = found.dotted.partition(".")[0]
        if any(f"{found.dotted}.".startswith(f"{name}.") for name in self._hosted):
            return
        needed = not found.optional and not found.guarded and top not in self.needs.recipe.external
        providers = self.environment.providers(found.dotted)
        for installed in providers:
            self._take(installed, ())
        if not providers and not self._take_loose(found.dotted.split(".")) and needed:
            self._faults.append(f"{found.importer.source.file} imports {found.dotted}, which is not installed")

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
            self.taken[installed] = self._read(installed.files, installed.is_editable)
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
        if installed.text("INSTALLER").strip() == "conda" and any(map(is_compiled, self.taken[installed])):
            self._faults.append(
                f"{installed.name} is conda's build, which needs conda's libraries; install it with pip"
            )

    def _loaded_by_libraries(self) -> list[Installed]:
        """Companions, and the plug-ins whose group of entry points is named for or by code that is taken."""
        others = [found for found in self.environment.distributions.values() if found not in self.taken]
        held = [self._carried, self.loose, *self.taken.values()]
        code = [self.script.code.encode(), *(files[place] for files in held for place in files if place[-3:] == ".py")]

        def is_asked_for(group: str) -> bool:
            quoted = [f"{quote}{group}{quote}".encode() for quote in "'\""]
            named = (text in data for data in code if b"entry_points" in data or data is code[0] for text in quoted)
            return any(installed.owns(group) for installed in self.taken) or any(named)

        groups = set(filter(is_asked_for, {group for found in others for group in found.plugin_groups}))
        plugins = [found for found in others if groups.intersection(found.plugin_groups)]
        return [*self.needs.companions(list(self.taken)), *plugins]

    def _note_optional(self) -> None:
        absent = self.environment.distributions.keys() - {installed.key for installed in self.taken}
        for installed in sorted(self.taken, key=lambda found: found.key):
            if installed.key in self.needs.chosen and (usable := installed.can_use(self.environment.markers) & absent):
                names = first_few(sorted(usable), 12)
                self.notes.append(f"{installed.name} can also use {names}; add any that the job needs with `--require`")

    def _read(self, files: dict[str, Path], is_source: bool) -> dict[str, bytes]:
        read = {place: path.read_bytes() for place, path in files.items()}
        self.executables.update(place for place in read if _is_program(read[place], files[place]))
        if is_source:
            self._faults += _credentials(files, read, self.needs.recipe.include)
        return read


def is_compiled(place: str) -> bool:
    return place.endswith((".so", ".pyd", ".dylib", ".dll"))


def _is_program(data: bytes, path: Path) -> bool:
    """Some disks mark every file executable, so the mark alone would make builds differ."""
    return data.startswith((b"#!", b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")) and os.access(path, os.X_OK)


def _credentials(files: dict[str, Path], read: dict[str, bytes], include: Collection[str]) -> Iterator[str]:
    """A working folder, unlike a published package, may hold its owner's settings."""
    from jodpy.source.secrets import find_secrets

    for place, data in read.items():
        is_data = not place.endswith((".py", ".pyi")) and "-info/" not in place and b"\0" not in data
        is_named = any(fnmatch(name, glob) for glob in include for name in (place, shown(files[place])))
        if is_data and not is_named and find_secrets(data[:_LARGEST_SCANNED].decode(errors="replace")):
            yield f"{shown(files[place])} seems to hold a credential; remove it, or name it with `--include`"


def _record(installed: Installed, places: Iterable[str]) -> bytes:
    """`importlib.metadata` finds a distribution's files here. The installer's list names this machine's too."""
    stream = io.StringIO()
    csv.writer(stream).writerows((place, "", "") for place in sorted([*places, f"{installed.info.name}/RECORD"]))
    return stream.getvalue().encode(errors="surrogateescape")
