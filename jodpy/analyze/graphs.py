"""The old place of program/traversal.py."""

from jodpy.program.traversal import closure, components

__all__ = ["closure", "components"]
