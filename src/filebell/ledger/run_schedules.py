"""When each scheduled workflow is next due."""

from sqlalchemy import delete, func, insert, select

from filebell.ledger.query import Query, Transaction, arg, args
from filebell.ledger.run_tables import run_schedules as schedules

_FIELDS = ("workflow", "rule", "due")
_ALL = Query(select(*schedules.c[_FIELDS]))
_NEXT = Query(select(func.min(schedules.c.due)))
_ADD = Query(insert(schedules).values(args(*_FIELDS)), *_FIELDS)
_DELETE = Query(delete(schedules).where(schedules.c.workflow == arg("workflow")), "workflow")


def read_all(tx: Transaction) -> dict[str, tuple[str, float]]:
    """The rule and the due time, by workflow."""
    return {workflow: (rule, due) for workflow, rule, due in tx.rows(_ALL)}


def next_due(tx: Transaction) -> float | None:
    due: float | None = tx.value(_NEXT)
    return due


def put(tx: Transaction, workflow: str, rule: str, due: float) -> None:
    remove(tx, workflow)
    tx.run(_ADD, workflow, rule, due)


def remove(tx: Transaction, workflow: str) -> None:
    tx.run(_DELETE, workflow)
