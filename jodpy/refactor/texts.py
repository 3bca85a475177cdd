"""Names in text that jodpy cannot resolve, and code that reads source as text."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from functools import reduce

from jodpy.analyze.named import runner_words
from jodpy.analyze.other_files import OtherFile, statements_naming_module, word_pattern
from jodpy.analyze.tests import is_test_code
from jodpy.program.codebase import Codebase, whole_words
from jodpy.program.graph import Namespace, Statement, Symbol, Unit
from jodpy.program.literals import readable_text
from jodpy.program.reflection import Kind, Reflection
from jodpy.refactor.annotations import check_respelled
from jodpy.refactor.draft import Draft
from jodpy.source.notebook import MAGIC

_OWN_STEM = "__own__"  # stands for a module's name in the paths that are made from its `__file__`


def module_pattern(draft: Draft, module: str) -> str:
    """How a command line names a module, as opposed to a table that may be spelled alike."""
    name = module.rpartition(".")[2]
    imported = rf"(\bimport|-m|%run|%aimport) +([\w.]+, *)*[\w.]*\b{name}\b|\b{name}(\.[\w.]+)? import\b"
    is_folder = any(unit.is_package or unit.name != module for unit in draft.moved_modules)
    return rf"{imported}|(?<![\w-]){name}" + ("/" if is_folder else r"\.(py|ipynb)\b")


def check_word(draft: Draft, lost: list[Symbol]) -> None:
    """Code in a string, as for `python -c`, in a notebook's magic, or asked of a module's `__getattr__`."""
    code, name = draft.code, lost[0].name
    draft.lost += lost
    pattern = re.compile("|".join(dict.fromkeys(word_pattern(symbol.unit.label, name) for symbol in lost)))
    homes = {unit for symbol in lost for unit in (*code.loader.packages_of(symbol.unit), symbol.unit)}
    for unit in code.units(name):
        for start, end in readable_text(code, unit, name):
            is_own = unit in homes and _may_be_evaluated(code, unit, name, start, end)
            if (is_own or pattern.search(unit.text, start, end)) and not draft.is_edited(unit, start, end):
                draft.risk((unit, start), f"a string names {lost[0].full_name}")
    if not any(use.reads for use in code.uses_of(lost[0])):
        for statement in statements_naming_module(code, lost[0].unit):
            draft.risk(statement, f"this may load {lost[0].unit.label}, and read {name} from it")
    for dictionary in code.dictionaries:
        if any(symbol.full_name in runner_words(dictionary) for symbol in lost):
            draft.risk(f"dictionary {dictionary.name}", "its manifest names the word as a runner")


def _may_be_evaluated(code: Codebase, unit: Unit, name: str, start: int, end: int) -> bool:
    """Whether a string is for its module's `__getattr__`, is a magic, or is a call that a profiler may run."""
    text = unit.text[start:end]
    if ("__getattr__" in unit.sites and text[1:-1].lstrip(".") == name) or unit.text.endswith(f"{MAGIC}(", 0, start):
        return True
    holders = [one for one in unit.statements if f"{name}(" in text and one.part.code <= start < one.part.end]
    return any(reflection.kind is Kind.FRAME and reflection.use for reflection in code.reflections_in(holders))


def check_unresolved(draft: Draft) -> None:
    """The imports and spellings by which code may mean one of the old names, unseen by the resolver."""
    code, names, modules = draft.code, draft.old_names, {*draft.moved_modules, *(word.unit for word in draft.lost)}
    pieces = {piece for unit in modules for piece in unit.name.split(".")}
    if names:
        for unit in code.units(*names):
            for imported in (imported for statement in unit.statements for imported in statement.imports):
                if unit.module and not pieces.isdisjoint((*imported.module.split("."), imported.name)):
                    for suspect in code.loader.finder.suspects(unit.module, imported.module, imported.name):
                        if any(f"{module.name}.".startswith(f"{suspect}.") for module in modules):
                            reason = f"this import may be of {suspect}: name its folder in `roots` or `put --root`"
                            draft.risk((unit, imported.start), reason)
    # Python reads the ligature in a name pasted from a PDF as its plain letters, and a search of the text does not.
    for module in code.modules_beyond_ascii():
        words = () if unicodedata.is_normalized("NFKC", module.text) else set(re.findall(r"\w+", module.text))
        for name in sorted(names & {unicodedata.normalize("NFKC", word) for word in set(words) - names}):
            draft.risk(module.source.file, f"spells {name} with other Unicode characters")


