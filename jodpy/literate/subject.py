"""Decides what a document covers: all that a script holds, or whole modules where there is no one script."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, cast

from jodpy.errors import JodError, Refusal, UsageError, did_you_mean
from jodpy.link.build import link
from jodpy.link.carry.model import DATA_FOLDER
from jodpy.link.forms.output import Output
from jodpy.link.freshness import Held, refuse_if_edited
from jodpy.link.plan import Plan, Wanted
from jodpy.link.recipe import Recipe
from jodpy.link.script import Script
from jodpy.literate.book import MAX_DATA_BYTES
from jodpy.literate.pieces import Introduction, Piece, Subject, holds_tests, key_of
from jodpy.literate.sources import decoded
from jodpy.program.codebase import Codebase
from jodpy.program.graph import Statement, Unit
from jodpy.runner.jobs import is_job, plan_for, suffix_of
from jodpy.source.comments import summary
from jodpy.source.files import SUFFIXES
from jodpy.source.secrets import looks_secret, masked
from jodpy.store.dictionary import Dictionary, StoredWord
from jodpy.store.entries import Document
from jodpy.store.modules import Module
from jodpy.store.path import DictionaryPath, Found

MAX_CHARACTERS = 20_000_000

# Other data files may hold records of people, which do not belong in a document unless a group names them.
_QUERIES_AND_SETTINGS = frozenset(".cfg .conf .ini .j2 .jinja .jinja2 .sh .sql .toml .yaml .yml".split())


class _ScriptCode(Codebase):
    """Gives names the meaning that they have in a script, where a group's header may replace a noun."""

    def __init__(self, script: Script) -> None:
        super().__init__(script.plan.path, script.plan.path.dictionaries)
        self.resolver = cast(Any, script.names.resolver)


def find_subject(path: DictionaryPath, recipe: Recipe, stored: bool, tests: bool, built: Path | None) -> Subject:
    """The subject for the names in `recipe`. With none, it is the first dictionary on the path."""
    if not built and (dictionary := _named_dictionary(path, recipe)):
        subject = _whole_dictionary(path, dictionary)
    else:
        subject = _named_things(path, recipe, stored, built)
    if not subject.pieces:
        raise JodError(
            f"{subject.title} holds nothing to document", "Run `jod init`, or store some code with `jod put`."
        )
    if sum(len(statement.code) for piece in subject.pieces.values() for statement in piece.statements) > MAX_CHARACTERS:
        raise JodError(f"{subject.title} holds over {MAX_CHARACTERS:,} characters of code", "Name fewer words.")
    if tests:
        _add_tests(subject)
    else:
        _leave_out_tests(subject)
    if not stored:
        _refuse_if_edited(subject)
    return subject


def _refuse_if_edited(subject: Subject) -> None:
    pieces = subject.pieces.values()
    modules = dict.fromkeys(piece.module for piece in pieces if piece.module)
    texts = [
        Held(piece.key[0], "text", piece.full_name, piece.data)
        for piece in pieces
        if piece.key[0] and piece.kind == "text"
    ]
    subject.notes += refuse_if_edited(modules, texts)


def _named_dictionary(path: DictionaryPath, recipe: Recipe) -> Dictionary | None:
    if not recipe.names:
        return None if recipe.main else path.first
    known = {opened.name: opened for opened in (path.first, *path.dictionaries)}
    if not any(name.startswith("dictionary:") for name in recipe.names):
        dictionary = known.get(recipe.names[0]) if len(recipe.names) == 1 else None
        found = path.search(dictionary.name) if dictionary else None
        # Anything else of that name comes first, except a shipped dictionary's own package.
        is_package = found and found.kind == "module" and found.dictionary is dictionary and found.dictionary.shipped
        return dictionary if found is None or is_package else None
    if len(recipe.names) > 1:
        raise UsageError("a dictionary gets a document of its own", "Name it alone.")
    if (name := recipe.names[0].removeprefix("dictionary:")) not in known:
        raise JodError(f"no open dictionary is named {name!r}", f"{did_you_mean(name, known)}Open it with `-d`.")
    return known[name]


def _whole_dictionary(path: DictionaryPath, dictionary: Dictionary) -> Subject:
    subject = Subject(Codebase(path, path.dictionaries), dictionary.name, dictionary)
    if dictionary not in path.dictionaries:
        return subject  # the default dictionary, before anything was put
    subject.introductions = [Introduction(dictionary.name, dictionary.document("dictionary", "about"), dictionary)]
    subject.introductions += [
        _introduction(path, Found("group", name, dictionary)) for name in dictionary.names("group")
    ]
    offered = [dictionary.word(name) for group in dictionary.groups() for name in group.interface]
    subject.interface = [key_of(word) for word in offered if word]
    _add_modules(subject, [Found("module", name, dictionary) for name in dictionary.names("module")])
    subject.add(_text_piece(path, Found("text", name, dictionary)) for name in dictionary.names("text"))
    return subject


