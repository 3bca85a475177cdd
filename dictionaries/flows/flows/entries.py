"""What a mod is, and the entry that it is handed."""

import os
import re
import time
from collections.abc import Callable, Collection
from enum import StrEnum
from typing import TYPE_CHECKING, Any, NamedTuple

from etl.commands import Finished
from utils.errors import UserError

from flows.executors import Executor
from flows.outline import ModUse, mapping_of
from flows.shell import ShellScript, shell_script
from flows.tags import Filled, Fillings, Tag, is_missing, joined, lone_tag, path_parts, split_tags, tag_value
from flows.values import text_of, texts_in

if TYPE_CHECKING:
    from flows.walking import FlowWalk


class Status(StrEnum):
    """A mod's answer. A mod that returns nothing has answered CONTINUE."""

    CONTINUE = "continue"
    SKIP = "skip"  # pass over the rest of the activity
    STOP = "stop"  # end the run as unfinished
    EXIT = "exit"  # end the run as a success


MAX_KEY_TEXT = 200_000_000  # The most characters in all the copies of one key.
# The keys with which an entry limits its time and tries again.
RETRY_FIELDS = ["timeout", "retries", "retry_delay"]
# The remedy for a tag that finds nothing where that would do harm.
SET_OR_DEFAULT = 'Set what the tag reads, or add `| default("")` to it.'


class MissingField(UserError):
    """An entry lacks a field, which settings could give it."""


class WrittenEntry:
    """An entry as the template has it, with what its copies share: where they stand, and what their tags can read."""

    def __init__(self, walk: "FlowWalk", use: ModUse, key: str, etl: dict[str, Any], executor: Executor) -> None:
        self.key, self.etl, self.executor, self.mod = key, etl, executor, walk.mods[use.mod]
        self.flow, self.vars, self.console = walk.flow, walk.vars, walk.console
        self.place, self.settings = f"{use.place} > {key}", walk.settings.mods.get(use.mod, {})
        if not isinstance(use.entries[key], dict | None):
            raise UserError("an entry must be a mapping of keys to values")
        self.fields = self._folded(use.entries[key] or {})
        self.count: int | None = None  # how many texts the key gives, if it has tags
        self.unknown: Callable[[Tag], bool] = lambda _: False  # in a dry run, whether a tag must stay as it is
        self.filled: dict[tuple[str, bool], Fillings] = {}

    def _folded(self, fields: dict[str, Any]) -> dict[str, Any]:
        return {name.lower(): value for name, value in fields.items()} if self.mod.any_case else fields

    def copy(self, key: str, index: int = 0, *fallbacks: str) -> "Entry":
        """One copy, over the defaults of the first selector that the settings have."""
        selectors = map(self.settings.get, [key, self.key, self.etl["activityId"], "*", *fallbacks])
        fields = dict(self.fields)
        for name, value in self._folded(next((found for found in selectors if isinstance(found, dict)), {})).items():
            if fields.get(name) is None and (self.mod.settable is None or name in self.mod.settable):
                fields[name] = value
        return Entry(self, key, fields, index)

    def unfilled(self) -> "Entry":
        """The entry as it can be checked. A key with tags may turn out to be any selector of the settings."""
        return self.copy(self.key, 0, *(self.settings if "{{" in self.key else ()))

    def keys(self) -> list[tuple[str, int]]:
        """The key and index of each copy."""
        if "{{" not in self.key:
            return [(self.key, 0)]
        found = self.fill(self.key, strict=True)
        if found.size() > MAX_KEY_TEXT:
            raise UserError(f"the copies of its key come to more than {MAX_KEY_TEXT:,} characters")
        keys, self.count = [(joined(found.row(index), trim=True), index) for index in range(found.count)], found.count
        return self._collapsed(keys) if self.mod.key_is == "name" and len(dict(keys)) < len(keys) else keys

    def _collapsed(self, keys: list[tuple[str, int]]) -> list[tuple[str, int]]:
        """One copy for each key. Those that are left out must be the same in all else."""
        unique, texts = dict(keys), list(texts_in(self.fields))
        for key, index in keys:
            copy, kept = self.copy(key, index), self.copy(key, unique[key])
            if any(copy.pieces(text, strict=False) != kept.pieces(text, strict=False) for text in texts):
                raise UserError(f"two different copies have the key {key!r}", "Put each of its lists in the key.")
        self.warn(f"equal keys run once, so {len(keys)} copies become {len(unique)}")
        return list(unique.items())

    def find(self, tag: Tag, strict: bool) -> Any:
        """A tag's value. If `strict`, what it names must be there, as empty text could match or delete anything."""
        if self.unknown(tag):
            return tag.source
        context = {"vars": self.vars, "env": {} if tag.name_in("vars") else dict(os.environ), "etl": self.etl}
        if strict and tag.default is None and is_missing(tag, context):
            name = tag.name_in("env")
            cause = f"the environment variable {name} is not set" if name else f"{tag.source} finds nothing"
            raise UserError(cause, SET_OR_DEFAULT)
        value = tag_value(tag, context)
        if tag.steps:
            self.console.secrets.notice(tag.steps[-1], value)
        return value

    def fill(self, text: str, strict: bool) -> Fillings:
        """Each way to fill a text. It is worked out once for all the copies."""
        if (text, strict) not in self.filled:
            pieces = split_tags(text)
            for tag, is_first in path_parts(pieces) if strict and "/" in text else ():
                value = self.find(tag, strict)
                if tag.default is None and (value is None or (is_first and not text_of(value).strip())):
                    effect = "start at the root" if is_first else "name the folder above"
                    raise UserError(f"{tag.source} finds nothing, so its path would {effect}", SET_OR_DEFAULT)
            self.filled[text, strict] = Fillings(pieces, lambda tag: self.find(tag, strict))
        return self.filled[text, strict]

    def warn(self, message: str) -> None:
        self.console.warn(f"{self.place}: {message}")


