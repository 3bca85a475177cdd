"""Turns a template into the Python source of a program, which names only the mods and words that it uses."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from utils.errors import UserError

from flows.outline import activity_names, listed_activities, mod_uses, mod_word, possible_mods
from flows.reading import read_yaml

# The word of each built-in mod, under `flows.mods`. Naming the mods themselves here would link them all on every run.
MOD_WORDS = {
    "commands": "commands.commands_mod",
    "files": "files.files_mod",
    "image-charts": "charts.image_charts_mod",
    "ingests": "row_jobs.ingests_mod",
    "interactives": "interactives.interactives_mod",
    "mysqlimports": "mysql.mysqlimports_mod",
    "mysqls": "mysql.mysqls_mod",
    "rowjobs": "row_jobs.rowjobs_mod",
    "sqljobs": "sql_jobs.sqljobs_mod",
    "tests": "assertions.tests_mod",
    "words": "words.words_mod",
    **{f"{hpcc}{kind}": f"hpcc.hpcc_{kind}_mod" for kind in ("sprays", "desprays", "ecls") for hpcc in ("hpcc-", "")},
}

# The entry module of a flow's script. The linker gives its last function a command line.
PACKED_FLOW = """\
from typing import Unpack

from flows import starting as _starting, walking as _walking
from flows.values import Numeral
{imports}

# The flow, as read from its file.
FLOW_TEMPLATE = {template}
{held}

def flow_script(**options: Unpack[_starting.FlowOptions]) -> None:
    {title}
    flow = _walking.Flow(
        {name},
        FLOW_TEMPLATE,
{parts}    )
    raise SystemExit(_starting.flow_main(flow, options))
"""


class ModEntry(NamedTuple):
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
            mods[key] = f"flows.mods.{MOD_WORDS[key]}" if key in MOD_WORDS else full_name(mod_word(key))
    return mods


def template_uses(template: dict[str, Any], file: str, mods: Collection[str]) -> Iterator[ModEntry]:
    """Every entry that could be run."""
    try:
        listed = set(listed_activities(template))
        for activity in activity_names(template):
            # A key that no set lists may only hold anchors. It is checked if --set chooses it.
            with suppress(*([] if activity in listed else [UserError])):
                for place, mod, entries in mod_uses(template[activity], activity, [*MOD_WORDS, *mods]):
                    for key, fields in entries.items():
                        yield ModEntry(f"{place} > {key}", mod, key, fields if isinstance(fields, dict) else {})
    except UserError as error:
        raise UserError(str(error), place=file) from None


def called_words(uses: Iterable[ModEntry], file: str, full_name: Callable[[str], str]) -> dict[str, str]:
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
    modules: list[str] = []

    def spelled(word: str) -> str:
        """A word through a numbered alias of its module, which hides no loose word. The linker takes the alias out."""
        module, dot, last = word.rpartition(".")
        modules.extend([module] if dot else [])
        return f"_module_{len(modules)}.{last}" if dot else word

    parts = [
        f"{field}={{{', '.join(f'{_literal(key)}: {spelled(word)}' for key, word in table.items())}}}"
        for field, table in tables.items()
        if table
    ]
    parts += [f"auditor={spelled('flows.auditing.audit_stages')}"] if "etlAudit" in template else []
    parts += ["files=held_files()"] if held else []
    return PACKED_FLOW.format(
        imports="\n".join(f"import {module} as _module_{number}" for number, module in enumerate(modules, 1)),
        template=_literal(template),
        held=held,
        title=_literal(f"Run the flow {name}."),
        name=_literal(name),
        parts="".join(f"        {part},\n" for part in parts),
    )


def _literal(value: Any, indent: str = "") -> str:
    """Python source for a value, one item to a line where it does not fit on one."""
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False) if value.isprintable() else repr(value)
    if not isinstance(value, dict | list):
        return repr(value)
    inner = indent + "    "
    if isinstance(value, dict):
        ends, items = "{}", [f"{_literal(key)}: {_literal(item, inner)}" for key, item in value.items()]
    else:
        ends, items = "[]", [_literal(item, inner) for item in value]
    if len(line := ", ".join(items)) < 90 - len(indent) and "\n" not in line:
        return ends[0] + line + ends[1]
    return ends[0] + "".join(f"\n{inner}{item}," for item in items) + f"\n{indent}{ends[1]}"
