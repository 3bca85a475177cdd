"""Starts `jod`: finds the command, and turns errors into messages and exit statuses."""

import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

import jodpy
from jodpy.cli.shortcut import skip_conversion
from jodpy.errors import JodError, UsageError, did_you_mean

# Heading in the help: the module in jodpy.cli that has each command. Only the one that is run is imported.
COMMANDS = {
    "Store and read": {"putting": "put", "reading": "get doc", "groups": "grp"},
    "Find": {"listing": "ls hlpnl", "searching": "grep"},
    "Build and run": {"building": "mls compj getrx why status", "running": "run", "testing": "test", "literate": "lit"},
    "Study": {"studying": "stats uses", "checking": "check"},
    "Change": {"refactoring": "rename move merge", "editing": "edit", "deleting": "del"},
    "History and copies": {"history": "log diff undo", "syncing": "sync", "copies": "backup restore dump load"},
    "Dictionaries": {"dictionaries": "newd od regd did dpset"},
}
_HOMES = {
    name: (heading, module)
    for heading, modules in COMMANDS.items()
    for module, names in modules.items()
    for name in names.split()
}


def _hide_python_types(command: Any, context: Any) -> None:
    """Typer's help would show `<bool>` beside a flag, as if it took a value, and `<list[str]>` beside an argument."""
    for parameter in command.get_params(context):
        if parameter.param_type_name == "argument" or parameter.is_flag:
            parameter.display_type_rich = lambda ctx: None


class _Command(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        # Our metavars have their own brackets and dots.
        return ["[OPTIONS]", *(each.metavar or each.name for each in self.params if each.param_type_name == "argument")]

    def format_help(self, ctx: Any, formatter: Any) -> None:
        _hide_python_types(self, ctx)
        super().format_help(ctx, formatter)


class _Commands(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _hide_python_types(self, ctx)
        super().format_help(ctx, formatter)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        skip_conversion(self, ctx)
        return super().parse_args(ctx, args)

    def list_commands(self, ctx: Any) -> list[str]:
        return list(_HOMES)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in _HOMES:
            return None
        heading, module = _HOMES[cmd_name]
        function = getattr(import_module(f"jodpy.cli.{module}"), "delete" if cmd_name == "del" else cmd_name)
        single = typer.Typer(add_completion=False, rich_markup_mode="markdown")
        settings = getattr(function, "settings", None)
        single.command(cmd_name, cls=_Command, rich_help_panel=heading, context_settings=settings)(function)
        command = typer.main.get_command(single)
        command.params += [each for each in self.params if each.name == "dictionaries"]  # -d works in both places
        skip_conversion(command, ctx)
        return command

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] not in _HOMES and not args[0].startswith("-") and not ctx.resilient_parsing:
            from jodpy.cli.verbs import refuse_jod_verb

            refuse_jod_verb(args[0])
            raise UsageError(
                f"there is no command {args[0]!r}", f"{did_you_mean(args[0], _HOMES)}`jod --help` lists them."
            )
        return super().resolve_command(ctx, args)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"jodpy {jodpy.__version__}")
        raise typer.Exit


def _open_dictionaries(context: typer.Context, names: str | None) -> None:
    if names:
        context.with_resource(jodpy.using(names))


def _top(
    dictionaries: Annotated[
        str | None,
        typer.Option(
            "-d",
            "--dictionaries",
            metavar="NAMES",
            help="Open these dictionaries, such as a,b, in place of the usual path.",
            expose_value=False,
            callback=_open_dictionaries,
        ),
    ] = None,
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    """Keep Python code as words in dictionaries, and build stand-alone scripts, statistics and documents from them.

    Example: `jod put src`, then `jod mls clean_rows -o clean.py`
    """


def application() -> typer.Typer:
    app = typer.Typer(
        cls=_Commands,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode="markdown",
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_top)
    return app


def execute(arguments: Sequence[str]) -> int:
    """Run one command line, and return its exit status."""
    try:
        typer.main.get_command(application()).main(list(arguments), prog_name="jod")
    except SystemExit as stop:
        return stop.code if isinstance(stop.code, int) else 0
    except JodError as error:
        return _fail(str(error), error.exit_code)
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error.strerror or error), 1)
    return 0


def _fail(message: str, status: int) -> int:
    from jodpy.cli.output import error

    error(message)
    return status


def main() -> None:
    # A command makes many small objects and few cycles, so the collector's usual pace only costs time.
    gc.set_threshold(100_000)
    status = execute(sys.argv[1:])
    try:
        sys.stdout.flush()
    except OSError as problem:
        # Python flushes again as it exits, which would print a traceback.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 1 if isinstance(problem, BrokenPipeError) else _fail(f"cannot write the output: {problem.strerror}", 1)
    gc.freeze()  # so that Python does not go through them all again as it exits
    sys.exit(status)
