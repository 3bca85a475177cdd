"""`mls`, `compj`, `getrx` and `why`: scripts, and the reasons for what is in them."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from jodpy.errors import JodError, UsageError
from jodpy.link.build import link
from jodpy.link.forms.output import Output
from jodpy.link.recipe import Recipe
from jodpy.link.script import Script
from jodpy.runner.jobs import plan_for
from jodpy.store.path import DictionaryPath

if TYPE_CHECKING:
    from jodpy.link.reasons import Step


class Built(NamedTuple):
    text: str  # the script; of an archive, the file that has the header
    words: list[str]  # the full names of the stored words in it
    notes: list[str]  # what the user should know of the build
    carried: list[str]  # the packages and modules that it holds as files
    size: int  # of the file, in bytes
    changed: bool  # whether it was written; one that is fresh is left as it is

    def __str__(self) -> str:
        return self.text


class NotFresh(JodError):
    """A built file that is `missing`, `stale` or `edited`."""

    def __init__(self, file: Path, state: str, detail: str) -> None:
        super().__init__(
            f"is {state}" + (f": {detail}" if detail else ""), "Build it again without `--check`.", str(file)
        )
        self.state, self.detail = state, detail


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
    declare: Sequence[str] = (),
    python: str | os.PathLike[str] = "",
    stored: bool = False,
    force: bool = False,
    check: bool = False,
    minimized: bool = False,
    save: str = "",
) -> Built:
    """Build one stand-alone script from groups, words, modules or a job file, and write it to `out`.

    An `out` that ends in `.pyz` or `.zip` also holds the needed distributions of the environment `python`.
    `define` holds NOUN=VALUE texts. With `check` nothing is written, and it is an error if `out`
    is not what would be. `stored` builds even if a file was edited after its put, and `force`
    replaces a file that jodpy did not write or that was edited. `save` names a new target for `jod build`.
    """
    if out is None and (check or save):
        raise UsageError(f"{'--check' if check else '--save'} needs the script's file", "Name it with `-o FILE`.")
    if define:
        _check_passwords(define, save)
    if save and out:
        from jodpy.api.projects import require_savable

        require_savable(save, out)
    file, changed = None if out is None else Path(out), False
    recipe = Recipe(
        names, main, define, external, require, minimized, carry, include, beside, declare, os.fspath(python)
    )
    with DictionaryPath() as path:
        output = Output(build(path, recipe, stored), file)
        text, words, notes = output.text, [word.full_name for word in output.script.words], output.notes
        notes = output.script.gone + ([] if check else notes)
    if file and check and (difference := _compare(file, output))[0] != "fresh":
        raise NotFresh(file, *difference)
    if file and not check:
        changed = _write(file, output, force)
        path.home.remember_script(
            file.resolve(), [dictionary.name for dictionary in path.chosen], absolute_python(python)
        )
    if save:
        from jodpy.api.projects import save_script

        save_script(save, out=out, **recipe._asdict())
    carried = [package.name for package in output.script.carried if package.modules]
    return Built(
        text, words, notes, carried, file.stat().st_size if file and file.is_file() else len(output.data), changed
    )


def compj(*names: str, **options: Any) -> Built:
    """As `mls`, with its options, but minimized. Annotations, global names, notices and the PEP 723 block stay."""
    return mls(*names, **options, minimized=True)


def getrx(*names: str, stored: bool = False) -> str:
    """The source of words with all that they need, ready to run: a script without its header."""
    with DictionaryPath() as path:
        return link(plan_for(path, Recipe(names), with_entry=False), stored).code


def why(group: str, word: str, *, stored: bool = False, **options: Any) -> list["Step"]:
    """The chain that pulls `word`, or the statement at MODULE:LINE, into the script of `group`.

    `options` are those of `mls` that say what the script holds, such as `main` and `carry`.
    """
    from jodpy.link.reasons import explain

    with DictionaryPath() as path:
        return explain(plan_for(path, Recipe([group], **options)), word)


def build(path: DictionaryPath, recipe: Recipe, stored: bool) -> Script:
    return link(plan_for(path, recipe), stored)


def absolute_python(python: str | os.PathLike[str]) -> str:
    """`--python` as it can be given from any folder. A command's name stays as it is."""
    return os.path.abspath(python) if os.path.exists(python) else os.fspath(python)


def _compare(file: Path, output: Output) -> tuple[str, str]:
    from jodpy.link.forms.staleness import BuiltFile, compare

    return compare(BuiltFile.read(file), BuiltFile(output.files)) if file.is_file() else ("missing", "")


def _write(file: Path, output: Output, force: bool) -> bool:
    """Returns whether the file had to change."""
    from jodpy.atomic import write_atomically

    if file.is_file() and file.stat().st_size and not force:
        from jodpy.link.forms.staleness import BuiltFile

        old = BuiltFile.read(file)
        if not old.is_unedited:
            cause = "was edited after jodpy wrote it" if old.recipe else "exists, and jodpy did not write it"
            raise JodError(cause, "Choose another name, or replace it with `--force`.", str(file))
        if old.is_same(BuiltFile(output.files)):
            return False
    mode = 0o777 if output.header.runnable and output.form != ".zip" else 0o666
    file.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(file, output.data, mode & (0o700 if output.holds_password else 0o777))
    return True


def _check_passwords(define: Sequence[str], save: str) -> None:
    from jodpy.link.forms.header import without_password
    from jodpy.source.secrets import MASK

    for given in define:
        noun = given.partition("=")[0]
        if MASK in given:
            raise UsageError(f"--define {noun} has stars for its password, as a header shows it", "Give the real one.")
        if save and without_password(given) != given:
            remedy = "Have the job read it from the environment, or leave out `--save`."
            raise UsageError(f"--define {noun} holds a password, which must not go into pyproject.toml", remedy)
