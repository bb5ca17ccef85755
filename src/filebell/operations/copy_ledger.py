"""Takes one machine's history to a PostgreSQL that several can share."""

from contextlib import closing
from pathlib import Path

from filebell.engine import presence
from filebell.errors import UsageError
from filebell.ledger import copying
from filebell.ledger.postgres.database import PostgreSQL
from filebell.ledger.query import Transaction
from filebell.ledger.sqlite import SQLite
from filebell.ledger.store import FILE_NAME

_WAIT = 10.0


def copy_ledger(home: Path, url: str) -> tuple[str, dict[str, int]]:
    """All or nothing. Returns the copy's name, and how many rows each table has."""
    if not (home / FILE_NAME).is_file():
        raise UsageError(
            f"there is no ledger in {home}", "Set FILEBELL_HOME as it was for the watches."
        )

    def copy(source: Transaction) -> tuple[str, dict[str, int]]:
        if running := presence.living(source, home):
            raise UsageError(
                f"filebell is running on this ledger, as process {running[0].pid}",
                "Stop it first, or the copy would lack what it does next.",
            )
        with closing(PostgreSQL(url, _WAIT)) as target:
            counts = target.transact(lambda tx: copying.copy(tx, source, target.name), writes=True)
        return target.name, counts

    with closing(SQLite(home / FILE_NAME, _WAIT)) as source:
        return source.transact(copy, writes=True)  # So that no node can start meanwhile.
