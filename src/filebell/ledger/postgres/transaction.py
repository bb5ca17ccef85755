"""A transaction across the network, where what counts is the number of round trips."""

import re
import time
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from sqlalchemy.dialects.postgresql import psycopg

from filebell.ledger.postgres import server
from filebell.ledger.query import Query, Row, Transaction

_DIALECT = psycopg.dialect(paramstyle="numeric_dollar")  # type: ignore[no-untyped-call]
_NOW = "extract(epoch FROM clock_timestamp())::float8"
_LONGEST = 3600
_WORTH_A_COPY = 16  # Rows.
_PLAIN_INSERT = re.compile(
    r"INSERT INTO (\S+ \([^()]*\)) VALUES \(((?:\$\d+(?:::[A-Z ]+)?,? ?)+)\)"
)


class SharedTransaction(Transaction):
    is_shared = True

    def __init__(self, connection: server.Connection) -> None:
        super().__init__(connection.cursor(), _DIALECT)
        self._unsent: list[tuple[Query, Row]] = []

    def begin_reading(self) -> None:
        # The plan that suits a busy watch would read all of history to find a quiet one's events.
        replan = "set_config('plan_cache_mode', 'force_custom_plan', true)"
        self._begin(f"BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY; SELECT {_NOW}, {replan}")

    def begin_writing(self, writer: str) -> int:
        """Returns how many commits this writer will have made with this one.

        It first waits for the writer's last transaction to end, if that is still open.
        """
        [_, count] = self._begin(
            "BEGIN ISOLATION LEVEL READ COMMITTED;"
            f"INSERT INTO writers VALUES ('{writer}', 1, {_NOW}) ON CONFLICT (id) DO UPDATE"
            f" SET commits = writers.commits + 1, used = {_NOW} RETURNING used, commits"
        )
        return int(count)

    def take_long(self) -> None:
        """Lifts the limits that suit a running node, until the transaction ends."""
        self._cursor.connection.deadline = _LONGEST
        for limit in ("statement_timeout", "idle_in_transaction_session_timeout"):
            self.execute(f"SET LOCAL {limit} = '{_LONGEST}s'")

    def _begin(self, sql: str) -> Row:
        self._cursor.connection.deadline, self._unsent = server.DEADLINE, []
        self._cursor.execute(sql, prepare=False).nextset()
        [row] = self._fetch()
        self._clock_lead: float = row[0] - time.monotonic()
        return row

    def now(self) -> float:
        return time.monotonic() + self._clock_lead

    def send(self, query: Query, *values: Any) -> None:
        self._unsent.append((query, values))

    def flush(self) -> None:
        if unsent := self._unsent:
            self._unsent = []
            with self._cursor.connection.pipeline():
                for query, values in unsent:
                    super().run(query, *values)

    def execute(self, sql: str) -> list[Row]:
        self.flush()
        return super().execute(sql)

    def run(self, query: Query, *values: Any) -> int:
        self.flush()
        return super().run(query, *values)

    def run_many(self, query: Query, rows: Iterable[Row]) -> int:
        self.flush()
        rows = list(rows)
        if len(rows) < 2:
            return self.run(query, *rows[0]) if rows else 0
        sql, arrange = query.compile(self.dialect)
        if len(rows) < _WORTH_A_COPY or not (target := _target_of_copy(sql)):
            return super().run_many(query, rows)  # The driver sends them without waiting for each.
        with self._cursor.copy(f"COPY {target} FROM STDIN") as copy:
            for row in map(arrange, rows) if arrange else rows:
                copy.write_row(row)
        return len(rows)


@lru_cache(maxsize=256)
def _target_of_copy(sql: str) -> str | None:
    """The table and columns of an insert that takes one value for each column, in their order."""
    if not (plain := _PLAIN_INSERT.fullmatch(sql)):
        return None
    places = [int(number) for number in re.findall(r"\$(\d+)", plain[2])]
    return plain[1] if places == list(range(1, len(places) + 1)) else None
