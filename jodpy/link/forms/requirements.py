"""Names the distributions that a script needs: those declared or installed, never a guess."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jodpy.errors import UsageError
from jodpy.link.carry.model import OutsideImport
from jodpy.link.forms import environment
from jodpy.link.plan import Wanted
from jodpy.link.script import Script
from jodpy.source.files import import_root
from jodpy.store.modules import Module
from jodpy.store.path import DictionaryPath

if TYPE_CHECKING:
    from packaging.requirements import Requirement

    from jodpy.link.forms.declared import Declared
    from jodpy.link.forms.installed import Installed

FILES = ("pyproject.toml", "requirements.txt", "poetry.lock", "uv.lock", "pylock.toml")


def environment_of(path: DictionaryPath, python: str) -> environment.Environment:
    return environment.choose(python, path.project.folder if path.project else None)


def is_own(module: Module | None) -> bool:
    """Whether it is the user's, and did not come with jodpy."""
    return bool(module and not (module.dictionary and module.dictionary.shipped))


def normalized(requirement: str) -> str:
    """The name in a requirement, spelled as distributions are compared."""
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement.strip(), maxsplit=1)[0]).lower()


def plugin_groups(entry_points: str) -> list[str]:
    """The groups in an `entry_points.txt`, less those of commands."""
    groups = re.findall(r"^\[(.+)\]", entry_points, re.MULTILINE)
    return [group for group in groups if group not in ("console_scripts", "gui_scripts")]


