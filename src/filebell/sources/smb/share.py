"""Exchanges messages with one share. Everything here blocks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from smbprotocol import MAX_PAYLOAD_SIZE
from smbprotocol.exceptions import SMBResponseException
from smbprotocol.tree import TreeConnect

from filebell.sources.smb import decoding, messages
from filebell.sources.smb.messages import Message
from filebell.sources.smb.statuses import error_for
from filebell.sources.smb.wire import Wire, as_os_errors

# Each piece must arrive within the deadline, on a slow line too.
_LARGEST_PIECE = 1 << 20


class Reply(NamedTuple):
    status: int
    body: bytes

    def checked(self) -> bytes:
        if self.status:
            raise error_for(self.status)
        return self.body


def piece_size(wire: Wire) -> int:
    """How much to ask for in one request. Measure it while no credits are in use."""
    affordable = max(1, wire.credits // 4 if wire.supports_multi_credit else 1) * MAX_PAYLOAD_SIZE
    limits = wire.max_read_size, wire.max_write_size, wire.max_transact_size
    return int(min(_LARGEST_PIECE, affordable, *limits))


class Share:
    def __init__(self, session: Any, name: str, piece: int, progress: Callable[[], None]) -> None:
        self.wire: Wire = session.connection
        self.piece, self._progress = piece, progress
        tree = TreeConnect(session, f"\\\\{self.wire.server_name}\\{name}")
        with as_os_errors():
            tree.connect()
        tree.is_dfs_share = False  # Or the server would expect paths that begin with its name.
        self._ids = session.session_id, tree.tree_connect_id

    def send(self, *compound: Message) -> list[Any]:
        with as_os_errors():
            return list(self.wire.send_compound(compound, *self._ids, related=True))

    def receive(self, request: Any) -> Reply:
        with as_os_errors():
            try:
                header = self.wire.receive(request, resolve_symlinks=False)
            except SMBResponseException as error:
                header = error.header
        return Reply(header["status"].get_value(), header["data"].get_value())

    def answer(self, request: Any) -> Reply:
        """Like `receive`, for a call that has a deadline."""
        reply = self.receive(request)
        self._progress()
        return reply

    def ask(self, *compound: Message) -> list[Reply]:
        return [self.answer(request) for request in self.send(*compound)]

    def briefly(self, create: Message, *steps: Message) -> list[Reply]:
        """Opens, takes the steps and closes, in one round trip. Raises if it cannot open."""
        *replies, closed = self.ask(create, *steps, messages.close())
        opened = replies[0].checked()
        if closed.status:  # A server may give up on a compound at its first failure.
            self.ask(messages.close(decoding.handle(opened)))
        return replies

    @contextmanager
    def holding(self, create: Message) -> Iterator[bytes]:
        """Gives the reply to `create`, and closes the handle afterwards."""
        opened = self.ask(create)[0].checked()
        close = messages.close(decoding.handle(opened))
        try:
            yield opened
        except BaseException:
            with suppress(OSError):
                self.ask(close)
            raise
        self.ask(close)[0].checked()
