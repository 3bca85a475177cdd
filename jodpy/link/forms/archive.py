"""Lays out a `.pyz` or a `.zip`. The first file of either has the header."""

import re
import sys
from collections.abc import Iterable
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from jodpy.errors import UsageError
from jodpy.link.carry.model import FOLDER
from jodpy.link.forms import packing
from jodpy.link.forms.bundle import Bundle, is_compiled
from jodpy.link.forms.environment import OLDEST
from jodpy.link.forms.header import Header
from jodpy.link.forms.installed import Installed
from jodpy.link.forms.packing import JOB, Files
from jodpy.store.built import sealed

_RUN = """\
__spec__ = __import__("importlib.util").util.find_spec({!r})
__file__ = __spec__.origin
exec(__spec__.loader.get_code(__spec__.name))
"""
_SYSTEMS = {"linux": "linux", "macosx": "darwin", "win": "win32"}
_PLATFORM = re.compile(r"(?:many|musl)?(linux|macosx|win)[\d_]*_(\D\w*)")
_PROCESSORS = {"universal2": ["x86_64", "arm64"], "intel": ["x86_64"]}


def pyz(bundle: Bundle, header: Header) -> Files:
    """A file that Python runs. It unpacks itself once."""
    if not header.runnable:
        raise UsageError("a .pyz needs an entry point", "Name one with `--main`, or build a .zip.")
    job = packing.finished(bundle.script, "\n\n\n".join(packing.sharing(bundle.script)), header.recipe.minimized)
    files = {JOB: job.encode(), **bundle.files()}
    code = _preamble("_jod_launch", packing.folder_name(files), bundle, header, files)
    launcher = f"{header._replace(contents=packing.digest(files)).text()}\n\n\n{code}\n"
    return {"__main__.py": sealed(launcher).encode(), **files}


def zip_for_host(bundle: Bundle, header: Header, out: Path) -> Files:
    """The same files for a host that unpacks them. The script is the module named as the archive."""
    script, files = bundle.script, bundle.files()
    name = _module_name(bundle, out, files)
    if header.runnable and name != "__main__":
        files = {"__main__.py": _RUN.format(name).encode(), **files}
    folder = packing.folder_name({f"{name}.py": script.code.encode(), **files})
    first = "\n\n\n".join([_preamble("_jod_locate", folder, bundle, header, files), *packing.sharing(script)])
    code = packing.finished(script, first, header.recipe.minimized)
    opening = header._replace(contents=packing.digest(files)).text()
    return {f"{name}.py": sealed(f"{opening}\n\n{code}").encode(), **files}


def _module_name(bundle: Bundle, out: Path, files: Files) -> str:
    name, script = re.sub(r"\W|^(?=\d)", "_", out.stem), bundle.script
    if name not in sys.stdlib_module_names and all(re.split(r"[/.]", place)[0] != name for place in files):
        return name
    if all(root.name == name for root in bundle.needs.roots) and any(found.name == name for found in script.carried):
        return "__main__"  # the host imports the carried module itself
    raise UsageError(f"a script named {name} would hide the module of that name", f"Give {out.name} another name.")


def _preamble(function: str, folder: str, bundle: Bundle, header: Header, files: Files) -> str:
    """The run-time, ending in a call of `function`."""
    has_pth = any(place.endswith(".pth") and "/" not in place for place in files)
    check = _check(bundle, header, files)
    functions = map(packing.runtime, [*(["_jod_check"] if check else []), "_jod_unpack", "_jod_watch", function])
    result = f"{FOLDER} = " if function == "_jod_locate" else ""
    libraries = packing.library_folders(bundle.script, files, bundle.sources)
    # The long list stands apart from the call, whose line is in every traceback of the job.
    call = f"{result}{function}(globals(), {folder!r}, {has_pth}, _jod_libraries)"
    return "\n\n\n".join([*functions, f"{check}_jod_libraries = {libraries}\n{call}"])


def _check(bundle: Bundle, header: Header, files: Files) -> str:
    """The statement that stops on a Python which cannot run these files, if there is such a Python."""
    tags = [wheel for wheel in map(_tags, bundle.taken) if wheel and wheel[0][2] != "any"]
    machines = set.intersection(*map(_machines, tags)) if tags else set()
    here = "{}{}".format(*bundle.environment.version)
    # Such an ending names one version of Python, one system and one processor.
    endings = (re.search(rf"\.(cpython-|cp){here}\D[\w-]*\.\w+$", place) for place in files if is_compiled(place))
    suffixes = sorted({found[0] for found in endings if found})[:1]
    ranges = [header.python, *(installed.field("Requires-Python") for installed in bundle.taken)]
    stable = [
        min(int(python[3:]) for python, _, _ in wheel) for wheel in tags if {abi for _, abi, _ in wheel} == {"abi3"}
    ]
    oldest = (3, max([*map(_oldest_minor, ranges), *stable]))
    if not machines and not suffixes and oldest == OLDEST:
        return ""
    python = "{}.{}".format(*bundle.environment.version) if suffixes else f"3.{oldest[1]} or later"
    needs = f"Python {python}" + (f" on {' or '.join(sorted(machines))}" if machines else "")
    return f"_jod_check({needs!r}, {oldest}, {suffixes}, {sorted(machines)})\n"


def _tags(installed: Installed) -> list[tuple[str, str, str]]:
    """The Python, ABI and platform of each tag of its wheel."""
    return re.findall(r"^Tag: (\w+)-(\w+)-([\w.]+)", installed.text("WHEEL"), re.MULTILINE)


def _machines(tags: Iterable[tuple[str, str, str]]) -> set[str]:
    found = filter(None, (_PLATFORM.fullmatch(platform) for tag in tags for platform in tag[2].split(".")))
    return {f"{_SYSTEMS[tag[1]]} {processor}" for tag in found for processor in _PROCESSORS.get(tag[2], [tag[2]])}


def _oldest_minor(stated: str) -> int:
    try:
        allowed = SpecifierSet(stated)
    except InvalidSpecifier:
        return OLDEST[1]
    return next((minor for minor in range(OLDEST[1], 40) if f"3.{minor}.99" in allowed), OLDEST[1])
