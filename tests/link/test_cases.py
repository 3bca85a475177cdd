import sys
import tomllib
from pathlib import Path

import linking
import pytest

CASES = [
    case
    for file in sorted(Path(__file__).parent.glob("*.toml"))
    for case in tomllib.loads(file.read_text(encoding="utf-8"))["case"]
    if sys.version_info >= tuple(case.get("python", [3]))
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_the_script_behaves_as_its_sources(case):
    linking.check(case, minimized_too=True)