class Requirements:
    """Most scripts import nothing from outside, so the libraries that read requirements are imported late."""

    def __init__(self, script: Script) -> None:
        plan = script.plan
        self.script, self.recipe = script, plan.recipe
        self.entry = plan.main.module if isinstance(plan.main, Wanted) else plan.main
        self.roots = list(dict.fromkeys(filter(None, [self.entry, *(root.module for root in plan.wanted.values())])))
        self.imports = sorted(script.outside_imports, key=lambda found: (found.dotted, found.importer.name))
        self.chosen: dict[str, list[Requirement]] = {}  # by normalized name
        self.imported: set[str] = set()  # those of them that were chosen for an import
        self.unknown: set[str] = set()  # top-level imports that no requirement is known to supply
        self._blocks: dict[Module, Declared | None] = {}
        self._choose()

    @cached_property
    def environment(self) -> environment.Environment:
        return environment_of(self.script.plan.path, self.recipe.python)

    @property
    def lines(self) -> list[str]:
        return [str(line) for key in sorted(self.chosen) for line in self.chosen[key]]

    # ---- what the user declared ----

    @cached_property
    def declarations(self) -> "list[Declared]":
        """The strongest first: `--require`, the modules' own blocks, and the files in the folders above them."""
        modules = dict.fromkeys([*self.roots, *(found.importer for found in self.imports)])
        return list(filter(None, [self._option, *map(self._block, modules), *self.projects]))

    @cached_property
    def _option(self) -> "Declared | None":
        if not self.recipe.require:
            return None
        from jodpy.link.forms.declared import Declared

        declared = Declared("--require")
        try:
            declared.add(self.recipe.require)
        except ValueError as error:
            text = str(error).splitlines()[-2].strip()
            raise UsageError(f"--require {text!r} is not a requirement", "Give one such as `pandas>=2`.") from None
        return declared

    def _block(self, module: Module) -> "Declared | None":
        if module not in self._blocks:
            self._blocks[module], file = None, module.path
            if b"# /// script" in module.source.data:
                from jodpy.link.forms.declared import of_script

                self._blocks[module] = of_script(_comments(module), module.source.file, file and file.parent)
        return self._blocks[module]

    @cached_property
    def projects(self) -> "list[Declared]":
        project = self.script.plan.folder if self.script.plan.path.project else None
        starts = dict.fromkeys(file.parent for module in self.roots if (file := module.path))
        folders = [folder for start in starts for folder in folders_above(start, project)] + [project]
        found = [folder for folder in folders if folder and any((folder / name).is_file() for name in FILES)]
        if not found:
            return []
        from jodpy.link.forms.declared import of_folder

        return [of_folder(folder, FILES) for folder in dict.fromkeys(found)]

    @cached_property
    def _direct(self) -> set[str]:
        return {key for declared in self.declarations for key in declared.direct}

    def declared(self, key: str) -> "tuple[list[Requirement], str]":
        """What the user asks of a distribution, and where."""
        found = ((lines, declared.label) for declared in self.declarations if (lines := declared.lines(key)))
        return next(found, ([], ""))

    # ---- what the script needs ----

    def _choose(self) -> None:
        main = self.script.plan.main
        for declared in filter(None, [self._option, self._block(main) if isinstance(main, Module) else None]):
            self._take(declared.requirements)
        for found in self.imports:
            if found.optional:  # the job could give another result without a library that its project depends on
                may_depend = is_own(found.importer) and self._direct
                suppliers = self._suppliers(found) if may_depend else []
                suppliers = [line for line in suppliers if normalized(line) in self._direct]
            else:
                suppliers = [line for line in self._suppliers(found) if not found.may_not_run or self._is_in_use(line)]
            self._take(suppliers)
            self.imported.update(map(normalized, suppliers))
            if not (suppliers or found.guarded or found.optional):
                self.unknown.add(found.dotted.partition(".")[0])
        installed = filter(None, (self.environment.distributions.get(key) for key in self.chosen))
        self._take([companion.key for companion in self.companions(list(installed))])

    def _suppliers(self, found: OutsideImport) -> list[str]:
        top, dictionary = found.dotted.partition(".")[0], found.importer.dictionary
        if listed := dictionary.about().get("requires", {}).get(top) if dictionary else None:
            return [listed]
        if providers := self.environment.providers(found.dotted):
            return [owner.name for owner in providers if owner.is_from_index or self.declared(owner.key)[0]]
        if self.declared(normalized(top))[0]:
            return [top]
        # A module's own block is complete, so one of its distributions that are not installed has this import.
        block = self._block(found.importer)
        return [key for key in block.requirements if key not in self.environment.distributions] if block else []

    def _is_in_use(self, line: str) -> bool:
        """Whether a distribution is more than an extra that the user has not installed."""
        key = normalized(line)
        is_extra = self.declared(key)[0] and key not in self._direct
        return not is_extra or key in self.environment.distributions

    def _take(self, lines: Iterable[str]) -> None:
        """Choose these distributions, as the user declared them or else as given."""
        for line in lines:
            from packaging.requirements import Requirement

            key, given = normalized(line), Requirement(line)
            for chosen in self.chosen.setdefault(key, self.declared(key)[0] or [given]):
                chosen.extras |= given.extras

    def companions(self, needed: "list[Installed]") -> "list[Installed]":
        """What the user's project depends on and a needed library loads by itself, as pandas does openpyxl."""
        direct = self._direct - {used.key for used in needed}
        if not needed or not direct:
            return []
        installed = [found for key, found in self.environment.distributions.items() if key in direct]
        usable = {key for used in needed for key in used.can_use(self.environment.markers)}
        return [
            found
            for found in installed
            if found.key in usable or any(used.owns(group) for used in needed for group in found.plugin_groups)
        ]

    # ---- where they come from ----

    def uv_settings(self, target: Path) -> dict[str, Any]:
        """The `[tool.uv]` table for a script in the folder `target`."""
        settings: dict[str, Any] = {}
        for declared in reversed(self.declarations if self.chosen else ()):
            own = declared.uv_settings(self.chosen, target)
            settings |= own | {"sources": settings.get("sources", {}) | own["sources"]}
        return {key: value for key, value in settings.items() if value}

    def python_ranges(self) -> list[str]:
        """Those that the modules' blocks state, or else the nearest project's."""
        blocks = [block.python for block in map(self._block, self.roots) if block and block.python]
        return blocks or [project.python for project in self.projects if project.python][:1]


def _comments(module: Module) -> str:
    """A module's text without its statements, whose strings could look like a block."""
    parts = module.outline.parts
    starts, ends = [0, *(part.end for part in parts)], [*(part.code for part in parts), len(module.text)]
    return "\n".join(module.text[start:end] for start, end in zip(starts, ends, strict=True))


def folders_above(start: Path, project: Path | None) -> Iterator[Path]:
    """From a module's folder up to its project or repository. Without either, up to its import root."""
    folders, root = [start, *start.parents], import_root(start)
    tops = (folder for folder in folders if folder == project or (folder / ".git").exists())
    top = next(tops, root.parent if root.name == "src" else root)
    yield from folders[: folders.index(top) + 1]
