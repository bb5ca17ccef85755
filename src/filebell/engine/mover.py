"""Works through the events whose files are to be moved or deleted, a round at a time."""

import asyncio
import math

from filebell.engine import alerts
from filebell.engine.disposer import Disposer, Effects
from filebell.engine.lane import Lane, Reservations
from filebell.engine.shift import Shift
from filebell.ledger import downloads, files, outbox, states
from filebell.ledger.query import Transaction
from filebell.model import Delivery

_ROUND = 500
# Files that finish meanwhile share the next round's syncs and commit.
_PAUSE = 0.02


class Mover:
    def __init__(self, shift: Shift) -> None:
        self._shift = shift
        self.lanes = {state: Lane(shift, state) for state in (states.MOVING, states.PARKING)}
        self._disposers = {root_id: Disposer(shift, root) for root_id, root in shift.roots.items()}
        self._working = False

    @property
    def is_idle(self) -> bool:
        return not self._working and all(lane.is_empty for lane in self.lanes.values())

    def is_done_by(self, time: float) -> bool:
        return not self._working and not any(lane.has_work(time) for lane in self.lanes.values())

    async def recover(self) -> None:
        """Finishes what the last run left, before a listing could miss a claimed file."""
        for lane in self.lanes.values():
            while lane.backlog and await self._round(lane, after_crash=True):
                pass

    async def run(self) -> None:
        shift = self._shift
        while True:
            moved = False
            for lane in self.lanes.values():
                if lane.has_work(shift.clock.now()):
                    moved |= await self._round(lane)
            shift.progress.ring()
            if moved and not any(lane.backlog for lane in self.lanes.values()):
                await asyncio.sleep(_PAUSE)
            next_time = min(lane.next_time for lane in self.lanes.values())
            next_time = -math.inf if moved else next_time
            await shift.mover_alarm.wait(next_time - shift.clock.now())

    async def _round(self, lane: Lane, after_crash: bool = False) -> bool:
        shift, self._working = self._shift, True
        async with shift.turn:
            now = shift.clock.now()
            picked, newest = await shift.books.write(
                lambda tx: (
                    lane.pick(tx, _ROUND, now, Reservations(shift, set()), not after_crash),
                    outbox.next_id(tx, 0) - 1,
                )
            )
            lane.note(picked)
            shift.reserve(picked.deliveries)
        if deliveries := picked.deliveries:
            untried = [d for d in deliveries if d.state == states.PARKING and not d.failures]
            effects = {root_id: Effects(newest, after_crash) for root_id in shift.roots}
            for root_id, root in shift.roots.items():
                own = [delivery for delivery in deliveries if delivery.origin.root_id == root_id]
                await self._disposers[root_id].dispose(own, effects[root_id])
                await root.source.sync(effects[root_id].folders)
            # The alert waits for the first try, so that it can say where the file is.
            failed = [d for d in untried if d.state != states.PARKING or d.failures]
            async with shift.turn:
                await shift.books.write(self._store, lane.queue.state, deliveries, effects, failed)
                if failed:
                    shift.send_alerts()
                for delivery in deliveries:
                    if delivery.state == lane.queue.state:
                        lane.expect(delivery.due_at)
                for root_id, root in shift.roots.items():
                    if not root.source.traits.shows_partial_uploads:
                        root.put_away.update(d.relpath for d in effects[root_id].departed)
                shift.release(deliveries)
            shift.courier_alarm.ring()
        self._working = False
        return bool(deliveries)

    def _store(
        self,
        tx: Transaction,
        was: str,
        deliveries: list[Delivery],
        effects: dict[int, Effects],
        failed: list[Delivery],
    ) -> None:
        outbox.advance(tx, was, deliveries, self._shift.clock.wall())
        if failed:
            alerts.of_failures(tx, self._shift, failed)
        for root_id, done in effects.items():
            for delivery in done.departed:
                files.forget_if_at(tx, root_id, delivery.relpath, delivery.number)
            downloads.note_copies(tx, done.copies)
            own = [entry for d, entry in done.given_back if d.standing == "latest"]
            files.amend(tx, root_id, own)
