import pytest
from flows.tests.conftest import flow_command, refusal_of, run_template  # noqa: F401


@pytest.fixture
def flow(request):
    return request.getfixturevalue("run_template")


@pytest.fixture
def refused(request):
    return request.getfixturevalue("refusal_of")


@pytest.fixture
def main(request):
    return request.getfixturevalue("flow_command")
