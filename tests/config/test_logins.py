import pytest

from filebell.config.address import parse_url
from filebell.config.logins import Logins
from filebell.config.options import read_watch
from filebell.config.secrets import reveal
from filebell.errors import UsageError


def password_for(logins, url):
    secret = logins.connection_for(parse_url(url)[0]).password
    return secret and reveal(secret)


@pytest.mark.parametrize(
    ("given", "kept", "password"),
    [
        ("sftp://in:p%2Fw@d@Host:2222/a/../b/", "sftp://in@Host:2222/b", "p/w@d"),
        ("SFTP://host", "sftp://host/~", None),
        ("ftp://me%40corp@[::1]/what?#1", "ftp://me%40corp@[::1]/what?#1", None),
        ("smb://CORP;me@host/share/my%20files", "smb://CORP;me@host/share/my files", None),
        ("s3://Bucket", "s3://Bucket/", None),
    ],
)
def test_a_watch_keeps_its_url_without_the_password(given, kept, password):
    logins = Logins({})
    assert read_watch([given], {}, logins=logins).paths[0].source == kept
    assert password_for(logins, kept) == password


@pytest.mark.parametrize(
    "url",
    [
        "sftp://me:se/cret@host/in",
        "sftp://me:secret@host:0/",
        "sftp:///secret",
        "sftp://me:12/secret@host",
    ],
)
def test_a_url_that_cannot_be_read_is_not_quoted(url):
    with pytest.raises(UsageError, match="the URL") as refusal:
        read_watch([url], {})
    assert "cret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("source", "sent"),
    [("inbox", "secret"), ("sftp://me@copy/in", "secret"), ("sftp://me@other/in", None)],
)
def test_a_sources_password_is_not_sent_to_another_server(monkeypatch, source, sent):
    monkeypatch.setenv("FILEBELL_PASSWORD", "secret")
    logins = Logins({})
    watch = read_watch([source], {"copy_to": "sftp://me@copy/{date:%d}"}, logins=logins)
    assert (password_for(logins, watch.copy_to), watch.copy_to) == (
        sent,
        "sftp://me@copy/{date:%d}",
    )
