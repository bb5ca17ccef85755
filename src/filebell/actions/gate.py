"""Keeps a receiver that is down from being hammered, however many events wait for it."""

from collections.abc import Callable

LONGEST_PAUSE = 60.0
# For this many tries, which take 15 s, events keep their order. After that the trouble may be
# with the first in the queue, and it must not hold back the rest.
TRIES_IN_ORDER = 4


class Gate:
    """After an outage nothing passes for a while, and then one event goes to find out."""

    def __init__(self) -> None:
        self.opens_at = 0.0
        self.scout_is_out = False
        self.wakers: set[Callable[[], None]] = set()
        self._outages = 0

    @property
    def is_open(self) -> bool:
        return not self._outages

    @property
    def keeps_order(self) -> bool:
        return self._outages <= TRIES_IN_ORDER

    def turn_of(self, scouted_at: float) -> float:
        """When a watch may send its next scout. The one that has waited longest goes first."""
        if self.keeps_order or self.opens_at < scouted_at:
            return self.opens_at
        return self.opens_at + LONGEST_PAUSE / (LONGEST_PAUSE + self.opens_at - scouted_at)

    def shut(self, now: float, at_least: float) -> None:
        if now >= self.opens_at:  # Those that were already under way tell of the same outage.
            self.opens_at = now + min(LONGEST_PAUSE, 2.0 ** min(self._outages, 10))
            self._outages += 1
        self.opens_at = max(self.opens_at, now + at_least)

    def hurry(self) -> None:
        """Someone has asked for a retry, so the next scout goes at once."""
        self.opens_at = 0.0
        self._wake()

    def open(self, now: float) -> None:
        """The receiver has answered. A pause that began meanwhile is still kept."""
        if self._outages and now >= self.opens_at:
            self._outages = 0
            self._wake()

    def scout_is_back(self) -> None:
        self.scout_is_out = False
        self._wake()

    def _wake(self) -> None:
        for wake in self.wakers:
            wake()
