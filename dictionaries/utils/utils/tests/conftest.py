"""Fixtures for the tests of `utils`."""

import pytest


@pytest.fixture(autouse=True)
def utils_test_folder(tmp_path, monkeypatch):
    """Run each test in a folder of its own."""
    monkeypatch.chdir(tmp_path)
