"""Says where a statement uses reflection, of which kind, and which modules and names that may reach.

The index gives the places: references, whose names are resolved here through any alias, and clues. Only a statement
that has such a place is parsed, to read the arguments. What cannot be read is taken to reach everything.
"""

from jodpy.program.reflection.reader import Reflection
from jodpy.program.reflection.search import reflections_in
from jodpy.program.reflective import Kind

__all__ = ["Kind", "Reflection", "reflections_in"]
