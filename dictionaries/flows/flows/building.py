"""Checks a template as it is built into a script, and says what that script will need."""

from collections.abc import Callable, Iterator

from flows.api import BUILT_IN_MODS
from flows.checking import check_entry, ignored_fields, undeclared_vars
from flows.console import Console
from flows.entries import Entry, MissingField, Mod
from flows.outline import listed_activities
from flows.packing import needed_words
from flows.reading import read_yaml
from flows.settings import Settings
from flows.walking import Flow, FlowWalk


def check_flow(file: str, full_name: Callable[[str], str]) -> None:
    """Refuse a template that no settings or vars could make run, and warn of what it needs from outside."""
    template, console = read_yaml(file), Console()
    # Building runs none of the user's code, so the fields of their mods and the arguments of words go unchecked.
    own = dict.fromkeys(needed_words(template, file, full_name)[0], Mod(lambda _: None, fields=()))
    mods = {**own, **BUILT_IN_MODS, "words": BUILT_IN_MODS["words"]._replace(check=None)}
    walk = FlowWalk(Flow(file, template, mods, {}), {}, Settings({}, "", console), console)
    declared = {*walk.vars, *walk.assigned}
    for activity in listed_activities(template):
        for written in walk.written(activity, None):
            with walk.blamed(written.scene.place):
                for message in _build_warnings(walk.unfilled(written), written.mod, declared):
                    written.scene.warn(message)


def _build_warnings(entry: Entry, mod: Mod, declared: set[str]) -> Iterator[str]:
    """Check an entry, and name what it needs that its script will not hold."""
    yield from ignored_fields(entry, mod) if mod.fields else ()
    try:
        check_entry(entry, mod)
    except MissingField as error:
        yield f"{error}, so the script will fail unless its settings give that"
    for name in undeclared_vars(entry, mod, declared):
        yield f"nothing declares the var {name}, so the script will need --var {name}=VALUE"
    for name in filter(entry.has, mod.reads):
        yield f"the script does not hold {entry.fields[name]}, and will need it where it runs"
