"""Rule 8: writes a plain argparse command line from a function's signature and docstring."""

import ast
import json
import re
from typing import NamedTuple

from jodpy.link.graph import Statement
from jodpy.source.guards import dotted_name, last_name

# Annotation: the converter, and the import that it needs.
_TYPES = {
    "str": ("", ""),
    "int": ("int", ""),
    "float": ("float", ""),
    "Path": ("pathlib.Path", "pathlib"),
    "PathLike": ("pathlib.Path", "pathlib"),
    "Decimal": ("decimal.Decimal", "decimal"),
    "date": ("datetime.date.fromisoformat", "datetime"),
    "datetime": ("datetime.datetime.fromisoformat", "datetime"),
    "Any": ("", ""),
    "object": ("", ""),
}
_LISTS = {
    "list": "",
    "List": "",
    "Sequence": "",
    "Iterable": "",
    "Collection": "",
    "tuple": "tuple",
    "Tuple": "tuple",
    "set": "set",
    "Set": "set",
    "frozenset": "frozenset",
}
_SECTION = re.compile(
    r"^\s*(Args|Arguments|Parameters|Returns|Yields|Raises|Examples?):?\s*$|^\s*(:param|>>>)", re.MULTILINE
)


class _Kind(NamedTuple):
    """How a parameter is read from the command line."""

    name: str = "str"  # a key of _TYPES, or "bool"
    many: str | None = None  # for a list, what turns it into the annotated collection
    choices: tuple[object, ...] = ()


class _Parameter(NamedTuple):
    name: str
    annotation: ast.expr | None
    default: ast.expr | None
    style: str  # "positional" (only), "either", "keyword" (only) or "rest"


def command_line(statement: Statement, name: str) -> str:
    """A main block that calls the function which `statement` defines, under `name`."""
    nodes = [
        each for each in ast.walk(ast.parse(statement.code)) if isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef)
    ]
    function = next((each for each in nodes if each.name == name), nodes[0])
    parameters, imports = _parameters(function.args), {"sys"}
    setup: list[str] = []
    if _reads_own_arguments(function, parameters):
        required = parameters and parameters[0].default is None and not function.decorator_list
        call = f"{name}({'sys.argv[1:]' if required else ''})"
    else:
        setup, call = _parser(statement, function, parameters, name, imports)
    if isinstance(function, ast.AsyncFunctionDef):
        imports.add("asyncio")
        call = f"asyncio.run({call})"
    body = [*setup, "try:", *(f"    {line}" for line in _report(function, name, call)), *_FAILURE]
    # The function's own name must not be hidden by the locals or imports of this one.
    lines = "\n".join(f"    {line}" if line else "" for line in body)
    for local in ("parser", "options", "result", "error", "item", *imports):
        if local == name:
            lines = re.sub(rf'(?<![\w."-]){name}\b(?![("-])', f"{name}_", lines)
    heading = "".join(f"import {each}{f' as {each}_' if each == name else ''}\n" for each in sorted(imports))
    return f'{heading}\n\ndef _command_line():\n{lines}\n\n\nif __name__ == "__main__":\n    _command_line()\n'


_FAILURE = [
    "except Exception as error:",
    '    if not hasattr(error, "exit_code"):  # the mark of an error that is meant for the user',
    "        raise",
    '    print("error:", error, file=sys.stderr)',
    "    sys.exit(error.exit_code)",
]


def _report(function: ast.FunctionDef | ast.AsyncFunctionDef, name: str, call: str) -> list[str]:
    if name == "main":
        return [f"sys.exit({call})"]
    if _yields(function) and not function.decorator_list:
        return [f"for item in {call}:", "    print(item)"]
    return [f"result = {call}", "if result is not None:", "    print(result)"]


def _yields(node: ast.AST) -> bool:
    inner = (
        each
        for each in ast.iter_child_nodes(node)
        if not isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda)
    )
    return any(isinstance(each, ast.Yield | ast.YieldFrom) or _yields(each) for each in inner)


