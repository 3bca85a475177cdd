"""Applies a draft to the text of its modules.

A name is one token, and is replaced where the index says that it stands. Imports and definitions are added, moved
and removed in libcst's tree, which keeps the comments and layout of all else.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any, NamedTuple, TypeVar

import libcst as cst

from jodpy.program.graph import Statement, Unit
from jodpy.program.splice import splice
from jodpy.refactor.draft import Draft, ImportChange, NewImport, Refused, own_comments

Item = TypeVar("Item", cst.ImportAlias, cst.BaseElement)
Node = cst.SimpleStatementLine | cst.BaseCompoundStatement
Lines = Sequence[cst.EmptyLine]

_LINE_LENGTH = 88  # the default of Black and Ruff
_BLANK = cst.EmptyLine(indent=False)
# Stands for a statement that was removed, until the comments and blank lines above it are handed on.
_REMOVED = cst.Pass()


class Rewritten(NamedTuple):
    text: str
    origins: list[Statement | None]  # what each top-level statement was, imports aside; None for a new one


def rewrite(draft: Draft) -> dict[Unit, Rewritten]:
    """The new text of each module that changes."""
    _edit_within_statements(draft)
    sources = [statement.unit for statement in draft.cut_statements]
    restructured = [*draft.import_changes, *draft.new_imports, *sources, *(draft.destination or ())[:1]]
    trees = {unit: _Tree(draft, unit) for unit in dict.fromkeys(restructured)}
    taken = [trees[statement.unit].cut(statement) for statement in draft.cut_statements]
    for unit, imports in draft.new_imports.items():
        trees[unit].add_imports(list(imports), min(imports.values()))
    if draft.destination:
        trees[draft.destination[0]].insert(taken, draft.destination[1])
    others = [unit for unit in (*draft.edits, *draft.links, *draft.moved_modules) if unit not in trees]
    respelled = {unit: Rewritten(_edited(draft, unit), _origins(_top_level(unit))) for unit in others}
    return respelled | {unit: tree.rewritten() for unit, tree in trees.items()}


def _edited(draft: Draft, unit: Unit) -> str:
    return splice(unit.text, 0, len(unit.text), draft.edits.get(unit, ()))


def _origins(statements: list[Statement]) -> list[Statement | None]:
    return [statement for statement in statements if statement.part.kind not in ("import", "future")]


def _top_level(unit: Unit) -> list[Statement]:
    """A statement for each one in the module's text, the docstring and `__future__` imports included."""
    parts = unit.module.outline.parts if unit.module else ()
    return [unit.by_number.get(at) or Statement(unit, at, part) for at, part in enumerate(parts) if part.kind != "else"]


def _edit_within_statements(draft: Draft) -> None:
    """Lists in `__all__`, and imports that stay one statement, are parsed alone, which is much quicker."""
    render = cst.Module([]).code_for_node
    for (unit, start, end), names in draft.unlisted.items():
        display = cst.parse_expression(unit.text[start:end])
        assert isinstance(display, cst.List | cst.Tuple)
        items = [None if getattr(item.value, "evaluated_value", None) in names else item for item in display.elements]
        draft.edit(unit, start, end, render(display.with_changes(elements=_remaining(items, display.elements))))
    for unit, changes in list(draft.import_changes.items()):
        snippet = draft.code.snippets.get(unit)
        for start, change in list(changes.items()):
            if snippet or not (change.after or None in change.aliases.values()):
                changed = _changed_import(_line(unit.text[start : change.end]).body[0], change)
                text = "; ".join(map(render, changed)) or "pass"
                prompt = snippet.embedded.line_at(start).prompt.replace(">>>", "...") if snippet else ""
                draft.edit(unit, start, changes.pop(start).end, text.replace("\n", f"\n{prompt}"))
        if not changes:
            del draft.import_changes[unit]


@dataclass(eq=False)
class _Line:
    """A top-level node, with the statements that it holds: more than one if they share a line."""

    node: Node
    statements: list[Statement]


