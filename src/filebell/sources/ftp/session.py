"""One FTP login, with its blocking calls in a thread of its own."""

import errno
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, BinaryIO

from filebell.config.address import HOME
from filebell.config.connections import Connection
from filebell.sources.base import Look
from filebell.sources.ftp import login, replies
from filebell.sources.ftp.browser import Browser
from filebell.sources.ftp.channel import Channel
from filebell.sources.ftp.decoding import SECOND, Contents
from filebell.sources.remote.session import ThreadedSession


class FtpSession(ThreadedSession):
    default_port = login.PORT
    default_cap = 8

    def __init__(self, connection: Connection, shared: dict[str, Any]) -> None:
        super().__init__(connection, shared)
        self._channel = Channel(connection.address.host, connection.timeout, self.progress)

    async def connect(self, secrets: Mapping[str, str]) -> None:
        await self.in_thread(self._connect, secrets.get("password"))

    def _connect(self, password: str | None) -> None:
        # Loading the system's certificates is slow. A failure drops them, so a new file counts.
        context = self.shared.get("tls") or login.tls_context(self.connection)
        self.shared["tls"] = None
        self._can = login.sign_in(self._channel, self.connection, context, password)
        self.shared["tls"] = context
        self._browser = Browser(self._channel, self._can, self.shared)

    def abort(self) -> None:
        self._channel.abort()
        with suppress(RuntimeError):  # Aborted before.
            self._threads.submit(self._channel.close)  # Only once no call is using the sockets.
        super().abort()

    async def knows_seconds(self) -> bool:
        return self._can.mlsd or self._can.mdtm

    def _absolute(self, path: str) -> str:
        if path == HOME or path.startswith(HOME + "/"):
            return self._can.home + path.removeprefix(HOME) or "/"
        return path

    async def home(self) -> str:
        return self._can.home or "/"

    async def check_folder(self, folder: str) -> None:
        await self.in_thread(self._browser.enter, self._absolute(folder))

    async def list(self, folder: str, wants: Callable[[str], bool]) -> Contents:
        return await self.in_thread(self._browser.list_folder, self._absolute(folder), wants)

    async def stat(self, paths: Sequence[str]) -> Sequence[Look]:
        return await self.in_thread(self._browser.stat, [*map(self._absolute, paths)])

    async def exists(self, path: str) -> bool:
        return await self.in_thread(self._browser.exists, self._absolute(path))

    async def read(self, path: str, sink: BinaryIO) -> None:
        await self.in_thread(self._read, self._absolute(path), sink)

    def _read(self, path: str, sink: BinaryIO) -> None:
        [size], port = self._channel.ask_with_port(f"SIZE {path}")
        start = sink.tell()
        reply = self._channel.receive(f"RETR {path}", port, sink.write)
        if reply[:3] not in ("226", "250"):
            raise self._failure_of(path, reply)
        # A 226 says only that the server has sent it all, not that it all arrived.
        got, expected = sink.tell() - start, size.removeprefix("213 ").strip()
        if expected.isdecimal() and got < int(expected):
            raise ConnectionError(f"the download ended after {got} of {expected} bytes")

    async def write(self, path: str, content: BinaryIO, modified: int) -> None:
        await self.in_thread(self._write, self._absolute(path), content, modified)

    def _write(self, path: str, content: BinaryIO, modified: int) -> None:
        self._browser.stamps.forget(path)
        _, port = self._channel.ask_with_port()
        start = content.tell()
        reply = self._channel.send(f"STOR {path}", port, content.read)
        if reply[:3] not in ("226", "250"):
            raise replies.failure(reply)
        stamp = time.strftime("%Y%m%d%H%M%S", time.gmtime(modified // SECOND))
        verb = "MFMT" if self._can.mfmt else "MDTM"  # vsftpd sets times with MDTM.
        size, _ = self._channel.ask(f"SIZE {path}", f"{verb} {stamp} {path}")
        # To the server, a data connection that was cut looks like the end of the file.
        sent, stored = content.tell() - start, size.removeprefix("213 ").strip()
        if stored.isdecimal() and int(stored) != sent:
            raise ConnectionError(f"the server stored {stored} of {sent} bytes")

    async def rename(self, path: str, target: str) -> None:
        await self.in_thread(self._rename, self._absolute(path), self._absolute(target))

    def _rename(self, path: str, target: str) -> None:
        if self._browser.exists(target):  # RNTO would overwrite it.
            if not self._browser.exists(path):
                raise FileNotFoundError(errno.ENOENT, "no such file")
            raise FileExistsError(errno.EEXIST, "the name is taken")
        self._browser.stamps.forget(target)
        # Not in one round trip: after a failed RNFR, RNTO could act on an earlier one.
        self._change(f"RNFR {path}", path, "3")
        [reply] = self._channel.ask(f"RNTO {target}")
        if "cross-device" in reply.lower():
            raise OSError(errno.EXDEV, replies.quoted(reply))
        if reply[0] != "2":
            raise self._failure_of(path, reply)

    async def remove(self, path: str, version: bytes) -> None:
        place = self._absolute(path)
        await self.in_thread(self._change, f"DELE {place}", place)

    async def make_folder(self, folder: str) -> None:
        [reply] = await self.in_thread(self._channel.ask, f"MKD {self._absolute(folder)}")
        if reply[0] != "2":
            raise replies.failure(reply)

    async def remove_folder(self, folder: str) -> None:
        place = self._absolute(folder)
        # Some servers keep the folder that a session is in.
        _, reply = await self.in_thread(self._channel.ask, "CWD /", f"RMD {place}")
        if reply[0] != "2":
            raise replies.failure(reply)

    def _change(self, command: str, path: str, success: str = "2") -> None:
        self._browser.stamps.forget(path)
        [reply] = self._channel.ask(command)
        if reply[0] != success:
            raise self._failure_of(path, reply)

    def _failure_of(self, path: str, reply: str) -> OSError:
        """A 550 often does not say whether the file is missing or out of bounds."""
        error = replies.failure(reply)
        if reply[:3] != "550" or isinstance(error, PermissionError):
            return error
        if self._browser.exists(path):
            return PermissionError(errno.EACCES, replies.quoted(reply))
        [look] = self._browser.stat([path])
        return (
            look if isinstance(look, OSError) else FileNotFoundError(errno.ENOENT, "no such file")
        )
