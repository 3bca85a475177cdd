"""The HPCC mods, which drive dfuplus and eclplus."""

import posixpath
from collections.abc import Mapping
from contextlib import suppress

from utils.errors import UserError

from flows.entries import Entry, mod
from flows.mods.files import download
from flows.sql_text import ECL, query_text
from flows.values import from_bytes, text_of

HPCC_LOGIN = ["server", "username", "password"]  # The keys that settings may give.
HPCC_TRAITS = {"settable": HPCC_LOGIN, "any_case": True}  # What the three mods have in common.
SPRAY_FORMATS = ["csv", "delimited", "json", "xml", "variable"]  # The formats that can be sprayed.

# For each key of an entry, the program's name for it and its default. A default of True or False marks a switch.
HpccWords = Mapping[str, tuple[str, str | bool]]

# The keys that sprays and desprays share.
DFU_WORDS: HpccWords = {
    "maxconnections": ("connect", "25"),
    "allowoverwrite": ("overwrite", False),
    "replicate": ("replicate", True),
    "compress": ("compress", False),
}
# The keys of a spray.
SPRAY_WORDS: HpccWords = {
    "format": ("format", ""),
    "sourceip": ("srcip", ""),
    "sourcepath": ("srcfile", ""),
    "destinationgroup": ("dstcluster", ""),
    "destinationlogicalname": ("dstname", ""),
    "maxrecordsize": ("maxrecordsize", "8192"),
    "srccsvseparator": ("srccsvseparator", r"\,"),
    "srccsvterminator": ("srccsvterminator", r"\n,\r\n"),
    "srccsvquote": ("quote", '"'),
    "sourcecsvescape": ("escape", ""),
    "quotedterminator": ("quotedTerminator", True),
    "failifnosourcefile": ("failifnosourcefile", True),
    "recordstructurepresent": ("recordstructurepresent", False),
    "encoding": ("encoding", ""),
    "expiredays": ("expiredays", ""),
    **DFU_WORDS,
}
# The keys of a despray.
DESPRAY_WORDS: HpccWords = {
    "logicalname": ("srcname", ""),
    "destinationip": ("dstip", ""),
    "destinationpath": ("dstfile", ""),
    "destinationxml": ("dstxml", ""),
    "splitprefix": ("splitprefix", ""),
    **DFU_WORDS,
}
# The keys of an ECL query.
ECL_WORDS: HpccWords = {key: (key, "") for key in "cluster format output queue graph timeout jobname pagesize".split()}


def hpcc_words(entry: Entry, table: HpccWords) -> dict[str, str]:
    """The names and values for a command line, without the password."""
    words = {name: entry.path(name) for name in ("server", "username")}
    for key, (name, default) in table.items():
        if isinstance(default, bool):
            words[name] = str(int(entry.switch(key) if entry.has(key) else default))
        else:
            words[name] = entry.path(key) or default
    return words


def _password_line(entry: Entry) -> str:
    """The password as a line of an option file, or nothing."""
    password = entry.path("password")
    entry.console.secrets.notice("password", password)
    if "\n" in password:
        raise UserError("the password cannot hold a line break")
    return f"password={password}\n" if password else ""


def _run_hpcc(entry: Entry, program: str, words: dict[str, str], *more: str, cwd: str | None = None) -> None:
    """Run a program with the words that have values."""
    command = [program, *(f"{name}={value}" for name, value in words.items() if value), *more]
    entry.keep_output(entry.executor.exec(command, cwd=cwd, capture=False))


def _run_dfuplus(entry: Entry, action: str, table: HpccWords, logical_name: str) -> None:
    """Run dfuplus, with any password in a private file."""
    words = {"action": action, **hpcc_words(entry, table), "nowait": str(int(entry.path("timeout") == "0"))}
    words[logical_name] = words[logical_name] or entry.key
    if not (line := _password_line(entry)):
        return _run_hpcc(entry, "dfuplus", words)
    with entry.executor.private_folder() as folder:
        entry.executor.write_file(f"{folder}/login", line)
        _run_hpcc(entry, "dfuplus", words, f"@{folder}/login")


def _check_spray(entry: Entry) -> None:
    """Refuse a format that cannot be sprayed."""
    if (form := text_of(entry.fields.get("format"))) not in SPRAY_FORMATS:
        raise UserError(f"`format` must be one of {', '.join(SPRAY_FORMATS)}" + (f", not {form}" if form else ""))


def _check_despray(entry: Entry) -> None:
    """Refuse a despray with no destination."""
    if not (entry.has("destinationxml") or (entry.has("destinationip") and entry.has("destinationpath"))):
        raise UserError("it needs `destinationip` with `destinationpath`, or `destinationxml`")


@mod(check=_check_spray, fields=[*SPRAY_WORDS, *HPCC_LOGIN, "timeout"], key_is="path", **HPCC_TRAITS)
def hpcc_sprays_mod(entry: Entry) -> None:
    """Spray a file onto a cluster, under the logical name that the key gives."""
    _run_dfuplus(entry, "spray", SPRAY_WORDS, "dstname")


@mod(check=_check_despray, fields=[*DESPRAY_WORDS, *HPCC_LOGIN, "timeout"], key_is="path", **HPCC_TRAITS)
def hpcc_desprays_mod(entry: Entry) -> None:
    """Copy the logical file that the key names off a cluster."""
    _run_dfuplus(entry, "despray", DESPRAY_WORDS, "srcname")


@mod(
    check=lambda entry: entry.require("content", "file"),
    required=["cluster"],
    fields=[*ECL_WORDS, *HPCC_LOGIN, "content", "file"],
    **HPCC_TRAITS,
)
def hpcc_ecls_mod(entry: Entry) -> None:
    """Run the ECL in `content` or `file` on a cluster."""
    executor, words = entry.executor, {"action": "query", **hpcc_words(entry, ECL_WORDS)}
    with executor.private_folder() as folder:
        script, file = f"{folder}/query.ecl", entry.path("file")
        if entry.has("content"):
            executor.write_file(script, query_text(entry.pieces(entry.fields["content"]), ECL))
        elif file.startswith("file://"):
            executor.write_file(script, executor.read_file(file.removeprefix("file://")))
        else:
            download(executor, file, script)
        if not (line := _password_line(entry)):
            return _run_hpcc(entry, "eclplus", words, f"@{script}")
        # eclplus reads options only from eclplus.ini in its current folder, so it runs in the private one.
        with suppress(UserError):
            line = f"{from_bytes(executor.read_file('eclplus.ini'))}\n{line}"
        executor.write_file(f"{folder}/eclplus.ini", line)
        if words["output"]:
            words["output"] = posixpath.join(executor.readable(".") or "", words["output"])
        _run_hpcc(entry, "eclplus", words, f"@{script}", cwd=folder)
