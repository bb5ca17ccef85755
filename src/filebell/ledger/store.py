"""Opens the ledger, and runs work in its transactions."""

import fcntl
import os
import sqlite3
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Concatenate, ParamSpec, Self, TypeVar

from sqlalchemy.dialects.sqlite import pysqlite

from filebell.errors import FilebellError, UsageError, cause
from filebell.ledger import schema
from filebell.ledger.query import Transaction

P = ParamSpec("P")
T = TypeVar("T")

FILE_NAME = "ledger.db"

_MANY_CHANGES = 200
_SHORT_LOG, _LONG_LOG = 128, 16_000  # Pages.


class Busy(FilebellError):
    """Another process is writing. Nothing was changed."""


class Unwritable(FilebellError):
    """The ledger's disk is full or failing. Nothing was changed."""


class Ledger:
    def __init__(self, home: Path, wait: float = 30.0) -> None:
        """`wait` is how long a transaction waits for another process before raising `Busy`."""
        self.home, self.path = home, home / FILE_NAME
        self._busy_until, self._log_pages = 0.0, 0
        dialect = pysqlite.dialect(paramstyle="qmark")
        try:
            _make_private_folder(home)
            # Two first starts at once must not both create the schema.
            with open(home / "schema.lock", "ab", opener=private) as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                # Closing any descriptor of the file would drop SQLite's locks in this process.
                if not self.path.exists():
                    os.close(private(str(self.path), os.O_WRONLY | os.O_CREAT))
                self._connection = sqlite3.connect(self.path, timeout=30, isolation_level=None)
                try:
                    schema.bring_up_to_date(self._connection, dialect, self.path)
                    self._configure(wait)
                except BaseException:
                    self._connection.close()
                    raise
        except OSError as error:
            raise UsageError(
                f"cannot keep state in {home}: {cause(error)}",
                "Set FILEBELL_HOME to a folder that this user can write to.",
            ) from None
        except sqlite3.DatabaseError as error:
            raise self._translate(error) from None
        self._transaction = Transaction(self._connection, dialect)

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

    def read(
        self, work: Callable[Concatenate[Transaction, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return self._run("BEGIN", lambda: work(self._transaction, *args, **kwargs))

    def write(
        self, work: Callable[Concatenate[Transaction, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """All of the work is on disk when this returns, and none of it if this raises."""
        return self._run("BEGIN IMMEDIATE", lambda: work(self._transaction, *args, **kwargs))

    def _run(self, begin: str, work: Callable[[], T]) -> T:
        try:
            self._connection.execute(begin)
            try:
                changes = self._connection.total_changes
                result = work()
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
                f"the ledger {self.path} is locked", "End or resume the process that holds it."
            )
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return UsageError(
                f"the ledger {self.path} is damaged: {error}",
                "Restore it from a backup, or move it away to start with no history.",
            )
        if code == sqlite3.SQLITE_ERROR:
            raise error
        if code == sqlite3.SQLITE_FULL:
            # Moves the log's pages into the database if they fit, so that the log can start over.
            with suppress(sqlite3.DatabaseError):
                self._connection.execute("PRAGMA wal_checkpoint(PASSIVE)")
        return Unwritable(
            f"cannot write the ledger {self.path}: {error}",
            "Make room on its disk, and check its permissions.",
        )

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def private(path: str, flags: int) -> int:
    """Opens a file that only its owner may read."""
    return os.open(path, flags, 0o600)


def _make_private_folder(home: Path) -> None:
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    # A folder that holds other things is not ours to lock. Our files in it are private anyway.
    if home.stat().st_uid == os.geteuid() and not os.listdir(home):
        home.chmod(0o700)
