"""The shape of a template: its sets, its activities, and the mods that they use."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from utils.errors import UserError

OWN_KEYS = ["etl", "etlSets", "etlAudit", "variables"]  # The top-level keys that are not activities.
ACTIVITY_KEYS = ["executor", "for_each"]  # The keys of an activity that are not mods.
MAX_SET_LENGTH = 1_000_000  # The most activities that the sets may come to, together.
MAX_SET_DEPTH = 100  # How deep sets may include one another.


class ModUse(NamedTuple):
    """One use of a mod in an activity."""

    place: str
    mod: str
    entries: dict[str, Any]


def nearest(name: str, known: Collection[str], cutoff: float = 0.6) -> str:
    """The known name that is most like an unknown one, if any is like it."""
    from difflib import get_close_matches

    return "".join(get_close_matches(name, known, 1, cutoff))


def no_such(kind: str, name: str, known: Collection[str]) -> str:
    """Says that a name is unknown, with the nearest known ones.

    >>> no_such("mod", "comands", ["commands", "files"])
    "unknown mod 'comands'. Did you mean 'commands'?"
    """
    if near := nearest(name, known):
        return f"unknown {kind} {name!r}. Did you mean {near!r}?"
    return f"unknown {kind} {name!r}." + (f" Known: {', '.join(list(known)[:20])}." if known else "")


def mapping_of(value: Any, what: str) -> dict[str, Any]:
    """A part of a template that must be a mapping, or left empty."""
    if value in (None, "", []):
        return {}
    if not isinstance(value, dict):
        raise UserError(f"{what} must be a mapping of names to values")
    return value


def activity_names(template: dict[str, Any]) -> list[str]:
    """The top-level keys that can be run."""
    return [name for name in template if name not in OWN_KEYS]


def listed_activities(template: dict[str, Any]) -> list[str]:
    """Each activity that some set names, or the first if there are no sets. Every set is checked on the way."""
    if template.get("etl") is None and template.get("etlSets") is None:
        if not (activities := activity_names(template)):
            raise UserError("the template has no activities")
        return activities[:1]
    sets = _expanded_sets(template)
    return list(dict.fromkeys(name for names in [_older_list(template), *sets.values()] for name in names))


def chosen_activities(template: dict[str, Any], chosen: str | None = None) -> list[str]:
    """The activities that a run takes, in order.

    >>> chosen_activities({"etlSets": {"default": ["a", {"etlSet": "b"}], "b": "a"}, "a": None})
    ['a', 'a']
    """
    sets, activities = _expanded_sets(template), activity_names(template)
    if chosen is not None:
        if chosen not in sets and chosen not in activities:
            raise UserError(no_such("set or activity", chosen, [*sets, *activities]))
        return sets.get(chosen, [chosen])
    if template.get("etl") is not None:
        return _older_list(template)
    if template.get("etlSets") is not None:
        if "default" not in sets and "default" not in activities:
            raise UserError(f"etlSets has no set named 'default'. Choose one with --set: {', '.join(sets)}.")
        return sets.get("default", ["default"])
    return listed_activities(template)


def unrun_activities(template: dict[str, Any], mods: Collection[str]) -> list[str]:
    """The activities after the first, which a template with no sets does not run.

    >>> unrun_activities({"a": {"files": {}}, "anchors": {"x": 1}, "b": {"files": {}}}, ["files"])
    ['b']
    """
    if template.get("etl") is not None or template.get("etlSets") is not None:
        return []
    return [name for name in activity_names(template)[1:] if any(key in mods for key in possible_mods(template[name]))]


def _older_list(template: dict[str, Any]) -> list[str]:
    """The activities that `etl` lists."""
    return [_activity_name(template, item, "etl") for item in _items(template.get("etl"))]


def _items(value: Any) -> list[Any]:
    """A list, for which a lone value may stand."""
    return value if isinstance(value, list) else [] if value is None else [value]


def _activity_name(template: dict[str, Any], item: Any, where: str) -> str:
    """An item of a set, which must name an activity."""
    if isinstance(item, dict | list):
        raise UserError(f"{where}: an item must be an activity's name or, in a set, {{etlSet: NAME}}")
    if str(item) not in template or item in OWN_KEYS:
        raise UserError(f"{where}: {no_such('activity', str(item), activity_names(template))}")
    return str(item)


def _expanded_sets(template: dict[str, Any]) -> dict[str, list[str]]:
    """The activities of each set, with the sets that it includes spliced in."""
    written = mapping_of(template.get("etlSets"), "etlSets")
    done: dict[str, list[str]] = {}
    total = 0

    def expand(name: str, trail: list[str]) -> list[str]:
        nonlocal total
        if name in trail:
            raise UserError(f"sets include each other in a cycle: {' > '.join([*trail, name])}")
        if len(trail) > MAX_SET_DEPTH:
            raise UserError(f"set {trail[0]}: sets nest more than {MAX_SET_DEPTH} deep")
        if name not in written:
            raise UserError(f"set {trail[-1]}: {no_such('set', name, written)}")
        if name not in done:
            names: list[str] = []
            for item in _items(written[name]):
                if isinstance(item, dict) and "etlSet" in item:
                    names += expand(str(item["etlSet"]), [*trail, name])
                else:
                    names.append(_activity_name(template, item, f"set {name}"))
                if total + len(names) > MAX_SET_LENGTH:
                    raise UserError(f"set {name}: the sets come to more than {MAX_SET_LENGTH:,} activities")
            done[name], total = names, total + len(names)
        return done[name]

    return {name: expand(name, []) for name in written}


def mod_uses(activity: Any, place: str, mods: Collection[str]) -> Iterator[ModUse]:
    """Each use of a mod in an activity, in written order."""
    body = mapping_of(activity, place)
    if body.get("steps") is not None:
        body = mapping_of(body["steps"], f"{place} > steps")
    return _group_uses({key: value for key, value in body.items() if key not in ACTIVITY_KEYS}, place, mods)


def _group_uses(group: Any, place: str, mods: Collection[str]) -> Iterator[ModUse]:
    """The uses of mods in a step group and the groups within it."""
    for key, value in mapping_of(group, place).items():
        inner = f"{place} > {key}"
        if key in mods:
            yield ModUse(inner, key, mapping_of(value, inner))
        elif "step" in key.lower():
            yield from _group_uses(value, inner, mods)
        else:
            remedy = f"A mod of your own is a stored function named {mod_word(key)}."
            raise UserError(no_such("mod", key, mods), remedy, place)


def possible_mods(group: Any) -> Iterator[str]:
    """Each key of an activity or of its step groups."""
    for key, value in group.items() if isinstance(group, dict) else ():
        yield key
        if "step" in key.lower():
            yield from possible_mods(value)


def mod_word(key: str) -> str:
    """The name of the function for a mod's key.

    >>> mod_word("image-charts")
    'image_charts_mod'
    """
    return f"{key.replace('-', '_')}_mod"
