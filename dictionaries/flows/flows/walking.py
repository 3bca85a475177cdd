"""Walks a template's entries, for a run, a dry run or a check."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple

from utils.errors import UserError

from flows.checking import assigned_vars, texts_in
from flows.console import Console
from flows.entries import Entry, EntryContext, Mod
from flows.outline import mapping_of, mod_uses
from flows.settings import Settings
from flows.tags import joined, lone_tag, required_text, tag_value
from flows.values import text_of

MAX_KEY_TEXT = 200_000_000  # The most characters in all the copies of one key.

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


class WrittenEntry(NamedTuple):
    """An entry as the template has it."""

    context: EntryContext
    mod: Mod
    key: str
    fields: dict[str, Any]


class FlowWalk:
    """A flow with its settings and vars, from which its entries are made."""

    def __init__(self, flow: Flow, variables: Mapping[str, Any], settings: Settings, console: Console) -> None:
        self.flow, self.settings, self.console = flow, settings, console
        self.mods = {name: given if isinstance(given, Mod) else Mod(given) for name, given in flow.mods.items()}
        with self.errors_at(""):
            self.vars = {**mapping_of(flow.template.get("variables"), "`variables`"), **variables}
        self.assigned = {*assigned_vars(flow.template), *assigned_vars(settings.mods)}
        self.declared = {*self.vars, *self.assigned}
        console.secrets.notice("", [flow.template, self.vars])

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
        for place, name, entries in uses:
            settings, mod = self.settings.mods.get(name, {}), self.mods[name]
            etl = {"activityId": activity, "stepName": name, "activityIndex": index}
            for key, fields in () if settings.get("disabled") is True else entries.items():
                where = f"{place} > {key}"
                if not isinstance(fields, dict | None):
                    raise FlowError("an entry must be a mapping of keys to values", place=f"{self.flow.name}: {where}")
                context = EntryContext(where, etl, self.vars, executor, settings, self.flow.words, self.flow.files)
                yield WrittenEntry(context, mod, key, _folded(fields or {}, mod))

    def entry(self, written: WrittenEntry, key: str, index: int = 0, *fallbacks: str) -> Entry:
        context, mod = written.context, written.mod
        selectors = [key, written.key, context.etl["activityId"], "*", *fallbacks]
        defaults = _folded(self.settings.defaults(context.etl["stepName"], selectors), mod)
        fields = dict(written.fields)
        for name, value in defaults.items():
            if fields.get(name) is None and (mod.settable is None or name in mod.settable):
                fields[name] = value
        return Entry(context, key, fields, index)

    def unfilled(self, written: WrittenEntry) -> Entry:
        """The entry as it can be checked. A key with tags may turn out to be any selector of the settings."""
        return self.entry(written, written.key, 0, *(written.context.settings if "{{" in written.key else ()))

    def copies(self, written: WrittenEntry) -> Iterator[Entry]:
        """The entry once for each text of its key."""
        if "{{" not in written.key:
            return iter([self.entry(written, written.key)])
        with self.errors_at(written.context.place):
            found = written.context.fill(written.key, strict=written.mod.key_is == "path")
            if found.size() > MAX_KEY_TEXT:
                raise UserError(f"the copies of its key come to more than {MAX_KEY_TEXT:,} characters")
        keys = [(joined(found.row(index), trim=True), index) for index in range(found.count)]
        written.context.copies = len(keys)
        if written.mod.key_is == "name" and len(dict(keys)) < len(keys):
            with self.errors_at(written.context.place):
                keys = self.collapsed(written, keys)
        return (self.entry(written, key, index) for key, index in keys)

    def collapsed(self, written: WrittenEntry, keys: list[tuple[str, int]]) -> list[tuple[str, int]]:
        """One copy for each key. Those that are left out must be the same in all else."""
        unique, texts = dict(keys), list(texts_in(written.fields))
        for key, index in keys:
            copy, kept = self.entry(written, key, index), self.entry(written, key, unique[key])
            if any(copy.pieces(text, strict=False) != kept.pieces(text, strict=False) for text in texts):
                raise UserError(f"two different copies have the key {key!r}", "Put each of its lists in the key.")
        written.context.warn(f"equal keys run once, so {len(keys)} copies become {len(unique)}")
        return list(unique.items())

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


def _folded(fields: dict[str, Any], mod: Mod) -> dict[str, Any]:
    """The fields, with their keys in lower case if the mod ignores case."""
    return {name.lower(): value for name, value in fields.items()} if mod.any_case else fields


def _described(error: Exception) -> str:
    """An exception from a user's word or mod, with the line that raised it."""
    import traceback

    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} (in {frame.name}, {frame.filename}:{frame.lineno})"
