"""What a statement may read and change. The linker, the refactorings, `check` and IPython capture all ask here.

The analysis is an abstract interpreter, built in layers of one file each. Each class extends the one before it:

    heap         points-to sets, and escape
    protocols    operations, items, calls and classes, and the rule for unknown code
    attributes   reading and assigning attributes
    calls        outside calls, by their entries in outside.toml
    intrinsics   the few outside functions that are followed exactly
    expressions, statements
    analysis     globals, imports and the fixed point of each top-level statement

The analysis follows only what runs on import. `written` lists the outside calls that a function may make later.
"""

from jodpy.effects.abstract import Effects
from jodpy.effects.analysis import Analysis
from jodpy.effects.table import SideEffect, is_plain_definer, outside_call

__all__ = ["Analysis", "Effects", "SideEffect", "is_plain_definer", "outside_call"]