def _reads_own_arguments(function: ast.FunctionDef | ast.AsyncFunctionDef, parameters: list[_Parameter]) -> bool:
    decorators = [dotted_name(each.func if isinstance(each, ast.Call) else each) for each in function.decorator_list]
    if any(each in ("click.command", "click.group") for each in decorators):
        return True
    if parameters:
        first = parameters[0]
        return first.style != "rest" and (first.name == "argv" or (first.name == "args" and function.name == "main"))
    mentioned = {last_name(node) for node in ast.walk(function)}
    return function.name == "main" or bool(mentioned & {"argv", "parse_args", "parse_known_args"})


def _parameters(arguments: ast.arguments) -> list[_Parameter]:
    ordered = [*arguments.posonlyargs, *arguments.args]
    defaults: list[ast.expr | None] = [None] * (len(ordered) - len(arguments.defaults))
    found = [
        _Parameter(
            each.arg,
            each.annotation,
            default,
            "positional" if each in arguments.posonlyargs or arguments.vararg else "either",
        )
        for each, default in zip(ordered, [*defaults, *arguments.defaults], strict=True)
    ]
    if rest := arguments.vararg:
        found.append(_Parameter(rest.arg, rest.annotation, None, "rest"))
    pairs = zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
    return found + [_Parameter(each.arg, each.annotation, default, "keyword") for each, default in pairs]


def _parser(
    statement: Statement,
    function: ast.FunctionDef | ast.AsyncFunctionDef,
    parameters: list[_Parameter],
    name: str,
    imports: set[str],
) -> tuple[list[str], str]:
    docstring = ast.get_docstring(function) or ""
    description = _SECTION.split(docstring, maxsplit=1)[0].strip()
    imports.add("argparse")
    settings = [f"description={_text(description.replace('%(', '%%('))}"] if description else []
    settings += ["formatter_class=argparse.RawDescriptionHelpFormatter"] if "\n" in description else []
    # An option that is not given is not passed, so the function's own default applies.
    settings += ["argument_default=argparse.SUPPRESS", "allow_abbrev=False"]
    settings += ['conflict_handler="resolve"'] if any(each.name == "help" for each in parameters) else []
    lines = ["parser = argparse.ArgumentParser(", *(f"    {each}," for each in settings), ")"]
    leading, conversions = [], []
    for parameter in parameters:
        kind = _kind(parameter)
        if kind is None and (parameter.default is None or parameter.style == "positional"):
            raise statement.refusal(
                f"a command line cannot give a value for {name}'s parameter {parameter.name}",
                "It can give text, numbers, dates, paths, flags and lists. Give the parameter a default.",
            )
        if kind is None:
            continue
        imports.update(filter(None, [_TYPES.get(kind.name, ("", ""))[1]]))
        lines.append(f"parser.add_argument({', '.join(_argument(parameter, kind, docstring))})")
        key = _text(parameter.name)
        if kind.many and parameter.style != "rest":
            conversions += [f"if {key} in options:", f"    options[{key}] = {kind.many}(options[{key}])"]
        if parameter.style == "rest":
            leading.append(f"*options.pop({key}, ())")
        elif parameter.style == "positional":
            default = f", {name}.__defaults__[{_default_index(parameters, parameter)}]" if parameter.default else ""
            leading.append(f"options.pop({key}{default})")
    lines += ["options = vars(parser.parse_args())", *conversions]
    return lines, f"{name}({', '.join([*leading, '**options'])})"


def _default_index(parameters: list[_Parameter], parameter: _Parameter) -> int:
    return [each for each in parameters if each.default].index(parameter)


