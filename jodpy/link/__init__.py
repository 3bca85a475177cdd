"""Builds scripts. `build.link` divides the code into linked and carried, then selects, orders, names and emits."""
