"""Writes a plain argparse command line for a function, or for a dict of functions as sub-commands."""

import ast
import json
import re
from collections.abc import Sequence
from typing import NamedTuple

from jodpy.errors import UsageError
from jodpy.link import signature
from jodpy.link.signature import CONVERTERS, Meanings, Parameter, ValueType
from jodpy.program.graph import Root, Statement, Symbol
from jodpy.program.program import Program
from jodpy.program.resolve import Resolver
from jodpy.program.syntax import Def
from jodpy.source.guards import last_name

# What the generated code calls the function or dict. The linker spells it, and mends any collision.
ENTRY = "_entry_point"

_READS_ARGUMENTS = (
    *("sys.argv.", "argparse.ArgumentParser.", "optparse.OptionParser.", "click.command.", "click.group."),
    *("typer.Typer.", "typer.run.", "docopt.docopt.", "fire.Fire."),
)

# The linker drops those of these that a command line does not use.
_HELPERS = '''\
import argparse, asyncio, datetime, decimal, os, pathlib, sys, types


def _member_of(choices):
    """How argparse reads an enum's member: by its value if that is text, or by its name."""
    shown = {choice.value if isinstance(choice.value, str) else choice.name: choice for choice in choices}

    def member(text):
        if text not in shown and text not in choices.__members__:
            raise argparse.ArgumentTypeError(f"invalid choice: {text!r} (choose from {', '.join(shown)})")
        return shown[text] if text in shown else choices[text]

    return {"type": member, "metavar": "{" + ",".join(shown) + "}"}


def _pair_of(convert):
    """How argparse reads an entry of a dict."""

    def pair(text):
        name, equals, value = text.partition("=")
        if not (name and equals):
            raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
        return name, convert(value)

    return pair


def _reader_of(convert, expected):
    """How argparse reads a value, and says what it expects."""

    def read(text):
        try:
            return convert(text)
        except (ValueError, ArithmeticError):
            raise argparse.ArgumentTypeError(f"{text!r} is not {expected}") from None

    return read
'''
_TEMPLATE = """

def _command_line():
{setup}    try:
{call}    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:  # the reader has all that it wants, as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        sys.exit(141)
    except Exception as error:
        if not hasattr(error, "exit_code"):  # the mark of an error that is meant for the user
            raise
        print("error:", error, file=sys.stderr)
        sys.exit(error.exit_code)


if __name__ == "__main__":
    _command_line()
"""
_SHOW = """\
if isinstance(result, types.GeneratorType):
    for item in result:
        print(item)
elif result is not None:
    print(result)
"""
_EXPECTED = {
    "Decimal": "a number such as 12.50",
    "date": "a date such as 2024-12-31",
    "datetime": "a time such as 2024-12-31T09:30",
}
_ADD_COMMAND = """
def add_command(name, description):
    return commands.add_parser(
        name,
        help=description.partition("\\n")[0].replace("%", "%%"),
        description=description.replace("%(", "%%("),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
        conflict_handler="resolve",
    )

"""


class _Command(NamedTuple):
    name: str | None  # None for the one that runs when no sub-command is named
    statement: Statement
    function: Def
    parameters: list[Parameter]

    @property
    def arguments(self) -> list[tuple[Parameter, ValueType]]:
        """The parameters that a command line can give."""
        return [(parameter, parameter.kind) for parameter in self.parameters if parameter.kind]

    def takes(self, name: str) -> bool:
        return any(parameter.name == name for parameter, _ in self.arguments)


def command_line(resolver: Resolver, root: Root) -> tuple[str, dict[str, Root]]:
    """A main block that runs `root`, and the stored words that its free names stand for."""
    origin = resolver.origin(resolver.symbol(*root))
    binder = origin.binders[-1] if isinstance(origin, Symbol) and origin.binders else None
    if isinstance(binder, Statement) and isinstance(table := binder.assigned_value(), ast.Dict) and table.keys:
        commands = _sub_commands(resolver, binder)
        setup, call = _parser_of_commands(commands, binder), _dispatch(commands)
    elif isinstance(origin, Symbol) and (found := signature.definition_of(origin)):
        commands = [_command(resolver, None, *found)]
        setup, call = _lone_command(resolver, commands[0], root.name)
    else:
        _require_callable(resolver, root, binder if isinstance(binder, Statement) else None)
        return console_script(root, [])
    kinds = [kind for command in commands for _, kind in command.arguments] if setup else []
    enums = {_enum_name(kind.enum): Root(kind.enum.unit, kind.enum.name) for kind in kinds if kind.enum}
    return _HELPERS + _TEMPLATE.format(setup=_block(setup, 1), call=_block(call, 2)), {ENTRY: root, **enums}


