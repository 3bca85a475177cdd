"""However a path from `__file__` is made and handed on, the script finds what its sources find."""

import os
import random
from pathlib import Path

import linking
import pytest

DATA = {
    "pkg/sub/a.txt": "1",
    "pkg/sub/sql/deep/b.txt": "2",
    "pkg/sub/sql/deep/b.json": "3",
    "pkg/c.txt": "4",
    "d.txt": "6",
    "conf/e.txt": "7",
}
# Each takes a path, as `{}`, and gives the same one.
DETOURS = [
    "{}",
    "str({})",
    "os.path.abspath({})",
    "same({})",
    "same(path={})",
    "cached({})",
    "Box({}).item",
    "Box(0).same({})",
    "Box(0).info({})",
    "[{}][0]",
    "(0, {})[1]",
    "(0, {})[-1]",
    "{{'k': {}, 'other': 0}}['k']",
    "{{'k': {}}}.get('k')",
    "dict(k={})['k']",
    "next(item for item in [{}])",
    "sorted([{}], key=lambda item: str(item))[0]",
    "(lambda: {})()",
    "first(*[{}])",
    "'%s' % ({},)",
    "'{{k}}'.format(k={})",
    "''.join([str({})])",
    "os.environ.get('ABSENT', {})",
    "kept({})",
    "by_name({})",
]
PARENTS = [
    "os.path.dirname({})",
    "Path({}).parent",
    "Path({}).resolve().parents[0]",
    "os.path.split({})[0]",
    "str({}).rsplit('/', 1)[0]",
    "str({}).rpartition(os.sep)[0]",
    "'/'.join(str({}).split('/')[:-1])",
    "Path(*Path({}).parts[:-1])",
    "os.path.normpath(os.path.join({}, '..'))",
    "head({})",
]
JOINS = [
    "os.path.join({}, {name!r})",
    "(Path({}) / {name!r})",
    "Path({}, {name!r})",
    "(str({}) + '/' + {name!r})",
    "Path({}).joinpath(*{name!r}.split('/'))",
    "Path({}, 'x').with_name('y').parent.joinpath({name!r})",
    "extended({}, {name!r})",
]
USES = [
    "os.path.exists({})",
    "Path({}).is_file()",
    "len(glob.glob(str({})))",
    "os.access({}, os.R_OK)",
    "Path({}).with_suffix('.json').exists()",
]
HELPERS = """
import functools, glob, os
from pathlib import Path
def same(path): return path
@functools.cache
def cached(path): return path
def first(*paths): return paths[0]
def by_name(path): return locals()["path"]
def head(path):
    folder, _ = os.path.split(path)
    return folder
def extended(path, name):
    path = Path(path)
    path /= name
    return path
def kept(path):
    global KEPT
    KEPT = path
    return KEPT
class Box:
    def __init__(self, item): self.item = item
    def same(self, path): return path
    def info(self, path): return path
"""


def expression(chance, place):
    """One that looks for a file from `pkg/sub/job.py`."""
    pieces = Path(os.path.relpath(place, "pkg/sub")).parts
    text = "__file__"
    for _ in range(1 + pieces.count("..")):
        text = chance.choice(PARENTS).format(chance.choice(DETOURS).format(text) if chance.random() < 0.4 else text)
    text = chance.choice(JOINS).format(text, name="/".join(piece for piece in pieces if piece != ".."))
    return chance.choice(USES).format(chance.choice(DETOURS).format(text))


@pytest.mark.parametrize("seed", range(int(os.getenv("JOD_PATHS", "25"))))
def test_a_script_finds_what_its_sources_find(write, seed):
    chance = random.Random(seed)
    code = f"{HELPERS}def run(): return {expression(chance, chance.choice(list(DATA)))}\n"
    case = chance.choice([{"main": "pkg.sub.job"}, {"roots": ["pkg.sub.job.run"], "probe": "print(run())"}])
    files = {"pkg/__init__.py": "", "pkg/sub/__init__.py": "", **DATA}
    files["pkg/sub/job.py"] = code + "if __name__ == '__main__': print(run())\n"

    linking.check(case | {"files": files, "may_ask": True, "may_carry": True})