def _named_things(path: DictionaryPath, recipe: Recipe, stored: bool, built: Path | None) -> Subject:
    found = {name: path.search(name) for name in recipe.names}
    texts = [thing for thing in found.values() if thing and thing.kind == "text"]
    code = [name for name, thing in found.items() if thing not in texts]
    if built:
        plan = _plan_as_mls(path, recipe._replace(names=code))
    else:
        plan = Plan(path, recipe._replace(names=code, include=list(map(path.from_top, recipe.include))))
    named = [thing for thing in found.values() if thing]
    homes = [thing.dictionary for thing in named] + [root.module.dictionary for root in _roots(plan)]
    titles = [thing.name if thing and thing.kind != "word" else name for name, thing in found.items()] or [recipe.main]
    title = ", ".join(titles) if len(titles) < 5 else f"{', '.join(titles[:3])} and {len(titles) - 3} more"
    subject = Subject(Codebase(path, path.dictionaries), title, next(filter(None, homes), path.first))
    subject.introductions = [_introduction(path, thing) for thing in named if thing.kind in ("group", "module")]
    modules = [thing for thing in named if thing.kind == "module"]
    inner = [
        package._replace(name=name)
        for package in modules
        for name in sorted(package.dictionary.modules_in(package.name))
    ]
    if (inner or any(map(_is_notebook, modules))) and plan.main is None and not built:
        _add_modules(subject, modules + inner)
        _add_with_needs(subject, _words_of(subject, plan.wanted.values()))
    elif code or recipe.main:
        _add_script(subject, plan, stored, built)
    subject.add(_text_piece(path, text) for text in (*plan.texts, *texts))
    _add_data_files(subject)
    return subject


def _plan_as_mls(path: DictionaryPath, recipe: Recipe) -> Plan:
    is_packed = any(is_job(path, name) and suffix_of(name) not in ("", *SUFFIXES) for name in recipe.names)
    if is_packed or not (recipe.names or recipe.main):
        cause = "`--built` cannot describe the script of a job file, since packing it runs code"
        raise UsageError(cause, "Store the job's file with `jod put`, and name that without `--built`.")
    return plan_for(path, recipe)


def _add_data_files(subject: Subject) -> None:
    """The user's small queries and settings that travel. One that is there under two paths is listed once."""
    own = (carried for carried in (subject.script.carried if subject.script else ()) if not carried.installed)
    files = [file for held in own for file in held.files.items() if not (held.modules and file[0].endswith(".py"))]
    texts = [(piece.full_name, piece.data) for piece in subject.pieces.values() if piece.kind == "text"]
    files.sort(key=lambda file: (file[0].startswith(f"{DATA_FOLDER}/"), file[0]))
    for place, data in ((subject.data_name(place), data) for place, data in files):
        is_wanted = len(data) <= MAX_DATA_BYTES and Path(place).suffix.lower() in _QUERIES_AND_SETTINGS
        text = (decoded(data) or "").strip() if is_wanted else ""
        is_listed = any(data == other and f"/{place}".endswith(f"/{name}") for name, other in texts)
        if looks_secret(Path(place).stem, text) and masked(text) == text:  # only the file's name tells what it is
            subject.notes.append(f"{place} is not listed, since it seems to hold a credential")
        elif text and not is_listed:
            subject.add([Piece((None, "text", place), "text", Document(), data=data)])
            texts.append((place, data))


def _is_notebook(found: Found) -> bool:
    module = found.dictionary.module(found.name)
    return module is not None and module.source.is_notebook


def _roots(plan: Plan) -> list[Wanted]:
    return [*([plan.main] if isinstance(plan.main, Wanted) else []), *plan.wanted.values()]


def _add_script(subject: Subject, plan: Plan, stored: bool, built: Path | None) -> None:
    try:
        script = link(plan, stored=True)
        subject.output = Output(script, built)
    except Refusal as refusal:
        if built:
            raise
        subject.refusal = refusal
        subject.notes.append(f"the document names no script, since none can be built: {refusal}")
        _add_with_needs(subject, _words_of(subject, _roots(plan)))
        if isinstance(plan.main, Module) and plan.main.dictionary:
            _add_modules(subject, [Found("module", plan.main.name, plan.main.dictionary)])
    else:
        if not stored:
            refuse_if_edited([unit.module for unit in script.selection.loader.loaded if unit.module])
        linked = _ScriptCode(script)
        held = {piece.key: piece._replace(references=linked) for piece in _script_pieces(subject.path, script)}
        subject.add(held[key] for key in map(key_of, _words_of(subject, plan.wanted.values())) if key in held)
        subject.add(held.values())
        # The script holds the user's carried modules whole, so the document does.
        own = [module for carried in script.carried if not carried.installed for module in carried.modules]
        _add_lines(subject, [Found("module", module.name, module.dictionary) for module in own if module.dictionary])
    offered = [plan.wanted[name] for name in plan.interface if name in plan.wanted]
    entry = [plan.main] if isinstance(plan.main, Wanted) else []
    subject.interface = [key_of(word) for word in _words_of(subject, entry + offered) if word.kind != "test"]


def _words_of(subject: Subject, wanted: Iterable[Wanted]) -> list[StoredWord]:
    references = subject.references
    symbols = [references.resolver.symbol(references.unit(root.module), root.name) for root in wanted]
    return [word for symbol in symbols for word in references.words_behind(symbol)]


