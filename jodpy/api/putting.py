"""`put`: store files, folders, packages, notebooks, texts and loose words."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from jodpy.errors import NO_SUCH_FILE, JodError, UsageError
from jodpy.source import files
from jodpy.source.files import SourceFile
from jodpy.store import folders, walking
from jodpy.store.entries import require_storable
from jodpy.store.path import DictionaryPath
from jodpy.store.putting import FilePut, Progress, Stored, put_module_text, put_text, refusal


class PutReport(NamedTuple):
    dictionary: str
    revision: int | None  # None if nothing changed
    stored: list[Stored]
    notes: list[str]


def put(
    *paths: str | os.PathLike[str],
    text: str | bytes | None = None,
    as_name: str = "",
    as_text: bool = False,
    replace: bool = False,
    skip_bad: bool = False,
    root: Sequence[str | os.PathLike[str]] = (),
    progress: Progress | None = None,
) -> PutReport:
    """Store files and folders, or the loose words in `text`, in the first dictionary on the path.

    A file that is named outright and is not Python becomes a text; with `as_text`, everything does.
    `as_name` names the module or text that one file, or `text`, becomes. A file that cannot be
    stored stops the whole put, unless `skip_bad`. `root` states import roots: the files below one
    are named from it.
    """
    if bool(paths) == (text is not None):
        raise UsageError("put takes either paths or text", "Name files or folders, or `-` alone for standard input.")
    if text is not None:
        return _put_input(text.encode() if isinstance(text, str) else text, as_name, as_text, replace)
    places = [_existing(given) for given in paths]
    if as_name and (len(places) > 1 or places[0].is_dir()):
        raise UsageError("--as names one file", "Put that file by itself.")
    with DictionaryPath() as path:
        if path.project:
            return _put_in_project(path, places, bool(as_name or as_text or root))
    tops = _import_roots(root, places)
    texts = [place for place in places if as_text or (place.is_file() and not files.is_python(place))]
    found = {place.resolve(): _contents(place, tops) for place in places if place.is_dir() and place not in texts}
    named = [_rooted(_named_file(place), tops) for place in places if place.is_file() and place not in texts]
    given = [*(file for contents in found.values() for file in contents.modules), *named]
    # A package may import what stands beside it. A whole import root has no more to give.
    follow = [*(file for folder in found for file in found[folder].modules if file.root != folder), *named]
    outputs = sorted({file for contents in found.values() for file in contents.outputs} - {file.path for file in named})
    command = " ".join(["put", *(Path(os.path.abspath(place)).name for place in places)])
    with DictionaryPath() as path, path.changing(command) as change:
        putting = FilePut(change, replace, progress)
        putting.installed.update(*(contents.installed for contents in found.values()))
        putting.gather(given, follow, as_name)
        for file, name in (pair for text in texts for pair in _text_files(text)):
            putting.gather_text(file, name, as_name)
        faults = sorted(putting.faults, key=lambda fault: fault.place)
        if faults and not skip_bad:
            has_others = len(given) + len(texts) > 1
            raise refusal(faults, "Nothing was stored." + " `--skip-bad` stores the other files." * has_others)
        stored = putting.store() + (putting.forget_former_names() if root else [])
        for folder, contents in found.items():
            stored += putting.store_data(contents.data, folder)
    skipped = [f"skipped {fault.place}: {fault.cause}" for fault in faults]
    skipped += [f"passed over {files.shown(output)}, which jodpy wrote; name it to store it" for output in outputs]
    skipped += [
        f"passed over the {contents.surplus:,} largest data files in {files.shown(folder)}; builds read them there"
        for folder, contents in found.items()
        if contents.surplus
    ]
    return PutReport(path.first.name, change.revision, stored, skipped + putting.notes)


def _put_input(data: bytes, as_name: str, as_text: bool, replace: bool) -> PutReport:
    if as_text and not as_name:
        raise UsageError("a text from standard input needs a name", "Give it one with `--as NAME`.")
    require_storable(data, "<input>")
    with DictionaryPath() as path, path.changing(f"put - {as_name}".strip()) as change:
        if as_text:
            stored = [put_text(change, as_name, data, replace)]
        elif as_name:
            stored = [put_module_text(change, as_name, data, replace, "<input>")]
        else:
            from jodpy.store.loose_words import put_loose  # late, for a put of files needs no analyser of loose words

            stored = put_loose(path, change, data, "<input>")
    return PutReport(path.first.name, change.revision, stored, [])


def _existing(given: str | os.PathLike[str]) -> Path:
    path = Path(given)
    if os.fspath(given) == "-":
        raise UsageError("`-` cannot be mixed with files", "Put standard input by itself.")
    if not os.fspath(given) or not (path.is_file() or path.is_dir()):
        cause = "is not a regular file" if os.fspath(given) and path.exists() else NO_SUCH_FILE
        raise JodError(cause, place=os.fspath(given))
    return path


def _text_files(path: Path) -> list[tuple[Path, str]]:
    """Files with their names as texts: the path from the current folder, or else from the folder above `path`."""
    full = path.resolve() if path.is_dir() else path.absolute().parent.resolve() / path.name
    base = Path.cwd() if full.is_relative_to(Path.cwd()) else full.parent
    found = list(walking.files_in(full)) if full.is_dir() else [full]
    if not found:
        raise JodError("holds no files", "Hidden and git-ignored files are passed over.", str(path))
    return [(file, file.relative_to(base).as_posix()) for file in found]


def _contents(folder: Path, roots: list[Path]) -> folders.Contents:
    contents = folders.contents_of(folder.resolve())
    if not (contents.modules or contents.outputs or contents.installed):
        remedy = "Hidden and git-ignored files are passed over."
        raise JodError("holds no Python files or notebooks", remedy, str(folder))
    modules, data = ([_rooted(file, roots) for file in found] for found in (contents.modules, contents.data))
    return contents._replace(modules=modules, data=[file for file in data if file.path.parent not in roots])


def _import_roots(roots: Sequence[str | os.PathLike[str]], places: list[Path]) -> list[Path]:
    """The deepest first."""
    found = [Path(root).resolve() for root in roots]
    for given, root in zip(roots, found, strict=True):
        if not root.is_dir():
            raise JodError("is not a folder", "`--root` takes the folder from which imports start.", os.fspath(given))
        if not any(root.is_relative_to(full) or full.is_relative_to(root) for full in map(Path.resolve, places)):
            raise UsageError("holds none of the files that are put", place=os.fspath(given))
    return sorted(found, key=lambda root: -len(root.parts))


def _rooted(file: SourceFile, roots: list[Path]) -> SourceFile:
    above = (root for root in roots if root in file.path.parents and file.path != root / "__init__.py")
    return file._replace(root=next(above, file.root))


def _put_in_project(path: DictionaryPath, places: list[Path], has_options: bool) -> PutReport:
    """A project's files are its dictionary already, so this only says which are not."""
    assert path.project
    elsewhere = "To store it in your own dictionary, give `-d mine`."
    if has_options:
        raise UsageError(
            "a project names its files itself", f"State import roots with `roots` in [tool.jod]. {elsewhere}"
        )
    for place in places:
        if not Path(os.path.abspath(place)).is_relative_to(path.project.folder) and not place.resolve().is_relative_to(
            path.project.folder
        ):
            raise JodError("is outside the project", f"Copy it into the project. {elsewhere}", str(place))
        if place.is_file() and files.is_python(place) and not path.stored_from(str(place)):
            remedy = "Take it out of `.gitignore`, or add it to `exclude` in [tool.jod] with a `!` before it."
            raise JodError("is left out of the project", remedy, str(place))
    return PutReport(path.first.name, None, [], ["a project reads its own files, so it needs no put"])


def _named_file(path: Path) -> SourceFile:
    folder = path.absolute().parent.resolve()
    return SourceFile(folder / path.name, files.import_root(folder))
