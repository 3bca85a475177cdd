"""Seeded random input. Set JOD_FUZZ to multiply the number of rounds."""

import os
import random
import sqlite3
from contextlib import closing, suppress

import pytest
from etl.sql import STANDARD_SQL, bare_code, scan_sql, split_statements
from sql_engines import TRANSACTIONAL, on
from sqlsteps.context import JobContext
from sqlsteps.engines.on_clickhouse import ClickHouseEngine
from sqlsteps.engines.on_spark import SparkEngine
from sqlsteps.engines.on_sqlite import SqliteEngine
from sqlsteps.expansion import ReferenceFiller
from sqlsteps.parsing import parse_job
from sqlsteps.references import halve_percents, scan_job_sql
from sqlsteps.templates import TemplateFiller, template_text
from utils.errors import UserError

ROUNDS = int(os.environ.get("JOD_FUZZ", "1"))
DIALECTS = [STANDARD_SQL, SqliteEngine.dialect, SparkEngine.dialect, ClickHouseEngine.dialect]
SQL_MARKS = [*"'\"`\\;\n\r{}()[]:,#%=e r.-$é", "--", "/*", "*/", "$$", "$a$", "create trigger ", " begin ", " end "]
USE_MARKS = ["${", "@{", "#{", "${v}", "${w:", "@{t}", "@{u(x=", ")}", "#{x}", "${echo(", "${list}", "v"]
JOB_MARKS = [
    "\n-- target=",
    "temp.",
    "func.",
    "check.",
    "log",
    "f(",
    ", if=",
    "\n-- config: ",
    "\n-- include=",
    "a.sql",
]


def random_text(chance, marks, most=14):
    return "".join(chance.choices(marks, k=chance.randrange(most)))


def filled(sql, dialect, value):
    context = JobContext()
    context.add_vars({"v": value})
    context.add_list_vars({"list": [1]})
    context.functions["echo"] = str
    return ReferenceFiller(context, dialect).fill(sql)


def test_any_job_is_parsed_or_refused():
    chance, marks, parsed = random.Random(1), SQL_MARKS + USE_MARKS + JOB_MARKS * 6, 0
    for _ in range(2000 * ROUNDS):
        text = f"-- target=log.a\n{random_text(chance, marks)}"
        with suppress(UserError):
            steps = parse_job(text, includes={"a.sql": random_text(chance, marks)}).steps
            assert [step.number for step in steps] == list(range(1, len(steps) + 1))
            parsed += 1
    assert parsed > 500 * ROUNDS


def test_pieces_add_up_to_their_text():
    chance = random.Random(2)
    for _ in range(3000 * ROUNDS):
        text, dialect = random_text(chance, SQL_MARKS + USE_MARKS), chance.choice(DIALECTS)
        with suppress(UserError):
            assert "".join(piece.text for piece in chance.choice([scan_sql, scan_job_sql])(text, dialect)) == text
            assert len(bare_code(text, dialect)) == len(text)
            assert all(statement in text for statement in split_statements(text, dialect))
            assert halve_percents(text, dialect).replace("%", "") == text.replace("%", "")


def test_any_step_is_expanded_or_refused_and_no_value_leaves_its_quotes():
    chance, marks = random.Random(3), SQL_MARKS + USE_MARKS * 3
    for _ in range(2000 * ROUNDS):
        text, dialect = random_text(chance, marks), chance.choice(DIALECTS)
        quote, inside = chance.choice("'\"`"), random_text(chance, ["${v}", "${v}", "${w:a}", "\\${v}", "\\\\"], 5)
        pieces = scan_sql(filled(f"select {quote}{inside}{quote}, 1", dialect, text), dialect)
        assert [piece.kind for piece in pieces] == ["code", "quoted", "code"]
        with suppress(UserError):
            templates = {name: template_text(random_text(chance, marks, 5), dialect) for name in "tu"}
            filled(TemplateFiller(templates, dialect).fill(text), dialect, "1")


def test_sqlite_agrees_on_statements_and_values():
    chance, dialect = random.Random(4), SqliteEngine.dialect
    with closing(sqlite3.connect(":memory:")) as connection:
        for _ in range(500 * ROUNDS):
            value, remark = random_text(chance, SQL_MARKS + USE_MARKS), random_text(chance, "'\"`;-[${}")
            script = filled(f"select '${{v}}' /*{remark}*/; --{remark}\n;select '${{v}}' as [a;']", dialect, value)
            assert [connection.execute(statement).fetchall() for statement in split_statements(script, dialect)] == [
                [(value,)]
            ] * 2


@on(*TRANSACTIONAL)
@pytest.mark.parametrize("seed", range(ROUNDS))
def test_random_views_and_outputs_give_what_a_model_does(db, seed):
    """Each name stands for a list of (partition, number) rows: a table's as it is now, a view's as it was defined."""
    chance, schema = random.Random(seed), "public" if db.name == "postgres" else "main"
    tables = {"a": [("p", 1)], "b": [("q", 2)]}
    db.query("; ".join(f"create table {name} as select '{k}' as k, {n} as n" for name, [(k, n)] in tables.items()))
    lasting = {name: lambda name=name: tables[name] for name in tables}
    names, steps, expected = lasting | {f"{schema}.{name}": rows for name, rows in lasting.items()}, [], {}
    for number in range(14):
        (left, lefts), (right, rights) = chance.choices(list(names.items()), k=2)
        query = f"select k, n + {number} as n from {left} union all select k, max(n) from {right} group by k"

        def rows(lefts=lefts, rights=rights, number=number):
            return [(k, n + number) for k, n in lefts()] + list(dict(sorted(rights())).items())

        if chance.random() < 0.6:
            names[name := chance.choice("abc")] = rows
            steps.append(f"temp.{name}\n{query}")
        else:
            name, append, new = chance.choice("ab"), chance.random() < 0.3, rows()
            tables[name] = new + [row for row in tables[name] if append or row[0] not in dict(new)]
            steps.append(
                f"variables\nselect '{'append' if append else 'overwrite'}' as save_mode, '' as __partition__k"
            )
            steps.append(f"output.{schema}.{name}\n{query}")
        read = chance.choice(list(names))
        steps.append(f"variables\nselect sum(n) as sum{number} from {read}")
        expected[f"sum{number}"] = str(sum(n for _, n in names[read]()))
    found = db.run("".join(f"-- target={step}\n" for step in steps)).variables
    assert {name: found[name] for name in expected} == expected
    assert {name: sorted(db.query(f"select * from {name}")) for name in tables} == {
        name: sorted(held) for name, held in tables.items()
    }
