"""A thread that runs one child process at a time, and passes its output through."""

import asyncio
import fcntl
import math
import os
import select
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, NamedTuple, TypeVar

from filebell.actions.outlet import Outlet

T = TypeVar("T")

_KEPT_BYTES = 4096
_PIPE_BYTES = 1 << 16
_TIMEOUT_GRACE = 5.0
_SHUTDOWN_GRACE = 0.5
_TICK = 0.1
# Above the low numbers that shell scripts open for themselves, and below their favourite, 200.
_LOCK_DESCRIPTORS = 100


class Job(NamedTuple):
    program: str
    argv: list[str]
    environment: Mapping[bytes, bytes]
    timeout: float | None


class Ending(NamedTuple):
    code: int | None  # Minus the signal, if one ended it. None after a timeout.
    output: str  # The end of it.


class Slot:
    """Starting a process blocks until it runs, so the event loop leaves that to this thread.

    Its two pipes serve one child after another, which is much cheaper than new ones for each.
    """

    def __init__(self, stdout: Outlet, stderr: Outlet, lock: str) -> None:
        self._lock, self._loop = lock, asyncio.get_running_loop()
        self._orders: SimpleQueue[tuple[Callable[[], Any], asyncio.Future[Any]] | None]
        self._orders = SimpleQueue()
        self._abandoned = False
        self._tail = bytearray()
        self._nothing = os.open(os.devnull, os.O_RDONLY)
        (out, self._stdout), (err, self._stderr) = os.pipe(), os.pipe()
        self._outlets = {out: stdout, err: stderr}
        self._poll = select.poll()
        for pipe in self._outlets:
            self._poll.register(pipe, select.POLLIN)
        threading.Thread(target=self._serve, name="filebell slot", daemon=True).start()

    async def call(self, work: Callable[[], T]) -> T:
        """Runs it in the slot's thread. Cancelling this ends the child and all that it started."""
        try:
            return await self.submit(work)
        except asyncio.CancelledError:
            await self.abandon()
            raise

    def submit(self, work: Callable[[], T]) -> "asyncio.Future[T]":
        result: asyncio.Future[T] = self._loop.create_future()
        self._orders.put((work, result))
        return result

    async def abandon(self) -> None:
        self._abandoned = True
        await self.submit(lambda: None)

    def close(self) -> None:
        self._orders.put(None)

    def _serve(self) -> None:
        while order := self._orders.get():
            work, future = order
            try:
                result = work()
            except Exception as error:
                result = error
            with suppress(RuntimeError):  # The loop has closed.
                self._loop.call_soon_threadsafe(_resolve, future, result)
        for descriptor in (*self._outlets, self._stdout, self._stderr, self._nothing):
            os.close(descriptor)

    def run(self, job: Job) -> Ending:
        """Only for the work that is given to this slot."""
        self._tail.clear()
        # Opened anew for each child, so that a daemon left by an earlier one holds no lock.
        opened = os.open(self._lock, os.O_RDONLY | os.O_CREAT, 0o600)
        try:
            lock = fcntl.fcntl(opened, fcntl.F_DUPFD_CLOEXEC, _LOCK_DESCRIPTORS)
        finally:
            os.close(opened)
        try:
            fcntl.flock(lock, fcntl.LOCK_SH)
            # In a session of its own, it is spared the terminal's Ctrl-C, and can be ended whole.
            child = subprocess.Popen(
                job.argv,
                executable=job.program,
                env=job.environment,
                stdin=self._nothing,
                stdout=self._stdout,
                stderr=self._stderr,
                pass_fds=[lock],
                start_new_session=True,
            )
            code = self._supervise(child, job.timeout)
        finally:
            fcntl.flock(lock, fcntl.LOCK_UN)
            os.close(lock)
        return Ending(code, self._tail.decode(errors="replace").replace("\0", "\ufffd"))

    def _supervise(self, child: "subprocess.Popen[bytes]", timeout: float | None) -> int | None:
        deadline = time.monotonic() + (timeout or math.inf)
        if self._relay(child, lambda: self._abandoned or time.monotonic() > deadline):
            return child.wait()
        _signal_group(child.pid, signal.SIGTERM)
        asked = time.monotonic()

        def has_had_its_time() -> bool:
            grace = _SHUTDOWN_GRACE if self._abandoned else _TIMEOUT_GRACE
            return time.monotonic() > asked + grace

        self._relay(child, has_had_its_time)
        _signal_group(child.pid, signal.SIGKILL)
        child.wait()
        return None

    def _relay(self, child: "subprocess.Popen[bytes]", give_up: Callable[[], bool]) -> bool:
        """Passes output on until the child has ended, and says whether it has."""
        try:
            handle, pause = os.pidfd_open(child.pid), _TICK
            self._poll.register(handle, select.POLLIN)
        except (AttributeError, OSError):  # Not Linux, or older than 5.3.
            handle, pause = None, 0.001
        try:
            while True:
                ended = handle is None and child.poll() is not None
                for descriptor, _ in self._poll.poll(0 if ended else pause * 1000):
                    if descriptor == handle:
                        ended = True
                    else:
                        self._pass_on(descriptor, give_up)
                if ended or give_up():
                    return ended
                pause = min(pause * 1.5, _TICK)
        finally:
            if handle is not None:
                self._poll.unregister(handle)
                os.close(handle)

    def _pass_on(self, pipe: int, give_up: Callable[[], bool]) -> None:
        data = os.read(pipe, _PIPE_BYTES)
        self._tail += data
        del self._tail[:-_KEPT_BYTES]
        with suppress(
            OSError
        ):  # A stream of ours that is closed or full must not fail the command.
            self._outlets[pipe].write(data, give_up)


def _resolve(future: "asyncio.Future[Any]", result: object) -> None:
    if future.done():
        return
    if isinstance(result, Exception):
        future.set_exception(result)
    else:
        future.set_result(result)


def _signal_group(pid: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, number)
