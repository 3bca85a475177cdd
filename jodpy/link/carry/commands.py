"""Finds the commands, and the texts to be timed, that may import the user's modules where no import shows."""

import ast
import re

from jodpy.program.graph import Statement, Symbol, Unit, Use
from jodpy.program.resolve import Resolver

_TIMES_CODE = ("timeit.timeit", "timeit.repeat", "timeit.Timer", "cProfile.run", "profile.run")
_STARTS_A_PROGRAM = ("subprocess.", "asyncio.create_subprocess_", "os.system", "os.popen", "os.exec", "os.spawn")
_PYTHON_COMMAND = re.compile(r"\bpython[\d.]*(\.exe)?( +-\w+)*? +-[mc](?! +pip\b)")


def may_start_python(resolver: Resolver, statement: Statement) -> bool:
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


def modules_in_command(resolver: Resolver, statement: Statement) -> list[Unit]:
    """Those that a statement may name to a program that it starts, as in `gunicorn shop.web:app`."""
    if not any(resolver.outside_name(use).startswith(_STARTS_A_PROGRAM) for use in resolver.uses(statement)):
        return []
    names = (found[1] for word in _words(statement) if (found := re.fullmatch(r"(\w+(\.\w+)*)(:\S+)?", word)))
    paths = {name: resolver.loader.find_stored(statement.unit, name) or [] for name in names}
    named = (units[-1] for name, units in paths.items() if len(units) > name.count("."))
    return [below for unit in named for below in resolver.loader.modules_in(unit)]


def _words(statement: Statement) -> list[str]:
    strings = sorted(statement.syntax.strings(), key=lambda string: (string[0].lineno, string[0].col_offset))
    return [word for _, text in strings for word in text.split()]


def _is_callable(resolver: Resolver, user: Use, node: ast.expr) -> bool:
    origin = resolver.origin(resolver.symbol(user.statement.unit, node.id)) if isinstance(node, ast.Name) else None
    binders = origin.binders if isinstance(origin, Symbol) else []
    return isinstance(node, ast.Lambda) or (bool(binders) and all(binder.part.kind == "function" for binder in binders))


def _only_runs_pip(python: Use) -> bool:
    match python.statement.syntax.path_to(*python.ref.spans[-2:])[1:2]:
        case [ast.List([_, ast.Constant("-m"), ast.Constant("pip"), *_])]:
            return True
    return False
