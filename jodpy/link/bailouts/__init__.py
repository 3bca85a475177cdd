"""Finds the bailouts in single statements. A *bailout* is a reason to carry a package instead of linking it.

`name/visible/` finds the rest: those that show only once all the code is selected and named.
"""

from collections.abc import Sequence
from typing import NamedTuple

from jodpy.program.graph import Statement, Unit
from jodpy.program.patterns import NONE, Pattern


class Bailout(NamedTuple):
    reason: str  # completes "PACKAGE is carried whole, because ..."
    place: str
    units: Sequence[Unit]  # the packages of these modules are carried
    source: Unit | None = None  # the module whose code is the cause
    # What that code may do:
    is_import: bool = False  # import the units
    sees_others: bool = False  # look at the module of whatever it is given, or is called from
    imports_anything: bool = False
    reads_data: bool = False  # read any file of the units' packages
    distributions: Pattern = NONE  # read the metadata of these
    imports: Sequence[str] = ()  # import these outside modules by name


def is_waived(statement: Statement) -> bool:
    """Whether `# jod: uses` or `# jod: defines` speaks for its reflection. Shipped words are written to be linked."""
    return statement.unit.is_shipped or statement.declares_names
