"""The format of templates: YAML, tags, lists, sets and loops."""

import json
import os
from pathlib import Path

import pytest


def tag_texts(run_template, tag, variables="{}"):
    """What a tag gives, for each text of it."""
    entry = {f"x{tag}": {"command": f"printf %s '{tag}'"}}
    result = run_template(f"variables: {variables}\nwork: {json.dumps({'commands': entry})}")
    return [entry["results"]["result"] for entry in result["activities"][0]["state"]["commands"]["state"]]


@pytest.mark.parametrize(
    ("tag", "texts"),
    [
        ("{{vars.my-key}}", ["k"]),
        ("{{ my-key }}", ["k"]),
        ("{{ $.vars['my-key'] }}", ["k"]),
        ("{{ vars.a.1.id }}{{ vars.a[0].id }}{{ vars.a[-1].id }}", ["yxy"]),
        ("{{ vars.a[*].id }}", ["x", "y"]),
        ("{{ vars.a[*].tags.0 }}", ["p"]),
        ("{{ vars.a[-1:].id }}", ["y"]),
        ("{{ vars.a[(@.length-1)].id }}", ["y"]),
        ("{{ vars.a.length }}", ["2"]),
        ("{{ vars.a[?(@.id=='x')].n }}", ["1.10"]),
        ('{{ vars.a[?(@.id==="y" || @.n > 99.5)].n }}', ["20"]),
        ("{{ vars.a[?(@.n < 1.25)].id }}", ["x"]),
        ("{{ vars.a[?(@.id=='none')].id }}", []),
        ("{{ vars.a[?(@.tags.length == 1)].id }}{{ vars.a[*].tags.length }}", ["x1"]),
        ("{{ vars.a[?(@.n=='20')].id }}{{ vars.a[?(@.n > '3')].id }}{{ vars.a[?(@.tags == null)].id }}", ["yyy"]),
        ("{{ vars.a[?(@.n==='20')].id }}", []),
        ("{{ $..id }}", ["x", "y"]),
        ("{{ vars.a[0] }}", ['{"id":"x","n":1.10,"tags":["p"]}']),
        ("{{ vars.none }}{{ vars.none.b }}{{! note }}{{ vars.a[5].id | default('') }}", [""]),
        ('{{ vars.nowhere | default("}}") }}', ["}}"]),
        ("{{ vars.nested }}", ["{{ vars.a }}"]),
        ("{{ etl.stepName }}{{ etl.activityIndex }}", ["commands0"]),
    ],
)
def test_paths(run_template, tag, texts):
    variables = "{none: ~, my-key: k, a: [{id: x, n: 1.10, tags: [p]}, {id: y, n: 20}], nested: '{{ vars.a }}'}"
    assert tag_texts(run_template, tag, variables) == texts


@pytest.mark.parametrize(
    ("entry", "says"),
    [
        ("x: {command: 'touch ran{{ run.dya }}'}", "{{ run.dya }} finds nothing"),
        ("x: {command: 'touch ran{{ run.days[2] }}'}", "finds nothing"),
        ("x: {command: 'touch ran{{ text.day }}'}", "finds nothing"),
        ("x: {command: 'touch ran{{ later }}'}, y: {command: echo, var: later}", "finds nothing"),
        ("'x {{ run.dyas[*] }}': {command: touch ran}", "finds nothing"),
        ("'x {{ text[*] }}': {command: touch ran}", "finds nothing"),
        ("x: {command: 'touch ran{{& text }}'}", "is not a path"),
        ("x: {command: 'touch ran{{# run }}s{{/ run }}'}", "is not a path"),
        ("x: {command: touch ran, test: ['true', 'false']}", "only one item would run"),
        (
            "x: {command: echo done, var: n, result_as_json: true}, y: {command: 'touch ran {{ n.id }}'}",
            "finds nothing",
        ),
    ],
)
def test_a_command_does_not_run_on_a_value_that_is_not_there(refusal_of, entry, says):
    assert says in refusal_of(f"variables: {{run: {{days: [1]}}, text: '[1]'}}\nwork: {{commands: {{{entry}}}}}")
    assert not Path("ran").exists()


def test_yaml_scalars_stay_as_typed(run_template):
    typed = "yes no on off 2024-01-02 010 0x1F 1_000 1e3 -0 +5 .5 12:30 1.10".split()
    assert tag_texts(run_template, "{{v}}", f"{{v: [{', '.join(typed)}]}}") == typed


