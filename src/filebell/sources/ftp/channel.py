"""The control connection and its data connections. Everything here blocks."""

import errno
import ftplib
import socket
import ssl
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import repeat

from filebell.errors import cause
from filebell.sources.ftp import replies
from filebell.text import to_bytes

BLOCK = 1 << 18
# Commands sent ahead of their replies must fit our socket's buffer, or both ends could block.
_SEND_BUFFER = 1 << 17
_LOT, _LOTS_AHEAD = 1 << 14, 7
_LONGEST_LINE = 1 << 16
# The reply to PWD. No name in a listing can pass for it, since none holds a slash.
_PLACE = b'257 "/'


@contextmanager
def _network() -> Iterator[None]:
    """Whatever goes wrong on a socket ends the session."""
    try:
        yield
    except (ConnectionError, TimeoutError, ssl.SSLCertVerificationError):
        raise
    except EOFError:
        raise ConnectionError("the server closed the connection") from None
    except OSError as error:
        raise ConnectionError(cause(error)) from None


class Channel:
    def __init__(self, host: str, timeout: float, progress: Callable[[], None]) -> None:
        self._host, self._timeout, self._progress = host, timeout, progress
        self._control: socket.socket
        self._sockets: dict[str, socket.socket] = {}
        self._aborted = False

    def open(self, port: int) -> None:
        self._use(self._dial("control", self._host, port))
        self._control.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER)
        self._peer = self._control.getpeername()
        self._passive = "PASV" if self._control.family == socket.AF_INET else "EPSV"

    def secure(self, context: ssl.SSLContext) -> None:
        self._use(self._wrap("control", context, None))

    def _use(self, control: socket.socket) -> None:
        self._control = control
        self._lines, self._unfinished = deque[bytes](), b""

    def _dial(self, role: str, host: str, port: int) -> socket.socket:
        sock = self._hold(role, socket.create_connection((host, port), self._timeout))
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return sock

    def _wrap(
        self, role: str, context: ssl.SSLContext, session: ssl.SSLSession | None
    ) -> socket.socket:
        with _network():
            secured = context.wrap_socket(
                self._sockets[role],
                server_hostname=self._host,
                session=session,
                do_handshake_on_connect=False,
            )
            self._hold(role, secured)
            secured.do_handshake()
        return secured

    def _hold(self, role: str, sock: socket.socket) -> socket.socket:
        self._sockets[role] = sock
        if self._aborted:
            raise ConnectionAbortedError("the session was closed")
        return sock

    def abort(self) -> None:
        """Any thread may call this."""
        self._aborted = True
        for sock in list(self._sockets.values()):
            with suppress(OSError):
                # An SSLSocket's own method would first turn it into a plain one.
                socket.socket.shutdown(sock, socket.SHUT_RDWR)

    def close(self) -> None:
        for sock in self._sockets.values():
            sock.close()

    def reply(self) -> str:
        with _network():
            return self._reply()

    def _line(self) -> bytes:
        """Up to its LF."""
        while not self._lines:
            if len(self._unfinished) > _LONGEST_LINE:
                raise ConnectionError("this is not FTP: a line of its reply never ends")
            if not (block := self._control.recv(BLOCK)):
                raise EOFError
            *lines, self._unfinished = (self._unfinished + block).split(b"\n")
            self._lines += lines
            self._progress()
        return self._lines.popleft()

    def _reply(self) -> str:
        lines = [first := self._line().rstrip(b"\r")]
        if not first[:3].isdigit():
            raise ConnectionError(f"this is not FTP: {replies.quoted(first.decode('latin-1'))}")
        while first[3:4] == b"-" and lines[-1][:4].rstrip() != first[:3]:
            lines.append(self._line().rstrip(b"\r"))
        return b"\n".join(lines).decode("latin-1")

    def _sent(self, commands: Sequence[str]) -> Iterator[None]:
        """Keeps commands under way. The caller reads one's reply at each step."""
        ahead, lot = deque[int](), bytearray()
        first = 0
        for number, command in enumerate(commands, 1):
            lot += to_bytes(command + "\r\n")
            if len(lot) >= _LOT or number == len(commands):
                self._control.sendall(lot)
                ahead.append(number - first)
                first, lot = number, bytearray()
                if len(ahead) == _LOTS_AHEAD:
                    yield from repeat(None, ahead.popleft())
        yield from repeat(None, sum(ahead))

    def exchange(self, commands: Sequence[str]) -> list[str]:
        """Sends many commands in one round trip, and gives their replies, whatever they are."""
        if not all(map(replies.can_carry, commands)):
            raise OSError(errno.EINVAL, replies.UNCARRIABLE)
        with _network():
            return [self._reply() for _ in self._sent(commands)]

    def glance(self, folders: Sequence[str], stat: str) -> list[bytes | None]:
        """Of each folder, what LIST would send, by STAT. None where that is refused.

        A name with a line break can look like the end of the reply, so PWD marks the true end.
        """
        commands = [line for f in folders for line in (f"CWD {f}", stat, "PWD")]
        steps, found = self._sent(commands), []
        with _network():
            for _ in steps:
                next(steps), next(steps)
                entered, lines = self._reply(), []
                while not (line := self._line()).startswith(_PLACE):
                    lines.append(line)
                whole = entered[0] == "2" and lines[1:] and lines[-1].startswith(b"213 ")
                found.append(b"\n".join([*lines[1:-1], b""]) if whole else None)
        return found

    def ask(self, *commands: str) -> list[str]:
        """Like `exchange`, but raises if a reply says that the session is over."""
        answers = self.exchange(commands)
        for answer in answers:
            if answer.startswith(("421", "530")):
                raise replies.failure(answer)
        return answers

    def ask_with_port(self, *commands: str) -> tuple[list[str], int]:
        """Also asks for the port of the next transfer, in the same round trip."""
        *answers, offer = self.ask(*commands, self._passive)
        if offer[0] == "5" and self._passive == "PASV":
            self._passive = "EPSV"
            [offer] = self.ask("EPSV")
        try:
            if self._passive == "PASV":
                return answers, ftplib.parse227(offer)[1]
            return answers, ftplib.parse229(offer, self._peer)[1]
        except (ftplib.Error, ValueError):
            raise ConnectionError(f"no passive mode: {replies.quoted(offer)}") from None

    def receive(self, command: str, port: int, take: Callable[[bytes], object]) -> str:
        def pump(data: socket.socket) -> None:
            while True:
                with _network():
                    block = data.recv(BLOCK)
                if not block:
                    data.setblocking(False)  # IIS never answers the goodbye of TLS.
                    return
                take(block)
                self._progress()

        return self._transfer(command, port, pump)

    def send(self, command: str, port: int, give: Callable[[], bytes]) -> str:
        def pump(data: socket.socket) -> None:
            while block := memoryview(give()):
                for start in range(0, len(block), BLOCK):
                    with _network():
                        data.sendall(block[start : start + BLOCK])
                    self._progress()

        return self._transfer(command, port, pump)

    def _transfer(self, command: str, port: int, pump: Callable[[socket.socket], None]) -> str:
        """Gives the last reply. Only a 226 or 250 means that the transfer is whole."""
        try:
            # Never the address that the server names: behind NAT it is a private one.
            data = self._dial("data", self._peer[0], port)
        except (OSError, OverflowError) as error:
            raise ConnectionError(
                f"cannot reach the data port {port} ({cause(error)}), which a firewall may block"
            ) from None
        try:
            [reply] = self.ask(command)
            if reply[:3] == "200":  # Some servers say so before their 150.
                reply = self.reply()
            if reply[0] != "1":
                return reply
            try:
                if isinstance(control := self._control, ssl.SSLSocket):
                    # Servers demand the same TLS session, as proof that both are one client's.
                    data = self._wrap("data", control.context, control.session)
                pump(data)
            except (ConnectionError, TimeoutError):
                raise
            except ssl.SSLCertVerificationError as error:
                raise ConnectionError(f"the data port's certificate: {cause(error)}") from None
            except OSError:  # Of our own end. The session goes on, so it must keep in step.
                data.close()
                self.reply()
                raise
            if isinstance(data, ssl.SSLSocket):
                with suppress(OSError):
                    data.unwrap()
        finally:
            self._sockets["data"].close()
        return self.reply()
