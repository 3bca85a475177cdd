"""What each kind of step does."""

import re
from decimal import Decimal

from etl.engines.base import QueryResult
from etl.sql import split_statements
from utils.errors import UserError
from utils.text import counted

from sqlsteps.context import shown_value, value_text
from sqlsteps.expansion import ReferenceFiller
from sqlsteps.outputs import output_options, output_table, verify_output, with_columns, write_output
from sqlsteps.references import without_semicolons
from sqlsteps.reports import StepReport, result_text
from sqlsteps.runs import JobRun
from sqlsteps.templates import template_text

# How many rows a `log` step prints.
LOGGED_ROWS = 20


def variables_step(run: JobRun, report: StepReport) -> None:
    """Make a variable of each column of the first row."""
    names, rows = run.engine.exact_rows(run.query(report), 1)
    for row in rows:
        texts = (None if value is None else value_text(value) for value in row)
        run.context.add_vars(dict(zip(names, texts, strict=True)))


def list_variables_step(run: JobRun, report: StepReport) -> None:
    """Make a list of each column."""
    names, rows = run.engine.exact_rows(run.query(report))
    run.context.add_list_vars({name: [row[at] for row in rows] for at, name in enumerate(names)})


def view_step(run: JobRun, report: StepReport) -> None:
    """Define the temp view of a `temp`, `cache` or `broadcast` step."""
    uncached = report.step.kind == "cache" and run.context.is_on("__no_cache__")
    run.engine.define_view(report.step.name, run.query(report), "temp" if uncached else report.step.kind)


def template_step(run: JobRun, report: StepReport) -> None:
    """Keep the body as a template."""
    run.context.templates[report.step.name.lower()] = template_text(report.step.body, run.engine.dialect)


def log_step(run: JobRun, report: StepReport) -> None:
    """Print the first rows."""
    result = run.engine.exact_rows(run.query(report), LOGGED_ROWS + 1)
    print(f"{report.step.name or 'log'}:\n{result_text(result, LOGGED_ROWS)}\n", flush=True)


def action_step(run: JobRun, report: StepReport) -> None:
    """Run each statement of the body."""
    report.select_sql = run.expanded(report.step.body)
    for statement in split_statements(report.select_sql, run.engine.dialect):
        run.engine.run(statement)


def func_step(run: JobRun, report: StepReport) -> object:
    """Make the header's call. Its function can read the expanded body in the report."""
    assert report.step.call
    report.select_sql = without_semicolons(run.expanded(report.step.body), run.engine.dialect)
    return ReferenceFiller(run.context).call(report.step.call)


def check_step(run: JobRun, report: StepReport) -> None:
    """Fail unless the header's call is true, or the query's rows are as expected."""
    if not (call := report.step.call):
        check_rows(run.engine.exact_rows(run.query(report)))
    elif not func_step(run, report):
        raise UserError("; ".join([f"the check failed: {call.function} is false", *report.messages]))


def check_rows(result: QueryResult) -> None:
    """Fail unless there are rows, and each has equal `actual` and `expected`."""
    names = [name.lower() for name in result.names]
    if names.count("actual") != 1 or names.count("expected") != 1:
        raise UserError("a check needs one column named actual and one named expected")
    if not result.rows:
        raise UserError("the check failed: its query gave no row")
    actual, expected = names.index("actual"), names.index("expected")
    wrong = [row for row in result.rows if not same_value(row[actual], row[expected])]
    if wrong:
        shown = [shown_value(value) for value in wrong[0]]
        count = f" in {len(wrong)} of {len(result.rows)} rows, first" if len(result.rows) > 1 else ""
        raise UserError(f"the check failed{count}: actual is {shown[actual]}, expected is {shown[expected]}")


def same_value(actual: object, expected: object) -> bool:
    """Compare as Python does, but take a float to mean the decimal that it is written as.

    >>> same_value(Decimal("0.10"), 0.1), same_value(2, 2.0), same_value(1, "1"), same_value(None, None)
    (True, True, False, True)
    """
    if {type(actual), type(expected)} == {Decimal, float}:
        return Decimal(str(actual)) == Decimal(str(expected))
    return actual == expected


def output_step(run: JobRun, report: StepReport) -> None:
    """Write the rows to a table or, in a dry run, make a temp view of them."""
    engine, table, options = run.engine, report.step.name, output_options(run.context)
    sql = with_columns(engine, run.query(report), run.extra_cols)
    if not engine.dry_run:
        count, unused = write_output(engine, table, sql, options)
        report.rows_written = count
        report.messages.append(f"{counted(count, 'row')} {'appended' if options.append else 'written'}")
        report.messages += [f"the table has no column {name}, so that was left out" for name in unused]
        return
    view = re.sub(r"\W", "_", f"{output_table(engine, table).name[:40]}_output_{report.step.number}")
    if options.partition and options.static is not None:
        sql = with_columns(engine, sql, {options.partition: engine.dialect.literal(options.static)})
    engine.define_view(view, sql)
    run.previews[report.step.number] = view
    types = run.context.is_on("__dry_run_verify_output_schema_type__")
    if types or run.context.is_on("__dry_run_verify_output_schema__"):
        verify_output(engine, table, sql, options, types)
    report.messages.append(f"not written; its rows are in the temp view {view}")


# What runs each kind of step.
STEP_RUNNERS = {
    "variables": variables_step,
    "list_variables": list_variables_step,
    "temp": view_step,
    "cache": view_step,
    "broadcast": view_step,
    "template": template_step,
    "log": log_step,
    "check": check_step,
    "func": func_step,
    "action": action_step,
    "output": output_step,
}
