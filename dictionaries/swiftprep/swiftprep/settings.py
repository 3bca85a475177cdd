"""The settings that point the job at a feed: its folders, tables, SQL and outside programs."""

import os
import re
import tomllib
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, Union, cast, get_args, get_origin

from etl.database import database_file
from etl.file_loading import FileOptions
from sqlsteps.parsing import is_step_job
from utils.dates import WEEKDAYS
from utils.errors import UserError
from utils.files import member_matches, read_text
from utils.zips import MAX_UNPACKED_MB

# Where the settings are, unless another file is named.
SETTINGS_FILE = Path("swiftprep.toml")
# A statement that commits or rolls back.
ENDS_TRANSACTION = re.compile(r"(?:^|;)\s*(?:commit|rollback)\s*(?:;|$|work|tran)", re.IGNORECASE | re.MULTILINE)
# The options of `ingest` that are settings too, with their types. `optional` and `ignore` are fields of Settings.
OPTION_TYPES = {
    name: kind for name, kind in FileOptions.__annotations__.items() if name not in ("optional", "ignore", "_shared")
}


@dataclass(frozen=True)
class Settings:
    """All that is particular to one feed. In a settings file, paths start at that file's folder."""

    # Each staging table, with the pattern of the members that fill it.
    staging: dict[str, str]
    # The tables that `update` fills. A full reload empties them, in this order.
    reporting: list[str] = field(default_factory=list)
    # SQL that makes the missing tables, that adds the staged rows to them, and that reindexes them.
    setup: list[str] = field(default_factory=list)
    update: list[str] = field(default_factory=list)
    reindex: list[str] = field(default_factory=list)
    reindex_day: str = ""
    database: str = "duckdb:///swiftprep.duckdb"
    source: str = ""  # a folder or a URL, from which the inbox is filled
    reused_names: bool = False  # whether the source gives new data under old names
    ssh_key: str = ""
    known_hosts: str = ""
    inbox: Path = Path("inbox")
    work: Path = Path("work")
    pattern: str = ""  # of the deliveries' names
    ignore: list[str] = field(default_factory=list)  # patterns of members that are not data
    optional: list[str] = field(default_factory=list)  # tables and columns that may be missing
    may_repeat: list[str] = field(default_factory=list)  # tables and deliveries with earlier rows
    # The options of `ingest`: for all members, and for only those of one table, delivery or name.
    options: FileOptions = field(default_factory=FileOptions)
    only: dict[str, Any] = field(default_factory=dict)
    max_unpacked_mb: float = MAX_UNPACKED_MB
    loader: list[str] = field(default_factory=list)  # a program that loads {file} into {table}
    steps: dict[str, list[str]] = field(default_factory=dict)  # programs to run by name
    timeout: float = 3600  # the most seconds for an outside program
    folder: Path = Path()  # where outside programs run

    def tables_for(self, name: str) -> list[str]:
        """List the staging tables whose patterns a file's name fits."""
        return [table for table, pattern in self.staging.items() if member_matches(name, pattern)]

    def allows_repeats(self, name: str) -> bool:
        """Tell whether `may_repeat` names a staging table or a delivery."""
        return name.lower() in map(str.lower, self.may_repeat)


# A command's parameter for its settings. From Python, it may be given a Settings.
SettingsOption = Annotated[Path | Settings, "FILE", "the file that describes the feed (default: swiftprep.toml)"]


def read_settings(settings: Settings | Path) -> Settings:
    """Read and check a TOML file of settings. Settings that were made in Python are taken as they are."""
    if isinstance(settings, Settings):
        return settings
    if not settings.exists():
        raise UserError("there is no such file", "Write one with `write_settings`, or give --settings.", str(settings))
    try:
        given = typed_settings(tomllib.loads(read_text(settings)), setting_types())
        check_consistent(given)
        only = {
            name: take_options(typed_settings(table, OPTION_TYPES)) for name, table in given.pop("only", {}).items()
        }
        options = take_options(given)
        return with_full_paths(Settings(**given, options=options, only=only), settings.absolute().parent)
    except (ValueError, RuntimeError) as error:  # the second for deep nesting, or a ~user who is unknown
        raise UserError(str(error), place=str(settings)) from None


def setting_types() -> dict[str, Any]:
    """Give all that a settings file may hold, with the types."""
    own = {setting.name: setting.type for setting in fields(Settings) if setting.name != "options"}
    return own | OPTION_TYPES | {"only": dict[str, dict[str, object]]}


def typed_settings(table: dict[str, Any], types: dict[str, Any]) -> dict[str, Any]:
    """Give a TOML table's settings in their standard forms. Raise ValueError for one of an unknown name or type."""
    given = {name: standard_form(name, value) for name, value in table.items()}
    for name, value in given.items():
        if name not in types:
            raise ValueError(f"there is no setting {name!r}; there are {', '.join(types)}")
        kind = types[name]
        if get_origin(kind) in (Union, UnionType):  # `T | None`, and TOML has no None
            kind = get_args(kind)[0]
        if not has_type(value, kind):
            wanted = " or ".join(map(repr, get_args(kind))) if get_origin(kind) is Literal else kind
            raise ValueError(f"{name} must be {kind.__name__ if isinstance(kind, type) else wanted}")
    return given


