"""Defines stored words in a live namespace."""

import builtins
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from jodpy.api.reading import find_or_follow
from jodpy.errors import JodError, UsageError
from jodpy.ipython.capture import FUTURE
from jodpy.ipython.cells import Cell
from jodpy.ipython.literals import fingerprint, is_data, same
from jodpy.ipython.loading import Loaded
from jodpy.ipython.session import Fetched, Session
from jodpy.link.build import link
from jodpy.link.plan import Plan, Wanted, wanted_word
from jodpy.link.recipe import Recipe
from jodpy.link.script import Script
from jodpy.program.graph import Unit
from jodpy.runner import execute
from jodpy.source.analyse import analyse
from jodpy.source.loose import free_names, import_line
from jodpy.source.model import LAZY, LOCAL, WEAK
from jodpy.source.module import full_name
from jodpy.store.dictionary import StoredWord
from jodpy.store.modules import Module
from jodpy.store.path import DictionaryPath


class Got(NamedTuple):
    defined: list[str]
    replaced: list[str]  # those of them that meant something else before
    notes: list[str]
    source: str = ""  # for editing


def fetch(session: Session, names: Sequence[str], stored: bool = False) -> Got:
    """Define the words alone. What they need stays in a module of its own."""
    with DictionaryPath() as path:
        script, origins = _linked(_plan(path, names), stored, session)
        loaded = Loaded(script)
    return _load(session, loaded, origins)


def fetch_all(session: Session, names: Sequence[str], stored: bool = False) -> Got:
    """Run the words and all that they need in the session itself, so that they see what is defined there later."""
    with DictionaryPath() as path:
        script, roots = _linked(_plan(path, names), stored, session)
        origins = _all_origins(script, session.cell_number, roots)
    _refuse_hidden_builtins(script, session)
    before = dict(session.names)
    try:
        for code in execute.compiled(script):
            exec(code, session.names)
        values = dict(session.names)
    finally:
        # Only a whole load counts. The dict is never emptied, as other threads may be reading it.
        for name in session.names.keys() - before.keys():
            del session.names[name]
        session.names.update(before)
    made = {name for name, value in values.items() if name not in before or before[name] is not value}
    unlisted = sorted(name for name in made - origins.keys() if not name.startswith("__"))
    origins |= dict.fromkeys(unlisted, Fetched(None, "", session.cell_number, ""))
    return _define(session, values, origins, script.notes)


def fetch_to_edit(session: Session, names: Sequence[str], stored: bool = False) -> Got:
    """Define the words and the names that they use, so that their source can be run again in the session."""
    with DictionaryPath() as path:
        plan = _plan(path, names)
        words = [find_or_follow(path, f"word:{name}").word for name in plan.wanted]
        plan.wanted.clear()
        unresolved = [name for word in words for name in _want_with_names(plan, word)]
        script, origins = _linked(plan, stored, session)
        loaded = Loaded(script)
        sources = dict.fromkeys([*([FUTURE] if unresolved else []), *map(_editable, words)])
    origins |= {word.name: origins[word.name]._replace(is_open=True) for word in words}
    return _load(session, loaded, origins)._replace(source="\n\n\n".join(sources))


def are_texts(names: Sequence[str]) -> bool:
    """Stored SQL or YAML can be shown, but not defined."""
    with DictionaryPath() as path:
        return all(found and found.kind == "text" for found in map(path.search, names))


def _plan(path: DictionaryPath, names: Sequence[str]) -> Plan:
    if not names:
        raise UsageError("there is nothing to get", "Name words, modules or groups.")
    plan = Plan(path, Recipe(names), with_entry=False)
    plan.post = ""  # it ends a script, and may start the job
    plan.in_place = True
    return plan


def _linked(plan: Plan, stored: bool, session: Session) -> tuple[Script, dict[str, Fetched]]:
    script = link(plan, stored)
    return script, {wanted.name: _origin(plan.path, wanted, session.cell_number) for wanted in plan.wanted.values()}


def _load(session: Session, loaded: Loaded, origins: dict[str, Fetched]) -> Got:
    earlier, session.loaded = session.loaded, None  # a load that fails half-way must not be joined
    notes = loaded.run(earlier)
    session.loaded = loaded
    return _define(session, loaded.values, origins, [*loaded.script.notes, *notes])


