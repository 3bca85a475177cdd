import os
from pathlib import Path
from urllib.parse import quote

import pytest
from etl.fetch import Access, fetch, list_source
from servers import PASSWORD, QuietHandler, Served, run_http
from utils.errors import UserError

NAME, TARGET = "día 1.zip", Path("new/copy.zip")


@pytest.fixture(params=["folder", "http", *(pytest.param(each, marks=pytest.mark.engine) for each in ("ftp", "sftp"))])
def source(request, tmp_path_factory):
    if request.param in ("http", "ftp"):
        return request.getfixturevalue(f"{request.param}_server"), Access()
    folder = tmp_path_factory.mktemp("source")
    if request.param == "folder":
        return Served(str(folder), folder), Access()
    host = request.getfixturevalue("sshd")
    url = f"sftp://{host.username}@{host.host}:{host.port}{folder}"
    return Served(url, folder), Access(key=host.key, known_hosts=host.known_hosts)


def test_a_file_arrives_whole_or_the_old_one_stays(source):
    (url, folder), access = source
    (folder / NAME).write_bytes(content := os.urandom(700_000))
    assert fetch(f"{url}/{NAME}", TARGET, access).read_bytes() == content
    with pytest.raises(UserError, match=r"gone\.zip: cannot fetch") as caught:
        fetch(f"{url}/gone.zip", TARGET, access)
    assert PASSWORD not in str(caught.value)
    assert (TARGET.read_bytes(), os.listdir("new")) == (content, ["copy.zip"])
    if not url.startswith("http"):
        assert list_source(url, access) == [NAME]


def test_a_download_that_is_cut_short_is_refused():
    class Short(QuietHandler):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: 10\r\n\r\nhalf")

    with run_http(Short) as url, pytest.raises(UserError, match="4 of its 10 bytes"):
        fetch(f"{url}/a", TARGET)
    assert not TARGET.exists()


def test_a_password_does_not_follow_a_redirect():
    seen = []

    class Moved(QuietHandler):
        def do_GET(self):
            seen.append((self.path, self.headers["Authorization"]))
            self.wfile.write(
                b"HTTP/1.0 %s\r\nLocation: /b\r\n\r\n" % (b"200 OK" if self.path == "/b" else b"302 Found")
            )

    with run_http(Moved) as url:
        fetch(url.replace("//", "//a:b@") + f"/{NAME}", TARGET)
    assert seen == [(f"/{quote(NAME)}", "Basic YTpi"), ("/b", None)]


@pytest.mark.engine
@pytest.mark.parametrize(("key", "said"), [(None, "not known"), ("user.pub", "has changed")])
def test_the_host_key_is_checked(sshd, key, said):
    Path("known").write_text(f"[{sshd.host}]:{sshd.port} {sshd.key.with_name(key).read_text()}" if key else "")
    with pytest.raises(UserError, match=said):
        fetch(f"sftp://{sshd.username}@{sshd.host}:{sshd.port}/a", TARGET, Access(key=sshd.key, known_hosts="known"))
