"""Finds the jobs that hold back others by deleting an event, which no task can do."""

from collections import defaultdict

from filebell.importers import graph
from filebell.importers.controlm.jobs import Job
from filebell.importers.drafts import Task


def check(top: Job) -> None:
    """A deletion does no harm before the event is added, or after it has been waited for."""
    deletions = [(job.task, name) for job in top.jobs() for name in job.ties.deleted_for_others]
    if not deletions:
        return
    # A set of tasks is a number, with a bit for each task that deletes or awaits such an event.
    bits = {task: 1 << n for n, task in enumerate(dict.fromkeys(task for task, _ in deletions))}
    awaiters = dict.fromkeys((name for _, name in deletions), 0)
    for item in top.walk():
        for name in {event.name for event in item.ties.awaited} & awaiters.keys():
            for job in item.jobs():
                awaiters[name] |= bits.setdefault(job.task, 1 << len(bits))
    before: dict[Task, int] = defaultdict(int)
    for task in graph.in_order(top.workflow):
        for needed in task.needs:
            before[task] |= before[needed] | bits.get(needed, 0)
    before_adders = dict.fromkeys(awaiters, -1)
    for item in top.walk():
        for name in {event.name for event, _ in item.ties.adds} & awaiters.keys():
            for job in item.jobs():
                before_adders[name] &= before[job.task]
    for task, name in deletions:
        if not before_adders[name] & bits[task] and awaiters[name] & ~before[task]:
            task.differs(f"it deletes the event {name}, which holds back another job")
