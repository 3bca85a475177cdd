"""The `files` mod."""

import re
from contextlib import nullcontext
from pathlib import Path
from urllib.parse import quote, urljoin, urlsplit

from etl.fetch import DEFAULT_ACCESS, Access, check_redirect, fetch, is_compressed_answer, split_source, transfer_errors
from utils.errors import UserError
from utils.secrets import redact_url

from flows.entries import RETRY_FIELDS, Entry, mod
from flows.executors import Executor
from flows.values import text_of

# The program that sets each attribute of a file.
FILE_ATTRIBUTES = {"owner": "chown", "group": "chgrp", "mode": "chmod"}


def download(executor: Executor, url: str, target: str, access: Access = DEFAULT_ACCESS) -> None:
    """Fetch a URL on the executor's host. The target is replaced only by the whole of it."""
    if not re.match(r"(?i)(https?|ftps?|sftp)://", url):
        raise UserError(f"{redact_url(url)!r} is not an http, https, ftp or sftp URL")
    if executor.is_remote:
        split_source(url)  # wget would report a broken URL with its password
        with transfer_errors(url), executor.replacing(target) as draft:
            _wget(executor, url, draft, access)
    else:
        fetch(url, Path(target), access)


def _wget(executor: Executor, url: str, draft: str, access: Access) -> None:
    """Fetch a URL with a host's wget, and judge its answers as `fetch` does."""
    command = ["wget", "-S", "-t", "2", "-T", f"{access.timeout:g}", "-O", draft, "-i", "-"]
    headers = [f"header = {name}: {value}" for name, value in access.headers.items()]
    if not "".join(headers).isprintable():
        raise ValueError("a header holds a control character")
    # The URL goes by standard input and the headers in a file, as both may hold a password.
    with executor.private_folder() if headers else nullcontext() as folder:
        if headers:  # wget would take them to any server that it is redirected to
            executor.write_file(f"{folder}/wgetrc", "\n".join([*headers, "max_redirect = 0", ""]))
            command = ["env", f"WGETRC={folder}/wgetrc", *command]
        encoded = quote(url, safe="%/:=&?~#+!$,;'@()*[]", errors="surrogateescape")
        done = executor.exec(command, stdin=encoded, show=False, check=False)
    if done.status:
        said = [line for line in done.stderr.splitlines() if line and not line.startswith("No URLs")]
        raise OSError("".join(said[-1:]))
    for location in re.findall(r"(?im)^  Location: *(\S+)", done.stderr):
        check_redirect(url, url := urljoin(url, location))
    if answers := re.findall(r"(?m)^  HTTP/\S+ (\d+).*((?:\n  (?!HTTP/).*)*)", done.stderr):
        encoding = re.search(r"(?im)^  Content-Encoding:(.*)|\Z", answers[-1][1])
        if is_compressed_answer(urlsplit(url), int(answers[-1][0]), (encoding and encoding[1]) or ""):
            executor.exec(["sh", "-c", 'mv "$0" "$0.gz" && gunzip "$0.gz"', draft], show=False)


def _check_file(entry: Entry) -> None:
    """Refuse a file entry that does nothing, or has a wrong mode."""
    if "content" not in entry.fields:
        entry.require("source", "content", *FILE_ATTRIBUTES)
    mode = text_of(entry.fields.get("mode"))
    if "{{" not in mode and not re.fullmatch(r"[0-7]{0,5}|([ugoa]*([-+=][rwxXstugo]*)+,?)+", mode):
        raise UserError(f"`mode` must be octal digits, such as 0644, or as chmod has it, not {mode!r}")


@mod(
    check=_check_file,
    fields=["source", "content", "headers", *FILE_ATTRIBUTES, *RETRY_FIELDS],
    verbatim=["content"],
    numbers=RETRY_FIELDS,
    mappings=["headers"],
    key_is="path",
)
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
                executor.make_private(draft)
            _fill_file(entry, draft)
            _set_attributes(executor, draft, attributes)
    _set_attributes(executor, target, attributes)


def _fill_file(entry: Entry, path: str) -> None:
    """Give a file the entry's download or content."""
    if not entry.has("source"):
        return entry.executor.write_file(path, text_of(entry.fields["content"]))
    targets, sources = entry.context.count or 1, entry.context.fill(text_of(entry.fields["source"]), strict=True).count
    if targets != sources:
        raise UserError(f"the target and `source` must give equally many texts, not {targets} and {sources}")
    url = entry.path("source")
    access = Access(entry.number("timeout") or DEFAULT_ACCESS.timeout, headers=entry.texts("headers"))
    entry.retried(lambda: download(entry.executor, url, path, access))
    entry.result["source"] = redact_url(url)


def _set_attributes(executor: Executor, path: str, attributes: dict[str, str]) -> None:
    """Run chown, chgrp and chmod on a file, as asked."""
    for program, value in attributes.items():
        executor.exec([program, "--", value, path], show=False)
