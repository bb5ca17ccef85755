"""A task that is a run of another workflow."""

from filebell.actions.base import Outcome
from filebell.ledger import runs
from filebell.ledger.query import Transaction
from filebell.ledger.runs import ENDED, SUCCEEDED, StoredRun
from filebell.workflows import awaiting, reruns, starting, turns
from filebell.workflows.board import Board
from filebell.workflows.course import Course, caller
from filebell.workflows.plans import Plan
from filebell.workflows.turns import Turn


async def see_through(
    board: Board, turn: Turn, plan: Plan | str, parameters: dict[str, str], timeout: float | None
) -> Outcome:
    child = await board.write(_child_of, turn, plan, parameters)
    if isinstance(child, str):
        return Outcome("outage", child)
    ended = await awaiting.until_stopped(board, child, timeout)
    return await board.read(awaiting.outcome_of, ended or child)


def _child_of(
    tx: Transaction, turn: Turn, plan: Plan | str, parameters: dict[str, str]
) -> StoredRun | str:
    """A task has one run. Trying the task again takes that up from where it failed."""
    change, parent = turns.begin_change(tx, turn), turn.run
    name, this_try = caller(parent, turn.task.name), str(turn.job.number)
    if run := runs.latest_of(tx, name):
        course = Course(tx, change, run)
        if run.state in ENDED and run.state != SUCCEEDED and run.turn != this_try:
            reruns.reopen(course)
            run.event = parent.event
            starting.set_parameters(run, course.graph, parameters)
    elif isinstance(plan, str):
        return plan
    else:
        run = starting.new_run(plan, starting.id_from(name), "task", parent.id)
        run.caller, run.event, run.ordered = name, parent.event, parent.ordered
        run.worker, run.pool = turn.step.worker or run.worker or parent.worker, parent.pool
        course = starting.add(tx, change, plan, run, parameters)
    run.turn = this_try
    course.save()
    return run
