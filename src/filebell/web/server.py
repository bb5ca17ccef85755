"""Listens, and serves the app on the service's own loop."""

import asyncio
import re
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

import uvicorn

from filebell.errors import UsageError, cause
from filebell.web.app import create_app
from filebell.web.desk import Desk
from filebell.web.indexing import keep_index

_ADDRESS = re.compile(r"(?:(?:\[(?P<six>[^]]+)]|(?P<host>[^:/\s]*)):)?(?P<port>[0-9]{1,5})")
_GRACE = 3


class _Uvicorn(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, started: asyncio.Event, stop: asyncio.Event) -> None:
        super().__init__(config)
        self._started, self._stop = started, stop

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield

    async def main_loop(self) -> None:
        """Uvicorn's own wakes ten times a second."""
        self._started.set()
        await self._stop.wait()


class WebServer:
    def __init__(self, listen: str, tls_cert: str | None, tls_key: str | None) -> None:
        host, port = _parse(listen)
        self._tls = _tls(tls_cert, tls_key)
        self._socket = _bind(host, port, listen)
        # Else a reply's body waits 40 ms behind its headers. Accepted sockets inherit it.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        address, port = self._socket.getsockname()[:2]
        self._host = socket.gethostname() if address in ("0.0.0.0", "::") else host
        shown = f"[{self._host}]" if ":" in self._host else self._host
        self.url = f"{'https' if self._tls else 'http'}://{shown}:{port}"
        self.started, self._stop = asyncio.Event(), asyncio.Event()

    async def run(self, desk: Desk) -> None:
        """Until `stop`. Then it closes the desk."""
        tls = self._tls
        config = uvicorn.Config(
            create_app(desk, [self._host]),
            http="httptools",
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="error",
            access_log=False,  # Signed links and sign-in links are secrets.
            server_header=False,
            timeout_graceful_shutdown=_GRACE,
            ssl_context_factory=(lambda *_: tls) if tls else None,
        )
        indexing = asyncio.create_task(keep_index(desk))
        try:
            await _Uvicorn(config, self.started, self._stop).serve([self._socket])
        finally:
            indexing.cancel()
            await desk.close()

    def stop(self) -> None:
        self._stop.set()


def _parse(listen: str) -> tuple[str, int]:
    parsed = _ADDRESS.fullmatch(listen.strip())
    if not parsed or int(parsed["port"]) > 65535:
        hint = "Write it as 127.0.0.1:8355, [::1]:8355, or 0.0.0.0:8355 for every network."
        raise UsageError(f"{listen!r} is not an address to listen on", hint)
    return parsed["six"] or parsed["host"] or "127.0.0.1", int(parsed["port"])


def _bind(host: str, port: int, listen: str) -> socket.socket:
    try:
        # Of a name's addresses, IPv4 comes first.
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        return socket.create_server(address, family=family, dualstack_ipv6=host == "::")
    except (OSError, ValueError) as error:
        why = cause(error).partition(" (while")[0]
        hint = "Choose another address with --listen."
        raise UsageError(f"cannot listen on {listen}: {why}", hint) from None


def _tls(cert: str | None, key: str | None) -> ssl.SSLContext | None:
    if not cert:
        if key:
            raise UsageError("--tls-key needs a certificate", "Add --tls-cert.")
        return None

    def no_passphrase() -> NoReturn:
        raise UsageError("the TLS key is encrypted", "Decrypt it with: openssl pkey -in KEY")

    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(cert, key, no_passphrase)
    except OSError as error:
        files = " and ".join(filter(None, [cert, key]))
        why = "not a certificate with its key" if isinstance(error, ssl.SSLError) else cause(error)
        hint = "Give both in PEM form, with --tls-cert and --tls-key."
        raise UsageError(f"cannot use {files} for TLS: {why}", hint) from None
    return context
