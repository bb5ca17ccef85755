"""The tasks of workflow runs."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import astuple
from sqlalchemy import func, insert, select, update

from filebell.ledger.query import Query, Transaction, arg, args
from filebell.ledger.run_tables import run_tasks as tasks
from filebell.ledger.run_tables import runs
from filebell.ledger.runs import PENDING, QUEUED

_AT_ONCE = 200


class StoredTask(Struct):
    run: int
    name: str
    state: str = PENDING
    place: str | None = None
    lane: str | None = None
    job: int | None = None
    unsent: bool | None = None
    node: str | None = None
    attempt: int = 0
    failures: int = 0
    due_at: float | None = None
    started: float | None = None
    finished: float | None = None
    note: str = ""
    output: str = ""
    memo: str | None = None


class Job(NamedTuple):
    """One trip through a queue: of a task, and of those that its node goes straight on with."""

    run: int
    number: int
    place: str


_FIELDS = StoredTask.__struct_fields__
_TASKS = select(*tasks.c[_FIELDS])
_JOBS = select(*tasks.c["run", "job", "place"])
_this_task = (tasks.c.run == arg("run")) & (tasks.c.name == arg("name"))
_in_lane = tasks.c.lane == arg("lane")
_has_place = tasks.c.place.is_not(None)

_OF_RUN = Query(_TASKS.where(tasks.c.run == arg("run")), "run")
_ONE = Query(_TASKS.where(_this_task), "run", "name")
_ADD = Query(insert(tasks).values(args(*_FIELDS)), *_FIELDS)
_SAVE = Query(update(tasks).where(_this_task).values(args(*_FIELDS[2:])), *_FIELDS)
_UNSENT = Query(
    _JOBS.add_columns(tasks.c.unsent)
    .where(tasks.c.unsent.is_not(None))
    .order_by(tasks.c.unsent, tasks.c.run)
    .limit(arg("limit")),
    "limit",
)
_SENT = Query(
    _JOBS.add_columns(tasks.c.attempt).where(
        _has_place, tasks.c.job.is_not(None), tasks.c.unsent.is_(None)
    )
)
_MARK_SENT = Query(
    update(tasks).where(tasks.c.run == arg("run"), tasks.c.job == arg("job")).values(unsent=None),
    *("run", "job"),
)
_HAS_QUEUED = Query(
    select(tasks.c.run)
    .where(tasks.c.place == arg("place"), tasks.c.state == QUEUED, tasks.c.job.is_not(None))
    .limit(1)
    .offset(arg("more")),
    *("place", "more"),
)
_PLACES = Query(select(tasks.c.place, func.count()).where(_has_place).group_by(tasks.c.place))
_BY_WATCH = Query(
    select(runs.c.started_by, func.count())
    .join_from(tasks, runs, runs.c.number == tasks.c.run)
    .where(tasks.c.place == arg("place"), runs.c.trigger == "watch")
    .group_by(runs.c.started_by),
    "place",
)
_NEXT_DUE = Query(select(func.min(tasks.c.due_at)).where(tasks.c.due_at.is_not(None)))
_DUE = Query(
    select(tasks.c.run)
    .where(tasks.c.due_at <= arg("now"))
    .order_by(tasks.c.due_at)
    .limit(_AT_ONCE),
    "now",
)
_BUSY_IN_LANE = Query(select(func.count()).where(_in_lane, tasks.c.job.is_not(None)), "lane")
_NEXT_IN_LANE = Query(
    _TASKS.where(_in_lane, tasks.c.job.is_(None)).order_by(tasks.c.run).limit(1), "lane"
)


def of_run(tx: Transaction, run: int) -> dict[str, StoredTask]:
    return {row[1]: StoredTask(*row) for row in tx.rows(_OF_RUN, run)}


def one(tx: Transaction, run: int, name: str) -> StoredTask | None:
    return next((StoredTask(*row) for row in tx.rows(_ONE, run, name)), None)


def add(tx: Transaction, added: Iterable[StoredTask]) -> None:
    tx.run_many(_ADD, list(map(astuple, added)))


def save(tx: Transaction, changed: Iterable[StoredTask]) -> None:
    tx.run_many(_SAVE, list(map(astuple, changed)))


def unsent(tx: Transaction, limit: int) -> dict[Job, bool]:
    """Each with whether it may share a trip with others."""
    return {Job(*row[:3]): bool(row[3]) for row in tx.rows(_UNSENT, limit)}


def sent(tx: Transaction) -> dict[Job, int]:
    """Each with its task's attempt."""
    return {Job(*row[:3]): row[3] for row in tx.rows(_SENT)}


def mark_sent(tx: Transaction, jobs: Sequence[Job]) -> None:
    tx.run_many(_MARK_SENT, [job[:2] for job in jobs])


def has_queued(tx: Transaction, place: str, more_than: int = 0) -> bool:
    return bool(tx.rows(_HAS_QUEUED, place, more_than))


def count_by_place(tx: Transaction) -> dict[str, int]:
    return dict(tx.rows(_PLACES))


def count_by_watch(tx: Transaction, place: str) -> dict[str, int]:
    return dict(tx.rows(_BY_WATCH, place))


def next_due(tx: Transaction) -> float | None:
    due: float | None = tx.value(_NEXT_DUE)
    return due


def runs_due(tx: Transaction, now: float) -> set[int]:
    return {run for (run,) in tx.rows(_DUE, now)}


def next_in_lane(tx: Transaction, lane: str, jobs: int) -> StoredTask | None:
    """The oldest run's task that waits its turn, if fewer than `jobs` have theirs."""
    rows = tx.rows(_NEXT_IN_LANE, lane) if tx.value(_BUSY_IN_LANE, lane) < jobs else []
    return StoredTask(*rows[0]) if rows else None
