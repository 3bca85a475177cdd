"""A word as all the statements of its cell that make it, for `%%jod` and for words that are open for editing.

Here the user has shown the text that is meant, and it is known to have run. So `STARTED = time.time()`
and both branches of an `if` are kept, where the live object would give one value and one branch.
"""

from jodpy.ipython.cells import CellStatement
from jodpy.ipython.drafts import WordDraft
from jodpy.ipython.literals import is_data
from jodpy.ipython.registries import without_registered
from jodpy.ipython.scope import LiveScope
from jodpy.ipython.wrappers import dispatches_of
from jodpy.source.analyse import analyse
from jodpy.source.words import Definition


def draft_as_typed(scope: LiveScope, name: str, since: int, may_bind_others: bool) -> WordDraft | None:
    """None unless a cell after number `since` made the word and ran to its end, and nothing has changed it."""
    binders, live = scope.binders(name), scope.names[name]
    if not binders or not binders[-1].cell.finished or binders[-1].cell.number <= since or dispatches_of(live):
        return None
    own = _statements_of(scope, name)
    if not own or name in own[0].reads or not (may_bind_others or all(statement.binds <= {name} for statement in own)):
        return None
    if _is_outdated(scope, name, own):
        return None
    draft = WordDraft(scope, name)
    without_registered(draft, "", live)
    draft.statement, gap = own[0], "\n\n\n" if callable(live) else "\n"
    draft.text = gap.join(statement.text() for statement in own if statement.node is statement.top)
    return draft


def _statements_of(scope: LiveScope, name: str) -> list[CellStatement]:
    cell = scope.binders(name)[-1].cell
    analysis = analyse(cell.text)
    parts = [analysis.outline.parts[number] for word in analysis.words if word.name == name for number in word.parts]
    starts = {statement: cell.locator.start(statement.top) for statement in scope.statements if statement.cell is cell}
    return [statement for statement, start in starts.items() if any(part.start <= start < part.end for part in parts)]


def _is_outdated(scope: LiveScope, name: str, own: list[CellStatement]) -> bool:
    """Whether another statement may since have changed the word, or what it was made from."""
    read = {read for statement in own for read in statement.reads} - {name}
    is_noun = not isinstance(own[-1].node, Definition)
    sources = (scope.reach(read) if is_noun else read).intersection(scope.names) - {name}
    bound = {name for statement in own for name in statement.binds}
    if any(scope.rebound_since(own[0], source) for source in sources - bound):
        return True
    history, others = scope.history, [statement for statement in scope.after(own[0]) if statement not in own]
    # A container can be written out instead, but a frame or a connection would have to be refused. So unknown code is
    # taken to change one of those only where its result is not kept.
    unkept = [statement for statement in others if not statement.binds]
    nouns = [statement for statement in others if not isinstance(statement.node, Definition)]
    for source in (name, *sources):
        value, objects = scope.names[source], history.contents(source)
        if any(history.rebinds(other, source) or source in dict(other.stores) for other in others):
            return True
        is_changed = history.changers(objects, nouns, is_data(value)) or history.changers(objects, unkept)
        if is_changed and not callable(value) and not scope.is_imported(source):
            return True
    return False
