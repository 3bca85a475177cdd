"""Holds all of a source's rows on disk, and surveys them as they come, before anything is decided or loaded.

A source is cut into *pieces*. A worker parses one into *cells*, counts the *forms* in which each column's values are
written, and saves it as a *part* of the spool.
"""

import hashlib
import pickle
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from utils.batches import batch_length
from utils.errors import UserError, file_errors
from utils.framing import Note
from utils.parallel import parallel_map
from utils.progress import say
from utils.records import MAX_COLUMNS, shown_row

from etl.bulk_csv import CsvFiles, Span
from etl.cells import Cells, cells_of, name_key, row_hashes
from etl.pieces import DelimitedPiece, Piece
from etl.survey import BLANK, Forms, survey_column

# How many pieces a worker is given at once, since each hand-over takes time.
PIECES_AT_ONCE = 8
# A block's number of rows, and the forms in each surveyed column.
Surveyed = tuple[int, dict[str, Forms]]
# Surveys a block of delimited text in UTF-8 by a regular expression, which is quicker than parsing it, or gives None.
Matcher = Callable[[bytes], Surveyed | None]


class Intake(NamedTuple):
    """What is done with rows while they are spooled: which columns are surveyed, and whether rows are hashed."""

    surveyed: Collection[str] | None = None  # the `name_key` of each column whose values matter; None for all
    nulls: Collection[str] = ()  # the user's own markers of a missing value
    digests: bool = False  # True if `Spool.fingerprint` will be asked for
    prepare: Callable[[Cells], Cells] | None = None  # changes the rows before they are surveyed
    # Makes a matcher from one piece and the surveyed columns. It pays only if the database will parse the text.
    make_matcher: Callable[[DelimitedPiece, Collection[str]], Matcher | None] | None = None

    def matcher(self, piece: DelimitedPiece) -> Matcher | None:
        """Make a source's matcher, unless every value is needed."""
        if self.digests or self.nulls or self.prepare or not self.make_matcher:
            return None
        return self.make_matcher(piece, self.wanted(piece.names))

    def wanted(self, names: Iterable[str]) -> set[str]:
        """Pick the columns whose values are surveyed."""
        return {name for name in names if self.surveyed is None or name_key(name) in self.surveyed}


class Unparsed(NamedTuple):
    """A piece of delimited text that waits in a file, with others, for DuckDB to read it."""

    piece: DelimitedPiece  # less its text
    text: Span
    matcher: Matcher

    def cells(self) -> Cells:
        return cells_of(self.piece._replace(block=self.piece.block._replace(text=self.text.read().decode())))


# A piece to spool, after its number.
Task = tuple[int, Piece | Cells | Unparsed]


class Part(NamedTuple):
    """One piece of a spool, and what was learnt of it."""

    file: Path  # of its Cells
    rows: int
    forms: dict[str, Forms]  # for each of its columns
    rejects: int = 0
    digest: int = 0  # the sum of its rows' hashes
    headers: Sequence[int] = ()  # the lines that repeat the header
    offset: int = 0  # what to add to its rows' numbers, if the source has no lines
    unparsed: Unparsed | None = None  # if it is strict CSV. Then its own file is not made.

    def cells(self) -> Cells:
        """Read its rows back."""
        if self.unparsed:
            return self.unparsed.cells()
        cells: Cells = pickle.loads(self.file.read_bytes())
        if not self.offset:
            return cells
        rejects = [reject._replace(line=reject.line + self.offset) for reject in cells.rejects]
        return cells._replace(places=[line + self.offset for line in cells.lines()], rejects=rejects)


def repeated_headers(cells: Cells) -> list[int]:
    r"""List the lines on which the header stands again, as in files that were joined or printed in pages.

    >>> repeated_headers(Cells(["id", "item"], [["1", "Tea"], ['\ufeff"ID"', " item"]], [2, 3]))
    [3]
    """
    if len(cells.names) < 2:
        return []
    gap = r'[\s_"\ufeff]*+'
    first = re.compile(f"(?i:{gap}{gap.join(map(re.escape, re.sub(gap, '', cells.names[0])))}{gap})")
    if isinstance(cells.rows, str) and not re.search(f"\1{first.pattern}\0", f"\1{cells.rows}"):
        return []
    others, rows = list(map(name_key, cells.names[1:])), zip(cells.lines(), cells.lists(), strict=True)
    alike = ((line, row) for line, row in rows if first.fullmatch(str(row[0])))
    return [line for line, row in alike if [name_key(str(value)) for value in row[1:]] == others]


def spool_part(file: Path, cells: Cells, intake: Intake) -> Part:
    """Write some cells to a file, and survey them."""
    with file_errors(file):
        file.write_bytes(pickle.dumps(cells))
    wanted = intake.wanted(cells.names)
    columns = cells.columns() if wanted or intake.digests else {}
    forms = {name: survey_column(columns[name], intake.nulls) if name in wanted else Forms() for name in cells.names}
    hashes = row_hashes(cells.names, [*columns.values()], isinstance(cells.rows, str)) if intake.digests else []
    return Part(file, batch_length(cells.rows), forms, len(cells.rejects), sum(hashes), repeated_headers(cells))


