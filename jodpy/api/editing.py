"""`edit`: change stored text in an editor."""

import hashlib
import os
import re
import shlex
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from jodpy.errors import BadSource, JodError, UsageError
from jodpy.refactor.editable import Editable, editable
from jodpy.store.path import DictionaryPath
from jodpy.store.syncing import refuse_if_edited

Editor = Callable[[Path], None]

_RESUMES = "The same command resumes where you were, and with `--discard` starts afresh."


class _Overtaken(JodError):
    """The stored text changed while the editor was open."""


class Edited(NamedTuple):
    label: str
    dictionary: str
    revision: int | None  # None if nothing changed
    notes: list[str]


def edit(
    name: str,
    *,
    doc: bool = False,
    editor: Editor | None = None,
    retry: Callable[[JodError], bool] = lambda _: False,
    discard: bool = False,
) -> Edited:
    """Edit a word, new or stored, a method, a module, a text or a group's header; with `doc`, its document.

    `editor` changes the file that it is given, and is by default $VISUAL or $EDITOR. Text that
    cannot be stored goes back to the editor for as long as `retry` agrees. After that it is kept
    as a draft, which the next edit of the same stored text resumes unless `discard`.
    """
    # The dictionaries are closed while the editor is open, so that no writer waits for it.
    with DictionaryPath() as path:
        refuse_if_edited(path)
        before = editable(path, name, doc)
        draft = _draft_file(path, before)
    if discard or not draft.exists():
        draft.write_text(before.text, encoding="utf-8")
    try:
        while True:
            (editor or run_editor)(draft)
            try:
                result = _store(name, doc, before, draft)
                break
            except BadSource as error:
                if not retry(error):
                    raise
    except JodError as error:
        if not draft.exists() or draft.read_bytes() == before.text.encode():
            draft.unlink(missing_ok=True)
            raise
        remedy = error.remedy if isinstance(error, _Overtaken) else f"{error.remedy}\n{_RESUMES}".strip()
        raise type(error)(error.cause, f"{remedy}\nYour text is kept in {draft}.", error.place) from None
    draft.unlink()
    return result


def run_editor(file: Path) -> None:
    command = os.environ.get("VISUAL") or os.environ.get("EDITOR")
    if not command and not os.isatty(0):
        raise UsageError("there is no terminal to edit in", "Set $EDITOR, or store the text with `jod put -`.")
    command = command or ("notepad" if os.name == "nt" else "vi")
    try:
        status = subprocess.run([*shlex.split(command, posix=os.name != "nt"), str(file)]).returncode
    except (OSError, ValueError):
        raise JodError(f"cannot start the editor {command!r}", "Set $EDITOR to one that is installed.") from None
    if status:
        raise JodError(f"the editor ended with status {status}, so nothing was stored")


def _draft_file(path: DictionaryPath, thing: Editable) -> Path:
    """Named after the stored text too, since a draft of an older text would undo what has changed since."""
    folder = path.home.folder / "drafts"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    key = hashlib.sha256(f"{path.first.file} {thing.label} {thing.text}".encode(errors="replace")).hexdigest()[:8]
    return folder / f"{re.sub(r'[^A-Za-z0-9_.]+', '-', thing.label)[:80]}-{key}{thing.suffix}"


def _store(name: str, doc: bool, before: Editable, draft: Path) -> Edited:
    try:
        text = draft.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        raise JodError("the editor deleted the file, so nothing was stored") from None
    except UnicodeDecodeError:
        raise BadSource("is not UTF-8 text", "Save it as UTF-8.", str(draft)) from None
    with DictionaryPath() as path:
        if text == before.text:
            return Edited(before.label, path.first.name, None, [])
        with path.changing(f"edit {name}") as change:
            refuse_if_edited(path)
            now = editable(path, name, doc)
            if now.text != before.text:
                cause = f"{before.label} was changed by another command while you edited it"
                raise _Overtaken(cause, "Edit it again, and carry your change over.")
            now.store(change, text)
        return Edited(before.label, path.first.name, change.revision, list(now.notes))
