"""Serves the version of a file that was announced, and never another."""

import asyncio
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import Any, Protocol

from filebell.actions.links import Announced, Key, Links, Ticket
from filebell.actions.supplies import Supplies
from filebell.config.catalogue import Catalogue
from filebell.config.served import ServedWatch
from filebell.errors import FilebellError, NotFound, Unavailable
from filebell.ledger import downloads
from filebell.ledger.downloads import Home
from filebell.ledger.query import Transaction
from filebell.model import Entry
from filebell.operations.whereabouts import Search
from filebell.sources.base import Changed, Source
from filebell.text import to_name

_LONGEST_WAIT = 10.0  # For a move that is under way.
_PAUSE = 0.1
_CHECK_EVERY = 1.0
_HEIRS = 10
_MOVES = 4  # More than a file makes without a byte being read.


class Gone(FilebellError):
    """That version is no longer to be had."""


class Store(Protocol):
    supplies: Supplies

    @property
    def read(self) -> Callable[..., Awaitable[Any]]: ...
    async def catalogue(self) -> Catalogue: ...


class Downloads:
    """Raises `Unavailable` or an `OSError` when it cannot tell for now."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._sources: dict[str, tuple[object, Source]] = {}  # By folder, with its connections.

    @property
    def links(self) -> Links:
        return Links(self._store.supplies.keyring, self._store.supplies.public_url)

    async def ticket_for(self, key: Key | None) -> Ticket:
        ticket: Ticket | None = key and await self._store.read(_ticket_for, key, self.links)
        if ticket:
            return ticket
        raise NotFound("the history has no file with this key", "Send `key` as the message has it.")

    async def _source(self, home: Home, served: ServedWatch) -> Source:
        known = self._sources.get(f"{home.watch} {home.prefix}")
        if known and known[0] == served.connections:
            return known[1]
        opener = self._store.supplies.sources.through(served.connections)
        source = opener.open(home.prefix.rstrip("/") or "/")
        await source.check()
        self._sources[f"{home.watch} {home.prefix}"] = served.connections, source
        return source

    async def find(self, ticket: Ticket) -> tuple[Source, Entry]:
        home = await self._store.read(downloads.home_of, ticket.root_id)
        catalogue = await self._store.catalogue()
        if home and ("watches", home.watch) in catalogue.broken:
            raise Unavailable("the definition of the file's watch cannot be read")
        if not home or not (served := catalogue.watches.get(home.watch)):
            raise Gone("the watch that announced this file has been removed")
        source, deadline = await self._source(home, served), time.monotonic() + _LONGEST_WAIT
        fate = await self._store.read(downloads.fate_of, ticket.number)
        while True:
            search = Search(source, served.watch, home.tag, ticket, fate)
            if found := await search.find() or await self._find_amended(search):
                return source, found
            fate = await self._store.read(downloads.fate_of, ticket.number)
            if fate == search.fate and not search.may_turn_up:
                break
            if time.monotonic() > deadline:
                raise Unavailable("the file is being moved")
            await asyncio.sleep(_PAUSE)
        if ticket.below and (heir := await self._store.read(_heir_of, ticket, home.watch)):
            return await self.find(heir)
        volume = await source.check()
        if home.volume and source.volume_change(home.volume, volume):
            raise Unavailable("the file's volume is not mounted")
        raise Gone("the version that was announced has been replaced or removed")

    async def _find_amended(self, search: Search) -> Entry | None:
        """The watch notes changes that leave the content alone. A retry may note new content."""
        if search.fate and not search.fate.rounds:
            ticket = search.ticket
            now = await self._store.read(_ticket_in, ticket.number, ticket.path)
            if now and now != ticket:
                return await replace(search, ticket=now).find()
        return None

    async def read(
        self, ticket: Ticket, found: tuple[Source, Entry], start: int, stop: int
    ) -> AsyncGenerator[bytes, None]:
        """Follows a file that is moved meanwhile. The last block comes only if all were right."""
        setbacks, checked = 0, 0.0
        while start < stop:
            source, file = found
            with suppress(Changed, FileNotFoundError):
                async with aclosing(source.read(file, start, stop - start)) as blocks:
                    async for block in blocks:
                        if start + len(block) == stop or time.monotonic() > checked + _CHECK_EVERY:
                            now = (await self.find(ticket))[1]
                            if (now.path, now.version) != (file.path, file.version):
                                break  # What was opened may be a file that took its name.
                            checked = time.monotonic()
                        yield block
                        start, setbacks = start + len(block), 0
            if start < stop:
                found, setbacks, checked = await self.find(ticket), setbacks + 1, 0.0
                if setbacks > _MOVES:
                    raise Unavailable("the file cannot be read to its end")


def _ticket_in(tx: Transaction, number: int, path: bytes) -> Ticket | None:
    facts = downloads.facts_of(tx, number)
    tickets = Announced(*facts).tickets() if facts else []
    return next((ticket for ticket in tickets if ticket.path == path), None)


def _heir_of(tx: Transaction, ticket: Ticket, watch: str) -> Ticket | None:
    """A folder that changed is moved under a later event, with the files that did not change."""
    numbers = downloads.events_of(tx, watch, to_name(ticket.path))
    for number in [number for number in numbers if number > ticket.number][:_HEIRS]:
        heir = _ticket_in(tx, number, ticket.path)
        if heir and (heir.root_id, heir.version) == (ticket.root_id, ticket.version):
            return heir
    return None


def _ticket_for(tx: Transaction, key: Key, links: Links) -> Ticket | None:
    if (number := links.event_of(key)) is not None:
        ticket, fate = _ticket_in(tx, number, key.path), downloads.fate_of(tx, number)
        if ticket and fate and fate.rounds and links.etag(ticket) != key.etag:
            raise Gone("the version that was announced has been replaced")
        return ticket
    for number in downloads.events_of(tx, key.watch, to_name(key.path)):
        ticket = _ticket_in(tx, number, key.path)
        home = ticket and downloads.home_of(tx, ticket.root_id)
        on_s3 = home and home.prefix.startswith("s3://")
        if ticket and on_s3 and ticket.version == b"%d:%b" % (ticket.size, key.etag.encode()):
            return ticket
    return None
