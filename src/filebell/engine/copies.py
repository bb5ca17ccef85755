"""A move to another volume, or on S3, makes a new file. Links need to know which one that is."""

import hashlib
from contextlib import suppress

from filebell.actions.links import Announced, Ticket
from filebell.errors import Unavailable
from filebell.model import MOVED_BY_US, Delivery, Entry
from filebell.sources.base import Source
from filebell.text import to_name

_MICROSECOND = 1000  # Some file systems keep no finer times.


def mark(ticket: Ticket, copy: Entry) -> bytes:
    """Stands for the fact that this version of the file became that one."""
    return hashlib.sha256(repr((ticket.path, ticket.version, copy.version)).encode()).digest()[:16]


def looks_alike(source: Source, ticket: Ticket, look: Entry) -> bool:
    is_as_old = source.traits.writes_whole or abs(look.modified - ticket.modified) < _MICROSECOND
    return look.size == ticket.size and is_as_old


async def marks_of(source: Source, moved: Delivery) -> bytes:
    """Of an event whose files have only just been moved. A file that was renamed needs none."""
    if source.traits.renames and not source.traits.is_local:
        return b""
    tickets = Announced.by(moved).tickets()
    places = [moved.place + to_name(t.path[len(t.path) - t.below :]) for t in tickets]
    with suppress(OSError, Unavailable):  # The move stands, and in doubt a link is refused.
        return b"".join(
            mark(ticket, look)
            for ticket, look in zip(tickets, await source.stat(places), strict=True)
            if isinstance(look, Entry) and looks_alike(source, ticket, look)
            if not source.same(ticket.version, ticket.fingerprint, look, MOVED_BY_US)
        )
    return b""
