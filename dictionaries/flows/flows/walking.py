"""Walks a template's entries, for a run, a dry run or a check."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple

from utils.errors import UserError

from flows.checking import assigned_vars
from flows.console import Console
from flows.entries import Entry, Mod, Scene
from flows.outline import mapping_of, mod_uses
from flows.settings import Settings
from flows.tags import joined

MAX_KEY_TEXT = 200_000_000  # The most characters in all the copies of one key.

# Wraps the run of the activity that it is given the name of.
Stage = Callable[[str], AbstractContextManager[Any]]


class Flow(NamedTuple):
    """A template, with the mods and the stored words that it names."""

    name: str
    template: dict[str, Any]
    mods: Mapping[str, Mod | Callable[[Entry], Any]] = {}
    words: Mapping[str, Callable[..., Any]] = {}
    files: Mapping[str, Callable[..., Any]] = {}  # what a script holds in place of SQL jobs and plug-ins
    auditor: Callable[[str, str], AbstractContextManager[Stage]] | None = None  # takes `etlAudit` and the flow's name


class FlowError(UserError):
    """A flow failed. `result` holds what it had done by then."""

    result: dict[str, Any] | None = None


class Written(NamedTuple):
    """An entry as the template has it."""

    scene: Scene
    mod: Mod
    key: str
    fields: dict[str, Any]


class FlowWalk:
    """A flow with its settings and vars, from which its entries are made."""

    def __init__(self, flow: Flow, variables: Mapping[str, Any], settings: Settings, console: Console) -> None:
        self.flow, self.settings, self.console = flow, settings, console
        self.mods = {name: each if isinstance(each, Mod) else Mod(each) for name, each in flow.mods.items()}
        with self.blamed(""):
            self.vars = {**mapping_of(flow.template.get("variables"), "`variables`"), **variables}
        self.assigned = {*assigned_vars(flow.template), *assigned_vars(settings.mods)}
        self.declared = {*self.vars, *self.assigned}
        console.notice("", [flow.template, self.vars])

    @contextmanager
    def blamed(self, place: str) -> Iterator[None]:
        """Give an error the place in the template where it arose, and mask its passwords."""
        try:
            yield
        except (FlowError, BrokenPipeError):
            raise
        except Exception as error:
            cause = str(error) if hasattr(error, "exit_code") else _described(error)
            where = f"{self.flow.name}: {place}" if place else self.flow.name
            raise FlowError(self.console.masked(cause), place=self.console.masked(where)) from error

    def written(self, activity: str, index: int | None) -> Iterator[Written]:
        """An activity's entries. With no index it will not be run, so its executor need not exist."""
        body = self.flow.template[activity]
        with self.blamed(""):
            uses = list(mod_uses(body, activity, self.mods))
        with self.blamed(activity):
            named = mapping_of(body, activity).get("executor")
            executor = self.settings.executors[None] if index is None else self.settings.executor(named)
        for place, name, entries in uses:
            settings, mod = self.settings.mods.get(name, {}), self.mods[name]
            etl = {"activityId": activity, "stepName": name, "activityIndex": index}
            for key, fields in () if settings.get("disabled") is True else entries.items():
                scene = Scene(f"{place} > {key}", etl, self.vars, executor, settings, self.flow.words, self.flow.files)
                if not isinstance(fields, dict | None):
                    raise FlowError(
                        "an entry must be a mapping of keys to values", place=f"{self.flow.name}: {scene.place}"
                    )
                yield Written(scene, mod, key, _folded(fields or {}, mod))

    def entry(self, written: Written, key: str, index: int = 0, *fallbacks: str) -> Entry:
        scene, mod = written.scene, written.mod
        selectors = [key, written.key, scene.etl["activityId"], "*", *fallbacks]
        defaults = _folded(self.settings.defaults(scene.etl["stepName"], selectors), mod)
        fields = dict(written.fields)
        for name, value in defaults.items():
            if fields.get(name) is None and (mod.settable is None or name in mod.settable):
                fields[name] = value
        return Entry(scene, key, fields, index)

    def unfilled(self, written: Written) -> Entry:
        """The entry as it can be checked. A key with tags may turn out to be any selector of the settings."""
        return self.entry(written, written.key, 0, *(written.scene.settings if "{{" in written.key else ()))

    def copies(self, written: Written) -> Iterator[Entry]:
        """The entry once for each text of its key."""
        if "{{" not in written.key:
            return iter([self.entry(written, written.key)])
        with self.blamed(written.scene.place):
            found = written.scene.fill(written.key, strict=written.mod.key_is == "path")
            if found.size() > MAX_KEY_TEXT:
                raise UserError(f"the copies of its key come to more than {MAX_KEY_TEXT:,} characters")
        keys = [(joined(found.row(index), trim=True), index) for index in range(found.count)]
        written.scene.copies = len(keys)
        if written.mod.key_is == "name" and len(unique := dict(keys)) < len(keys):
            written.scene.warn(f"equal keys run once, so {len(keys)} copies become {len(unique)}")
            keys = list(unique.items())
        return (self.entry(written, key, index) for key, index in keys)


def _folded(fields: dict[str, Any], mod: Mod) -> dict[str, Any]:
    """The fields, with their keys in lower case if the mod ignores case."""
    return {name.lower(): value for name, value in fields.items()} if mod.any_case else fields


def _described(error: Exception) -> str:
    """An exception from a user's word or mod, with the line that raised it."""
    import traceback

    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} (in {frame.name}, {frame.filename}:{frame.lineno})"
