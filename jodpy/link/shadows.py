"""Asks about an import whose module depends on what the code has added to `sys.path`."""

import ast
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from jodpy.errors import Refusal
from jodpy.program import stdlib
from jodpy.program.finder import Finder, module_files
from jodpy.program.graph import Statement
from jodpy.program.loader import Loader
from jodpy.source.files import shown
from jodpy.source.model import WEAK, Import


def shadowed_imports(loader: Loader, in_place: bool) -> Iterator[Refusal]:
    finder, modules = loader.finder, {unit: unit.module for unit in loader.loaded if unit.module}
    added = {module: folders for module in modules.values() if (folders := finder.folders_added(module))}
    if not added:
        return
    # A folder that is found from the code's own is not there for the script, as an absolute one is.
    relative = ((module.path, found.folder) for module in added for found in added[module] if found.folder[0] != "/")
    near = [file.parent / folder for file, folder in relative if file]
    for unit, module in modules.items():
        lines = {found.line for found in added.get(module, ())}
        is_sure = False  # that the module has made its own additions
        for statement in unit.statements:
            for found in (found for found in statement.imports if not found.flags & WEAK):
                meanings = finder.meanings(module, found.module, found.name, list(added), is_sure)
                if meanings[1:]:
                    yield _choice(statement, found, meanings)
                elif not (in_place or loader.find_stored(unit, found.module, found.name)):
                    yield from _unstored(finder, statement, found, near)
            is_sure |= statement.part.line in lines and isinstance(statement.syntax.root, ast.Expr | ast.Assign)


def _choice(statement: Statement, found: Import, meanings: Sequence[str]) -> Refusal:
    cause = f"the code changes `sys.path`, so {found.module} could be {' or '.join(meanings[:3])}"
    other = next(name for name in reversed(meanings) if name != found.module)
    remedy = f"If it is not {other}, build with `--external {other}`. If it is, `jod rename` the others."
    return statement.refusal(cause, remedy, found.start)


def _unstored(finder: Finder, statement: Statement, found: Import, folders: Sequence[Path]) -> Iterator[Refusal]:
    top = found.module.partition(".")[0]
    if not top or stdlib.is_standard(top) or finder.is_external(found.module, found.name):
        return
    if file := next((file for folder in folders for file in module_files(folder / top)), None):
        cause = f"{shown(Path(os.path.normpath(file)))} is imported through `sys.path`, but is not stored"
        yield statement.refusal(cause, f"Store it with `jod put`, or build with `--external {top}`.", found.start)
