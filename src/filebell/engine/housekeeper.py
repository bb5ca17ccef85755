"""The slow chores of a running watch."""

import asyncio
from typing import NamedTuple

from filebell.config.values import DAY
from filebell.engine import report
from filebell.engine.books import Books
from filebell.engine.courier import Courier
from filebell.engine.detector import Detector
from filebell.engine.shift import Shift
from filebell.ledger import history
from filebell.ledger.tallies import Tally
from filebell.ledger.watches import Requests

PRUNE_EVERY = DAY / 24


class News(NamedTuple):
    watch_id: int
    report: str | None
    tally: Tally | None


class Housekeeper:
    def __init__(
        self, shift: Shift, detectors: dict[int, Detector], courier: Courier, asked: Requests
    ) -> None:
        self.shift, self._detectors, self._courier, self._asked = shift, detectors, courier, asked
        self.earlier_commands = False
        self._published: report.Report | None = None

    def take_up(self, asked: Requests) -> None:
        if asked.nudges != self._asked.nudges:
            self._courier.nudge()
        if asked.scans != self._asked.scans:
            for detector in self._detectors.values():
                detector.scan_now()
        self._asked = asked

    def news(self) -> News | None:
        """What has changed since it was last asked."""
        shift = self.shift
        # The words for a waiting file change as time passes.
        shift.stirred = any(root.agenda.files for root in shift.roots.values())
        current = report.compose(shift, self._detectors, self.earlier_commands)
        current.is_draining = shift.stopping and self._courier.is_working
        changed, self._published = current != self._published, current
        tally, shift.tally = shift.tally if shift.tally != Tally() else None, Tally()
        if changed or tally:
            return News(shift.watch_id, current.encode() if changed else None, tally)
        return None

    async def prune(self) -> None:
        shift = self.shift
        while True:
            before = shift.clock.cautious_wall() - shift.watch.keep_history
            await prune(shift.books, shift.watch_id, before)
            await asyncio.sleep(PRUNE_EVERY)


async def prune(books: Books, watch_id: int, before: float) -> None:
    after: int | None = 0
    while after is not None:
        after = await books.write(history.prune, watch_id, before, after)
        await asyncio.sleep(0)
