"""Runs a template from Python, with every mod at hand."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

from utils.errors import UserError

from flows.auditing import audit_stages
from flows.console import Console
from flows.entries import Entry, Mod
from flows.mods.assertions import tests_mod
from flows.mods.charts import image_charts_mod
from flows.mods.commands import commands_mod
from flows.mods.files import files_mod
from flows.mods.hpcc import hpcc_desprays_mod, hpcc_ecls_mod, hpcc_sprays_mod
from flows.mods.interactives import interactives_mod
from flows.mods.mysql import mysqlimports_mod, mysqls_mod
from flows.mods.row_jobs import ingests_mod, rowjobs_mod
from flows.mods.sql_jobs import sqljobs_mod
from flows.mods.words import words_mod
from flows.reading import read_yaml
from flows.running import FlowRun, Listener
from flows.settings import Settings
from flows.walking import Flow

# Every built-in mod, by its key in a template.
BUILT_IN_MODS = {
    "commands": commands_mod,
    "desprays": hpcc_desprays_mod,
    "ecls": hpcc_ecls_mod,
    "files": files_mod,
    "hpcc-desprays": hpcc_desprays_mod,
    "hpcc-ecls": hpcc_ecls_mod,
    "hpcc-sprays": hpcc_sprays_mod,
    "image-charts": image_charts_mod,
    "ingests": ingests_mod,
    "interactives": interactives_mod,
    "mysqlimports": mysqlimports_mod,
    "mysqls": mysqls_mod,
    "rowjobs": rowjobs_mod,
    "sprays": hpcc_sprays_mod,
    "sqljobs": sqljobs_mod,
    "tests": tests_mod,
    "words": words_mod,
}


def run_flow(
    template: str | Path | dict[str, Any],
    chosen: str | None = None,
    *,
    variables: Mapping[str, Any] | None = None,
    settings: str | Path | dict[str, Any] | None = None,
    mods: Mapping[str, Mod | Callable[[Entry], Any]] | None = None,
    words: Mapping[str, Callable[..., Any]] | None = None,
    on_activity: Listener | None = None,
    echo: bool = True,
) -> dict[str, Any]:
    """Check and run a template, and give its result with the final `vars`. A failure raises FlowError.

    Args:
        template: A YAML or JSON file, or its content.
        chosen: The set, or the one activity, to run.
        variables: Starting values of vars, over the template's own.
        settings: A settings file, or its content.
        mods: Your own mods, by their key in the template.
        words: The functions that the `words` mod may call, by name.
        on_activity: Called as each activity ends, with its name, error, result, index and the total.
        echo: Show the output of commands.
    """
    if taken := sorted(BUILT_IN_MODS.keys() & (mods or {})):
        raise UserError(f"there is already a mod named {taken[0]}")
    name, content = ("flow", deepcopy(template)) if isinstance(template, dict) else (str(template), read_yaml(template))
    flow = Flow(name, content, {**BUILT_IN_MODS, **(mods or {})}, words or {}, auditor=audit_stages)
    run = FlowRun(flow, chosen, variables or {}, Settings(settings, Console(echo)))
    return {**run.run(on_activity), "vars": run.vars}
