"""The MySQL mods and the example flow, against a real MariaDB."""

import getpass
import json
import os
import shutil
import subprocess
import sys
import tempfile
import uuid
import zipfile
from pathlib import Path

import pytest
from servers import free_port, http_server, program, running, sshd  # noqa: F401

pytestmark = pytest.mark.engine

PASSWORD = 'it\'s "a" #pass\\word $x'


@pytest.fixture(scope="session")
def mariadb():
    """A new server on loopback. Gives its port, and a function that runs SQL as its owner."""
    with tempfile.TemporaryDirectory(prefix="jodpy-maria-") as folder:
        port, socket = free_port(), f"--socket={folder}/socket"
        common = [
            "--no-defaults",
            f"--datadir={folder}/data",
            f"--user={getpass.getuser()}",
            "--innodb-log-file-size=4M",
        ]
        setup = [program("mariadb-install-db"), *common, "--skip-test-db", "--auth-root-authentication-method=normal"]
        subprocess.run(setup, check=True, capture_output=True)

        def ask(sql, check=True):
            client = [program("mariadb"), "--no-defaults", socket, "-uroot", "-N", "--default-character-set=utf8mb4"]
            return subprocess.run(client, input=sql, capture_output=True, encoding="utf-8", check=check)

        server = [program("mariadbd"), *common, socket, f"--port={port}", "--bind-address=127.0.0.1"]
        with running([*server, "--skip-name-resolve"], lambda: ask("SELECT 1", check=False).returncode == 0):
            quoted = PASSWORD.replace("\\", "\\\\").replace("'", "''")
            ask(f"CREATE USER etl@'127.0.0.1' IDENTIFIED BY '{quoted}'; GRANT ALL ON *.* TO etl@'127.0.0.1'")
            yield port, lambda sql: ask(sql).stdout


@pytest.fixture
def database(mariadb, monkeypatch, tmp_path):
    """An empty database, named with its login in settings.yml. Gives a function that runs SQL in it."""
    (port, ask), name = mariadb, f"test_{uuid.uuid4().hex}"
    ask(f"CREATE DATABASE {name} CHARACTER SET utf8mb4")
    login = {"host": "127.0.0.1", "port": port, "user": "etl", "password": "{{ env.DB_PASSWORD }}", "db_name": name}
    Path("settings.yml").write_text(json.dumps({"mods": {"mysqls": {"*": login}, "mysqlimports": {"*": login}}}))
    monkeypatch.setenv("DB_PASSWORD", PASSWORD)
    monkeypatch.setenv("HOME", str(tmp_path))
    return lambda sql: ask(f"USE {name}; {sql}")


def test_values_go_in_and_come_back_whole(database, flow, monkeypatch):
    monkeypatch.setenv("LC_ALL", "C")
    value = 'O\'Brien \\ "é😀"; DROP TABLE t; -- \\! touch ran\r\n#'
    template = """
        work:
          mysqls:
            fill: {execute: "CREATE TABLE `{{ t }}` (v TEXT); INSERT INTO `{{ t }}` VALUES ('{{ v }}')"}
            read: {execute: "SELECT v FROM `{{ t }}`", raw: true, column_names: false, var: back, port: null}
            save: {execute: "SELECT 1 AS n", output: "out/{{ t }}", unknown_key: 1}
    """
    assert flow(template, variables={"v": value, "t": "a`b"})["vars"]["back"] == value
    assert Path("out/a`b").read_text() == "n\n1\n"


@pytest.mark.parametrize("more", ["", "no_defaults: true", "defaults_file: own.cnf", "defaults_extra_file: own.cnf"])
@pytest.mark.parametrize("home_file", [False, True])
def test_the_password_wins_over_option_files_and_is_on_no_command_line(database, flow, monkeypatch, more, home_file):
    Path("own.cnf").write_text("[client]\npassword=wrong\n[mysql]\nskip-column-names\n")
    if home_file:
        Path(".my.cnf").write_text("[mysql]\npassword=wrong\n")
    Path("mysql").write_text(f'#!/bin/sh\necho "$@" > arguments\nexec {shutil.which("mysql")} "$@"\n')
    Path("mysql").chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path.cwd()}:{os.environ['PATH']}")
    result = flow(f"work: {{mysqls: {{x: {{execute: SELECT 1 AS n, batch: true, var: n, {more}}}}}}}")
    assert result["vars"]["n"] == ("1" if "own" in more else "n\n1")
    arguments = Path("arguments").read_text()
    assert "#pass" not in arguments
    assert not Path(arguments.split()[0].partition("=")[2]).exists()


