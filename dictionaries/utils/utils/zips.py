"""Unpacks zips that come from elsewhere."""

import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath, PureWindowsPath

from utils.errors import UserError, file_errors
from utils.files import atomic_path
from utils.progress import progress

# The most megabytes that one zip may unpack to, unless more are allowed.
MAX_UNPACKED_MB = 10_000
# The most files that one zip may hold.
MAX_MEMBERS = 10_000


@contextmanager
def zip_errors(place: str) -> Iterator[None]:
    """Name the zip, or the member, that cannot be read."""
    try:
        with file_errors(place):
            yield
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError) as error:
        raise UserError(f"it is truncated, damaged or not a zip ({error})", "Get it again.", place) from None
    except RuntimeError as error:  # a password, or a rare feature
        raise UserError(f"it cannot be unpacked ({error})", "Ask for a plain zip with no password.", place) from None


def member_name(member: zipfile.ZipInfo) -> str:
    """Give a member's name with slashes. Many programs write it as UTF-8 without saying so in the zip."""
    name = member.filename.replace("\\", "/")
    with suppress(UnicodeError):
        return name if member.flag_bits & 0x800 else name.encode("cp437").decode()
    return name


def member_path(name: str, place: str) -> PurePosixPath:
    r"""Give the relative path of a zip's member, refusing one that leads out of the folder.

    >>> str(member_path("east\\sales.csv", "day.zip"))
    'east/sales.csv'
    """
    path = PurePosixPath(name.replace("\\", "/"))
    if PureWindowsPath(name).anchor or ".." in path.parts or not path.parts:
        raise UserError(f"the member {name!r} would land outside the folder", "Nothing was unpacked.", place)
    return path


def safe_members(archive: zipfile.ZipFile, max_mb: float = MAX_UNPACKED_MB) -> dict[PurePosixPath, zipfile.ZipInfo]:
    """Give a zip's files by path, once they are known to be few, small and distinct enough to unpack."""
    place, members = str(archive.filename), dict[PurePosixPath, zipfile.ZipInfo]()
    files = [member for member in archive.infolist() if not member_name(member).endswith("/")]
    if len(files) > MAX_MEMBERS:
        raise UserError(f"it holds {len(files):,} files, over the limit of {MAX_MEMBERS:,}", place=place)
    check_unpacked_size(place, max_mb, place)  # zipfile never gives more of a member than its declared size
    seen = set()
    for member in files:
        path = member_path(member_name(member), place)
        if str(path).lower() in seen:  # some disks ignore case
            raise UserError(f"it holds two members named {path}", place=place)
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            # zipfile unpacks the other kinds with no bound on memory, or not at all.
            raise UserError(f"{path} is not packed by Deflate", "Ask for a plain zip.", place)
        seen.add(str(path).lower())
        members[path] = member
    return members


def check_unpacked_size(path: Path | str, max_mb: float, place: str) -> None:
    """Refuse a file if it is a zip, as most workbooks are, and would unpack to over `max_mb` megabytes."""
    if zipfile.is_zipfile(path):
        with zip_errors(place), zipfile.ZipFile(path) as archive:
            if (size := sum(member.file_size for member in archive.infolist()) / 1e6) > max_mb:
                raise UserError(f"it would unpack to {size:,.1f} MB, over the limit of {max_mb:,g} MB", place=place)


def unzip(archive: Path, folder: Path, max_mb: float = MAX_UNPACKED_MB) -> list[Path]:
    """Unpack a zip as ordinary files that all lie within a folder, and list them.

    Args:
        archive: The zip.
        folder: Where to unpack it.
        max_mb: Refuse a zip that would unpack to more megabytes than this.
    """
    with zip_errors(str(archive)), zipfile.ZipFile(archive) as opened:
        members = {folder / path: member for path, member in safe_members(opened, max_mb).items()}
        for target in members:
            if not target.resolve().is_relative_to(folder.resolve()):
                raise UserError(f"{target} is linked to a place outside the folder", place=str(archive))
        with progress(f"unpacking {archive.name}", len(members)) as show:
            for done, (target, member) in enumerate(members.items()):
                show(done)
                with (
                    zip_errors(f"{archive}: {member_name(member)}"),
                    atomic_path(target) as draft,
                    opened.open(member) as source,
                    draft.open("wb") as copy,
                ):
                    shutil.copyfileobj(source, copy, 1 << 20)
    return list(members)
