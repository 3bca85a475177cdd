"""Runs a template: its activities, their mods and their entries, one at a time."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from typing import Any, NamedTuple

from etl.commands import exit_on_signals
from utils.errors import UserError
from utils.secrets import redact_url

from flows.checking import assigned_vars, check_entry, ignored_fields, is_among
from flows.console import SECRET_NAME, Console
from flows.entries import Entry, Mod, Scene, Status
from flows.outline import chosen_activities, listed_activities, mapping_of, mod_uses
from flows.settings import Settings
from flows.tags import Tag, joined, required_text
from flows.values import text_of

# Hears of each activity's end: its name, its error or None, its result, its index and the number of activities.
Listener = Callable[[str, "FlowError | None", dict[str, Any], int, int], object]
# Wraps the run of the activity that it is given the name of.
Stage = Callable[[str], AbstractContextManager[Any]]


class Flow(NamedTuple):
    """A template, with the mods and the stored words that it names."""

    name: str
    template: dict[str, Any]
    mods: Mapping[str, Mod | Callable[[Entry], Any]]
    words: Mapping[str, Callable[..., Any]]
    auditor: Callable[[str, str], AbstractContextManager[Stage]] | None = None  # takes `etlAudit` and the flow's name


class FlowError(UserError):
    """A flow failed. `result` holds what it had done by then."""

    result: dict[str, Any] | None = None


class _Written(NamedTuple):
    """An entry as the template has it."""

    scene: Scene
    mod: Mod
    key: str
    fields: dict[str, Any]


class FlowRun:
    """One run of a flow. Making it checks the template, and runs nothing."""

    def __init__(
        self, flow: Flow, chosen: str | None, variables: Mapping[str, Any], settings: Settings, console: Console
    ) -> None:
        self.flow, self.settings, self.console = flow, settings, console
        self.mods = {name: each if isinstance(each, Mod) else Mod(each) for name, each in flow.mods.items()}
        with self.blamed(""):
            self.activities = chosen_activities(flow.template, chosen)
            self.vars = {**mapping_of(flow.template.get("variables"), "`variables`"), **variables}
        with self.blamed("etlAudit"):
            self.audit = required_text(text_of(flow.template.get("etlAudit")), self.vars)
        self.result: dict[str, Any] = {"status": 0, "activities": []}
        self.assigned = {*assigned_vars(flow.template), *assigned_vars(settings.mods)}
        console.notice("", [flow.template, self.vars, self.audit])
        for name in dict.fromkeys([*self.activities, *listed_activities(flow.template)]):
            self.check(name, is_chosen=name in self.activities)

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

    def written(self, activity: str, index: int | None) -> Iterator[_Written]:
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
                scene = Scene(f"{place} > {key}", etl, self.vars, executor, settings, self.flow.words)
                if not isinstance(fields, dict | None):
                    raise FlowError(
                        "an entry must be a mapping of keys to values", place=f"{self.flow.name}: {scene.place}"
                    )
                yield _Written(scene, mod, key, _folded(fields or {}, mod))

    def entry(self, written: _Written, key: str, index: int = 0, *fallbacks: str) -> Entry:
        scene, mod = written.scene, written.mod
        selectors = [key, written.key, scene.etl["activityId"], "*", *fallbacks]
        defaults = _folded(self.settings.defaults(scene.etl["stepName"], selectors), mod)
        fields = dict(written.fields)
        for name, value in defaults.items():
            if fields.get(name) is None and (mod.settable is None or name in mod.settable):
                fields[name] = value
        return Entry(scene, key, fields, index)

    def check(self, activity: str, is_chosen: bool) -> None:
        declared = {*self.vars, *self.assigned} if is_chosen else None  # --var may be meant for another set
        for written in self.written(activity, 0 if is_chosen else None):
            # A key with tags may turn out to be any of the selectors.
            entry = self.entry(written, written.key, 0, *(written.scene.settings if "{{" in written.key else ()))
            for message in ignored_fields(entry, written.mod) if is_chosen else ():
                written.scene.warn(f"ignored the {message}")
            with self.blamed(written.scene.place):
                check_entry(entry, written.mod, declared)

    def copies(self, written: _Written) -> list[Entry]:
        """The entry once for each text of its key."""
        if "{{" not in written.key:
            return [self.entry(written, written.key)]
        with self.blamed(written.scene.place):
            rows = written.scene.fill(written.key, strict=written.mod.key_is == "path")
        keys = [(joined(row, trim=True), index) for index, row in enumerate(rows)]
        written.scene.copies = len(keys)
        if written.mod.key_is == "name" and len(unique := dict(keys)) < len(keys):
            written.scene.warn(f"equal keys run once, so {len(keys)} copies become {len(unique)}")
            keys = list(unique.items())
        return [self.entry(written, key, index) for key, index in keys]

    def run(self, listener: Listener | None = None, report: bool = False) -> dict[str, Any]:
        """Run the activities and give the result. With `report`, say how each ended."""
        auditor = self.flow.auditor
        audit = auditor(self.audit, self.flow.name) if auditor and self.audit else nullcontext(nullcontext)
        with exit_on_signals(), closing(self.settings), audit as stage:
            for index, name in enumerate(self.activities):
                started, status = time.monotonic(), self.heard_activity(name, index, listener, stage)
                ending = {"continue": "done", "skip": "skipped", "stop": "stopped", "exit": "exited"}[status]
                count = f"{index + 1}/{len(self.activities)}"
                self.console.say(f"[{count}] {name}: {ending} in {time.monotonic() - started:.1f} s", report)
                if status in (Status.STOP, Status.EXIT):
                    self.result["status"] = 1 if status == Status.STOP else 2
                    break
        return self.result

    def heard_activity(self, name: str, index: int, listener: Listener | None, stage: Stage) -> Status:
        outcome: dict[str, Any] = {"id": name, "status": Status.STOP, "state": {}}
        self.result["activities"].append(outcome)
        failure = None
        try:
            with stage(name):
                outcome["status"] = self.activity(name, index, outcome["state"])
        except FlowError as error:
            failure, error.result, self.result["status"] = error, self.result, 1
        except BaseException:
            self.result["status"] = 1
            raise
        if listener:
            listener(name, failure, outcome, index, len(self.activities))
        if failure:
            raise failure
        return Status(outcome["status"])

    def activity(self, name: str, index: int, state: dict[str, Any]) -> Status:
        for written in self.written(name, index):
            scene = written.scene
            outcome = state.setdefault(scene.etl["stepName"], {"status": Status.CONTINUE, "state": []})
            place = scene.place.removesuffix(written.key)
            for entry in self.copies(written):
                scene.place, outcome["status"] = place + entry.key, Status.STOP
                outcome["state"].append(entry.result)
                with self.blamed(scene.place):
                    outcome["status"] = status = _status(written.mod.run(entry))
                if status != Status.CONTINUE:
                    return status
        return Status.CONTINUE

    def plan(self) -> Iterator[str]:
        """Lines that say what a run would do. A tag whose value only the run can give is left as it is."""

        def unknown(tag: Tag) -> bool:
            return is_among(tag.name_in("vars") or "", self.assigned)

        for index, name in enumerate(self.activities):
            for written in self.written(name, index):
                written.scene.unknown = unknown
                for entry in self.copies(written):
                    place = written.scene.place.removesuffix(written.key) + entry.key
                    with self.blamed(place):
                        lines = [place, *(_planned(entry, written.mod, field) for field in entry.fields)]
                    yield from self.console.masked(lines)


def _planned(entry: Entry, mod: Mod, name: str) -> str:
    """A field as a dry run shows it."""

    def shown(key: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {inner: shown(inner, item) for inner, item in value.items()}
        if isinstance(value, list):
            return [shown(key, item) for item in value]
        if SECRET_NAME.search(key):
            return "***"
        if name in mod.verbatim or (mod.fields is not None and name not in mod.fields) or not isinstance(value, str):
            return value
        text = joined(entry.pieces(value, strict=False))
        return text if " " in text else redact_url(text)

    text = text_of(entry.scene.console.masked(shown(name, entry.fields[name])))
    return f"    {name}: " + text.rstrip("\n").replace("\n", "\n      ")


def _folded(fields: dict[str, Any], mod: Mod) -> dict[str, Any]:
    """The fields, with their keys in lower case if the mod ignores case."""
    return {name.lower(): value for name, value in fields.items()} if mod.any_case else fields


def _status(answer: object) -> Status:
    """The status that a mod's answer stands for."""
    if answer is not None and answer not in list(Status):
        raise UserError(f"the mod answered {answer!r}", f"It may return nothing, or one of: {', '.join(Status)}.")
    return Status(str(answer or Status.CONTINUE))


def _described(error: Exception) -> str:
    """An exception from a user's word or mod, with the line that raised it."""
    import traceback

    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} (in {frame.name}, {frame.filename}:{frame.lineno})"
