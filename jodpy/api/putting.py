"""`put`: store files, folders, packages, notebooks and loose words."""

import os
from pathlib import Path
from typing import NamedTuple

from jodpy.errors import BadSource, JodError, UsageError
from jodpy.source import files
from jodpy.source.files import SourceFile
from jodpy.store.path import DictionaryPath
from jodpy.store.putting import FilePut, Progress, Stored, put_loose, put_module_text, put_text

_FAULTS_SHOWN = 10


class PutReport(NamedTuple):
    dictionary: str
    revision: int | None  # None if nothing changed
    stored: list[Stored]
    notes: list[str]


def put(
    *paths: str | os.PathLike[str],
    text: str | bytes | None = None,
    as_name: str = "",
    replace: bool = False,
    skip_bad: bool = False,
    progress: Progress | None = None,
) -> PutReport:
    """Store files and folders, or the loose words in `text`, in the first dictionary on the path.

    With `as_name`, one file or the text becomes the module of that name. A file that cannot be
    stored stops the whole put, unless `skip_bad`.
    """
    if bool(paths) == (text is not None):
        raise UsageError("put takes either paths or text", "Name files or folders, or `-` alone for standard input.")
    if text is not None:
        return _put_text(text.encode() if isinstance(text, str) else text, as_name, replace)
    texts = [file for each in paths if (file := Path(each)).is_file() and not files.is_python(file)]
    given, follow = _source_files([Path(each) for each in paths if Path(each) not in texts])
    if as_name and (len(paths) > 1 or Path(paths[0]).is_dir()):
        raise UsageError("--as names one file", "Put that file by itself.")
    command = " ".join(["put", *(Path(each).absolute().name for each in paths)]).encode(errors="replace").decode()
    with DictionaryPath() as path, path.changing(command) as change:
        putting = FilePut(change, replace, progress)
        putting.gather(given, follow, as_name)
        faults = sorted(putting.faults, key=lambda fault: fault.place)
        if faults and not skip_bad:
            raise _refusal(faults, len(given) > 1)
        stored = putting.store()
        for file in texts:
            name = file.name if file.is_absolute() or ".." in file.parts else file.as_posix()
            stored.append(put_text(change, as_name or name, file.read_bytes()))
    skipped = [f"skipped {fault.place}: {fault.cause}" for fault in faults]
    return PutReport(path.first.name, change.revision, stored, skipped + putting.notes)


def _put_text(data: bytes, as_name: str, replace: bool) -> PutReport:
    with DictionaryPath() as path, path.changing(f"put - {as_name}".strip()) as change:
        if as_name:
            stored = [put_module_text(change, as_name, data, replace, "<input>")]
        else:
            stored = put_loose(path, change, data, "<input>")
    return PutReport(path.first.name, change.revision, stored, [])


def _source_files(paths: list[Path]) -> tuple[list[SourceFile], list[SourceFile]]:
    """The files that `paths` stand for, and those of them whose imports may lead to more."""
    given: list[SourceFile] = []
    follow: list[SourceFile] = []
    for path in paths:
        if path.is_dir():
            folder = path.resolve()
            if not (found := list(files.files_in(folder))):
                raise JodError(
                    "holds no Python files or notebooks", "Hidden and git-ignored files are passed over.", str(path)
                )
            follow += found if files.import_root(folder) != folder else ()
        elif not path.is_file():
            raise JodError("there is no such file or folder", place=str(path))
        elif files.is_python(path):
            folder = path.absolute().parent.resolve()
            follow += (found := [SourceFile(folder / path.name, files.import_root(folder))])
        else:
            raise BadSource("is not a Python file or a notebook", place=str(path))
        given += found
    return given, follow


def _refusal(faults: list[JodError], has_others: bool) -> JodError:
    advice = "Nothing was stored." + (" `--skip-bad` stores the other files." if has_others else "")
    if len(faults) == 1:
        return type(faults[0])(faults[0].cause, f"{faults[0].remedy}\n{advice}".strip(), faults[0].place)
    lines = [f"\n  {fault.place}: {fault.cause}" for fault in faults[:_FAULTS_SHOWN]]
    lines += [f"\n  and {len(faults) - _FAULTS_SHOWN} more"] if len(faults) > _FAULTS_SHOWN else []
    remedies = dict.fromkeys(fault.remedy for fault in faults if fault.remedy)
    return type(faults[0])(f"{len(faults)} files cannot be stored:{''.join(lines)}", "\n".join([*remedies, advice]))
