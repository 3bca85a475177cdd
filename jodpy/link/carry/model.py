"""What a script holds besides its linked code, and what it needs from outside."""

import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from jodpy.errors import Refusal
from jodpy.link.freshness import Held
from jodpy.store.modules import Module

# The global that names the folder into which carried files are unpacked. It is bound before linked code runs.
FOLDER = "_jod_files"
DATA_FOLDER = "_jod_data"  # among those files, it stands for the top folder to which the code climbs
SCRIPT_VARIABLE = "JOD_SCRIPT"  # tells carried code, in any process, where the built file is
_PROGRAM_STARTS = (b"#!", b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")


class Executable(bytes):
    """The contents of a file that may be run."""


def with_mode(data: bytes, file: Path | None) -> bytes:
    """The contents decide only if the file is gone, or on a disk that keeps no modes and shows them all as 777."""
    mode = file.stat().st_mode & 0o777 if file and os.name == "posix" and file.is_file() else 0o777
    is_executable = data.startswith(_PROGRAM_STARTS) if mode == 0o777 else mode & 0o100
    return Executable(data) if is_executable else data


def name_as_spelled(module: Module) -> str:
    """The name under which importlib finds a module that is no package: `jobs.month-end`. Empty if there is none."""
    path = module.source.file.removesuffix(".py")
    is_found = path != module.source.file and "." not in path and not module.source.is_package
    return path.replace("/", ".") if is_found else ""


def listed_once(files: Mapping[str, object]) -> dict[str, str]:
    """The places of carried files, each with the name to show. A copy for a path that climbs is not shown again."""
    copies = [place for place in files if place.startswith(f"{DATA_FOLDER}/")]
    endings = ((place, place.split("/", depth)[-1]) for place in copies for depth in range(1, place.count("/") + 1))
    repeated = {place for place, ending in endings if ending in files and files[ending] == files[place]}
    return {place: place.removeprefix(f"{DATA_FOLDER}/") for place in files if place not in repeated}


class Carried(NamedTuple):
    """A top-level package or lone module that travels as files, or some data that does."""

    name: str
    files: Mapping[str, bytes]  # by path below the unpack folder; that of an empty folder ends in a slash
    installed: bool  # it belongs to an installed distribution, not to the user
    reason: str  # completes "NAME is carried because ..."
    place: str = ""  # the line that caused it
    modules: Sequence[Module] = ()  # none for data


class OutsideImport(NamedTuple):
    """An import, by linked or carried code, of something that is neither stored nor in the standard library."""

    dotted: str  # `a.b.c` for `from a.b import c`, where `c` may be a module or a name
    importer: Module
    optional: bool  # the script works without it, as under `except ImportError`
    guarded: bool  # it stands under a test of the version or platform
    may_not_run: bool = False  # it is in carried code that the job need not reach


class Shipment(NamedTuple):
    """All that carrying adds to a build."""

    carried: Sequence[Carried] = ()
    held: Sequence[Held] = ()  # the stored data that travels
    refusals: Sequence[Refusal] = ()
    notes: Sequence[str] = ()
    outside_imports: Sequence[OutsideImport] = ()  # of the carried code
    data: Collection[Path] = ()  # the user's files that travel as data
    needs_script_variable: bool = False
    is_shared: bool = False  # a program that the job starts may import the carried code
    folders_beside: Sequence[str] = ()  # to make beside the built file, since the job writes into them
