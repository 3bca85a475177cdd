"""The mods that need no server."""

import io
import json
import os
import stat
from datetime import date
from pathlib import Path
from typing import NamedTuple

import pytest
from etl.sql import MYSQL_SQL
from utils.errors import UserError

from flows.expressions import expression_holds
from flows.sql_text import ECL, query_text
from flows.tags import Fillings, split_tags


def test_commands_leave_their_results_and_vars(run_template):
    result = run_template("""
        work:
          commands:
            empty: {command: cat, var: empty, result_as_json: true}
            brace: {command: "printf '{'", var: brace}
            failed: {command: echo out; echo err >&2; exit 3, var: failed, ignore_errors: true, exit_on_error: true}
            large: {command: yes | head -c 3000000, var: large}
            env: {command: printf %s "$A", env: {A: "{{ brace }}"}, var: env}
    """, echo=False)  # fmt: skip
    assert result["vars"] == {"empty": {}, "brace": "{", "failed": None, "large": "y\n" * 1_500_000, "env": "{"}
    assert result["activities"][0]["state"]["commands"]["state"][2] == {
        "key": "failed",
        "command": "failed",
        "results": {
            "result": "err\n",
            "pass": True,
            "exit": False,
            "skip": False,
            "_stdout": "out\n",
            "_stderr": "err\n",
        },
    }


def test_a_test_runs_in_the_runs_own_folder_and_environment(run_template, write_files):
    write_files({"sub/keep": ""})
    run_template(
        """work: {commands: {x: {test: 'test -d sub -a -z "$A"', cwd: sub, env: {A: 1}, command: touch ran}}}"""
    )
    assert Path("sub/ran").exists()


def test_files_content_and_attributes(run_template):
    Path("old").write_text("old")
    Path("kept").write_text("kept")
    run_template(f"""
        variables: {{name: "a $(b)\\n"}}
        work:
          files:
            "new/{{{{ name }}}}": {{content: "", mode: 0640}}
            old: {{content: "{{{{ x", mode: 444, group: {os.getgid()}}}
            kept: {{mode: 600, owner: {os.getuid()}}}
    """)
    found = {
        name: (Path(name).read_text(), stat.S_IMODE(os.stat(name).st_mode)) for name in ("new/a $(b)", "old", "kept")
    }
    assert found == {"new/a $(b)": ("", 0o640), "old": ("{{ x", 0o444), "kept": ("kept", 0o600)}


def test_a_wrong_owner_leaves_the_old_file(refusal_of):
    Path("a").write_text("old")
    assert "no-such-user" in refusal_of("work: {files: {a: {content: new, owner: no-such-user}}}")
    assert (sorted(os.listdir()), Path("a").read_text()) == (["a", "flow.yml"], "old")


def test_the_end_of_input_fails_a_prompt(refusal_of, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("one\r\n"))
    assert "b: the input ended" in refusal_of("work: {interactives: {a: {prompt: '{{', var: a}, b: {prompt: B}}}")


@pytest.mark.parametrize(
    "text",
    [
        "n == 12 and n > 9 and n != 13 and n < big",
        "n + 1 == 13 and n - 2 * 3 == 6 and n / 8 == 1.5 and -7 % 3 == -1 and 2 ^ 3 ^ 2 == 64",
        "0.1 + 0.2 == 0.3 and 9007199254740993 != 9007199254740992",
        'kind ~= "^c\\w+$" and kind in ("a", "csv") and kind not in ("tsv") and n in (11, 12)',
        "not (n == 1) and (0 or 1) and not 0",
        '(n > 100 ? "a" : n > 10 ? "b" : "c") == "b"',
        'empty != 0 and kind + "!" == "csv!" and kind < "d" and zip != "123" and zip == 123',
        "max(1, n) == abs(-12) and round(2.5) == 3 and floor(sqrt(17)) == 4 and 'n' == 12",
    ],
)
def test_expressions(text):
    values = {"n": "12\n", "big": "100", "kind": "csv", "empty": "", "zip": "0123"}
    assert expression_holds(text, values)
    assert not expression_holds(f"not ({text})", values)


@pytest.mark.parametrize("text", ["n > 0", "1 / 0", '"a" ~= "("', "9 ^ 9999", "__import__(1)", "abs()", "(" * 9])
def test_an_expression_that_cannot_be_worked_out_is_an_error(text):
    with pytest.raises(UserError):
        expression_holds(text, {"n": ""})


