import sys
import tomllib
import types
from pathlib import Path

import pytest

import jodpy

CASES = tomllib.loads(Path(__file__).with_name("traps.toml").read_text("utf-8"))
SECRET = "hunter2-xyz"


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_a_put_word_behaves_as_it_did_live_or_is_refused_by_name(prompt, case, write, monkeypatch):
    write(case.get("files", {}), ".")
    for cell in case["cells"].split("\n---\n"):
        prompt.run(cell, ok=None)
    prompt.run("%load_ext jodpy")

    said = prompt.run(f"%jod put {case['put']}", ok="refused" not in case).text

    assert case.get("refused", case.get("says", "")) in said
    assert SECRET not in said
    assert "Traceback" not in said
    if "refused" in case:
        assert jodpy.ls() == []
        return
    script, module = jodpy.mls(*case["put"].split()).text, types.ModuleType("script")
    monkeypatch.setitem(sys.modules, "script", module)
    monkeypatch.setenv("JOB_PASSWORD", SECRET)
    exec(script, vars(module))
    live = prompt.value(case["check"])
    assert repr(eval(case["check"], vars(module))) == live == case.get("gives", live), script
    assert [each for each in case.get("has", ()) if each not in script] == [], script
    assert [each for each in [*case.get("lacks", ()), SECRET] if each in script] == [], script
