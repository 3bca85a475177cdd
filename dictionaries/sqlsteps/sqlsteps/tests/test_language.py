"""The language: headers, references, calls, templates, includes and special variables."""

from pathlib import Path

import pytest
from etl.sql import STANDARD_SQL, split_statements
from utils.errors import UserError

from sqlsteps.context import JobContext
from sqlsteps.expansion import ReferenceFiller
from sqlsteps.parsing import parse_job, read_job
from sqlsteps.processor import SqlProcessor
from sqlsteps.references import halve_percents
from sqlsteps.templates import TemplateFiller


def filled_sql(sql, dialect=STANDARD_SQL, **variables):
    context = JobContext()
    context.add_vars(variables)
    context.functions = {"show": lambda *arguments: "|".join(map(repr, arguments)), "echo": str}
    return ReferenceFiller(context, dialect).fill(sql)


def test_headers():
    job = parse_job(
        "-- why\n  -- TARGET =variables, if=f(a.b)\r\n---- target=temp.x\n-- -- target=temp.y\n--target = 95%\n"
        "-- target=log.a_${b},if=g()\n/*\n-- target=hive.c.dw.t\n*/"
    )
    assert [(step.target, step.condition) for step in job.steps] == [
        ("variables", ("f", ["a.b"])),
        ("log.a_${b}", ("g", [])),
        ("output.c.dw.t", None),
    ]


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("select 1", "no step"),
        ("-- why\nuse shop;\n-- target=log.a", ":2: this SQL is before the first step"),
        ("-- target=func.f()\n--target=output.dw.t\nselect 1", ":2: this is nearly a header"),
        ("--backend: spark\n-- target=log.a", ":1: this is nearly a setting"),
        (" -- config: a.b=c\n-- target=log.a", ":1: this is nearly a setting"),
        ("-- target=log.a\n-- include=a.sql -- why", ":2: this is nearly an include"),
        ("-- target= temp.a", ":1: unknown step kind"),
        ("-- target=Temp.a", "Did you mean `-- target=temp`"),
        ("-- target=temp", "needs a name"),
        ("-- target=temp.a if=bool()", "condition cannot be read"),
        ("-- target=variables if=bool()", "unknown step kind"),
        ("\n-- target=temp.a, if=f(1) and g()", ":2: `f.* is not a single call"),
        ("-- target=temp.a, if=f(g(1))", "not a single call"),
        ("-- target=action.a, if bool()", "condition cannot be read"),
        ("-- target=temp.a -- once more", "cannot name a temp step"),
        ("-- target=cache.a_${b}", "cannot name a cache step"),
        ("-- target=temp.dw.a", "cannot name a temp step"),
        ("-- target=action.a\ndelete from t\0 where n = 1", ":2: this is not text"),
        ("-- target=func.f", "not a single call"),
        ("-- config: nothing\n-- target=temp.a", ":1: this setting"),
        ("-- target=temp.a\n-- include=gone.sql", ":2: there is no file gone.sql"),
    ],
)
def test_a_bad_job_is_refused_before_any_step(text, says):
    with pytest.raises(UserError, match=says):
        parse_job(text)


def test_setting_lines_count_only_in_the_main_file():
    text = "-- include=a.sql\n-- backend: postgres -- for now\n-- backend: spark\n-- config: k = a=b"
    job = parse_job(text, includes={"a.sql": "-- prepare-sql: drop table t\n-- target=log.a"})
    assert (job.backend, job.prepare, job.config) == ("postgres", [], {"k": "a=b"})


def test_files_as_windows_saves_them(write_files):
    write_files(
        {"job.sql": b"\xef\xbb\xbf-- target=temp.a\r\nselect 'a\r\n\r\nb'\r\n", "old.sql": b"-- target=log.a\n'\xe9'"}
    )
    assert [step.body for step in read_job("job.sql").steps] == ["select 'a\n\nb'"]
    with pytest.raises(UserError, match=r"old\.sql:2: this is not UTF-8"):
        read_job("old.sql")


