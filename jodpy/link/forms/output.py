"""A linked script in the form that its file's name asks for."""

import hashlib
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from jodpy.errors import first_few
from jodpy.link.carry.model import listed_once
from jodpy.link.forms import packing
from jodpy.link.forms.header import header_of
from jodpy.link.forms.packing import Files
from jodpy.link.forms.requirements import Requirements, is_own
from jodpy.link.script import Script
from jodpy.store.built import sealed
from jodpy.store.modules import Module

if TYPE_CHECKING:
    from jodpy.link.forms.bundle import Bundle

ARCHIVES = (".pyz", ".zip")


class Content(NamedTuple):
    """Something that a built file holds besides its linked code."""

    kind: str  # `package` or `data` if it is carried, `distribution` if it is from the environment
    name: str
    version: str
    files: int
    bytes: int
    sha256: str  # of one file as `sha256sum` gives it; of several, of its listing


class Output:
    """Read it while the dictionaries are open. Without `out`, it is a `.py` in the current folder."""

    def __init__(self, script: Script, out: Path | None = None, minimized: bool = False) -> None:
        self.script, self.out = script, out or Path("script.py")
        self.form = self.out.suffix.lower() if self.out.suffix.lower() in ARCHIVES else ".py"
        self.needs = Requirements(script)
        self.header = header_of(script, self.needs, self.out.absolute().parent)
        if minimized:
            self.header = self.header._replace(recipe=self.header.recipe._replace(minimized=True))
        if self.form in ARCHIVES:  # nothing is left to install
            self.header = self.header._replace(requirements=self._held(), uv={}, undeclared=[])

    def _held(self) -> list[str]:
        taken = sorted(self._bundle.taken, key=lambda installed: installed.key)
        return [f"{installed.name}=={installed.version}" for installed in taken]

    @cached_property
    def _bundle(self) -> "Bundle":
        from jodpy.link.forms.bundle import Bundle

        return Bundle(self.needs)

    @cached_property
    def files(self) -> Files:
        """An archive's files, or else just the script. The first has the header."""
        if self.form in ARCHIVES:
            from jodpy.link.forms import archive

            if self.form == ".pyz":
                return archive.pyz(self._bundle, self.header)
            return archive.zip_for_host(self._bundle, self.header, self.out)
        minimized = self.header.recipe.minimized
        code = packing.finished(self.script, packing.preamble(self.script, readable=not minimized), minimized)
        return {"": sealed(self.header.text() + ("\n" if minimized else "\n\n") + code).encode()}

    @property
    def text(self) -> str:
        """The script; of an archive, the file that has the header."""
        return next(iter(self.files.values())).decode()

    @cached_property
    def data(self) -> bytes:
        """The built file."""
        if self.form not in ARCHIVES:
            return self.files[""]
        start = b"#!/usr/bin/env python3\n" if self.form == ".pyz" else b""
        return packing.zipped(self.files, start)

    @property
    def holds_password(self) -> bool:
        return list(self.header.recipe.define) != list(self.script.plan.recipe.define)

    @cached_property
    def _passwords(self) -> dict[Module, str]:
        """The user's modules whose code in the script seems to hold a credential, each with what that is."""
        carried = self.script.carried_modules
        found = {module: module.secrets[0].label for module in carried if is_own(module) and module.secrets}
        for statement in (chunk.statement for chunk in self.script.chunks if chunk.statement):
            module, part = statement.unit.module, statement.part
            if module and is_own(module):
                for secret in (secret for secret in module.secrets if part.start <= secret.start < part.end):
                    found.setdefault(module, secret.label)
        return found

    @cached_property
    def is_private(self) -> bool:
        """Whether it holds what others may be unable to read now: a private file's password or data, or a `--define`.

        A packed job does not say which of its files a password came from.
        """
        paths = (*(module.path for module in self._passwords), *self.script.data)
        files = (file for file in paths if file and file.is_file())
        is_packed = any(module in self.script.plan.unstored for module in self._passwords)
        return self.holds_password or is_packed or any(not file.stat().st_mode & 0o044 for file in files)

    @property
    def notes(self) -> list[str]:
        """What the user should know of the build."""
        notes, recipe = list(self.script.notes), self.header.recipe
        if self.holds_password:
            notes.append("the script holds a password from `--define`; it is safer to read one from the environment")
        if labels := [f"{label} from {module.source.file}" for module, label in self._passwords.items()]:
            notes.append(f"the script holds {first_few(labels)}; the environment is a safer place for it")
        if self.header.drops_a_login:
            notes.append("a login in a requirement's URL is left out; give it to the installer by .netrc or a keyring")
        if self.header.undeclared and not recipe.require:
            notes.append(
                f"the script imports {', '.join(self.header.undeclared)}, which no installed distribution supplies;"
                " name it with `--require`" + ("" if recipe.external else ", or store it with `jod put`")
            )
        if self.form in ARCHIVES:
            notes += dict.fromkeys(self._bundle.notes)
            held = ", ".join(self.header.requirements)
            if held:
                notes.append(f"it holds {held}, from {self.needs.environment}")
        return notes

    @property
    def contents(self) -> list[Content]:
        """Each carried package and data file, and each distribution of an archive."""
        carried = self.script.carried
        found = [_content("package", held.name, "", held.files) for held in carried if held.modules]
        own = {place: data for held in carried if not held.installed for place, data in held.files.items()}
        names = listed_once({place: data for place, data in own.items() if not place.endswith((".py", "/"))})
        found += [_content("data", name, "", {name: own[place]}) for place, name in names.items()]
        if self.form in ARCHIVES:
            for installed, files in self._bundle.taken.items():
                found.append(_content("distribution", installed.name, installed.version, files))
        return sorted(found)


def _content(kind: str, name: str, version: str, files: Files) -> Content:
    digest = hashlib.sha256(*files.values()).hexdigest() if len(files) == 1 else packing.digest(files)
    return Content(kind, name, version, len(files), sum(map(len, files.values())), digest)
