"""Job files: a Python file, or a kind of file for which a dictionary names a runner.

A manifest's `[runners.".sql"]` table names words:

- `pack` takes the file and returns Python source by module name, with the entry point under
  `__main__`, for the linker. If that ends with a function, the function gets a generated command
  line. A second parameter gets a function from any ending of a stored word's name to its full
  name; the entry point may use a loose word so found with no import.
- `build`, if there is one, takes the place of `pack` when the script is to be kept, and not just run.
- `run` is a function whose first parameter is the file: `jod run job.sql ARGS` is then
  `jod run RUN job.sql ARGS`. Without it, the packed script is run.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

from jodpy.errors import JodError, UnknownName, UsageError, did_you_mean
from jodpy.link.freshness import Held
from jodpy.link.plan import Plan, Wanted
from jodpy.link.recipe import Recipe
from jodpy.source import files
from jodpy.source.module import Source
from jodpy.store.dictionary import Dictionary
from jodpy.store.modules import Module
from jodpy.store.notices import notify
from jodpy.store.path import DictionaryPath, split_kind


class Runner(NamedTuple):
    dictionary: Dictionary
    run: str
    pack: str
    build: str


def plan_for(path: DictionaryPath, recipe: Recipe, with_entry: bool = True, to_run: bool = False) -> Plan:
    """The plan for stored names, or for one job file. Only `to_run` lets a user's own runner pack it."""
    if not recipe.names and not recipe.main:
        raise UsageError("there is nothing to build", "Name groups, words, modules or a job file, or give `--main`.")
    if len(recipe.names) == 1 and is_job(path, recipe.names[0]):
        plan = _job_plan(path, recipe, to_run)
    else:
        plan = Plan(path, recipe, with_entry)
    plan.recipe = _repeatable(plan, recipe)
    _note_targets(path, recipe.names)
    return plan


def _note_targets(path: DictionaryPath, names: Sequence[str]) -> None:
    """One who names a target, as `jod build` takes it, would otherwise get a shipped namesake without a word."""
    for target in path.project.targets if path.project else ():
        is_other = target.name in names and target.name not in target.options.get("names", ())
        if is_other and (found := path.search(target.name)) and found.dictionary.shipped:
            notify(f"{target.name} is the built-in {found.name} here; for your target, run `jod build {target.name}`")


def _job_plan(path: DictionaryPath, recipe: Recipe, to_run: bool) -> Plan:
    name = recipe.names[0]
    with job_file(path, name) as file:
        spelled = str(file) if file.suffix else name  # `./tool` is a file, and `tool` a name
        found = path.find(spelled, ["module", "word"]) if file.suffix in ("", *files.SUFFIXES) else None
        main = found.label if found else ""
        if recipe.main and found and found.kind == "module":
            main = f"word:{found.name}.{recipe.main.removeprefix(f'{found.name}.')}"
        elif recipe.main:
            raise UsageError(f"{name} is its own entry point", "Leave out `--main`.")
        plan = Plan(path, recipe._replace(names=(), main=main))
        if not main:
            plan.unstored = _packed_modules(path, file, to_run)
            plan.main = _entry_point(plan.unstored[0])
    plan.recipe, plan.title, plan.job_files = recipe, file.name, stored_files(path, name)
    return plan


def _entry_point(packed: Module) -> Module | Wanted:
    last = packed.outline.parts[-1]
    return Wanted(packed, last.binds[0]) if last.kind == "function" else packed


def _repeatable(plan: Plan, given: Recipe) -> Recipe:
    """The plan's recipe with files named as on any machine: from the plan's folder."""

    def spelled(name: str, full_name: str) -> str:
        if _is_bare_script(name):
            return file if "/" in (file := plan.path.from_top(name)) else f"./{file}"
        return plan.path.from_top(name) if suffix_of(name) and os.path.isfile(name) else full_name

    names = list(map(spelled, given.names, plan.recipe.names))
    main, include = spelled(given.main, plan.recipe.main), list(map(plan.path.from_top, given.include))
    return given._replace(names=names, main=main, include=include)


