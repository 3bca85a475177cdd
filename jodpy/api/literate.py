"""`lit`: a literate document, as PDF or as one HTML file."""

import gc
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, chdir, contextmanager
from pathlib import Path
from typing import NamedTuple

from jodpy.api.building import NotFresh, check_options, freshness
from jodpy.api.status import as_built
from jodpy.atomic import write_atomically
from jodpy.errors import JodError, UsageError
from jodpy.link.forms.staleness import BuiltFile
from jodpy.link.recipe import Recipe
from jodpy.literate import pdf, seal
from jodpy.literate.changes import Version, version_of
from jodpy.literate.compose import compose
from jodpy.literate.digests import digests_of
from jodpy.literate.order import ORDERS
from jodpy.literate.pieces import Subject
from jodpy.literate.subject import find_subject
from jodpy.literate.templates import Templates
from jodpy.source.files import shown
from jodpy.source.secrets import MASK
from jodpy.source.text import deep_recursion
from jodpy.store.path import DictionaryPath
from jodpy.store.project.settings import find_project


class Written(NamedTuple):
    file: Path
    sections: list[str]  # their full names, in reading order
    pages: int  # 0 for HTML
    sha256: str  # as on the title page
    notes: list[str]  # what could not be shown


@contextmanager
def not_collecting() -> Iterator[None]:
    """Nearly every box of every page lives until the file is written, so looking for garbage is wasted."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


@not_collecting()
@deep_recursion()
def lit(
    *names: str,
    out: str | os.PathLike[str],
    title: str = "",
    author: str = "",
    order: str = "",
    omit: Sequence[str] = (),
    since: str | int | None = None,
    tests: bool = True,
    paper: str = "a4",
    templates: str | os.PathLike[str] | None = None,
    main: str = "",
    define: Sequence[str] = (),
    external: Sequence[str] = (),
    require: Sequence[str] = (),
    carry: Sequence[str] = (),
    include: Sequence[str] = (),
    beside: Sequence[str] = (),
    declare: Sequence[str] = (),
    python: str = "",
    built: str | os.PathLike[str] | None = None,
    stored: bool = False,
    force: bool = False,
    check: bool = False,
    save: str = "",
    progress: Callable[[int, int], None] | None = None,
) -> Written:
    """Write the document of groups, words, modules, packages or texts to `out`, a `.pdf` or `.html` file.

    With no names, or with `dictionary:NAME`, it covers a whole dictionary. The options from `main`
    to `python` choose the script that it describes, as they do for `mls`, and `built` is its `out`.
    With `built` alone, the names and options are those in that file's header. A project's saved script
    may be named in place of all these.
    The words of the packages in `omit` are only named. With `since`, it shows only what changed after
    that revision. Files in the folder `templates` replace the built-in templates of the same names.
    `check` writes nothing, and fails unless the file is up to date. `save` names a new target for `jod build`.
    """
    file, paper = Path(out), paper.lower()
    printed = _is_pdf(file)
    _check_choice("--order", order or ORDERS[0], ORDERS)
    _check_choice("--paper", paper, pdf.PAPERS)
    if omit and since is not None:
        raise UsageError("--omit would hide changes that --since must show", "Give only one of them.")
    if templates is not None and not Path(templates).is_dir():
        raise JodError("is not a folder", "Name a folder of templates.", os.fspath(templates))
    _check_replaceable(file, force or check)
    recipe = Recipe(
        names,
        main,
        define,
        external,
        require,
        carry=carry,
        include=include,
        beside=beside,
        declare=declare,
        python=python,
    )
    if save:
        check_options(recipe, file, check, save)
    with _described(recipe, built) as (chosen, script):
        before = None if since is None else _earlier(chosen, str(since), tests, script)
        with DictionaryPath() as path:
            subject = find_subject(path, chosen, stored, tests, script)
            if script and script.is_file():
                _compare_with_file(subject, Path(built or shown(script)), must_match=not (names or main))
            shown_as = title or (names[0] if script and not built else "")  # a saved script goes by its name
            book = compose(subject, order=order, omit=omit, wrap=printed, title=shown_as, author=author, since=before)
    press = Templates([*([Path(templates)] if templates else []), path.home.folder / "templates"])
    data = b"" if printed else f"{press.render('document.html', book=book, printed=False, columns=0)}\n".encode()
    # A PDF takes long to set, so it is known to be fresh by what it is made from. The statistics that it shows
    # follow from the rest, and the others count things that it does not describe.
    content = ascii((book._replace(statistics=None), paper)).encode() + press.replacements() if printed else data
    pages, notes = 0, list[str]()
    if check:
        state, detail = seal.freshness(file.read_bytes(), content, book.sha256) if file.is_file() else ("missing", "")
        if state != "fresh":
            raise NotFresh(file, state, detail)
    else:
        if printed:
            data, pages, notes = pdf.print_book(book, press, paper, progress)
        _check_replaceable(file, force)  # again, since a long book takes a while
        file.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(file, seal.sealed(data, content, book.sha256))
    if save:
        options = {**recipe._asdict(), "out": out, "title": title, "author": author, "order": order, "omit": omit}
        options |= {"since": since and str(since), "templates": templates, "built": built}
        options |= {"paper": paper if paper != "a4" else ""}
        _save(save, {key: value for key, value in options.items() if value} | ({} if tests else {"tests": False}))
    sections = [section.full_name for section in book.sections]
    return Written(file, sections, pages, book.sha256, list(dict.fromkeys(subject.notes + notes)))


def _save(name: str, options: dict[str, object]) -> None:
    from jodpy.api.projects import save_target

    save_target("documents", name, options)


@contextmanager
def _described(recipe: Recipe, built: str | os.PathLike[str] | None) -> Iterator[tuple[Recipe, Path | None]]:
    """The recipe and the file of the script to describe. It enters the folder that the recipe's paths start from."""
    script = Path(built).absolute() if built else None
    project = None if script or any(recipe._replace(names=())) else find_project(Path.cwd())
    targets = [target for target in project.targets if target.kind == "scripts"] if project else []
    saved = next((dict(target.options) for target in targets if [target.name] == list(recipe.names)), None)
    if project and saved:
        script = project.folder / saved.pop("out")
        with chdir(project.folder):
            yield Recipe(**saved), script
    elif script and not (recipe.names or recipe.main):
        with _recipe_of(script, recipe) as in_header:
            yield in_header, script
    else:
        yield recipe, script


