"""The latest runs of workflows, each found by one look at an index."""

from sqlalchemy import func, select

from filebell.ledger import runs
from filebell.ledger.query import Query, Transaction, arg
from filebell.ledger.run_tables import runs as table
from filebell.ledger.runs import FAILED, SUCCEEDED, StoredRun

_latest = select(func.max(table.c.number)).where(table.c.workflow == arg("workflow"))
_LATEST = Query(_latest, "workflow")
_LATEST_IN_STATE = Query(_latest.where(table.c.state == arg("state")), "workflow", "state")


def latest(tx: Transaction, workflow: str) -> StoredRun | None:
    number = tx.value(_LATEST, workflow)
    return runs.by_number(tx, number) if number else None


def open_failure(tx: Transaction, workflow: str) -> StoredRun | None:
    """Its latest run that failed, unless a later one has succeeded."""
    failed = tx.value(_LATEST_IN_STATE, workflow, FAILED)
    is_open = failed and failed > (tx.value(_LATEST_IN_STATE, workflow, SUCCEEDED) or 0)
    return runs.by_number(tx, failed) if is_open else None
