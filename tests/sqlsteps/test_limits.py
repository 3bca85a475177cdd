"""Jobs past a limit are refused under a memory cap, and those just within it work."""

import os
import subprocess
import sys

from etl.sql import split_statements
from sqlsteps.context import JobContext
from sqlsteps.expansion import ReferenceFiller
from sqlsteps.parsing import parse_job
from sqlsteps.templates import TemplateFiller

CAPPED = """
import resource, sys
from sqlsteps.running import run_sql_job
from utils.errors import UserError

resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
for job in sys.argv[1:]:
    try:
        run_sql_job(job, "sqlite://", {"big": "x" * 2_600_000}, report=False)
    except UserError as error:
        print(error.cause)
"""
LOG = "-- target=log.a\n"


def templates(bodies):
    return "".join(f"-- target=template.t{n}\n{body}\n" for n, body in enumerate(bodies))


def test_jobs_past_a_limit_are_refused(write):
    parts = {f"deep{n}.sql": f"-- include=deep{n + 1}.sql" for n in range(52)}
    parts |= {f"wide{n}.sql": f"-- include=wide{n + 1}.sql\n" * 9 * (n < 20) for n in range(21)}
    parts["long.sql"] = "-" * 3_000_000
    nested = "@{t0(x=" * 5 + "@{t%d}" + ")}" * 5
    refusals = [
        ("-" * 10_000_001, "over the limit of 10,000,000 bytes"),
        ("\n" * 9_000_000, "more than 200,000 lines"),
        ("-- include=long.sql\n" * 9000, "more than 10,000,000 characters in the job"),
        ("-- include=deep0.sql", "nest more than 50 deep"),
        ("-- include=wide0.sql", "more than 10,000 includes"),
        (templates(f"@{{t{n + 1}}}" * 9 * (n < 20) for n in range(21)) + LOG + "@{t0}", "more than 20,000 uses"),
        (templates(["#{x}" * 2000]) + LOG + "@{t0(x=" * 4 + "a" + ")}" * 4, "10,000,000 characters from templates"),
        (templates(["#{x}", *(nested % n for n in range(2, 52))]) + LOG + "@{t1}", "nest more than 50 deep"),
        ("-- target=variables\nselect '${big}${big}' as big\n" * 40, "10,000,000 characters from variables"),
        (f"-- target=func.max({'x${big}, ' * 1000})", "10,000,000 characters from variables"),
    ]
    jobs = {f"job{n}.sql": text for n, (text, _) in enumerate(refusals)}
    write({name: text.encode() for name, text in (parts | jobs).items()}, ".")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run([sys.executable, "-c", CAPPED, *jobs], capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr
    for (_, cause), line in zip(refusals, done.stdout.splitlines(), strict=True):
        assert cause in line


def test_input_at_the_limits_works():
    includes = {f"{n}.sql": f"-- include={n + 1}.sql" for n in range(1, 50)} | {"50.sql": "select 1"}
    assert parse_job(LOG + "-- include=1.sql", includes=includes).steps[0].body == "select 1"
    assert len(parse_job(LOG + ("x" * 48 + "\n") * 199_999).steps[0].lines) == 200_000
    assert TemplateFiller({f"t{n}": f"@{{t{n + 1}}}" for n in range(1, 50)} | {"t50": "a"}).fill("@{t1}") == "a"
    (context := JobContext()).add_vars({"v": "x" * 1000})
    assert len(ReferenceFiller(context).fill("$$" + "'${v}'," * 10_000 + "$$")) == 10_030_004
    assert len(split_statements("create trigger t begin " + "select 1;" * 20_000 + "end; select 2")) == 2
