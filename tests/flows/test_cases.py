"""The conformance cases, and the rules of the format that they leave out."""

import io
import os
import tomllib
from pathlib import Path

import pytest
from servers import http_server  # noqa: F401

CASES = [
    case
    for file in sorted(Path(__file__).parent.glob("*.toml"))
    for case in tomllib.loads(file.read_text(encoding="utf-8"))["case"]
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(case, main, write, monkeypatch, capfd, http_server):  # noqa: F811
    write({name: text.encode() for name, text in case.get("files", {}).items()}, ".")
    write({name[1:]: text.encode() for name, text in case.get("serve", {}).items()}, http_server.folder)
    for name, value in {"BASE": http_server.url, **case.get("env", {})}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("sys.stdin", io.StringIO(case.get("stdin", "")))

    given = list(zip(case.get("args", [])[::2], case.get("args", [])[1::2], strict=True))
    options = {option[2:]: value for option, value in given}
    options["var"] = dict(value.split("=", 1) for option, value in given if option == "--var")

    status = main(case["flow"], "flow" + case.get("suffix", ".yml"), **options)

    said = "".join(capfd.readouterr())
    assert (status == 0) == case["ok"], said
    assert {name: Path(name).read_text() for name in case.get("makes", {})} == case.get("makes", {})
    assert not any(map(os.path.lexists, case.get("absent", [])))
    assert all(text in said for text in case.get("says", [])), said
