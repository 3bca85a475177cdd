"""Selects the statements that a script needs, by name and by side effect."""

from jodpy.link.select.selection import Selection

__all__ = ["Selection"]
