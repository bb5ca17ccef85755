"""When a worklet has ended, in terms of its tasks.

A task that is skipped has no outcome to wait for. So "it will never run" is spelled out as the
outcomes, further up, that rule it out.
"""

from collections.abc import Collection
from dataclasses import dataclass

from filebell.importers.conditions import NEVER, Condition, Group, Need, Outcome, combine
from filebell.importers.drafts import Task, Workflow

_DEEPEST_CONDITION = 6


@dataclass
class Worklet:
    workflow: Workflow
    start: Task
    tasks: list[Task]  # Each after those that it needs.
    vital: set[Task]  # Those whose failure is the worklet's.

    def ended(self, outcome: Outcome) -> Condition:
        if outcome == "failed":
            failures = combine("any", (Need(t, "failed") for t in self.tasks if t in self.vital))
            return combine("all", (self._all_settled(()), failures))
        return self._all_settled(self.vital if outcome == "succeeded" else ())

    def _all_settled(self, must_succeed: Collection[Task]) -> Condition:
        skipped: dict[Task, Condition] = {}

        def ruled_out(condition: Condition) -> Condition:
            if isinstance(condition, Group):
                return combine(
                    "any" if condition.join == "all" else "all", map(ruled_out, condition.parts)
                )
            task, outcome = condition
            if task not in skipped:
                return NEVER
            if outcome == "finished" or (
                outcome == "succeeded" and (task in must_succeed or not _can_fail(task))
            ):
                return skipped[task]
            opposite: Outcome = "failed" if outcome == "succeeded" else "succeeded"
            return combine("any", (Need(task, opposite), skipped[task]))

        for task in self.tasks:
            skipped[task] = self._shallow(ruled_out(task.condition))
        # A task that is the only one that another needs has settled once that other has.
        implied = {
            need.task
            for task in self.tasks
            if isinstance(need := task.condition, Need)
            and (need.task not in must_succeed or need.outcome == "succeeded")
        }
        settled = [
            combine("any", (Need(task, "succeeded" if task in must_succeed else "finished"), never))
            for task, never in skipped.items()
            if task not in implied
        ]
        found = combine("all", settled)
        is_trivial = isinstance(found, Group) and not found.parts
        return self._shallow(Need(self.start) if is_trivial else found)

    def _shallow(self, condition: Condition) -> Condition:
        if isinstance(condition, Group) and condition.depth > _DEEPEST_CONDITION:
            return Need(self.workflow.add(f"{self.start.name} (join)", self.start.place, condition))
        return condition


def _can_fail(task: Task) -> bool:
    return not task.body.keys() & {"sleep", "raise"} and not task.allow_failure
