"""Files, locks, zips, errors and secrets."""

import os
import pickle
import zipfile
from pathlib import Path

import pytest

from utils.credentials import named_secrets
from utils.errors import UserError
from utils.files import atomic_path, newest_file, read_text, sole_run, write_atomically
from utils.packages import needs_package
from utils.secrets import redact_url
from utils.text import parsecsv, repdqchars
from utils.zips import unzip


def test_unbalanced_quotes_are_refused():
    with pytest.raises(UserError, match="character 7"):
        repdqchars('"a,b","c', ",", ";")
    with pytest.raises(UserError, match="never closed"):
        parsecsv('1,"a')


def test_an_error_crosses_processes_whole():
    assert str(pickle.loads(pickle.dumps(UserError("cause", "Remedy.", "place")))) == "place: cause\nRemedy."


def test_a_missing_driver_names_its_install_command():
    with pytest.raises(UserError, match="pip install 'some-driver'"), needs_package("some-driver"):
        raise ModuleNotFoundError("No module named 'some_driver'")


@pytest.mark.parametrize("word", ["tiger", "ti/ger", "ti@ger"])
@pytest.mark.parametrize("url", ["x://u:{}@h/d", "x://h/d?a=1&password={}", "password={} a=b"])
def test_no_password_is_shown(url, word):
    assert "ger" not in redact_url(url.format(word))


def test_which_names_hold_secrets():
    names = "PGPASSWORD db_pwd pwd apiKey auth-header PWD OLDPWD passenger author".split()
    names += "pass_count first_pass max_tokens secretary auth_user token_table password_file".split()
    assert [name for name in names if named_secrets(name, "tiger")] == names[:5]


def test_an_atomic_write_keeps_links_and_permissions_and_leaves_no_draft():
    write_atomically("real", "old")
    os.chmod("real", 0o640)
    os.symlink("real", "link")
    with pytest.raises(ZeroDivisionError), atomic_path("link") as draft:
        draft.write_text("half") / 0
    assert Path("real").read_text() == "old"
    write_atomically("link", "new")
    assert (Path("real").read_text(), os.stat("real").st_mode & 0o777) == ("new", 0o640)
    assert sorted(os.listdir()) == ["link", "real"]


def test_text_is_read_as_utf8_up_to_a_limit():
    Path("a").write_bytes("\ufeffé\r\nb\r".encode())
    assert read_text("a") == "é\nb\n"
    with pytest.raises(UserError, match="over the limit of 5 bytes"):
        read_text("a", 5)
    Path("a").write_bytes(b"a\n\xe9")
    with pytest.raises(UserError, match="a:2: this is not UTF-8"):
        read_text("a")


def test_the_newest_file():
    for name in ("b.zip", "A.ZIP", "c.txt", ".d.zip"):
        ((folder := Path()) / name).touch()
    os.utime(folder / "b.zip", (1, 1))
    assert newest_file(folder, "*.zip").name == "A.ZIP"
    with pytest.raises(UserError, match="no file matches"):
        newest_file(folder, "*.csv")


def test_a_lock_is_held_only_for_its_block():
    for _ in range(2):
        with sole_run(Path("lock")), pytest.raises(UserError, match="another run"), sole_run(Path("lock")):
            pass


def zip_of(members):
    with zipfile.ZipFile("a.zip", "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return Path("a.zip")


@pytest.mark.parametrize("name", ["../x", "a/../../x", "..\\x", "C:\\x", "OK.csv"])
def test_a_member_cannot_escape_or_replace_another(name):
    with pytest.raises(UserError, match=r"outside the folder|two members"):
        unzip(zip_of({"ok.csv": "1", name: "2"}), Path("out"))
    assert os.listdir() == ["a.zip"]


def test_a_member_cannot_escape_by_an_absolute_path_or_a_link(tmp_path):
    os.makedirs("out")
    os.symlink(tmp_path, "out/up")
    for name in (f"{tmp_path}/x", "up/x"):
        with pytest.raises(UserError, match="outside the folder"):
            unzip(zip_of({name: "1"}), Path("out"))
    assert not Path("x").exists()


def test_a_zip_that_is_too_large_or_damaged_is_named():
    archive = zip_of({"d/a.csv": "x" * 2000})
    assert unzip(archive, Path("out")) == [Path("out/d/a.csv")]
    with pytest.raises(UserError, match="over the limit"):
        unzip(archive, Path("out"), max_mb=0.001)
    archive.write_bytes(archive.read_bytes().replace(b"xxxx", b"xxxy", 1))
    with pytest.raises(UserError, match=r"a\.zip: d/a\.csv: it is truncated, damaged"):
        unzip(archive, Path("out"))


def test_a_name_in_utf8_needs_no_flag():
    archive = zip_of({"MXXrz.csv": "1"})
    archive.write_bytes(archive.read_bytes().replace(b"XX", "ä".encode()))
    assert unzip(archive, Path("out")) == [Path("out/März.csv")]
