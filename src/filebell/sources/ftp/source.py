"""A watched folder on an FTP or FTPS server."""

import errno
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import replace
from typing import cast

from filebell.model import Entry
from filebell.sources.base import Filter, Page, Traits
from filebell.sources.ftp import shifts
from filebell.sources.ftp.browser import garbled_cause
from filebell.sources.ftp.decoding import MINUTE, Contents
from filebell.sources.ftp.session import FtpSession
from filebell.sources.remote import walking
from filebell.sources.remote.source import RemoteSource


class FtpSource(RemoteSource[FtpSession]):
    session_type = FtpSession
    traits = Traits(default_settle=30, mtime_step=1)
    looks_a_call = 200
    tries_home = True

    async def check(self) -> dict[str, str]:
        volume = await super().check()
        try:
            exact = await self.pool.call(FtpSession.knows_seconds)
        except OSError as error:
            raise self.unavailable(error) from None
        self.traits = replace(self.traits, mtime_step=1 if exact else MINUTE)
        return volume

    def same(self, version: bytes, fingerprint: bytes, probed: Entry, signs: int) -> bool:
        return shifts.is_same(version, probed)

    async def _contents(self, folder: str, wants: Callable[[str], bool]) -> Contents:
        return cast(Contents, await super().list_folder(folder, wants))

    async def list_folder(self, folder: str, wants: Callable[[str], bool]) -> Contents:
        """Whole, or not at all: its callers take a file that is not listed for gone."""
        found = await self._contents(folder, wants)
        if found.garbled:
            raise OSError(errno.EIO, garbled_cause(found))
        return found

    async def walk(self, folder: str, wanted: Filter) -> AsyncGenerator[Page, None]:
        """A line that cannot be read could be any file's, so its folder counts as partly read."""
        partial: dict[str, str] = {}

        async def list_folder(below: str, wants: Callable[[str], bool]) -> Contents:
            found = await self._contents(below, wants)
            if found.garbled:
                partial[below] = garbled_cause(found)
            return found

        async with aclosing(walking.walk(list_folder, folder, wanted, self.calls_at_once)) as pages:
            async for page in pages:
                page.unreadable |= partial
                partial.clear()
                yield page
