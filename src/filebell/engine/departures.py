"""Decides when a recorded file has gone, and what follows from that."""

from collections.abc import Callable, Sequence

from filebell.config.values import DAY
from filebell.engine.courier import Courier
from filebell.engine.root import Root
from filebell.engine.shift import Shift
from filebell.ledger import files, outbox, states
from filebell.ledger.files import Record
from filebell.ledger.query import Transaction
from filebell.model import Delivery

_LISTINGS = 3
_REMEMBERED = DAY

Departed = list[tuple[str, Record]]
Decided = tuple[list[Delivery], int]  # The new events, and how many files remain undecided.


class Departures:
    def __init__(self, shift: Shift, root: Root, courier: Courier) -> None:
        self.undecided = 0  # Files missing from the last listing that do not count as gone yet.
        self._shift, self._root, self._courier = shift, root, courier
        self._root_id = root.origin.root_id

    async def removed(self, paths: Sequence[str]) -> None:
        """The kernel reported these removals, so they are certain."""

        def forget(tx: Transaction, records: dict[str, Record]) -> Decided:
            deliveries = self._announce(tx, [pair for pair in records.items() if not pair[1].gone])
            files.forget(tx, self._root_id, records)
            return deliveries, 0

        await self._decide(paths, forget)

    async def missed(self, paths: Sequence[str], settle: float) -> None:
        """A complete listing lacked these. A share that flickers would look the same."""

        def count(tx: Transaction, records: dict[str, Record]) -> Decided:
            now, expired, changed, departed = self._shift.clock.now(), [], [], []
            for path, record in records.items():
                # The clock may have been set back between two runs.
                record.missing_since = min(record.missing_since or now, now)
                if record.gone:
                    expired += [path] if now - record.missing_since > _REMEMBERED else []
                    continue
                record.misses += 1
                record.gone = record.misses >= _LISTINGS and now - record.missing_since >= settle
                changed.append((path, record))
                if record.gone:
                    departed.append((path, record))
                    # If it comes back, it has still to be handled.
                    expired += [path] if _is_unhandled(record) else []
            deliveries = self._announce(tx, departed)
            for path, record in changed:
                files.mark_missing(tx, self._root_id, path, record)
            files.forget(tx, self._root_id, expired)
            return deliveries, len(changed) - len(departed)

        self.undecided += await self._decide(paths, count)

    async def _decide(
        self,
        paths: Sequence[str],
        decide: Callable[[Transaction, dict[str, Record]], Decided],
    ) -> int:
        async with self._shift.turn:
            deliveries, undecided = await self._shift.books.write(
                lambda tx: decide(tx, files.find(tx, self._root_id, paths))
            )
            self._courier.receive(deliveries, probed_at=0.0)
        return undecided

    def _announce(self, tx: Transaction, departed: Departed) -> list[Delivery]:
        wall = self._shift.clock.wall()
        number, action = outbox.next_id(tx, wall), self._courier.first_actions.get("deleted")
        deliveries, follows = [], {}
        for path, record in departed:
            if record.event_id and _is_unhandled(record):
                outbox.close(tx, record.event_id, states.GONE, "its file went away first", wall)
            never_told = record.kind == "created" and _is_unhandled(record) and not record.attempt
            if action is None or never_told or record.state in (states.MOVING, states.PARKING):
                continue
            if record.event_id:
                follows[number] = record.event_id
            facts = record.version, record.fingerprint, record.size, record.modified
            deliveries.append(
                Delivery(
                    number,
                    self._root.origin,
                    path,
                    "deleted",
                    *facts,
                    int(wall * 1000),
                    0.0,
                    states.DUE,
                    action,
                    0,
                )
            )
            record.event_id = number
            number += 1
        outbox.add(tx, deliveries, follows)
        return deliveries


def _is_unhandled(record: Record) -> bool:
    waiting = record.state in (states.DUE, states.FAILED) and record.kind != "deleted"
    return waiting and not record.replayed and not record.succeeded
