"""Carrying: the stored packages and data that enter a script as files, unchanged."""
