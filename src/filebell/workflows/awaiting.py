"""The end of a run, as the watch or the task that started it sees it."""

import asyncio
import time

from filebell import text
from filebell.actions.base import UNSTARTED, Outcome
from filebell.ledger import run_tasks, runs
from filebell.ledger.query import Transaction
from filebell.ledger.runs import CANCELLED, FAILED, LIVE, SKIPPED, SUCCEEDED, StoredRun
from filebell.workflows.board import Board
from filebell.workflows.course import Course
from filebell.workflows.graph import past


async def until_stopped(board: Board, run: StoredRun, timeout: float | None) -> StoredRun | None:
    try:
        async with asyncio.timeout(timeout and run.started + timeout - time.time()):
            return await board.until_stopped(run.number)
    except TimeoutError:
        await board.write(give_up, run.number, f"a timeout after {text.duration(timeout or 0)}")
        return await board.until_stopped(run.number)


def give_up(tx: Transaction, number: int, reason: str) -> None:
    change = runs.begin_change(tx)
    if (run := runs.by_number(tx, number)) and run.state in LIVE:
        course = Course(tx, change, run)
        course.end(CANCELLED, reason)
        course.save()


def outcome_of(tx: Transaction, run: StoredRun) -> Outcome:
    tasks = run_tasks.of_run(tx, run.number).values()
    if not run.workflow:
        [task] = tasks
        if run.state == SKIPPED:
            return UNSTARTED
        return Outcome("done" if run.state == SUCCEEDED else "failed", run.reason, task.output)
    if run.state == SUCCEEDED:
        return Outcome("done", output=f"The run {run.id} of {run.workflow} succeeded.")
    output = next((task.output for task in tasks if task.state == FAILED and task.output), "")
    problem = f"the run {run.id} of {run.workflow}, which {past(run.state)}: {run.reason}"
    return Outcome("failed", problem, output)