class Entry:
    """One entry of a template, or one copy of it if its key holds a list.

    Attributes:
        key: The entry's key, with its tags filled.
        fields: Its keys and values as written, over the defaults from the settings.
        activity: The name of its activity.
        vars: The run's vars, which a mod may change.
        executor: Runs commands and writes files, here or on the activity's host.
        settings: All that the settings hold under `mods.MOD`.
        result: What the mod leaves in the run's result.
    """

    def __init__(self, context: WrittenEntry, key: str, fields: dict[str, Any], index: int = 0) -> None:
        self.context, self.key, self.fields, self.index = context, key, fields, index
        self.activity: str = context.etl["activityId"]
        self.vars, self.executor, self.settings = context.vars, context.executor, context.settings
        self.console = context.console
        self.result: dict[str, Any] = {"key": key}

    def has(self, name: str) -> bool:
        return self.fields.get(name) not in (None, "", [])

    def pieces(self, value: object, strict: bool = True) -> list[str | Filled]:
        """This copy's filling of a value's tags."""
        text, copies = text_of(value), self.context.count
        if "{{" not in text:
            return [text]
        found = self.context.fill(text, strict)
        if found.count == 1 or found.count == copies:
            return found.row(self.index)
        gives = " ".join(piece.source for piece in split_tags(text) if isinstance(piece, Tag)) + f" gives {found.count}"
        if not found.count and not copies:
            return Fillings(split_tags(text), lambda tag: _first(self.context.find(tag, strict))).row(0)
        remedy = "To run the entry for each item, put the list's tag in its key too. For one item, add [0] to the tag."
        raise UserError(f"{gives} texts, but the key gives {copies or 1}", remedy)

    def text(self, name: str) -> str:
        """A field with its tags filled. A missing field is empty."""
        return joined(self.pieces(self.fields.get(name), strict=False))

    def path(self, name: str) -> str:
        """A field that is a path, URL or argument: values lose final newlines, and must be there."""
        return joined(self.pieces(self.fields[name]), trim=True) if name in self.fields else ""

    def mapping(self, name: str) -> dict[str, Any]:
        """A field that is a mapping, as written. A missing field is empty."""
        return mapping_of(self.fields.get(name), f"`{name}`")

    def texts(self, name: str, trim: bool = True) -> dict[str, str]:
        """A field that is a mapping of texts, whose tags must each find a value."""
        texts = {key: joined(self.pieces(value), trim) for key, value in self.mapping(name).items()}
        self.console.secrets.notice("", texts)
        return texts

    def optional_path(self, name: str) -> str | None:
        """A path or URL, or None if it is left out. A tag that gives nothing needs a default to count as that."""
        path = self.path(name)
        if self.has(name) and not path:
            tag = lone_tag(text_of(self.fields[name]))
            if not tag or tag.default is None:
                raise UserError(f"`{name}` is empty once its tags are filled", SET_OR_DEFAULT)
        return path or None

    def shell(self, name: str, strict: bool = True) -> ShellScript:
        """A field that is shell text, ready for `executor.exec`. The values of its tags stay data."""
        return shell_script(self.pieces(self.shell_text(name), strict))

    def shell_text(self, name: str) -> object:
        """A shell field as written. It may be a list of one text, as ETL-JS's manual writes its tests."""
        value = self.fields.get(name)
        if isinstance(value, list) and len(value) > 1:
            raise UserError(f"`{name}` is a list, of which only one item would run", "Join them with &&.")
        return _first(value)

    def switch(self, name: str) -> bool:
        """A field that is true or false. A missing field is false."""
        text = self.path(name).lower()
        if text not in ("true", "yes", "on", "1", "false", "no", "off", "0", ""):
            raise UserError(f"`{name}` must be true or false, not {text!r}")
        return text in ("true", "yes", "on", "1")

    def number(self, name: str) -> float | None:
        """A field that is a number, such as of seconds. A missing field is None."""
        if not re.fullmatch(r"([0-9]{1,9}(\.[0-9]+)?)?", text := self.path(name)):
            raise UserError(f"`{name}` must be a number, not {text!r}")
        return float(text) if text else None

    def retried(self, action: Callable[[], object]) -> None:
        """Do something, and after a failure again, up to `retries` times. Each wait is twice the one before."""
        delay = self.number("retry_delay")
        for attempt in range(int(self.number("retries") or 0)):
            try:
                action()
                return
            except UserError as error:
                wait = (1 if delay is None else delay) * 2 ** min(attempt, 6)
                self.console.say(f"{self.context.place}: {error.cause}; trying again in {wait:g} s")
                time.sleep(wait)
        action()

    def store(self, value: object) -> None:
        """Set the var that the entry's `var` names, if it names one."""
        if name := self.path("var"):
            self.vars[name] = value
            self.console.secrets.notice(name, value)
            self.context.filled = {key: found for key, found in self.context.filled.items() if name not in key[0]}

    def keep_output(self, done: Finished) -> None:
        """Put what a program printed in the result, under ETL-JS's keys."""
        results = self.result.setdefault("results", {})
        results.update(result=done.stderr if done.status else done.stdout, _stdout=done.stdout, _stderr=done.stderr)

    def require(self, *names: str) -> None:
        """Fail unless one of the fields is given."""
        if not any(map(self.has, names)):
            raise MissingField(f"it needs {' or '.join(f'`{name}`' for name in names)}")


def _first(value: Any) -> Any:
    """The first item of a list, or any other value as it is."""
    return next(iter(value), None) if isinstance(value, list) else value


class Mod(NamedTuple):
    """A mod's function, with what lets its entries be checked before anything runs."""

    run: Callable[[Entry], Any]
    check: Callable[[Entry], object] | None = None  # sees the fields as written, and raises UserError
    fields: Collection[str] | None = None  # all that it knows
    verbatim: Collection[str] = ()  # the fields in which `{{` starts no tag
    shell: Collection[str] = ()
    switches: Collection[str] = ()
    numbers: Collection[str] = ()
    mappings: Collection[str] = ()
    required: Collection[str] = ()
    settable: Collection[str] | None = None  # the fields that settings may give, if not all
    any_case: bool = False
    key_is: str = "label"  # or "path"; or "name", of which equal ones collapse
    refuses: str = "misspelt"  # or "all" or "none" of the keys that it does not know; the others draw a warning

    def knows(self, field: str) -> bool:
        return self.fields is None or field in self.fields


def mod(**traits: Any) -> Callable[[Callable[[Entry], Any]], Mod]:
    """Decorate a mod's function with the traits that `Mod` lists. A plain function is a mod too."""
    return lambda function: Mod(function, **traits)
