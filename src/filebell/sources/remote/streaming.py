"""Reads and writes at the pace of another party, which may be waiting for the very same session.

So a stalled transfer gives its session up when that is needed, and later goes on where it was.
"""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, suppress
from typing import Any

from filebell.sources.remote.pool import Pool
from filebell.sources.remote.session import Refused, Session, Wanted
from filebell.sources.threads import Feed, end

AHEAD = 8 << 20
_LONGEST_STALL = 1.0
_LOOK_EVERY = 0.01


class _Stalled(OSError):
    """Ends a session's read as a full disk would, which leaves the session fit for use."""


async def read(
    pool: Pool[Any], path: str, version: bytes, start: int, stop: int
) -> AsyncGenerator[bytes, None]:
    blocks: asyncio.Queue[bytes] = asyncio.Queue()
    received = given = start

    async def fetch(session: Session) -> None:
        async def take(block: bytes) -> None:
            nonlocal received
            blocks.put_nowait(block)
            received, since = received + len(block), time.monotonic()
            while received - given >= AHEAD and received < stop:
                if pool.is_awaited or time.monotonic() > since + _LONGEST_STALL:
                    raise _Stalled
                await asyncio.sleep(_LOOK_EVERY)
                session.progress()

        if received < stop or not stop:
            await session.read(path, take, Wanted(version, received, stop))

    async def fill() -> None:
        while True:
            with suppress(_Stalled):
                return await pool.call(fetch, feeds=True)
            await blocks.join()

    filling = asyncio.create_task(fill())
    filling.add_done_callback(lambda _: blocks.put_nowait(b""))
    try:
        while block := await blocks.get():
            given += len(block)
            blocks.task_done()
            yield block
        filling.result()
    finally:
        await end(filling)


async def write(pool: Pool[Any], path: str, blocks: AsyncIterator[bytes], modified: int) -> None:
    feed, sent, may_repeat = Feed(blocks), 0, True

    async def store(session: Session) -> None:
        async def give() -> bytes:
            nonlocal sent
            while not feed.upcoming.done():
                await asyncio.wait([feed.upcoming], timeout=_LOOK_EVERY)
                session.progress()
                # For nothing less than a possible deadlock, since some servers cannot append.
                if not feed.upcoming.done() and pool.is_awaited_by_a_feeder:
                    return b""
            # The origin's failure is raised below, where the pool cannot take it for this server's.
            if feed.upcoming.exception():
                return b""
            sent += len(block := await feed.take())
            return block

        await session.write(path, give, modified, sent)

    async with aclosing(feed):
        while await feed.upcoming or not sent:
            before = sent
            try:
                await pool.call(store, repeatable=False)
            except ConnectionError as error:  # Servers drop idle sessions.
                if sent > before or not may_repeat or isinstance(error, Refused):
                    raise
                may_repeat = False
            else:
                if not sent:
                    return
