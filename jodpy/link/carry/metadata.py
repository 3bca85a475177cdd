"""The metadata of the user's own project, in the environment or beside its packages: its version and entry points."""

from collections.abc import Iterable
from pathlib import Path

from jodpy.link.bailouts import Bailout
from jodpy.link.carry.model import Carried
from jodpy.link.carry.packages import CarriedSet, Reach
from jodpy.link.forms.installed import Installed
from jodpy.link.forms.requirements import environment_of
from jodpy.link.plan import Plan
from jodpy.program.graph import Unit

_FILES = ("METADATA", "PKG-INFO", "entry_points.txt", "requires.txt", "top_level.txt")


def own_metadata(plan: Plan, carried: CarriedSet, units: Iterable[Unit]) -> list[Carried]:
    """That of the projects of these modules, if code may read it. The modules that it names as plug-ins are carried."""
    if plan.in_place or not (carried.packages or carried.metadata_read):
        return []
    environment = environment_of(plan.path, plan.recipe.python)
    tops = {carried.loader.package_of(unit).name: unit for unit in units if carried.is_own(unit)}
    folders = {_folder_above(carried, top, unit): unit for top, unit in tops.items()}
    eggs = [(Installed(info), folders[root]) for root in folders if root for info in sorted(root.glob("*.egg-info"))]
    names = {top.removeprefix("src."): unit for top, unit in tops.items()}
    installed = [(project, unit) for name, unit in names.items() for project in environment.providers(name)]
    found = []
    for project, unit in {pair[0].key: pair for pair in (*eggs, *installed)}.values():
        if project.plugin_groups or any(names.matches(project.key) for names in carried.metadata_read):
            for dotted in project.plugin_modules:
                bailout = Bailout(f"{project.name} names {dotted} as an entry point", "", [])
                for plug_in in (carried.loader.find_stored(unit, dotted) or [])[-1:]:
                    carried.carry(plug_in, bailout, Reach.NAMED | Reach.REQUIRED)
            texts = {name: project.text(name) for name in _FILES}
            files = {f"{project.info.name}/{name}": text.encode() for name, text in texts.items() if text}
            found.append(Carried(project.info.name, files, True, "its metadata may be read"))
    return found


def _folder_above(carried: CarriedSet, package: str, member: Unit) -> Path | None:
    root = carried.roots.of(member.module).folder if member.module else None
    return root and root.joinpath(*package.split(".")[:-1])
