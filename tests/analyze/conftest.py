import pytest

from jodpy.api.putting import put


@pytest.fixture
def store(write):
    return lambda files: put(write(files))
