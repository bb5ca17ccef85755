"""Sessions, shared by all that use a connection: a cap a host, deadlines and reconnection."""

import asyncio
import socket
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from filebell import text
from filebell.config.connections import Connection
from filebell.config.secrets import reveal
from filebell.errors import Unavailable, cause
from filebell.sources.remote.session import (
    LoginRefused,
    Refused,
    Session,
    ThreadedSession,
    Unreachable,
)
from filebell.sources.threads import in_own_thread

S = TypeVar("S", bound=Session)
T = TypeVar("T")

_PAUSES = (0.5, 1, 2, 4, 8, 15, 30)
_PAUSES_AFTER_REFUSED_LOGIN = (60, 300, 900)
# OpenSSH starts to drop connections once ten are signing in.
_SIGNING_IN_AT_ONCE = 4
# A server that took fewer sessions than our cap is asked for more again after this long.
_CEILING_LASTS = 300.0


@dataclass(eq=False)
class _Seat:
    pool: "Pool[Any]"
    session: Session | None = None  # None while it is signing in.
    calls: int = 0


@dataclass
class Host:
    """The sessions to one host, whichever connections they are of."""

    seats: list[_Seat] = field(default_factory=list)
    waiters: list["asyncio.Future[None]"] = field(default_factory=list)
    feeders: int = 0  # Waiters that may have what a seated call is waiting for.

    def wake(self, everyone: bool = True) -> None:
        while self.waiters:
            if not (waiter := self.waiters.pop(0)).done():
                waiter.set_result(None)
                if not everyone:
                    return


