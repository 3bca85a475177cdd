"""The mods that need no server."""

from pathlib import Path

from servers import PASSWORD, QuietHandler, http_server, run_http  # noqa: F401


def test_downloads(flow, refused, http_server):  # noqa: F811
    (http_server.folder / "é a b").write_text("got")
    variables = {
        "base": http_server.url,
        "two": ["x", "y"],
        "secret_url": http_server.url.replace("//", f"//a:{PASSWORD}@"),
    }
    flow("work: {files: {out: {source: '{{base}}/é a%20b', content: lost}}}", variables=variables)
    assert Path("out").read_text() == "got"
    assert "equally many" in refused("work: {files: {'{{two}}': {source: '{{base}}/x'}}}", variables=variables)
    assert "not an http" in refused("work: {files: {out: {source: flow.yml}}}")
    message = refused("work: {files: {out: {source: '{{secret_url}}/gone'}}}", variables=variables)
    assert ("/gone" in message, "404" in message, PASSWORD in message) == (True, True, False)


def test_a_download_sends_its_headers_and_is_tried_again(main, capfd, monkeypatch):
    seen = []

    class Busy(QuietHandler):
        def do_GET(self):
            seen.append(self.headers["Authorization"])
            self.wfile.write(b"HTTP/1.0 %d X\r\n\r\nDATA" % (202 if len(seen) < 3 else 200))

    with run_http(Busy) as url:
        entry = f"{{source: '{url}', retries: 2, retry_delay: 0, headers: {{Authorization: Bearer {PASSWORD}}}}}"
        assert main(f"work: {{files: {{a: {entry}}}}}", dry_run=True) == main(f"work: {{files: {{a: {entry}}}}}") == 0
    assert (seen, Path("a").read_text()) == ([f"Bearer {PASSWORD}"] * 3, "DATA")
    assert PASSWORD not in "".join(capfd.readouterr())
