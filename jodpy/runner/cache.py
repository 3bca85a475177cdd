"""Keeps the compiled form of shipped programs, such as `ingest`, which take most of a second to link."""

import marshal
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from jodpy.link.plan import Plan, Wanted
from jodpy.store.shipped import fingerprint, remove_old


def cached(plan: Plan, make: Callable[[], tuple[Any, ...]]) -> tuple[Any, ...]:
    """What `make` gives for a plan. It must be of the types that `marshal` takes."""
    if not _is_all_shipped(plan):
        return make()
    file = plan.path.home.cache / f"program-{_key(plan)}.bin"
    with suppress(OSError, zlib.error):  # whose checksum shows any damage
        return tuple(marshal.loads(zlib.decompress(file.read_bytes())))
    from jodpy.atomic import write_atomically

    made = make()
    with suppress(OSError):  # a home that cannot be written only costs time
        write_atomically(file, zlib.compress(marshal.dumps(made), 0), 0o600)
        remove_old(file, "program-*.bin")
    return made


def _is_all_shipped(plan: Plan) -> bool:
    """Shipped code imports only shipped code, or a user's edited copy of it."""
    main = plan.main.module if isinstance(plan.main, Wanted) else plan.main
    sources = [main, *plan.groups, *(wanted.module for wanted in plan.wanted.values())]
    return (
        not any(plan.recipe._replace(names=(), main=""))  # an option may hold a password, or name a file
        and not plan.job_files  # whose files must be checked
        and all(source.dictionary and source.dictionary.shipped for source in sources if source)
        and not any(dictionary.has_copies() for dictionary in plan.path.dictionaries if not dictionary.shipped)
    )


def _key(plan: Plan) -> str:
    """It changes with any file of jodpy or its dictionaries."""
    folders = [Path(__file__).parents[1], *(dictionary.folder for dictionary in plan.path.shipped)]
    asked = [*plan.wanted, *(group.name for group in plan.groups), plan.recipe.command(), plan.in_place]
    return fingerprint(folders, sys.version, sys.flags.optimize, *asked)
