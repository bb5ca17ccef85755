"""Turns the conditions of a workflow's tasks into `needs` and `join`."""

from collections import Counter
from collections.abc import Iterable
from graphlib import TopologicalSorter

from filebell.importers.conditions import MOST_COPIED, NEVER, Condition, Group, Need
from filebell.importers.drafts import Task, Workflow


def link(workflow: Workflow) -> None:
    """A task has one `join`, so each group inside a condition becomes a task that does nothing."""
    gates: dict[Condition, Task] = {}
    uses = Counter(task.condition for task in workflow.tasks)
    shared = {
        condition
        for condition, times in uses.items()
        if times > 1 and isinstance(condition, Group) and len(condition.parts) > MOST_COPIED
    }

    def gate(condition: Condition, owner: Task) -> Task:
        if condition not in gates:
            name = owner.name.removesuffix(" (join)")
            gates[condition] = workflow.add(f"{name} (join)", owner.place, condition)
        return gates[condition]

    for task in workflow.tasks:  # The list grows as gates are added.
        condition = task.condition
        if condition is NEVER:
            never = workflow.add(f"{task.name} (never)", task.place)
            condition = Need(never, "failed")
        elif condition in shared and gates.get(condition) is not task:
            condition = Need(gate(condition, task))
        group = condition if isinstance(condition, Group) else Group("all", (condition,))
        task.join = group.join
        for part in group.parts:
            need = part if isinstance(part, Need) else Need(gate(part, task))
            known = task.needs.setdefault(need.task, need.outcome)
            if known == need.outcome:
                continue
            if task.join == "any":
                task.needs[need.task] = "finished"
            elif known == "finished":
                task.needs[need.task] = need.outcome
            elif need.outcome != "finished":
                task.needs[gate(need, task)] = "succeeded"


def cut_loops(workflow: Workflow) -> None:
    done: set[Task] = set()
    for last in reversed(workflow.tasks):
        trail = {} if last in done else {last: iter(list(last.needs))}
        while trail:
            task = next(reversed(trail))
            needed = next(trail[task], None)
            if needed is None:
                done.add(trail.popitem()[0])
            elif needed in trail:
                del task.needs[needed]
                task.differs(f"its wait for {needed.name} closes a loop, and is left out")
            elif needed not in done:
                trail[needed] = iter(list(needed.needs))


def in_order(workflow: Workflow) -> Iterable[Task]:
    """Each task after those that it needs, once loops are cut."""
    return TopologicalSorter({task: task.needs for task in workflow.tasks}).static_order()
