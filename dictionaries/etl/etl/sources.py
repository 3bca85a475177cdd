"""Turns what the user names as an input into sources, each with the reader of its format."""

import glob
import os
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

from utils.decoding import first_bytes, kind_of_content, open_bytes, reading_errors
from utils.errors import UserError, file_errors
from utils.file_names import name_order
from utils.files import member_matches
from utils.framing import Note
from utils.options import Reading, for_files
from utils.packages import built_in
from utils.progress import say
from utils.secrets import redact_url
from utils.zips import unzip

from etl.fetch import fetch
from etl.formats.databases import table_pieces
from etl.formats.grids import fixed_width_pieces
from etl.formats.json_files import json_pieces
from etl.formats.parquet import parquet_pieces
from etl.formats.text import delimited_pieces
from etl.formats.workbooks import workbook_pieces
from etl.formats.xml_files import xml_pieces
from etl.locations import format_of, is_fetchable, refuse_remote
from etl.pieces import Piece, Source
from etl.values import BadRow, Row

# The reader of each format. `--define READERS=csv,jsonl` builds a script with only those.
READERS = {
    "csv": delimited_pieces,
    "fixed": fixed_width_pieces,
    "workbook": workbook_pieces,
    "json": json_pieces,
    "jsonl": json_pieces,
    "xml": xml_pieces,
    "parquet": parquet_pieces,
    "table": table_pieces,
}
# The members by which a zip is known to be a workbook.
WORKBOOK_PARTS = {"xl/workbook.xml", "META-INF/manifest.xml"}


def source_pieces(source: Source) -> Iterator[Piece]:
    """Cut a source into pieces, at least one."""
    return built_in(READERS, source.format, "READERS")(source)


def matching_locations(location: str) -> list[str]:
    """List the files that a pattern matches, in order of name. Any other location stands for itself."""
    if "://" in location or os.path.lexists(location) or glob.escape(location) == location:
        return [location]
    files = filter(os.path.isfile, glob.glob(location, recursive=True))
    if not (found := [path for path in files if not Path(path).name.startswith("~$")]):  # Excel's lock files
        raise UserError("no file matches this pattern", place=location)
    return sorted(found, key=name_order)


@contextmanager
def local_file(location: str) -> Iterator[str]:
    """Give a path from which a file, a pipe or a URL can be read many times. A table is given as it is."""
    is_pipe = os.path.exists(location) and not os.path.isfile(location) and not os.path.isdir(location)
    if not is_pipe and not is_fetchable(location):
        refuse_remote(location)
        yield location
        return
    with tempfile.TemporaryDirectory(prefix="etl-") as folder:
        copy = Path(folder, "input" + "".join(PurePosixPath(unquote(urlsplit(location).path)).suffixes[-2:])[-20:])
        if is_pipe:
            with file_errors(location), open(location, "rb") as pipe, copy.open("wb") as file:
                shutil.copyfileobj(pipe, file)
        yield str(copy if is_pipe else fetch(location, copy))


def file_format(path: str, place: str, options: Reading) -> str:
    """Tell a file's format, or `zip`, from its first bytes and then its name. None is read as another."""
    with open_bytes(path) as file, reading_errors(place):
        kind, named = kind_of_content(first_bytes(file)), format_of(path)
    if kind == "zip":
        return zipped_format(path, place)
    if kind in ("PDF", "SQLite", "HTML"):
        remedy = "Give it as sqlite:///FILE#TABLE." if kind == "SQLite" else "Ask for the data as CSV or a workbook."
        raise UserError(f"this is a {kind} file, whatever its name says", remedy, place)
    if kind in ("workbook", "Parquet") or (kind and not options.get("delimiter") and not options.get("widths")):
        return "jsonl" if kind == "JSON" and named == "jsonl" else kind.lower()
    if named in ("json", "jsonl", "parquet", "xml", "zip", "workbook"):
        return named
    return "fixed" if options.get("widths") else "csv"


def zipped_format(path: str, place: str) -> str:
    """Tell a `workbook` from any other `zip`."""
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        if "xl/workbook.bin" in (members := archive.namelist()):
            cause = "this is an .xlsb workbook, in which leading zeros and formulas with no value cannot be seen"
            raise UserError(cause, "Open it and save it as .xlsx.", place)
        if not WORKBOOK_PARTS.isdisjoint(members):
            return "workbook"
    return "zip"


@contextmanager
def open_sources(path: str, place: str, options: Reading, note: Note = say) -> Iterator[list[Source]]:
    """Give the source in a local file or a table or, if it is a zip, that of each member not hidden or ignored."""
    kind = "table" if format_of(path) == "table" else file_format(path, place, options)
    if kind != "zip":
        yield [Source(path, place, kind, options, note)]
        return
    with tempfile.TemporaryDirectory(prefix="etl-") as folder:
        members = {}
        for member in unzip(Path(path), Path(folder)):
            name = member.relative_to(folder).as_posix()
            if any(member_matches(name, pattern) for pattern in options.get("ignore") or ()):
                note(f"{place}: left out, ignored: {name}")
            elif not member.name.startswith("."):
                members[name] = str(member)
        if not members:
            raise UserError("it holds no data file", "Get it again, or check --ignore.", place)
        options = for_files(options, len(members))
        try:
            yield [member_source(member, f"{place}: {name}", options, note) for name, member in members.items()]
        except UserError as error:
            if len(members) > 1:  # a stray file may also have made the table that the next one does not fit
                remedy = f"If one of the zip's files is not data, name it with --ignore: {', '.join([*members][:20])}."
                error.remedy = f"{error.remedy}\n{remedy}".strip()
            raise


def member_source(path: str, place: str, options: Reading, note: Note) -> Source:
    """Give the source in a file that was unpacked from a zip."""
    if (kind := file_format(path, place, options)) == "zip":
        raise UserError("this is a zip within a zip", "Unpack the outer one first.", place)
    return Source(path, place, kind, options, note)


def all_sources(location: str, options: Reading) -> Iterator[Source]:
    """Yield each source that a file, a pattern, a URL, `URL#TABLE` or `URL#QUERY` stands for."""
    folder = os.getcwd()  # a plug-in may change it before the next file is opened
    for number, match in enumerate(matches := matching_locations(location)):
        with (
            local_file(os.path.join(folder, match) if number else match) as path,
            open_sources(path, redact_url(match), for_files(options, len(matches))) as sources,
        ):
            yield from sources


def read_pieces(location: str, options: Reading, workers: int = 1) -> Iterator[Piece]:
    """Cut an input into pieces, at least one."""
    for source in all_sources(location, options):
        yield from source_pieces(source._replace(workers=workers))


def read_records(location: str, options: Reading | None = None) -> Iterator[Row]:
    """Stream the rows of an input as dicts, and stop at one that cannot be read."""
    for source in all_sources(location, options or {}):
        for piece in source_pieces(source):
            for index, record in enumerate(piece.records()):
                if isinstance(record, BadRow):
                    place = f"{source.place}, line {lines[index]}" if (lines := piece.lines()) else source.place
                    raise UserError(str(record), record.remedy, place)
                yield record
