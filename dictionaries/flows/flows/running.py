"""Runs a template: its activities, their mods and their entries, one at a time."""

import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, nullcontext
from typing import Any

from etl.commands import exit_on_signals
from utils.errors import UserError
from utils.secrets import SECRET_NAME, redact_url

from flows.checking import check_entry, entry_tags, is_among, tags_in, undeclared_vars, warn_of_ignored_keys
from flows.entries import Entry, Mod, Status, WrittenEntry
from flows.outline import chosen_activities, listed_activities, nearest, no_such, unrun_activities
from flows.settings import Settings
from flows.tags import joined, required_text
from flows.values import json_text, text_of
from flows.walking import Flow, FlowError, FlowWalk, Stage

# Hears of each activity's end: its name, its error or None, its result, its index and the number of activities.
Listener = Callable[[str, FlowError | None, dict[str, Any], int, int], object]


class FlowRun(FlowWalk):
    """One run of a flow. Making it checks the template, and runs nothing."""

    def __init__(self, flow: Flow, chosen: str | None, variables: Mapping[str, Any], settings: Settings) -> None:
        super().__init__(flow, variables, settings)
        with self.errors_at(""):
            self.activities = chosen_activities(flow.template, chosen)
        with self.errors_at("etlAudit"):
            self.audit = required_text(text_of(flow.template.get("etlAudit")), self.vars)
        self.console.secrets.notice("", self.audit)
        self.result: dict[str, Any] = {"status": 0, "activities": []}
        chosen_ones = dict.fromkeys(self.activities)
        for name in chosen_ones | dict.fromkeys(listed_activities(flow.template)):
            self.check(name, is_chosen=name in chosen_ones)
        if chosen is None and (unrun := unrun_activities(flow.template, self.mods)):
            self.console.warn(f"only the first activity runs, and not {', '.join(unrun)}. List them all in `etl`.")
        if variables:
            self.check_given(variables)

    def check_given(self, variables: Mapping[str, Any]) -> None:
        """A var that is misspelt on the command line would leave the template's own value in force."""
        text = json_text([self.flow.template, self.settings.mods])
        for name in (name for name in variables if not re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text)):
            others = {*re.findall(r"vars\.([\w-]+)", text), *self.declared}.difference(variables)
            if close := nearest(name, others, 0.8):
                raise FlowError(f"unknown var {name!r}. Did you mean {close!r}?", place=self.flow.name)
            self.console.warn(f"the template does not name the var {name}")

    def check(self, activity: str, is_chosen: bool) -> None:
        """Vars count only in a chosen activity, as --var may be meant for another set."""
        for name in undeclared_vars(tags_in(self.loops(activity)), self.declared) if is_chosen else ():
            raise FlowError(no_such("var", name, self.declared), place=f"{self.flow.name}: {activity} > for_each")
        for written in self.written(activity, 0 if is_chosen else None):
            with self.errors_at(written.place):
                check_entry(entry := written.unfilled())
                for name in undeclared_vars(entry_tags(entry), self.declared) if is_chosen else ():
                    remedy = "Declare it in `variables`, a `var:` or --var."
                    raise UserError(no_such("var", name, self.declared), remedy)
            if is_chosen:
                warn_of_ignored_keys(entry)

    def copies(self, written: WrittenEntry) -> Iterator[Entry]:
        """An entry once for each text of its key, which its place then ends with."""
        with self.errors_at(written.place):
            keys, above = written.keys(), written.place.removesuffix(written.key)
        for key, index in keys:
            written.place = above + key
            yield written.copy(key, index)

    def run(self, listener: Listener | None = None, report: bool = False) -> dict[str, Any]:
        """Run the activities and give the result. With `report`, say how each ended."""
        auditor = self.flow.auditor
        audit = auditor(self.audit, self.flow.name) if auditor and self.audit else nullcontext(nullcontext)
        with exit_on_signals(), closing(self.settings), audit as stage:
            for index, name in enumerate(self.activities):
                started, status = time.monotonic(), self.run_activity(name, index, listener, stage)
                ending = {"continue": "done", "skip": "skipped", "stop": "stopped", "exit": "exited"}[status]
                count = f"{index + 1}/{len(self.activities)}"
                self.console.say(f"[{count}] {name}: {ending} in {time.monotonic() - started:.1f} s", report)
                if status in (Status.STOP, Status.EXIT):
                    self.result["status"] = 1 if status == Status.STOP else 2
                    break
        return self.result

    def run_activity(self, name: str, index: int, listener: Listener | None, stage: Stage) -> Status:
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
        """Run an activity, once or for each item. A skip ends only the round for one item."""
        for item in self.rounds(name):
            status = self.round(name, index, item, state)
            if not item or status in (Status.STOP, Status.EXIT):
                return status
        return Status.CONTINUE

    def round(self, name: str, index: int, item: str, state: dict[str, Any]) -> Status:
        for written in self.written(name, index, item):
            outcome = state.setdefault(written.etl["stepName"], {"status": Status.CONTINUE, "state": []})
            for entry in self.copies(written):
                outcome["status"] = Status.STOP
                outcome["state"].append(entry.result)
                with self.errors_at(written.place):
                    outcome["status"] = status = _status(written.mod.run(entry))
                if status != Status.CONTINUE:
                    return status
        return Status.CONTINUE

    def plan(self) -> Iterator[str]:
        """Lines that say what a run would do. A tag whose value only the run can give is left as it is."""
        for index, name in enumerate(self.activities):
            if loops := self.loops(name):
                yield self.console.secrets.hidden(f"{name}, for each of {json_text(loops)}")
            for written in self.written(name, index):
                written.unknown = lambda tag: is_among(tag.name_in("vars") or "", self.assigned)
                for entry in self.copies(written):
                    with self.errors_at(written.place):
                        lines = [written.place, *(_planned(entry, written.mod, field) for field in entry.fields)]
                    yield from self.console.secrets.hidden(lines)


def _planned(entry: Entry, mod: Mod, name: str) -> str:
    """A field as a dry run shows it."""

    def shown(key: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {inner: shown(inner, item) for inner, item in value.items()}
        if isinstance(value, list):
            return [shown(key, item) for item in value]
        if SECRET_NAME.search(key):
            return "***"
        if name in mod.verbatim or not mod.knows(name) or not isinstance(value, str):
            return value
        text = joined(entry.pieces(value, strict=False))
        return text if " " in text else redact_url(text)

    text = text_of(entry.console.secrets.hidden(shown(name, entry.fields[name])))
    return f"    {name}: " + text.rstrip("\n").replace("\n", "\n      ")


def _status(answer: Any) -> Status:
    """The status that a mod's answer stands for."""
    try:
        return Status.CONTINUE if answer is None else Status(answer)
    except ValueError:
        remedy = f"It may return nothing, or one of: {', '.join(Status)}."
        raise UserError(f"the mod answered {answer!r}", remedy) from None
