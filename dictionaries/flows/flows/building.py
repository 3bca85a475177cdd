"""Checks a template as it is built into a script, and says what that script will need."""

from collections.abc import Iterator

from flows.api import BUILT_IN_MODS
from flows.checking import check_entry, ignored_fields, undeclared_vars
from flows.console import Console
from flows.entries import Entry, MissingField, Mod
from flows.outline import activity_names, listed_activities, possible_mods
from flows.reading import read_yaml
from flows.settings import Settings
from flows.walking import Flow, FlowWalk


def check_flow(file: str) -> None:
    """Refuse a packed template that no settings or vars could make run, and warn of what it needs from outside."""
    template, console = read_yaml(file), Console()
    # Building runs none of the user's code, so the entries of their mods and the arguments of words go unchecked.
    keys = [key for activity in activity_names(template) for key in possible_mods(template[activity])]
    own = [key for key in keys if key not in BUILT_IN_MODS and "step" not in key.lower()]
    mods = dict.fromkeys(own, Mod(lambda _: None)) | BUILT_IN_MODS
    mods["words"] = mods["words"]._replace(check=None)
    settings = Settings({"mods": {key: {"disabled": True} for key in own}}, "", console)
    walk = FlowWalk(Flow(file, template, mods, {}), {}, settings, console)
    declared = {*walk.vars, *walk.assigned}
    for activity in listed_activities(template):
        for written in walk.written(activity, None):
            with walk.blamed(written.scene.place):
                for message in _build_warnings(walk.unfilled(written), written.mod, declared):
                    written.scene.warn(message)


def _build_warnings(entry: Entry, mod: Mod, declared: set[str]) -> Iterator[str]:
    """Check an entry, and name what it needs that its script will not hold."""
    yield from ignored_fields(entry, mod)
    try:
        check_entry(entry, mod)
    except MissingField as error:
        yield f"{error}, so the script will fail unless its settings give that"
    for name in undeclared_vars(entry, mod, declared):
        yield f"nothing declares the var {name}, so the script will need --var {name}=VALUE"
    for name in filter(entry.has, mod.reads):
        yield f"the script does not hold {entry.fields[name]}, and will need it where it runs"
