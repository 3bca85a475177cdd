"""A tag's value stays data wherever it stands, as the real shells see it."""

import os
import random
import re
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
    return Executor(Console(echo=False), {}).exec(script(text, value)).stdout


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
            (f"{text} | cat && : # it's\n", printed),
            (f"{{ {text}\n}} |\ncat\n", printed),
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
        done = subprocess.run(["bash", "--posix", "-c", made.program()], capture_output=True)
        assert done.stdout.decode() == printed, (text, value)


def test_any_text_is_scanned_or_refused_and_no_value_enters_it():
    chance = random.Random(0)
    bits = [*"'\"`$\\ \n;()<}#", "$(", "$((", "${", "${a:-", "<<", "<<E\n", "\nE\n", "case ", " in ", " {{v}}", "$'"]
    scanned = 0
    for _ in range(5000):
        try:
            made = script("".join(chance.choices(bits, k=8)), "4242")
            program = made._replace(values={}).program()
        except UserError:
            continue
        scanned += 1
        assert "4242" not in made.text
        assert "\0" not in made.text
        assert "4242" not in program
    assert scanned > 1000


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
        "eval echo {{v}}",
        "trap 'rm {{v}}' EXIT",
        "sudo /bin/bash -ec \"echo '{{v}}'\"",
        "sh <<EOF\necho {{v}}\nEOF",
        "cat <<EOF | sh\necho {{v}}\nEOF",
        "echo 'a; echo {{v}}' | tr a : | /bin/sh -e > out",
        '"sh" -c -- "echo {{v}}"',
        "ssh far ls {{v}}",
        "for n in 1 2; do echo rm {{v}}; done | sudo sh",
    ],
)
def test_a_value_that_could_become_code_is_refused(text):
    with pytest.raises(UserError, match=r"\{\{v\}\} cannot be kept as data"):
        script(text, "a[$(touch ran)]")


def test_a_nul_is_refused():
    with pytest.raises(UserError, match="NUL"):
        script("echo {{v}}", "a\0b")


