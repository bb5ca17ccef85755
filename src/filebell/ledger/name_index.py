"""An index of the paths of events, for searching by any part of a name.

It is a file of its own beside the ledger, filled afterwards, so recording a file never waits
for it. It only narrows a search: it may lag, hold events that have expired, or be deleted.
"""

import json
import os
import sqlite3
import time
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from filebell.config.home import private
from filebell.ledger import browsing
from filebell.ledger.browsing import Span
from filebell.ledger.query import Transaction
from filebell.text import valid_unicode

FILE_NAME = "names.db"

_AT_ONCE = 5000
_LONGEST_COMMIT = 300  # Several nodes commit their events out of order.
_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE VIRTUAL TABLE IF NOT EXISTS names USING fts5(
    path, content = '', columnsize = 0, detail = none, tokenize = 'trigram case_sensitive 1'
);
CREATE TABLE IF NOT EXISTS progress (ledger TEXT PRIMARY KEY, last INTEGER, entries INTEGER);
"""


def folded(name: str) -> str:
    if name.isascii():
        return name.lower()
    return unicodedata.normalize("NFC", valid_unicode(name).casefold())


def trigrams(text: str) -> list[str]:
    return [text[start : start + 3] for start in range(len(text) - 2)]


class NameIndex:
    def __init__(self, connection: sqlite3.Connection, ledger: str) -> None:
        self._connection, self._ledger = connection, ledger
        progress = connection.execute(
            "SELECT last, entries FROM progress WHERE ledger = ?", [ledger]
        )
        # It is complete up to `last`.
        self.last, self._entries = map(int, progress.fetchone() or (0, 0))

    def candidates(self, pieces: Sequence[str], span: Span, limit: int) -> list[int]:
        """The events whose paths hold all of these, which are from `trigrams`."""
        phrases = " ".join('"' + piece.replace('"', '""') + '"' for piece in pieces)
        rows = self._connection.execute(
            "SELECT rowid FROM names WHERE names MATCH ? AND rowid > ? AND rowid < ?"
            f" ORDER BY rowid {'DESC' if span.newest_first else 'ASC'} LIMIT ?",
            [phrases, span.above, span.below, limit],
        )
        return [number for (number,) in rows]

    def extend(self, tx: Transaction, tidy: bool) -> bool:
        """Returns whether there is more to add. With `tidy`, starts over if most have expired."""
        if tidy and self._entries > 2 * browsing.count(tx) + _AT_ONCE:
            self._connection.execute("DELETE FROM progress")
            self.last = self._entries = 0
        below = int((time.time() - _LONGEST_COMMIT) * 1e6) if tx.is_shared else browsing.ENDLESS
        if not (new := browsing.paths_between(tx, self.last, below, _AT_ONCE)):
            return False
        if not self.last:
            self._connection.execute("INSERT INTO names (names) VALUES ('delete-all')")
        # One statement, since each would take the interpreter's lock from the engine again.
        self._connection.execute(
            "INSERT INTO names (rowid, path) SELECT CAST(key AS INTEGER), value FROM json_each(?)",
            [json.dumps({number: folded(path) for number, path in new}, ensure_ascii=False)],
        )
        self.last, self._entries = new[-1][0], self._entries + len(new)
        self._connection.execute("DELETE FROM progress")
        progress = self._ledger, self.last, self._entries
        self._connection.execute("INSERT INTO progress VALUES (?, ?, ?)", progress)
        return len(new) == _AT_ONCE


@contextmanager
def opened(tx: Transaction, home: Path, begin: str = "BEGIN") -> Iterator[NameIndex]:
    path = home / FILE_NAME
    if not path.exists():
        os.close(private(str(path), os.O_WRONLY | os.O_CREAT))
    with closing(sqlite3.connect(path, timeout=30, isolation_level=None)) as connection:
        connection.executescript(_SCHEMA)
        with connection:
            connection.execute(begin)
            yield NameIndex(connection, browsing.identity(tx))


def fill(tx: Transaction, home: Path, tidy: bool = False) -> bool:
    """Adds some of the events that it lacks, and returns whether more remain."""
    try:
        with opened(tx, home, "BEGIN IMMEDIATE") as index:
            return index.extend(tx, tidy)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            for path in home.glob(FILE_NAME + "*"):
                path.unlink()
        raise OSError(f"cannot write {home / FILE_NAME}: {error}") from None
