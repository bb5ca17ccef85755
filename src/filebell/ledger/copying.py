"""Copies every table of a SQLite ledger into an empty one in PostgreSQL."""

from collections.abc import Iterator

from sqlalchemy import Boolean, Table, func, insert, select, update

from filebell.errors import FilebellError, UsageError
from filebell.ledger.postgres.transaction import SharedTransaction
from filebell.ledger.query import Query, Row, Transaction, args
from filebell.ledger.schema import TABLES
from filebell.ledger.site_tables import nodes, writers
from filebell.ledger.tables import revisions, watches

_AT_ONCE = 5000
_COPIED = [table for table in TABLES if table not in (revisions, writers, nodes)]


def copy(target: Transaction, source: Transaction, name: str) -> dict[str, int]:
    """Returns how many rows each table has. `name` is the target's."""
    assert isinstance(target, SharedTransaction)
    everything = ", ".join(table.name for table in (*_COPIED, nodes))
    target.execute(f"LOCK TABLE {everything} IN EXCLUSIVE MODE")
    target.take_long()
    if any(target.rows(Query(select(table).limit(1))) for table in (*_COPIED, nodes)):
        raise UsageError(
            f"the ledger {name} is not empty, and two histories cannot be merged",
            "Copy into a new database, before any node has used it.",
        )
    counts = {}
    for table in _COPIED:
        names = table.c.keys()
        add = Query(insert(table).values(args(*names)), *names)
        for rows in _lots(source, table):
            target.run_many(add, rows)
        size = Query(select(func.count()).select_from(table))
        counts[table.name], arrived = source.value(size), target.value(size)
        if arrived != counts[table.name]:
            raise FilebellError(
                f"{arrived:,} of the {counts[table.name]:,} rows of {table.name} arrived in {name}",
                "Nothing was kept. Look for a trigger or a rule on that table.",
            )
        if (key := table.autoincrement_column) is not None:
            sequence = f"pg_get_serial_sequence('{table.name}', '{key.name}')"
            target.execute(f"SELECT setval({sequence}, max({key.name})) FROM {table.name}")
    target.run(Query(update(watches).values(node_id=None)))
    target.execute(f"ANALYZE {everything}")
    return counts


def _lots(source: Transaction, table: Table) -> Iterator[list[Row]]:
    flags = [isinstance(column.type, Boolean) for column in table.c]  # SQLite gives 0 and 1.
    for rows in source.lots(Query(select(table)), _AT_ONCE):
        yield [
            tuple(
                bool(v) if flag and v is not None else v for flag, v in zip(flags, row, strict=True)
            )
            for row in rows
        ]