def console_script(root: Root, attributes: Sequence[str]) -> tuple[str, dict[str, Root]]:
    """Like `command_line`, for `module:root.attribute`. It is called as an installer's script would call it."""
    call = f"sys.exit({'.'.join([ENTRY, *attributes])}())"
    return _HELPERS + _TEMPLATE.format(setup="", call=_block([call], 2)), {ENTRY: root}


def _require_callable(resolver: Resolver, root: Root, definition: Statement | None) -> None:
    """Refuse data. A noun that hides a shipped group, such as `rows`, is taken for data too."""
    group = resolver.loader.path.search(root.name, ["group"])
    if (group and group.dictionary.shipped) or (definition and not signature.may_be_run(definition.code)):
        remedy = f"For the group of that name, give `group:{root.name}`." if group else "Name a function or a module."
        raise UsageError(f"{resolver.symbol(*root).full_name} is not a function, so it cannot be run", remedy)


def _enum_name(enum: Symbol) -> str:
    return "_enum_" + re.sub(r"\W", "_", enum.full_name)


def _command(resolver: Resolver, name: str | None, statement: Statement, function: Def) -> _Command:
    return _Command(name, statement, function, signature.parameters(function, Meanings(resolver, statement)))


def _lone_command(resolver: Resolver, command: _Command, name: str) -> tuple[list[str], list[str]]:
    """The lines that parse one function's arguments, and those that call it."""
    _, _, function, parameters = command
    if _reads_own_arguments(resolver, command):
        wants_them = parameters and parameters[0].default is None and not function.decorator_list
        return [], _report(function, name, f"{ENTRY}({'sys.argv[1:]' if wants_them else ''})", is_program=True)
    setup = [
        *_new_parser(signature.description(function), command),
        *_add_arguments("parser", command),
        "options = vars(parser.parse_args())",
    ]
    return setup, _call(command, name, ENTRY)


def _sub_commands(resolver: Resolver, statement: Statement) -> list[_Command]:
    """The entries of a dict of functions, less those that `--define` leaves out."""
    table, meanings = getattr(statement.syntax.root, "value", None), Meanings(resolver, statement)
    assert isinstance(table, ast.Dict)
    commands = []
    for key, value in zip(table.keys, table.values, strict=True):
        if any(start <= statement.syntax.locator.start(value) < end for start, end in statement.omitted):
            continue
        found = meanings.stored_function(value)
        if not (found and isinstance(key, ast.Constant) and isinstance(key.value, str | None)):
            raise statement.refusal(
                f"this dict cannot be run, because its entry {ast.unparse(value)} is not a command",
                'Each entry must be a name and a stored function, as in {"load": load, "show": show}.',
            )
        commands.append(_command(resolver, key.value, *found))
    return commands


def _parser_of_commands(commands: list[_Command], table: Statement) -> list[str]:
    """The default command's options may also stand before another command that has them too."""
    default = next((command for command in commands if command.name is None), None)
    comment = re.sub(r"(?m)^# ?(jod:.*)?", "", table.unit.text[table.part.start : table.part.code]).strip()
    lines = _new_parser(comment, default)
    if default and not all(_is_option(*argument) for argument in default.arguments):
        raise default.statement.refusal(
            f"{default.function.name} cannot be the default command, because it takes positional arguments",
            "Give its parameters defaults, or make them keyword-only.",
        )
    if default:
        lines += _add_arguments("parser", default)
    settings = f'dest="sub-command", title="commands", metavar="COMMAND", required={not default}'
    lines.append(f"commands = parser.add_subparsers({settings})")
    lines += _ADD_COMMAND.splitlines()
    for command in commands:
        if command.name is not None:
            description = _text(signature.description(command.function))
            lines += [
                f"command = add_command({_text(command.name)}, {description})",
                *_add_arguments("command", command),
            ]
    lines += ["options = vars(parser.parse_args())", 'name = options.pop("sub-command", None)']
    if default:
        for parameter, _ in default.arguments:
            takers = [command.name for command in commands if command.takes(parameter.name)]
            if len(takers) < len(commands):
                lines += [
                    f"if {_text(parameter.name)} in options and name not in {takers!r}:",
                    f'    parser.error(f"{{name}} has no option {_option(parameter)}")',
                ]
    return lines