def test_includes_are_found_here_and_then_beside_their_includer(write_files):
    files = {"jobs/job.sql": "-- target=log.a\nselect\n--include = lib/a.sql\n-- include=c.sql\n-- include=c.sql"}
    write_files(files | {"jobs/lib/a.sql": "-- include=b.sql", "jobs/lib/b.sql": "b", "c.sql": "c", "jobs/c.sql": "no"})
    assert read_job("jobs/job.sql").steps[0].body == "select\nb\nc\nc"
    Path("jobs/job.sql").write_text(f"-- config: easy_sql.skip_duplicate_include=true\n{files['jobs/job.sql']}")
    assert read_job("jobs/job.sql").steps[0].body == "select\nb\nc"
    write_files({"jobs/job.sql": files["jobs/job.sql"], "jobs/lib/b.sql": "-- include=a.sql"})
    with pytest.raises(UserError, match=r"b\.sql:1: the includes form a cycle: a\.sql -> b\.sql -> a\.sql"):
        read_job("jobs/job.sql")


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("${Q} '${q}' \"${d}\"", "a'b 'a''b' \"a\"\"b\""),
        ("/* ${no} /* ${no} */ */ -- ${no}", "/* ${no} /* ${no} */ */ -- ${no}"),
        ("'a\n\n;${n}' ${none} ${unset:}|${unset:${n}}|${none:x}", "'a\n\n;-1' None |-1|None"),
        ("'${unset:it''s}' ${unset:'--'} ${n}", "'it''s' '--' -1"),
        ("5 -${n} -${unset:}${n}", "5 - -1 - -1"),
        ("E'\\${n}${q}'", "E'\\\\-1a\\'b'"),
        ("${a:" * 7 + "deep" + "}" * 7, "deep"),
        ("E'${q}\\'${q}'", "E'a\\'b\\'a\\'b'"),
        ("$$ ${q} '${q}' $$ $x$it's ${q}$x$", "$$ a'b 'a''b' $$ $x$it's a'b$x$"),
        ("${show(${list}, x ${n}, ${unset:1,2}, ${none})}", "'a,b'|'x -1'|'1,2'|'None'"),
        ("${show()}|${ show( a ) }|'${echo(${q})}'", "|'a'|'a''b'"),
        ("${code} ${${pointer}}", "${echo(1)} -1"),
        ("'${' || x || '}' '{a}' $1", "'${' || x || '}' '{a}' $1"),
    ],
)
def test_references(sql, expected):
    variables = {"q": "a'b", "d": 'a"b', "n": -1, "none": None, "list": "a,b", "code": "${echo(1)}", "pointer": "N"}
    assert filled_sql(sql, **variables) == expected


@pytest.mark.parametrize(
    ("sql", "says"),
    [
        ("'${my-name}'", "unknown variable my-name"),
        ("'${my-name:x}'", "cannot be read"),
        ("'${v:a' || 'b'", "cannot be read"),
        ("'" + "${a:" * 8 + "}" * 8 + "'", "at most 7 deep"),
        ("${show(${unset})}", "unknown variable unset"),
        ("${show(${echo(1)})}", "not a single call"),
        ("${eval(1)}", "unknown function eval"),
        ("$$${v}$$", "would end its quotes"),
        ("/* ${v}", "not closed"),
    ],
)
def test_bad_references(sql, says):
    with pytest.raises(UserError, match=says):
        filled_sql(sql, v="$$")


def test_statements():
    trigger = "create trigger t after insert on a begin update b set n = case when 1 then 2 end; delete from c; end"
    assert split_statements(f"{trigger}; do $$ a; b $$;; begin; end") == [trigger, "do $$ a; b $$", "begin", "end"]
    assert halve_percents("select '%%' -- 5%") == "select '%' -- 5%"


def test_templates(job_db):
    job = job_db.run("""
        -- target=template.Inner
        '#{a}' || '${v}' -- closing remark
        -- target=template.outer
        @{ INNER(
            a = #{b}=${v}
        ) };
        -- target=variables
        select 'late' as v
        -- target=variables
        select @{outer(b=x)} as found
        """)
    assert job.variables["found"] == "x=latelate"
    with pytest.raises(UserError, match="template a uses itself: a -> b -> a"):
        job_db.run("-- target=template.a\n@{b}\n-- target=template.b\n@{a}\n-- target=log.x\n@{a}")
    with pytest.raises(UserError, match=r"<job>:1: step 1 \(log.x\): unknown template a, used at <job>:3"):
        job_db.run("-- target=log.x\nselect\n@{a}")


def test_a_template_needs_each_of_its_arguments_and_they_may_have_comments():
    fill = TemplateFiller({"t": "city = '#{city}' and n = #{n} /* #{old} */ and true"}).fill
    assert (
        fill("@{t(city=a--b, -- where\n n=' -- ' -- which\n)}") == "city = 'a--b' and n = ' -- ' /* #{old} */ and true"
    )
    with pytest.raises(UserError, match="template t is given no city"):
        fill("@{t(cty=Oslo, n=1)}")


