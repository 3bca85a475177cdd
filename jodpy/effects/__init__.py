"""What a statement may read and change. The linker, the refactorings, `check` and IPython capture all ask here."""

from jodpy.effects.abstract import Effects
from jodpy.effects.analysis import Analysis
from jodpy.effects.table import SideEffect, is_plain_definer, mutating_methods, outside_call

__all__ = ["Analysis", "Effects", "SideEffect", "is_plain_definer", "mutating_methods", "outside_call"]
