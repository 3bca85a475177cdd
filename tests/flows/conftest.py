import textwrap
from pathlib import Path

import pytest
from flows.api import BUILT_IN_MODS, run_flow
from flows.auditing import audit_stages
from flows.reading import read_yaml
from flows.starting import flow_main
from flows.walking import Flow
from utils.errors import UserError


@pytest.fixture
def flow():
    """Write flow.yml and run it in this process. Gives the result."""

    def flow(text, chosen=None, **options):
        Path("flow.yml").write_text(textwrap.dedent(text), encoding="utf-8")
        return run_flow("flow.yml", chosen, **options)

    return flow


@pytest.fixture
def refused(flow):
    """Run a flow that must fail, and give its message."""

    def refused(text, *arguments, **options):
        with pytest.raises(UserError) as caught:
            flow(text, *arguments, **options)
        return str(caught.value)

    return refused


@pytest.fixture
def main():
    """Run a template's command line in this process. Gives the exit status."""

    def main(text, *arguments, file="flow.yml"):
        Path(file).write_text(textwrap.dedent(text), encoding="utf-8")
        return flow_main(Flow(file, read_yaml(file), BUILT_IN_MODS, auditor=audit_stages), arguments)

    return main
