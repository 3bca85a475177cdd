import importlib.util
import sys
import tomllib
from pathlib import Path

import linking
import pytest

# The other files are about what is kept, where minimizing changes nothing.
MINIMIZED_TOO = ("cases", "loading")
# In these files, nothing is carried unless the case says so.
LINKED = (
    "carrying",
    "cases",
    "data",
    "everyday",
    "indirect",
    "loading",
    "lookups",
    "modules",
    "published",
    "reflection",
)
CASES = [
    pytest.param({"may_carry": file.stem not in LINKED} | case, file.stem in MINIMIZED_TOO, id=case["name"])
    for file in sorted(Path(__file__).parent.glob("*.toml"))
    for case in tomllib.loads(file.read_text(encoding="utf-8"))["case"]
    if sys.version_info >= tuple(case.get("python", [3]))
]


@pytest.mark.parametrize(("case", "minimized_too"), CASES)
def test_the_script_behaves_as_its_sources(case, minimized_too):
    for library in case.get("libraries", ()):
        if not importlib.util.find_spec(library):
            pytest.skip(f"{library} is not installed")
    linking.check(case, minimized_too)
