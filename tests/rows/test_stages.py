"""Staged pipelines, rules and the parallel map."""

import io
import json
import multiprocessing
import os
import pickle
import re
import sys
import time
from datetime import date
from itertools import count, islice
from pathlib import Path

import pytest
from etl import rules
from etl.audit import audit_log
from etl.database import connect
from etl.plugins import OFFERED_MODULES
from etl.rules import all_of, any_of, as_rule, between, column, matches, none_of, one_of, present, reads_as
from etl.stages import DEFAULT_AUDIT, pipeline, retrying, run_pipeline
from utils.errors import UserError
from utils.parallel import parallel_map

both = pytest.mark.parametrize("workers", [1, 2])


def log():
    with connect(DEFAULT_AUDIT) as db:
        return audit_log(db)


def fail(*_):
    raise ValueError("broken on purpose")


@both
def test_a_file_of_plain_functions_runs_in_order_and_is_audited(workers):
    Path("in.txt").write_text("1\n2\n3\nx\n40\n")
    Path("stages.py").write_text(
        "from etl.rules import between\n"
        "RULES = between(0, 10)\n"
        "def prior(): open('steps', 'w').close()\n"
        "def extract(source):\n    with open(source) as file: yield from file\n"
        "def transform(line): return None if int(line) == 2 else int(line)\n"
        "def load(records, target):\n    with open(target, 'w') as file: print(*records, file=file)\n"
        "def after(target, counts):\n    with open('steps', 'a') as file: print(target, counts['written'], file=file)\n"
    )

    assert pipeline("stages.py", "in.txt", "out.txt", workers, max_rejects=2) == (5, 2, 1, 2)

    assert (Path("out.txt").read_text(), Path("steps").read_text()) == ("1 3\n", "out.txt 2\n")
    rejects = list(map(json.loads, Path("out.txt.rejects.jsonl").read_text().splitlines()))
    assert [reject["data"] for reject in rejects] == ["x\n", "40\n"]
    assert rejects[1]["reason"] == "40 must be at least 0 and at most 10"
    _, load, _ = entries = log()
    assert [(entry.stage, entry.outcome) for entry in entries] == [("prior", "ok"), ("load", "ok"), ("after", "ok")]
    assert (load.rows_read, load.rows_written, load.rows_skipped, load.rows_rejected) == (5, 2, 1, 2)
    assert (load.file, len(load.checksum), json.loads(load.detail)["target"]) == ("in.txt", 64, "out.txt")


def test_every_stage_is_optional(feed, read):
    given = feed()
    assert run_pipeline("in.csv", "sqlite:///x.db#t") == (60, 60, 0, 0)
    run_pipeline("sqlite:///x.db#t", "out.csv")
    assert read("out.csv") == given


@pytest.mark.parametrize(("own_load", "workers"), [(False, 1), (True, 1), (True, 2)])
@pytest.mark.parametrize("stage", ["prior", "extract", "transform", "load", "after"])
def test_a_failure_is_logged_with_its_stage_and_cause(feed, stage, own_load, workers):
    feed()
    stages = {"load": lambda records, target: Path(target).write_text(str(list(records)))} if own_load else {}

    with pytest.raises(UserError, match="broken on purpose"):
        run_pipeline("in.csv", "out.csv", workers=workers, retries=0, **stages | {stage: fail})

    [failed] = [entry for entry in log() if entry.outcome != "ok"]
    assert (failed.stage, failed.outcome, failed.rows_written) == (stage, "failed", 0)
    assert "ValueError: broken on purpose" in failed.detail
    assert Path("out.csv").exists() == (stage == "after")


def test_failures_outside_the_users_functions_are_logged_too():
    Path("stages.py").write_text("def extract(:")
    with pytest.raises(UserError):
        pipeline("stages.py", "in.csv", "out.csv")
    with pytest.raises(UserError):
        run_pipeline("gone.csv", "out.csv")
    assert [entry.stage for entry in log()] == ["setup", "extract"]


def test_a_password_in_a_failure_stays_out_of_the_log():
    with pytest.raises(UserError):
        run_pipeline("ftp://ann:tiger@127.0.0.1/x", "out.csv", extract=lambda url: int(url), retries=0)
    assert "ValueError" in log()[0].detail
    assert "tiger" not in str(log())


@both
def test_records_flow_lazily(workers):
    made, lead = count(), []

    def load(records):
        lead.extend(record - index for index, record in enumerate(islice(records, 20_000)))

    with pytest.raises(UserError, match="before it had read all"):
        run_pipeline(extract=lambda: made, load=load, workers=workers)
    assert lead == [0] * 20_000
    assert next(made) < 27_000
    assert not multiprocessing.active_children()


