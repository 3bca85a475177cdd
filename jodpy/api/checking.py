"""`check`: what is broken, copied, unused, undocumented or untested."""

from collections.abc import Sequence

from jodpy.analyze.checks import CHECKS, Checker
from jodpy.analyze.findings import Finding
from jodpy.analyze.named import named_by
from jodpy.errors import UsageError
from jodpy.source.text import deep_recursion
from jodpy.store.path import DictionaryPath


def check(*names: str, only: Sequence[str] = ()) -> list[Finding]:
    """The findings about these words, modules and groups, or else about the open dictionaries. Faults come first."""
    if unknown := [name for name in only if name not in CHECKS]:
        raise UsageError(f"there is no check named {unknown[0]!r}", f"There are: {', '.join(CHECKS)}.")
    with DictionaryPath() as path, deep_recursion():
        return Checker(path, named_by(path, names)).findings(only or CHECKS)
