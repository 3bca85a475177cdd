"""The table of commands, and how Typer parses them and shows their help."""

from collections.abc import Sequence
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

import jodpy
from jodpy.cli import output
from jodpy.cli.shortcut import skip_conversion
from jodpy.errors import UsageError, did_you_mean
from jodpy.store.notices import progress_bar

# Heading in the help: the module in jodpy.cli that has each command. Only the one that is run is imported.
COMMANDS = {
    "Projects": {"projects": "init build"},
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
_MAY_BE_EMPTY = {("run", "arguments"), ("doc", "text"), ("grp", "names")}


def _tidy_help(command: Any, context: Any) -> None:
    """Typer would show `<bool>` beside a flag, `<list[str]>` beside an argument, and empty defaults."""
    for parameter in command.get_params(context):
        parameter.show_default = bool(parameter.default)
        if parameter.param_type_name == "argument" or parameter.is_flag:
            parameter.display_type_rich = lambda ctx: None


def _spread(arguments: list[str], options: set[str]) -> list[str]:
    """`--add a --add b` for `--add a b`. Typer gives an option one value, and would take `b` for an argument."""
    spread: list[str] = []
    option = ""
    for argument in arguments:
        if argument.startswith("-"):
            option = argument.partition("=")[0]
        elif option in options and spread[-1] != option:
            spread.append(option)
        spread.append(argument)
    for flag, value in pairwise([*spread, "-"]):
        if flag in options and value.startswith("-"):
            raise UsageError(f"{flag} needs a name")
    return spread


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        skip_conversion(self, ctx)
        if ctx.resilient_parsing:  # the shell is completing a line that is not finished
            return super().parse_args(ctx, args)
        options = [parameter for parameter in self.params if parameter.param_type_name == "option"]
        greedy = {flag for option in options if option.metavar == "NAME..." for flag in option.opts}
        rest = super().parse_args(ctx, _spread(args, greedy))
        if "" in args:
            self._refuse_empty(ctx)
        return rest

    def _refuse_empty(self, ctx: Any) -> None:
        """An empty argument is most often a shell variable that was not set, and must not stand for a default."""
        for parameter in self.params:
            value = ctx.params.get(parameter.name)
            is_given = (
                parameter.param_type_name == "argument" and ctx.get_parameter_source(parameter.name).name != "DEFAULT"
            )
            is_empty = not {"", Path()}.isdisjoint(value if isinstance(value, list | tuple) else [value])
            if is_given and is_empty and (self.name, parameter.name) not in _MAY_BE_EMPTY:
                raise UsageError(f"{str(parameter.metavar).strip('[].')} is empty", f"See `jod {self.name} --help`.")

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        # Our metavars have their own brackets and dots.
        return [
            "[OPTIONS]",
            *(
                parameter.metavar or parameter.name
                for parameter in self.params
                if parameter.param_type_name == "argument"
            ),
        ]

    def format_help(self, ctx: Any, formatter: Any) -> None:
        _tidy_help(self, ctx)
        super().format_help(ctx, formatter)


class _Commands(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        skip_conversion(self, ctx)
        return super().parse_args(ctx, args)

    def format_help(self, ctx: Any, formatter: Any) -> None:
        _tidy_help(self, ctx)
        super().format_help(ctx, formatter)

    def list_commands(self, ctx: Any) -> list[str]:
        return list(_HOMES)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in _HOMES:
            return None
        heading, module = _HOMES[cmd_name]
        function = getattr(import_module(f"jodpy.cli.{module}"), "delete" if cmd_name == "del" else cmd_name)
        single = typer.Typer(add_completion=False, rich_markup_mode="markdown")
        settings = {"allow_interspersed_args": cmd_name != "run"}  # all that follows its NAME is the word's own
        single.command(cmd_name, cls=_Command, rich_help_panel=heading, context_settings=settings)(function)
        command = typer.main.get_command(single)
        command.params += [
            parameter for parameter in self.params if parameter.name == "dictionaries"
        ]  # -d works in both places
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
    if names is not None:
        if not names.strip(", "):
            raise UsageError("-d names no dictionary", "`jod regd` lists them.")
        context.with_resource(jodpy.using(names))


def _top(
    dictionaries: Annotated[
        str | None,
        typer.Option(
            "-d",
            "--dictionaries",
            metavar="A,B",
            help="Open these dictionaries in place of the usual path.",
            expose_value=False,
            callback=_open_dictionaries,
        ),
    ] = None,
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    """Keep Python code as words in dictionaries, and build stand-alone scripts, statistics and documents from them.

    Example: `jod init`, then `jod mls clean_rows -o clean.py`
    """


def application() -> typer.Typer:
    app = typer.Typer(
        cls=_Commands,
        pretty_exceptions_enable=False,
        rich_markup_mode="markdown",
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_top)
    return app


def dispatch(arguments: Sequence[str]) -> int:
    """Run one command line. Wrong usage is raised as our own error, so that all errors look alike."""
    group = typer.main.get_command(application())
    progress_bar.set(output.progress)
    try:
        status = group.main(list(arguments) or ["--help"], prog_name="jod", standalone_mode=False)
    except typer.TyperException as error:
        raise usage_error(error) from None
    except typer.Abort:  # Ctrl-C or Ctrl-D at a question
        raise KeyboardInterrupt from None
    except SystemExit as stop:  # how Typer ends after completing a word for the shell, and on a closed pipe
        if isinstance(stop.__context__, BrokenPipeError):
            raise stop.__context__ from None
        return stop.code if isinstance(stop.code, int) else 1
    return int(status or 0) if arguments else UsageError.exit_code


def usage_error(error: Any, program: str = "jod") -> UsageError:
    """Typer's complaint about a command line, in our own words."""
    close = getattr(error, "possibilities", None)
    cause = error.message if close else error.format_message()
    hint = f"Did you mean {', '.join(close)}? " if close else ""
    command = error.ctx.command_path if getattr(error, "ctx", None) else program
    return UsageError(cause[0].lower() + cause[1:].removesuffix("."), f"{hint}See `{command} --help`.")
