"""`mls`, `compj`, `getrx` and `why`: scripts, and the reasons for what is in them."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from jodpy.errors import JodError, UsageError
from jodpy.link.build import link
from jodpy.link.forms import packing
from jodpy.link.forms.output import Output
from jodpy.link.recipe import Recipe
from jodpy.link.script import Script
from jodpy.runner.jobs import plan_for
from jodpy.store.home import Origin
from jodpy.store.path import DictionaryPath

if TYPE_CHECKING:
    from jodpy.link.reasons import Step


class Built(NamedTuple):
    text: str  # the script; of an archive, the file that has the header
    words: list[str]  # the full names of the stored words that are linked into it
    notes: list[str]  # what the user should know of the build
    carried: list[str]  # the packages and modules that it holds as files
    size: int  # of the file, in bytes
    changed: bool  # whether it was written; one that is fresh is left as it is
    carried_words: int  # how many more words the user's carried packages hold
    has_entry_point: bool  # or a post-processor, which may start the job

    def __str__(self) -> str:
        return self.text


class NotFresh(JodError):
    """A built file that is `missing`, `stale` or `edited`."""

    def __init__(self, file: Path, state: str, detail: str, remedy: str = "Build it again without `--check`.") -> None:
        cause = f"is {state}: {detail}" if detail else f"is {state}"
        super().__init__(cause, remedy, str(file))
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
    recipe = Recipe(names, main, define, external, require, minimized, carry, include, beside, declare)
    recipe, file, changed = recipe._replace(python=os.fspath(python)), None if out is None else Path(out), False
    check_options(recipe, file, check, save)
    with DictionaryPath() as path:
        script = build(path, recipe, stored)
        output, words = Output(script, file), [word.full_name for word in script.words]
        text, notes = output.text, script.gone + ([] if check else output.notes)
        private, carried_words = not check and output.is_private, len(script.carried_words)
    if file and check:
        if (found := freshness(file, output))[0] != "fresh":
            raise NotFresh(file, *found)
    elif file:
        changed, opened = _write(file, output, force, private), [dictionary.name for dictionary in path.chosen]
        path.home.remember_script(file.resolve(), opened, Origin(absolute_python(python), os.getcwd()))
    if save:
        from jodpy.api.projects import save_script

        save_script(save, out=out, **recipe._asdict())
    size = file.stat().st_size if file and file.is_file() else len(output.data)
    carried = [package.name for package in script.carried if package.modules]
    has_entry_point = output.header.runnable or bool(script.plan.post)
    return Built(text, words, notes, carried, size, changed, carried_words, has_entry_point)


def compj(*names: str, **options: Any) -> Built:
    """As `mls`, with its options, but minimized. Annotations, global names, notices and the PEP 723 block stay."""
    return mls(*names, **options, minimized=True)


def getrx(*names: str, stored: bool = False) -> str:
    """The source of words with all that they need, ready to run: a script without its header."""
    with DictionaryPath() as path:
        script = link(plan_for(path, Recipe(names), with_entry=False), stored)
        return packing.finished(script, packing.preamble(script))


def why(group: str, word: str, *, stored: bool = False, **options: Any) -> list["Step"]:
    """The chain that pulls `word`, or the statement at MODULE:LINE, into the script of `group`.

    `options` are those of `mls` that say what the script holds, such as `main` and `carry`.
    """
    from jodpy.link.reasons import explain

    with DictionaryPath() as path:
        return explain(plan_for(path, Recipe([group], **options)), word, stored)


def build(path: DictionaryPath, recipe: Recipe, stored: bool) -> Script:
    return link(plan_for(path, recipe), stored)


def absolute_python(python: str | os.PathLike[str]) -> str:
    """`--python` as it can be given from any folder. A command's name stays as it is."""
    return os.path.abspath(python) if os.path.exists(python) else os.fspath(python)


def freshness(file: Path, output: Output) -> tuple[str, str]:
    """`fresh`, `missing`, `stale` or `edited`, with what differs."""
    from jodpy.link.forms.staleness import BuiltFile, compare

    return compare(BuiltFile.read(file), BuiltFile(output.files)) if file.is_file() else ("missing", "")


def _write(file: Path, output: Output, force: bool, private: bool) -> bool:
    """Returns whether the file had to change."""
    from jodpy.atomic import write_atomically

    if file.is_file() and file.stat().st_size and not force:
        from jodpy.link.forms.staleness import BuiltFile

        old = BuiltFile.read(file)
        if not old.is_unedited:
            raise JodError(*old.objection, str(file))
        if old.is_same(BuiltFile(output.files)):
            return False
    mode = 0o777 if output.header.runnable and output.form != ".zip" else 0o666
    file.parent.mkdir(parents=True, exist_ok=True)
    if private and file.is_file():
        file.chmod(file.stat().st_mode & 0o700)
    write_atomically(file, output.data, mode & (0o700 if private else 0o777))
    return True


def check_options(recipe: Recipe, file: Path | None, check: bool, save: str) -> None:
    if file is None and (check or save):
        raise UsageError(f"{'--check' if check else '--save'} needs the script's file", "Name it with `-o FILE`.")
    if file and save:
        from jodpy.api.projects import require_savable

        require_savable(save, file)
    if recipe.define:
        _check_passwords(recipe.define, save)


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
