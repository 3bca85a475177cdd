"""The old place of analyze/named.py."""

from jodpy.analyze.named import Named as Scope
from jodpy.analyze.named import named_by as scope_of

__all__ = ["Scope", "scope_of"]
