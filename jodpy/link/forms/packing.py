"""Turns carried files into source text or a zip archive. The same files give the same bytes."""

import hashlib
import io
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from jodpy.link.carry.model import FOLDER, Executable
from jodpy.link.script import Script, join_chunks

Files = Mapping[str, bytes]

JOB = "__job__.py"  # the linked script in a `.pyz`
_FIRST = "_jod_preamble_goes_here"  # so that the minifier need not read it
_PLAIN = re.compile(r"[\n\t -~]*")
# Tools would take such a line for the script's own PEP 723 block.
_BLOCK_MARK = re.compile(r"^#(?= ///)", re.MULTILINE)


def carried_files(script: Script) -> dict[str, bytes]:
    return dict(sorted(pair for carried in script.carried for pair in carried.files.items()))


def digest(files: Files) -> str:
    """The SHA-256 of what `sha256sum` prints for the files, in the order of their names."""
    listing = "".join(f"{hashlib.sha256(files[name]).hexdigest()}  {name}\n" for name in sorted(files))
    return hashlib.sha256(listing.encode(errors="surrogateescape")).hexdigest()


def folder_name(files: Files) -> str:
    """Under which they are unpacked. It changes with their contents and their modes."""
    programs = sorted(name for name, data in files.items() if isinstance(data, Executable))
    return hashlib.sha256(ascii([digest(files), programs]).encode()).hexdigest()[:32]


def zipped(files: Files, start: bytes = b"") -> bytes:
    """An archive of the files in their order, after the bytes `start`. It records no time and no owner."""
    import zipfile

    stream = io.BytesIO()
    stream.write(start)
    with zipfile.ZipFile(stream, "w") as archive:
        for name, data in files.items():
            member = zipfile.ZipInfo(name)
            mode = 0o40755 if member.is_dir() else 0o100755 if isinstance(data, Executable) else 0o100644
            member.create_system, member.external_attr = 3, mode << 16
            archive.writestr(member, data, zipfile.ZIP_DEFLATED)
    return stream.getvalue()


def runtime(function: str) -> str:
    """The source of a function of `runtime.py`."""
    paragraphs = Path(__file__).with_name("runtime.py").read_text(encoding="utf-8").split("\n\n\n")
    return next(text for text in paragraphs if text.startswith(f"def {function}(")).rstrip("\n")


def preamble(script: Script, readable: bool = True) -> str:
    """The code that holds the carried files and unpacks them. The user's own text stays `readable`."""
    if not script.carried:
        return ""
    import base64

    files = carried_files(script)
    own = {name for carried in script.carried if readable and not carried.installed for name in carried.files}
    texts = {name: data for name, data in files.items() if name in own and b"\0" not in data and name[-1] != "/"}
    packed = {name: data for name, data in files.items() if name not in texts}
    packed |= {name: Executable() for name, data in texts.items() if isinstance(data, Executable)}  # for their mode
    listed = "".join(f"\n{name!r}: {_literal(data)},\n" for name, data in texts.items())
    arguments = f"{folder_name(files)!r}, {{{listed}}},\n{base64.b64encode(zipped(packed))!r}"
    calls = f"{FOLDER} = _jod_unpack({arguments})\n_jod_watch({FOLDER}, {library_folders(script, files)})"
    return "\n\n\n".join([runtime("_jod_unpack"), runtime("_jod_watch"), calls, *sharing(script)])


def sharing(script: Script) -> list[str]:
    """The code that lets a child Python find the unpacked files, if the script may start one."""
    return [runtime("_jod_share"), f"_jod_share({FOLDER})"] if script.is_shared else []


def library_folders(script: Script, files: Files, sources: Collection[str] = ()) -> list[str]:
    """The top-level folders that hold none of the user's carried files, nor of their other `sources`."""
    places = (place for carried in script.carried if not carried.installed for place in carried.files)
    own = {place.partition("/")[0] for place in (*places, *sources)}
    return sorted({place.partition("/")[0] for place in files if "/" in place} - own)


def finished(script: Script, first: str, minimized: bool = False) -> str:
    """The script's code, with `first` below its docstring and `__future__` import."""
    opening, rest = join_chunks(script.chunks[: script.opening]), join_chunks(script.chunks[script.opening :])
    code = "\n\n".join(filter(None, [opening, f"{_FIRST}\n", rest])) if first else script.code
    if minimized:
        from jodpy.link.forms.minimize import minimize

        code = minimize(code)
    if not first:
        return code
    return re.sub(rf";?\b{_FIRST}\b;?", lambda found: _on_its_own_lines(first, found[0]), code, count=1)


def _on_its_own_lines(text: str, replaced: str) -> str:
    return "\n" * replaced.startswith(";") + text + "\n" * replaced.endswith(";")


def _literal(data: bytes) -> str:
    """A string literal of a line break and then the file, with escapes only if it cannot do without."""
    text = "\n" + data.decode(errors="surrogateescape")
    shown = text if _PLAIN.fullmatch(text) else re.sub(r"[^\n\t -~]", _visible, text)
    if shown == text and not _BLOCK_MARK.search(text) and not text.endswith(("\\", "'", '"')):
        for quotes in ("'''", '"""'):
            if quotes not in text:
                return f"r{quotes}{text}{quotes}"
    shown = re.sub(r"[^\n\t -~]", _visible, re.sub(r"\\|'(?='|\Z)", r"\\\g<0>", text))
    return "'''" + _BLOCK_MARK.sub(r"\\x23", shown) + "'''"


def _visible(found: re.Match[str]) -> str:
    return found[0] if found[0].isprintable() else ascii(found[0])[1:-1]
