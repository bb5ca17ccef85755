"""How many events of each watch are open, and which of them are in trouble."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlalchemy import ColumnElement, Select, func, select

from filebell.ledger import browsing, history
from filebell.ledger.browsing import Sieve, Span
from filebell.ledger.history import PastEvent
from filebell.ledger.outbox import is_open
from filebell.ledger.query import Query, Transaction, arg
from filebell.ledger.states import DUE, FAILED, FINISHED, MOVING, NEXT, PARKING
from filebell.ledger.tables import events, watches

_HEAD = 20  # Of a long queue, the events that are looked at for trouble.


@dataclass
class Backlog:
    counts: Counter[str] = field(default_factory=Counter)  # Of the open events, by state.
    oldest: int | None = None  # The number of the first that is due.
    is_capped: bool = False  # Whether counting stopped early.


def _summary(chosen: ColumnElement[bool], is_limited: bool = False) -> Select[int, str, int, int]:
    listed = select(*events.c["watch_id", "state", "id"]).where(chosen)
    if is_limited:  # Without the order of the index of open events, SQLite walks the history.
        listed = listed.order_by(events.c.state, events.c.action).limit(arg("most"))
    rows = listed.subquery()
    groups = rows.c.watch_id, rows.c.state
    return select(*groups, func.count(), func.min(rows.c.id)).group_by(*groups)


_open = events.c.finished.is_(None)
_named = select(watches.c.id).where(watches.c.name == arg("name")).scalar_subquery()
_open_of_named = _open & (events.c.watch_id == _named)
_OF_ALL = Query(_summary(_open))
_OF_ONE = Query(_summary(_open_of_named), "name")
_START_OF_ONE = Query(_summary(_open_of_named, is_limited=True), "name", "most")
_START_OF_STATE = Query(_summary(is_open(arg("state")), is_limited=True), "watch", "state", "most")


def read(tx: Transaction, names: Sequence[str], most: int | None = None) -> dict[int, Backlog]:
    """By watch: of those named, or of all. Of those named, each state is counted up to `most`."""
    query, limit = (_START_OF_ONE, [most + 1]) if most else (_OF_ONE, [])
    rows = [row for name in names if name.isprintable() for row in tx.rows(query, name, *limit)]
    found: dict[int, Backlog] = defaultdict(Backlog)
    for watch_id, state, count, oldest in rows if names else tx.rows(_OF_ALL):
        found[watch_id].counts[state] = count
        if state == DUE:
            found[watch_id].oldest = oldest
    return {
        watch_id: _capped(tx, watch_id, most) if most and seen.counts.total() > most else seen
        for watch_id, seen in found.items()
    }


def _capped(tx: Transaction, watch_id: int, most: int) -> Backlog:
    backlog = Backlog(oldest=min(browsing.heads(tx, Sieve([watch_id], [DUE]), 1), default=None))
    for state in NEXT.keys() - FINISHED:
        for _, _, count, _ in tx.rows(_START_OF_STATE, watch_id, state, most + 1):
            backlog.counts[state] = min(count, most)
            backlog.is_capped |= count > most
    return backlog


def failed(tx: Transaction, watch_id: int, limit: int) -> list[PastEvent]:
    """The latest."""
    sieve = Sieve([watch_id], [FAILED, PARKING])
    return browsing.read(tx, browsing.numbers(tx, sieve, Span(), limit))


def troubled(tx: Transaction, watch_id: int, backlog: Backlog, limit: int) -> list[PastEvent]:
    """The latest of the events that have failed and are to be tried again."""
    wanted = history.Filter(watch_ids=[watch_id], states=[DUE, MOVING], troubled=True)
    if backlog.is_capped:  # Each queue is worked from its head, so that is where they are.
        heads = browsing.heads(tx, Sieve([watch_id], [DUE, MOVING]), _HEAD)
        wanted = history.Filter(numbers=heads, troubled=True)
    return history.latest(tx, wanted, limit)
