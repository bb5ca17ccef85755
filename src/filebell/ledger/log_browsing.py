"""Finds a page of the central log."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields

from sqlalchemy import ColumnElement, func, select

from filebell.ledger.browsing import Span
from filebell.ledger.logbook import LogLine
from filebell.ledger.query import Query, Transaction
from filebell.ledger.site_tables import log_lines

_lines = log_lines.c


@dataclass(frozen=True, kw_only=True)
class LogSearch:
    watch: str | None = None
    levels: Sequence[str] = ()
    actor: str | None = None
    node: str | None = None
    since: float | None = None
    until: float | None = None
    text: str = ""  # Any part of the message.
    newest_first: bool = True

    def conditions(self) -> Iterator[ColumnElement[bool]]:
        for name in ("watch", "actor", "node"):
            if value := getattr(self, name):
                yield _lines[name] == value
        if self.since is not None:
            yield _lines.time >= self.since
        if self.until is not None:
            yield _lines.time < self.until
        if text := self.text.strip():
            literal = text.replace("!", "!!").replace("%", "!%").replace("_", "!_")
            yield func.lower(_lines.message).like(func.lower(f"%{literal}%"), escape="!")


def read(tx: Transaction, search: LogSearch, span: Span, limit: int) -> list[tuple[int, LogLine]]:
    """Each line with its number."""
    chosen = select(_lines.id, *(_lines[field.name] for field in fields(LogLine)))
    chosen = chosen.where(_lines.id > span.above, _lines.id < span.below, *search.conditions())
    chosen = chosen.order_by(_lines.id.desc() if span.newest_first else _lines.id).limit(limit)
    # One level at a time, since the index has each in order.
    runs = [chosen.where(_lines.level == level) for level in set(search.levels)] or [chosen]
    rows = sorted((row for run in runs for row in tx.rows(Query(run))), reverse=span.newest_first)
    return [(number, LogLine(*line)) for number, *line in rows[:limit]]
