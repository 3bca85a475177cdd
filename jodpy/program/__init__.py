"""Modules, imports and resolved names, of a whole dictionary or of one build."""
