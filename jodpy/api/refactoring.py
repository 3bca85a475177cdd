"""`rename`, `move` and `merge`: change words, with every reference following.

Each makes one revision. With `dry_run` it makes none, and only returns the diff. It refuses
where code that cannot be followed might break, unless `force`.
"""

from jodpy.errors import UsageError
from jodpy.refactor.commit import Refactored, refactor


def rename(old: str, new: str, *, dry_run: bool = False, force: bool = False) -> Refactored:
    """Rename a word in every module, notebook, doctest and group; with `module:` before `old`, a module or package."""
    if old.startswith("module:"):
        from jodpy.refactor.rename_module import plan_module_rename

        return refactor(f"rename {old} {new}", lambda path, _: plan_module_rename(path, old, new), dry_run, force)
    from jodpy.refactor.rename import plan_rename

    return refactor(f"rename {old} {new}", lambda path, _: plan_rename(path, old, new), dry_run, force)


def move(*names: str, dry_run: bool = False, force: bool = False) -> Refactored:
    """Move words to the module that is named last, which is made if it is new, and mend the imports."""
    from jodpy.refactor.move import plan_move

    if len(names) < 2:
        raise UsageError("a move needs a word and a module", "Name them like `jod move clean helpers.text`.")
    *words, module = names
    command = " ".join(["move", *names])
    return refactor(command, lambda path, change: plan_move(path, change, words, module), dry_run, force)


def merge(keep: str, *others: str, dry_run: bool = False, force: bool = False) -> Refactored:
    """Send the users of `others` to `keep`, and delete `others`. Words that differ need `force`."""
    from jodpy.refactor.merge import plan_merge

    command = " ".join(["merge", keep, *others])
    return refactor(command, lambda path, _: plan_merge(path, keep, others, force), dry_run, force)
