"""The SHA-256 digests by which a document names what it describes.

A reader has all the code but its credentials, and could test guesses at those against a digest. So none is shown of
anything that may hold one.
"""

import hashlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from jodpy.link.forms.output import Output
from jodpy.link.forms.requirements import is_own
from jodpy.literate.book import Held, SourceFile
from jodpy.literate.pieces import Subject
from jodpy.literate.sources import source_files
from jodpy.source.secrets import MASK, masked, secrets_in_file


class Digests(NamedTuple):
    sha256: str
    of_script: bool  # otherwise it is of the list of the `files`, as `sha256sum` prints it
    files: Sequence[SourceFile]
    held: Sequence[Held]  # for comparing; see `shown`

    def shown(self, held: Iterable[Held]) -> list[Held]:
        hidden = () if self.of_script else ("package", "data")
        return [one._replace(sha256=MASK) if one.kind in hidden else one for one in held]


def digests_of(subject: Subject) -> Digests:
    output, files = subject.output, source_files(subject)
    script = output.data if output and not _holds_credential(output) else b""
    listed = "".join(f"{file.sha256}  {file.file}\n" for file in files).encode()
    return Digests(
        hashlib.sha256(script or listed).hexdigest(), bool(script), files, _held(subject, output) if output else []
    )


def _held(subject: Subject, output: Output) -> list[Held]:
    # The linker adds an empty `.keep` to make a folder.
    contents = (content for content in output.contents if content.bytes or not content.name.endswith("/.keep"))
    held = [Held(one.kind, subject.data_name(one.name), one.version, one.sha256) for one in contents]
    named = output.header.requirements if output.form == ".py" else ()
    return held + [Held("requirement", masked(requirement), "", "") for requirement in named]


def _holds_credential(output: Output) -> bool:
    files = (file for carried in output.script.carried if not carried.installed for file in carried.files.items())
    in_code = (
        statement.part.start <= secret.start < statement.part.end
        for chunk in output.script.chunks
        if (statement := chunk.statement) and (module := statement.unit.module) and is_own(module)
        for secret in module.secrets
    )
    return output.holds_password or any(in_code) or any(secrets_in_file(*file) for file in files)
