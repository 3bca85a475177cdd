"""jodpy keeps Python code as words in SQLite dictionaries, and builds scripts and documents from them.

Each command of `jod` is a function of the same name here. They are imported on first use, so
that a command pays only for itself.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jodpy.api.building import compj as compj
    from jodpy.api.building import mls as mls
    from jodpy.api.building import why as why
    from jodpy.api.checking import check as check
    from jodpy.api.copies import backup as backup
    from jodpy.api.copies import dump as dump
    from jodpy.api.copies import list_backups as list_backups
    from jodpy.api.copies import load as load
    from jodpy.api.copies import restore as restore
    from jodpy.api.deleting import delete as delete
    from jodpy.api.dictionaries import did as did
    from jodpy.api.dictionaries import dpset as dpset
    from jodpy.api.dictionaries import newd as newd
    from jodpy.api.dictionaries import od as od
    from jodpy.api.dictionaries import regd as regd
    from jodpy.api.editing import edit as edit
    from jodpy.api.groups import grp as grp
    from jodpy.api.history import diff as diff
    from jodpy.api.history import log as log
    from jodpy.api.history import undo as undo
    from jodpy.api.listing import hlpnl as hlpnl
    from jodpy.api.listing import ls as ls
    from jodpy.api.literate import lit as lit
    from jodpy.api.projects import build as build
    from jodpy.api.projects import init as init
    from jodpy.api.reading import doc as doc
    from jodpy.api.refactoring import merge as merge
    from jodpy.api.refactoring import move as move
    from jodpy.api.refactoring import rename as rename
    from jodpy.api.running import run as run
    from jodpy.api.searching import grep as grep
    from jodpy.api.status import status as status
    from jodpy.api.studying import stats as stats
    from jodpy.api.studying import uses as uses
    from jodpy.api.syncing import sync as sync
    from jodpy.api.testing import test as test
    from jodpy.errors import JodError as JodError
    from jodpy.ipython.extension import load_ipython_extension as load_ipython_extension
    from jodpy.ipython.functions import get as get
    from jodpy.ipython.functions import getrx as getrx
    from jodpy.ipython.functions import put as put
    from jodpy.store.path import using as using

__version__ = "0.3.0"

_HOMES = {
    name: module
    for module, names in {
        "api.building": "compj mls why",
        "api.checking": "check",
        "api.copies": "backup dump list_backups load restore",
        "api.deleting": "delete",
        "api.dictionaries": "did dpset newd od regd",
        "api.editing": "edit",
        "api.groups": "grp",
        "api.history": "diff log undo",
        "api.listing": "hlpnl ls",
        "api.literate": "lit",
        "api.projects": "build init",
        "api.reading": "doc",
        "api.refactoring": "merge move rename",
        "api.running": "run",
        "api.searching": "grep",
        "api.status": "status",
        "api.studying": "stats uses",
        "api.syncing": "sync",
        "api.testing": "test",
        "errors": "JodError",
        "ipython.extension": "load_ipython_extension",
        "ipython.functions": "get getrx put",
        "store.path": "using",
    }.items()
    for name in names.split()
}
__all__ = sorted(_HOMES)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'jodpy' has no attribute {name!r}")
        return getattr(import_module(f"jodpy.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
