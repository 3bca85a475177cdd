import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import jodpy
from jodpy.api.putting import put
from jodpy.store.path import DictionaryPath


class Project:
    """Stored files, and what their `main.py` prints when the stored modules are written out and run."""

    def __init__(self, folder):
        put(folder)
        self.runs = 0
        self.first = self.files

    @property
    def files(self):
        with DictionaryPath() as path:
            return {entry.source.file: entry.data for entry in path.first.entries("module")}

    def __getitem__(self, file):
        return self.files[file].decode()

    def run(self, files):
        self.runs += 1
        folder = Path(f"run{self.runs}")
        for file, data in files.items():
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (folder / file).write_bytes(data)
        done = subprocess.run([sys.executable, "-BES", "main.py"], cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, (done.stderr, files)
        return done.stdout

    def expect(self, changed):
        """These files hold these texts, the others are untouched, and the job prints what it did."""
        texts = {file: textwrap.dedent(text).lstrip("\n") for file, text in changed.items()}
        assert {file: self[file] for file in texts} == texts
        assert {file for file, data in self.files.items() if data != self.first.get(file)} == set(texts)
        self.works()

    def works(self):
        assert "main.py" not in self.first or self.run(self.files) == self.run(self.first)

    def refuses(self, command, *names, match, **options):
        with pytest.raises(jodpy.JodError, match=match) as caught:
            getattr(jodpy, command)(*names, **options)
        assert self.files == self.first
        return str(caught.value)


@pytest.fixture
def project(write):
    return lambda files: Project(write(files))
