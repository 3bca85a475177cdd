"""Leaves out of a document what its reader does not need: libraries' code, jodpy's, and needless imports."""

from collections.abc import Sequence

from jodpy.errors import UsageError, did_you_mean
from jodpy.literate.pieces import Piece, Subject
from jodpy.literate.sources import Sources
from jodpy.program.graph import COMMAND_LINE
from jodpy.store.entries import Document


def omit_packages(subject: Subject, packages: Sequence[str]) -> None:
    """Of these packages and modules, only the words that the other pieces use are left, each with just its summary."""
    modules = {piece.module.name for piece in subject.pieces.values() if piece.module}
    omitted = set[str]()
    for package in packages:
        if not (inside := {name for name in modules if f"{name}.".startswith(f"{package}.")}):
            raise UsageError(f"--omit {package}: the document has no such module", did_you_mean(package, modules))
        omitted |= inside
    sources, pieces = Sources(subject), subject.pieces
    kept = {key: piece for key, piece in pieces.items() if not (piece.module and piece.module.name in omitted)}
    folders = tuple(f"{package.replace('.', '/')}/" for package in packages)
    kept = {key: piece for key, piece in kept.items() if not (piece.is_data_file and key[2].startswith(folders))}
    # A test of only omitted words goes with them.
    kept = {key: piece for key, piece in kept.items() if piece.kind != "test" or kept.keys() & sources.uses(piece)}
    used = {*subject.interface, *(key for piece in kept.values() for key in sources.uses(piece))}
    subject.pieces = kept | {
        key: Piece(key, "library", Document(piece.about.summary), anchor=piece.anchor, lines=())
        for key, piece in sorted(pieces.items(), key=lambda item: item[1].full_name.rpartition(".")[2].casefold())
        if key in used and key not in kept
    }


def omit_command_line(subject: Subject) -> None:
    """It follows from the entry point's signature and docstring, which are shown."""
    if piece := subject.pieces.get((None, "module", COMMAND_LINE)):
        about = Document("The code that jodpy writes to read the entry point's arguments is not listed.")
        subject.pieces[piece.key] = piece._replace(about=about, lines=())


def omit_imports(subject: Subject) -> None:
    """A script's module gets no section for its imports alone, if the sections of the words name what they import."""
    sources = Sources(subject)
    named = {f"{name}." for piece in subject.pieces.values() if piece.word for name in sources.imports(piece)}

    def only_imports(piece: Piece) -> bool:
        parts = [statement.part for statement in piece.statements]
        modules = (f"{found.module}." for part in parts for found in part.imports)
        is_plain = piece.kind == "module" and all(part.kind == "import" for part in parts)
        return is_plain and all(any(name.startswith(module) for name in named) for module in modules)

    subject.pieces = {key: piece for key, piece in subject.pieces.items() if not only_imports(piece)}
