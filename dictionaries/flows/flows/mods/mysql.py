"""The `mysqls` and `mysqlimports` mods, which drive the clients of MySQL or MariaDB."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from etl.sql import MYSQL_SQL
from utils.errors import UserError

from flows.entries import Entry, mod
from flows.sql_text import query_text, unescaped
from flows.tags import Filled, joined
from flows.values import text_of

MYSQL_LOGIN = "host port socket user password".split()  # The keys that say where and as whom to connect.
# The keys that choose option files, which must come first on a command line.
MYSQL_FIRST = "no_defaults defaults_file defaults_extra_file defaults_group_suffix login_path".split()

# The switches of both programs.
CLIENT_SWITCHES = """compress debug_check debug_info enable_cleartext_plugin force get_server_public_key no_defaults
pipe secure_auth silent"""
# The options of both programs.
CLIENT_OPTIONS = """bind_address debug default_auth default_character_set defaults_extra_file defaults_file
defaults_group_suffix login_path plugin_dir protocol server_public_key_path shared_memory_base_name ssl_ca ssl_capath
ssl_cert ssl_cipher ssl_crl ssl_crlpath ssl_fips_mode ssl_key ssl_mode tls_ciphersuites tls_version"""
# The switches of mysql.
QUERY_SWITCHES = f"""{CLIENT_SWITCHES} auto_rehash auto_vertical_output batch binary_as_hex binary_mode column_names
column_type_info comments connect_expired_password html i_am_a_dummy ignore_spaces line_numbers named_commands
no_auto_rehash no_beep one_database quick raw reconnect safe_updates show_warnings sigint_ignore skip_auto_rehash
skip_column_names skip_line_numbers skip_named_commands skip_pager skip_reconnect syslog table unbuffered vertical
wait xml""".split()
# The options of mysql.
QUERY_OPTIONS = f"""{CLIENT_OPTIONS} character_sets_dir connect_timeout delimiter local_infile max_allowed_packet
max_join_size net_buffer_length pager select_limit tee""".split()
# The switches of mysqlimport.
IMPORT_SWITCHES = f"{CLIENT_SWITCHES} delete ignore local lock_tables low_priority replace".split()
# The options of mysqlimport.
IMPORT_OPTIONS = f"""{CLIENT_OPTIONS} columns fields_enclosed_by fields_escaped_by fields_optionally_enclosed_by
fields_terminated_by ignore_lines lines_terminated_by use_threads""".split()

# A backslash that is not the whole field \N, which is NULL.
STRAY_BACKSLASH = r"\\([^N]|$|N[ -+./0-:<-{}~-])|[ -+./0-:<-{}~-]\\N"


def mysql_flags(entry: Entry, switches: Collection[str], options: Collection[str], tags: bool) -> dict[str, str | None]:
    """The flags that an entry asks for, with None for a switch. Without `tags`, only the login's are filled."""
    flags: dict[str, str | None] = {}
    for name, value in entry.fields.items():
        if name in switches and entry.switch(name):
            flags[name] = None
        elif value is not None and (name in options or name in MYSQL_LOGIN):
            if isinstance(value, bool | list):
                flags[name] = str(int(value)) if isinstance(value, bool) else ",".join(map(text_of, value))
            else:
                flags[name] = entry.path(name) if tags or name in MYSQL_LOGIN else text_of(value)
    return flags


@contextmanager
def mysql_command(entry: Entry, program: str, flags: dict[str, str | None]) -> Iterator[list[str]]:
    """Give a client's command line up to the database's name, with any password in a private option file."""
    database, password = entry.path("db_name"), flags.pop("password", None)
    if database.startswith("-") or (not database and entry.has("db_name")):
        raise UserError(f"{database!r} is not a database's name")

    def command() -> list[str]:
        names = [*(name for name in MYSQL_FIRST if name in flags), *(name for name in flags if name not in MYSQL_FIRST)]
        words = [f"--{name.replace('_', '-')}" + ("" if flags[name] is None else f"={flags[name]}") for name in names]
        return [program, *words, *filter(None, [database])]

    if password is None:
        yield command()
        return
    entry.console.secrets.notice("password", password)
    key, included = _option_files(entry, flags)
    escaped = re.sub(r'["\\]', r"\\\g<0>", password).replace("\n", "\\n")
    with entry.executor.private_folder() as folder:
        flags[key] = file = f"{folder}/client.cnf"
        lines = [*(f"!include {path}" for path in included), "[client]", f'password="{escaped}"', ""]
        entry.executor.write_file(file, "\n".join(lines))
        entry.executor.make_private(file)
        yield command()


def _option_files(entry: Entry, flags: dict[str, str | None]) -> tuple[str, list[str]]:
    """The flag for the private option file, and the files that it includes so that its password is read last."""
    alone, extra = flags.pop("defaults_file", None), flags.pop("defaults_extra_file", None)
    if flags.pop("no_defaults", "") is None:
        return "defaults_file", []
    if alone:
        return "defaults_file", [alone]
    usual = list(filter(None, map(entry.executor.readable, ["/etc/my.cnf", "/etc/mysql/my.cnf", "~/.my.cnf"])))
    if usual and usual[-1].endswith(".my.cnf"):  # it is read after any extra file
        return "defaults_file", [*usual[:-1], *filter(None, [extra]), usual[-1]]
    return "defaults_extra_file", [extra] if extra else []


