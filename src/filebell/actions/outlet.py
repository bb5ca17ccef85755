"""Writes to stdout or stderr without blocking the event loop."""

import asyncio
import os
import select
from collections.abc import Callable
from stat import S_ISREG


class Outlet:
    """The descriptor is shared with other processes, so it must be left in blocking mode."""

    def __init__(
        self, descriptor: int, before_writing: Callable[[bytes], None] | None = None
    ) -> None:
        self.descriptor = descriptor
        self.is_file = S_ISREG(os.fstat(descriptor).st_mode)
        self._before_writing = before_writing
        self._poll = select.poll()
        self._poll.register(descriptor, select.POLLOUT)

    def is_broken(self) -> bool:
        return any(mask & (select.POLLERR | select.POLLHUP) for _, mask in self._poll.poll(0))

    def write_some(self, data: bytes, start: int) -> int:
        """Writes what fits now, and returns the offset reached.

        A pipe takes up to PIPE_BUF bytes whole, so a crash leaves no half line in it.
        """
        if self._before_writing:
            self._before_writing(data)
        if self.is_file:
            return start + os.write(self.descriptor, data[start:])
        if not self._poll.poll(0):
            return start
        end = data.rfind(b"\n", start, start + select.PIPE_BUF) + 1 or start + select.PIPE_BUF
        try:
            return start + os.write(self.descriptor, data[start:end])
        except BlockingIOError:
            return start

    async def wait_for_room(self) -> None:
        """Returns after a fifth of a second at most, so that the caller can give up."""
        waiting = select.poll()
        waiting.register(self.descriptor, select.POLLOUT)
        # A reader that keeps up makes room sooner than a thread would wake.
        if not waiting.poll(1):
            await asyncio.to_thread(waiting.poll, 200)

    async def write(self, data: bytes) -> None:
        written = 0
        while written < len(data):
            if (reached := self.write_some(data, written)) == written:
                await self.wait_for_room()
            written = reached
