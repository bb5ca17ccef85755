"""The ledger in a file of the state folder, for one machine."""

import fcntl
import os
import sqlite3
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from sqlalchemy import URL
from sqlalchemy.dialects.sqlite import pysqlite

from filebell.config.home import private
from filebell.errors import FilebellError, UsageError
from filebell.ledger import schema
from filebell.ledger.query import Transaction
from filebell.ledger.setbacks import Busy, Unwritable

T = TypeVar("T")

_MANY_CHANGES = 200
_SHORT_LOG, _LONG_LOG = 128, 16_000  # Pages.


class SQLite:
    def __init__(self, path: Path, wait: float) -> None:
        self.name, self.url = str(path), URL.create("sqlite", database=str(path))
        self._busy_until, self._log_pages = 0.0, 0
        try:
            # Two first starts at once must not both create the schema.
            with open(path.with_name("schema.lock"), "ab", opener=private) as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                # Closing any descriptor of the file would drop SQLite's locks in this process.
                if not path.exists():
                    os.close(private(str(path), os.O_WRONLY | os.O_CREAT))
                self._connection = sqlite3.connect(path, timeout=30, isolation_level=None)
                dialect = pysqlite.dialect(paramstyle="qmark")
                self._transaction = Transaction(self._connection.cursor(), dialect)
                try:
                    self._bring_up_to_date()
                    self._configure(wait)
                except BaseException:
                    self._connection.close()
                    raise
        except sqlite3.DatabaseError as error:
            raise self._translate(error) from None

    def _bring_up_to_date(self) -> None:
        tables = {name for (name,) in self._connection.execute("SELECT name FROM sqlite_master")}
        if not tables:
            self._connection.execute("PRAGMA journal_mode = WAL")
            self.transact(schema.create, writes=True)
        elif schema.is_behind(self._transaction, tables, self.name):
            schema.upgrade(self.url, "BEGIN IMMEDIATE")

    def _configure(self, wait: float) -> None:
        for setting in (
            "journal_mode = WAL",
            "synchronous = FULL",
            "fullfsync = ON",
            "temp_store = MEMORY",
            "cache_size = -32768",
            "journal_size_limit = 67108864",
            f"busy_timeout = {round(wait * 1000)}",
        ):
            self._connection.execute(f"PRAGMA {setting}")

    def transact(self, work: Callable[[Transaction], T], writes: bool) -> T:
        try:
            self._connection.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
            try:
                changes = self._connection.total_changes
                result = work(self._transaction)
                self._size_log(self._connection.total_changes - changes)
                self._connection.execute("COMMIT")
            except BaseException:
                self._connection.rollback()
                raise
        except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
            raise
        except sqlite3.DatabaseError as error:
            raise self._translate(error) from error
        return result

    def _size_log(self, changes: int) -> None:
        """Small commits sync fastest in a short log, which is soon written over and not grown.

        Large ones write the same pages again and again, and a long log copies each only once.
        """
        if changes > _MANY_CHANGES:
            self._busy_until = time.monotonic() + 2
        pages = _LONG_LOG if time.monotonic() < self._busy_until else _SHORT_LOG
        if pages != self._log_pages:
            self._connection.execute(f"PRAGMA wal_autocheckpoint = {pages}")
            self._log_pages = pages

    def _translate(self, error: sqlite3.DatabaseError) -> FilebellError:
        code = error.sqlite_errorcode & 0xFF
        if code == sqlite3.SQLITE_BUSY:
            return Busy(
                f"the ledger {self.name} is locked", "End or resume the process that holds it."
            )
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return UsageError(
                f"the ledger {self.name} is damaged: {error}",
                "Restore it from a backup, or move it away to start with no history.",
            )
        if code == sqlite3.SQLITE_ERROR:
            raise error
        if code == sqlite3.SQLITE_FULL:
            # Moves the log's pages into the database if they fit, so that the log can start over.
            with suppress(sqlite3.DatabaseError):
                self._connection.execute("PRAGMA wal_checkpoint(PASSIVE)")
        return Unwritable(
            f"cannot write the ledger {self.name}: {error}",
            "Make room on its disk, and check its permissions.",
        )

    def close(self) -> None:
        self._connection.close()