def _dispatch(commands: list[_Command]) -> list[str]:
    """Call the command that `name` names. Those that are called in the same way share a branch."""
    branches: dict[tuple[str, ...], list[str | None]] = {}
    for command in commands:
        branches.setdefault(tuple(_call(command, command.function.name, f"{ENTRY}[name]")), []).append(command.name)
    if len(branches) == 1:
        return list(*branches)
    lines = list[str]()
    for body, names in branches.items():
        lines += [f"{'elif' if lines else 'if'} name in {names!r}:", *(f"    {line}" for line in body)]
    return lines


def _reads_own_arguments(resolver: Resolver, command: _Command) -> bool:
    _, statement, function, parameters = command
    decorators = {resolver.outside_name(use) for use in resolver.uses(statement) if not use.ref.scope}
    if decorators & {"click.command", "click.group"}:
        return True
    if parameters:
        names = ("argv", "args") if function.name == "main" and len(parameters) == 1 else ("argv",)
        return parameters[0].style != "rest" and parameters[0].name in names
    mentioned = {last_name(node) for node in ast.walk(function)}
    if function.name == "main" or mentioned & {"argv", "parse_args", "parse_known_args"}:
        return True
    program = Program(resolver)
    uses = [*resolver.uses(statement), *program.uses_within(program.named_in(statement))]
    return any(f"{resolver.outside_name(use)}.".startswith(_READS_ARGUMENTS) for use in uses)


def _require_possible(command: _Command) -> None:
    for parameter in command.parameters:
        is_needed = parameter.style == "position" or (parameter.default is None and parameter.style != "rest")
        if is_needed and parameter.kind is None:
            raise command.statement.refusal(
                f"a command line cannot give a value for {command.function.name}'s parameter {parameter.name}",
                "It can give text, numbers, dates, paths, enums, flags, lists and dicts. Give the parameter a default.",
            )


def _new_parser(description: str, command: _Command | None) -> list[str]:
    settings = [f"description={_text(description.replace('%(', '%%('))}"] if description else []
    if "\n" in description:
        settings.append("formatter_class=argparse.RawDescriptionHelpFormatter")
    # An option that is not given is not passed, so the function's own default applies.
    settings += ["argument_default=argparse.SUPPRESS", "allow_abbrev=False"]
    flags = [flag for argument in command.arguments for flag in _flags(*argument)] if command else []
    if len({*flags, "-h", "--help"}) < len(flags) + 2:
        settings.append('conflict_handler="resolve"')
    return ["parser = argparse.ArgumentParser(", *(f"    {setting}," for setting in settings), ")"]


def _add_arguments(parser: str, command: _Command) -> list[str]:
    _require_possible(command)
    return [f"{parser}.add_argument({', '.join(_argument(*argument))})" for argument in command.arguments]


def _is_option(parameter: Parameter, kind: ValueType) -> bool:
    return parameter.default is not None or parameter.style == "keyword" or kind.name == "bool"


def _option(parameter: Parameter) -> str:
    return "--" + parameter.name.strip("_").replace("_", "-")


def _flags(parameter: Parameter, kind: ValueType) -> list[str]:
    """Each spelling of an option. A positional argument has none."""
    option = _option(parameter)
    others = [note for note in kind.notes if re.fullmatch(r"--?\w[\w-]*", note)] or ["-o"] * (option == "--out")
    return [*others, option] if _is_option(parameter, kind) else []


