"""Where a webhook goes, and how it is signed, with its secrets read."""

import hmac
import re
import ssl
import time
from base64 import b64decode, b64encode
from urllib.request import getproxies, proxy_bypass

from multidict import CIMultiDict
from yarl import URL

from filebell import __version__
from filebell.actions.sending import tls_context
from filebell.config.actions import Http
from filebell.config.connections import Secret
from filebell.config.secrets import reveal
from filebell.errors import UsageError

_KEY_PREFIX = "whsec_"
_SHORTEST_HIDDEN = 4
_HEADERS = {
    "Content-Type": "application/json",
    "User-Agent": f"filebell/{__version__}",
    "Accept-Encoding": "identity",
}


class Endpoint:
    def __init__(self, settings: Http) -> None:
        """This may block."""
        url = _parse(_text(settings.url))
        self.url, self.server = url.with_user(None), url.host_port_subcomponent or ""
        self.proxy = _proxy_for(url)
        self.tls: ssl.SSLContext | bool = url.scheme == "http" or tls_context(settings.ca_file)
        self._headers = CIMultiDict(_HEADERS)
        self._private = {url.raw_query_string, url.query_string, *url.query.values()}
        self._private.update(re.split("[&=]", url.raw_query_string)[1::2], [url.password or ""])
        if isinstance(settings.url, Secret):
            self._private.update(url.raw_parts, url.parts)
        if url.user or url.password:
            login = b64encode(f"{url.user or ''}:{url.password or ''}".encode()).decode()
            self._headers["Authorization"] = f"Basic {login}"
            self._private.add(login)
        for name, given in settings.headers.items():
            self._headers[name] = value = _header(name, _text(given))
            if isinstance(given, Secret):
                self._private.update([value, value.rpartition(" ")[2]])
        self._key = signing_key(_text(settings.secret)) if settings.secret else None

    def headers(self, event_id: str, body: bytes) -> CIMultiDict[str]:
        """With those of Standard Webhooks."""
        headers, now = self._headers.copy(), str(int(time.time()))
        headers["webhook-id"], headers["webhook-timestamp"] = event_id, now
        if self._key:
            signature = hmac.digest(self._key, f"{event_id}.{now}.".encode() + body, "sha256")
            headers["webhook-signature"] = "v1," + b64encode(signature).decode()
        return headers

    def hide_secrets(self, reply: str) -> str:
        """Error pages often quote the request."""
        for private in sorted(self._private, key=len, reverse=True):
            if len(private) >= _SHORTEST_HIDDEN:
                reply = reply.replace(private, "***")
        return reply


def _text(value: str | Secret) -> str:
    return (reveal(value) if isinstance(value, Secret) else value).strip()


def _parse(address: str) -> URL:
    try:
        url = URL(address)
        if url.scheme in ("http", "https") and (url.host or "").encode("idna"):
            # A signed URL must be sent as it was written.
            as_written = re.fullmatch(r"https?://[!-~]+", address)
            return URL(address, encoded=True) if as_written else url
    except ValueError:
        pass
    raise UsageError("the webhook's address is not a URL", "Write it as https://host/path.")


def _proxy_for(url: URL) -> str | None:
    host = url.host or ""
    if re.fullmatch(r"localhost|127\.[\d.]+|::1", host) or proxy_bypass(host):
        return None
    proxy = getproxies().get(url.scheme)
    return proxy if not proxy or "://" in proxy else f"http://{proxy}"


def _header(name: str, value: str) -> str:
    if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII) or not value.isprintable():
        hint = "Give it a name with no space or colon, and a value on one line."
        raise UsageError(f"the header {name!r} cannot be sent", hint)
    return value


def signing_key(secret: str) -> bytes:
    key = secret.encode(errors="surrogateescape")
    if secret.startswith(_KEY_PREFIX):
        digits = key[len(_KEY_PREFIX) :].rstrip(b"=").replace(b"-", b"+").replace(b"_", b"/")
        try:
            key = b64decode(digits + b"=" * (-len(digits) % 4), validate=True)
        except ValueError:
            problem = f"the secret begins with {_KEY_PREFIX}, but the rest is not base64"
            raise UsageError(problem, "Copy it again from the receiver.") from None
    if not key:
        raise UsageError("the secret is empty", "Set it, or leave `secret` out.")
    return key
