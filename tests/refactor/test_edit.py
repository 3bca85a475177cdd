import shlex
import sys

import pytest

import jodpy
from jodpy.api.reading import get
from jodpy.store.path import DictionaryPath


def replacing(old, new):
    return lambda file: file.write_text(file.read_text("utf-8").replace(old, new), "utf-8")


def typing(text):
    return lambda file: file.write_text(text, "utf-8")


def test_only_the_word_changes(project):
    data = b"# coding: cp1252\r\nA  =  '\xe9'\r\n\r\n# One.\r\ndef f():\r\n    return 1\r\n\r\n\r\n\r\nB = 1"
    p = project({"a.py": data})
    assert jodpy.edit("f", editor=replacing("return 1", "x = 2\n    return x")).revision == 2
    assert p.files["a.py"] == data.replace(b"return 1", b"x = 2\r\n    return x")
    assert jodpy.edit("f", editor=lambda _: None).revision is None


def test_a_word_in_several_places_keeps_its_order(project):
    p = project({"a.py": "T = {}\ndef f(): ...\nT['f'] = f\nB = 1\nT['b'] = B\n"})
    jodpy.edit("T", editor=replacing("T['f'] = f\n", "T['g'] = f\nT['h'] = f\n"))
    assert p["a.py"] == "T = {}\ndef f(): ...\nT['g'] = f\nT['h'] = f\nB = 1\nT['b'] = B\n"


def test_new_words_are_loose_or_join_a_module(project):
    p = project({"a.py": "A = 1\n\nif __name__ == '__main__':\n    pass\n"})
    jodpy.edit("fresh", editor=typing("def fresh():\n    return A\n"))
    jodpy.edit("a.g", editor=typing("def g(): ...\n"))
    assert "return A" in get("fresh")
    assert p["a.py"] == "A = 1\n\n\ndef g(): ...\n\n\nif __name__ == '__main__':\n    pass\n"
    assert jodpy.edit("untouched", editor=lambda _: None).revision is None


def test_documents_and_headers(project):
    project({"a.py": "A = 1\n"})
    jodpy.grp("job", "A")
    jodpy.edit("A", doc=True, editor=typing("# All about A\n"))
    jodpy.edit("job", editor=typing("A = 2\n"))
    assert (jodpy.doc("A").document, jodpy.grp("job")[0].header) == ("# All about A\n", "A = 2\n")


@pytest.mark.parametrize("bad", ["def f(:\n    precious\n", "def g():\n    precious\n", ""])
def test_text_that_cannot_be_stored_is_kept_and_resumed(project, bad):
    p = project({"a.py": "def f(): ...\n"})
    p.refuses("edit", "f", editor=typing(bad), match="Your text is kept in")
    seen = []
    jodpy.edit("f", editor=lambda file: (seen.append(file.read_text()), file.write_text("def f(): 1\n")))
    assert (seen, p["a.py"]) == ([bad], "def f(): 1\n")


def test_the_editor_opens_again_on_request(project):
    p, texts = project({"a.py": "def f(): ...\n"}), iter(["def f(:", "def f(): 1\n"])
    jodpy.edit("f", editor=lambda file: file.write_text(next(texts)), retry=lambda error: error.place == "f:1")
    assert p["a.py"] == "def f(): 1\n"


def test_a_change_made_meanwhile_is_not_overwritten(project):
    p = project({"a.py": "B = 1\ndef f(): return B\n"})
    with pytest.raises(jodpy.JodError, match=r"(?s)changed by another command.*kept in"):
        jodpy.edit("f", editor=lambda file: (jodpy.rename("B", "C"), file.write_text("def f(): return B + 1\n")))
    assert jodpy.edit("f", editor=lambda _: None).revision is None  # nor by the draft that was left
    assert p["a.py"] == "C = 1\ndef f(): return C\n"


def test_a_shipped_word_is_copied_with_its_module():
    with DictionaryPath() as path:
        word = next(word for word in path.dictionaries[-1].words() if word.kind == "function")
    edited = jodpy.edit(word.full_name, editor=replacing(f"def {word.name}(", f"# Mine.\ndef {word.name}("))
    assert "was copied" in edited.notes[0]
    assert "# Mine." in jodpy.mls(word.full_name).text


def test_the_command_uses_the_editor_variable(project, jod, monkeypatch):
    p = project({"a.py": "A = 1\n"})
    monkeypatch.delenv("VISUAL", raising=False)
    monkeypatch.setenv(
        "EDITOR", shlex.join([sys.executable, "-c", "import sys; open(sys.argv[1], 'w').write('A = 2')"])
    )
    assert jod("edit", "A").stdout == "a.A: stored in mine (revision 2)\n"
    assert p["a.py"] == "A = 2\n"
    monkeypatch.setenv("EDITOR", "no-such-editor")
    assert "cannot start the editor" in jod("edit", "A", status=1).stderr


CLIENT = """class Client:
    # The address.
    @property
    def url(self):
        return '''a
b'''

    LIMIT = 1

    @url.setter
    def url(self, value):
        self.old = value

    def fetch(self):
        return 1

    def close(self): ...
"""


def test_a_method_is_edited_in_its_place(project):
    p = project({"a.py": CLIENT})
    assert (
        jodpy.edit("Client.fetch", editor=replacing("1\n", "2\n\n    def more(self): ...\n")).label == "a.Client.fetch"
    )
    jodpy.edit("a.Client.url", editor=replacing("self.old", "self.new"))
    assert p["a.py"] == CLIENT.replace("return 1\n", "return 2\n\n    def more(self): ...\n").replace(".old", ".new")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("def fetch(self): ...\n", "indented"),
        ("    def get(self): ...\n", "must define fetch"),
        ("    def fetch(self): ...\ndef outside(): ...\n", "inside its class"),
        ("    def fetch(self):\n        return )\n", "fetch:2"),
    ],
)
def test_an_edit_cannot_take_a_method_out_of_its_class(project, text, message):
    project({"a.py": CLIENT}).refuses("edit", "Client.fetch", editor=typing(text), match=message)


def test_a_methods_document_follows_its_class(project):
    project({"a.py": CLIENT})
    jodpy.edit("Client.fetch", doc=True, editor=typing("Gets it.\n"))
    jodpy.rename("Client", "Session")
    jodpy.move("Session", "b")
    seen = []
    jodpy.edit("b.Session.fetch", doc=True, editor=lambda file: seen.append(file.read_text()))
    assert seen == ["Gets it.\n"]
