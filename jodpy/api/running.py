"""`run`: link something and run it."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from jodpy.errors import UsageError
from jodpy.link.build import link
from jodpy.link.plan import Plan, Wanted
from jodpy.link.recipe import Recipe
from jodpy.runner import execute, jobs
from jodpy.store.path import DictionaryPath


def run(
    name: str,
    *arguments: str,
    define: Sequence[str] = (),
    external: Sequence[str] = (),
    carry: Sequence[str] = (),
    include: Sequence[str] = (),
    beside: Sequence[str] = (),
    stored: bool = False,
    restore: bool = True,
) -> int:
    """Run a function, module, group or job file in this process, as its script would run. Returns the exit status.

    Afterwards `__main__`, `sys.argv` and `sys.path` are put back, if `restore`.
    """
    with ExitStack() as stack:
        # The dictionaries are closed again before any stored code runs, so that it keeps no writer waiting.
        with DictionaryPath() as path:
            recipe = Recipe([name], "", define, external, carry=carry, include=include, beside=beside)
            runner = jobs.runner_for(path, jobs.suffix_of(name)) if jobs.is_job(path, name) else None
            if runner and runner.run:
                plan = Plan(path, recipe._replace(names=(), main=f"word:{runner.run}"))
                plan.job_files = jobs.stored_files(path, name)
                arguments = (str(stack.enter_context(jobs.job_file(path, name))), *arguments)
            else:
                plan = _plan(path, recipe)
            script = link(plan, stored, metadata=False)
            codes, file = execute.compiled(script), _entry_file(plan, name)
        return execute.run_as_main(codes, script.code, file, [name, *arguments], restore)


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


def _entry_file(plan: Plan, name: str) -> str:
    """`__file__` for the run: the entry's own file, so that what lies beside it is found."""
    module = plan.main.module if isinstance(plan.main, Wanted) else plan.main
    link = module.dictionary.file_link("module", module.name) if module and module.dictionary else None
    return str(link.path if link else Path(name).absolute())
