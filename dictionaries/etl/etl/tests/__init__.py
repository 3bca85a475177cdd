"""The quick tests of `etl`, which `jod test -d etl` runs."""