# Shell text, with the status that it must end with and what it must print. `fail N` ends with status N.
FAILURES = [
    ("gunzip -c missing.gz | cat\necho on", 1, ""),
    ("echo a | fail 3 | cat; echo on", 3, ""),
    ("fail 3 | fail 4 | cat", 4, ""),
    ("fail 3 | fail 141", 141, ""),
    ("yes | head -1; yes | cat | head -1; while :; do echo n; done | head -1", 0, "y\ny\nn\n"),
    ("echo a | grep x | wc -l | tr -d ' '", 0, "0\n"),
    ("grep x missing | cat", 2, ""),
    ("echo a | grep x", 1, ""),
    ("n=$(fail 3 | wc -l)\necho on", 3, ""),
    ("n=`fail 3 | wc -l`\necho on", 3, ""),
    ('echo "$(echo a | tr a b)" "`echo "c" | cat`"', 0, "b c\n"),
    ("for n in 1 2; do echo $n; fail 3; done | cat", 3, "1\n"),
    ("set -- 1; for n; do fail 3 | cat; done", 3, ""),
    ("if :; then { fail 3 | cat; } fi 2>&1; echo on", 3, ""),
    ("case a in a|b) fail 3 | cat;; esac", 3, ""),
    ("f() { fail 3 | cat; echo on; }\nf", 3, ""),
    ("(echo a; fail 3) |\n  # why\n  cat # last", 3, "a\n"),
    ("cat <<EOF | sort && echo c\nb | x\na\nEOF\necho d", 0, "a\nb | x\nc\nd\n"),
    ("fail 3 | cat || echo $? | cat", 0, "3\n"),
    ("if fail 3 | cat; then echo yes; else echo no; fi; ! fail 3 | cat", 0, "no\n"),
    ("{ echo exists; fail 3; } | grep -q exists && echo found", 0, "found\n"),
    ("if { echo a; fail 3; } | grep a > /dev/null; then echo found; fi", 0, "found\n"),
    ("{ echo a; fail 3; } | grep a 2>/dev/null", 3, "a\n"),
    ("cat <<E | cat\nāłĈ€\nE\necho 'ā'ł | cat", 0, "āłĈ€\nāł\n"),
    ("trap 'echo bye' EXIT; echo a | cat; (sleep 60 >/dev/null 2>&1 & echo $!) | xargs kill", 0, "a\nbye\n"),
    ("{ fail 3 || true; } | cat; set +e; fail 3 | cat; echo $?; : | fail 4; echo $?", 0, "0\n4\n"),
    ("exec 9>nine 8>eight; echo a | cat >&9; echo b | cat >&8; cat nine eight", 0, "a\nb\n"),
    ("IFS=3; set -u; fail 3 | cat", 3, ""),
    ("set -- a b; echo $# $1 | cat; echo '|' \\| \"&&\" >| out; cat out", 0, "2 a\n| | &&\n"),
    ("fail 3 && echo then\necho on", 3, ""),
    ("cd . && fail 3 | cat && echo then # why\necho on", 3, ""),
    ("[ -f missing ] && echo then\necho $?; ! : && echo then; echo on", 0, "1\non\n"),
    ("fail 3 && [ -f missing ] && echo then\necho on", 3, ""),
    ("if fail 3 && :; then :; fi; fail 3 && : || echo or; while fail 3 && :; do :; done", 0, "or\n"),
    ("set +e; fail 3 && echo then; echo $?", 0, "3\n"),
    ("command -v missing && missing; type missing >/dev/null && missing; echo on", 0, "on\n"),
    ("{ fail 3; echo in; } && echo then", 3, ""),
    ("fail 3 || fail 4 && echo then; echo on", 4, ""),
    ("[ -f missing ] || : && ! : && echo then; : &&\n echo a | grep x && echo then; echo on", 0, "on\n"),
    # A substitution.
    *(
        (f"{text}\necho on", 3, "")
        for text in [
            'echo "in/$(fail 3)"',
            "echo `fail 3` $(:)",
            "echo $(echo $(fail 3))",
            "echo $(fail 3 | cat)",
            "echo $([ -d . ] && fail 3)",
            "echo $(( $(fail 3) + 1 ))",
            "echo ${unset:-$(fail 3)}",
            "echo a > x$(fail 3)",
            "export a=$(fail 3)",
            "exec 2> x$(fail 3)",
            "a=$(fail 3)$(:)",
            "a=$(fail 3) env",
            "for n in $(fail 3); do :; done",
            "case $(fail 3) in *) esac",
            "cat <<E\n$(fail 3)\nE",
            "while read -r n; do :; done <<E\n`fail 3`\nE",
            "echo $(fail 3) | cat",
            ": && cd $(fail 3) && echo then",
            '[ -z "$(fail 3)" ] && echo then',
            "f() { echo $(fail 3); }; f",
        ]
    ),
    ("echo $(echo a | grep -c x) $(command -v missing)$([ -f x ] && echo x)$(! :).", 0, "0 .\n"),
    ("echo $(grep x missing)", 2, ""),
    ("echo $(expr 3 - 3); echo $(expr 3 / 0)", 2, "0\n"),
    ("for f in $(ls *.xml 2>/dev/null); do :; done; ls *.xml 2> /dev/null | wc -l; echo $(ls *.xml)", 2, "0\n"),
    ("echo $(printf 'a\\nb\\n' | while read -r n; do [ $n = a ] && echo $n; done | cat)", 0, "a\n"),
    ("echo $(echo a | while read -r n; do fail 1; [ $n = a ] && echo $n; done)", 1, ""),
    ("""echo "${a:-it's=}" "$(echo b)" """, 0, "it's= b\n"),
    ('echo "$(cat <<E\n$(echo a)\nE\n)"; b=$(cat <<E | sort && echo c\nb\nE\n); echo $b', 0, "a\nb c\n"),
    ("echo $(fail 3 <<E\nE\necho a)", 3, ""),
    ("echo $(for f in . x; do [ -d $f ] && echo $f; done)", 0, ".\n"),
    ('if [ -z "$(fail 3)" ]; then echo a$(fail 3 || :); fi', 0, "a\n"),
    ("echo b$(fail 3) || :; set +e; echo c`fail 3`", 0, "b\nc\n"),
    ("if a=$(echo a | grep x); then echo yes; fi; a=$(fail 3) 2>&1 || echo $?", 0, "3\n"),
    ('a=1; echo ${a:-$(fail 3)} "${b:+$(fail 3)}${c:=$(echo d  e)}" $c', 0, "1 d e d e\n"),
    ("a=1 b=$(echo $a) c=$(echo $b); a=2 echo $(echo $a$b$c) $((n=4)) $(echo $n)", 0, "111 4 4\n"),
    ("printf '[%s]' $(echo a b) \"$(echo a b)\" $(:) \"$(:)\" $(echo '/de[v]')", 0, "[a][b][a b][][/dev]"),
    ("fail 3 || echo $? $(echo $?); for n in 1 2; do echo $(echo $n); done", 0, "3 3\n1\n2\n"),
    ("echo a | echo $(cat); cat <<-E\n\t$(echo 'b\n\tc') \\$(d)\n\tE", 0, "a\nb\nc $(d)\n"),
    ("set -- 1; for n do echo `echo $n # why`; done; for n\nin 2\ndo echo $n; done", 0, "1\n2\n"),
    # A job in the background.
    *(
        (text, 3, "")
        for text in [
            "fail 3 &",
            "(sleep 0.1; fail 3) > log 2>&1 & exit",
            "trap : EXIT; fail 3 &",
            "fail 3 & : & wait; echo on",
            "fail 3 & a=$!; : & wait $a $!; echo on",
            "nohup sh -c 'exit 3' 2>&1 & wait; echo on",
            "fail 3 | cat &",
            "echo $(fail 3) & echo $!",
            ": & (fail 3 &); echo on",
            "echo 1 | while read -r n; do fail 3 & done",
            "IFS=1; set -u; for n in 0 3 0; do fail $n & done; wait",
        ]
    ),
    ("echo a | cat & wait $!", 0, "a\n"),
    ("set +e; : && fail 3 & wait $!", 3, ""),
    ("fail 3 & wait $! || echo $?; wait; sleep 60 & kill $!; wait", 0, "3\n"),
    ("{ fail 3 || :; } & [ -f x ] && : & wait; f() { : & wait; }; : & f & (f); a=$(f); wait", 0, ""),
    ("set +e; fail 3 & wait; echo $?; fail 3 & fail 4", 4, "0\n"),
    ("nohup sleep 3 > log 2>&1 & echo 'a&b'", 0, "a&b\n"),
]


