"""The mods: each is a function that carries out one entry of a template."""
