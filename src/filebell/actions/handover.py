"""Hands events to a loop in the user's own code, which runs in another thread."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import groupby

from filebell.actions import receipts
from filebell.actions.base import DONE, INTERRUPTED, UNSTARTED, Action, Outcome, Report, Site
from filebell.config.definitions import Effort
from filebell.model import Delivery

_LARGEST_BATCH = 4096
# Each file of a batch was checked when the batch began, so a batch must not last.
_BATCH_SECONDS = 0.05


class Handover(Action):
    """The user's thread calls `take` and `settle`. Everything else runs in the engine's."""

    def __init__(self, key: str, effort: Effort) -> None:
        super().__init__(key, effort, default_batch=_LARGEST_BATCH)
        self._lock = threading.Lock()
        self._batch: Sequence[Delivery] = ()
        self._outcomes: list[Outcome] = []
        self._taken = 0
        self._size = 1
        self._waiter: Callable[[], None] | None = None
        self._loop: asyncio.AbstractEventLoop | None = None
        self._stopping = self.ended = False

    async def open(self, site: Site) -> None:
        await super().open(site)
        self._receipts = receipts.Receipts(site.receipts, self.batch)
        self._progress = asyncio.Event()
        self._loop = asyncio.get_running_loop()

    def room(self) -> int:
        return self._size if self._waiter else 0

    def take(self, waiter: Callable[[], None]) -> Delivery | None:
        """Counts the last event as done and gives the next, or calls `waiter` when it is time."""
        with self._lock:
            if len(self._outcomes) < self._taken:
                self._settle(DONE)
            if self._taken < len(self._batch) and not self._stopping:
                self._receipts.mark(self._taken, receipts.STARTED)
                self._taken += 1
                return self._batch[self._taken - 1]
            self._waiter = waiter
            if self.ended:
                waiter()
        self._tell_engine()
        return None

    def settle(self, delivery: Delivery | None, outcome: Outcome) -> bool:
        """Ends the event that the user holds, if it is this one or none is named."""
        with self._lock:
            held = self._batch[self._taken - 1] if len(self._outcomes) < self._taken else None
            if held is None or delivery not in (None, held):
                return False
            self._settle(outcome)
            last = self._taken == len(self._batch)
        if last or outcome is not DONE:
            self._tell_engine()
        return True

    def _settle(self, outcome: Outcome) -> None:
        if outcome is DONE:
            self._receipts.mark(len(self._outcomes), receipts.SUCCEEDED)
        self._outcomes.append(outcome)

    def _tell_engine(self) -> None:
        if self._loop:
            with suppress(RuntimeError):  # It has stopped.
                self._loop.call_soon_threadsafe(self._on_progress)

    def _on_progress(self) -> None:
        self._progress.set()
        self.site.wake()

    async def run(self, deliveries: Sequence[Delivery], report: Report) -> None:
        with self._lock:
            self._receipts.begin(deliveries)
            self._batch, self._outcomes, self._taken = deliveries, [], 0
            waiter, self._waiter = self._waiter, None
        if waiter:
            waiter()
        reported = 0
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(_BATCH_SECONDS):
                    await self._wait_for(len(deliveries))
            with self._lock:
                self._batch = deliveries[: self._taken]
            reported = self._report(0, report)
            report(deliveries[self._taken :], UNSTARTED)
            fast = self._taken == len(deliveries) == reported
            self._size = min(self.batch, max(self._size, 8 * reported)) if fast else reported or 1
            await self._wait_for(self._taken)
        finally:
            with self._lock:
                self._batch = deliveries[: self._taken]
                if len(self._outcomes) < self._taken:
                    self._outcomes.append(INTERRUPTED)
            self._report(reported, report)

    async def _wait_for(self, outcomes: int) -> None:
        while len(self._outcomes) < (self._taken if self._stopping else outcomes):
            self._progress.clear()
            await self._progress.wait()

    def _report(self, start: int, report: Report) -> int:
        for outcome, run in groupby(self._outcomes[start:]):
            end = start + sum(1 for _ in run)
            report(self._batch[start:end], outcome)
            start = end
        return start

    def wind_down(self) -> None:
        with self._lock:
            self._stopping = True
        if self._loop:
            self._progress.set()

    def end(self) -> None:
        """No more events will come."""
        with self._lock:
            self.ended = True
            if self._loop:
                self._receipts.close()
            if self._waiter:
                self._waiter()
