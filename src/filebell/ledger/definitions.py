"""The stored definitions. What is in a body is no concern of the ledger's."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import delete, insert, select

from filebell.ledger.query import Query, Transaction, arg, args
from filebell.ledger.site_tables import definitions


class Row(NamedTuple):
    section: str
    name: str
    body: str
    folder: str
    file: str | None
    switch: bool | None
    version: int


_ALL = Query(select(*(definitions.c[column] for column in Row._fields)))
_ADD = Query(insert(definitions).values(args(*Row._fields)), *Row._fields)
_REMOVE = Query(
    delete(definitions).where(
        definitions.c.section == arg("section"), definitions.c.name == arg("name")
    ),
    "section",
    "name",
)


def read_all(tx: Transaction) -> list[Row]:
    """Sorted here, since each database has an order of its own for text."""
    return sorted(map(Row._make, tx.rows(_ALL)))


def put(tx: Transaction, rows: list[Row]) -> None:
    remove(tx, [row[:2] for row in rows])
    tx.run_many(_ADD, rows)


def remove(tx: Transaction, keys: Iterable[tuple[str, str]]) -> None:
    tx.run_many(_REMOVE, keys)
