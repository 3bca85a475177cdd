"""Fixtures for the tests of `etl`."""

import pytest


@pytest.fixture(autouse=True)
def etl_test_folder(tmp_path, monkeypatch):
    """Run each test in a folder of its own."""
    monkeypatch.chdir(tmp_path)
