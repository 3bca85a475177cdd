"""Fixtures for the tests of flows."""

from pathlib import Path
from textwrap import dedent

import pytest
from sqlsteps.tests.conftest import empty_folder, write_files  # noqa: F401
from utils.errors import UserError

from flows.api import BUILT_IN_MODS, run_flow
from flows.auditing import audit_stages
from flows.reading import read_yaml
from flows.starting import flow_main
from flows.walking import Flow


@pytest.fixture
def run_template():
    """Write flow.yml and run it in this process. Gives the result."""

    def run_template(text, chosen=None, **options):
        Path("flow.yml").write_text(dedent(text), encoding="utf-8")
        return run_flow("flow.yml", chosen, **options)

    return run_template


@pytest.fixture
def refusal_of(run_template):
    """Run a flow that must fail, and give its message."""

    def refusal_of(text, *arguments, **options):
        with pytest.raises(UserError) as caught:
            run_template(text, *arguments, **options)
        return str(caught.value)

    return refusal_of


@pytest.fixture
def flow_command():
    """Run a template in this process, with the options of a command line. Gives the exit status."""

    def flow_command(text, file="flow.yml", **options):
        Path(file).write_text(dedent(text), encoding="utf-8")
        return flow_main(Flow(file, read_yaml(file), BUILT_IN_MODS, auditor=audit_stages), options)

    return flow_command
