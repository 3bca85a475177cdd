"""Asks about an import whose module depends on how other code has changed `sys.path` by then."""

import ast
from collections.abc import Iterator

from jodpy.errors import Refusal
from jodpy.program.loader import Loader
from jodpy.source.model import WEAK


def shadowed_imports(loader: Loader) -> Iterator[Refusal]:
    modules = {unit: unit.module for unit in loader.loaded if unit.module}
    changers = list(filter(loader.finder.changes_path, modules.values()))
    for unit, module in modules.items() if changers else ():
        is_sure = False  # that the module has changed the path
        for statement in unit.statements:
            for found in (found for found in statement.imports if not found.flags & WEAK):
                meanings = loader.finder.meanings(module, found.module, found.name, changers, is_sure)
                if meanings[1:]:
                    cause = (
                        f"{changers[0].name} changes `sys.path`, so {found.module} could be {' or '.join(meanings[:3])}"
                    )
                    remedy = f"Rule out each that is not meant, as with `--external {meanings[-1]}`, or rename one."
                    yield statement.refusal(cause, remedy, found.start)
            is_sure |= "sys.path" in statement.code and isinstance(statement.syntax.root, ast.Expr | ast.Assign)
