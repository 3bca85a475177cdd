"""`run`: link something and run it."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from jodpy.errors import UsageError
from jodpy.link.forms.environment import own
from jodpy.link.forms.requirements import environment_of
from jodpy.link.plan import Plan, Wanted
from jodpy.link.recipe import Recipe
from jodpy.program.graph import Unit
from jodpy.runner import execute, guest, jobs
from jodpy.store.modules import Module
from jodpy.store.path import DictionaryPath


def run(
    name: str,
    *arguments: str,
    define: Sequence[str] = (),
    external: Sequence[str] = (),
    carry: Sequence[str] = (),
    include: Sequence[str] = (),
    declare: Sequence[str] = (),
    python: str | os.PathLike[str] = "",
    stored: bool = False,
    restore: bool = True,
    notify: Callable[[Sequence[str]], None] = lambda notes: None,
) -> int:
    """Run a function, module, group or job file as its script would run. Returns the exit status.

    It runs in the environment `python`, else the project's, else the active one, else in this process.
    There, afterwards, `__main__`, `sys.argv` and `sys.path` are put back, if `restore`.
    Before it starts, `notify` is given notes on files that are gone.
    """
    with ExitStack() as stack:
        # The dictionaries are closed again before any stored code runs, so that it keeps no writer waiting.
        with DictionaryPath() as path:
            recipe = Recipe([name], "", define, external, carry=carry, include=include, declare=declare)
            runner = jobs.runner_for(path, jobs.suffix_of(name)) if jobs.is_job(path, name) else None
            if runner and runner.run:
                plan = Plan(path, recipe._replace(names=(), main=f"word:{runner.run}"))
                plan.job_files = jobs.stored_files(path, name)
                arguments = (str(stack.enter_context(jobs.job_file(path, name))), *arguments)
            else:
                plan = _plan(path, recipe)
            plan.in_place = True
            ready, file = execute.prepare(plan, stored, _traceback_name), _entry_file(plan, name)
            # Shipped words, and the job files that they run, need the libraries that were installed with jodpy.
            is_shipped = runner.dictionary.shipped if runner else _is_shipped(plan)
            environment = own() if is_shipped and not python else environment_of(path, os.fspath(python))
        notify(ready.gone)
        if environment.is_own:
            return guest.run_as_main(ready.program, ready.codes, file, [name, *arguments], restore)
        return execute.run_in(environment, ready.program, file, [name, *arguments])


def _entry(plan: Plan) -> Module:
    assert plan.main
    return plan.main.module if isinstance(plan.main, Wanted) else plan.main


def _is_shipped(plan: Plan) -> bool:
    dictionary = _entry(plan).dictionary
    return bool(dictionary and dictionary.shipped)


def _plan(path: DictionaryPath, recipe: Recipe) -> Plan:
    if jobs.is_job(path, name := recipe.names[0]):
        return jobs.plan_for(path, recipe, to_run=True)
    found = path.search(name)
    if found is None and Path(name).is_file():
        raise UsageError(
            f"no open dictionary can run {name}",
            "A job file is Python, or of a kind that a dictionary has a runner for.",
        )
    if found is None or found.kind != "group":
        return Plan(path, recipe._replace(names=(), main=name))
    plan = Plan(path, recipe)
    if plan.main is None:
        raise UsageError(
            f"group {found.name} has no entry point", f"Give it one with `jod grp {found.name} --main NAME`."
        )
    return plan


def _traceback_name(unit: Unit) -> str:
    """A file that was just read is named by its path. A stored module may differ from its file."""
    assert unit.module
    is_unstored = unit.module.dictionary and unit.module.dictionary.file.name == ":memory:"
    return str(unit.module.path) if is_unstored else execute.file_name(unit)


def _entry_file(plan: Plan, name: str) -> str:
    """`__file__` for the run: the entry's own file, so that what lies beside it is found."""
    return str(_entry(plan).path or Path(name).absolute())
