"""Builds a template into a script: checks it, takes in its jobs, and says what the script will need."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sqlsteps.packing import readable_literal

from flows.api import BUILT_IN_MODS
from flows.carrying import HeldCode
from flows.checking import check_entry, entry_tags, undeclared_vars, warn_of_ignored_keys
from flows.console import Console
from flows.entries import MissingField, Mod
from flows.outline import listed_activities
from flows.packing import called_words, flow_module, template_uses, used_mods
from flows.reading import read_yaml
from flows.settings import Settings
from flows.walking import Flow, FlowWalk


def build_flow(file: str, full_name: Callable[[str], str]) -> dict[str, str]:
    """The source of a template's script, by module. Unlike `pack_flow`'s, it holds the jobs and plug-ins."""
    template = read_yaml(file)
    mods = used_mods(template, full_name)
    uses = list(template_uses(template, file, mods))
    _check_template(template, file, [key for key in mods if key not in BUILT_IN_MODS])
    tables, held = {"mods": mods, "words": called_words(uses, file, full_name)}, HeldCode(uses, Path(file).parent)
    needs = f"# /// script\n# dependencies = {json.dumps(held.requirements)}\n# ///\n" if held.requirements else ""
    return {"__main__": needs + flow_module(Path(file).name, template, tables, _held_source(held))}


def _held_source(held: HeldCode) -> str:
    """The source of `held_files`, which gives the jobs and plug-ins. Its imports tell the linker what they need."""
    if not held.files:
        return ""
    lines = ["def held_files():", '    """Give the text of the SQL jobs and plug-ins."""']
    lines += [f"    import {package}" for package in held.imports()]
    lines.append("    return {")
    for name, files in held.files.items():
        texts = (f"            {file!r}: {readable_literal(text)}," for file, text in files.items())
        lines += [f"        {name!r}: {{", *texts, "        },"]
    return "\n\n" + "\n".join([*lines, "    }"]) + "\n\n"


def _check_template(template: dict[str, Any], file: str, own: list[str]) -> None:
    """Refuse a template that no settings or vars could make run, and warn of what it needs from outside."""
    # Building runs none of the user's code, so the entries of their `own` mods and the arguments of words go unchecked.
    mods = dict.fromkeys(own, Mod(lambda _: None)) | BUILT_IN_MODS
    mods["words"] = mods["words"]._replace(check=None)
    settings = Settings({"mods": {key: {"disabled": True} for key in own}}, Console())
    walk = FlowWalk(Flow(file, template, mods), {}, settings)
    for activity in listed_activities(template):
        for written in walk.written(activity, None):
            with walk.errors_at(written.place):
                try:
                    check_entry(entry := written.unfilled())
                except MissingField as error:
                    written.warn(f"{error}, so the script will fail unless its settings give that")
                warn_of_ignored_keys(entry)
                for name in undeclared_vars(entry_tags(entry), walk.declared):
                    written.warn(f"nothing declares the var {name}, so the script will need --var {name}=VALUE")