def test_merges_aliases_and_number_keys_keep_written_order(run_template):
    run_template("""
        base: &base {command: printf a >> log, ignore_errors: true}
        etl: work
        work:
          commands:
            10: *base
            010: {<<: *base, command: printf b >> log; false}
            2: {command: printf c >> log, <<: *base}
    """)
    assert Path("log").read_text() == "abc"


@pytest.mark.parametrize(
    "data",
    [
        "\ufeffwork:\r\n  commands:\r\n    a:\r\n      command: |\r\n        printf 😀 > out\r\n".encode(),
        "work: {commands: {a: {command: printf 😀 > out}}}\n---\n".encode("utf-16"),
        json.dumps({"work": {"commands": {"a": {"command": "printf 😀 > out"}}}}, indent="\t").encode(),
    ],
)
def test_files_as_people_save_them(data):
    from flows.api import run_flow

    Path("flow.yml").write_bytes(data)
    run_flow("flow.yml")
    assert Path("out").read_text(encoding="utf-8") == "😀"


ALIAS_FLOOD = "a0: &a0 [x, x, x, x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no activities"),
        ("- a", "must hold a mapping"),
        ("a: 1\nb: 2\na: 3", "flow.yml:3: the key 'a' is repeated"),
        ('{"a": 1,\n "a": 2}', "flow.yml:2: the key 'a' is repeated"),
        ("a:\n  command: {{ vars.x }}", "flow.yml:2: a key must be text"),
        ("a:\n  command: {{ vars.x }} y", "needs quotes"),
        ("a:\n\tb: 1", "Indent with spaces"),
        ("a: 1\n---\nb: 2", "a second YAML document"),
        ("a: &a [*a]", "no anchor"),
        ("a:\n  test: ! test -f x", "Quote a value that starts with !"),
        ("a: " + "[" * 500, "nests more than"),
        (ALIAS_FLOOD, "counting those of its aliases"),
        ("etlSets: {other: [a]}\na:", "no set named 'default'"),
        ("etlSets: {default: [{etlSet: b}]}", "set default: unknown set 'b'"),
        ("etlSets: {default: a, b: {etlSet: b}}\na:", "cycle: b > b"),
    ],
    ids=lambda text: text[:20],
)
def test_broken_templates_are_named(refusal_of, text, message):
    assert message in refusal_of(text)


@pytest.mark.parametrize(
    ("later", "message"),
    [
        ("{step1: {comands: }}", "later > step1: unknown mod 'comands'. Did you mean 'commands'?"),
        ("{executor: far}", "unknown executor 'far'"),
        ("{commands: {x: ls}}", "later > commands > x: an entry must be a mapping"),
        ("{commands: {x: {cwd: .}}}", "it needs `command`"),
        ("{commands: {x: {command: ls, tset: exit 1}}}", "Did you mean 'test'"),
        ("{rowjobs: {x: {plugin: p.py, source: a, target: b, engine: s}}}", "unknown key 'engine'"),
        ("{commands: {x: {command: 'ls {{ vars.a'}}}", "is not closed"),
        ("{commands: {x: {command: 'ls {{ .Id }}'}}}", "is not a path"),
        ("{commands: {x: {command: 'ls {{ env.A | upper }}'}}}", "unknown filter"),
        ("{commands: {x: {command: 'ls {{ $.env[?(@.a.b(1))] }}'}}}", "not a valid path"),
        ("{commands: {x: {command: 'ls {{ $.env[?(@ =~ /[/)] }}'}}}", "not a valid path"),
        ("{commands: {x: {command: 'ls {{ $.env[:1e999] }}'}}}", "not a valid path"),
        ("{commands: {x: {command: 'ls {{ $.env[?(@ == $.env.A)] }}'}}}", "only its own item"),
        ("{commands: {x: {command: ls, env: {A: '{{ typo }}'}}}}", "unknown var 'typo'"),
        ("{commands: {x: {command: 'cat <<{{ env.A }}'}}}", "cannot be kept as data"),
        ("{commands: {x: {command: ls, ignore_errors: maybe}}}", "must be true or false"),
        ("{files: {x: {content: a, mode: 999}}}", "must be octal"),
        ("{tests: {x: {assertions: ['1 <']}}}", "cannot read the assertion"),
        ("{tests: {x: {assertions: ['n < 1']}}}", "unknown name 'n'"),
        ("{hpcc-sprays: {x: {format: fixed}}}", "not fixed"),
        ("{mysqlimports: {x.csv: {}}}", "it needs `db_name`"),
    ],
)
def test_the_whole_template_is_checked_before_anything_runs(refusal_of, later, message):
    assert message in refusal_of(
        f"etl: [first, later]\nfirst: {{commands: {{a: {{command: touch ran}}}}}}\nlater: {later}"
    )
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("head", "chosen", "ran"),
    [("variables: {}", None, ["a"]), ("", "b", ["b"]), ("etl: [b, a]", "a", ["a"]), ("etl: [b, b]", None, ["b", "b"])],
)
def test_which_activities_run(run_template, head, chosen, ran):
    assert [activity["id"] for activity in run_template(f"{head}\na:\nb:", chosen)["activities"]] == ran


