"""The iterators that `watch` and `awatch` return.

They are not generators, so that leaving a loop stops the watch at once, also under asyncio.
"""

import asyncio
import threading
import weakref
from contextlib import suppress
from typing import Self

from filebell.actions.event import Event
from filebell.api.session import Session


class _Base:
    def __init__(self, session: Session) -> None:
        self._session, self._handover = session, session.handover
        self._finalizer = weakref.finalize(self, session.close)

    def close(self) -> None:
        """Stops the watch. An event that is neither done nor failed will come again."""
        self._finalizer()


class Watcher(_Base):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._arrival = threading.Event()
        self._wake = self._arrival.set

    def __iter__(self) -> Self:
        self._handover.give_back()
        return self

    def __next__(self) -> Event:
        while not (delivery := self._handover.take(self._wake)):
            self._arrival.wait()
            self._arrival.clear()
            if self._handover.ended:
                self._session.raise_error()
                raise StopIteration
        return Event(delivery, self._handover)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncWatcher(_Base):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._arrival = arrival = asyncio.Event()
        self._loops = loops = list[asyncio.AbstractEventLoop]()

        def wake() -> None:  # No method: the engine must hold no reference to the iterator.
            with suppress(RuntimeError):  # The loop has closed.
                loops[0].call_soon_threadsafe(arrival.set)

        self._wake = wake

    def __aiter__(self) -> Self:
        self._handover.give_back()
        return self

    async def __anext__(self) -> Event:
        if not self._loops:
            self._loops.append(asyncio.get_running_loop())
        while not (delivery := self._handover.take(self._wake)):
            await self._arrival.wait()
            self._arrival.clear()
            if self._handover.ended:
                self._session.raise_error()
                raise StopAsyncIteration
        return Event(delivery, self._handover)

    async def aclose(self) -> None:
        await asyncio.to_thread(self.close)

    async def __aenter__(self) -> Self:
        """Returns once no file can be missed."""
        await asyncio.shield(asyncio.wrap_future(self._session.watching))
        self._session.raise_error()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