def _recipe_of(script: Path, given: Recipe) -> AbstractContextManager[Recipe]:
    remedy = "Give `--built` with the names and options that build it."
    if any(given._replace(python="")):
        raise UsageError("`--built` with no names takes all the script's options from its header", remedy)
    if not (recipe := script.is_file() and BuiltFile.read(script).recipe):
        raise JodError("is not a script that jodpy built" if script.exists() else "is missing", remedy, shown(script))
    if any(MASK in define for define in recipe.define):
        raise JodError("has stars for a password in its header", remedy, shown(script))
    return as_built(script, recipe, given.python)


def _compare_with_file(subject: Subject, named: Path, must_match: bool) -> None:
    assert subject.output
    state, detail = freshness(subject.output.out, subject.output)
    if state != "fresh" and must_match:
        raise NotFresh(named, state, detail, "Build it again first, so that the document describes it.")
    if state != "fresh":
        subject.notes.append(f"the document describes a new build, and not {named} as it is now: {detail}")


def _earlier(recipe: Recipe, revision: str, tests: bool, built: Path | None) -> Version:
    with DictionaryPath.at(revision) as path:
        try:
            subject = find_subject(path, recipe, stored=True, tests=tests, built=built)
        except JodError as error:
            raise JodError(f"at revision {revision}: {error}") from error
        return version_of(subject, digests_of(subject), revision)


def _is_pdf(file: Path) -> bool:
    if file.suffix.lower() not in (".pdf", ".html", ".htm"):
        raise UsageError("is neither a PDF nor an HTML file", "End its name with `.pdf` or `.html`.", str(file))
    return file.suffix.lower() == ".pdf"


def _check_choice(option: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise UsageError(f"{option} cannot be {value!r}", f"Choose {' or '.join(choices)}.")


def _check_replaceable(file: Path, force: bool) -> None:
    if file.is_dir():
        raise JodError("is a folder", "Choose another name.", str(file))
    if file.is_file() and not force and (cause := seal.objection(file.read_bytes())):
        raise JodError(cause, "Choose another name, or replace it with `--force`.", str(file))
