"""The files of an event as they are now, for an action that reads them itself."""

import os
import shutil
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from filebell.actions import payload
from filebell.actions.base import Site
from filebell.model import Delivery, Entry
from filebell.sources.base import Source
from filebell.sources.transfer import Changed, Unreadable


class Originals:
    def __init__(self, source: Source, delivery: Delivery) -> None:
        self._source, self._delivery = source, delivery
        self.files: dict[str, Entry] = {}  # By their path below the event's: "" for a lone file.

    async def find(self) -> None:
        """Raises `Changed` unless they are the version that fired, or else `Unreadable`."""
        delivery, start = self._delivery, len(self._delivery.relpath) - 1
        belows = [relpath[start:] for _, relpath, _, _ in payload.members(delivery)] or [""]
        looks = await self._source.stat([delivery.place + below for below in belows])
        # Only in these cases has the engine let the action start on whatever is there.
        as_it_is = delivery.replayed or delivery.location
        for below, look in zip(belows, looks, strict=True):
            if isinstance(look, OSError):
                raise look
            if look is None:
                raise Unreadable("the file is gone") if as_it_is or delivery.succeeded else Changed
            self.files[below] = look
        if not as_it_is and not self._is_as_fired():
            raise Changed

    def _is_as_fired(self) -> bool:
        delivery, lone = self._delivery, self.files.get("")
        if lone and not self._source.traits.is_local:
            return self._source.same(delivery.version, delivery.fingerprint, lone, 0)
        return sum(file.size for file in self.files.values()) == delivery.size

    async def are_unchanged(self) -> bool:
        files = list(self.files.values())
        looks = await self._source.stat([file.path for file in files])
        for look in looks:
            if isinstance(look, OSError):
                raise look
        return looks == files


@asynccontextmanager
async def downloaded(site: Site, deliveries: Sequence[Delivery]) -> AsyncIterator[list[str]]:
    """A local path for each event. Downloads keep their names, and are removed afterwards."""
    folders = [site.downloads / delivery.id for delivery in deliveries]
    try:
        yield [
            await _download(site.sources[delivery.origin.root_id], delivery, folder)
            for delivery, folder in zip(deliveries, folders, strict=True)
        ]
    finally:
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)


async def _download(source: Source, delivery: Delivery, folder: Path) -> str:
    if source.traits.is_local:
        return delivery.path
    if not delivery.has_file:
        return ""
    originals = Originals(source, delivery)
    await originals.find()
    top = str(folder / delivery.relpath.rstrip("/").rpartition("/")[2])

    async def fetch(below: str) -> None:
        file = originals.files[below]
        os.makedirs(os.path.dirname(top + below), exist_ok=True)
        with open(top + below, "wb") as sink:
            try:
                await source.download(file.path, sink)
            except FileNotFoundError:
                raise Changed from None
            except PermissionError as error:
                raise Unreadable(error.errno, error.strerror or str(error)) from None
        os.utime(top + below, ns=(file.modified, file.modified))

    await source.each(fetch, list(originals.files))
    if not await originals.are_unchanged():
        raise Changed
    for below, file in originals.files.items():
        if (size := os.path.getsize(top + below)) != file.size:
            raise Unreadable(f"the server sent {size} of its {file.size} bytes")
    return top
