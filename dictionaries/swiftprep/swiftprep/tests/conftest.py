"""Fixtures for the tests of `swiftprep`."""

import pytest


@pytest.fixture(autouse=True)
def swiftprep_test_folder(tmp_path, monkeypatch):
    """Run each test in a folder of its own."""
    monkeypatch.chdir(tmp_path)
