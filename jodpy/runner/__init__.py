"""Runs stored code: words, tests and job files."""
