"""The `rowjobs` and `ingests` mods, which run a row plug-in and load files into a table."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Any, Literal, get_args, get_origin

from etl.ingesting import IngestOptions, ingest
from etl.row_job import transform_rows
from etl.row_options import RowOptions
from utils.errors import UserError
from utils.options import as_settings

from flows.entries import Entry, mod
from flows.held import unpacked
from flows.tags import joined
from flows.values import text_of

# The options of `jod run rows` that are keys of an entry, with their types.
ROW_OPTIONS = {name: kind for name, kind in RowOptions.__annotations__.items() if not name.startswith("_")}
# The same for `jod run ingest`.
INGEST_OPTIONS = {name: kind for name, kind in IngestOptions.__annotations__.items() if not name.startswith("_")}


def _check_options(entry: Entry, types: Mapping[str, Any]) -> None:
    """Refuse a wrong option, of those that have no tag."""
    _options(entry, {name: kind for name, kind in types.items() if "{{" not in text_of(entry.fields.get(name))})


def _count(entry: Entry, name: str, default: int) -> int:
    """A field that is a whole number."""
    if not (text := entry.path(name) or str(default)).isdecimal():
        raise UserError(f"`{name}` must be a whole number, not {text!r}")
    return int(text)


def _texts(entry: Entry, name: str) -> list[str]:
    """A field that is a list, or one item. A mapping gives NAME=VALUE for each key."""
    value = entry.fields[name]
    items = [f"{key}={text_of(item)}" for key, item in value.items()] if isinstance(value, dict) else value
    return [joined(entry.pieces(item), trim=True) for item in (items if isinstance(items, list) else [items])]


def _options(entry: Entry, types: Mapping[str, Any]) -> dict[str, Any]:
    """The options that an entry gives, each read as its type says."""
    options: dict[str, Any] = {}
    for name, kind in types.items():
        if not entry.has(name):
            continue
        if bool in get_args(kind):
            options[name] = entry.switch(name)
        elif int in get_args(kind):
            options[name] = _count(entry, name, 0) if entry.path(name) else None
        elif list[str] in get_args(kind):
            options[name] = _texts(entry, name)
        else:
            options[name] = text = entry.optional_path(name) if name == "schema" else entry.path(name) or None
            if text and get_origin(choices := get_args(kind)[0]) is Literal and text not in get_args(choices):
                raise UserError(f"`{name}` must be one of {', '.join(get_args(choices))}")
    return options


@contextmanager
def _keys_as_remedies() -> Iterator[None]:
    """Make a failure name the entry's keys, where it named options of a command."""
    try:
        yield
    except UserError as error:
        raise UserError(error.cause, as_settings(error.remedy, ": "), error.place) from error


@mod(
    check=lambda entry: _check_options(entry, ROW_OPTIONS),
    required=["plugin", "source", "target"],
    fields=[*"plugin source target workers var".split(), *ROW_OPTIONS],
    verbatim=["plugin"],
    refuses="all",
)
def rowjobs_mod(entry: Entry) -> None:
    """Pass the rows of `source` through `plugin` into `target`, and put the counts in `var`."""
    plugin = str(entry.fields["plugin"])  # it may be a command line, so it takes no tags
    held = entry.context.flow.files.get(plugin)
    source, target, workers = entry.path("source"), entry.path("target"), _count(entry, "workers", 1)
    with _keys_as_remedies(), unpacked(held) if held else nullcontext(plugin) as name:
        counts = transform_rows(name, source, target, workers, **_options(entry, ROW_OPTIONS))._asdict()
    entry.result["result"] = counts
    entry.store(counts)


@mod(
    check=lambda entry: _check_options(entry, INGEST_OPTIONS),
    required=["source", "table"],
    fields=[*"source table db again var".split(), *INGEST_OPTIONS],
    switches=["again"],
    refuses="all",
)
def ingests_mod(entry: Entry) -> None:
    """Load each file of `source` that is new into `table`, and put the counts in `var`."""
    options = _options(entry, INGEST_OPTIONS)
    if db := entry.optional_path("db"):
        options["db"] = db
    with _keys_as_remedies():
        done = ingest(*_texts(entry, "source"), table=entry.path("table"), again=entry.switch("again"), **options)
    entry.console.say(str(done), entry.console.echo)
    entry.result["result"] = done._asdict()
    entry.store(done._asdict())
