"""How many events each watch had in each hour."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import delete, func, insert, select, update

from filebell.ledger.query import Query, Transaction, arg, args
from filebell.ledger.site_tables import tallies

HOUR = 3600


@dataclass
class Tally:
    arrived: int = 0
    done: int = 0
    failed: int = 0


_COUNTS = ("arrived", "done", "failed")
_ROW = ("hour", "watch_id", *_COUNTS)
_ADD = Query(
    update(tallies)
    .where(tallies.c.hour == arg("hour"), tallies.c.watch_id == arg("watch_id"))
    .values({name: tallies.c[name] + arg(name) for name in _COUNTS}),
    *_ROW,
)
_FIRST = Query(insert(tallies).values(args(*_ROW)), *_ROW)
_PRUNE = Query(delete(tallies).where(tallies.c.hour < arg("hour")), "hour")


def add(tx: Transaction, watch_id: int, wall: float, tally: Tally) -> None:
    row = int(wall // HOUR), watch_id, tally.arrived, tally.done, tally.failed
    if not tx.run(_ADD, *row):
        tx.run(_FIRST, *row)


def by_hour(tx: Transaction, since: float, watch_ids: Sequence[int] = ()) -> dict[int, Tally]:
    """By the time at which each hour began. Hours with no event are left out."""
    sums = select(tallies.c.hour, *(func.sum(tallies.c[name]) for name in _COUNTS))
    sums = sums.where(tallies.c.hour >= int(since // HOUR)).group_by(tallies.c.hour)
    rows = tx.rows(Query(sums.where(tallies.c.watch_id.in_(watch_ids)) if watch_ids else sums))
    return {hour * HOUR: Tally(*map(int, counts)) for hour, *counts in rows}


def prune(tx: Transaction, before: float) -> None:
    tx.run(_PRUNE, int(before // HOUR))
