"""Unfinished events of a folder that has left its watch. They go on if it comes back."""

from collections import Counter

from sqlalchemy import func, select, update

from filebell.ledger.backlogs import Backlog
from filebell.ledger.query import Query, Transaction, arg
from filebell.ledger.states import DUE, MOVING
from filebell.ledger.tables import events, roots

_NOTE = "its folder is no longer among the watch's paths"

_ROOTS = Query(select(*roots.c["id", "active"]).where(roots.c.watch_id == arg("watch")), "watch")
_open = events.c.finished.is_(None) & (events.c.watch_id == arg("watch"))
_waiting = update(events).where(
    _open, events.c.root_id == arg("root"), events.c.state.in_([DUE, MOVING])
)
_EXPLAIN = Query(_waiting.values(note=_NOTE), "watch", "root")
_TAKE_BACK = Query(_waiting.where(events.c.note == _NOTE).values(note=None), "watch", "root")
_COUNT = Query(
    select(events.c.root_id, events.c.state, func.count(), func.min(events.c.id))
    .where(_open)
    .group_by(events.c.root_id, events.c.state),
    "watch",
)


def explain(tx: Transaction, watch_id: int) -> None:
    if len(known := tx.rows(_ROOTS, watch_id)) > 1:
        for root_id, is_active in known:
            tx.run(_TAKE_BACK if is_active else _EXPLAIN, watch_id, root_id)


def apart(tx: Transaction, watch_id: int, former: set[int]) -> tuple[Backlog, Counter[int]]:
    """The backlog of the watch's other folders, and how many events each of these has."""
    backlog, strays = Backlog(), Counter[int]()
    for root_id, state, count, oldest in tx.rows(_COUNT, watch_id):
        if root_id in former:
            strays[root_id] += count
            continue
        backlog.counts[state] += count
        if state == DUE:
            backlog.oldest = min(oldest, backlog.oldest or oldest)
    return backlog, strays
