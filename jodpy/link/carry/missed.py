"""Finds the imports, by a computed name or in a child process, that would miss a module in the built file."""

from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from jodpy.errors import Refusal, first_few
from jodpy.link.bailouts import is_waived
from jodpy.link.bailouts.commands import isolating_option, may_start_program
from jodpy.link.carry.packages import CarriedSet
from jodpy.link.carry.roots import File, SourceRoot
from jodpy.program.patterns import Pattern
from jodpy.program.reflection import Kind, Reflection
from jodpy.store.walking import is_ignored


def isolated_children(carried: CarriedSet) -> Iterator[Refusal]:
    statements = [statement for statement in carried.statements if carried.is_shared and not is_waived(statement)]
    if not any(may_start_program(carried.resolver, statement) for statement in statements):
        return
    for statement in statements:
        if option := isolating_option(statement):
            cause = f"a Python that is started with `{option}` would not find the code in the script"
            waiver = f"If that needs none of your modules, say so with `--declare '{statement.place()} uses'`."
            yield statement.refusal(cause, f"Leave that option out. {waiver}")


def passed_over(carried: CarriedSet) -> Iterator[str]:
    """A note on the tests that an import by a computed name could mean, and that stay behind."""
    units = (unit for unit in carried.passed_over if unit.module and not unit.module.source.is_notebook)
    left = (unit for unit in units if not (carried.holds(unit) or carried.loader.finder.is_external(unit.name, "")))
    in_use = {package.name.partition(".")[0] for package in carried.packages}
    if names := sorted({unit.name if (top := unit.name.partition(".")[0]) in in_use else top for unit in left}):
        advice = "if the job imports that, name it with `--carry`"
        yield f"the import at {carried.computed_import} will not find {first_few(names)}; {advice}"


def unstored_modules(
    carried: CarriedSet, reflections: Iterable[Reflection], data: Collection[Path]
) -> Iterator[Refusal]:
    """The files that an import by name could mean, and that would not travel."""
    tops = {package.name.partition(".")[0] for package in carried.packages}
    for found in (found for found in reflections if found.kind is Kind.IMPORT and carried.is_own(found.statement.unit)):
        module = found.statement.unit.module
        if not (module and (home := module.dictionary) and (root := carried.roots.of(module)).folder):
            continue
        files = [file for file in _unstored_files(root, found.modules, tops) if file.path not in data]
        ignored = [file for file in files if file.path and is_ignored(file.path)]
        for file in ignored:
            remedy = "Take it along with `--include`, or name the modules with `# jod: uses MODULE...`."
            yield Refusal(f"this may import the git-ignored {file.place}", remedy, found.place)
        left = [file.place for file in files if file not in ignored and file.place.partition("/")[0] not in tops]
        if left and not home.project:
            cause, remedy = f"may import {first_few(left)}, which is not stored", "`jod put` its folder"
            if found.modules.is_any:  # most such imports are of libraries
                carried.notes[f"{found.place} {cause}; if it does, {remedy}"] = None
            else:
                yield Refusal(f"this {cause}", f"Either {remedy}, or put `# jod: uses` on this line.", found.place)


def _unstored_files(root: SourceRoot, modules: Pattern, packages: Collection[str]) -> Iterator[File]:
    """A name that could be anything may be that of a lone module, or of one in these packages."""
    assert root.folder
    tops = packages if modules.is_any else [name.partition(".")[0] for name in modules.globs]
    inside = (path for top in tops for path in root.folder.joinpath(top).rglob("*.py"))
    for file in map(root.at, sorted({*root.folder.glob("*.py"), *inside})):
        is_named = modules.matches(file.place.removesuffix(".py").removesuffix("/__init__").replace("/", "."))
        if is_named and not (file.stored or file.is_hidden or file.is_built):
            yield file
