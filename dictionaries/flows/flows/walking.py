"""Walks a template's entries, for a run, a dry run or a check."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple

from utils.errors import UserError

from flows.checking import assigned_vars
from flows.entries import Entry, Mod, WrittenEntry
from flows.outline import mapping_of, mod_uses
from flows.settings import Settings
from flows.tags import lone_tag, required_text, tag_value
from flows.values import text_of

# Wraps the run of the activity that it is given the name of.
Stage = Callable[[str], AbstractContextManager[Any]]


class Flow(NamedTuple):
    """A template, with the mods and the stored words that it names."""

    name: str
    template: dict[str, Any]
    mods: Mapping[str, Mod | Callable[[Entry], Any]] = {}
    words: Mapping[str, Callable[..., Any]] = {}
    files: Mapping[str, Mapping[str, str]] = {}  # the text of the SQL jobs and plug-ins that a script holds
    auditor: Callable[[str, str], AbstractContextManager[Stage]] | None = None  # takes `etlAudit` and the flow's name


class FlowError(UserError):
    """A flow failed. `result` holds what it had done by then."""

    result: dict[str, Any] | None = None


class FlowWalk:
    """A flow with its settings and vars, from which its entries are made."""

    def __init__(self, flow: Flow, variables: Mapping[str, Any], settings: Settings) -> None:
        self.flow, self.settings, self.console = flow, settings, settings.console
        self.mods = {name: given if isinstance(given, Mod) else Mod(given) for name, given in flow.mods.items()}
        with self.errors_at(""):
            self.vars = {**mapping_of(flow.template.get("variables"), "`variables`"), **variables}
        self.assigned = {*assigned_vars(flow.template), *assigned_vars(settings.mods)}
        self.declared = {*self.vars, *self.assigned}
        self.console.secrets.notice("", [flow.template, self.vars])

    @contextmanager
    def errors_at(self, place: str) -> Iterator[None]:
        """Give an error the place in the template where it arose, and mask its passwords."""
        try:
            yield
        except (FlowError, BrokenPipeError):
            raise
        except Exception as error:
            cause = str(error) if hasattr(error, "exit_code") else _described(error)
            where = f"{self.flow.name}: {place}" if place else self.flow.name
            raise FlowError(self.console.secrets.hidden(cause), place=self.console.secrets.hidden(where)) from error

    def written(self, activity: str, index: int | None, item: str = "") -> Iterator[WrittenEntry]:
        """An activity's entries. With no index it will not be run, so its executor need not exist."""
        body = self.flow.template[activity]
        with self.errors_at(""):
            uses = list(mod_uses(body, activity + item, self.mods))
        self.loops(activity)
        with self.errors_at(activity):
            named = mapping_of(body, activity).get("executor")
            executor = self.settings.executors[None] if index is None else self.settings.executor(named)
        for use in (use for use in uses if self.settings.mods.get(use.mod, {}).get("disabled") is not True):
            etl = {"activityId": activity, "stepName": use.mod, "activityIndex": index}
            for key in use.entries:
                with self.errors_at(f"{use.place} > {key}"):
                    written = WrittenEntry(self, use, key, etl, executor)
                yield written

    def loops(self, activity: str) -> dict[str, Any]:
        """An activity's `for_each`: for each var, a list or the tag that finds one."""
        with self.errors_at(activity):
            loops = mapping_of(mapping_of(self.flow.template[activity], activity).get("for_each"), "`for_each`")
            for name, items in loops.items():
                if not isinstance(items, list) and not lone_tag(text_of(items)):
                    raise UserError(f"`for_each` must give {name} a list, or one tag that finds a list")
            return loops

    def rounds(self, activity: str) -> Iterator[str]:
        """Set an activity's loop vars to each item in turn, and name that item. With no loop there is one round."""
        if not (loops := self.loops(activity)):
            yield ""
            return
        with self.errors_at(f"{activity} > for_each"):
            lists = {name: self.loop_items(items) for name, items in loops.items()}
            if len({len(items) for items in lists.values()}) > 1:
                raise UserError("its lists are not equally long")
        before = {name: self.vars[name] for name in lists if name in self.vars}
        for items in zip(*lists.values(), strict=True):
            self.vars.update(current := dict(zip(lists, items, strict=True)))
            self.console.secrets.notice("", current)
            yield f" [{', '.join(map(text_of, items))[:80]}]"
        for name in lists:
            self.vars.pop(name, None)
        self.vars.update(before)

    def loop_items(self, written: Any) -> list[Any]:
        """A loop's items. Text, such as a command's output, gives its lines."""
        if isinstance(written, list):
            return [required_text(item, self.vars) if isinstance(item, str) else item for item in written]
        tag = lone_tag(written)
        found = tag and tag_value(tag, {"vars": self.vars, "env": dict(os.environ)})
        if isinstance(found, str):
            return [line for line in re.split(r"\r?\n", found) if line]
        if not isinstance(found, list):
            raise UserError(f"{written} finds no list")
        return found


def _described(error: Exception) -> str:
    """An exception from a user's word or mod, with the line that raised it."""
    import traceback

    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} (in {frame.name}, {frame.filename}:{frame.lineno})"
