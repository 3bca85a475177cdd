"""Finds the code in which linking could still show once the names are chosen. That code is then carried."""

from collections.abc import Iterator

from jodpy.link.bailouts import Bailout
from jodpy.link.carry.roots import SourceRoots
from jodpy.link.name.naming import Names
from jodpy.link.name.visible import annotations, constants, identity, lookups, pickles, workers
from jodpy.link.name.visible.escapes import Escapes
from jodpy.link.name.visible.kept import KeptCode


def visible_changes(names: Names, roots: SourceRoots, runs_as_main: bool, is_for_session: bool) -> Iterator[Bailout]:
    """Words that are got into an IPython session are meant to become part of it, so their module does not matter."""
    kept = KeptCode(names, roots)
    escapes = Escapes(kept, runs_as_main)
    yield from annotations.respelled(kept)
    yield from annotations.strings_in_aliases(kept)
    yield from annotations.strings_for_classes(kept)
    yield from annotations.inherited_by_typed_dicts(kept)
    yield from identity.renamed_definitions(kept, runs_as_main)
    yield from constants.merged(kept)
    yield from lookups.hidden_builtins(kept)
    yield from lookups.foreign_frames(kept)
    yield from escapes.to_text()
    yield from workers.spawned(kept)
    yield from workers.sent_by_value(kept)
    yield from pickles.stored_names(kept)
    yield from lookups.changing_scopes(kept)
    yield from lookups.unbound_names(kept)
    yield from lookups.name_errors(kept)
    yield from identity.copied_module_names(kept)
    yield from identity.double_imports(kept)
    yield from identity.blamed_warnings(kept, runs_as_main)
    if not is_for_session:
        yield from escapes.to_unknown_library()
        yield from escapes.named_to_unknown_library()
        yield from identity.library_subclasses(kept)