@dataclass
class Spool:
    """All the rows of one source."""

    place: str
    intake: Intake
    workers: int = 1
    note: Note = say
    parts: list[Part] = field(default_factory=list)
    unit: str = "line"  # or `row`, if the source has no lines
    delimiter: str = ""
    skipped: int = 0  # totals and repeated headers

    @property
    def rows(self) -> int:
        """The number of rows that could be parsed, less those that are left out."""
        return sum(part.rows for part in self.parts)

    @property
    def csv_delimiter(self) -> str:
        """The delimiter in which to write the rows, so that unparsed parts need no rewriting."""
        return self.delimiter if any(part.unparsed for part in self.parts) else ","

    def at(self, line: int, column: str = "") -> str:
        """Name a row's place, or a value's, for a message."""
        return f"{self.place}, {self.unit} {line}" + (f", column {column!r}" if column else "")

    def forms(self) -> dict[str, Forms]:
        """Add up the forms of each column, in the order in which the columns first appear."""
        columns: dict[str, Forms] = {}
        for part in self.parts:
            for name, forms in part.forms.items():
                columns.setdefault(name, Forms()).update(forms)
        if len(columns) > MAX_COLUMNS:
            raise UserError(f"the rows have over {MAX_COLUMNS:,} different columns", place=self.place)
        rows = self.rows
        return {name: forms + Counter({BLANK: rows - forms.total()}) for name, forms in columns.items()}

    def fingerprint(self) -> str:
        """Identify the rows, whatever their order, quoting, encoding and line ends."""
        names = sorted({name_key(name) for part in self.parts for name in part.forms})
        return hashlib.sha256(ascii([names, sum(part.digest for part in self.parts)]).encode()).hexdigest()

    def leave_out(self, number: int, lines: Collection[int], why: str) -> None:
        """Take some rows out of one part, and show them."""
        part = self.parts[number]
        for line, row in zip((cells := part.cells()).lines(), cells.lists(), strict=True):
            if line in lines:
                self.note(f"{self.at(line)}: left out, {why}: {shown_row(row, self.delimiter)}")
        self.rewrite(number, cells.without(lines))
        self.skipped += len(lines)

    def rewrite(self, number: int, cells: Cells) -> None:
        """Give one part other rows, and survey it again."""
        self.parts[number] = spool_part(self.parts[number].file, cells, self.intake)


def spool_piece(folder: Path, intake: Intake, task: Task) -> Part:
    """Survey and spool one piece, which any process can do. It is parsed unless the matcher takes all of it."""
    number, piece = task
    file = folder / str(number)
    if isinstance(piece, Unparsed) and (surveyed := piece.matcher(piece.text.read())):
        rows, forms = surveyed
        return Part(file, rows, {name: forms.get(name, Forms()) for name in piece.piece.names}, unparsed=piece)
    cells = piece.cells() if isinstance(piece, Unparsed) else piece if isinstance(piece, Cells) else cells_of(piece)
    return spool_part(file, intake.prepare(cells) if intake.prepare else cells, intake)


def spool_pieces(folder: Path, intake: Intake, tasks: Sequence[Task]) -> list[Part]:
    """Spool several pieces."""
    return [spool_piece(folder, intake, task) for task in tasks]


def in_groups(tasks: Iterable[Task], size: int) -> Iterator[list[Task]]:
    """Gather tasks into groups. If one cannot be read, those before it are still given, as they may hold the cause."""
    group = list[Task]()
    try:
        for task in tasks:
            group.append(task)
            if len(group) == size:
                yield group
                group = []
    except UserError:
        yield group
        raise
    yield group


def tasks_for(spool: Spool, pieces: Iterable[Piece | Cells], folder: Path) -> Iterator[Task]:
    """Number the pieces. Those that a matcher may take go straight into the files that DuckDB would read."""
    matcher = None
    for number, piece in enumerate(pieces):
        if isinstance(piece, DelimitedPiece):
            spool.delimiter = piece.layout.delimiter
            # The first piece is parsed anyway, to judge the header.
            if number == 1 and (matcher := spool.intake.matcher(piece)):
                files = CsvFiles(folder, spool.delimiter, len(piece.names))
                rows_per_char = len(piece.lines()) / (len(piece.block.text) + 1)
            if matcher:
                text = files.write(piece.block.text.encode(), len(piece.block.text) * rows_per_char)
                yield number, Unparsed(piece._replace(block=piece.block._replace(text="")), text, matcher)
                continue
        elif not number and (isinstance(piece, Cells) or piece.lines() is None):
            spool.unit = "row"
        yield number, piece


@contextmanager
def filled(spool: Spool, pieces: Iterable[Piece | Cells]) -> Iterator[Spool]:
    """Read all the pieces of a source into a new spool, whose files last for a block."""
    with tempfile.TemporaryDirectory(prefix="etl-") as folder:
        groups = in_groups(tasks_for(spool, pieces, Path(folder)), PIECES_AT_ONCE)
        with closing(parallel_map(partial(spool_pieces, Path(folder), spool.intake), groups, spool.workers)) as results:
            done = 0
            for part in chain.from_iterable(results):
                spool.parts.append(part._replace(offset=done) if spool.unit == "row" else part)
                done += part.rows + part.rejects
        yield spool
