"""Reads the kernel's events. A user has few inotify instances, so many folders share each."""

import asyncio
import os
import struct
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

from inotify_simple import INotify

HEADER = struct.Struct("iIII")
_OVERFLOW = -1  # In place of a watch.

# With several, one folder's burst or overflow touches few of the others.
_MOST_INSTANCES = 16
# Above this many events in a pause's length, reading them less often saves most of the work.
_BURST_EVENTS = 64
_BURST_PAUSE = 0.025


class Listener(Protocol):
    ring: Callable[[], None]

    def digest(self, data: bytes) -> int:
        """Returns how many events there were."""


class Instance:
    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self.listeners: set[Listener] = set()
        self._inotify = INotify(nonblocking=True)
        self._by_watch: dict[int, set[Listener]] = {}
        self._stirred: set[Listener] = set()
        self._burst_start, self._burst_events = 0.0, 0
        self._pause: asyncio.TimerHandle | None = None
        self.loop.add_reader(self._inotify.fileno(), self.read)

    def add_watch(self, listener: Listener, path: str, mask: int) -> int:
        watch: int = self._inotify.add_watch(path, mask)
        self._by_watch.setdefault(watch, set()).add(listener)
        return watch

    def remove_watch(self, listener: Listener, watch: int) -> None:
        self._by_watch[watch].discard(listener)
        if not self._by_watch[watch]:
            del self._by_watch[watch]
            with suppress(OSError):  # The kernel drops a deleted folder's watch by itself.
                self._inotify.rm_watch(watch)

    def read(self) -> None:
        events = 0
        with suppress(BlockingIOError):
            while events < 100_000:
                events += self._hand_out(data := os.read(self._inotify.fileno(), 1 << 16))
                if len(data) <= 1 << 15:
                    break
        if self._pause or not self._stirred:
            return
        if (now := self.loop.time()) - self._burst_start > _BURST_PAUSE:
            self._burst_start, self._burst_events = now, 0
        self._burst_events += events
        if self._burst_events > _BURST_EVENTS:
            self.loop.remove_reader(self._inotify.fileno())
            self._pause = self.loop.call_later(_BURST_PAUSE, self._resume)
        self._ring()

    def _hand_out(self, data: bytes) -> int:
        shares = (
            dict.fromkeys(self.listeners, data) if len(self.listeners) == 1 else self._split(data)
        )
        self._stirred.update(shares)
        return sum(listener.digest(share) for listener, share in shares.items())

    def _split(self, data: bytes) -> dict[Listener, bytes]:
        shares: dict[Listener, list[bytes]] = {}
        offset = 0
        while offset < len(data):
            watch, _, _, length = HEADER.unpack_from(data, offset)
            event = data[offset : (offset := offset + HEADER.size + length)]
            for listener in self.listeners if watch == _OVERFLOW else self._by_watch.get(watch, ()):
                shares.setdefault(listener, []).append(event)
        return {listener: b"".join(events) for listener, events in shares.items()}

    def _ring(self) -> None:
        while self._stirred:
            self._stirred.pop().ring()

    def _resume(self) -> None:
        self._pause = None
        self.loop.add_reader(self._inotify.fileno(), self.read)
        self._ring()
        self.read()

    def leave(self, listener: Listener, watches: list[int]) -> None:
        self.listeners.remove(listener)
        if self.listeners:
            for watch in watches:
                self.remove_watch(listener, watch)
            return
        _instances.remove(self)
        if self._pause:
            self._pause.cancel()
        self.loop.remove_reader(self._inotify.fileno())
        # The kernel takes several milliseconds over this, and a wait's caller need not.
        with suppress(RuntimeError):  # Python is exiting, and the kernel will close it.
            threading.Thread(target=self._inotify.close, daemon=True).start()


_instances: list[Instance] = []


def join(listener: Listener) -> Instance:
    loop = asyncio.get_running_loop()
    own = [instance for instance in list(_instances) if instance.loop is loop]
    if len(own) < _MOST_INSTANCES:
        try:
            own.append(Instance())
            _instances.append(own[-1])
        except OSError:
            if not own:
                raise
    chosen = min(own, key=lambda instance: len(instance.listeners))
    chosen.listeners.add(listener)
    return chosen
