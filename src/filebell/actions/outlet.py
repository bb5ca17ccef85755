"""Writes to stdout or stderr without ever being stuck there."""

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
        self.has_been_written = False
        self._before_writing = before_writing

    def wait_for_room(self, seconds: float) -> int:
        """The poll events that ended the wait, or 0."""
        waiting = select.poll()
        waiting.register(self.descriptor, select.POLLOUT)
        return next((events for _, events in waiting.poll(seconds * 1000)), 0)

    def is_broken(self) -> bool:
        return bool(self.wait_for_room(0) & (select.POLLERR | select.POLLHUP))

    def write_some(self, data: bytes, start: int, patience: float) -> int:
        """Writes what fits within that many seconds, and returns the offset reached.

        A pipe takes up to PIPE_BUF bytes whole, so a crash leaves no half line in it.
        """
        end, self.has_been_written = len(data), True
        if not self.is_file:
            if not self.wait_for_room(patience):
                return start
            if end - start > select.PIPE_BUF:
                end = data.rfind(b"\n", start, start + select.PIPE_BUF) + 1
                end = end or start + select.PIPE_BUF
        if self._before_writing:
            self._before_writing(data)
        try:
            return start + os.write(self.descriptor, data[start:end])
        except BlockingIOError:
            return start

    def write(self, data: bytes, give_up: Callable[[], bool]) -> None:
        """Blocks, so it is for a thread."""
        written = 0
        while written < len(data):
            reached = self.write_some(data, written, patience=0.1)
            if reached == written and give_up():
                return
            written = reached
