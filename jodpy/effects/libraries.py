"""To be deleted."""

from jodpy.program.stdlib import is_standard

__all__ = ["is_standard"]
