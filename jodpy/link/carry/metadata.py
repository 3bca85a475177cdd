"""The metadata of the user's own project, where that is installed in the environment: its version and entry points."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from jodpy.link.carry.cargo import Cargo
from jodpy.link.carry.doubts import Doubt
from jodpy.link.carry.model import Carried
from jodpy.link.forms.requirements import environment_of
from jodpy.link.plan import Plan
from jodpy.program.graph import Unit

if TYPE_CHECKING:
    from jodpy.link.forms.installed import Installed


def own_metadata(plan: Plan, cargo: Cargo, units: Iterable[Unit]) -> list[Carried]:
    """That of the projects of these modules, if code may read it. The modules that it names as plug-ins are carried."""
    if plan.in_place or not (cargo.packages or cargo.metadata_read):
        return []
    environment = environment_of(plan.path, plan.recipe.python)
    tops = {cargo.loader.package_of(unit).name: unit for unit in units if cargo.is_own(unit)}
    projects = {project: unit for top, unit in tops.items() for project in environment.providers(top)}
    carried = []
    for project, unit in projects.items():
        if project.plugin_groups or any(names.matches(project.key) for names in cargo.metadata_read):
            _carry_plug_ins(cargo, project, unit)
            texts = {name: project.text(name) for name in ("METADATA", "PKG-INFO", "entry_points.txt")}
            files = {f"{project.info.name}/{name}": text.encode() for name, text in texts.items() if text}
            carried.append(Carried(project.info.name, files, True, "its metadata may be read"))
    return carried


def _carry_plug_ins(cargo: Cargo, project: Installed, importer: Unit) -> None:
    for dotted in project.plugin_modules:
        if units := cargo.loader.find_stored(importer, dotted):
            cargo.carry_plug_in(units[-1], Doubt(f"{project.name} names {dotted} as an entry point", "", []))
