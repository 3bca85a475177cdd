"""Files that a command names in place of stored things. They are read as they are, and not stored."""

from pathlib import Path

from jodpy.source import files
from jodpy.store import folders
from jodpy.store.changes import Change, empty_database
from jodpy.store.dictionary import Dictionary
from jodpy.store.putting import FilePut, refusal, text_entry


class FileDictionary(Dictionary):
    """It lasts for one command, at the head of the path."""

    can_be_stale = False

    def __init__(self) -> None:
        super().__init__("files", Path(":memory:"), read_only=True)
        self.keep_in_memory(empty_database())

    def seal(self, kind: str, name: str, path: bytes) -> str:
        return "only this process has it"

    def add_module(self, file: Path) -> str:
        """Read a Python file and the neighbours that it imports. Returns the name of its module."""
        file = file if file.suffix else file.resolve()  # Python searches the folder to which a launcher is linked
        if not self.entries_from(file):
            ending = "" if file.suffix else "_script"  # `bin/shop` must not hide the package `shop` that it starts
            source = files.SourceFile(file, files.import_root(file.parent), ending)
            putting = FilePut(Change(self, "read"), replace=False, progress=None, with_ignored=True)
            putting.gather([source], [source])
            if putting.faults:
                raise refusal(putting.faults, "", "read")
            putting.store()
        return self.entries_from(file)[0][1]

    def add_folder(self, folder: Path) -> list[str]:
        """Read a folder's modules, even those that do not parse. Returns their names."""
        found = folders.contents_of(folder).modules
        putting = FilePut(Change(self, "read"), replace=False, progress=None)
        putting.installed.update(file.path for file in found)
        putting.gather(found, [file for file in found if file.root != folder])
        if putting.faults:
            raise refusal(putting.faults, "", "read")
        putting.store()
        return [name for file in found for _, name in self.entries_from(file.path)]

    def add_text(self, file: Path, name: str) -> str:
        change, entry = Change(self, "read"), text_entry(name, files.read_bytes(file))
        change.put(entry)
        change.link_file(entry, file)
        return entry.name
