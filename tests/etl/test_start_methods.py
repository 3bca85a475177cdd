"""The parallel words work however processes are started, as Python 3.14, macOS and Windows need."""

import subprocess
import sys
from pathlib import Path

import pytest

import jodpy

JOB = """
import json
import multiprocessing
from pathlib import Path

from etl.ingesting import ingest
from etl.profile_command import profile
from etl.row_command import rows
from utils.tables import cardinality


def everything(method: str):
    multiprocessing.set_start_method(method)
    yield cardinality(Path("in.csv")).rows
    yield ingest("in.csv", table="t", db="sqlite:///t.db").rows
    yield json.loads(profile("in.csv", json=True))["columns"][1]["greatest"]
    yield rows("plugin.py", "in.csv", "out.csv", workers=2).written
"""
PLUGIN = "import etl_base\nclass Etl(etl_base.EtlBase):\n    def transform_row(self, row): return row\n"


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_a_script_shares_its_work(write, method):
    jodpy.put(write({"job.py": JOB}))
    jodpy.mls(main="job.everything", out=Path("built.py"))
    Path("plugin.py").write_text(PLUGIN)
    Path("in.csv").write_text("note;n\n" + "".join(f"{'x' * 1000};{number},5\n" for number in range(4200)))
    done = subprocess.run([sys.executable, "-I", "built.py", method], capture_output=True, text=True)
    assert done.stdout.split() == ["4200", "4200", "4199.5", "4200"], done.stderr
