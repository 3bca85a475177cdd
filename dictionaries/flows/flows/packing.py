"""Turns a template into the Python source of a program, which names only the mods and words that it uses."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from utils.errors import UserError

from flows.outline import activity_names, listed_activities, mod_uses, mod_word, possible_mods
from flows.reading import read_yaml
from flows.values import Numeral

# The module of each built-in mod. Naming the mods themselves here would put them all in every script.
MOD_MODULES = {
    "commands": "commands",
    "desprays": "hpcc",
    "ecls": "hpcc",
    "files": "files",
    "hpcc-desprays": "hpcc",
    "hpcc-ecls": "hpcc",
    "hpcc-sprays": "hpcc",
    "image-charts": "charts",
    "ingests": "row_jobs",
    "interactives": "interactives",
    "mysqlimports": "mysql",
    "mysqls": "mysql",
    "rowjobs": "row_jobs",
    "sprays": "hpcc",
    "sqljobs": "sql_jobs",
    "tests": "assertions",
    "words": "words",
}

# The entry module of a flow's script.
PACKED_FLOW = '''\
"""Runs a flow. Its --help lists the options."""

{imports}

# The content of the template.
FLOW_TEMPLATE = {template}
{held}
if __name__ == "__main__":
    flow = {flow}(
        {name},
        FLOW_TEMPLATE,
{parts}    )
    raise SystemExit({main}(flow))
'''


class Use(NamedTuple):
    """An entry as it is written, before any settings or vars are known."""

    place: str
    mod: str
    key: str
    fields: dict[str, Any]


def pack_flow(file: str, full_name: Callable[[str], str]) -> dict[str, str]:
    """The source of a template's program, by module. `full_name` finds a stored word by any ending of its name."""
    template = read_yaml(file)
    mods = used_mods(template, full_name)
    tables = {"mods": mods, "words": called_words(template_uses(template, file, mods), file, full_name)}
    return {"__main__": flow_module(Path(file).name, template, tables)}


def used_mods(template: dict[str, Any], full_name: Callable[[str], str]) -> dict[str, str]:
    """The full name of each mod's function, by its key."""
    mods = {}
    for key in dict.fromkeys(key for name in activity_names(template) for key in possible_mods(template[name])):
        with suppress(Exception):  # most keys are not mods, and `template_uses` reports a wrong one
            module = MOD_MODULES.get(key)
            word = mod_word(f"hpcc-{key.removeprefix('hpcc-')}" if module == "hpcc" else key)
            mods[key] = f"flows.mods.{module}.{word}" if module else full_name(word)
    return mods


def template_uses(template: dict[str, Any], file: str, mods: Collection[str]) -> Iterator[Use]:
    """Every entry that could be run."""
    try:
        listed = set(listed_activities(template))
        for activity in activity_names(template):
            # A key that no set lists may only hold anchors. It is checked if --set chooses it.
            with suppress(*([] if activity in listed else [UserError])):
                for place, mod, entries in mod_uses(template[activity], activity, [*MOD_MODULES, *mods]):
                    for key, fields in entries.items():
                        yield Use(f"{place} > {key}", mod, key, fields if isinstance(fields, dict) else {})
    except UserError as error:
        raise UserError(str(error), place=file) from None


def called_words(uses: Iterable[Use], file: str, full_name: Callable[[str], str]) -> dict[str, str]:
    """The full name of each word that a `words` entry calls."""
    words: dict[str, str] = {}
    for use in (use for use in uses if use.mod == "words"):
        word, place = str(use.fields.get("word") or use.key), f"{file}: {use.place}"
        if "{{" in word:
            raise UserError("a word's name cannot hold a tag", "Name the word in `word`.", place)
        try:
            words[word] = words.get(word) or full_name(word)
        except Exception as error:
            raise UserError(str(error), place=place) from None
    return words


def flow_module(name: str, template: dict[str, Any], tables: Mapping[str, Mapping[str, str]], held: str = "") -> str:
    """The entry module. Each table is a field of `Flow`, with the full names of the words that go in it.

    `held` is the source of a function `held_files`, if the script has one.
    """
    own = ["flows.walking.Flow", "flows.starting.flow_main", "flows.values.Numeral"]
    auditor = ["flows.auditing.audit_stages"] if "etlAudit" in template else []
    local = _local_names([*own, *auditor, *(full for table in tables.values() for full in table.values())])
    imports = [
        f"from {module} import {word}" + ("" if alias == word else f" as {alias}")
        for (module, _, word), alias in ((full.rpartition("."), alias) for full, alias in sorted(local.items()))
        if module
    ]
    parts = [
        f"{field}={{{', '.join(f'{_literal(key)}: {local[full]}' for key, full in table.items())}}}"
        for field, table in tables.items()
        if table
    ]
    parts += [*(f"auditor={local[name]}" for name in auditor), *(["files=held_files()"] if held else [])]
    flow, main, numeral = (local[full] for full in own)
    return PACKED_FLOW.format(
        imports="\n".join(imports),
        template=_literal(template, numeral),
        held=held,
        flow=flow,
        name=_literal(name),
        parts="".join(f"        {part},\n" for part in parts),
        main=main,
    )


def _local_names(full_names: list[str]) -> dict[str, str]:
    """A distinct name for each word. A loose word, which has no module, must keep its own."""
    local = {full: full for full in full_names if "." not in full}
    for full in full_names:
        name = full.rpartition(".")[2]
        while full not in local and name in (*local.values(), "FLOW_TEMPLATE", "flow", "held_files", "SystemExit"):
            name += "_"
        local.setdefault(full, name)
    return local


def _literal(value: Any, numeral: str = "Numeral", indent: str = "") -> str:
    """Python source for a value, one item to a line where it does not fit on one."""
    if isinstance(value, Numeral):
        return f'{numeral}("{value}")'
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False) if value.isprintable() else repr(value)
    if not isinstance(value, dict | list):
        return repr(value)
    inner = indent + "    "
    if isinstance(value, dict):
        ends, items = "{}", [f"{_literal(key)}: {_literal(item, numeral, inner)}" for key, item in value.items()]
    else:
        ends, items = "[]", [_literal(item, numeral, inner) for item in value]
    if len(line := ", ".join(items)) < 90 - len(indent) and "\n" not in line:
        return ends[0] + line + ends[1]
    return ends[0] + "".join(f"\n{inner}{item}," for item in items) + f"\n{indent}{ends[1]}"
