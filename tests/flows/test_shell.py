"""A tag's value stays data wherever it stands, as the real shells see it."""

import os
import random
import subprocess

import pytest
from flows.console import Console
from flows.executors import Executor
from flows.shell import shell_script
from flows.tags import Fillings, split_tags
from utils.errors import UserError

BITS = [
    *"'\"`$\\ \t\n;&|<>()*?[]{}#~!=%-aé€",
    "$(touch ran)",
    "`touch ran`",
    "; touch ran #",
    "\nEOF\n",
    "{{v}}",
    "${X}",
]


def script(text, value):
    return shell_script(Fillings(split_tags(text), lambda _: value).row(0))


def output(text, value):
    return Executor(Console(echo=False)).exec(script(text, value)).stdout


def word(chance, value, depth):
    """A random shell word that holds the tag, and the one argument that it must come to."""
    bare = value.rstrip("\n")
    forms = [
        ("{{v}}", bare),
        ("a\\ {{v}}\\'", f"a {bare}'"),
        ("\\{{v}}", bare),
        ("\\\\{{v}}", f"\\{bare}"),
        ("x#{{v}}", f"x#{bare}"),
        ("${{v}}", f"${bare}"),
        ('"{{v}}"', value),
        ('"it\'s \\"{{v}}\\" #"', f'it\'s "{value}" #'),
        ('"${{v}}\\{{v}}\\\\{{v}}"', f"${value}\\{value}\\{value}"),
        ("'{{v}}'", value),
        ("'\"$(\\{{v}}\\'", f'"$(\\{value}\\'),
        ("${UNSET:-{{v}}}", bare),
        ("${UNSET:-'}{{v}}'}", "}" + value),
        ('"${UNSET:-{{v}}}"', value),
        ('"${UNSET:-"{{v}}"}"', value),
        ("\"${UNSET:-'{{v}}'}\"", f"'{value}'"),
        ("$((1<<2)){{v}}", f"4{bare}"),
    ]
    if depth and chance.random() < 0.5:
        text, printed = command(chance, value, depth - 1)
        if chance.random() < 0.3:
            return '"`' + text.replace("\\", "\\\\").replace("`", "\\`") + '`"', printed.rstrip("\n")
        return f'"$( {text})"', printed.rstrip("\n")
    return chance.choice(forms)


def command(chance, value, depth):
    """A random command, ending in a newline, and what it must print."""
    words = [word(chance, value, depth) for _ in range(chance.randint(1, 3))]
    text = "printf '[%s]' " + chance.choice([" ", " \\\n "]).join(written for written, _ in words)
    printed = "".join(f"[{shown}]" for _, shown in words)
    return chance.choice(
        [
            (f"{text}\n", printed),
            (f"# don't \"{{{{v}}}} ) \\\n{text} # it's\n", printed),
            (f"case in in b|esac) ;; (c) ;; *) {text};; esac\n", printed),
            (f"( : case; {text} )\n", printed),
            (f"if :; then case a in a) {text}\nesac; fi\n", printed),
            (f'cat <<EOF; {text}\nit\'s "{{{{v}}}}" \\$ #{{{{v}}}}\nEOF\n', f'it\'s "{value}" $ #{value}\n{printed}')
            if "\n" not in text
            else (f"{text}\n", printed),
            (f"cat <<'EOF'\n$X `a` \\{{{{v}}}} '\\\nEOF\n{text}\n", f"$X `a` \\{value} '\\\n{printed}"),
            (f'cat <<-"E F"\n\t{{{{v}}}}\n\tE F\n{text}\n', f"{value}\n{printed}"),
            (f"cat <<A <<\\B\n'\nA\n\"{{{{v}}}}\nB\n{text}\n", f'"{value}\n{printed}'),
            (f"cat <<OUT{depth}\n<$({text}\n)>\nOUT{depth}\n", f"<{printed}>\n"),
        ]
    )


@pytest.mark.parametrize("seed", range(int(os.environ.get("JOD_TEST_SEEDS", "4"))))
def test_any_value_in_any_place_stays_data(seed):
    chance = random.Random(seed)
    for _ in range(100):
        value = "".join(chance.choices(BITS, k=chance.randint(0, 8)))
        text, printed = command(chance, value, 2)
        assert output(text, value) == printed, (text, value)
        assert os.listdir() == []


def test_bash_as_sh_agrees():
    chance = random.Random(0)
    for _ in range(100):
        value = "".join(chance.choices(BITS, k=6))
        text, printed = command(chance, value, 0)
        made = script(text, value)
        done = subprocess.run(["bash", "--posix", "-c", made.assignments() + made.text], capture_output=True)
        assert done.stdout.decode() == printed, (text, value)


def test_any_text_is_scanned_or_refused_and_no_value_enters_it():
    chance = random.Random(0)
    bits = [*"'\"`$\\ \n;()<}#", "$(", "$((", "${", "${a:-", "<<", "<<E\n", "\nE\n", "case ", " in ", " {{v}}", "$'"]
    scanned = 0
    for _ in range(5000):
        try:
            made = script("".join(chance.choices(bits, k=12)), "4242")
        except UserError:
            continue
        scanned += 1
        assert "4242" not in made.text
        assert "\0" not in made.text
    assert scanned > 3000


@pytest.mark.parametrize(
    ("text", "value", "printed"),
    [
        ("echo $(( {{v}} + 1 ))", "41\n", "42\n"),
        ("echo $(( $(printf %s {{v}} | wc -c) ))", "a b", "3\n"),
        ('x=a*b; echo "${x#{{v}}}" ${x%{{v}}}', "*", "a*b a*b\n"),
        ("sh -c 'printf %s \"$1\"' sh {{v}}", "a; b", "a; b"),
        ("sh -c 'echo {{v}}'", "data/in.csv", "data/in.csv\n"),
        ("echo {{v}} | sh -c cat; echo {{v}} || sh; echo : | sh", "a; b", "a; b\na; b\n"),
        ("echo {{v|raw}}{{v}}'", "'a  ", "a  'a  \n"),
        ("cat; env | grep -c _jod_ || : {{v}}", "x", "0\n"),
        ("printf %s {{v}} | wc -c", "x" * 3_000_000, "3000000\n"),
        ("echo {{ '{{' }}.Id}}", "", "{{.Id}}\n"),
    ],
    ids=lambda text: text[:20],
)
def test_special_places(text, value, printed):
    assert output(text, value) == printed


@pytest.mark.parametrize(
    "text",
    [
        "echo $(( {{v}} ))",
        "echo ${a{{v}}}",
        "echo ${a:{{v}}}",
        "cat <<{{v}}\n",
        "echo $'{{v}}'",
        "eval echo {{v}}",
        "trap 'rm {{v}}' EXIT",
        "sudo /bin/bash -ec \"echo '{{v}}'\"",
        "sh <<EOF\necho {{v}}\nEOF",
        "cat <<EOF | sh\necho {{v}}\nEOF",
        "echo 'a; echo {{v}}' | tr a : | /bin/sh -e > out",
        '"sh" -c -- "echo {{v}}"',
        "ssh far ls {{v}}",
    ],
)
def test_a_value_that_could_become_code_is_refused(text):
    with pytest.raises(UserError, match=r"\{\{v\}\} cannot be kept as data"):
        script(text, "a[$(touch ran)]")


def test_a_nul_is_refused():
    with pytest.raises(UserError, match="NUL"):
        script("echo {{v}}", "a\0b")
