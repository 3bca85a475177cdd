"""Finds the commands, and the texts to be timed, that may import the user's modules where no import shows."""

import ast
import re
from collections.abc import Iterator

from jodpy.link.bailouts import Bailout
from jodpy.program.graph import Statement, Symbol, Unit, Use
from jodpy.program.resolve import Resolver
from jodpy.program.syntax import text_of
from jodpy.source.guards import last_name

_TIMES_CODE = ("timeit.timeit", "timeit.repeat", "timeit.Timer", "cProfile.run", "profile.run")
_STARTS_A_PROGRAM = ("subprocess.", "asyncio.create_subprocess_", "os.system", "os.popen", "os.exec", "os.spawn")
_DEFINES_AN_OPTION = ("add_argument", "add_option", "option", "Option", "ArgumentParser")  # argparse, Click and Typer
_PYTHON_COMMAND = re.compile(r"\bpython[\d.]*(\.exe)?( +-\w+)*? +-[mc](?! +pip\b)")
_IGNORES_PYTHONPATH = re.compile(r"-[BOPSbdqsuv]*[IE][BEIOPSbcdmqsuv]*")  # Python's options -I and -E, among others


def modules_in_commands(resolver: Resolver, statement: Statement) -> Iterator[Bailout]:
    unit = statement.unit
    if _may_start_python(resolver, statement):
        reason = f"{unit.label} may have another Python import it"
        yield Bailout(reason, statement.place(), [unit], unit, imports_anything=True)
    elif may_start_program(resolver, statement) and (named := _modules_in_words(resolver, statement)):
        reason = f"{unit.label} names it to another program"
        yield Bailout(reason, statement.place(), named, unit, is_import=True, reads_data=True)


def may_start_program(resolver: Resolver, statement: Statement) -> bool:
    names = map(resolver.outside_name, resolver.uses(statement))
    return any(name.startswith(_STARTS_A_PROGRAM) or name == "sys.executable" for name in names)


def isolating_option(statement: Statement) -> str:
    """An option in its strings with which Python would not search the carried files."""
    strings = (text for node, text in _command_strings(statement) if not _is_for_other_program(statement, node))
    return next((word for text in strings for word in text.split() if _IGNORES_PYTHONPATH.fullmatch(word)), "")


def _is_for_other_program(statement: Statement, string: ast.Constant) -> bool:
    """Whether its list of arguments, or its own text, names a program such as `grep` before it, and no Python."""
    items = getattr(statement.syntax.parents[string], "elts", [string])
    program = "".join((text_of(items[0]) or "").split()[:1])
    before = (text_of(item) for item in items[: items.index(string) + 1])
    return program.isalpha() and all(text and "python" not in text for text in before)


def _may_start_python(resolver: Resolver, statement: Statement) -> bool:
    """Whether it has a command for Python, or text to be timed. Either may import any module."""
    for use in resolver.uses(statement):
        dotted = resolver.outside_name(use)
        is_text = dotted in _TIMES_CODE and not all(_is_callable(resolver, use, node) for node in use.arguments()[:1])
        if is_text or (dotted == "sys.executable" and not _only_runs_pip(use)):
            return True
    if not ("-m" in statement.code or "-c" in statement.code):
        return False
    words = _words(statement)
    # The interpreter may be named elsewhere in the module, as the default of a setting.
    has_interpreter = "-m" in words and any("python" in " ".join(_words(other)) for other in statement.unit.statements)
    command = [*words, "python", *words[words.index("-m") :]] if has_interpreter else words
    return bool(_PYTHON_COMMAND.search(" ".join(command)))


def _modules_in_words(resolver: Resolver, statement: Statement) -> list[Unit]:
    """The modules that its strings name, as `gunicorn shop.web:app` does, and all those below them."""
    named = (resolver.loader.module_named(statement.unit, word.partition(":")[0]) for word in _words(statement))
    return [below for unit in dict.fromkeys(named) if unit for below in resolver.loader.modules_in(unit)]


def _words(statement: Statement) -> list[str]:
    strings = sorted(_command_strings(statement), key=lambda string: (string[0].lineno, string[0].col_offset))
    return [word for _, text in strings for word in text.split()]


def _command_strings(statement: Statement) -> Iterator[tuple[ast.Constant, str]]:
    """Its strings, less the job's own options: those that it compares, or defines as in `add_argument("-m")`."""
    for node, text in statement.syntax.strings():
        parent = statement.syntax.parents[node]
        if not (isinstance(parent, ast.Compare) or last_name(getattr(parent, "func", None)) in _DEFINES_AN_OPTION):
            yield node, text


def _is_callable(resolver: Resolver, user: Use, node: ast.expr) -> bool:
    origin = resolver.origin(resolver.symbol(user.statement.unit, node.id)) if isinstance(node, ast.Name) else None
    binders = origin.binders if isinstance(origin, Symbol) else []
    return isinstance(node, ast.Lambda) or (bool(binders) and all(binder.part.kind == "function" for binder in binders))


def _only_runs_pip(python: Use) -> bool:
    match python.statement.syntax.path_to(*python.ref.spans[-2:])[1:2]:
        case [ast.List([_, ast.Constant("-m"), ast.Constant("pip"), *_])]:
            return True
    return False
