"""The shape of a workflow: all that is needed to move a run on, and nothing of what it runs."""

from collections.abc import Callable
from typing import Final, Literal

import msgspec

from filebell.config.workflows import Link
from filebell.ledger.runs import ENDED, FAILED, SUCCEEDED

PRECONDITION: Final = "(precondition)"

Kind = Literal["action", "workflow", "wait_file", "wait_event", "raise", "sleep", "fail"]
Stage = Literal["precondition", "task", "on_failure", "on_skip"]

_MET_BY = {"succeeded": {SUCCEEDED}, "failed": {FAILED}, "finished": {SUCCEEDED, FAILED}}


class Step(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    name: str
    kind: Kind
    stage: Stage = "task"
    subject: str = ""  # The action, workflow, paths or event; or the reason to fail.
    seconds: float | None = None  # Of a sleep, or of an event's timeout.
    needs: dict[str, Link] = {}
    join: Literal["all", "any"] = "all"
    allow_failure: bool = False
    worker: str | None = None
    retries: int = 0
    jobs: int | None = None
    description: str = ""


class Graph(msgspec.Struct, frozen=True):
    steps: dict[str, Step]  # Each after those that it needs.
    events: tuple[str, ...] = ()
    defaults: dict[str, str] = {}  # Of its parameters.
    timezone: str | None = None
    day_starts: int = 0

    def at(self, stage: Stage) -> list[Step]:
        return [step for step in self.steps.values() if step.stage == stage]


def open_needs(step: Step, state_of: Callable[[str], str]) -> list[str]:
    return [name for name in step.needs if state_of(name) not in ENDED]


def judge(step: Step, state_of: Callable[[str], str]) -> bool | str:
    """Whether the task can begin now, or else why it never will."""
    met = [name for name, link in step.needs.items() if state_of(name) in _MET_BY[link]]
    if len(met) == len(step.needs) or (met and step.join == "any"):
        return True
    lost = [name for name in step.needs if state_of(name) in ENDED and name not in met]
    if lost and (step.join == "all" or len(lost) == len(step.needs)):
        return ", ".join(f"{name} {past(state_of(name))}" for name in lost)
    return False


def past(state: str) -> str:
    return state if state in (SUCCEEDED, FAILED) else f"was {state}"


def alert_name(stage: Stage, action: str) -> str:
    return f"({stage} {action})"