class _Tree:
    """One module, with its names and imports already changed."""

    def __init__(self, draft: Draft, unit: Unit) -> None:
        self.module = module = _parse(unit, _edited(draft, unit))
        self.lines: list[_Line] = []
        statements, changes = iter(_top_level(unit)), draft.import_changes.get(unit, {})
        following = (new for change in changes.values() for new in change.after)
        self.added = set(map(str, [*draft.new_imports.get(unit, ()), *following]))
        # libcst gives the comments at the top to the module, and here they are the first statement's.
        self.footer = module.footer if module.body else [*module.header, *module.footer]
        if not module.body:
            return
        for node in (_below(module.header, module.body[0]), *module.body[1:]):
            held = [next(statements) for _ in (node.body if isinstance(node, cst.SimpleStatementLine) else [node])]
            split = zip(_split(node), ([alone] for alone in held), strict=True) if draft.cuts & {*held} else None
            self.lines += [
                line for pair in split or [(node, held)] for line in _with_import_changes(_Line(*pair), changes)
            ]

    def cut(self, statement: Statement) -> _Line:
        """Take a statement out, with its own comments."""
        line = next(line for line in self.lines if statement in line.statements)
        above, own = _comments(line)
        taken = _Line(line.node.with_changes(leading_lines=own), [statement])
        line.node, line.statements = cst.SimpleStatementLine([_REMOVED], leading_lines=above), []
        return taken

    def add_imports(self, imports: list[NewImport], before: int) -> None:
        """Put them after the last import that is ahead of the offset `before`, or else above all the code."""
        ahead = [at for at, line in enumerate(self.lines) if line.statements and line.statements[0].part.end <= before]
        kinds = {at: self.lines[at].statements[0].part.kind for at in ahead}
        last = max((at for at in ahead if kinds[at] in ("import", "future", "docstring")), default=-1)
        futures = [new for new in imports if new.module == "__future__"]
        typed = [new for new in imports if new.for_type_checkers]
        blocks = [_import_lines(futures), _import_lines(new for new in imports if new not in (*futures, *typed))]
        nodes = [_below([_BLANK] * (not at), node) for block in blocks for at, node in enumerate(block)]
        if typed:
            guarded = cst.If(cst.Name("TYPE_CHECKING"), cst.IndentedBlock(_import_lines(typed)), leading_lines=[_BLANK])
            nodes.append(guarded)
        if kinds.get(last) == "import":
            nodes[0] = nodes[0].with_changes(leading_lines=[])
            self.lines[last + 1 : last + 1] = [_Line(node, []) for node in nodes]
        else:
            self._insert(last + 1, [_Line(node, []) for node in nodes])

    def insert(self, lines: list[_Line], before: Statement | None) -> None:
        """Put statements that were cut above `before`, or else at the end."""
        previous = ""
        for line in lines:
            kind = line.statements[0].part.kind
            line.node, previous = _below([_BLANK] * (0 if previous == kind == "statement" else 2), line.node), kind
        position = next((at for at, line in enumerate(self.lines) if before in line.statements), len(self.lines))
        self._insert(position, lines, gap=2)

    def _insert(self, position: int, lines: list[_Line], gap: int = 1) -> None:
        """The new lines go below the comments that are not the next statement's own, such as a licence."""
        if position < len(self.lines):
            following = self.lines[position]
            above, own = _comments(following)
            gap = 2 if isinstance(following.node, cst.FunctionDef | cst.ClassDef) else gap
            following.node = following.node.with_changes(leading_lines=[*[_BLANK] * gap, *own])
        else:
            above, self.footer = self.footer, []
        first = lines[0].node
        keeps_its_place = position < len(self.lines) and (above or not position)
        own = first.leading_lines
        leading = [*above, *_without_gap(own)] if keeps_its_place else _joined(above, own)
        lines[0].node = first.with_changes(leading_lines=leading)
        self.lines[position:position] = lines

    def rewritten(self) -> Rewritten:
        body, footer = _without_removed([line.node for line in self.lines], self.footer)
        body = _with_imports_joined(body, self.added)
        if body and not (self.module.header and self.module.header[0].comment is None):
            body[0] = body[0].with_changes(leading_lines=_without_gap(body[0].leading_lines))
        ends_line = self.module.has_trailing_newline or not self.module.body
        module = self.module.with_changes(header=[], body=body, footer=footer, has_trailing_newline=ends_line)
        origins: list[Statement | None] = []
        for line in self.lines:  # the only new statement that is no import is `if TYPE_CHECKING`
            origins += [None] if not line.statements and isinstance(line.node, cst.If) else _origins(line.statements)
        return Rewritten(module.code if body or footer else "", origins)


def _parse(unit: Unit, text: str) -> cst.Module:
    try:
        module = cst.parse_module(text)
        if module.code == text:
            return module
    except (cst.ParserSyntaxError, cst.CSTValidationError):
        pass
    cause = "has syntax or spacing that could not be kept as it is"
    raise Refused(cause, "Run a formatter such as `ruff format` on it first.", unit.place(1))


# ---- comments and blank lines ----


def _below(lines: Lines, node: Node) -> Node:
    return node.with_changes(leading_lines=[*lines, *node.leading_lines])


