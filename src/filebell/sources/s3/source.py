"""A prefix in a bucket."""

import asyncio
import errno
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from filebell.config.address import Address
from filebell.config.connections import Connection
from filebell.model import Entry
from filebell.sources.base import Filter, Page, Source, Traits
from filebell.sources.remote.pool import Pools
from filebell.sources.remote.source import RemoteSource
from filebell.sources.s3 import storing
from filebell.sources.s3.client import endpoint_of
from filebell.sources.s3.listing import OutOfOrder, Walk
from filebell.sources.s3.presigning import Presigner
from filebell.sources.s3.session import S3Session, prefix_of

_DIRECTORY_BUCKETS = ("--x-s3", "--xa-s3")


class S3Source(RemoteSource[S3Session]):
    session_type = S3Session
    traits = Traits(default_settle=0, shows_partial_uploads=False, renames=False, writes_whole=True)

    def __init__(self, address: Address, connection: Connection, pools: Pools) -> None:
        # The pool counts sessions by the endpoint, and names it in errors.
        super().__init__(address, replace(connection, endpoint=endpoint_of(connection)), pools)
        self._lists_in_order = not address.host.endswith(_DIRECTORY_BUCKETS)

    def locate(self, path: str) -> str:
        return f"/{self.address.host}/{super().locate(path).removeprefix('/')}"

    async def walk(self, folder: str, wanted: Filter) -> AsyncGenerator[Page, None]:
        place, begun = self.locate(folder), False

        async def fetch(options: dict[str, Any]) -> bytes:
            return await self.pool.call(lambda session: session.page(place, **options))

        walk = Walk(fetch, prefix_of(place), folder, wanted)
        if self._lists_in_order:
            try:
                async with aclosing(walk.as_listed()) as pages:
                    async for page in pages:
                        begun = begun or bool(page.entries)
                        yield page
                return
            except OutOfOrder:
                self._lists_in_order = False
                if begun:  # What was given out may have a gap, which would look like a deletion.
                    raise
        async with aclosing(walk.sorted()) as pages:
            async for page in pages:
                yield page

    async def receive(
        self, path: str, blocks: AsyncIterator[bytes], size: int, modified: int
    ) -> None:
        await storing.upload(self.pool, self.locate(path), blocks, size)

    async def copy_from(self, origin: Source, file: Entry, target: str) -> bool:
        if not isinstance(origin, S3Source) or origin._account != self._account:
            return False
        await storing.copy(self.pool, origin.locate(file.path), file, self.locate(target))
        return True

    @property
    def _account(self) -> object:
        connection = self.pool.connection
        return connection.endpoint, connection.access_key, connection.secret_key

    def presigner(self) -> Presigner:
        return Presigner(self)

    async def rename(self, path: str, target: str) -> None:
        raise OSError(errno.EXDEV, "S3 cannot rename, so a move takes a copy")

    async def make_folder(self, folder: str) -> None:
        """A prefix needs no making."""
        self._loop = asyncio.get_running_loop()  # For `open`, as a destination is never checked.
