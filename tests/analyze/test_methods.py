"""Methods have names."""

import pytest

import jodpy
from jodpy.api.putting import put
from jodpy.errors import AmbiguousName, UnknownName
from jodpy.program.methods import method_names
from jodpy.store.path import DictionaryPath

FETCH = '''\
    # Never cached.
    @functools.wraps(print)
    def fetch(self, url):
        """Download a page."""
        return self.check(json.loads(url) if url else LIMIT)
        # The end of it.
'''
CLIENT = f"""
import functools, json
LIMIT = 3
class Base:
    def run(self): return self.fetch("")
    def check(self, page): return page
class Client(Base):
{FETCH}
    @property
    def size(self): return 1
    @size.setter
    def size(self, value): pass
    def twice(self): return [self.fetch(url) for url in "ab"]
    class Options:
        def load(self): pass
"""
USERS = """
import requests
from net import Client
class Fast(Client):
    def fetch(self, url): return super().fetch(url)
    def again(self): return self.fetch("")
class Slow(Client):
    @classmethod
    def make(cls): return cls.fetch
    @staticmethod
    def other(self): return self.fetch
class Dog:
    def fetch(self): pass
    def play(self): return self.fetch()
def by_class(): return Client().fetch(""), Slow.fetch
def by_name(thing): return thing.fetch()
def by_string(thing): return getattr(thing, "fetch")
def not_it(): return requests.fetch(), Dog().fetch(), "fetch"
"""


@pytest.fixture(autouse=True)
def stored(store):
    store({"net.py": CLIENT, "users.py": USERS})


def test_get_gives_a_method_with_its_comments_and_decorators(jod):
    assert jod("get", "Client.fetch").stdout == jodpy.get("method:net.Client.fetch") == FETCH
    assert jodpy.get("Client.size").count("def size") == 2
    assert jodpy.get("Client.Options.load") == "        def load(self): pass\n"


def test_a_wrong_method_is_answered_with_the_right_one():
    with pytest.raises(UnknownName, match=r"Did you mean Client\.fetch"):
        jodpy.get("Client.fecth")
    with pytest.raises(UnknownName, match=r"inherits it.*net\.Base\.check"):
        jodpy.get("Client.check")


def test_classes_of_one_name_are_told_apart_by_their_methods(write):
    put(write({"other.py": "class Client:\n    def close(self): pass\n    def twice(self): pass"}))
    assert jodpy.doc("Client.close").name == "other.Client.close"
    with pytest.raises(AmbiguousName):
        jodpy.get("Client.twice")


def test_a_loose_class_has_methods_too():
    put(text="class Row:\n    def key(self): return 1\n")
    put(text="class Row:\n    def key(self): return 2\n")
    assert "return 2" in jodpy.get("Row.key")
    assert len(jodpy.log("Row.key")) == 2


def test_doc_ls_and_hlpnl():
    jodpy.doc("Client.twice", summary="Two pages.", text="More on that.\n")
    assert jodpy.doc("Client.twice")[2:] == ("Two pages.", "More on that.\n")
    assert [(row.name, row.summary) for row in jodpy.hlpnl("Client.fetch", "Client.t*")] == [
        ("net.Client.fetch", "Download a page."),
        ("net.Client.twice", "Two pages."),
    ]
    assert [row.name for row in jodpy.ls("*.fetch", kind="method") if row.dictionary == "mine"] == [
        "net.Client.fetch",
        "users.Fast.fetch",
        "users.Dog.fetch",
    ]
    assert "method" not in {row.kind for row in jodpy.ls()}


def test_grep_names_the_method():
    assert [(hit.name, hit.kind, hit.line) for hit in jodpy.grep(r"json\.loads")] == [
        ("net.Client.fetch", "method", 11)
    ]
    assert jodpy.grep("download page", rank=True)[0].name == "net.Client.fetch"


def test_log_and_diff_follow_one_method(store):
    store({"net.py": CLIENT.replace("return 1", "return 2")})
    store({"net.py": CLIENT.replace("json.loads", "json.dumps").replace("twice", "thrice")})
    assert [row.revision for row in jodpy.log("Client.fetch")] == [3, 1]
    assert [row.changes[0].outcome for row in jodpy.log("Client.twice")] == ["deleted", "added"]
    [patch] = jodpy.diff("Client.fetch")
    assert [line[0] for line in patch.text.splitlines() if "json." in line] == ["-", "+"]
    assert jodpy.get("Client.fetch@1") == FETCH
    assert "+    def fetch(self): pass" in jodpy.diff("Client.fetch", "Dog.fetch")[0].text


def test_uses_tells_sure_callers_from_possible_ones():
    usage = jodpy.uses("Client.fetch")
    assert usage.used_by == ["net.Client.twice", "users.Fast.fetch", "users.Slow.make", "users.by_class"]
    assert usage.possibly_used_by == ["net.Base.run", "users.Slow.other", "users.by_name", "users.by_string"]
    assert usage.callers["users.Fast.fetch"] == ["users.Fast.again"]
    assert (usage.uses, usage.outside) == (["net.Base.check", "net.LIMIT"], ["functools.wraps", "json.loads"])


def test_stats_has_a_row_for_each_method(jod):
    rows = [line.split() for line in jod("stats", "Client.fetch").stdout.splitlines()]
    assert [row[0] for row in rows] == ["net.Client", "net.Client.fetch"]
    assert rows[1][1:] == ["method", "6", "2", "-", "1", "yes", "no"]
    assert "users.Dog.play" in jod("stats", "--words").stdout


def test_completion():
    with DictionaryPath() as path:
        assert method_names(path, "net.Base.") == ["net.Base.run", "net.Base.check"]


def test_check_finds_copied_methods_unless_their_classes_are_copies(store):
    method = """
    def %s(self, rows):
        result = 0
        for %s in rows:
            if %s["amount"] > 0 and not self.is_void(rows):
                result += round(self.rate * len(rows), 2)
        return result
"""
    same, renamed = method % ("total", "row", "row"), method % ("gross", "line", "line")
    padding = "".join(f"    def m{number}(self): return self.a{number}({number})\n" for number in range(20))
    store({"a.py": "class A:" + same, "b.py": "class B:" + renamed + padding, "c.py": "class C:" + same + "    x = 1"})
    store({"d.py": "class D:\n" + padding.replace(".a", ".b"), "e.py": "class D:\n" + padding.replace(".a", ".b")})
    assert ("renamed", ["a.A.total", "b.B.gross", "c.C.total"]) in [
        (finding.kind, finding.names) for finding in jodpy.check(only=["duplicate"])
    ]
    store({"b.py": "class A:" + same, "c.py": ""})
    assert [finding.names for finding in jodpy.check(only=["duplicate"])] == [["a.A", "b.A"], ["d.D", "e.D"]]


def test_a_method_stands_for_its_class_only_where_nothing_is_changed():
    assert [finding.names for finding in jodpy.check("Client.fetch", only=["summary"])] == [["net.Client"]]
    with pytest.raises(UnknownName, match="is a method, and this command takes only top-level"):
        jodpy.rename("Client.fetch", "download")
