"""Starts a flow, from a command line or from Python."""

import argparse
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from utils.errors import UserError

from flows.console import Console
from flows.reading import read_yaml
from flows.running import FlowRun
from flows.settings import Settings
from flows.values import json_text, to_bytes
from flows.walking import Flow

SETTINGS_FILE = "settings.yml"  # The settings that a run takes, if the file is there and no other is named.


def prepare_run(
    flow: Flow,
    chosen: str | None,
    variables: Mapping[str, Any],
    settings: str | Path | dict[str, Any] | None,
    console: Console,
) -> FlowRun:
    """Read the settings and check the flow against them."""
    if isinstance(settings, dict):
        content, file = settings, "the settings"
    else:
        file = str(settings or SETTINGS_FILE)
        content = read_yaml(file) if settings or os.path.exists(file) else {}
    return FlowRun(flow, chosen, variables, Settings(content, file, console), console)


def flow_options(flow: Flow, argv: Sequence[str]) -> argparse.Namespace:
    """Read the command line of a flow."""

    def assignment(text: str) -> tuple[str, str]:
        name, sign, value = text.partition("=")
        if not (name and sign):
            raise argparse.ArgumentTypeError("it must be name=value")
        return name, value

    parser = argparse.ArgumentParser(description=f"Run the flow {flow.name}.", allow_abbrev=False)
    add = parser.add_argument
    add("--set", metavar="NAME", help="the set, or the one activity, to run")
    add("--var", metavar="NAME=VALUE", type=assignment, nargs="+", action="extend", help="set a var")
    add("--settings", metavar="FILE", help=f"executors and defaults for mods (default: {SETTINGS_FILE}, if there)")
    add("--dry-run", action="store_true", help="check the flow and show its entries, but run nothing")
    add("--silent", action="store_true", help="do not say how each activity ended")
    add("--json", action="store_true", help="print the result as JSON, in place of the commands' output")
    add("--log", metavar="FILE", type=Path, help="add the commands, their output and all messages to this file")
    return parser.parse_args(argv)


def flow_main(flow: Flow, argv: Sequence[str] | None = None) -> int:
    """Run a flow as a program, and give its exit status."""
    options = flow_options(flow, sys.argv[1:] if argv is None else argv)
    console = Console(echo=not options.json, keep=options.json, log=options.log)
    try:
        console.say(f"{flow.name}: started", show=False)
        run = prepare_run(flow, options.set, dict(options.var or ()), options.settings, console)
        if options.dry_run:
            _print_lines(list(run.plan()))
            return 0
        try:
            return int(run.run(report=not options.silent)["status"] == 1)
        finally:
            if options.json:
                _print_lines([json_text(console.secrets.hidden(run.result))])
    except UserError as error:
        console.say(f"error: {error}")
        return error.exit_code
    except KeyboardInterrupt:
        console.say("interrupted")
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains again as it ends
        return 141


def _print_lines(lines: list[str]) -> None:
    """Print lines as UTF-8, whatever the locale."""
    sys.stdout.buffer.write(to_bytes("".join(f"{line}\n" for line in lines)))
    sys.stdout.flush()