def check_files(draft: Draft, files: Iterable[OtherFile]) -> None:
    """Job files, settings, shell scripts and Python that was not read."""
    project = draft.code.path.project
    outputs = [target.options["out"] for target in project.targets] if project else []  # these keep their names
    for file in files:
        for name, pattern in _patterns(draft, file):
            reason = f"this may name {name}, and must be changed by hand"
            for number, line in enumerate(file.text.split("\n"), 1):
                if re.search(pattern, reduce(lambda text, output: text.replace(output, ""), outputs, line)):
                    draft.risk(f"{file.name}:{number}", reason, line.strip())


def _patterns(draft: Draft, file: OtherFile) -> Iterator[tuple[str, str]]:
    """Each name that is going and that the file mentions, with how a line would spell it."""
    for name, module in ((word.name, word.unit.label) for word in draft.lost if word.name in file.text):
        yield name, word_pattern(module, name)
        if file.is_python and whole_words(module.rpartition(".")[2]).search(f"{file.name} {file.text}"):
            yield name, rf"\b{name}\b"
        if file.is_job:
            yield name, rf"(?<![\w.]){name}\("
        if file.is_job and draft.computed_imports:
            yield name, rf"""(["']|: ){name}(["']|$)"""
    for old in (old for old in draft.module_names if old.rpartition(".")[2] in file.text):
        if file.is_damaged:
            yield old, rf"\b{old.rpartition('.')[2]}\b"
        members = (re.escape(name) for unit in draft.moved_modules for name in (*unit.sites, *unit.name.split(".")))
        dotted = old.replace(".", "[./]") if "." in old else f"{old}[.:]({'|'.join(members)})"
        yield old, rf"""{module_pattern(draft, old)}|(?<![\w-]){dotted}\b|\[\s*["']{old}["']"""


# ---- code that reads source text ----


def check_readers(draft: Draft, changed: Collection[Unit]) -> None:
    """`inspect.getsource`, a module's own file and an annotation that is kept as text would all show the change."""
    code = draft.code
    readers = code.mentions("__file__", *code.spellings("getsource", "getsourcelines", "findsource"))
    for reflection in code.reflections_in(readers):
        if reflection.kind is Kind.FILE and reflection.use and reflection.units[0] in changed:
            _check_own_file(draft, reflection)
        if reflection.kind is Kind.SOURCE_TEXT:
            for use in code.uses(reflection.statement):
                is_module = isinstance(use.symbol, Namespace) and use.symbol.unit in changed
                is_changed = is_module or any(_is_edited(draft, maker) for maker in code.definitions(use.symbol))
                if is_changed and use.reads and not use.is_called:
                    draft.risk(use, f"this may read the source text of {use.symbol.name}, which would change")
    check_respelled(draft, (found for unit in changed for found in unit.statements if _is_edited(draft, found)))


def _is_edited(draft: Draft, statement: Statement) -> bool:
    return draft.is_edited(statement.unit, statement.part.start, statement.part.end)


def _check_own_file(draft: Draft, file: Reflection) -> None:
    from jodpy.link.carry.code import Code, Site  # late: few modules name their file
    from jodpy.link.carry.operations import READING
    from jodpy.link.carry.paths import follow

    statement, unit, own = file.statement, file.units[0], f"{_OWN_STEM}.py"
    code = Code(draft.code.resolver, statement.unit.statements)
    is_renamed = draft.source_of(unit).file.rpartition("/")[2] != unit.source.file.rpartition("/")[2]
    for use in follow(code, [Site(statement, node) for node in statement.syntax.path_to(*file.span)[:1]], own):
        if is_renamed and _OWN_STEM in use.path:
            draft.risk(file, f"this makes a path from the name of {unit.source.file}")
        elif use.path == own and use.mode in READING and not is_test_code(unit):
            draft.risk(file, f"this may read the source text of {unit.label}, which would change")
