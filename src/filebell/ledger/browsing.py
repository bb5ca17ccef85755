"""Finds a page of events, at a cost that does not grow with the history."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from typing import Any, Final, Self

from sqlalchemy import ColumnElement, Select, func, select

from filebell.ledger import history
from filebell.ledger.query import Query, Transaction, arg, args
from filebell.ledger.states import DONE, DUE, MOVING, RUNNING
from filebell.ledger.tables import RARE_KIND, RARE_STATE, events, roots, watches
from filebell.text import to_name

ENDLESS: Final = 2**63 - 1
_QUEUED = (DUE, RUNNING, MOVING)


@dataclass(frozen=True)
class Span:
    """The numbers between two others, and the end that they are read from."""

    above: int = 0
    below: int = ENDLESS
    newest_first: bool = True

    def past(self, number: int) -> Self:
        if self.newest_first:
            return replace(self, below=min(self.below, number))
        return replace(self, above=max(self.above, number))

    def short_of(self, number: int) -> Self:
        return replace(self, above=number) if self.newest_first else replace(self, below=number)


@dataclass(frozen=True)
class Sieve:
    """Events with any of the watches, any of the states and any of the kinds. Empty is all."""

    watch_ids: Sequence[int] = ()
    states: Sequence[str] = ()
    kinds: Sequence[str] = ()


_ARGS = ("above", "below", "limit", "watch", "state", "kind", "action")
_open = events.c.finished.is_(None)
_WATCH_ID = Query(select(watches.c.id).where(watches.c.name == arg("name")), "name")
_PREFIXES = Query(select(roots.c.prefix).distinct())
_COUNT = Query(select(func.count()).select_from(events))
_FIRST_TAG = Query(select(watches.c.tag).order_by(watches.c.id).limit(1))


def _first_action(watch: Any, *more: ColumnElement[bool]) -> Select[Any]:
    queued = _open & (events.c.watch_id == watch) & (events.c.state == arg("state"))
    return select(events.c.action).where(queued, *more).order_by(events.c.action).limit(1)


_FIRST_ACTION = Query(_first_action(arg("watch")), "watch", "state")
_FIRST_ACTIONS = Query(select(watches.c.id, _first_action(watches.c.id).scalar_subquery()), "state")
_NEXT_ACTION = Query(
    _first_action(arg("watch"), events.c.action > arg("action")), "watch", "state", "action"
)


@cache
def _query(newest_first: bool, *terms: str) -> Query:
    known = {
        "watch": events.c.watch_id == arg("watch"),
        "state": events.c.state == arg("state"),
        "kind": events.c.kind == arg("kind"),
        "rare state": RARE_STATE,
        "rare kind": RARE_KIND,
        "queue": _open & (events.c.action == arg("action")),
        "now": events.c.due_at == 0,
        "later": events.c.due_at > 0,
    }
    # The sum hides the order from the planner, which would else read every event to be spared
    # sorting the few that wait.
    number = events.c.id + 0 if "later" in terms else events.c.id
    chosen = select(events.c.id).where(number > arg("above"), number < arg("below"))
    chosen = chosen.where(*(known[term] for term in terms)).limit(arg("limit"))
    return Query(chosen.order_by(number.desc() if newest_first else number), *_ARGS)


def numbers(tx: Transaction, sieve: Sieve, span: Span, limit: int) -> list[int]:
    """Merges runs of events that each have an index in the order of their numbers."""
    found: list[int] = []
    for terms, values in _runs(tx, sieve):
        rows = tx.rows(_query(span.newest_first, *terms), span.above, span.below, limit, *values)
        if rows:
            found = sorted([*found, *(row[0] for row in rows)], reverse=span.newest_first)[:limit]
        if len(found) == limit:  # The remaining runs matter only where they beat these.
            span = span.short_of(found[-1])
    return found


def heads(tx: Transaction, sieve: Sieve, limit: int) -> list[int]:
    """The oldest few of each run, such as the queue of one action."""
    return [
        number
        for terms, values in _runs(tx, sieve)
        for (number,) in tx.rows(_query(False, *terms), 0, ENDLESS, limit, *values)
    ]


def _runs(tx: Transaction, sieve: Sieve) -> Iterator[tuple[list[str], tuple[Any, ...]]]:
    choices: list[set[Any]] = [set(sieve.watch_ids), set(sieve.states), set(sieve.kinds)]
    for watch, state, kind in product(*(chosen or {None} for chosen in choices)):
        terms = ["state"] * bool(state) + ["kind"] * bool(kind)
        if state in _QUEUED:
            for (owner, action), when in product(_queues(tx, watch, state), ("now", "later")):
                yield [*terms, "watch", "queue", when], (owner, state, kind, action)
        else:
            terms += ["watch"] * (watch is not None)
            terms += ["rare state"] * (state not in (None, DONE))
            terms += ["rare kind"] * (kind not in (None, "created"))
            yield terms, (watch, state, kind, None)


def _queues(tx: Transaction, watch_id: int | None, state: str) -> Iterator[tuple[int, str]]:
    if watch_id is None:
        firsts = tx.rows(_FIRST_ACTIONS, state)
    else:
        firsts = [(watch_id, tx.value(_FIRST_ACTION, watch_id, state))]
    for watch, action in firsts:
        while action is not None:
            yield watch, action
            action = tx.value(_NEXT_ACTION, watch, state, action)


_SLOTS = [f"id{place}" for place in range(50)]
_FACTS = Query(
    select(*events.c["id", "path", "watch_id", "state", "kind"]).where(
        events.c.id.in_([*args(*_SLOTS).values()])
    ),
    *_SLOTS,
)


def paths(tx: Transaction, among: list[int], sieve: Sieve) -> dict[int, str]:
    """Of those events that are still there and pass the sieve."""
    watch_ids, states, kinds = sieve.watch_ids, sieve.states, sieve.kinds
    lot, padded = len(_SLOTS), among + [0] * len(_SLOTS)
    return {
        number: to_name(path)
        for start in range(0, len(among), lot)
        for number, path, watch, state, kind in tx.rows(_FACTS, *padded[start : start + lot])
        if (not watch_ids or watch in watch_ids)
        and (not states or state in states)
        and (not kinds or kind in kinds)
    }


_PATHS = Query(
    select(events.c.id, events.c.path)
    .where(events.c.id > arg("above"), events.c.id < arg("below"))
    .order_by(events.c.id)
    .limit(arg("limit")),
    *("above", "below", "limit"),
)


def paths_between(tx: Transaction, above: int, below: int, limit: int) -> list[tuple[int, str]]:
    return [(number, to_name(path)) for number, path in tx.rows(_PATHS, above, below, limit)]


def read(tx: Transaction, wanted: Sequence[int]) -> list[history.PastEvent]:
    found = history.latest(tx, history.Filter(numbers=wanted), len(wanted)) if wanted else []
    by_number = {event.number: event for event in found}
    return [by_number[number] for number in wanted if number in by_number]


def watch_id(tx: Transaction, name: str) -> int | None:
    found: int | None = tx.value(_WATCH_ID, name)
    return found


def prefixes(tx: Transaction) -> list[str]:
    return [to_name(prefix) for (prefix,) in tx.rows(_PREFIXES)]


def count(tx: Transaction) -> int:
    return int(tx.value(_COUNT))


def identity(tx: Transaction) -> str:
    """Tells this ledger from another."""
    return tx.value(_FIRST_TAG) or ""
