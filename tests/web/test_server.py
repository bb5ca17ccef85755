import socket
import ssl
import subprocess

import httpx
import pytest

from filebell.errors import UsageError
from filebell.web.server import WebServer
from tests.support.web import Web


def test_health_is_open_and_gives_no_detail(web):
    well = web.stranger.get("/healthz")
    assert (well.status_code, well.json()) == (200, {"status": "ok"})
    assert "default-src 'none'" in well.headers["content-security-policy"]
    web.problem = "the ledger /srv/ledger.db is locked"
    unwell = web.stranger.get("/healthz")
    assert (unwell.status_code, unwell.json()) == (503, {"status": "unhealthy"})


@pytest.mark.parametrize(
    "listen", ["", "localhost", "127.0.0.1:65536", "::1:80", "http://a:80", "127.0.0.1:-1"]
)
def test_a_wrong_address_is_refused_with_an_example(listen):
    with pytest.raises(UsageError, match=r"Write it as 127\.0\.0\.1:8355"):
        WebServer(listen, None, None)


def test_a_port_in_use_is_refused_at_once():
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(UsageError, match=r"already in use\. Choose"),
    ):
        WebServer(f"127.0.0.1:{taken.getsockname()[1]}", None, None)


def test_ipv6(tmp_path):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        with pytest.raises(UsageError, match="cannot listen"):
            WebServer("[::1]:0", None, None)
        return
    with Web(tmp_path, "[::1]:0") as web:
        assert web.url.startswith("http://[::1]:")
        assert web.stranger.get("/healthz").status_code == 200


def test_tls(tmp_path):
    cert, key, locked = (str(tmp_path / name) for name in ("cert.pem", "key.pem", "locked.pem"))
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), "-out", cert, "-keyout", key], check=True, capture_output=True)
    subprocess.run(
        ["openssl", "pkey", "-in", key, "-out", locked, "-aes128", "-passout", "pass:abcd"],
        check=True,
    )
    with Web(tmp_path, tls=(cert, key), verify=ssl.create_default_context(cafile=cert)) as web:
        assert web.url.startswith("https://")
        assert web.stranger.get("/healthz").status_code == 200
        with pytest.raises(httpx.TransportError):
            web.stranger.get(web.url.replace("https", "http") + "/healthz")
    for files, words in [
        ((None, key), "needs a certificate"),
        ((cert, None), "not a certificate with its key"),
        ((key, cert), "not a certificate with its key"),
        ((cert, key + "x"), "no such file"),
        ((cert, locked), "is encrypted"),
    ]:
        with pytest.raises(UsageError, match=words):
            WebServer("127.0.0.1:0", *files)
