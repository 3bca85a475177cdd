"""Runs fetched words apart from the session. Later gets join the same namespace, so a class or a value exists once."""

import builtins
from typing import Any

from jodpy.link.script import Script
from jodpy.program.graph import Statement
from jodpy.runner import execute
from jodpy.source.analyse import analyse
from jodpy.source.loose import import_line


class Loaded:
    """One script's namespace, with those that were added to it. Make it while the dictionaries are open."""

    def __init__(self, script: Script) -> None:
        parts = analyse(script.code).outline.parts
        self.script, self.roots = script, set(script.roots)
        self.values: dict[str, Any] = {}
        self.words = {word.full_name: word.spelling for word in script.words}
        self.classes = {word.full_name for word in script.words if word.kind == "class"}
        # What each name stands for. A name that the linker made up equals no other script's.
        self.meanings: dict[str, object] = {name: object() for part in parts for name in part.binds}
        self.meanings |= {found.alias: import_line(found) for part in parts for found in part.imports}
        self.meanings |= {spelling: word for word, spelling in self.words.items()}
        statements = [chunk.statement for chunk in script.chunks if chunk.statement]
        self.texts = {statement.unit.name: statement.unit.text for statement in statements}
        self.ran = {_key(kept) for kept in statements if kept.part.kind != "import"}

    def run(self, earlier: "Loaded | None") -> list[str]:
        """Run what `earlier` has not run, or else start afresh. Returns notes on the classes that now exist twice."""
        script = self.script
        if earlier is None or not self._can_join(earlier):
            self.values = execute.load(script)
            doubled = sorted(self.classes & earlier.classes) if earlier and earlier.roots - self.roots else []
            return [f"{name} was loaded afresh, and the words fetched before keep the old one" for name in doubled]
        new = [chunk for chunk in script.chunks if _key(chunk.statement) not in earlier.ran]
        self.values = earlier.values
        for code in execute.compiled(Script(script.plan, script.names, new, [])):
            exec(code, self.values)
        for field in ("roots", "words", "classes", "meanings", "texts", "ran"):
            getattr(self, field).update(getattr(earlier, field))
        return []

    def _can_join(self, earlier: "Loaded") -> bool:
        """To get a word again is to ask for a fresh one."""
        if self.roots & earlier.roots or self.script.carried or earlier.script.carried:
            return False
        if any(hasattr(builtins, name) for name in self.meanings.keys() ^ earlier.meanings.keys()):
            return False
        tables = (self.meanings, earlier.meanings), (self.words, earlier.words), (self.texts, earlier.texts)
        return all(ours[key] == theirs[key] for ours, theirs in tables for key in ours.keys() & theirs.keys())


def _key(statement: Statement | None) -> tuple[str, int] | None:
    return (statement.unit.name, statement.number) if statement else None