def _script_pieces(path: DictionaryPath, script: Script) -> Iterator[Piece]:
    for held in script.words:
        word = held.module.dictionary.word(held.full_name) if held.module.dictionary else None
        assert word
        renamed = "" if held.spelling == word.name else held.spelling
        yield _word_piece(path, word, held.statements)._replace(spelling=renamed)
    in_words = {statement for held in script.words for statement in held.statements}
    others: dict[Unit, list[Statement]] = {}
    for chunk in script.chunks:
        if chunk.statement and chunk.statement not in in_words:
            others.setdefault(chunk.statement.unit, []).append(chunk.statement)
    for unit, statements in others.items():
        if not unit.is_loose or unit.generated:
            yield _module_piece(path, statements)


def _add_modules(subject: Subject, modules: Sequence[Found]) -> None:
    words = _add_lines(subject, modules)
    subject.modules.update(found.name for found in modules)
    subject.interface = subject.interface or [key_of(word) for word in words if _is_public(word)]


def _add_lines(subject: Subject, modules: Sequence[Found]) -> list[StoredWord]:
    """Adds every line of these modules, and the words that they need from elsewhere. Returns their own words."""
    words: list[StoredWord] = []
    for found in modules:
        module = found.dictionary.module(found.name)
        assert module
        if module.outline.error:
            subject.notes.append(f"{module.source.file} is left out: {module.outline.error}")
            continue
        own, unit = found.dictionary.words_of(found.name), subject.references.unit(module)
        in_words = {number for word in own for number in word.parts}
        others = [statement for statement in _all_statements(unit) if statement.number not in in_words]
        subject.add([_module_piece(subject.path, others)] if others and not unit.is_loose else [])
        words += own
    _add_with_needs(subject, words)
    return words


def _all_statements(unit: Unit) -> list[Statement]:
    """With the docstring and `__future__` imports, which the linker does not count."""
    known = {statement.number: statement for statement in unit.statements}
    parts = unit.module.outline.parts if unit.module else ()
    return [known.get(number) or Statement(unit, number, part) for number, part in enumerate(parts)]


def _is_public(word: StoredWord) -> bool:
    module = word.dictionary.module(word.module)
    exports = (module.outline.exports if module else None) or ()
    # A package's `__all__` may list only its modules, and then says nothing of its functions.
    exports = [name for name in exports if not word.dictionary.module(f"{word.module}.{name}")]
    if word.kind == "test" or (module and holds_tests(module)):
        return False
    return word.name in exports if exports else word.kind != "noun" and "._" not in f".{word.full_name}"


def _add_with_needs(subject: Subject, words: Sequence[StoredWord]) -> None:
    pending = list(words)
    for word in pending:
        if key_of(word) not in subject.pieces:
            subject.add([_word_piece(subject.path, word, subject.references.statements(word))])
            pending += subject.references.used_by(word)


def _add_tests(subject: Subject) -> None:
    """The tests that name a word of the subject."""
    path, covered = subject.path, set(subject.pieces)
    # A library's words come with a script, but its tests belong to the library's own document.
    for dictionary in (opened for opened in path.dictionaries if not opened.shipped or opened is subject.home):
        for test in (word for word in dictionary.words() if word.kind == "test" and not path.is_shadowed(word)):
            if any(key_of(word) in covered for word in subject.references.used_by(test)):
                subject.add([_word_piece(path, test, subject.references.statements(test))])


def _leave_out_tests(subject: Subject) -> None:
    """With the rest of their modules, unless a script holds those."""
    for key, piece in list(subject.pieces.items()):
        if piece.kind == "test" or (piece.is_of_tests and not subject.script):
            del subject.pieces[key]


def _word_piece(path: DictionaryPath, word: StoredWord, statements: Sequence[Statement]) -> Piece:
    about = path.document(Found("word", word.full_name, word.dictionary))
    if statements and statements[0].unit.is_loose:
        statements = statements[0].unit.statements  # it carries its own imports
    return Piece(key_of(word), word.kind, Document(about.summary or word.summary, about.text), statements, word)


def _module_piece(path: DictionaryPath, statements: Sequence[Statement]) -> Piece:
    unit = statements[0].unit
    dictionary = unit.module.dictionary if unit.module else None
    about = path.document(Found("module", unit.name, dictionary)) if dictionary else Document()
    name = f"import from {unit.label}" if unit.generated and path.holder(unit.label) else unit.label  # it is carried
    return Piece((dictionary, "module", name), "module", about, statements)


def _text_piece(path: DictionaryPath, found: Found) -> Piece:
    entry = found.dictionary.entry("text", found.name)
    assert entry
    return Piece((found.dictionary, "text", found.name), "text", path.document(found), data=entry.data)


def _introduction(path: DictionaryPath, found: Found) -> Introduction:
    about = path.document(found)
    module = found.dictionary.module(found.name) if found.kind == "module" else None
    default = summary(module.outline.docstring or "") if module else ""
    return Introduction(found.name, Document(about.summary or default, about.text), found.dictionary)
