"""Runs work in PostgreSQL's transactions, and gives it the outcome that it would have alone."""

import random
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TypeVar

import psycopg
from psycopg import errors
from sqlalchemy.exc import DBAPIError

from filebell.errors import UsageError
from filebell.ledger import schema
from filebell.ledger.postgres.server import ABANDONED_AFTER, SCHEMA, Server, Silence
from filebell.ledger.postgres.transaction import SharedTransaction
from filebell.ledger.query import Transaction
from filebell.ledger.setbacks import Busy, InDoubt

T = TypeVar("T")

_TRIES = 8
_LONGEST_PAUSE = 0.1
_SHORTEST_WAIT = 1.5  # The server looks for a deadlock after a second.
_RACES = (errors.UniqueViolation, errors.DeadlockDetected, errors.SerializationFailure)
# The last two come from a server that has become a standby, and from rights that were withdrawn.
_OUTAGES = (
    psycopg.OperationalError,
    errors.IdleInTransactionSessionTimeout,
    errors.ReadOnlySqlTransaction,
    errors.InsufficientPrivilege,
)

ONE_CHANGE_OF_SCHEMA = (
    f"SET LOCAL search_path = {SCHEMA}; SET LOCAL lock_timeout = 0;"
    f"SET LOCAL idle_in_transaction_session_timeout = '{ABANDONED_AFTER * 3}s';"
    f"SELECT pg_advisory_xact_lock({int.from_bytes(b'filebell')})"
)
_PRUNE_WRITERS = """
DELETE FROM writers WHERE id IN (
    SELECT id FROM writers WHERE to_timestamp(used) < now() - interval '30 days'
    FOR UPDATE SKIP LOCKED
)
"""
_TABLES = f"SELECT tablename FROM pg_tables WHERE schemaname = '{SCHEMA}'"
# The server's own timeout does not count a client that froze in the middle of a batch.
_END_THE_ABANDONED = f"""
SELECT pg_terminate_backend(pid) FROM pg_stat_activity
WHERE datname = current_database() AND usename = current_user AND backend_xid IS NOT NULL
AND application_name = current_setting('application_name') AND wait_event_type = 'Client'
AND state_change < now() - interval '{ABANDONED_AFTER}s'
"""


class _Line:
    """A connection, and the row of `writers` in which it counts its commits."""

    def __init__(self, server: Server) -> None:
        self.connection = server.connect()
        self.tx, self.writer = SharedTransaction(self.connection), secrets.token_hex(12)


