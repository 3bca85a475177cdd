"""The `commands` mod."""

from contextlib import suppress
from typing import Any

from etl.commands import CommandError
from utils.errors import UserError
from utils.secrets import SECRET_NAME

from flows.entries import RETRY_FIELDS, Entry, Status, mod
from flows.values import parse_json, text_of

# The true-or-false keys of a command.
COMMAND_SWITCHES = "ignore_errors result_as_json exit_on_test_failed skip_on_test_failed exit_on_error".split()


def _check_command(entry: Entry) -> None:
    """Refuse a command entry that could not run."""
    entry.require("command", "test")
    test = entry.fields.get("test")
    lost_brackets = isinstance(test, list) and text_of(entry.shell_text("test")).startswith("-")  # it was [ -f x ]
    if lost_brackets or any(isinstance(entry.shell_text(name), dict | list) for name in ("command", "test")):
        raise UserError("`command` and `test` must be text", "Put quotes round text that holds `: ` or starts with [.")


@mod(
    check=_check_command,
    fields=["command", "test", "cwd", "env", "var", *COMMAND_SWITCHES, *RETRY_FIELDS],
    shell=["command", "test"],
    switches=COMMAND_SWITCHES,
    numbers=RETRY_FIELDS,
    mappings=["env"],
    key_is="name",
)
def commands_mod(entry: Entry) -> Status:
    """Run a shell command if its `test` passes, and keep its output in `var`."""
    results: dict[str, Any] = {"result": None, "pass": True, "exit": False, "skip": False, "_stdout": "", "_stderr": ""}
    entry.result.update(command=entry.key, results=results)
    status = Status.CONTINUE
    if entry.has("test") and not _test_passes(entry):
        exits, skips = entry.switch("exit_on_test_failed"), entry.switch("skip_on_test_failed")
        results.update({"pass": False, "exit": exits, "skip": skips})
        status = Status.EXIT if exits else Status.SKIP if skips else Status.CONTINUE
    elif entry.has("command"):
        with suppress(*[CommandError] if entry.switch("ignore_errors") else []):
            entry.retried(lambda: _run_entry_command(entry, results))
    if var := entry.path("var"):
        entry.vars.setdefault(var, None)  # the template allows for this command to give nothing
    return status


def _test_passes(entry: Entry) -> bool:
    """Run an entry's test, in which only the last status counts."""
    test = entry.shell("test", strict=False)
    test = test._replace(text=f"set +e; {test.text}")
    return not entry.executor.exec(test, capture=False, check=False, timeout=entry.number("timeout") or None).status


def _run_entry_command(entry: Entry, results: dict[str, Any]) -> None:
    """Run an entry's command, and fill in its results and its var."""
    script, var = entry.shell("command"), entry.path("var")
    env = None if entry.fields.get("env") is None else entry.texts("env", trim=False)
    show = not SECRET_NAME.search(var)
    cwd, timeout = entry.optional_path("cwd"), entry.number("timeout") or None
    done = entry.executor.exec(script, cwd=cwd, env=env, show=show, capture=bool(var), check=False, timeout=timeout)
    entry.keep_output(done)
    if done.status:
        raise entry.executor.failure("the command", done, show)
    if entry.switch("result_as_json") and (var or entry.console.keep):
        results["result"] = _parsed_output(entry, done.stdout)
    entry.store(results["result"])


def _parsed_output(entry: Entry, text: str) -> Any:
    """A command's output as JSON, or else as it is."""
    try:
        return parse_json(text.removeprefix("\ufeff").strip() or "{}")
    except (ValueError, RecursionError) as error:
        entry.context.warn(f"the output is not JSON, so it stays text: {error}")
        return text
