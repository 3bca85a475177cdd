"""The worker pool, when a worker dies at a bad moment."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import utils

KILLED = """
import os, threading
from utils.errors import UserError
from utils.parallel import parallel_map

def answer(data):
    threading.Timer({seconds}, os.kill, [os.getpid(), 9]).start()
    return data * 200

try:
    for _ in parallel_map(answer, [bytes(100_000)] * 1000, 2):
        pass
except UserError as error:
    print(error.cause)
"""


@pytest.mark.parametrize("seconds", [0.01, 0.03, 0.06])
def test_a_worker_that_is_killed_while_it_sends_a_large_result_fails_the_run(seconds, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    env = {**os.environ, "PYTHONPATH": str(Path(utils.__file__).parents[1]), "TMPDIR": str(scratch)}
    command = [sys.executable, "-c", KILLED.format(seconds=seconds)]
    assert subprocess.run(command, env=env, capture_output=True, text=True, timeout=60).stdout == "a worker died\n"
    assert list(scratch.iterdir()) == []