def _argument(parameter: Parameter, kind: ValueType) -> list[str]:
    """What `add_argument` is given."""
    flags = _flags(parameter, kind)
    default = ast.unparse(parameter.default) if parameter.default else ""
    help_text = parameter.help or next((note for note in kind.notes if " " in note), "")
    if default not in ("", "None", "False", "()", "[]", "{}", "''") and "(default: " not in help_text:
        help_text = f"{help_text} (default: {_as_typed(parameter.default, kind) or default})".strip()
    is_dict, converter = kind.collection == "dict", CONVERTERS.get(kind.name)
    if kind.name in _EXPECTED:
        converter = f"_reader_of({converter}, {_text(_EXPECTED[kind.name])})"
    usual = "NAME=VALUE" if is_dict else "YYYY-MM-DD" if flags and kind.name == "date" else ""
    metavar = next((note for note in kind.notes if re.fullmatch(r"[A-Z][A-Z0-9_=,]*", note)), usual)
    first_long = next((flag for flag in flags if flag.startswith("--")), "")  # from which argparse takes the name
    flag = '"store_true"' if default == "False" else "argparse.BooleanOptionalAction"
    settings = {
        "dest": flags and first_long[2:].replace("-", "_") != parameter.name and _text(parameter.name),
        "action": flag if kind.name == "bool" else flags and kind.collection and '"extend"',
        "type": f"_pair_of({converter or 'str'})" if is_dict else converter,
        "nargs": '"*"' if parameter.style == "rest" else kind.collection and '"+"',
        "choices": kind.choices and json.dumps(kind.choices, ensure_ascii=False),
        "required": flags and not default and "True",
        "metavar": metavar and kind.name not in ("bool", "Enum") and _text(metavar),
        "help": help_text and _text(help_text.replace("%", "%%")),
    }
    return [
        *map(_text, flags or [parameter.name]),
        *(f"{key}={value}" for key, value in settings.items() if value),
        *([f"**_member_of({_enum_name(kind.enum)})"] if kind.enum else []),
    ]


def _as_typed(default: ast.expr | None, kind: ValueType) -> str:
    """How a default such as `date(2026, 1, 1)` or `Path("out")` is written on a command line."""
    match default:
        case ast.Call(_, [ast.Constant(year), ast.Constant(month), ast.Constant(day)], []) if kind.name == "date":
            return f"{year!s}-{month!s:0>2}-{day!s:0>2}"
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name), [ast.Constant(str(text))], []) if name == kind.name:
            return text
    return ""


def _call(command: _Command, name: str, callee: str) -> list[str]:
    """Call a command with the parsed `options`, and show its result."""
    lines = []
    for parameter, kind in command.arguments:
        if kind.collection not in ("", "list") and parameter.style != "rest":
            key = _text(parameter.name)
            lines += [f"if {key} in options:", f"    options[{key}] = {kind.collection}(options[{key}])"]
    arguments = ", ".join([*_by_position(command.parameters, callee), "**options"])
    return lines + _report(command.function, name, f"{callee}({arguments})")


def _by_position(parameters: list[Parameter], callee: str) -> list[str]:
    """The arguments that cannot be passed by keyword."""
    optional = [parameter for parameter in parameters if parameter.default]
    arguments = []
    for parameter in parameters:
        if parameter.style == "position":
            default = f", {callee}.__defaults__[{optional.index(parameter)}]" if parameter.default else ""
            arguments.append(f"options.pop({_text(parameter.name)}{default})")
        elif parameter.style == "rest":
            arguments.append(f"*options.pop({_text(parameter.name)}, ())")
    return arguments


def _report(function: Def, name: str, call: str, is_program: bool = False) -> list[str]:
    """Make a call and show its result. A function that reads its own arguments `is_program`, and may give a status."""
    lines = [f"result = {call}"]
    if isinstance(function, ast.AsyncFunctionDef):  # a decorator may have run it already
        lines += ["if asyncio.iscoroutine(result):", "    result = asyncio.run(result)"]
    if name == "main":
        return [*lines, "sys.exit(result)"]
    return lines + (["if type(result) is int:", "    sys.exit(result)"] if is_program else []) + _SHOW.splitlines()


def _block(lines: list[str], depth: int) -> str:
    return "".join(f"{'    ' * depth}{line}\n" if line else "\n" for line in lines)


def _text(value: str) -> str:
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode()
