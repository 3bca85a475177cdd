"""Finds the calls that write the name of a definition's module as data, or that import the modules that data names."""

from collections.abc import Iterator

from jodpy.link.bailouts import Bailout
from jodpy.program.graph import Statement
from jodpy.program.reflective import STORES_MODULE_NAMES, UNPICKLES
from jodpy.program.resolve import Resolver


def unpickled_modules(resolver: Resolver, statement: Statement) -> Iterator[Bailout]:
    unit = statement.unit
    for dotted in sorted(UNPICKLES.intersection(pickling_in(resolver, statement))):
        reason = f"{unit.label} uses `{dotted}`, whose input may name any module"
        yield Bailout(reason, statement.place(), [unit], unit, imports_anything=True)


def pickling_in(resolver: Resolver, statement: Statement) -> list[str]:
    """The outside names in a statement that write or read a pickle, or the like.

    Nothing else sees the bytes in `pickle.loads(pickle.dumps(...))`, and `numpy.load` needs an option to read a pickle.
    """
    by_start = {
        use.ref.spans[-2]: (name, use)
        for use in resolver.uses(statement)
        for name in resolver.full_outside_names(use)
        if name in STORES_MODULE_NAMES
    }
    for start, (dotted, use) in list(by_start.items()):
        inner = use.ref.spans[-1] + len("(")
        if dotted == "pickle.loads" and by_start.get(inner, [""])[0] == "pickle.dumps" and by_start[inner][1].is_called:
            del by_start[start], by_start[inner]
        elif dotted == "numpy.load" and len(use.arguments()) == 1:
            del by_start[start]
    return [dotted for dotted, _ in by_start.values()]
