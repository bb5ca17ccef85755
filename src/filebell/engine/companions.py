"""Moves or deletes markers and checksum files, once no file in place needs them."""

import asyncio
import posixpath
from contextlib import nullcontext, suppress

from filebell.config.definitions import Readiness
from filebell.detect.companions import companion_of, identity, read_identity
from filebell.engine.books import Books
from filebell.engine.recent import Recent
from filebell.engine.root import Root
from filebell.engine.verifier import named_files, read_digests
from filebell.errors import Unavailable
from filebell.ledger import history
from filebell.model import Delivery, Entry
from filebell.sources import transfer
from filebell.text import to_name

# A marker counts as soon as it exists, and its sender may take a moment more to write it.
_FINISHING = 2 * 10**9


class Companions:
    def __init__(self, root: Root, readiness: Readiness, books: Books) -> None:
        self._books, self._checksum = books, readiness.checksum
        self._awaited: Recent[str, tuple[Entry, list[str]]] = Recent()
        self._root, self._source = root, root.source
        self._templates = readiness.companions
        self._shared_turn = asyncio.Lock()
        # By folder: the number of the last event that its listing is known to cover, and
        # the files that need each companion.
        self._listed: Recent[str, tuple[int, dict[str, set[str]]]] = Recent()

    async def follow(
        self, delivery: Delivery, folder: str | None, newest: int, resumed: bool
    ) -> None:
        """Moves an event's companions to `folder`, or deletes them. `newest` is the last event."""
        stored = delivery.details.companions if delivery.details else []
        for path in map(to_name, stored):
            if path.startswith(delivery.relpath) and delivery.relpath.endswith("/"):
                continue  # It went with its folder.
            name = posixpath.basename(path)
            place = posixpath.join(posixpath.dirname(delivery.place), name)
            own = any(
                "{name}" in t and companion_of(delivery.relpath, t) == path for t in self._templates
            )
            async with nullcontext() if own else self._shared_turn:
                if place == path and await self._is_needed(path, own, delivery, newest):
                    continue
                await self._take(place, folder, delivery, resumed)

    async def _take(
        self, place: str, folder: str | None, delivery: Delivery, resumed: bool
    ) -> None:
        [look] = await self._source.stat([place])
        if isinstance(look, OSError):
            raise look
        if look is None and not await self._root.check():
            raise Unavailable("its folder is unavailable")
        details = delivery.details
        used = (
            [read_identity(known)[0] for known in (details.marker, details.checksum) if known]
            if details
            else []
        )
        if look is None or (not place.startswith("/") and look.modified > max(used) + _FINISHING):
            return  # A newer one is for a file that is yet to come.
        with suppress(transfer.Changed):
            if folder is None:
                await self._source.remove(look)
            else:
                target = posixpath.join(folder, posixpath.basename(place))
                await transfer.move(self._source, look, target, delivery.id, resumed)

    async def _is_needed(self, companion: str, own: bool, delivery: Delivery, newest: int) -> bool:
        if await self._source.exists(delivery.relpath.rstrip("/")):
            return True
        if own:
            return False
        folder = companion[: companion.rfind("/") + 1]
        # Every file that a marker vouches for was there before the event that it let fire.
        if self._listed.get(folder, (0,))[0] < delivery.number:
            self._listed[folder] = newest, await self._list(folder)
        needing = self._listed[folder][1].get(companion, set())
        needing.discard(delivery.relpath)
        while needing:
            path = needing.pop()
            if await self._source.exists(path.rstrip("/")):
                needing.add(path)
                return True
        is_list = posixpath.basename(companion) == self._checksum
        return is_list and await self._names_a_file_to_come(companion)

    async def _names_a_file_to_come(self, path: str) -> bool:
        """A list of checksums may be sent before its files. It stays until each has fired by it."""
        [listed_in] = await self._source.stat([path])
        if not isinstance(listed_in, Entry):
            return False
        if self._awaited.get(path, (None,))[0] != listed_in:
            digests = await asyncio.to_thread(read_digests, self._root.view, listed_in)
            self._awaited[path] = listed_in, named_files(self._root.view, listed_in, digests)
        awaited = self._awaited[path][1]
        while awaited:
            wanted = history.Filter(file=(self._root.origin.root_id, awaited[-1]))
            events = await self._books.read(history.latest, wanted)
            if not any(e.details and e.details.checksum == identity(listed_in) for e in events):
                return True
            awaited.pop()
        return False

    async def _list(self, folder: str) -> dict[str, set[str]]:
        needing: dict[str, set[str]] = {}
        async for page in self._source.scan(folder, transfer.TopLevel(self._root.view.selector)):
            for entry in page.entries:
                for template in self._templates:
                    needing.setdefault(companion_of(entry.path, template), set()).add(entry.path)
        return needing
