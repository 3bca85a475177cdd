"""The command line of the stand-alone script."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from swiftprep.daily import convert_zip, dailyswift, process_queue, process_zip, queue_zips, run_batch_step, unpack_zip
from swiftprep.listings import (
    list_loaded,
    list_never_loaded,
    list_zips,
    missing_columns,
    queue_sizes,
    scan_headers,
    show_log,
)
from swiftprep.settings import SETTINGS_FILE
from swiftprep.starter import write_settings

# Each command of the script, with the arguments that it takes besides --settings.
SWIFTPREP_COMMANDS: dict[Callable[..., Any], list[str]] = {
    dailyswift: ["--mode", "--forget"],
    write_settings: [],
    process_zip: ["name"],
    unpack_zip: ["name"],
    convert_zip: ["name"],
    queue_zips: ["names"],
    queue_sizes: [],
    process_queue: [],
    list_zips: [],
    list_loaded: [],
    list_never_loaded: [],
    show_log: ["--last"],
    scan_headers: [],
    missing_columns: [],
    run_batch_step: ["name"],
}
# How each argument is read.
SWIFTPREP_ARGUMENTS: dict[str, dict[str, Any]] = {
    "--settings": {"type": Path, "metavar": "FILE", "help": f"describes the feed (default: {SETTINGS_FILE})"},
    "--mode": {"choices": ["stage", "partial", "reindex", "full"], "help": "how far to go (default: partial)"},
    "--forget": {"action": "store_true", "help": "let a full reload drop zips that are no longer in the inbox"},
    "--last": {"type": int, "metavar": "N", "help": "how many entries; 0 for all (default: 40)"},
    "name": {},
    "names": {"nargs": "*"},
}


def swiftprep_parser() -> argparse.ArgumentParser:
    """Make a parser with one command for each interface word."""
    summary = "Turn a daily zip of CSV files into reporting tables. With no command, run dailyswift."
    parser = argparse.ArgumentParser(description=summary, argument_default=argparse.SUPPRESS)
    for option in ("--settings", *SWIFTPREP_COMMANDS[dailyswift]):
        parser.add_argument(option, **SWIFTPREP_ARGUMENTS[option])
    commands = parser.add_subparsers(metavar="COMMAND", title="commands")
    for word, arguments in SWIFTPREP_COMMANDS.items():
        summary = (word.__doc__ or "").partition("\n")[0]
        command = commands.add_parser(
            word.__name__, help=summary, description=summary, argument_default=argparse.SUPPRESS
        )
        command.set_defaults(word=word)
        for argument in ("--settings", *arguments):
            command.add_argument(argument, **SWIFTPREP_ARGUMENTS[argument])
    return parser


def swiftprep_main(argv: list[str]) -> None:
    """Run the command that the arguments name, and print its result."""
    parser = swiftprep_parser()
    options = vars(parser.parse_args(argv))
    word = options.pop("word", dailyswift)
    if word is not dailyswift and options.keys() & {"mode", "forget"}:
        parser.error("--mode and --forget are options of dailyswift")
    result = word(*options.pop("names", ()), **options)
    for line in [result] if isinstance(result, str) else result or ():
        print(line, flush=True)