def _comments(line: _Line) -> tuple[Lines, Lines]:
    """The lines above a node: those that stay where they are, and its own."""
    leading = line.node.leading_lines
    own = len(list(own_comments(line.statements[0]))) if line.statements else 0
    return leading[: len(leading) - own], leading[len(leading) - own :]


def _without_gap(lines: Lines) -> Lines:
    return lines[len(list(takewhile(lambda line: line.comment is None, lines))) :]


def _joined(upper: Lines, lower: Lines) -> Lines:
    """Where two runs of lines meet, the wider of their gaps stays."""
    comments = _without_gap(upper[::-1])[::-1]
    is_wider = len(upper) - len(comments) > len(lower) - len(_without_gap(lower))
    return [*upper, *_without_gap(lower)] if is_wider else [*comments, *lower]


def _without_removed(nodes: Sequence[cst.BaseStatement], footer: Lines) -> tuple[list[Node], Lines]:
    kept: list[Node] = []
    left: Lines = []
    for node in nodes:
        assert isinstance(node, Node)
        left = _joined(left, node.leading_lines)
        if not (isinstance(node, cst.SimpleStatementLine) and node.body[0] is _REMOVED):
            kept.append(node.with_changes(leading_lines=left))
            left = []
    return kept, _without_gap(_joined(left, footer)[::-1])[::-1] if left else footer


def _split(node: Node) -> list[Node]:
    """A line for each of the statements that share one."""
    if not isinstance(node, cst.SimpleStatementLine):
        return [node]
    first, *rest = (small.with_changes(semicolon=cst.MaybeSentinel.DEFAULT) for small in node.body)
    return [node.with_changes(body=[first]), *(cst.SimpleStatementLine([small]) for small in rest)]


# ---- imports ----


def _with_import_changes(line: _Line, changes: dict[int, ImportChange]) -> list[_Line]:
    starts = sorted({found.start for statement in line.statements for found in statement.imports})
    if changes.keys().isdisjoint(starts):
        return [line]
    result = line.node.visit(_ImportRewriter(map(changes.get, starts)))
    nodes = result.nodes if isinstance(result, cst.FlattenSentinel) else [result]
    return [_Line(node, line.statements) for node in nodes if isinstance(node, Node)]


class _ImportRewriter(cst.CSTTransformer):
    def __init__(self, changes: Iterator[ImportChange | None]) -> None:
        self.changes = changes  # for each import statement, in the order of the text

    def on_visit(self, node: cst.CSTNode) -> bool:
        return not isinstance(node, cst.BaseExpression | cst.BaseSmallStatement)

    def _changed(self, body: Sequence[cst.BaseSmallStatement]) -> list[cst.BaseSmallStatement]:
        changes = [next(self.changes) if isinstance(small, cst.Import | cst.ImportFrom) else None for small in body]
        if not any(changes):
            return list(body)
        return [new for small, change in zip(body, changes, strict=True) for new in _changed_import(small, change)]

    def leave_SimpleStatementSuite(self, old: cst.SimpleStatementSuite, new: cst.SimpleStatementSuite) -> cst.BaseSuite:
        return new.with_changes(body=self._changed(old.body))

    def leave_SimpleStatementLine(
        self, old: cst.SimpleStatementLine, new: cst.SimpleStatementLine
    ) -> cst.FlattenSentinel[cst.BaseStatement]:
        if len(old.body) > 1 or not isinstance(old.body[0], cst.Import | cst.ImportFrom):
            return cst.FlattenSentinel([new.with_changes(body=self._changed(old.body) or [_REMOVED])])
        change = next(self.changes) or ImportChange(0)
        kept = _changed_import(old.body[0], replace(change, after=[]))
        return cst.FlattenSentinel([new.with_changes(body=kept or [_REMOVED]), *_import_lines(change.after)])

    def leave_IndentedBlock(self, old: cst.IndentedBlock, new: cst.IndentedBlock) -> cst.BaseSuite:
        body, footer = _without_removed(new.body, new.footer)
        return new.with_changes(body=body, footer=footer) if body else new  # which shows `pass`


