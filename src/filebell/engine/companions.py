"""Moves or deletes markers and checksum files, once no file in place needs them."""

import asyncio
import posixpath
from contextlib import nullcontext, suppress

from filebell.config.definitions import Readiness
from filebell.detect.companions import companion_of
from filebell.engine.root import Root
from filebell.model import Delivery
from filebell.sources import transfer
from filebell.text import to_name


class Companions:
    def __init__(self, root: Root, readiness: Readiness) -> None:
        self._root, self._source = root, root.source
        self._templates = [name for name in (readiness.marker, readiness.checksum) if name]
        self._shared_turn = asyncio.Lock()
        # For one folder: the number of the last event that its listing is known to cover, and
        # the files that need each companion.
        self._listed: dict[str, tuple[int, dict[str, set[str]]]] = {}

    async def follow(
        self, delivery: Delivery, came_from: str, folder: str | None, newest: int, resumed: bool
    ) -> None:
        """Moves an event's companions to `folder`, or deletes them. `newest` is the last event."""
        stored = delivery.details.companions if delivery.details else []
        for path in map(to_name, stored):
            if path.startswith(delivery.relpath) and delivery.relpath.endswith("/"):
                continue  # It went with its folder.
            name = posixpath.basename(path)
            place = posixpath.join(posixpath.dirname(came_from), name)
            own = any(
                "{name}" in t and companion_of(delivery.relpath, t) == path for t in self._templates
            )
            async with nullcontext() if own else self._shared_turn:
                if place == path and await self._is_needed(path, own, delivery, newest):
                    continue
                await self._take(place, folder, delivery.id, resumed)

    async def _take(self, place: str, folder: str | None, event_id: str, resumed: bool) -> None:
        [look] = await self._source.stat([place])
        if isinstance(look, OSError):
            raise look
        if look is None:
            return
        with suppress(transfer.Changed):  # A newer one, for a file that is yet to come.
            if folder is None:
                await self._source.remove(look)
            else:
                target = posixpath.join(folder, posixpath.basename(place))
                await transfer.move(self._source, look, target, event_id, resumed)

    async def _is_needed(self, companion: str, own: bool, delivery: Delivery, newest: int) -> bool:
        if await self._source.exists(delivery.relpath.rstrip("/")):
            return True
        if own:
            return False
        folder = companion[: companion.rfind("/") + 1]
        # Every file that a marker vouches for was there before the event that it let fire.
        if self._listed.get(folder, (0,))[0] < delivery.number:
            self._listed = {folder: (newest, await self._list(folder))}
        needing = self._listed[folder][1].get(companion, set())
        needing.discard(delivery.relpath)
        while needing:
            path = needing.pop()
            if await self._source.exists(path.rstrip("/")):
                needing.add(path)
                return True
        return False

    async def _list(self, folder: str) -> dict[str, set[str]]:
        needing: dict[str, set[str]] = {}
        async for page in self._source.scan(folder, _OneFolder(self._root)):
            for entry in page.entries:
                for template in self._templates:
                    needing.setdefault(companion_of(entry.path, template), set()).add(entry.path)
        return needing


class _OneFolder:
    descends = False

    def __init__(self, root: Root) -> None:
        self._selector = root.view.selector

    def wants(self, path: str) -> bool:
        return self._selector.wants(path)

    def enters(self, folder: str) -> bool:
        return False