@mod(
    required=["execute"],
    fields=["db_name", "execute", "var", "output", *MYSQL_LOGIN, *QUERY_SWITCHES, *QUERY_OPTIONS],
    switches=QUERY_SWITCHES,
)
def mysqls_mod(entry: Entry) -> None:
    """Run the SQL in `execute`, and put what it prints in `var` or the file `output`."""
    flags = mysql_flags(entry, QUERY_SWITCHES, QUERY_OPTIONS, tags=True)
    flags.setdefault("default_character_set", "utf8mb4")  # the client's own choice follows the locale, and loses text
    if entry.has("column_names") and "column_names" not in flags:
        flags["skip_column_names"] = None
    pieces, output = entry.pieces(entry.fields["execute"]), entry.path("output")
    backslashes = _server_has_escapes(entry, flags, pieces)
    sql = query_text(pieces, MYSQL_SQL._replace(backslashes=backslashes))
    if not backslashes and "\r" in sql:
        flags["binary_mode"] = None  # or the client would drop a CR before a LF
    # SQL that holds a password, or is too long for a command line, goes by standard input.
    has_secret = sql != entry.console.secrets.hidden(sql) or re.search(r"(?i)identified|password", sql)
    if len(sql) < 30_000 and not has_secret:
        flags["execute"], sql = sql, ""
    with mysql_command(entry, "mysql", flags) as command:
        done = entry.executor.exec(command, stdin=sql, show=not output, capture=bool(output) or entry.has("var"))
    entry.keep_output(done)
    is_escaped = not flags.keys() & {"raw", "table", "vertical", "html", "xml"}
    plain = unescaped(done.stdout) if is_escaped else done.stdout
    if output:
        if not entry.has("raw") and plain != done.stdout.replace("\\\\", "\\") and is_escaped:
            remedy = "Give `raw: false` to write them as \\t and \\n, or `raw: true` to write them as they are."
            raise UserError(f"a value holds a tab or a line break, which would break the rows of {output}", remedy)
        entry.executor.write_file(output, done.stdout if entry.has("raw") else plain)
    entry.store(plain.removesuffix("\n"))


def _server_has_escapes(entry: Entry, flags: dict[str, str | None], pieces: list[str | Filled]) -> bool:
    """Whether a backslash starts an escape in the server's strings. It is asked only if a value depends on that."""
    text = joined(pieces)
    if not re.search(r"[\\\r]", text) or not any(isinstance(piece, Filled) and not piece.tag.raw for piece in pieces):
        return True
    if re.search(r"(?i)\bsql_mode\s*:?=", text):
        remedy = "Set the mode in the server, or take the backslashes out."
        raise UserError("the SQL sets sql_mode, so its values' backslashes cannot be escaped safely", remedy)
    login = {name: value for name, value in flags.items() if name not in ("tee", "one_database")}
    with mysql_command(entry, "mysql", login | {"execute": "select @@sql_mode"}) as command:
        return "NO_BACKSLASH_ESCAPES" not in entry.executor.exec(command, show=False).stdout


@mod(
    required=["db_name"],
    fields=["db_name", *MYSQL_LOGIN, *IMPORT_SWITCHES, *IMPORT_OPTIONS],
    verbatim=IMPORT_OPTIONS,
    switches=IMPORT_SWITCHES,
    any_case=True,
    key_is="path",
)
def mysqlimports_mod(entry: Entry) -> None:
    """Load the file that the key names into the table of the same name."""
    flags = mysql_flags(entry, IMPORT_SWITCHES, IMPORT_OPTIONS, tags=False)
    if not entry.has("local"):
        flags["local"] = None
    if "local" in flags:
        _check_data_file(entry, flags)
    show = flags.pop("silent", "") is not None  # the counts are needed below
    with mysql_command(entry, "mysqlimport", flags) as command:
        done = entry.executor.exec([*command, f"./{entry.key}" if entry.key[:1] == "-" else entry.key], show=show)
    entry.keep_output(done)
    # The server skips duplicates and bends bad values to fit, and the client still ends with status 0.
    counts = re.search(r"Skipped: (\d+)\s+Warnings: (\d+)", done.stdout)
    if counts and counts.groups() != ("0", "0") and not flags.keys() & {"ignore", "force"}:
        cause = f"the server skipped {counts[1]} rows and gave {counts[2]} warnings, so the table differs from the file"
        raise UserError(cause, "The other rows are loaded. Correct the file, or accept this with `ignore: true`.")


def _check_data_file(entry: Entry, flags: dict[str, str | None]) -> None:
    """Refuse a file that cannot be read, since `delete` would empty the table first, or that could be read two ways."""
    if not entry.executor.readable(entry.key):
        raise UserError(f"cannot read {entry.key}")
    if "fields_escaped_by" not in flags and entry.executor.has_line(entry.key, STRAY_BACKSLASH):
        remedy = r"""Set `fields_escaped_by` to "" if they are characters, or to '\' if MySQL wrote the file."""
        raise UserError(f"{entry.key} has backslashes, which MySQL would take for escapes", remedy)
