"""Writes a plain argparse command line for a function."""

import ast
import json

from jodpy.errors import UsageError
from jodpy.link import signature
from jodpy.link.signature import CONVERTERS, Function, Kind, Parameter
from jodpy.program.graph import Root, Statement, Symbol
from jodpy.program.resolve import Resolver
from jodpy.source.guards import dotted_name, last_name

# What the generated code calls the function. The linker spells it, and mends any collision.
ENTRY = "_entry_point"

_READS_ARGUMENTS = (
    *("sys.argv.", "argparse.ArgumentParser.", "optparse.OptionParser.", "click.command.", "click.group."),
    *("typer.Typer.", "typer.run.", "docopt.docopt.", "fire.Fire."),
)

_TEMPLATE = """\
import argparse, asyncio, datetime, decimal, os, pathlib, sys
{helper}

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
_MEMBER_OF = '''

def _member_of(choices):
    """How argparse reads an enum's member: by its value if that is text, or by its name."""
    shown = {choice.value if isinstance(choice.value, str) else choice.name: choice for choice in choices}

    def member(text):
        if text not in shown and text not in choices.__members__:
            raise argparse.ArgumentTypeError(f"invalid choice: {text!r} (choose from {', '.join(shown)})")
        return shown[text] if text in shown else choices[text]

    return {"type": member, "metavar": "{" + ",".join(shown) + "}"}
