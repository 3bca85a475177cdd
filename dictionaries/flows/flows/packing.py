"""Turns a template into the Python source of a program, which names only the mods and words that it uses."""

import json
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from utils.errors import UserError

from flows.outline import activity_names, listed_activities, mod_uses, mod_word, possible_mods
from flows.reading import read_yaml
from flows.values import Numeral

# The module of each built-in mod. Naming the mods themselves here would put them all in every script.
MOD_MODULES = {
    "commands": "commands",
    "files": "files",
    "hpcc-desprays": "hpcc",
    "hpcc-ecls": "hpcc",
    "hpcc-sprays": "hpcc",
    "image-charts": "charts",
    "interactives": "interactives",
    "mysqlimports": "mysql",
    "mysqls": "mysql",
    "rowjobs": "row_jobs",
    "sqljobs": "sql_jobs",
    "tests": "assertions",
    "words": "words",
}


def pack_flow(file: str, full_name: Callable[[str], str]) -> dict[str, str]:
    """The entry module of a template's script. `full_name` finds a stored word by any ending of its name."""
    template, name = read_yaml(file), Path(file).name
    mods, words = _needed_words(template, file, full_name)
    own = ["flows.walking.Flow", "flows.starting.flow_main", "flows.values.Numeral"]
    auditor = ["flows.auditing.audit_stages"] if "etlAudit" in template else []
    local = _local_names([*own, *auditor, *mods.values(), *words.values()])
    imports = [
        f"from {module} import {word}" + ("" if alias == word else f" as {alias}")
        for (module, _, word), alias in ((full.rpartition("."), alias) for full, alias in sorted(local.items()))
        if module
    ]
    flow, main, numeral = (local[each] for each in own)
    tables = [", ".join(f"{_literal(key)}: {local[full]}" for key, full in each.items()) for each in (mods, words)]
    parts = ", ".join([_literal(name), "FLOW_TEMPLATE", "flow_mods", "flow_words", *(local[each] for each in auditor)])
    source = [
        '"""Runs a flow. Its --help lists the options."""',
        "\n".join(imports),
        f"# The content of the template.\nFLOW_TEMPLATE = {_literal(template, numeral)}",
        'if __name__ == "__main__":\n'
        f"    flow_mods = {{{tables[0]}}}\n"
        f"    flow_words = {{{tables[1]}}}\n"
        f"    raise SystemExit({main}({flow}({parts})))\n",
    ]
    return {"__main__": "\n\n".join(source)}


def _needed_words(
    template: dict[str, Any], file: str, full_name: Callable[[str], str]
) -> tuple[dict[str, str], dict[str, str]]:
    """The full names of the template's mods, and of the words that it calls."""
    built_in = {key: f"flows.mods.{module}.{mod_word(key)}" for key, module in MOD_MODULES.items()}
    activities, mods, words = activity_names(template), {}, {}
    for key in dict.fromkeys(key for activity in activities for key in possible_mods(template[activity])):
        with suppress(Exception):  # most keys are not mods, and a wrong one is reported below
            mods[key] = built_in.get(key) or full_name(mod_word(key))
    try:
        listed = listed_activities(template)
        for activity in activities:
            # A key that no set lists may only hold anchors. It is checked if --set chooses it.
            with suppress(*([] if activity in listed else [UserError])):
                for place, word in _called_words(template[activity], activity, {**built_in, **mods}):
                    words[word] = _stored_word(word, full_name, place)
    except UserError as error:
        raise UserError(str(error), place=file) from None
    return mods, words


def _called_words(body: Any, activity: str, mods: Collection[str]) -> Iterator[tuple[str, str]]:
    """The place of each `words` entry in an activity, and the word that it names."""
    for place, key, entries in mod_uses(body, activity, mods):
        for label, fields in entries.items() if key == "words" else ():
            yield f"{place} > {label}", str(fields.get("word") or label) if isinstance(fields, dict) else label


def _stored_word(word: str, full_name: Callable[[str], str], place: str) -> str:
    """The full name of a word that an entry calls."""
    if "{{" in word:
        raise UserError("a word's name cannot hold a tag", "Name the word in `word`.", place)
    try:
        return full_name(word)
    except Exception as error:
        raise UserError(str(error), place=place) from None


def _local_names(full_names: list[str]) -> dict[str, str]:
    """A distinct name for each word. A loose word, which has no module, must keep its own."""
    local = {each: each for each in full_names if "." not in each}
    for each in full_names:
        name = each.rpartition(".")[2]
        while each not in local and name in (*local.values(), "FLOW_TEMPLATE", "flow_mods", "flow_words"):
            name += "_"
        local.setdefault(each, name)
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
