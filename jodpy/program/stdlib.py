"""The names that Python and its standard library provide."""

import builtins
import importlib
import os
import sys
import warnings
from functools import cache
from types import ModuleType

BUILTINS = frozenset(dir(builtins)) - {"_", "__name__", "__doc__", "__package__", "__spec__", "__loader__"} | {
    *("exit", "quit", "help", "copyright", "credits", "license"),  # from `site`
    *("WindowsError", "PythonFinalizationError", "__builtins__"),  # on some platforms and versions
}
if "IPython" in sys.modules:
    BUILTINS -= {"get_ipython", "display", "__IPYTHON__"}  # the script will not have them

# Globals that tell where a module's file is.
MODULE_PATHS = frozenset({"__file__", "__path__", "__spec__", "__loader__", "__cached__"})
# Globals that mean something to Python, so that one module's would speak for the whole script.
MODULE_HOOKS = MODULE_PATHS | {
    "__name__",
    "__doc__",
    "__package__",
    "__all__",
    "__getattr__",
    "__dir__",
    "__annotations__",
}

_NOT_EVERYWHERE = frozenset(
    """aifc antigravity asynchat asyncore audioop bz2 cgi cgitb chunk compression crypt ctypes curses dbm distutils
    ensurepip fcntl grp idlelib imghdr imp lib2to3 lzma mailcap msilib msvcrt nis nntplib nt ossaudiodev pipes posix
    pty pwd readline resource rlcompleter smtpd sndhdr spwd ssl sunau syslog telnetlib termios this tkinter tty turtle
    turtledemo uu winreg winsound xdrlib annotationlib""".split()
)


def is_standard(module: str) -> bool:
    """Whether it is in the standard library of some supported Python."""
    top = module.partition(".")[0]
    return top in sys.stdlib_module_names or top in _NOT_EVERYWHERE


def always_imports(module: str) -> bool:
    """Whether importing `module` neither fails nor does anything, on any supported Python."""
    top = module.partition(".")[0]
    return is_standard(top) and top not in _NOT_EVERYWHERE and not top.startswith("_")


def is_submodule(package: str, name: str) -> bool:
    """Whether a package of the standard library has a module of this name."""
    place = os.path.join(os.path.dirname(os.__file__), package, name)
    return os.path.isfile(f"{place}.py") or os.path.isdir(place)


@cache
def star_names(module: str) -> tuple[str, ...] | None:
    """What `from module import *` binds. Known only of the standard library."""
    if not (found := _imported(module)):
        return None
    return tuple(getattr(found, "__all__", None) or (name for name in vars(found) if not name.startswith("_")))


def has(module: str, name: str) -> bool:
    """Whether `from module import name` surely works, and does nothing else. The name may be empty or a star."""
    return always_imports(module) and (name in ("", "*") or hasattr(_imported(module), name) or is_fixed(module, name))


def is_fixed(module: str, name: str) -> bool:
    """Whether a standard module exists, and has a function, class or module of this name, as opposed to a variable."""
    found = _imported(module)
    if found is None or not name:
        return found is not None
    value = getattr(found, name, None)
    is_hook = module == "sys" and name.endswith("hook")
    return (callable(value) and not is_hook) or isinstance(value, ModuleType) or is_submodule(module, name)


def _imported(module: str) -> ModuleType | None:
    """A module of the standard library that is safe to import."""
    is_safe = always_imports(module) or module == "tkinter" or module in sys.builtin_module_names
    if not is_safe or "__main__" in module:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            return importlib.import_module(module)
    except ImportError:
        return None


def star_supplies(module: str, name: str) -> bool | None:
    """Whether `from module import *` binds `name`; None if only running it can tell."""
    names = star_names(module)
    if names is None:
        return False if name.startswith("__") else None
    return name in names
