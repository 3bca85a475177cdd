"""Writes the selected statements as one flat script."""