class Pool(Generic[S]):
    def __init__(self, kind: type[S], connection: Connection, host: Host) -> None:
        self.connection, self._kind, self._host = connection, kind, host
        self._cap = connection.max_connections or kind.default_cap
        self._shared: dict[str, Any] = {}
        self._ceiling = self._cap, 0.0  # And until when.
        self._failure: Refused | None = None
        self._failures, self._pause_until = 0, 0.0
        self._refused_secrets: dict[str, str] | None = None

    @property
    def calls_at_once(self) -> int:
        return self._cap * self._kind.calls_at_once

    @property
    def is_awaited(self) -> bool:
        return any(not waiter.done() for waiter in self._host.waiters)

    @property
    def is_awaited_by_a_feeder(self) -> bool:
        return self._host.feeders > 0

    async def call(
        self, work: Callable[[S], Awaitable[T]], repeatable: bool = True, feeds: bool = False
    ) -> T:
        """Servers drop idle sessions, so work that can be repeated gets a second try."""
        try:
            return await self._call(work, feeds)
        except ConnectionError as error:
            if not repeatable or isinstance(error, Refused):
                raise
        return await self._call(work, feeds)

    async def _call(self, work: Callable[[S], Awaitable[T]], feeds: bool) -> T:
        seat = await self._sit(feeds)
        session: Any = seat.session
        try:
            return await self._with_deadline(session, work(session))
        except (ConnectionError, TimeoutError):
            # What ended this one has most likely ended its idle neighbours too.
            for other in self._seats():
                if other is seat or (other.session and not other.calls):
                    self._drop(other)
            raise
        except asyncio.CancelledError:
            # Its thread is in the middle of an exchange, and only closing the socket frees it.
            if isinstance(session, ThreadedSession) and seat.calls == 1:
                self._drop(seat)
            raise
        finally:
            seat.calls -= 1
            self._host.wake(everyone=any(other.pool is not self for other in self._host.seats))

    async def _with_deadline(self, session: Session, work: Awaitable[T]) -> T:
        loop, limit = asyncio.get_running_loop(), self.connection.timeout
        started = time.monotonic()

        timer: asyncio.TimerHandle

        def look() -> None:
            nonlocal timer
            left = max(started, session.last_progress) + limit - time.monotonic()
            if left > 0:
                timer = loop.call_later(left + 0.001, look)
            else:
                deadline.reschedule(loop.time())

        try:
            async with asyncio.timeout(None) as deadline:
                timer = loop.call_later(limit, look)
                try:
                    result = await work
                finally:
                    timer.cancel()
        except TimeoutError:
            raise TimeoutError(f"no answer from {self._where} for {text.duration(limit)}") from None
        session.progress()
        return result

    def _seats(self) -> list[_Seat]:
        return [seat for seat in self._host.seats if seat.pool is self]

    async def _sit(self, feeds: bool) -> _Seat:
        host = self._host
        while True:
            own = self._seats()
            ready = [seat for seat in own if seat.session and seat.calls < self._kind.calls_at_once]
            if ready:
                seat = min(ready, key=lambda seat: seat.calls)
                seat.calls += 1
                return seat
            if self._may_open(own):
                if opened := await self._open():
                    return opened
                continue
            host.waiters.append(waiter := asyncio.get_running_loop().create_future())
            host.feeders += feeds
            try:
                await waiter
            except asyncio.CancelledError:
                host.wake()  # It may have been this waiter's turn.
                raise
            finally:
                host.feeders -= feeds

    def _may_open(self, own: list[_Seat]) -> bool:
        host, (ceiling, until) = self._host, self._ceiling
        signing_in = [seat for seat in host.seats if not seat.session]
        # The first goes alone, so that a wrong password is tried once.
        if len(signing_in) >= _SIGNING_IN_AT_ONCE or (own and not any(s.session for s in own)):
            return False
        if own and len(own) >= ceiling and time.monotonic() < until:
            return False
        if len(host.seats) >= self._cap and not own:
            for seat in [seat for seat in host.seats if seat.session and not seat.calls][:1]:
                self._drop(seat)
        return len(host.seats) < self._cap

    async def _open(self) -> _Seat | None:
        """None if the server will take no more sessions than it has."""
        seat = _Seat(self, calls=1)
        self._host.seats.append(seat)
        try:
            seat.session = await self._sign_in()
        except Refused:
            if not (working := sum(other.session is not None for other in self._seats())):
                raise
            self._ceiling = working, time.monotonic() + _CEILING_LASTS
            return None
        finally:
            if seat.session is None:
                self._drop(seat)
            self._host.wake()
        return seat

    async def _sign_in(self) -> Session:
        paused = self._failure if time.monotonic() < self._pause_until else None
        if paused and self._refused_secrets is None:
            raise paused.with_traceback(None)
        session, secrets = self._kind(self.connection, self._shared), None
        try:
            stored = self.connection.secrets.items()
            secrets = {key: await in_own_thread(reveal, secret) for key, secret in stored}
            if paused and secrets == self._refused_secrets:  # A rotated one is tried at once.
                raise paused.with_traceback(None)
            await self._with_deadline(session, session.connect(secrets))
        except BaseException as error:
            session.abort()
            if error is paused or not isinstance(error, OSError | Unavailable):
                raise
            self._failure = self._explain(error)
            refused = isinstance(error, LoginRefused)
            self._failures = (
                self._failures + 1 if refused == (self._refused_secrets is not None) else 1
            )
            self._refused_secrets = secrets if refused else None
            pauses = _PAUSES_AFTER_REFUSED_LOGIN if refused else _PAUSES
            self._pause_until = time.monotonic() + pauses[min(self._failures, len(pauses)) - 1]
            raise self._failure from None
        self._failure, self._failures, self._refused_secrets = None, 0, None
        return session

    @property
    def _where(self) -> str:
        address = self.connection.address
        return self.connection.endpoint or address.server.rpartition("@")[2].rpartition("/")[2]

    def _explain(self, error: OSError | Unavailable) -> Refused:
        if isinstance(error, Refused):
            return error
        if isinstance(error, Unavailable):
            return Refused(error.problem, error.hint)
        if isinstance(error, socket.gaierror):
            host = self.connection.address.host
            return Unreachable(
                f"the name lookup of {host} failed", "Check its spelling, and your DNS."
            )
        if isinstance(error, ConnectionRefusedError):
            hint = "Check the port, and that the server is running."
            return Unreachable(f"{self._where} refused the connection", hint)
        problem = (
            cause(error)
            if isinstance(error, TimeoutError)
            else f"cannot reach {self._where}: {cause(error)}"
        )
        return Unreachable(problem, "Check the address, and any firewall on the way.")

    def _drop(self, seat: _Seat) -> None:
        if seat in self._host.seats:
            self._host.seats.remove(seat)
            if seat.session:
                seat.session.abort()
            self._host.wake()

    def close(self) -> None:
        for seat in self._seats():
            self._drop(seat)


class Pools:
    """One for each event loop. All sources opened through it share its sessions."""

    def __init__(self) -> None:
        self._hosts: dict[tuple[str, int], Host] = {}
        self._pools: dict[Connection, Pool[Any]] = {}

    def pool(self, kind: type[S], connection: Connection) -> Pool[S]:
        if connection not in self._pools:
            address = connection.address
            place = connection.endpoint or address.host, address.port or kind.default_port
            self._pools[connection] = Pool(kind, connection, self._hosts.setdefault(place, Host()))
        return self._pools[connection]

    def close(self) -> None:
        for pool in self._pools.values():
            pool.close()
