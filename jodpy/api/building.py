"""`mls`, `compj`, `getrx` and `why`: scripts, and the reasons for what is in them."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from jodpy.errors import JodError, UsageError
from jodpy.link import header
from jodpy.link.build import link
from jodpy.link.recipe import Recipe
from jodpy.link.script import Script
from jodpy.runner.jobs import plan_for
from jodpy.store.path import DictionaryPath

if TYPE_CHECKING:
    from jodpy.link.reasons import Step


class Built(NamedTuple):
    text: str
    words: list[str]  # the full names of the stored words in it
    notes: list[str]  # what the user should know of the build

    def __str__(self) -> str:
        return self.text


def mls(
    *names: str,
    out: str | os.PathLike[str] | None = None,
    main: str = "",
    define: Sequence[str] = (),
    external: Sequence[str] = (),
    require: Sequence[str] = (),
    carry: Sequence[str] = (),
    include: Sequence[str] = (),
    beside: Sequence[str] = (),
    python: str | os.PathLike[str] = "",
    stored: bool = False,
    force: bool = False,
    check: bool = False,
    minimized: bool = False,
) -> Built:
    """Build one stand-alone script from groups, words, modules or a job file, and write it to `out`.

    `define` holds NOUN=VALUE texts. With `check` nothing is written, and it is an error if `out`
    is not what would be. `stored` builds even if a file was edited after its put, and `force`
    replaces a file that jodpy did not write or that was edited.
    """
    if check and out is None:
        raise UsageError("--check needs the script to compare with", "Name it with `-o FILE`.")
    with DictionaryPath() as path:
        recipe = Recipe(names, main, define, external, require, minimized, carry, include, beside, os.fspath(python))
        script = build(path, recipe, stored)
        built = Built(script.text, [word.full_name for word in script.words], script.notes)
    if out is not None and check:
        _check(Path(out), script)
    elif out is not None:
        _write(Path(out), built.text, script.header.runnable, force)
        path.home.remember_script(Path(out).resolve(), [each.name for each in path.chosen])
    return built


def compj(*names: str, **options: Any) -> Built:
    """As `mls`, with its options, but minimized. Annotations, global names, notices and the PEP 723 block stay."""
    return mls(*names, **options, minimized=True)


def getrx(*names: str, stored: bool = False) -> str:
    """The source of words with all that they need, ready to run: a script without its header."""
    with DictionaryPath() as path:
        return link(plan_for(path, Recipe(names), with_entry=False), stored, metadata=False).code


def why(group: str, word: str, *, stored: bool = False, **options: Any) -> list["Step"]:
    """The chain that pulls `word`, or the statement at MODULE:LINE, into the script of `group`.

    `options` are those of `mls` that say what the script holds, such as `main` and `carry`.
    """
    from jodpy.link.reasons import chain_to

    with DictionaryPath() as path:
        return chain_to(link(plan_for(path, Recipe([group], **options)), stored, metadata=False), word)


def build(path: DictionaryPath, recipe: Recipe, stored: bool) -> Script:
    return link(plan_for(path, recipe), stored)


def _write(file: Path, text: str, runnable: bool, force: bool) -> None:
    from jodpy.atomic import write_atomically

    if file.is_file() and file.stat().st_size and not force and not header.is_unedited(old := read_script(file)):
        cause = "was edited after jodpy wrote it" if header.recipe_of(old) else "exists, and jodpy did not write it"
        raise JodError(cause, "Choose another name, or replace it with `--force`.", str(file))
    file.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(file, text.encode(), 0o777 if runnable else 0o666)


def _check(file: Path, script: Script) -> None:
    from jodpy.link.staleness import compare

    state, detail = compare(read_script(file), script.text) if file.is_file() else ("missing", "")
    if state != "fresh":
        raise JodError(
            f"is {state}" + (f": {detail}" if detail else ""), "Build it again without `--check`.", str(file)
        )


def read_script(file: Path) -> str:
    # Text mode, so that a checkout with CRLF does not count as an edit.
    return file.read_text(encoding="utf-8", errors="surrogateescape")