@pytest.mark.parametrize("shell", [["/bin/sh"], ["bash", "--posix"]], ids=["sh", "bash"])
@pytest.mark.parametrize(("text", "status", "printed"), FAILURES)
def test_no_failure_is_hidden_and_nothing_else_changes(shell, text, status, printed):
    program = script(f'fail() {{ return "$1"; }}\n{text}', "").program()
    done = subprocess.run(shell, input=program, capture_output=True, text=True, timeout=30)
    assert (done.returncode, done.stdout) == (status, printed), done.stderr


def harmless(chance, depth):
    """Random shell text that asks questions and reads `$?`, but in which nothing fails."""
    forms = ["echo a $?", "n=$((n + 1))", "echo $n", "[ -f x ] && echo x", "! [ -f x ]", "echo a | grep b || echo $?"]
    nested = [
        "{ A; :; } && B",
        "[ -f x ] || { A; :; } && B",
        "{ [ -f x ] || [ -f y ]; } && A; B",
        "[ -d . ] && { A; } || B",
        "if { A; }; then B; else echo no; fi",
        "for i in 1 $(echo 2); do A; done",
        "case $( A ) in a*) B;; *) echo other;; esac",
        'echo "$( A )" $n "${n:+$( B )}"',
        "a=$( A; :) b=$a$( B; :); echo $b",
        "{ A; :; } | { cat; B; :; }",
        "( A; : ); B",
        "f DEPTH() { A; :; }; f DEPTH".replace(" DEPTH", str(depth)),
        "{ A; :; } & wait; B",
        "A\nB",
    ]
    return re.sub(r"\b[AB]\b", lambda _: harmless(chance, depth - 1), chance.choice(nested if depth else forms))


def test_text_in_which_nothing_fails_does_what_it_would_unchecked():
    chance = random.Random(0)
    for _ in range(int(os.environ.get("JOD_TEST_SEEDS", "4")) * 25):
        text = f"n=0; {harmless(chance, chance.randint(1, 3))}; echo $n"
        plain = subprocess.run(["/bin/sh", "-ec", text], capture_output=True, text=True)
        assert plain.returncode or output(text, "") == plain.stdout, text


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("if [[ -f x ]]; then :; fi", "[["),
        ("((n > 2)) || :", "((n"),
        ("load &> log", "&>"),
        ("load |& cat", "|&"),
        ("cat <(echo ok)", "(echo"),
        ("cat <<< a", "<<<"),
        ("a=(1 2)", "(1"),
        ("function f { :; }", "}"),
        ("if [ a == {{v}} ]; then :; fi", "=="),
        ("mkdir x/{a,b}", "{a,b}"),
        ("echo $(echo {1..{{v}}})", "{1.."),
        ("cut -d$'\\t' -f1", "$'"),
        ("echo $(< file)", "$(<"),
        ("echo -e 'a\\n'", "echo -e"),
    ],
)
def test_syntax_that_only_bash_has_is_refused(text, place):
    with pytest.raises(UserError, match=f"not for a POSIX shell at `{re.escape(place)}"):
        script(text, "1").program()


def test_nothing_runs_before_that_refusal(refused):
    assert "a > commands > y" in refused("a: {commands: {x: {command: touch ran}, y: {test: '[[ -f x ]]'}}}")
    assert not os.path.exists("ran")
