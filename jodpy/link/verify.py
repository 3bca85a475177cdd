"""A last check of the finished text, by Python's own compiler and independent of the analyser."""

import _symtable
import warnings
from collections.abc import Callable, Collection

from jodpy.errors import Refusal
from jodpy.program import stdlib

# Python's compiler makes these for its own use.
_COMPILER_NAMES = {"__class__", "__classdict__", "__conditional_annotations__"}


def verify(code: str, may_be_unbound: Collection[str], place_of: Callable[[int], str], new: str | None = None) -> None:
    """Refuse `code` unless it compiles and binds every global that it reads.

    `new` is the code with blank lines for the statements that are as they were put, and so have been compiled.
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(code if new is None else new, "<script>", "exec", dont_inherit=True)
            read, bound = global_names(code)
    except SyntaxError as error:
        remedy = "A flat script cannot hold this statement. Build with `--carry` and the name of its package."
        raise Refusal(f"the script would not compile: {error.msg}", remedy, place_of(error.lineno or 1)) from None
    if unbound := sorted(read - bound - stdlib.BUILTINS - stdlib.MODULE_HOOKS - {*may_be_unbound}):
        raise Refusal(
            f"the script would leave {', '.join(unbound)} unbound, so it was not written",
            "This is a fault in jodpy's linker: please report it. `# jod: keep` on what binds it may help.",
        )


def global_names(code: str) -> tuple[set[str], set[str]]:
    """Those that `code` reads, and those that it binds."""
    # The raw tables, because the `symtable` wrapper takes any function named `top` for the module.
    top = _symtable.symtable(code, "<script>", "exec")
    read: set[str] = set()
    bound: set[str] = set()
    tables = [top]
    for table in tables:
        tables += table.children
        for name, flags in table.symbols.items():
            scope = (flags >> _symtable.SCOPE_OFF) & _symtable.SCOPE_MASK
            if table is top or scope in (_symtable.GLOBAL_IMPLICIT, _symtable.GLOBAL_EXPLICIT):
                if flags & _symtable.USE:
                    read.add(name)
                if flags & _symtable.DEF_BOUND:
                    bound.add(name)
    return read - _COMPILER_NAMES, bound - _COMPILER_NAMES
