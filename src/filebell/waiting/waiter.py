"""One wait, from its start time to its files or its deadline."""

import asyncio
import math
import time
from contextlib import suppress

from filebell import text
from filebell.clock import Clock
from filebell.config.wait import Wait
from filebell.engine.alarm import Alarm
from filebell.errors import TimedOut
from filebell.model import Entry
from filebell.sources import Sources
from filebell.waiting import afterwards
from filebell.waiting.arrival import Arrival
from filebell.waiting.deletion import Deletion
from filebell.waiting.found import Found, Match

# Start and stop times are on the wall clock, which may be set or may jump after a suspend.
_CLOCK_CHECK = 1.0
# The seconds for a look when the stop time had passed before the wait, and when it comes.
_FIRST_LOOK, _LAST_LOOK = 30.0, 1.0


class Waiter:
    def __init__(self, wait: Wait, sources: Sources, clock: Clock | None = None) -> None:
        self._wait, self._clock, self._alarm = wait, clock or Clock(), Alarm()
        kind = Deletion if wait.deleted else Arrival
        self._lookouts = [kind(p, wait, sources, self._clock, self._alarm.ring) for p in wait.paths]
        self._timeout_at, self._started, self._late = math.inf, False, False

    async def run(self) -> Found:
        """Raises `TimedOut`, saying what it last saw."""
        wait, clock = self._wait, self._clock
        try:
            for lookout in self._lookouts:
                await afterwards.prepare(wait, lookout)
            while (early := wait.window.start - clock.wall()) > 0:
                await asyncio.sleep(min(early + 0.001, _CLOCK_CHECK))
            self._started = True
            self._timeout_at = math.inf if wait.timeout is None else clock.now() + wait.timeout
            self._late = clock.wall() >= wait.window.stop
            while True:
                with suppress(afterwards.Taken):
                    return await self._finish(await self._until_found(), time.time_ns() // 1000)
        finally:
            for lookout in self._lookouts:
                lookout.close()

    async def _until_found(self) -> list[list[Entry]]:
        clock, lookouts = self._clock, self._lookouts
        while True:
            left = self._wait.window.stop - clock.wall()
            try:  # A server that does not answer must not carry the wait past its stop.
                async with asyncio.timeout(self._time_for_a_look(left)):
                    if found := await self._look():
                        return found
            except TimeoutError:
                left = 0
            unmet = [lookout for lookout in lookouts if not lookout.holds()]
            if left <= 0:
                raise self._timed_out("stopped at the stop time")
            if clock.now() >= self._timeout_at and not all(one.is_under_way() for one in unmet):
                raise self._timed_out(f"timed out after {text.duration(self._wait.timeout or 0)}")
            for lookout in lookouts:
                lookout.listen()
            times = [lookout.next_time() for lookout in lookouts]
            times += [self._timeout_at] if clock.now() < self._timeout_at else []
            left = self._wait.window.stop - clock.wall()
            left = min(left, _CLOCK_CHECK) if left < math.inf else left
            await self._alarm.wait(min(min(times) - clock.now(), left))

    def _time_for_a_look(self, left: float) -> float | None:
        if left == math.inf:
            return None
        return _FIRST_LOOK if self._late else max(left, _LAST_LOOK)

    async def _look(self) -> list[list[Entry]] | None:
        ending = (
            self._clock.now() >= self._timeout_at or self._clock.wall() >= self._wait.window.stop
        )
        for lookout in self._lookouts:
            if ending:
                lookout.look_once_more()
            await lookout.turn()
        if not all(lookout.holds() for lookout in self._lookouts):
            return None
        found = [await lookout.confirm() for lookout in self._lookouts]
        return [entries for entries in found if entries] if all(found) else None

    async def _finish(self, found: list[list[Entry]], stamp: int) -> Found:
        """`stamp` is the time in microseconds, which also names the claims."""
        matches: dict[str, Match] = {}
        done: list[str] = []
        for lookout, entries in zip(self._lookouts, found, strict=True):
            prefix = lookout.source.prefix
            entries = [entry for entry in entries if prefix + entry.path not in matches]
            places = [entry.path.rstrip("/") for entry in entries]
            if self._wait.after:
                places = await afterwards.put_away(self._wait, lookout, entries, done, stamp)
            for entry, place in zip(entries, places, strict=True):
                matches[prefix + entry.path] = Match.of(entry, prefix, place)
        first, *_ = everything = tuple(matches.values())
        return Found(**vars(first), matches=everything)

    def _timed_out(self, how: str) -> TimedOut:
        return TimedOut(f"{how}: {self._last_seen()}")

    def _last_seen(self) -> str:
        unmet = [lookout for lookout in self._lookouts if not lookout.holds()] or self._lookouts
        return "; ".join(lookout.last_seen() for lookout in unmet)

    def progress(self) -> str:
        """What it is waiting on, and the time left."""
        if not self._started:
            return f"starting at {text.moment(self._wait.window.start)}"
        stop = self._wait.window.stop - self._clock.wall()
        left = min(self._timeout_at - self._clock.now(), stop)
        lead = "waiting" if left == math.inf else f"{text.duration(math.ceil(left))} left"
        return f"{lead if left > 0 else 'past the timeout'}: {self._last_seen()}"
