"""Passes work between the event loop and threads that may block for long."""

import asyncio
import io
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent import futures
from typing import Any, BinaryIO, ParamSpec, TypeVar, cast

P = ParamSpec("P")
T = TypeVar("T")


async def in_own_thread(function: Callable[..., T], *arguments: Any) -> T:
    """For work that waits on a server. A few such would use up the loop's own threads."""
    threads = futures.ThreadPoolExecutor(1, "filebell transfer")
    try:
        return await asyncio.get_running_loop().run_in_executor(threads, function, *arguments)
    finally:
        threads.shutdown(wait=False)


def blocking(
    function: Callable[P, Awaitable[T]], loop: asyncio.AbstractEventLoop | None = None
) -> Callable[P, T]:
    """Lets a thread call a function of the loop, by default the running one."""
    home = loop or asyncio.get_running_loop()

    def call(*arguments: P.args, **options: P.kwargs) -> T:
        async def run() -> T:
            return await function(*arguments, **options)

        if not home.is_closed():
            result = asyncio.run_coroutine_threadsafe(run(), home)
            while not home.is_closed():  # Or this thread would keep the process from ending.
                if futures.wait([result], timeout=0.2).done:
                    return result.result()
        raise ConnectionAbortedError("the watch has stopped")

    return call


async def end(task: "asyncio.Future[Any]") -> None:
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)


class Feed:
    """Keeps one block ahead of its reader. The last is empty."""

    def __init__(self, blocks: AsyncIterator[bytes]) -> None:
        self._blocks, self._is_closed = blocks, False
        self.upcoming = asyncio.ensure_future(anext(blocks, b""))

    async def take(self) -> bytes:
        block = await self.upcoming
        if self._is_closed:
            raise ConnectionAbortedError("the copy was given up")
        if block:
            self.upcoming = asyncio.ensure_future(anext(self._blocks, b""))
        return block

    def as_file(self) -> BinaryIO:
        """For a thread that reads to the end, and takes blocks of any size."""
        take = blocking(self.take)

        class File(io.RawIOBase):
            def read(self, size: int = -1) -> bytes:
                return take()

        return cast(BinaryIO, File())

    async def aclose(self) -> None:
        self._is_closed = True
        await end(self.upcoming)
