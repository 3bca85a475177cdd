"""The command line that `jod run flow.yml` and a flow's script share."""

import sys
from pathlib import Path
from typing import Annotated, TypedDict

from utils.errors import UserError

from flows.console import Console
from flows.running import FlowRun
from flows.settings import Settings
from flows.values import json_text, to_bytes
from flows.walking import Flow


class FlowOptions(TypedDict, total=False):
    """The options of a flow's command line.

    Attributes:
        set: the set, or the one activity, to run
        var: set a var
        settings: executors and defaults for mods (default: settings.yml, if it is there)
        dry_run: check the flow and show its entries, but run nothing
        silent: do not say how each activity ended
        json: print the result as JSON, in place of the commands' output
        log: add the commands, their output and all messages to this file
    """

    set: Annotated[str, "NAME"]
    var: dict[str, str]
    settings: Annotated[str, "FILE"]
    dry_run: bool
    silent: bool
    json: bool
    log: Annotated[Path, "FILE"]


def flow_main(flow: Flow, options: FlowOptions) -> int:
    """Run a flow as a program, and give its exit status."""
    as_json = options.get("json", False)
    console = Console(echo=not as_json, keep=as_json, log=options.get("log"))
    try:
        console.say(f"{flow.name}: started", show=False)
        run = FlowRun(flow, options.get("set"), options.get("var", {}), Settings(options.get("settings"), console))
        if options.get("dry_run"):
            _print_lines(list(run.plan()))
            return 0
        try:
            return int(run.run(report=not options.get("silent"))["status"] == 1)
        finally:
            if as_json:
                _print_lines([json_text(console.secrets.hidden(run.result))])
    except UserError as error:
        console.say(f"error: {error}")
        return error.exit_code
    except KeyboardInterrupt:
        console.say("interrupted")
        return 130


def _print_lines(lines: list[str]) -> None:
    """Print lines as UTF-8, whatever the locale."""
    sys.stdout.buffer.write(to_bytes("".join(f"{line}\n" for line in lines)))
    sys.stdout.flush()
