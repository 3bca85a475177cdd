"""Templates that are too large, or are noise, get a message."""

import json
import os
import random
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from flows.tags import Fillings, split_tags, tag_value
from flows.values import Numeral
from utils.errors import UserError

WORK = "work: {commands: {x: {command: 'true'}}}\n"
LISTS = {"a": list(range(1000)), "b": list(range(1001)), "c": list(range(99)), "long": "x" * 1_000_000}


def aliases(leaf, depth):
    lines = [f"x{n}: &a{n} [{','.join([f'*a{n - 1}'] * 10)}]\n" for n in range(1, depth + 1)]
    return f"{WORK}x0: &a0 {leaf}\n{''.join(lines)}"


def entry(key="x", command="true"):
    return json.dumps({"variables": LISTS, "work": {"commands": {key: {"command": command}}}})


def doubling_sets(depth, copies):
    sets = {f"s{n}": [{"etlSet": f"s{n + 1}"}] * 2 for n in range(depth)} | {f"s{depth}": "work", "default": "work"}
    return json.dumps({"etlSets": sets | {f"t{n}": {"etlSet": "s0"} for n in range(copies)}, "work": None})


TOO_MUCH = {
    "4,000,000 bytes": f"{WORK}y: {'x' * 4_000_000}",
    "250,000 values": aliases("lol", 9),
    "16,000,000 characters": aliases("x" * 1_000_000, 5),
    "1,000,000 texts": entry("{{a}}{{b}}"),
    "200,000,000 characters": entry("{{a}}{{c}}{{long}}"),
    "2,000 tags": entry(command="{{#a}}" * 50_000),
    "2,000 characters": entry(command="{{a" + "|raw" * 50_000 + "}}"),
    "set s41: the sets come to more": doubling_sets(60, 0),
    "1,000,000 activities": doubling_sets(16, 20_000),
    "nests too deep": entry(command="$(" * 20_000 + "{{a}}"),
    "range error": "work: {tests: {x: {assertions: ['((((9^99)^99)^99)^99)^99 > 0']}}}",
}


@pytest.mark.parametrize("message", TOO_MUCH)
def test_too_much_is_refused_in_little_memory(message):
    Path("flow.yml").write_text(TOO_MUCH[message])
    program = "from flows.api import run_flow; run_flow('flow.yml')"
    command = ["sh", "-c", 'ulimit -v 1000000; ulimit -t 20; exec "$@"', "sh", sys.executable, "-c", program]
    done = subprocess.run(command, capture_output=True, text=True, env={"PYTHONPATH": os.pathsep.join(sys.path)})
    assert message in done.stderr.rpartition("Error: ")[2]


def test_any_text_gives_tags_or_a_message():
    chance, filled = random.Random(0), 0
    bits = [*"{}[]().*?@$'\"\\|:,-!# 01a", "{{", "}}", "vars.", ".a", "[?(@.", "==", "|raw", "|default(", ".length"]
    context = {"vars": {"a": [{"a": Numeral("1.0")}, None, "x", [1]]}}
    for _ in range(3000):
        with suppress(UserError):
            text = "{{a" + "".join(chance.choices(bits, k=chance.randrange(6))) + "}}"
            ways = Fillings(split_tags(text), lambda tag: tag_value(tag, context))
            filled += len([ways.row(index) for index in range(ways.count)])
    assert filled > 500
