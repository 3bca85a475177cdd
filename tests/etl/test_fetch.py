import gzip
import os
import subprocess
from pathlib import Path
from urllib.parse import quote

import pytest
from etl.fetch import Access, fetch, list_source, source_versions, split_source
from etl.ssh import private_key
from servers import PASSWORD, QuietHandler, Served, certificate, ftps_server, https_server, run_http  # noqa: F401
from utils.errors import UserError

NAME, TARGET = "día 1.zip", Path("new/copy.zip")


SERVERS = [pytest.param(kind, marks=pytest.mark.engine) for kind in ("ftp", "ftps", "sftp")]


@pytest.fixture(params=["folder", "http", "https", *SERVERS])
def source(request, tmp_path_factory):
    if request.param in ("http", "https", "ftp", "ftps"):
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
        before = source_versions(url, access)
        assert source_versions(url, access) == before
        os.utime(folder / NAME, (1e9, 1e9))
        assert source_versions(url, access)[NAME] != before[NAME]


def test_a_download_that_is_cut_short_is_refused():
    class Short(QuietHandler):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: 10\r\n\r\nhalf")

    with run_http(Short) as url, pytest.raises(UserError, match="4 of its 10 bytes"):
        fetch(f"{url}/a", TARGET)
    assert not TARGET.exists()


def answering(answers, seen=None):
    """A handler that gives, for each path, a status, headers and a body."""

    class Handler(QuietHandler):
        def do_GET(self):
            if seen is not None:
                seen.append((self.path, self.headers["Authorization"], self.headers["X-Key"]))
            status, headers, body = answers.get(self.path, (404, {}, b""))
            self.send_response(status)
            for header in {"Content-Length": len(body), **headers}.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

    return Handler


PACKED = gzip.compress(b"DATA")


@pytest.mark.parametrize(
    "answer",
    [
        (202, {}, b"being made"),
        (204, {}, b""),
        (206, {"Content-Range": "bytes 0-1/4"}, b"DA"),
        (200, {"Content-Encoding": "br"}, b"??"),
        (200, {"Content-Encoding": "gzip"}, PACKED[:-4]),
        (200, {"Content-Encoding": "gzip"}, PACKED[:10] + b"\xff" * 20),
        (302, {"Location": "ftp://127.0.0.1:1/a"}, b""),
    ],
)
def test_an_answer_that_is_not_the_file_leaves_the_old_one(answer):
    Path("old").write_text("OLD")
    with run_http(answering({"/a": answer})) as url, pytest.raises(UserError, match="cannot fetch"):
        fetch(f"{url}/a", Path("old"))
    assert Path("old").read_text() == "OLD"


def test_a_content_encoding_is_undone_unless_the_file_is_a_gzip():
    with run_http(answering(dict.fromkeys(["/a", "/a.gz"], (200, {"Content-Encoding": "gzip"}, PACKED)))) as url:
        assert [fetch(f"{url}/{name}", TARGET).read_bytes() for name in ("a", "a.gz")] == [b"DATA", PACKED]


def test_a_login_follows_a_redirect_only_on_the_same_server():
    seen = []
    with run_http(answering({"/c": (200, {}, b"")}, seen)) as other:
        moves = {f"/{quote(NAME)}": (302, {"Location": "/b"}, b""), "/b": (307, {"Location": f"{other}/c"}, b"")}
        with run_http(answering(moves, seen)) as url:
            fetch(url.replace("//", "//a:b@") + f"/{NAME}", TARGET, Access(headers={"X-Key": "k"}))
    assert seen == [(f"/{quote(NAME)}", "Basic YTpi", "k"), ("/b", "Basic YTpi", "k"), ("/c", None, None)]


def test_https_needs_a_trusted_certificate_and_is_never_given_up(request, monkeypatch):
    pem, seen = request.getfixturevalue("certificate"), []
    with (
        run_http(answering({}, seen)) as plain,
        run_http(answering({"/a": (302, {"Location": plain}, b"")}), pem) as url,
    ):
        with pytest.raises(UserError, match="CERTIFICATE_VERIFY_FAILED"):
            fetch(f"{url}/a", TARGET)
        monkeypatch.setenv("SSL_CERT_FILE", str(pem))
        with pytest.raises(UserError, match="not encrypted"):
            fetch(f"{url}/a", TARGET)
    assert not seen


@pytest.mark.parametrize("name", ["token", "access_token", "apiKey", "X-Amz-Signature", "sig"])
def test_a_token_in_a_url_is_not_shown(http_server, name):
    with pytest.raises(UserError, match=rf"day=1&{name}=\*\*\*: cannot fetch"):
        fetch(f"{http_server.url}/a?day=1&{name}={PASSWORD}", TARGET)


@pytest.mark.parametrize("password", ["tiger/lily", "tiger#lily", "tiger?lily", "[tiger]lily"])
def test_no_part_of_a_password_that_breaks_its_url_is_shown(password):
    with pytest.raises(UserError, match="percent-encode") as caught:
        split_source(f"https://ann:{password}@127.0.0.1/a")
    assert "tiger" not in str(caught.value)


@pytest.mark.engine
def test_ftps_checks_the_certificate_and_reads_names_that_are_not_utf8(request, monkeypatch):
    url, folder = request.getfixturevalue("ftps_server")
    (folder / "M\udce4rz").write_text("x")
    assert list_source(url) == ["M\udce4rz"]
    assert fetch(f"{url}/M\udce4rz", TARGET).read_text() == fetch(f"{url}/M%E4rz", TARGET).read_text() == "x"
    monkeypatch.delenv("SSL_CERT_FILE")
    with pytest.raises(UserError, match="CERTIFICATE_VERIFY_FAILED"):
        list_source(url)


@pytest.mark.engine
@pytest.mark.parametrize(
    ("lines", "said"),
    [
        ("", "not known"),
        ("{host} {wrong}", "has changed"),
        ("{host} {right}@revoked * {right}", "revoked"),
        ("*,!{host} {right}", "not known"),
        ("@cert-authority * {right}", "not known"),
        ("# old\n@cert-authority *.test {wrong}{host} {wrong}bad line\n{host} {right}", ""),
        ("web,[127.0.?.*]:* {right}", ""),
        ("{hashed} {right}", ""),
    ],
)
def test_the_host_key_is_checked(sshd, lines, said):
    import paramiko

    host = f"[{sshd.host}]:{sshd.port}"
    right, wrong = (sshd.key.with_name(name).read_text() for name in ("host.pub", "user.pub"))
    Path("known").write_text(
        lines.format(host=host, hashed=paramiko.HostKeys.hash_host(host), right=right, wrong=wrong)
    )
    with pytest.raises(UserError, match=said or "No such file"):
        fetch(f"sftp://{sshd.username}@{sshd.host}:{sshd.port}/a", TARGET, Access(key=sshd.key, known_hosts="known"))


@pytest.mark.parametrize("kind", ["ed25519", "RSA", "EC -pkeyopt ec_paramgen_curve:P-256 -aes128 -pass pass:open"])
def test_a_pkcs8_key_is_read(kind):
    subprocess.run(["openssl", "genpkey", "-out", "key", "-algorithm", *kind.split()], check=True, capture_output=True)
    assert private_key("key", "open").can_sign()
