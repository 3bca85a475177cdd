"""Dictionaries, their history and the path. This is the only layer that holds SQL."""
