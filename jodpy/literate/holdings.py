"""All that a built file holds or names besides its linked words, with digests for an auditor."""

import hashlib
from collections.abc import Iterator, Mapping

from jodpy.literate.book import Held
from jodpy.literate.pieces import Subject
from jodpy.source.secrets import masked


def holdings(subject: Subject) -> list[Held]:
    return list(_holdings(subject))


def _holdings(subject: Subject) -> Iterator[Held]:
    if not (script := subject.script):
        return
    for carried in script.carried:
        why = masked(f"{carried.place}: {carried.reason}" if carried.place else carried.reason)
        if carried.modules or carried.installed:
            yield Held("package", carried.name, why, _digest_of_list(carried.files))
        if not carried.installed:  # its modules are among the document's sources
            code = {module.source.file for module in carried.modules}
            data = sorted(carried.files.keys() - code)
            yield from (Held("data", name, "" if code else why, _digest(carried.files[name])) for name in data)
    yield from (Held("requirement", masked(name), "", "") for name in script.header.requirements)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _digest_of_list(files: Mapping[str, bytes]) -> str:
    return _digest("".join(f"{_digest(data)}  {name}\n" for name, data in sorted(files.items())).encode())