def is_job(path: DictionaryPath, name: str) -> bool:
    """Whether `name` is a job file, or a stored text that can be run."""
    if _is_bare_script(name):
        return True
    suffix, bare = suffix_of(name), split_kind(name)[0]
    exists = bool(suffix) and (Path(name).is_file() or path.search(name, ["text"]) is not None)
    if not suffix or (not exists and (path.holder(bare.removesuffix(suffix)) or path.search(name))):
        return False
    runs = suffix in files.SUFFIXES or runner_for(path, suffix) is not None
    if runs and not exists:
        close = did_you_mean(name, path.known_names(["text"]))
        raise UnknownName("there is no such file, and no stored text of that name", close, name)
    return runs


def _is_bare_script(name: str) -> bool:
    """Whether it is the path of a Python file that has no suffix, such as `bin/tool`."""
    return os.sep in name and not suffix_of(name) and os.path.isfile(name) and files.is_python(Path(name))


def suffix_of(name: str) -> str:
    return Path(split_kind(name)[0]).suffix


def runner_for(path: DictionaryPath, suffix: str) -> Runner | None:
    for dictionary in path.dictionaries:
        if words := dictionary.about().get("runners", {}).get(suffix.lower()):
            return Runner(dictionary, *(words.get(key, "") for key in Runner._fields[1:]))
    return None


@contextmanager
def job_file(path: DictionaryPath, name: str) -> Iterator[Path]:
    """The job as a file. A stored text is laid out with the other texts, and the modules that they name."""
    if Path(name).is_file():
        yield Path(name)
        return
    import tempfile

    found = path.find(name, ["text"])
    with tempfile.TemporaryDirectory(prefix="jod-") as scratch:
        folder = Path(scratch).resolve()
        for relative, held in _files_of(found.dictionary).items():
            if (file := (folder / relative).resolve()).is_relative_to(folder):
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(held.data)
        yield folder / found.name


def stored_files(path: DictionaryPath, name: str) -> list[Held]:
    """A stored job with the texts and modules that it names, directly or not. Empty for a job that is a file."""
    if Path(name).is_file():
        return []
    found = path.find(name, ["text"])
    others = _files_of(found.dictionary)
    used = [others.pop(found.name)]
    for held in used:
        used += [others.pop(file) for file in list(others) if _may_name(held.data, file)]
    return used


def _files_of(dictionary: Dictionary) -> dict[str, Held]:
    """Its texts, and the modules that they name, by file name."""
    texts = {text.name: Held(dictionary, "text", text.name, text.data) for text in dictionary.entries("text")}
    sources = [entry.source for entry in dictionary.entries("module") if not entry.source.is_loose]
    named = [source for source in sources if any(_may_name(text.data, source.file) for text in texts.values())]
    return {source.file: Held(dictionary, "module", source.name, source.data) for source in named} | texts


def _may_name(data: bytes, file: str) -> bool:
    # A workbook is compressed, so there is no telling which files it names.
    return data.startswith(b"PK") or Path(file).name.encode() in data


def _packed_modules(path: DictionaryPath, file: Path, to_run: bool) -> list[Module]:
    from jodpy.runner.execute import load_word

    runner = runner_for(path, file.suffix)
    assert runner
    if not runner.pack or not (to_run or runner.dictionary.shipped):
        raise JodError(
            f"dictionary {runner.dictionary.name} can run {file.suffix} files, but cannot build them into scripts"
        )
    links: dict[str, str] = {}

    def word(name: str) -> Any:
        # A build must not run a project's own copy of a shipped word.
        with nullcontext(path) if to_run else DictionaryPath(path.shipped) as trusted:
            return load_word(Plan(trusted, Recipe([f"word:{name}"])))

    def full_name(ending: str) -> str:
        found = path.find(ending, ["word"]).name
        if "." not in found:
            links[found] = found
        return found

    try:
        pack = word(runner.pack if to_run else runner.build or runner.pack)
        sources = dict(pack(*(str(file), full_name)[: pack.__code__.co_argcount]))
    except JodError:
        raise
    except Exception as error:
        if hasattr(error, "exit_code"):
            raise JodError(str(error)) from None
        raise
    entry = Source(files.module_name(file.name), file.name, sources.pop("__main__").encode())
    main = Module.unstored(entry, copy=True, links=links)
    others = [
        Source(name.removesuffix(".__init__"), name.replace(".", "/") + ".py", text.encode())
        for name, text in sources.items()
    ]
    return [main, *map(Module.unstored, others)]