def _argument(parameter: _Parameter, kind: _Kind, docstring: str) -> list[str]:
    is_option = parameter.default is not None or parameter.style == "keyword" or kind.name == "bool"
    option = "--" + parameter.name.strip("_").replace("_", "-")
    words = [_text(option if is_option else parameter.name)]
    if is_option and option[2:].replace("-", "_") != parameter.name:
        words.append(f"dest={_text(parameter.name)}")
    if kind.name == "bool":
        off = isinstance(parameter.default, ast.Constant) and parameter.default.value is False
        words.append('action="store_true"' if off else "action=argparse.BooleanOptionalAction")
    elif converter := _TYPES[kind.name][0]:
        words.append(f"type={converter}")
    if parameter.style == "rest":
        words.append('nargs="*"')
    elif kind.many is not None:
        words += ['nargs="+"', *(['action="extend"'] if is_option else [])]
    words += [f"choices={json.dumps(kind.choices)}"] if kind.choices else []
    words += ["required=True"] if is_option and parameter.default is None else []
    default = ast.unparse(parameter.default) if parameter.default else ""
    shown = f"(default: {default})" if default not in ("", "None", "False", "()", "[]", "''") else ""
    text = f"{_help(parameter, docstring)} {shown}".strip()
    return words + ([f"help={_text(text.replace('%', '%%'))}"] if text else [])


def _help(parameter: _Parameter, docstring: str) -> str:
    """A parameter's text in a Google, Sphinx or NumPy docstring."""
    name, more = re.escape(parameter.name), r"(?:\n\1[ \t]+.*)*"
    for pattern in (
        rf"^([ \t]*)\*?{name} : .*({more})",
        rf"^([ \t]*)(?::param (?:\S+ )?)?\*?{name}(?: \(.*?\))?:(.*{more})",
    ):
        if found := re.search(pattern, docstring, re.MULTILINE):
            return " ".join(found[2].split())
    return ""


def _kind(parameter: _Parameter) -> _Kind | None:
    if parameter.annotation:
        return _annotated_kind(parameter.annotation)
    return _default_kind(parameter.default)


def _default_kind(node: ast.expr | None) -> _Kind | None:
    match node:
        case None | ast.Constant(value=None) | ast.Name() | ast.Attribute():
            return _Kind()
        case ast.Constant(value=bool() | int() | float() | str() as value):
            return _Kind(type(value).__name__)
        case ast.UnaryOp(operand=operand):
            return _default_kind(operand)
        case ast.List(elts=items) | ast.Tuple(elts=items):
            item = _default_kind(items[0] if items else None)
            return item and item._replace(many="tuple" if isinstance(node, ast.Tuple) else "")
        case ast.Call(func=maker) if last_name(maker) in _TYPES:
            return _Kind(last_name(maker))
    return None


def _annotated_kind(node: ast.expr) -> _Kind | None:
    match node:
        case ast.Constant(value=str(text)):
            try:
                return _annotated_kind(ast.parse(text, mode="eval").body)
            except SyntaxError:
                return _Kind()
        case ast.BinOp(left=left, op=ast.BitOr(), right=right):
            return _first_kind([left, right])
        case ast.Subscript(value=base, slice=inside):
            return _generic_kind(last_name(base), inside.elts if isinstance(inside, ast.Tuple) else [inside])
    name = last_name(node)
    return _Kind(name) if name in _TYPES or name == "bool" else _Kind("str", _LISTS[name]) if name in _LISTS else None


def _generic_kind(base: str, items: list[ast.expr]) -> _Kind | None:
    if base == "Literal":
        values = tuple(
            each.value for each in items if isinstance(each, ast.Constant) and type(each.value) in (str, int)
        )
        return _Kind(type(values[0]).__name__, None, values) if len({type(each) for each in values}) == 1 else None
    if base in ("Optional", "Union", "Annotated"):
        return _first_kind(items[:1] if base == "Annotated" else items)
    if base in _LISTS:
        kinds = {_annotated_kind(each) for each in items if not isinstance(each, ast.Constant) or each.value is not ...}
        item = kinds.pop() if len(kinds) == 1 else None
        return item._replace(many=_LISTS[base]) if item and item.many is None and item.name != "bool" else None
    return _Kind(base) if base == "PathLike" else None


def _first_kind(options: list[ast.expr]) -> _Kind | None:
    kinds = [kind for kind in map(_annotated_kind, options) if kind]
    return _Kind("float") if {"int", "float"} == {each.name for each in kinds} else next(iter(kinds), None)


def _text(value: str) -> str:
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode()
