"""What goes into a flow's script."""

from pathlib import Path

import pytest
from utils.errors import UserError

from flows.building import build_flow
from flows.packing import pack_flow
from flows.starter import init


def test_the_starter_runs_and_packs_with_only_its_mod(flow_command, capfd):
    init()
    with pytest.raises(UserError, match="already has"):
        init()
    assert flow_command(Path("etl.yml").read_text()) == 0
    assert "Hello world" in capfd.readouterr().out
    source = pack_flow("etl.yml", {}.__getitem__)["__main__"]
    assert ("commands_mod" in source, "files_mod" in source) == (True, False)


def test_a_script_holds_a_plug_ins_text_and_imports_what_it_requires(write_files):
    template = "a: {rowjobs: {x: {plugin: tidy.py, source: in.csv, target: out.csv}}}"
    plugin = "import csv, pandas, rates\nfrom etl_base import EtlBase\ntry: import numpy\nexcept ImportError: pass"
    write_files({"flow.yml": template, "tidy.py": plugin, "rates.py": "VAT = 25"})
    source = build_flow("flow.yml", {}.__getitem__)["__main__"]
    assert "VAT = 25" in source
    assert [line for line in source.splitlines() if line.startswith("    import")] == ["    import pandas"]
