"""A folder on an SMB share."""

import asyncio
from collections.abc import AsyncGenerator, Callable

from filebell.errors import Unavailable
from filebell.model import WRITTEN
from filebell.sources.base import Filter, Page, Traits
from filebell.sources.remote.source import RemoteSource
from filebell.sources.smb import notify
from filebell.sources.smb.session import SmbSession


class SmbSource(RemoteSource[SmbSession]):
    session_type = SmbSession
    traits = Traits(default_settle=10, sees_writers=True)

    _ring: Callable[[], None] | None = None
    _following: "asyncio.Task[None] | None" = None
    _below_too = False

    async def check(self) -> dict[str, str]:
        if self.locate("") == "/":
            server = self.address.server
            raise Unavailable(f"{server} names no share", f"Write it like {server}/share/folder.")
        return await super().check()

    def listen(self, ring: Callable[[], None]) -> None:
        self.close()
        self._ring = ring
        following = notify.follow(self.pool, self.locate(""), self._below_too, self._hear)
        self._following = asyncio.create_task(following)

    def walk(self, folder: str, wanted: Filter) -> AsyncGenerator[Page, None]:
        # Not sooner: a busy tree below a folder that is watched alone would cause overflows.
        if wanted.descends and not folder and not self._below_too:
            self._below_too = True
            if self._ring:
                self.listen(self._ring)
        return super().walk(folder, wanted)

    def _hear(self, paths: list[str] | None) -> None:
        if not self._ring:
            return
        if paths is None:
            self.hints.lost = True
        else:
            self.hints.files.update(dict.fromkeys(paths, WRITTEN))
        self._ring()

    def close(self) -> None:
        if self._following:
            self._following.cancel()
        self._following = self._ring = None