def test_a_failed_query_keeps_the_old_output(database, refused):
    Path("out").write_text("old")
    message = refused("work: {mysqls: {x: {execute: SELECT 1; SELECT * FROM gone, output: out}}}")
    assert ("doesn't exist" in message, Path("out").read_text()) == (True, "old")


def test_imports(database, flow, refused):
    database("CREATE TABLE t (id INT PRIMARY KEY, name TEXT)")
    options = """Fields_Terminated_By: ',', fields_optionally_enclosed_by: '"', ignore_lines: 1, columns: 'name,id'"""
    template = f"work: {{mysqlimports: {{'%s': {{{options}, %s}}}}}}"
    Path("my data").mkdir()
    Path("my data/t.csv").write_text('name,id\n"é, b",1\nc,2\n', encoding="utf-8")
    flow(template % ("my data/t.csv", ""))
    assert "skipped 2 rows" in refused(template % ("my data/t.csv", "silent: true"))
    flow(template % ("my data/t.csv", "ignore: true"))
    assert "cannot read t.csv" in refused(template % ("t.csv", "delete: true"))
    assert database("SELECT * FROM t") == "1\té, b\n2\tc\n"


def test_a_query_from_a_remote_host(database, flow, sshd):  # noqa: F811
    far = {"type": "remote", **sshd._asdict(), "privateKey": str(sshd.key), "knownHosts": str(sshd.known_hosts)}
    settings = {**json.loads(Path("settings.yml").read_text()), "executors": {"far": far}}
    template = "work: {executor: far, mysqls: {x: {execute: \"SELECT 'password'\", output: '{{ out }}'}}}"
    flow(template, settings=settings, variables={"out": Path("out").absolute()})
    assert Path("out").read_text() == "password\npassword\n"


def test_the_example_under_jod_run_and_as_a_script(database, jod, http_server):  # noqa: F811
    with zipfile.ZipFile(http_server.folder / "sales.zip", "w") as archive:
        archive.writestr("sales.csv", '\ufeffregion,amount\r\n north ,"1,000.10"\r\nNORTH,2.20\r\nîle  sud,5\r\n')
    example, site = Path(__file__).with_name("example"), f"site={http_server.url}"
    totals = "region\ttotal\nÎle Sud\t5.00\nNorth\t1002.30\n"
    jod("put", example / "cleaning.py")

    jod("run", example / "sales.yml", "--var", site)
    assert Path("out/totals.tsv").read_text(encoding="utf-8") == totals

    jod("mls", example / "sales.yml", "-o", "sales.py")
    for folder in ("out", "work"):
        shutil.rmtree(folder)
    assert "import jodpy" not in Path("sales.py").read_text(encoding="utf-8")
    subprocess.run([sys.executable, "-I", "sales.py", "--var", site], check=True)
    assert Path("out/totals.tsv").read_text(encoding="utf-8") == totals


@pytest.mark.parametrize("mode", ["", "NO_BACKSLASH_ESCAPES"])
def test_backslashes_are_kept_in_either_mode(database, flow, refused, mode):
    value = "C:\\new\\it's\\"
    template = """
        work:
          mysqls:
            a: {execute: "select '{{ v }}'", skip_column_names: true, var: got, output: out, %s}
    """
    database(f"SET GLOBAL sql_mode = '{mode}'")
    try:
        assert flow(template % "", variables={"v": value})["vars"]["got"] == Path("out").read_text()[:-1] == value
        assert "would break the rows" in refused(template % "", variables={"v": "a\tb"})
        assert flow(template % "raw: false", variables={"v": "a\tb\r\n."})["vars"]["got"] == "a\tb\r\n."
    finally:
        database("SET GLOBAL sql_mode = DEFAULT")


def test_an_import_asks_what_backslashes_mean(database, flow, refused):
    database("CREATE TABLE t (a TEXT, b TEXT)")
    template = "work: {mysqlimports: {t.tsv: {%s}}}"
    Path("t.tsv").write_text("\\N\t\\N\n")
    flow(template % "")
    Path("t.tsv").write_text("1\tC:\\new\n")
    assert "fields_escaped_by" in refused(template % "")
    flow(template % "fields_escaped_by: ''")
    flow(template % "fields_escaped_by: '\\'")
    assert database("SELECT length(b) FROM t").split() == ["NULL", "6", "5"]
