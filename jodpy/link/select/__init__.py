"""Selects the statements that a script needs, by name and by side effect."""