def _define(session: Session, values: dict[str, Any], origins: dict[str, Fetched], notes: list[str]) -> Got:
    defined = [name for name in origins if name in values]  # a guarded name may be missing
    old = {name: session.names[name] for name in defined if session.names.get(name, values[name]) is not values[name]}
    replaced = [name for name, value in old.items() if not (is_data(value) and same(value, values[name]))]
    for name in defined:
        session.names[name] = value = values[name]
        session.fetched[name] = origins[name]._replace(value=value, fingerprint=fingerprint(value))
        if not (origins[name].word or origins[name].imports):
            del session.fetched[name]
    return Got(defined, replaced, notes)


def _origin(path: DictionaryPath, wanted: Wanted, since: int) -> Fetched:
    """What a name of a stored module stands for."""
    module, name = wanted
    blank = Fetched(None, "", since, module.name)
    own = any(name in part.binds for part in module.outline.parts)
    stored = full_name(module.name, name) if own else module.props.get("links", {}).get(name)
    if word := path.word(stored) if stored else None:
        return blank._replace(word=word.full_name, source=word.source, module=word.module)
    imports = ((part, found) for part in module.outline.parts for found in part.imports if found.alias == name)
    lines = [import_line(one) if part.kind == "import" else module.text[part.start : part.end] for part, one in imports]
    return blank._replace(imports=lines or ([] if module.source.is_loose else [f"from {module.name} import {name}"]))


def _all_origins(script: Script, since: int, roots: dict[str, Fetched]) -> dict[str, Fetched]:
    origins = dict(roots)
    for held in script.words:
        wanted = Wanted(held.module, held.full_name.rpartition(".")[2])
        origins[held.spelling] = roots.get(held.spelling) or _origin(script.plan.path, wanted, since)
    parts = (part for part in analyse(script.code).outline.parts if part.kind != "future")
    for found in (found for part in parts for found in part.imports):
        known = origins.get(found.alias, Fetched(None, "", since, ""))
        origins[found.alias] = known if known.word else known._replace(imports=[*known.imports, import_line(found)])
    for statement in Cell(script.code, "").statements():
        for name in statement.binds & origins.keys():
            origins[name] = origins[name]._replace(needs=[*origins[name].needs, *statement.mentions & origins.keys()])
    return origins


def _refuse_hidden_builtins(script: Script, session: Session) -> None:
    analysis = analyse(script.code)
    for name in filter(session.hides_builtin, free_names(analysis.outline, analysis.details)):
        cause = f"these words use the builtin {name}, which the session has given another meaning"
        raise JodError(cause, f"Run `del {name}`, or use `get`, which keeps the words apart from the session.")


def _want_with_names(plan: Plan, word: StoredWord) -> Iterator[str]:
    """Add the word to the plan, with the globals that it names. Yields those that only its annotations name."""
    module = wanted_word(word).module
    bound = {*Unit(module.name, module, is_entry=True).sites, *module.props.get("links", {})}
    refs = [ref for number in _own_parts(word, module) for ref in module.detail(number).refs]
    refs = [ref for ref in refs if not ref.flags & (LOCAL | WEAK)]
    known = [ref for ref in refs if ref.chain[0] in bound or ("*" in bound and not hasattr(builtins, ref.chain[0]))]
    names = dict.fromkeys([word.name, *(ref.chain[0] for ref in known if not ref.flags & LAZY)])
    for name in names:
        plan.wanted[f"{module.name}.{name}"] = Wanted(module, name)
    lazy = (ref.chain[0] for ref in known if ref.flags & LAZY)
    yield from (name for name in lazy if name == word.name or name not in names)


def _own_parts(word: StoredWord, module: Module) -> Sequence[int]:
    """The numbers of a word's statements. Those of a loose word are all that its module holds, less the imports."""
    parts = enumerate(module.outline.parts)
    own = [number for number, part in parts if part.binds or not (part.imports or part.kind == "future")]
    return own if module.source.is_loose else word.parts


def _editable(word: StoredWord) -> str:
    module = wanted_word(word).module
    if not module.source.is_loose:
        return word.source.rstrip()
    parts = [module.outline.parts[number] for number in _own_parts(word, module)]
    gaps = [module.text[part.end : following.start] for part, following in pairwise(parts)]
    gaps = [gap if not gap.strip() else "\n" for gap in gaps]
    return "".join(module.text[part.start : part.end] + gap for part, gap in zip(parts, [*gaps, ""], strict=True))


def adopt(session: Session, names: Sequence[str], is_open: bool = False) -> None:
    """Note that the session's definitions are these stored words, as if they had been fetched."""
    with DictionaryPath() as path:
        wanted = Plan(path, Recipe(names), with_entry=False).wanted.values()
        origins = {root.name: _origin(path, root, session.cell_number)._replace(is_open=is_open) for root in wanted}
    _define(session, dict(session.names), origins, [])