def filled_query(text, value, dialect=MYSQL_SQL):
    return query_text(Fillings(split_tags(text), lambda _: value).row(0), dialect)


def test_values_stay_data_in_sql():
    assert (
        filled_query("""'{{v}}' "{{v}}" `{{v}}` -- it's {{v}}""", "'\"`\\")
        == """'''"`\\\\' "'""`\\\\" `'"``\\` -- it's """
    )
    assert filled_query("FROM {{v}} /* ' */ WHERE a = '\\{{v}}'", "db.t") == "FROM db.t /* ' */ WHERE a = '\\\\db.t'"
    assert filled_query("{{v}}\n", "SELECT 'a'") == filled_query("{{v|raw}}", "SELECT 'a'") == "SELECT 'a'"
    for value in ("1 OR 1", "1; DROP TABLE t", "1--", "a/*"):
        with pytest.raises(UserError, match="stands bare"):
            filled_query("WHERE id = {{v}}", value)
    assert filled_query("OUTPUT('{{v}}'); // it's {{v}}", "'\\", ECL) == r"OUTPUT('\'\\'); // it's "


@pytest.fixture
def hpcc_programs(tmp_path_factory, monkeypatch):
    """Stand-ins for the HPCC programs, which note their arguments and the files that those name."""
    folder = tmp_path_factory.mktemp("bin")
    for name in ("dfuplus", "eclplus"):
        (folder / name).write_text(
            f'#!/bin/sh\nprintf "%s\\n" "$@" > {folder}/arguments\n'
            f'{{ for a; do case $a in @*) cat "${{a#@}}";; esac; done; cat eclplus.ini; }} > {folder}/files 2>&-; :'
        )
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    return lambda: ((folder / "arguments").read_text().splitlines(), (folder / "files").read_text())


def test_a_spray(run_template, hpcc_programs):
    defaults = {"*": {"server": "far"}, "work": {"Server": "esp", "password": "password", "compress": True}}
    run_template(
        "work: {hpcc-sprays: {'a::b': {Format: csv, sourcePath: /a b, allowOverwrite: true, timeout: 0}}}",
        settings={"mods": {"hpcc-sprays": defaults}},
    )
    words = r"""action=spray server=esp format=csv dstname=a::b maxrecordsize=8192 srccsvseparator=\, nowait=1
    srccsvterminator=\n,\r\n quote=" quotedTerminator=1 failifnosourcefile=1 recordstructurepresent=0 connect=25
    overwrite=1 replicate=1 compress=0""".split()
    arguments, files = hpcc_programs()
    assert (sorted(arguments[:-1]), files) == (sorted([*words, "srcfile=/a b"]), "password=password\n")
    assert not Path(arguments[-1][1:]).exists()


def test_a_despray(run_template, hpcc_programs):
    template = "work: {hpcc-desprays: {x: {logicalName: '{{v}}', destinationIP: '{{v}}', destinationPath: /p}}}"
    run_template(template, variables={"v": "a"})
    words = "action=despray srcname=a dstip=a dstfile=/p connect=25 overwrite=0 replicate=1 compress=0 nowait=0"
    assert hpcc_programs() == (words.split(), "")


def test_ecl(run_template, hpcc_programs):
    template = "work: {hpcc-ecls: {x: {cluster: thor, output: o.csv, password: %s, content: 'OUTPUT({{v}});'}}}"
    run_template(template % "password", variables={"v": 1})
    arguments, files = hpcc_programs()
    assert arguments[:-1] == ["action=query", "cluster=thor", f"output={Path.cwd()}/o.csv"]
    assert files == "OUTPUT(1);password=password\n"
    Path("q.ecl").write_text("{{ as it is }}")
    run_template("work: {ecls: {x: {cluster: thor, timeout: 9, file: 'file://q.ecl'}}}")
    assert (hpcc_programs()[0][2], hpcc_programs()[1]) == ("timeout=9", "{{ as it is }}")


def test_a_chart(run_template, refusal_of):
    Path("data").write_bytes(b"Jan|Feb\r\nR&D\r\n1,2\r\n")
    template = "work: {image-charts: {x: {data: data, cht: bvs, chtt: '{{v}}', chs: 7x2, var: url}}}"
    url = "https://image-charts.com/chart?cht=bvs&chtt=a%20%23b&chs=7x2&chxl=0:|Jan|Feb&chdl=R%26D&chd=a:1,2"
    assert run_template(template, variables={"v": "a #b"})["vars"]["url"] == url
    Path("data").write_text("one\ntwo\n")
    assert "three lines" in refusal_of(template, variables={"v": ""})