class PostgreSQL:
    def __init__(self, url: str, wait: float) -> None:
        self._server = Server(url, max(wait, _SHORTEST_WAIT))
        self.name, self.url = self._server.name, self._server.url
        self._idle: list[_Line] = []
        self._lock, self._closed = threading.Lock(), False
        try:
            self._bring_up_to_date()
        except BaseException as error:
            self.close()
            reason = error.orig if isinstance(error, DBAPIError) else error
            if isinstance(reason, _OUTAGES):
                raise self._server.refusal(reason) from None
            raise

    def _bring_up_to_date(self) -> None:
        with self._line() as line:
            tx, info = line.tx, line.connection.info
            self.url = self.url.set(database=info.dbname)  # DBOS takes no default for it.
            encoding = info.parameter_status("server_encoding")
            if encoding not in ("UTF8", "SQL_ASCII"):
                raise UsageError(
                    f"the database {self.name} holds its text as {encoding}",
                    "Create one with ENCODING 'UTF8', which can hold any name.",
                )
            if not (tables := tx.execute(_TABLES)):
                tx.execute(f"BEGIN ISOLATION LEVEL READ COMMITTED; {ONE_CHANGE_OF_SCHEMA}")
                if not tx.execute(_TABLES):
                    # Asked first, because a user who was given the schema may not create any.
                    if not tx.execute(f"SELECT 1 FROM pg_namespace WHERE nspname = '{SCHEMA}'"):
                        tx.execute(f"CREATE SCHEMA {SCHEMA}")
                    schema.create(tx)
                tx.execute("COMMIT")
                tables = tx.execute(_TABLES)
            is_behind = schema.is_behind(tx, [name for (name,) in tables], self.name)
        if is_behind:
            schema.upgrade(self.url, ONE_CHANGE_OF_SCHEMA)

    @contextmanager
    def _line(self) -> Iterator[_Line]:
        """Whatever is not committed by the end is rolled back."""
        with self._lock:
            line = self._idle.pop() if self._idle else None
        line = line or _Line(self._server)
        try:
            yield line
        except errors.LockNotAvailable:
            line.connection.rollback()
            line.connection.execute(_END_THE_ABANDONED)
            raise
        except _OUTAGES as error:
            if not isinstance(error, _RACES):
                line.connection.close()
                self._hang_up()  # What cut this line has cut the others.
            raise
        finally:
            with suppress(psycopg.Error):
                line.connection.rollback()
            with self._lock:
                if self._closed or line.connection.pgconn.transaction_status:
                    line.connection.close()
                else:
                    self._idle.append(line)

    def transact(self, work: Callable[[Transaction], T], writes: bool) -> T:
        may_reconnect, tries = True, 0
        while True:
            tries += 1
            try:
                return self._write(work) if writes else self._read(work)
            except _RACES as error:
                if tries >= _TRIES:
                    # Event ids can collide for as long as nodes are busy. No other key does.
                    if error.diag.constraint_name not in (None, "events_pkey"):
                        raise
                    raise self._busy() from None
                time.sleep(random.uniform(0, min(_LONGEST_PAUSE, 0.001 * 2**tries)))
            except errors.LockNotAvailable:
                raise self._busy() from None
            except errors.ProgramLimitExceeded as error:
                raise UsageError(
                    f"a name or a path is too long for the ledger {self.name}",
                    f"Shorten it ({self._server.words(error)}).",
                ) from None
            except _OUTAGES as error:
                # A connection that the server closed while it lay idle shows that only when used.
                if not may_reconnect or isinstance(error, Silence | errors.QueryCanceled):
                    raise self._server.out_of_reach(error) from None
                may_reconnect = False

    def _busy(self) -> Busy:
        return Busy(f"the ledger {self.name} is locked", "End the transaction that holds it.")

    def _read(self, work: Callable[[Transaction], T]) -> T:
        with self._line() as line:
            line.tx.begin_reading()
            result = work(line.tx)
            line.connection.commit()  # A rollback would drop the prepared statements.
        return result

    def _write(self, work: Callable[[Transaction], T]) -> T:
        was_made = None
        try:
            with self._line() as line:
                commits = line.tx.begin_writing(line.writer)
                if commits == 1:
                    line.tx.execute(_PRUNE_WRITERS)
                result = work(line.tx)
                line.tx.flush()
                if line.connection.info.transaction_status.name != "INTRANS":
                    raise AssertionError("the work went on after one of its statements failed")
                was_made = partial(self._was_made, line.writer, commits, work, result)
                line.connection.commit()
        except _OUTAGES:
            if was_made is None or not was_made():
                raise
        return result

    def _was_made(
        self, writer: str, commits: int, work: Callable[[Transaction], T], result: T
    ) -> bool:
        """Finds out how a commit ended that got no answer.

        `pg_xact_status` cannot tell: after a crash the server gives out again the id of a
        transaction that never reached its log, and then answers for the new one.
        """

        def settle() -> T:
            if self._was_made(writer, commits, work, result):
                return result
            return self.transact(work, writes=True)

        try:
            with self._line() as line:
                line.connection.execute(f"SET lock_timeout = '{ABANDONED_AFTER + 1}s'")
                was_made = line.tx.begin_writing(writer) > commits
                line.connection.close()  # And the setting with it.
                return was_made
        except _OUTAGES as error:
            raise InDoubt(
                f"cannot tell whether the ledger {self.name} took the last change:"
                f" {self._server.words(error)}",
                "Check that the server is up and in reach.",
                settle,
            ) from None

    def _hang_up(self) -> None:
        with self._lock:
            lines, self._idle = self._idle, []
        for line in lines:
            line.connection.close()

    def close(self) -> None:
        self._closed = True
        self._hang_up()
