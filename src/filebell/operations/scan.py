"""Has running watches list their folders now."""

from collections.abc import Sequence
from pathlib import Path

from filebell.errors import Conflict
from filebell.ledger import logbook, watches
from filebell.ledger.query import Transaction
from filebell.operations.status import running_ids, statuses


def scan(tx: Transaction, home: Path, actor: str, names: Sequence[str]) -> dict[str, bool]:
    """All or nothing. Returns whether each is running; the others scan as they start."""
    held, running, asked = watches.holdings(tx), running_ids(tx, home), {}
    for status in statuses(tx, home, names, totals=False) if names else ():
        name = status.name
        if status.state == "disabled":
            raise Conflict(f"the watch {name!r} is disabled", "Enable it: it scans as it starts.")
        if name in held:
            watches.ask_for_scan(tx, held[name].id)
        logbook.note(tx, actor, "asked for a scan", name)
        asked[name] = name in held and held[name].id in running
    return asked