class DaySummary(NamedTuple):
    seen: list


def summarise_day(file: Path, day: date | None, limit: int, zip: str, items, *, rate=0):
    return DaySummary([file, day, limit, zip, items, rate])


def test_a_word_gets_typed_arguments_and_gives_a_var(run_template, refusal_of):
    template = """
        variables: {items: [1, {a: b}], name: "in.csv\\n"}
        work:
          words:
            summarise:
              args: {file: "{{ name }}", day: 2024-01-02, limit: "%s", zip: 1234, items: "{{ items }}", rate: 1.10}
              var: out
            "each {{ items }}": {word: text, args: "{{ items }}", var: last}
    """
    words = {"summarise": summarise_day, "text": lambda value: repr(value)}
    found = run_template(template % 5, words=words)["vars"]
    assert found["out"] == {"seen": [Path("in.csv"), date(2024, 1, 2), 5, "1234", [1, {"a": "b"}], 1.1]}
    assert found["last"] == "{'a': 'b'}"
    assert "'five' is not a valid int" in refusal_of(template % "five", words=words)
    assert "do not fit summarise(file," in refusal_of("work: {words: {summarise: {args: [a]}}}", words=words)
    message = refusal_of("work: {words: {bad: }}", words={"bad": lambda: 1 / 0})
    assert "work > words > bad: ZeroDivisionError: division by zero (in <lambda>, " in message


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("{command: 'ls -d {{ folder }}/* > ran'}", "would start at the root"),
        ("""{command: 'ls -d "{{ paths.tpm }}"/* > ran'}""", "finds nothing"),
        ("{command: 'touch ran', cwd: '{{ folder }}'}", "`cwd` is empty"),
    ],
)
def test_a_folder_that_was_never_found_is_not_taken_for_another(refusal_of, entry, message):
    first = "{command: 'false', ignore_errors: true, var: folder}"
    assert message in refusal_of(f"variables: {{paths: {{tmp: t}}}}\na: {{commands: {{x: {first}, y: {entry}}}}}")
    assert not Path("ran").exists()


def test_keys_that_etl_js_passes_over_do_not_stop_a_template(flow_command, capsys):
    template = """
        a:
          mysqls: {x: {execute: select 1, comment: why, columns: a, pasword: null}}
          image-charts: {x: {data: d.txt, chts: "000000,20"}}
    """
    assert flow_command(template, dry_run=True) == 0
    assert capsys.readouterr().err.count("ignored the unknown key") == 4


def test_a_row_job_takes_the_options_of_the_rows_command(run_template, write_files):
    plugin = (
        "from etl_base import EtlBase\nclass Etl(EtlBase):\n    def transform_row(self, row):\n        return row\n"
    )
    schema = '[columns]\nsize = "string"\nn = "integer"\n'
    write_files({"same.py": plugin, "s.toml": schema, "in.csv": 'a,b\nsize,n\n"5,1\n6",2\n'})
    options = "schema: s.toml, quoted: false, header_line: 2"
    run_template(f"a: {{rowjobs: {{x: {{plugin: same.py, source: in.csv, target: out.jsonl, {options}}}}}}}")
    rows = list(map(json.loads, Path("out.jsonl").read_text().splitlines()))
    assert rows == [{"size": '"5', "n": 1}, {"size": '6"', "n": 2}]


def test_a_command_has_a_time_limit_and_is_tried_again(run_template, refusal_of):
    template = "work: {commands: {a: {command: 'echo >> tries; %s', retries: 2, retry_delay: 0, timeout: %s}}}"
    run_template(template % ("test $(wc -l < tries) = 2", 60))
    assert "over 0.05 seconds" in refusal_of(template % ("sleep 60", 0.05))
    assert "must be a number" in refusal_of(template % ("true", "5m"))
    assert 2 <= len(Path("tries").read_text()) <= 5  # a slow machine may stop the shell before it writes


def test_files_are_ingested_once(run_template, refusal_of, write_files):
    write_files({"a.csv": "day;amount\n03/04/2021;1,50\n"})
    template = "work: {ingests: {x: {source: '*.csv', table: sales, db: 'sqlite:///a.db', var: done, %s}}}"
    assert "dates" in refusal_of(template % "")
    options = "dates: dmy, type: {amount: 'decimal(9,2)'}"
    counts = [run_template(template % options)["vars"]["done"] for _ in range(2)]
    assert [(done["rows"], done["known"]) for done in counts] == [(1, 0), (0, 1)]
