"""`scan` for the service's watches, some of which may not have started yet."""

from collections.abc import Sequence

from filebell.config.catalogue import Catalogue
from filebell.errors import Conflict
from filebell.ledger import logbook, watches
from filebell.ledger.query import Transaction
from filebell.operations import listing


def scan_served(tx: Transaction, catalogue: Catalogue, actor: str, names: Sequence[str]) -> None:
    held = watches.holdings(tx)
    for name in dict.fromkeys(names):
        if not (document := listing.find(catalogue, "watches", name)).enabled:
            raise Conflict(f"the {document.title} is disabled", "Enable it: it scans as it starts.")
        if name in held:
            watches.ask_for_scan(tx, held[name].id)
        logbook.note(tx, actor, "asked for a scan", name)