def test_header_arguments_pass_values_whole(job_db):
    seen = []
    job_db.run(
        """
        -- target=list_variables
        select * from range(1500) as t(n)
        -- target=func.keep(${text}, ${none}, ${unset}, ${unset:a}, <${text}>, ${__dry_run__}, ${n}, ${__step__})
        select '${text}';
        -- target=func.never(${unset}x), if=bool(${none})
        ${unset}
        """,
        {"keep": lambda *arguments: seen.extend(arguments)},
        text="a, (b)",
        none=None,
    )
    assert seen[:-1] == ["a, (b)", None, None, "a", "<a, (b)>", False, list(range(1500))]
    assert seen[-1].select_sql == "select 'a, (b)'"


def test_variables_are_read_before_calls_run(job_db):
    def bump(context):
        context.add_vars({"n": 2})
        return 0

    assert (
        job_db.run("-- target=variables\nselect ${bump(${__context__})} + ${n} as m", {"bump": bump}, n=1).variables[
            "m"
        ]
        == "1"
    )


@pytest.mark.parametrize("name", ["eval", "exec", "open", "getattr", "compile", "call", "methodcaller", "input"])
def test_impure_builtins_are_not_functions(job_db, name):
    with pytest.raises(UserError, match=f"unknown function {name}"):
        job_db.run(f"-- target=func.{name}(1)")


@pytest.mark.parametrize(
    ("query", "says"),
    [
        ("select null as actual, null as expected", None),
        ("select 2 as ACTUAL, 2.0 as Expected", None),
        ("select 1 as actual, '1' as expected", "actual is 1, expected is '1'"),
        ("select 12345678901234567891.0 as actual, 12345678901234567892.0 as expected", "check failed"),
        ("select 1 as actual", "needs one column named actual and one named expected"),
        ("-- only a remark", "no query"),
    ],
)
def test_checks(job_db, query, says):
    if says is None:
        assert job_db.run(f"-- target=check.c\n{query}").reports[0].status == "succeeded"
    else:
        with pytest.raises(UserError, match=says):
            job_db.run(f"-- target=check.c\n{query}")


def test_a_log_shows_twenty_rows(job_db, capsys):
    job_db.run("-- target=log.many\nselect 'r' || n as r from range(100) as t(n)")
    assert capsys.readouterr().out.split()[-6:] == ["r18", "r19", "(the", "first", "20", "rows)"]


def test_percents_in_values_have_no_say_in_halving(job_db):
    job = "-- backend: postgres\n-- target=variables\nselect '%%${a}${b}' as found"
    assert job_db.run(job, a="%", b="%%").variables["found"] == "%%%%"


def test_a_handler_sees_a_failed_check_and_the_job_still_fails(job_db):
    errors = []
    job = "-- target=check.eq(1, 2)\n-- target=action.a\ncreate table after as select 1"
    with pytest.raises(UserError, match=r"1 of the steps failed.*\n<job>:1: step 1"):
        job_db.run(job, {"tell": lambda *_: errors.append}, __exception_handler__="tell({who}, x)")
    assert len(errors) == 1
    assert job_db.has("after")


def test_partition_checks(job_db):
    job_db.run("""
        -- target=variables
        select 1 as __create_hive_table__, '' as __partition__dt
        -- target=output.dw.t
        from (values ('20240102', 1), ('20240104', null)) as t(dt, id)
        """)
    calls = {
        "is_first_partition(dw.t, 20240102)": True,
        "is_not_first_partition(dw.t, 20240102)": False,
        "is_first_partition(dw.none, 20240102)": False,
        "previous_partition_exists(dw.t, 20240103)": True,
        "get_partition_or_first_partition(dw.t, 20230101)": "20240102",
        "get_partition_or_first_partition(dw.t, 20240103)": "20240103",
        "ensure_partition_exists(${__step__}, dw.t, dw.t, 20240104)": True,
        "ensure_partition_exists(${__step__}, dw.t, dw.none, 20240104)": False,
        "ensure_table_partition_exists(${__step__}, 20240101, dw.t)": False,
        "ensure_table_partition_or_first_partition_exists(${__step__}, 20240101, dw.t)": True,
        "ensure_partition_or_first_partition_exists(${__step__}, dw.t, 20240103)": False,
        "ensure_dwd_partition_exists(${__step__}, dw.t, 20240101, id)": True,
        "ensure_dwd_partition_exists(${__step__}, dw.t, 20240104, id)": False,
        "ensure_dwd_partition_exists(${__step__}, dw.t, 20240104)": True,
        "all_cols_prefixed_with_exclusion_expr(dw.t, p_, DT)": 't.id as "p_id"',
        "all_cols_without_one_expr(dw.t)": "t.dt, t.id",
    }
    job = job_db.run("".join(f"-- target=variables\nselect '${{{call}}}' as v{n}\n" for n, call in enumerate(calls)))
    assert dict(zip(calls, job.variables.values(), strict=True)) == {
        call: str(result) for call, result in calls.items()
    }
    with pytest.raises(UserError, match=r"dw\.none has no partition"):
        job_db.run("-- target=func.get_last_partition(dw.none)")


