"""The central log: changes of state, errors, and who changed what."""

import time
from collections.abc import Sequence
from dataclasses import astuple, dataclass, fields
from typing import Literal

from sqlalchemy import delete, func, insert, select

from filebell.ledger.query import Query, Transaction, arg, args
from filebell.ledger.site_tables import log_lines
from filebell.text import inert

Level = Literal["info", "warning", "error"]


@dataclass(frozen=True)
class LogLine:
    time: float
    level: Level
    message: str
    watch: str | None = None
    actor: str | None = None
    node: str | None = None


_FIELDS = [field.name for field in fields(LogLine)]
_ADD = Query(insert(log_lines).values(args(*_FIELDS)), *_FIELDS)
_FIRST_KEPT = Query(
    select(log_lines.c.id).where(log_lines.c.time >= arg("time")).order_by(log_lines.c.id).limit(1),
    "time",
)
_LAST = Query(select(func.max(log_lines.c.id)))
_PRUNE = Query(delete(log_lines).where(log_lines.c.id < arg("id")), "id")


def add(tx: Transaction, lines: Sequence[LogLine]) -> None:
    tx.run_many(_ADD, [astuple(line) for line in lines])


def note(tx: Transaction, actor: str, message: str, watch: str | None = None) -> None:
    """Says who did something, in the transaction that does it."""
    add(tx, [LogLine(time.time(), "info", inert(message), watch, inert(actor))])


def prune(tx: Transaction, before: float, most: int) -> None:
    last = tx.value(_LAST) or 0
    tx.run(_PRUNE, max(tx.value(_FIRST_KEPT, before) or last, last - most))
