"""Passwords stay out of what a flow shows, logs and runs."""

from pathlib import Path

import pytest
from servers import PASSWORD


@pytest.mark.parametrize("option", ["json", "silent", "dry_run"])
def test_passwords_reach_no_command_line_output_log_or_audit(main, capfd, monkeypatch, option):
    monkeypatch.setenv("DB_PASSWORD", PASSWORD)
    Path("token").write_text("t0k3n-value")
    template = """
        etlAudit: sqlite:///audit.db
        work:
          commands:
            read: {command: cat token, var: api_token}
            use:
              command: cat /proc/$$/cmdline > seen; echo {{ env.DB_PASSWORD }} {{ api_token }} | tee got >&2; exit 1
    """
    main(template, log=Path("log"), **{option: True})
    kept = [Path(name).read_text("latin-1") for name in ("seen", "log", "audit.db") if Path(name).exists()]
    everything = "".join([*capfd.readouterr(), *kept])
    assert ("***" in everything, PASSWORD in everything, "t0k3n" in everything) == (True, False, False)
    assert option == "dry_run" or Path("got").read_text() == f"{PASSWORD} t0k3n-value\n"


def test_a_password_from_the_environment_or_the_template_reaches_no_log(main, monkeypatch, capfd):
    monkeypatch.setenv("DB_PASSWORD", PASSWORD)
    main("w: {commands: {a: {command: 'echo $DB_PASSWORD; echo mysql -uann -pWritten1 db'}}}", log=Path("log"))
    said = Path("log").read_text() + "".join(capfd.readouterr())
    assert (PASSWORD in said, "Written1" in said, Path("log").stat().st_mode & 0o077) == (False, False, 0)


def test_a_short_password_is_masked_and_other_words_are_not(main, monkeypatch, capfd):
    monkeypatch.setenv("DB_PASSWORD", "sa")
    monkeypatch.setenv("USE_PASSWORD", "1")
    main("w: {commands: {a: {command: 'echo 1 message: $DB_PASSWORD -p$DB_PASSWORD'}}}", log=Path("log"))
    assert all("1 message: *** -p***\n" in said for said in (Path("log").read_text(), capfd.readouterr().out))
