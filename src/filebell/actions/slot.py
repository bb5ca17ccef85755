"""Runs one child process at a time, passing its output through and keeping the end of it."""

import asyncio
import fcntl
import os
import signal
from collections.abc import Mapping
from contextlib import suppress

from filebell.actions.outlet import Outlet

_KEPT_BYTES = 4096
_PIPE_BYTES = 1 << 16
_TERMINATION_GRACE = 5.0
# Clear of the low numbers, and of 200, that shell scripts open for themselves.
_LOCK_DESCRIPTOR = 137
# Python ignores these, and an ignored signal stays so in a child.
_DEFAULT_SIGNALS = (signal.SIGPIPE, signal.SIGXFSZ)


class _Relay:
    """A pipe from the children to one of our own streams."""

    def __init__(self, outlet: Outlet, tail: bytearray) -> None:
        self._outlet, self._tail = outlet, tail
        self._source, self.sink = os.pipe()
        os.set_blocking(self._source, False)
        self._passing: asyncio.Task[None] | None = None
        self._loop = asyncio.get_running_loop()
        self._loop.add_reader(self._source, self._read)

    def _read(self) -> None:
        try:
            data = os.read(self._source, _PIPE_BYTES)
        except BlockingIOError:
            return
        self._tail += data
        del self._tail[:-_KEPT_BYTES]
        # A stream of ours that is closed or full must not fail the command.
        with suppress(OSError):
            if rest := data[self._outlet.write_some(data, 0) :]:
                self._loop.remove_reader(self._source)
                self._passing = asyncio.create_task(self._pass_on(rest))

    async def _pass_on(self, data: bytes) -> None:
        with suppress(OSError):
            await self._outlet.write(data)
        self._passing = None
        self._loop.add_reader(self._source, self._read)

    async def drain(self) -> None:
        """Passes on what a child that has ended left in the pipe."""
        if self._passing:
            await self._passing
        self._read()
        if self._passing:
            await self._passing

    def close(self) -> None:
        if self._passing:
            self._passing.cancel()
        self._loop.remove_reader(self._source)
        os.close(self._source)
        os.close(self.sink)


class Slot:
    """Its pipes serve one child after another, which is much cheaper than two new ones each."""

    def __init__(self, stdout: Outlet, stderr: Outlet, lock: str) -> None:
        self._tail, self._lock = bytearray(), lock
        self._relays = _Relay(stdout, self._tail), _Relay(stderr, self._tail)
        self._streams = [
            (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
            (os.POSIX_SPAWN_DUP2, self._relays[0].sink, 1),
            (os.POSIX_SPAWN_DUP2, self._relays[1].sink, 2),
        ]

    @property
    def output(self) -> str:
        """The end of the last child's output."""
        return self._tail.decode(errors="replace").replace("\0", "\ufffd")

    async def run(
        self, program: str, argv: list[str], env: Mapping[bytes, bytes], timeout: float | None
    ) -> int | None:
        """Returns the exit code, minus the signal that ended it, or None after a timeout."""
        self._tail.clear()
        # Opened anew for each child, so that a daemon left by an earlier one holds no lock.
        lock = os.open(self._lock, os.O_RDONLY | os.O_CREAT, 0o600)
        try:
            fcntl.flock(lock, fcntl.LOCK_SH)
            # In a group of its own, it is spared the terminal's Ctrl-C, and can be ended whole.
            pid = os.posix_spawn(
                program,
                argv,
                env,
                file_actions=[*self._streams, (os.POSIX_SPAWN_DUP2, lock, _LOCK_DESCRIPTOR)],
                setsid=True,
                setsigdef=_DEFAULT_SIGNALS,
            )
            code = await _supervise(pid, timeout)
        finally:
            fcntl.flock(lock, fcntl.LOCK_UN)
            os.close(lock)
        for relay in self._relays:
            await relay.drain()
        return code

    def close(self) -> None:
        for relay in self._relays:
            relay.close()


async def _supervise(pid: int, timeout: float | None) -> int | None:
    ended = _ending(pid)
    try:
        if timeout is None:
            return await asyncio.shield(ended)
        return await asyncio.wait_for(asyncio.shield(ended), timeout)
    except TimeoutError:
        await _end_group(pid, ended, _TERMINATION_GRACE)
        return None
    except asyncio.CancelledError:
        await _end_group(pid, ended, grace=0.5)
        raise


async def _end_group(pid: int, ended: "asyncio.Future[int]", grace: float) -> None:
    try:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGTERM)
        await asyncio.wait([ended], timeout=grace)
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)
    await ended


def _ending(pid: int) -> "asyncio.Future[int]":
    loop = asyncio.get_running_loop()
    ended: asyncio.Future[int] = loop.create_future()

    def reap() -> bool:
        reaped, status = os.waitpid(pid, os.WNOHANG)
        if reaped and not ended.done():
            ended.set_result(os.waitstatus_to_exitcode(status))
        return bool(reaped)

    def on_exit() -> None:
        loop.remove_reader(handle)
        os.close(handle)
        reap()

    def poll(delay: float) -> None:
        if not reap():
            loop.call_later(delay, poll, min(delay * 1.5, 0.05))

    try:
        handle = os.pidfd_open(pid)
    except (AttributeError, OSError):  # Not Linux, or older than 5.3.
        poll(0.001)
    else:
        loop.add_reader(handle, on_exit)
    return ended
