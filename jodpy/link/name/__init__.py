"""Decides which symbols share a global of the script, and how each is spelled."""
