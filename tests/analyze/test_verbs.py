import re
from pathlib import Path

import pytest

from jodpy.cli.commands import COMMANDS
from jodpy.cli.main import execute
from jodpy.cli.verbs import VERBS

PAGE = (Path(__file__).parents[2] / "docs" / "jod-verbs.md").read_text(encoding="utf-8")
OURS = {name for modules in COMMANDS.values() for names in modules.values() for name in names.split()}


@pytest.mark.parametrize("verb", VERBS)
def test_a_verb_names_real_commands_and_does_nothing(verb, home, capsys):
    assert execute([verb, "anything"]) == 2
    named = re.findall(r"`jod (\w+)", capsys.readouterr().err)
    assert named
    assert set(named) <= OURS
    assert [file.name for file in home.iterdir()] == ["cache"]


def test_the_page_maps_every_verb_as_the_command_does():
    assert all(f"| `{verb}` | {job} | {remedy} |" in PAGE for verb, (job, remedy) in VERBS.items())
    assert set(re.findall(r"(?m)^\| `(\w+)` \|", PAGE)) - set(VERBS) <= OURS