'''


def command_line(resolver: Resolver, root: Root) -> tuple[str, dict[str, Root]]:
    """A main block that calls the function `root`, and the stored words that its free names stand for.

    The linker drops the imports that it does not use.
    """
    statement, function = _definition(resolver, root)
    parameters = signature.parameters(function, signature.Meanings(resolver, statement))
    setup: list[str] = []
    if _reads_own_arguments(function, parameters) or (not parameters and _reaches_arguments(resolver, statement)):
        wants_them = parameters and parameters[0].default is None and not function.decorator_list
        call = f"{ENTRY}({'sys.argv[1:]' if wants_them else ''})"
    else:
        _require_possible(statement, function, parameters)
        given = [parameter for parameter in parameters if parameter.kind]
        setup, call = _parser(function, given), f"{ENTRY}({', '.join([*_by_position(parameters), '**options'])})"
    if isinstance(function, ast.AsyncFunctionDef):
        call = f"asyncio.run({call})"
    enums = {
        _enum_name(parameter): Root(parameter.kind.enum.unit, parameter.kind.enum.name)
        for parameter in parameters
        if setup and parameter.kind and parameter.kind.enum
    }
    report = _block(_report(function, root.name, call), 2)
    text = _TEMPLATE.format(helper=_MEMBER_OF if enums else "", setup=_block(setup, 1), call=report)
    return text, {ENTRY: root, **enums}


def _enum_name(parameter: Parameter) -> str:
    return f"_type_of_{parameter.name}"


def _definition(resolver: Resolver, root: Root) -> tuple[Statement, Function]:
    origin = resolver.origin(resolver.symbol(*root))
    for binder in reversed(origin.binders if isinstance(origin, Symbol) else []):
        if isinstance(binder, Statement) and binder.part.kind != "else":
            for node in ast.walk(ast.parse(binder.code)):
                if isinstance(node, Function) and isinstance(origin, Symbol) and node.name == origin.name:
                    return binder, node
    group = resolver.loader.path.search(root.name, ["group"])
    remedy = f"For the group of that name, give `group:{root.name}`." if group else "Name a function or a module."
    raise UsageError(f"{resolver.symbol(*root).full_name} is not a function, so it cannot be run", remedy)


def _reads_own_arguments(function: Function, parameters: list[Parameter]) -> bool:
    decorators = [dotted_name(node.func if isinstance(node, ast.Call) else node) for node in function.decorator_list]
    if any(name in ("click.command", "click.group") for name in decorators):
        return True
    if parameters:
        names = ("argv", "args") if function.name == "main" and len(parameters) == 1 else ("argv",)
        return parameters[0].style != "rest" and parameters[0].name in names
    mentioned = {last_name(node) for node in ast.walk(function)}
    return function.name == "main" or bool(mentioned & {"argv", "parse_args", "parse_known_args"})


def _reaches_arguments(resolver: Resolver, start: Statement) -> bool:
    """Whether a function names code, directly or not, that reads the command line, as a console script does."""
    seen, pending = {start}, [start]
    while pending:
        for use in resolver.uses(pending.pop()):
            if f"{resolver.outside_name(use)}.".startswith(_READS_ARGUMENTS):
                return True
            origin = resolver.origin(use.symbol)
            for binder in origin.binders if isinstance(origin, Symbol) else ():
                if isinstance(binder, Statement) and binder not in seen:
                    seen.add(binder)
                    pending.append(binder)
    return False


def _require_possible(statement: Statement, function: Function, parameters: list[Parameter]) -> None:
    for parameter in parameters:
        if (
            parameter.kind is None
            and parameter.style != "rest"
            and (parameter.default is None or parameter.style == "position")
        ):
            raise statement.refusal(
                f"a command line cannot give a value for {function.name}'s parameter {parameter.name}",
                "It can give text, numbers, dates, paths, enums, flags and lists. Give the parameter a default.",
            )


def _parser(function: Function, parameters: list[Parameter]) -> list[str]:
    description = signature.description(function)
    settings = [f"description={_text(description.replace('%(', '%%('))}"] if description else []
    settings += ["formatter_class=argparse.RawDescriptionHelpFormatter"] if "\n" in description else []
    # An option that is not given is not passed, so the function's own default applies.
    settings += ["argument_default=argparse.SUPPRESS", "allow_abbrev=False"]
    settings += ['conflict_handler="resolve"'] if any(parameter.name == "help" for parameter in parameters) else []
    lines = ["parser = argparse.ArgumentParser(", *(f"    {setting}," for setting in settings), ")"]
    lines += [
        f"parser.add_argument({', '.join(_argument(parameter, parameter.kind))})"
        for parameter in parameters
        if parameter.kind
    ]
    lines.append("options = vars(parser.parse_args())")
    for parameter in parameters:
        if parameter.kind and parameter.kind.collection not in ("", "list") and parameter.style != "rest":
            key = _text(parameter.name)
            lines += [f"if {key} in options:", f"    options[{key}] = {parameter.kind.collection}(options[{key}])"]
    return lines


def _argument(parameter: Parameter, kind: Kind) -> list[str]:
    """What `add_argument` is given."""
    is_option = parameter.default is not None or parameter.style == "keyword" or kind.name == "bool"
    option = "--" + parameter.name.strip("_").replace("_", "-")
    default = ast.unparse(parameter.default) if parameter.default else ""
    shown = f"(default: {default})" if default not in ("", "None", "False", "()", "[]", "''") else ""
    help_text = f"{parameter.help} {shown}".strip().replace("%", "%%")
    flag = '"store_true"' if default == "False" else "argparse.BooleanOptionalAction"
    settings = {
        "dest": is_option and option[2:].replace("-", "_") != parameter.name and _text(parameter.name),
        "action": flag if kind.name == "bool" else is_option and kind.collection and '"extend"',
        "type": CONVERTERS.get(kind.name),
        "nargs": '"*"' if parameter.style == "rest" else kind.collection and '"+"',
        "choices": kind.choices and json.dumps(kind.choices, ensure_ascii=False),
        "required": is_option and not default and "True",
        "help": help_text and _text(help_text),
    }
    return [
        *(['"-o"'] if is_option and option == "--out" else []),
        _text(option if is_option else parameter.name),
        *(f"{key}={value}" for key, value in settings.items() if value),
        *([f"**_member_of({_enum_name(parameter)})"] if kind.enum else []),
    ]


def _by_position(parameters: list[Parameter]) -> list[str]:
    """The arguments that cannot be passed by keyword."""
    optional = [parameter for parameter in parameters if parameter.default]
    arguments = []
    for parameter in parameters:
        if parameter.style == "position":
            default = f", {ENTRY}.__defaults__[{optional.index(parameter)}]" if parameter.default else ""
            arguments.append(f"options.pop({_text(parameter.name)}{default})")
        elif parameter.style == "rest":
            arguments.append(f"*options.pop({_text(parameter.name)}, ())")
    return arguments


def _report(function: Function, name: str, call: str) -> list[str]:
    if name == "main":
        return [f"sys.exit({call})"]
    if _yields(function) and not function.decorator_list:
        return [f"for item in {call}:", "    print(item)"]
    return [f"result = {call}", "if result is not None:", "    print(result)"]


def _yields(node: ast.AST) -> bool:
    own = (child for child in ast.iter_child_nodes(node) if not isinstance(child, Function | ast.Lambda))
    return any(isinstance(child, ast.Yield | ast.YieldFrom) or _yields(child) for child in own)


def _block(lines: list[str], depth: int) -> str:
    return "".join(f"{'    ' * depth}{line}\n" for line in lines)


def _text(value: str) -> str:
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode()
