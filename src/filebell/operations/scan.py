"""Has running watches list their folders now."""

from collections.abc import Sequence

from filebell.ledger import watches
from filebell.ledger.query import Transaction
from filebell.ledger.watches import StoredWatch
from filebell.operations.lookup import find_watches


def scan(tx: Transaction, names: Sequence[str]) -> list[StoredWatch]:
    chosen = find_watches(tx, names)
    for watch in chosen:
        watches.ask_for_scan(tx, watch.id)
    return chosen
