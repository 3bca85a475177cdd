"""Prints docs/commands.md, from the command line's own help."""

import inspect
import sys

import typer

from jodpy.cli.commands import COMMANDS, application

INTRODUCTION = """\
# Commands

This page is made from `jod --help` by `scripts/reference.py`.

Each command is also a function of the same name in `jodpy` (`del` is `delete`), which returns data and prints
nothing. Its parameters are the options, and `--json` prints what it returns. Results go to standard output, and
errors and notes to standard error. An option that takes `A,B` may also be repeated.

| exit status | meaning |
|---|---|
| 0 | Done. |
| 1 | A refusal or a failure. |
| 2 | Wrong usage. |
| 130, 141 | Stopped by Ctrl-C; by a closed pipe. |

| option of every command | meaning |
|---|---|
| `-d`, `--dictionaries A,B` | Open these dictionaries in place of the usual path. In Python: `with jodpy.using("a", "b"):` |
| `-h`, `--help` | Show the command's help. |

`jod --version` shows the version. `jod --install-completion` makes your shell complete commands and stored names.
"""  # noqa: E501


def section(name: str, command) -> str:
    parameters = [
        parameter for parameter in command.params if parameter.name != "dictionaries" and not parameter.hidden
    ]
    arguments = [
        parameter.metavar or parameter.name.upper()
        for parameter in parameters
        if parameter.param_type_name == "argument"
    ]
    rows = [f"| {cell(spelling(parameter))} | {cell(parameter.help)} |" for parameter in parameters if parameter.help]
    table = ["", "| | |", "|---|---|", *rows] if rows else []
    return "\n".join([f"### {' '.join(['jod', name, *arguments])}", "", inspect.cleandoc(command.help), *table, ""])


def spelling(parameter) -> str:
    if parameter.param_type_name == "argument":
        return f"`{parameter.metavar or parameter.name.upper()}`"
    value = "" if parameter.is_flag else f" {parameter.metavar or 'VALUE'}"
    return ", ".join(f"`{flag}{value}`" for flag in (*parameter.opts, *parameter.secondary_opts))


def cell(text: str) -> str:
    return text.replace("|", "\\|")


def main() -> None:
    group = typer.main.get_command(application())
    context = typer.Context(group)
    pieces = [INTRODUCTION]
    for heading, modules in COMMANDS.items():
        names = " ".join(modules.values()).split()
        pieces += [f"## {heading}\n", *(section(name, group.get_command(context, name)) for name in names)]
    sys.stdout.buffer.write("\n".join(pieces).encode())


if __name__ == "__main__":
    main()
