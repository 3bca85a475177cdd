"""The forms in which a linked script leaves: `.py`, `.pyz` and `.zip`, with their headers and requirements."""
