"""The session's words that a word needs without naming them: by a string, or as subclasses."""

import re
from collections.abc import Collection

from jodpy.ipython.drafts import WordDraft
from jodpy.ipython.objects import within
from jodpy.ipython.scope import NoSource
from jodpy.program.reflection import Kind, Reflection
from jodpy.source.analyse import analyse
from jodpy.source.words import Definition


def names_looked_up(draft: WordDraft) -> list[str]:
    """Those that `globals()`, `eval` or a query may give it, unless a `# jod: uses` comment has listed them."""
    scope, names = draft.scope, set[str]()
    lookups = [found for found in _reflections(draft) if found.kind in (Kind.GLOBALS, Kind.EVAL, Kind.CALLER_NAMES)]
    if not lookups or any(part.declared("uses") is not None for part in analyse(draft.text).outline.parts):
        return []
    for found in (found for found in lookups if found.units):
        matching = {name for name in scope.names if found.names.matches(name)}
        if found.kind is Kind.CALLER_NAMES:
            local = {name for inner in found.statement.detail.scopes for name in inner.names}
            matching &= _words_in_reach(draft) - local
        elif found.names.is_any:
            cause = f"uses {found.what.removeprefix('builtins.')} with a name that could be any of the session's"
            raise NoSource(draft.name, cause, "List those that it needs in a comment above it: `# jod: uses NAME...`.")
        names |= matching
    return sorted(name for name in names - {draft.name} if scope.binders(name) or name in scope.fetched)


def subclasses(draft: WordDraft, named: Collection[str]) -> list[str]:
    """Those that `__subclasses__` may give for the word, or for one of the classes that it has `named`."""
    if not any(found.what == "__subclasses__" for found in _reflections(draft)):
        return []
    names = draft.scope.names
    bases = {id(names.get(name)) for name in (draft.name, *named)}
    classes = [name for name in draft.scope.may_register().values() if isinstance(names[name], type)]
    return [name for name in classes if bases.intersection(map(id, names[name].__mro__[1:]))]


def _reflections(draft: WordDraft) -> list[Reflection]:
    statement = draft.statement
    if statement is None or (draft.written and not isinstance(statement.node, Definition)):
        return []  # its value is stored, and not the code that made it
    return draft.scope.history.reflections(statement)


def _words_in_reach(draft: WordDraft) -> set[str]:
    """The words in its text and in the strings that it names, from which a query is made."""
    assert draft.statement
    values = (draft.scope.names.get(name) for name in draft.scope.reach(draft.statement.mentions))
    strings = (item for value in values for _, item in within(value) if isinstance(item, str))
    return set(re.findall(r"\w+", " ".join([draft.text, *strings])))
