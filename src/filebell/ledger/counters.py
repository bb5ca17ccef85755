"""How a process tells the running nodes that there is something new for them to read."""

from typing import Final

from sqlalchemy import insert, select, update

from filebell.ledger.query import Query, Transaction, arg
from filebell.ledger.site_tables import counters

DEFINITIONS: Final = "definitions"
NUDGES: Final = "nudges"  # Some watch's own count of them has risen.
OWNERS: Final = "owners"  # A node has come or gone, or has let a watch go.

_ALL = Query(select(counters.c.name, counters.c.value))
_RAISE = Query(
    update(counters).where(counters.c.name == arg("name")).values(value=counters.c.value + 1),
    "name",
)
_FIRST = Query(insert(counters).values(name=arg("name"), value=1), "name")


def read(tx: Transaction) -> dict[str, int]:
    return dict(tx.rows(_ALL))


def count(tx: Transaction, name: str) -> None:
    """Until the transaction ends, this also holds back every other that counts the same."""
    if not tx.run(_RAISE, name):
        tx.run(_FIRST, name)
