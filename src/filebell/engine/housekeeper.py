"""The slow chores of a running watch."""

import asyncio
import math

from filebell.config.values import DAY
from filebell.engine import report
from filebell.engine.courier import Courier
from filebell.engine.detector import Detector
from filebell.engine.locks import RunFiles
from filebell.engine.shift import Shift
from filebell.ledger import history, watches

_TICK = 0.5
_PRUNE_EVERY = DAY / 24


class Housekeeper:
    def __init__(
        self, shift: Shift, run_files: RunFiles, detectors: dict[int, Detector], courier: Courier
    ) -> None:
        self._shift, self._run_files = shift, run_files
        self._detectors, self._courier = detectors, courier
        self.earlier_commands = False
        self._started = shift.clock.wall()
        self._published: report.Report | None = None

    async def run(self) -> None:
        shift, seen_nudges, next_pruning = self._shift, None, -math.inf
        while True:
            self._run_files.beat()
            shift.clock.cautious_wall()  # It learns of the clock's steps by being asked.
            nudges = await shift.books.read(watches.nudges, shift.watch_id)
            if seen_nudges not in (None, nudges):
                await self._courier.reload()
            seen_nudges = nudges
            await self.publish()
            if shift.clock.now() >= next_pruning:
                await self._prune()
                next_pruning = shift.clock.now() + _PRUNE_EVERY
            await asyncio.sleep(_TICK)

    async def publish(self) -> None:
        shift = self._shift
        current = report.compose(shift, self._detectors, self._started, self.earlier_commands)
        if current != self._published:
            await shift.books.write(watches.publish, shift.watch_id, current.encode())
            self._published = current

    async def _prune(self) -> None:
        shift = self._shift
        before = shift.clock.cautious_wall() - shift.watch.keep_history
        after: int | None = 0
        while after is not None:
            after = await shift.books.write(history.prune, shift.watch_id, before, after)
            await asyncio.sleep(0)
