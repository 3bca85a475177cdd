"""The options that say what a script holds. Each command that links a script takes some or all of them."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from jodpy.cli.options import Stored, complete_name, split_names

_Command = Callable[..., None]


def _repeatable(metavar: str, text: str) -> tuple[Any, None]:
    return Annotated[list[str] | None, typer.Option(metavar=metavar, help=text)], None


def _names(text: str) -> tuple[Any, None]:
    return Annotated[list[str] | None, typer.Option(metavar="A,B", callback=split_names, help=text)], None


Main = Annotated[
    str,
    typer.Option("--main", metavar="NAME", autocompletion=complete_name, help="The entry point: a function or module."),
]
Python = Annotated[
    str, typer.Option("--python", metavar="PATH", help="The environment to use: its interpreter or its folder.")
]
_OPTIONS: dict[str, tuple[Any, object]] = {  # each with its type and default
    "main": (Main, ""),
    "define": _repeatable("NOUN=VALUE", "Replace a stored noun's value. Repeatable."),
    "external": _names("Import these modules, though they are stored."),
    "require": _repeatable("REQUIREMENT", "Declare a distribution, such as 'pyyaml>=6'. Repeatable."),
    "carry": _names("Ship these packages as files, unchanged."),
    "include": _repeatable("GLOB", "Ship these data files. Repeatable."),
    "beside": _names("Start these modules' paths beside the built file."),
    "declare": _repeatable("'MODULE:LINE WORDS'", "Act as if that line had the comment `# jod: WORDS`."),
    "python": (Python, ""),
    "stored": (Stored, False),
}


def recipe_options(without: str = "") -> Callable[[_Command], _Command]:
    """Give a command these options, less those named in `without`, as its `**recipe`."""
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default)
        for name, (annotation, default) in _OPTIONS.items()
        if name not in without.split()
    ]

    def decorate(command: _Command) -> _Command:
        @wraps(command)
        def extended(**given: Any) -> None:
            command(**{name: value for name, value in given.items() if value is not None or name not in _OPTIONS})

        *own, _recipe = inspect.signature(command).parameters.values()
        signature = inspect.Signature([*own, *added])
        extended.__signature__ = signature  # type: ignore[attr-defined]
        extended.__annotations__ = {name: parameter.annotation for name, parameter in signature.parameters.items()}
        return extended

    return decorate
