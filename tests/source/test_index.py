import sys

import jodpy
from jodpy.api.putting import put
from jodpy.store import index
from jodpy.store.path import DictionaryPath


def test_an_index_that_another_python_wrote_is_made_again(write, monkeypatch):
    ours = f"python 3.{sys.version_info.minor}"
    assert ours in index.INDEX_VERSION
    with monkeypatch.context() as other:
        other.setattr(index, "INDEX_VERSION", index.INDEX_VERSION.replace(ours, "python 3.99"))
        put(write({"m.py": "def f(): ..."}))
        with DictionaryPath() as path, path.changing("as the other Python read it") as change:
            index.remove(change.connection, "m")
            change.connection.execute("COMMIT")
            change.connection.execute("BEGIN")
        assert jodpy.ls() == []
    assert [row.name for row in jodpy.ls()] == ["m.f"]
