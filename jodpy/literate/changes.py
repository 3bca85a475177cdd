"""Narrows a document to what changed since a revision, and to the words and tests that this reaches."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from itertools import groupby
from typing import NamedTuple

from jodpy.link.script import Script
from jodpy.literate.book import Comparison
from jodpy.literate.digests import Digests
from jodpy.literate.listing import Line, Run, Style, lexer_for, lines_of
from jodpy.literate.order import Part
from jodpy.literate.pieces import Key, Piece, Subject
from jodpy.literate.sources import Sources
from jodpy.source.secrets import find_secrets
from jodpy.store.entries import Document
from jodpy.store.history import PastDictionary

_CONTEXT = 4  # lines shown around a changed one
_FRAME: Key = (None, "module", "imports and set-up")
_FRAME_SUMMARY = "What the linker writes around the words, such as the script's imports."


class Version(NamedTuple):
    """What is compared of a subject. It is plain data, so that its dictionaries can be closed."""

    pieces: Mapping[str, Piece]  # by anchor, each with its lines
    sequence: Sequence[str]  # the statements of the script, in the order in which they run
    command: str
    digests: Digests
    revision: str  # of an earlier one
    unstored: Sequence[str]  # the data files that it took from disk
    is_stored_past: bool  # unlike a commit, a dictionary's revision has only the files that were stored


def version_of(subject: Subject, digests: Digests, revision: str = "") -> Version:
    script = subject.script
    subject.add([_frame(script)] if script else [])
    sources = Sources(subject)
    pieces = {piece.anchor: piece._replace(lines=sources.lines(piece)) for piece in subject.pieces.values()}
    sequence = [chunk.text for chunk in script.chunks if chunk.statement] if script else []
    is_stored_past = isinstance(subject.path.first, PastDictionary)
    return Version(pieces, sequence, subject.command, digests, revision, _unstored(subject), is_stored_past)


def _unstored(subject: Subject) -> list[str]:
    path, carried = subject.path, subject.script.carried if subject.script else ()
    files = (file for package in carried if not package.installed for file in package.files.items())
    data = (file for file in files if file[1] and not file[0].endswith(".py"))
    places = (place for place, held in data if not any(holder.holds_bytes(held) for holder in path.dictionaries))
    return sorted(map(subject.data_name, places))


def _frame(script: Script) -> Piece:
    text = "\n".join(chunk.text for chunk in script.chunks if not chunk.statement)
    lines = lines_of(text, 0, len(text), lexer_for("python"), find_secrets(text, python=True)) if text else []
    return Piece(_FRAME, "module", Document(_FRAME_SUMMARY), lines=lines)


def narrow(subject: Subject, old: Version, new: Version) -> tuple[list[Part], Comparison]:
    """Leaves in the subject only the pieces that a reviewer must read, and returns their chapters."""
    if subject.refusal:  # a list of changes that lacks the script's data and imports must not be signed
        raise subject.refusal
    if not subject.script:
        subject.notes.append("only code and texts are compared; give `--main` to compare a job's data and requirements")
    uncompared = new.unstored if old.is_stored_past else []
    subject.notes += (f"{name} is not stored, so a change to it cannot be shown" for name in uncompared)
    added, removed = _only_in(new, old), _only_in(old, new)
    changed = [anchor for anchor, piece in new.pieces.items() if _differs(old.pieces.get(anchor, piece), piece)]
    reached = _reached(new.pieces, {*added, *changed})
    shown = {*added, *changed, *reached}
    subject.pieces = {}
    for anchor in (*changed, *added, *reached, *removed):
        before, piece = old.pieces.get(anchor), new.pieces.get(anchor)
        lines = _marked(before.lines or () if before else (), piece.lines or () if piece else (), shown)
        if piece is None:
            gone = old.pieces[anchor]
            piece = Piece((None, *gone.key[1:]), gone.kind, Document(gone.about.summary), anchor=anchor)
        subject.pieces[piece.key] = piece._replace(lines=list(_abridged(lines, by_use=anchor in reached)))
    keys = {piece.anchor: key for key, piece in subject.pieces.items()}
    tests = [anchor for anchor in reached if new.pieces[anchor].kind == "test"]
    chapters = {
        "Changed": changed,
        "Added": added,
        "Removed": removed,
        "Unchanged words that use the changes": [anchor for anchor in reached if anchor not in tests],
        "Tests that reach the changes": tests,
    }
    parts = [Part(title, False, [keys[anchor] for anchor in anchors]) for title, anchors in chapters.items() if anchors]
    return parts, _comparison(old, new, uncompared)


def _only_in(version: Version, other: Version) -> list[str]:
    """A data file that the other holds, but cannot list, has neither come nor gone."""
    files = {held.name for held in other.digests.held if held.kind == "data"}
    pieces = (piece for anchor, piece in version.pieces.items() if anchor not in other.pieces)
    return [piece.anchor for piece in pieces if not (piece.is_data_file and piece.full_name in files)]


def _comparison(old: Version, new: Version, uncompared: Sequence[str]) -> Comparison:
    common = set(old.sequence) & set(new.sequence)
    orders = [list(dict.fromkeys(filter(common.__contains__, version.sequence))) for version in (old, new)]
    then, now = old.digests, new.digests
    before, after = ({held[:2] for held in digests.held} for digests in (then, now))  # by kind and name
    differing = now.shown(held for held in now.held if held not in then.held and held.name not in uncompared)
    return Comparison(
        old.revision,
        then.sha256 if then.of_script == now.of_script and not uncompared else "",
        old.command if old.command != new.command else "",
        is_reordered=orders[0] != orders[1],
        added=[held for held in differing if held[:2] not in before],
        removed=then.shown(held for held in then.held if held[:2] not in after),
        changed=[held for held in differing if held[:2] in before],
        uncompared=uncompared,
    )


def _identity(line: Line) -> tuple[object, ...]:
    """A line differs if a masked password does, or if a name on it now stands for another word."""
    return line.digest, *(run.style.link for run in line.runs if run.style.link)


def _differs(old: Piece, new: Piece) -> bool:
    contents = [[_identity(line) for line in piece.lines or () if line.number] for piece in (old, new)]
    return contents[0] != contents[1] or old.data != new.data


def _links(lines: Iterable[Line]) -> set[str]:
    return {run.style.link for line in lines for run in line.runs if run.style.link}


def _reached(pieces: Mapping[str, Piece], changed: set[str]) -> list[str]:
    """The other pieces that use the changed ones, directly or not, nearest first."""
    users: dict[str, list[str]] = {}
    for anchor, piece in pieces.items():
        for used in _links(piece.lines or ()):
            users.setdefault(used, []).append(anchor)
    found = [anchor for anchor in pieces if anchor in changed]
    seen = set(changed)
    for anchor in found:
        found += [user for user in users.get(anchor, ()) if user not in seen]
        seen.update(users.get(anchor, ()))
    return found[len(changed) :]


def _marked(old: Sequence[Line], new: Sequence[Line], shown: set[str]) -> list[Line]:
    """Both listings in one. Colour now says what happened to a line, and links lead only to what is shown."""
    matcher = SequenceMatcher(None, [*map(_identity, old)], [*map(_identity, new)], autojunk=False)
    lines: list[Line] = []
    for operation, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if operation != "equal":
            lines += (_restyled(line, "-", "removed", set()) for line in old[old_start:old_end] if line.number)
        sign, style = ("", "") if operation == "equal" else ("+", "added")
        lines += (_restyled(line, sign, style, shown) for line in new[new_start:new_end])
    return lines


def _restyled(line: Line, sign: str, style: str, shown: set[str]) -> Line:
    runs = [run if run.style.link in shown else Run(run.text, Style(style)) for run in line.runs]
    return line._replace(runs=runs, sign=sign if line.number else "")


def _abridged(lines: Sequence[Line], by_use: bool) -> Iterator[Line]:
    """The lines that changed, or that use a change, with those around them and those that open their blocks."""
    wanted = {at for at, line in enumerate(lines) if line.sign or (by_use and _links([line]))}
    context = 1 if by_use else _CONTEXT
    kept = {near for at in wanted for near in range(at - context, at + context + 1)}
    openers: list[tuple[int, int]] = []
    for at, text in enumerate("".join(run.text for run in line.runs) for line in lines):
        if text.strip() and text.lstrip()[0] not in ")]}":
            indent = len(text) - len(text.lstrip())
            openers = [opener for opener in openers if opener[0] < indent] + [(indent, at)]
            kept.update(opener[1] for opener in openers if at in wanted)
    for is_kept, group in groupby(enumerate(lines), lambda numbered: numbered[0] in kept):
        run = [line for _, line in group]
        yield from run if is_kept or len(run) < 3 else [Line(0, ())]