def test_a_load_cannot_swallow_a_failure_or_spoil_its_target():
    def load(records, target):
        with open(target, "a") as file:
            try:
                file.writelines(f"{record}\n" for record in records)
            except Exception:
                file.write("ignored")

    Path("out.txt").write_text("old\n")
    with pytest.raises(UserError, match="row 3: ZeroDivisionError"):
        run_pipeline("", "out.txt", extract=lambda: [2, 1, 0], transform=lambda n: 2 // n, load=load)
    run_pipeline("", "out.txt", extract=lambda: [7], load=load)
    assert Path("out.txt").read_text() == "old\n7\n"
    assert sorted(os.listdir()) == ["etl_audit.db", "out.txt"]


def test_an_extract_may_fill_one_dict_again(read):
    def extract():
        row = {}
        for row["n"] in range(9):
            yield row

    run_pipeline("", "out.jsonl", extract=extract)
    assert read("out.jsonl") == [{"n": n} for n in range(9)]


def flaky(*attempts):
    """A source that yields each list in turn, and fails after all but the last."""
    left = list(attempts)

    def produce():
        yield from left.pop(0)
        if left:
            raise ConnectionError("reset")

    return produce


def test_extraction_retries_with_back_off_and_repeats_no_record(monkeypatch):
    monkeypatch.setattr(time, "sleep", (waits := []).append)
    assert list(retrying(flaky([], [1, 2], [1, 2, 3], [1, 2, 3, 4]))) == [1, 2, 3, 4]
    assert waits == [1, 2, 4]
    assert list(retrying(flaky([1, 2], [1], [1, 2, 3]))) == [1, 2, 3]
    with pytest.raises(ConnectionError):
        list(retrying(flaky([], [], []), retries=1))


@pytest.mark.parametrize("read", [lambda: sys.stdin, lambda: sys.stdin.read().split(), lambda: sys.stdin.buffer])
def test_standard_input_is_not_read_again_without_its_first_record(monkeypatch, read):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"x\n2\n")))
    with pytest.raises(UserError, match="standard input can be read only once"):
        list(retrying(lambda: map(int, read()), wait=0))


def test_a_pipe_is_not_read_again():
    os.mkfifo("pipe")
    with pytest.raises(UserError, match="reset"):
        run_pipeline("pipe", "out.csv", extract=flaky([], [{"n": 2}]), wait=0)


@pytest.mark.parametrize("again", [[2, 1, 3], [1]])
def test_a_retry_that_gives_other_records_fails(again):
    with pytest.raises(UserError, match="not the same"):
        list(retrying(flaky([1, 2], again), wait=0))


@pytest.mark.parametrize(
    ("rule", "good", "bad"),
    [
        (any_of("a", int), ["a", 1], ["b", True, None]),
        (all_of(str, re.compile("[a-c]+"), str.islower), ["abc"], ["abcd", "", 1]),
        (one_of(between(0, 10), between(5, 20)), [1, "15"], [7, 30, "x"]),
        (none_of(None, {"NA", "N/A"}), ["", 0], [None, "NA"]),
        (between(0.1, 1), ["0.1", 0.1, 1], ["NaN", float("nan"), None, "", "1.01", "10"]),
        (between(high=date(2024, 1, 31)), ["2024-01-31", date(2020, 1, 1)], ["2024-02-01", "31/01/2024", 5]),
        (as_rule(range(0, 10, 2)), [2, "4"], [3, 10, "", 2.5]),
        (reads_as("decimal(4,2)"), ["1.5"], ["1.555", ""]),
        (column("zip", present(), matches(r"\d{5}")), [{"zip": "00501"}], [{}, {"zip": "00501\n"}]),
        (any_of({"kind": "gift"}, {"price": between(low=1)}), [{"kind": "gift"}, {"price": "2"}], [{"price": "0"}]),
    ],
)
def test_rules_combine_and_pickle(rule, good, bad):
    rule = pickle.loads(pickle.dumps(rule))
    assert [value for value in good + bad if rule(value)] == good
    assert all("must be" in rule.reason(value) for value in bad)


def test_the_map_keeps_order_and_raises_the_first_failure():
    def slow_at_first(n):
        time.sleep(0.2 if n == 0 else 0)
        return 10 // (3 - n)

    def items():
        yield from range(5)
        raise OSError

    results = parallel_map(slow_at_first, items(), 3)
    assert list(islice(results, 3)) == [3, 5, 10]
    with pytest.raises(ZeroDivisionError):
        next(results)
    assert not multiprocessing.active_children()


def test_a_linked_script_offers_every_rule():
    public = {name for name, word in vars(rules).items() if getattr(word, "__module__", "") == rules.__name__}
    assert set(OFFERED_MODULES["etl.rules"]) == {name for name in public if name[0] != "_"} - {"Checked"}
