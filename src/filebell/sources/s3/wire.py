"""The sockets under a client. botocore can neither interrupt a call nor tell how it is going."""

import io
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from http.client import HTTPResponse
from typing import Any

_TRY_ANOTHER_ADDRESS_AFTER = 5.0


class Wire:
    """For a client that makes one call at a time, and so has one socket to each host."""

    def __init__(self, progress: Callable[[], None]) -> None:
        self._progress, self._lock, self._is_cut = progress, threading.Lock(), False
        self._sockets: dict[str, socket.socket] = {}

    def attach(self, client: Any) -> None:
        pools = client._endpoint.http_session._pool_classes_by_scheme
        for scheme, pool in pools.items():
            watched = {"ConnectionCls": self._watched(pool.ConnectionCls)}
            pools[scheme] = type(pool.__name__, (pool,), watched)

    def cut(self) -> None:
        """Fails the call under way, and all later ones."""
        with self._lock:
            self._is_cut = True
            for held in self._sockets.values():
                with suppress(OSError), held:
                    held.shutdown(socket.SHUT_RDWR)

    def _watched(self, base: Any) -> type:
        connect, progress = self._connect, self._progress

        class Response(HTTPResponse):
            def begin(self) -> None:
                self.fp = io.BufferedReader(_Heard(self.fp.detach(), progress))
                super().begin()

        class Connection(base):  # type: ignore[misc]
            response_class = Response

            def _new_conn(self) -> socket.socket:
                return connect(self.host, self.port)

            def send(self, data: bytes) -> None:
                super().send(data)
                progress()

        return Connection

    def _connect(self, host: str, port: int) -> socket.socket:
        """Not `create_connection`, whose socket is out of reach until it has connected."""
        *others, last = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        for family, *_, address in others:
            with suppress(OSError):
                return self._try(host, family, address, seconds=_TRY_ANOTHER_ADDRESS_AFTER)
        return self._try(host, last[0], last[4], seconds=None)

    def _try(self, host: str, family: int, address: Any, seconds: float | None) -> socket.socket:
        new = socket.socket(family)
        try:
            with self._lock:
                if self._is_cut:
                    raise ConnectionAbortedError("the session is closed")
                if host in self._sockets:
                    self._sockets[host].close()
                self._sockets[host] = new.dup()  # TLS takes the original's descriptor away.
            new.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            new.settimeout(seconds)
            new.connect(address)
            new.settimeout(None)
        except OSError:
            new.close()
            raise
        return new


class _Heard(io.RawIOBase):
    """Counts any byte as progress: during a long copy, S3 sends a space now and then."""

    def __init__(self, raw: Any, progress: Callable[[], None]) -> None:
        self._raw, self._progress = raw, progress

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count: int = self._raw.readinto(buffer)
        self._progress()
        return count

    def close(self) -> None:
        self._raw.close()
        super().close()
