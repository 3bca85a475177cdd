"""The quick tests of `swiftprep`, which `jod test -d swiftprep` runs."""