@pytest.mark.parametrize(("key", "ran", "status"), [("skip", ["later"], 0), ("exit", [], 2)])
def test_skip_and_exit_leave_a_step_group(run_template, key, ran, status):
    result = run_template(f"""
        etl: [work, later]
        work:
          Load_Step: {{commands: {{gate: {{test: false, {key}_on_test_failed: true, command: touch gate}}}}}}
          commands: {{after: {{command: touch after}}}}
        later: {{commands: {{x: {{test: [echo continue], command: touch later}}}}}}
    """)
    assert (sorted(set(os.listdir()) - {"flow.yml"}), result["status"]) == (ran, status)


def test_lists_in_a_key(run_template, refusal_of):
    template = """
        variables: {keys: [a, b, a], same: [1, 2, 1], other: [1, 2, 3], long: [1, 2, 3, 4], short: [1, 2], none: []}
        work: {commands: {"%s": {command: "printf {{ %s }}. >> log"}}}
    """
    run_template(template % ("{{ keys }}", "same"))
    run_template(template % ("plain", "none"))
    assert "gives 2 texts, but the key gives 3" in refusal_of(template % ("{{ keys }}", "short"))
    assert "gives 4 texts, but the key gives 3" in refusal_of(template % ("{{ keys }}", "long"))
    assert "gives 2 texts, but the key gives 1" in refusal_of(template % ("plain", "short"))
    assert "two different copies have the key 'a'" in refusal_of(template % ("{{ keys }}", "other"))
    assert "only one item would run" in refusal_of("work: {commands: {a: {command: [echo 1, echo 2]}}}")
    assert Path("log").read_text() == "1.2.."


def test_a_failed_line_ends_a_command_but_not_a_test(run_template, refusal_of):
    assert "status 1" in refusal_of('work: {commands: {a: {command: "false\\ntouch late"}}}')
    run_template('work: {commands: {a: {test: "false\\ntrue", command: touch ran}}}')
    assert (Path("late").exists(), Path("ran").exists()) == (False, True)


def test_an_activity_runs_whole_for_each_item(run_template, refusal_of, flow_command, capfd):
    template = """
        variables: {file: kept, rates: [1, 2, 3]}
        etl: [find, load]
        find: {commands: {ls: {command: "printf 'a b\\\\nskip\\\\nc\\\\n'", var: files}}}
        load:
          for_each: {file: "{{ vars.files }}", rate: "{{ %s }}"}
          commands:
            stage: {test: "test {{ file }} != skip", skip_on_test_failed: true, command: "echo {{ file }} > stage"}
            append: {command: "echo $(cat stage) $((6 / {{ rate }})) >> all"}
    """
    assert run_template(template % "rates")["vars"]["file"] == "kept"
    assert Path("all").read_text() == "a b 6\nc 2\n"
    assert "load [c, 0] > commands > append" in refusal_of(template % "rates", variables={"rates": [1, 1, 0]})
    assert "not equally long" in refusal_of(template % "rates", variables={"rates": [1]})
    assert "Did you mean 'rates'?" in refusal_of(template % "rats")
    assert flow_command(template % "rates", dry_run=True) == 0
    assert "load, for each of" in capfd.readouterr().out


def test_each_copy_sees_the_vars_of_the_one_before(run_template):
    result = run_template("""
        variables: {n: [1, 2, 3], total: 0}
        work:
          commands:
            "add {{ n }}": {command: "echo $(( {{ total }} + {{ n }} ))", var: total}
            "keep {{ n }}": {command: "printf {{ n }}", var: "got_{{ n }}"}
            last: {command: "printf {{ got_2 }}", var: last}
    """)
    assert (result["vars"]["total"], result["vars"]["last"]) == ("6\n", "2")