def test_extra_columns_templates_and_includes_from_python(job_db):
    job = "-- include=a.sql\n-- target=output.dw.t\nselect @{one} as n"
    includes = {"a.sql": "-- target=variables\nselect true as __create_output_table__"}
    SqlProcessor(job_db.target, job, {"source": "'shop'"}, templates={"One": "1"}, includes=includes).run()
    assert job_db.query("select * from dw.t") == [(1, "shop")]


def test_move_file(job_db, write_files):
    write_files({"a.txt": "new", "out/b.txt": "old"})
    job_db.run("-- target=func.move_file(a.txt, out/b.txt)\n-- target=func.move_file(out/b.txt, out/b.txt)")
    with pytest.raises(UserError, match=r"a\.txt: No such file"):
        job_db.run("-- target=func.move_file(a.txt, out/b.txt)")
    assert Path("out/b.txt").read_text() == "new"


@pytest.mark.parametrize("call", ["ge(N/A, 100)", "ge(${nothing}, 2024-01-01)", "max(1, x)", "add(08, 1)"])
def test_built_in_functions_do_not_guess_between_text_and_numbers(job_db, call):
    with pytest.raises(UserError, match=r"cannot (compare text|tell whether)"):
        job_db.run(f"-- target=log.it\nselect '${{{call}}}'", nothing=None)


def test_built_in_functions_take_numbers_and_truth_values_as_such(job_db):
    calls = {
        "lt(${nine}, 10)": "True",
        "add(${price}, 0.2)": "12345678901234567890123456789.30",
        "bool(${no})": "False",
        "not_(${nothing})": "True",
        "equal(${no}, false)": "True",
        "max(${nine}, 10)": "10",
        "contains(${ids}, 9)": "True",
        "eq(007, 7)": "False",
        "gt(08, 7)": "True",
        "max(08, 7)": "08",
        "max(${ids})": "9",
        "lt(2024-01-09, 2024-01-10)": "True",
        "len(${nine})": "1",
        "mine(${nine})": "'9'",
    }
    job = """
        -- target=variables
        select 9 as nine, 12345678901234567890123456789.10 as price, false as no, null as nothing
        -- target=list_variables
        select 9 as ids
        -- target=variables
        select """
    job += ", ".join(f"'${{{call}}}' as v{at}" for at, call in enumerate(calls))
    assert list(job_db.run(job, {"mine": repr}).variables.values())[4:] == list(calls.values())


def test_alerts(job_db, capsys):
    job = """
        -- target=variables
        select 'lt({n}, 10)' as rule, '{city} has {n}' as text,
            'alert_exception_handler(load, bo)' as __exception_handler__
        -- target=func.alert(${__step__}, ${__context__}, small, ${rule}, ${text}, ann)
        select * from (values ('Oslo', 9), ('Pune, IN', 10)) as t (city, n)
        -- target=check.bool()
    """
    sent = []
    with pytest.raises(UserError, match="1 of the steps failed"):
        job_db.run(job, {"send_alert": lambda *alert: sent.append(alert)})
    assert [(text[:15], users) for text, users in sent] == [("Pune, IN has 10", "ann"), ("load failed: <j", "bo")]
    job_db.run(job.rpartition("--")[0])
    assert "alert for ann: Pune, IN has 10" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["__savemode__", "__save_mode", "__partition_day"])
def test_a_misspelt_special_variable_is_refused(job_db, name):
    with pytest.raises(UserError, match="not a special variable"):
        job_db.run(f"-- target=variables\nselect 1 as __mine__, 'append' as {name}")