def take_options(given: dict[str, Any]) -> FileOptions:
    """Take the options of `ingest` out of some settings. Empty text, or line 0, leaves one for the reader to find."""
    options = {name: given.pop(name) for name in OPTION_TYPES if name in given}
    unset = [name for name, value in options.items() if value == "" or (name, value) == ("header_line", 0)]
    return cast(FileOptions, {name: value for name, value in options.items() if name not in unset})


def standard_form(name: str, value: Any) -> Any:
    """Give a setting in its one standard form. A file may use a shorter one.

    >>> standard_form("key", "id"), standard_form("type", {"zip": "text"}), standard_form("widths", [4, 2])
    (['id'], ['zip=text'], '4,2')
    """
    if name in ("type", "rename") and isinstance(value, dict):
        return [f"{column}={other}" for column, other in value.items()]
    if name in ("columns", "widths") and isinstance(value, list):
        return ",".join(map(str, value))
    is_list = name in ("setup", "update", "reindex", "null", "type", "rename", "key", "may_repeat")
    return [value] if is_list and isinstance(value, str) else value


def check_consistent(given: dict[str, Any]) -> None:
    """Raise ValueError if a setting is missing, misplaced or meaningless."""
    if not given.get("staging"):
        raise ValueError("[staging] must name at least one table")
    likely_tables = {"steps", "reporting", "records", "columns"}  # settings whose names a table may well have
    if misplaced := [name for name in given["staging"] if name in setting_types().keys() - likely_tables]:
        raise ValueError(f"{misplaced[0]} stands below [staging], which makes it a table; move it up")
    if given.get("update") and not given.get("reporting"):
        raise ValueError("reporting must list the tables that update fills, so that a full reload can empty them")
    if (day := given.get("reindex_day")) and day.title() not in WEEKDAYS:
        raise ValueError(f"reindex_day must be one of {', '.join(WEEKDAYS)}")


def has_type(value: object, kind: Any) -> bool:
    """Tell whether a value from TOML suits a setting's type.

    >>> has_type({"a": ["b"]}, dict[str, list[str]]), has_type("in", Path), has_type(True, float)
    (True, True, False)
    """
    if (container := get_origin(kind)) in (list, dict):
        items: Any = value.values() if isinstance(value, dict) else value
        return isinstance(value, container) and all(has_type(item, get_args(kind)[-1]) for item in items)
    if container is Literal:
        return value in get_args(kind)
    in_toml = {Path: (str,), float: (int, float)}
    return kind is object or type(value) in in_toml.get(kind, (kind,))


def from_environment(text: str) -> str:
    """Replace each ${NAME} by that environment variable, which keeps a password out of the file."""
    try:
        return re.sub(r"\$\{(\w+)\}", lambda found: os.environ[found[1]], text)
    except KeyError as error:
        raise ValueError(f"the environment variable {error} is not set") from None


def names_sql_file(text: str) -> bool:
    """Tell whether a setting's text is the name of a file, and not SQL itself."""
    return bool(re.fullmatch(r".*\.sql", text, re.IGNORECASE))


def read_sql(text: str, folder: Path) -> str:
    """Give a setting's SQL, from the file that it may name. A step job stays a path, to find other files beside it."""
    if not names_sql_file(text):
        return text
    sql = read_text(path := folder / Path(text).expanduser())
    return str(path) if is_step_job(sql) else sql


def with_full_paths(settings: Settings, folder: Path) -> Settings:
    """Start the settings' paths at a folder, read the `.sql` files that they name, and fill in their URLs."""

    def path(text: str | Path) -> Path:
        return folder / Path(text).expanduser()

    setup, update, reindex = (
        [read_sql(text, folder) for text in texts] for texts in (settings.setup, settings.update, settings.reindex)
    )
    if ENDS_TRANSACTION.search("\n".join(update)):
        raise ValueError("the update SQL must not commit or roll back, as it runs within the job's own transaction")
    database, source = from_environment(settings.database), from_environment(settings.source)
    if (file := database_file(database)) == "":
        raise ValueError("a database in memory would be lost when the run ends; name its file after ///")
    return replace(
        settings,
        database=database.removesuffix(file) + str(path(file)) if file else database,
        source=source if not source or "://" in source else str(path(source)),
        ssh_key=settings.ssh_key and str(path(settings.ssh_key)),
        known_hosts=settings.known_hosts and str(path(settings.known_hosts)),
        inbox=path(settings.inbox),
        work=path(settings.work),
        folder=path(settings.folder),
        setup=setup,
        update=update,
        reindex=reindex,
    )
