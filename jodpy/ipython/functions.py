"""`put`, `get` and `getrx` as `jodpy` offers them: for files and source, and for the caller's live words.

Only the live side imports the rest of this package, and nothing here imports IPython.
"""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from jodpy.errors import JodError, UsageError

if TYPE_CHECKING:
    from jodpy.api.putting import PutReport
    from jodpy.store.putting import Progress


class Code(str):
    """Source that a session shows as code."""

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        from jodpy.ipython.display import harmless

        printer.text(harmless(self))

    def _repr_html_(self) -> str:
        from jodpy.ipython.display import code_html

        return code_html(self)


def put(
    *things: object,
    text: str | bytes | None = None,
    as_name: str = "",
    as_text: bool = False,
    replace: bool = False,
    skip_bad: bool = False,
    root: Sequence[str | os.PathLike[str]] = (),
    progress: "Progress | None" = None,
) -> "PutReport":
    """Store files and folders, the loose words in `text`, or live words with all that they need.

    A live word is given as the function, class or value itself, or by its name among the caller's
    globals. With `as_name`, one file or the text becomes the module of that name.
    """
    names = sys._getframe(1).f_globals
    with without_traceback():
        paths = [thing for thing in things if isinstance(thing, str | os.PathLike) and not is_live_name(thing, names)]
        if len(paths) == len(things):
            from jodpy.api import putting

            return putting.put(
                *paths,
                text=text,
                as_name=as_name,
                as_text=as_text,
                replace=replace,
                skip_bad=skip_bad,
                root=root,
                progress=progress,
            )
        if text is not None or as_name or as_text:
            raise UsageError("live words take no `text`, `as_name` or `as_text`")
        from jodpy.ipython.putting import put_live
        from jodpy.ipython.session import session_for

        return put_live(session_for(names), things, replace)


def get(*names: str, into: dict[str, Any] | None = None, stored: bool = False) -> str:
    """The source of words, modules and the words of groups, comments included.

    Called at a prompt, or given a namespace such as `globals()`, it also defines the words there.
    What they need is kept out of that namespace.
    """
    from jodpy.api import reading

    with without_traceback():
        return _define(reading.get(*names), names, into, stored, with_needs=False)


def getrx(*names: str, into: dict[str, Any] | None = None, stored: bool = False) -> str:
    """The source of words with all that they need. Called at a prompt, or given `into`, it also defines them all."""
    from jodpy.api import building

    with without_traceback():
        return _define(building.getrx(*names, stored=stored), names, into, stored, with_needs=True)


def is_live_name(thing: object, names: dict[str, Any]) -> bool:
    """Whether a string stands for a global rather than for a file. In a program, a file that exists wins."""
    if not isinstance(thing, str) or thing.removeprefix("word:") not in names:
        return False
    if os.path.exists(thing) and _is_prompt(names):
        raise UsageError(f"{thing} is both a name in the session and a file", f"Write word:{thing} or ./{thing}.")
    return not os.path.exists(thing)


def shell_of(names: dict[str, Any]) -> Any:
    """The IPython shell whose globals these are, if there is one."""
    shell = module.get_ipython() if (module := sys.modules.get("IPython")) else None
    return shell if shell and shell.user_global_ns is names else None


def _is_prompt(names: dict[str, Any]) -> bool:
    is_interactive = hasattr(sys, "ps1") and (sys.flags.interactive or not sys.argv[0])
    return bool(shell_of(names) or (is_interactive and names.get("__name__") == "__main__"))


def _define(source: str, names: Sequence[str], into: dict[str, Any] | None, stored: bool, with_needs: bool) -> str:
    if into is None:
        into = sys._getframe(2).f_globals  # of the caller of `get`
        if not _is_prompt(into):
            return source
    from jodpy.ipython import display, fetching
    from jodpy.ipython.session import session_for

    if fetching.are_texts(names):
        return source
    session = session_for(into)
    got = (fetching.fetch_all if with_needs else fetching.fetch)(session, names, stored)
    if _is_prompt(into):
        display.report_got(session, got)
    return Code(source)


@contextmanager
def without_traceback() -> Iterator[None]:
    """Have IPython show only an error's message. A traceback would echo the cell, and with it any credential."""
    try:
        yield
    except JodError as error:
        lines = [f"error: {error}"]
        vars(error)["_render_traceback_"] = lambda: lines
        raise error from None
