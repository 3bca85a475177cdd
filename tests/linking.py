"""Puts a small project, builds a script from it, and runs that where the project is not.

A case has `files`, and either `roots` with a `probe` that uses them, or `main` with `args`.
The script must print what the sources print, unless `differs` says why not; `prints` states it.
It must hold none of `absent` and all of `present`. With `must_refuse`, the build must be refused
in those words. With `asks` it is too, and is then repeated with each `--include` that it suggests;
with `may_ask`, it need not be refused. `carries` names the packages that are carried, and `options` holds more
arguments for `mls`. `python` is the oldest version that reads the case, and `libraries` are the installed packages
it needs. `executable` names the files that may be run. The notes of the build must hold each of `notes`.
"""

import re
import subprocess
import sys
from pathlib import Path

import jodpy
from jodpy.errors import Refusal


def python(*arguments, libraries=()):
    options = ["-I"] if libraries else ["-I", "-S"]
    done = subprocess.run([sys.executable, *options, *arguments], capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return done.stdout


def original_output(case):
    lines = ["import runpy, sys", "sys.path.insert(0, 'src')"]
    if "main" in case:
        lines.append(f"runpy.run_module({case['main']!r}, run_name='__main__', alter_sys=True)")
    else:
        lines += ["from {} import {}".format(*root.rsplit(".", 1)) for root in case["roots"]] + [case["probe"]]
    return python("-c", "\n".join(lines), *case.get("args", []), libraries=case.get("libraries"))


def script_output(case, text):
    Path("built.py").write_text(text, encoding="utf-8")
    if "main" in case:
        return python("built.py", *case.get("args", []), libraries=case.get("libraries"))
    names = ", ".join(root.rsplit(".", 1)[-1] for root in case["roots"])
    probe = f"import sys; sys.path.insert(0, '.')\nfrom built import {names}\n{case['probe']}"
    return python("-B", "-c", probe, libraries=case.get("libraries"))


def answered(case, names, main):
    """The case, with the options that its build asks for."""
    try:
        jodpy.mls(*names, main=main)
    except Refusal as error:
        question = str(error)
    else:
        assert "may_ask" in case
        return case
    assert all(word in question for word in case.get("asks", ())), question
    return case | {"may_carry": True, "options": {"include": re.findall(r"--include '(.*?)'", question)}}


def check(case, minimized_too=False):
    for name, text in case["files"].items():
        Path("src", name).parent.mkdir(parents=True, exist_ok=True)
        Path("src", name).write_bytes(text.encode())
        Path("src", name).chmod(0o755 if name in case.get("executable", ()) else 0o644)
    jodpy.put("src")
    names, main = [f"word:{root}" for root in case.get("roots", [])], case.get("main", "")
    if "asks" in case or "may_ask" in case:
        case = answered(case, names, main)
    words, refusal = case.get("must_refuse") or case.get("may_refuse"), None
    try:
        built = jodpy.mls(*names, main=main, **case.get("options", {}))
    except Refusal as error:
        if not words:
            raise
        refusal = str(error)
    if refusal:
        assert all(word in refusal for word in words), refusal
        return
    text = built.text
    assert "must_refuse" not in case, text
    carried = sorted(note.split()[0] for note in built.notes if " is carried whole" in note)
    assert case.get("may_carry", "carries" not in case) or carried == sorted(case.get("carries", [])), built.notes
    assert all(word in "\n".join(built.notes) for word in case.get("notes", ())), built.notes
    expected = case["prints"] if "prints" in case else original_output(case)
    assert expected, "the probe prints nothing"
    assert script_output(case, text) == expected, text
    assert [piece for piece in case.get("absent", []) if piece in text] == [], text
    assert [piece for piece in case.get("present", []) if piece not in text] == [], text
    if minimized_too:
        assert script_output(case, jodpy.compj(*names, main=main, **case.get("options", {})).text) == expected
