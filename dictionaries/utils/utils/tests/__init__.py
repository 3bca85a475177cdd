"""The quick tests of `utils`, which `jod test -d utils` runs."""
