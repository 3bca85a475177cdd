"""The `files` mod."""

import re
from pathlib import Path
from urllib.parse import quote

from etl.fetch import fetch
from utils.errors import UserError
from utils.secrets import mask, redact_url, url_secrets

from flows.entries import Entry, mod
from flows.executors import Executor
from flows.remote import RemoteExecutor
from flows.values import text_of

# The program that sets each attribute of a file.
FILE_ATTRIBUTES = {"owner": "chown", "group": "chgrp", "mode": "chmod"}


def download(executor: Executor, url: str, target: str) -> None:
    """Fetch a URL on the executor's host. The target is replaced only by the whole of it."""
    if not re.match(r"(?i)(https?|ftps?|sftp)://", url):
        raise UserError(f"{redact_url(url)!r} is not an http, https, ftp or sftp URL")
    if not isinstance(executor, RemoteExecutor):
        fetch(url, Path(target))
        return
    with executor.replacing(target) as draft:
        # The URL goes by standard input, as it may hold a password.
        encoded = quote(url, safe="%/:=&?~#+!$,;'@()*[]", errors="surrogateescape")
        done = executor.exec(
            ["wget", "-t", "2", "-T", "60", "-O", draft, "-i", "-"], stdin=encoded, show=False, check=False
        )
        if done.status:
            lines = [line for line in done.stderr.splitlines() if line and not line.startswith("No URLs found")]
            raise UserError(f"cannot fetch: {mask(''.join(lines[-1:]), url_secrets(url))}", place=redact_url(url))


def _check_file(entry: Entry) -> None:
    """Refuse a file entry that does nothing, or has a wrong mode."""
    if "content" not in entry.fields:
        entry.require("source", "content", *FILE_ATTRIBUTES)
    mode = text_of(entry.fields.get("mode"))
    if "{{" not in mode and not re.fullmatch(r"[0-7]{0,5}|([ugoa]*([-+=][rwxXstugo]*)+,?)+", mode):
        raise UserError(f"`mode` must be octal digits, such as 0644, or as chmod has it, not {mode!r}")


@mod(check=_check_file, fields=["source", "content", *FILE_ATTRIBUTES], verbatim=["content"], key_is="path")
def files_mod(entry: Entry) -> None:
    """Download `source`, or write `content`, to the path that the key gives."""
    target, executor = entry.key, entry.executor
    if not target or target.endswith("/"):
        raise UserError("the key must name a file")
    attributes = {program: entry.path(name) for name, program in FILE_ATTRIBUTES.items() if entry.has(name)}
    if entry.has("source") or "content" in entry.fields:
        if not attributes:
            return _fill_file(entry, target)
        # The new content is never open to more users than it should be, and a wrong owner leaves the old file.
        with executor.replacing(target) as draft:
            if attributes.get("chmod", "").isdigit():
                executor.exec(["chmod", "600", draft], show=False)
            _fill_file(entry, draft)
            _set_attributes(executor, draft, attributes)
    _set_attributes(executor, target, attributes)


def _fill_file(entry: Entry, path: str) -> None:
    """Give a file the entry's download or content."""
    if not entry.has("source"):
        return entry.executor.write_file(path, text_of(entry.fields["content"]))
    targets, sources = entry.scene.copies or 1, entry.scene.fill(text_of(entry.fields["source"]), strict=True).count
    if targets != sources:
        raise UserError(f"the target and `source` must give equally many texts, not {targets} and {sources}")
    download(entry.executor, url := entry.path("source"), path)
    entry.result["source"] = redact_url(url)


def _set_attributes(executor: Executor, path: str, attributes: dict[str, str]) -> None:
    """Run chown, chgrp and chmod on a file, as asked."""
    for program, value in attributes.items():
        executor.exec([program, "--", value, path], show=False)