def _changed_import(node: cst.BaseSmallStatement, change: ImportChange | None) -> list[cst.BaseSmallStatement]:
    """The statements that take an import's place."""
    kept = [node.with_changes(semicolon=cst.MaybeSentinel.DEFAULT)]
    if not change:
        return kept
    assert isinstance(node, cst.Import | cst.ImportFrom)
    if not isinstance(node.names, cst.ImportStar):
        aliases = [_changed_alias(alias, change) for alias in node.names]
        kept = [kept[0].with_changes(names=_remaining(aliases, node.names))] if any(aliases) else []
        if kept and isinstance(node, cst.ImportFrom) and node.lpar:
            first = next(at for at, alias in enumerate(aliases) if alias)
            opening = _skipping(node.lpar, node.names[first - 1].comma) if first else node.lpar
            kept = [kept[0].with_changes(lpar=opening)]
    if change.module and kept:
        model = cst.ensure_type(_line(f"from {change.module} import _").body[0], cst.ImportFrom)
        spaces = {"whitespace_after_from": model.whitespace_after_from}
        kept = [kept[0].with_changes(module=model.module, relative=model.relative, **spaces)]
    return [*kept, *(line.body[0] for line in _import_lines(change.after))]


def _changed_alias(alias: cst.ImportAlias, change: ImportChange) -> cst.ImportAlias | None:
    old = alias.evaluated_name, alias.evaluated_alias
    if (new := change.aliases.get(old, old)) is None:
        return None
    named = new[1] and (alias.asname or cst.AsName(cst.Name(new[1]))).with_changes(name=cst.Name(new[1]))
    return alias if new == old else alias.with_changes(name=cst.parse_expression(new[0]), asname=named)


def _with_imports_joined(body: list[Node], added: set[str]) -> list[Node]:
    """An added import joins its neighbour from the same module, so that refactorings do not pile up lines."""
    joined: list[Node] = []
    for node in body:
        upper, lower = _plain_imports(joined[-1]) if joined and not node.leading_lines else [], _plain_imports(node)
        is_added = any(added.issuperset(map(str, line)) for line in (upper, lower))
        if upper and lower and upper[0].module == lower[0].module and is_added:
            both = _import_lines([*upper, *lower])[0]
            if len(cst.Module([]).code_for_node(both.body[0])) <= _LINE_LENGTH:
                node = joined.pop().with_changes(body=both.body)
        joined.append(node)
    return joined


def _plain_imports(node: Node) -> list[NewImport]:
    """Those of a line that is one `from` import, with no brackets, comment or `x as x`."""
    match node:
        case cst.SimpleStatementLine(
            body=[cst.ImportFrom(names=[*names], lpar=None) as found],
            trailing_whitespace=cst.TrailingWhitespace(comment=None),
        ) if all(alias.evaluated_name != alias.evaluated_alias for alias in names):
            module = "." * len(found.relative) + (cst.Module([]).code_for_node(found.module) if found.module else "")
            return [NewImport(module, alias.evaluated_name, alias.evaluated_alias or "") for alias in names]
    return []


def _import_lines(imports: Iterable[NewImport]) -> list[cst.SimpleStatementLine]:
    """The names from one module share a statement, unless their comments differ."""
    entries: dict[tuple[str, str], list[str]] = {}
    for new in dict.fromkeys(imports):
        first = entries.setdefault((new.module if new.name not in ("", "*") else str(new), new.comment), [])
        first.append(new.entry if first else str(new))
    return [_line(f"{', '.join(listed)}  {comment}".rstrip()) for (_, comment), listed in entries.items()]


def _line(code: str) -> cst.SimpleStatementLine:
    return cst.ensure_type(cst.parse_statement(code), cst.SimpleStatementLine)


def _remaining(new: Sequence[Item | None], old: Sequence[Item]) -> list[Item]:
    """A list without the items that are None in `new`. It ends as it did, and the others keep their comments."""
    kept: list[Item] = []
    for item, former in zip(new, old, strict=True):
        if item:
            kept.append(item)
        elif kept:
            kept[-1] = kept[-1].with_changes(comma=_comma_for(kept[-1].comma, former.comma, former is old[-1]))
    return kept


def _comma_for(own: Any, dropped: Any, is_last: bool) -> Any:
    """What follows an item once the next one has gone, with its comma."""
    if _breaks_line(own) and (_breaks_line(dropped) or own.whitespace_after.first_line.comment or not is_last):
        return _skipping(own, dropped)
    return dropped


def _breaks_line(separator: object) -> bool:
    return isinstance(getattr(separator, "whitespace_after", None), cst.ParenthesizedWhitespace)


def _skipping(separator: Any, following: Any) -> Any:
    """A comma or a bracket with its own comment, and then the lines that came after the `following` comma."""
    if not (_breaks_line(separator) and _breaks_line(following)):
        return separator
    space = following.whitespace_after.with_changes(first_line=separator.whitespace_after.first_line)
    return separator.with_changes(whitespace_after=space)
