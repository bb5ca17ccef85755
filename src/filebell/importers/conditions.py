"""When a task may start: the outcomes of other tasks, joined by `all` and `any`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

from filebell.errors import UsageError

if TYPE_CHECKING:
    from filebell.importers.drafts import Task

Outcome = Literal["succeeded", "failed", "finished"]
Join = Literal["all", "any"]

# A larger group is shared and not copied, which keeps the cost linear.
MOST_COPIED = 12
_MOST_BRACKETS = 32


class Need(NamedTuple):
    task: "Task"
    outcome: Outcome = "succeeded"


@dataclass(frozen=True, eq=False, slots=True)
class Group:
    join: Join
    parts: "tuple[Condition, ...]"
    depth: int = 1


Condition = Need | Group
ALWAYS, NEVER = Group("all", ()), Group("any", ())


def combine(join: Join, conditions: Iterable[Condition]) -> Condition:
    neutral, decisive = (ALWAYS, NEVER) if join == "all" else (NEVER, ALWAYS)
    parts: dict[Condition, None] = {}
    if len(given := [each for each in conditions if each is not neutral]) == 1:
        return given[0]
    for condition in given:
        if condition is decisive:
            return decisive
        if isinstance(condition, Group) and condition.join == join:
            small = len(condition.parts) <= MOST_COPIED
            parts.update(dict.fromkeys(condition.parts if small else [condition]))
        else:
            parts[condition] = None
    if len(parts) < 2:
        return next(iter(parts), neutral)
    depth = max((part.depth for part in parts if isinstance(part, Group)), default=0)
    return Group(join, tuple(parts), depth + 1)


def from_tokens(tokens: Sequence[Condition | str]) -> Condition:
    """Reads conditions between AND, OR and brackets. AND binds closer, and may be left out."""
    levels: list[list[list[Condition]]] = [[[]]]
    for token in tokens:
        if not isinstance(token, str):
            levels[-1][-1].append(token)
        elif token == "(" and len(levels) < _MOST_BRACKETS:
            levels.append([[]])
        elif token == ")" and len(levels) > 1:
            closed = _either(levels.pop())
            levels[-1][-1].append(closed)
        elif token == "OR":
            levels[-1].append([])
        elif token != "AND":
            raise UsageError(f"{token!r} is out of place")
    if len(levels) > 1:
        raise UsageError("a bracket is not closed")
    return _either(levels[0]) if tokens else ALWAYS


def _either(choices: list[list[Condition]]) -> Condition:
    if not all(choices):
        raise UsageError("a condition is missing beside an OR or a bracket")
    return combine("any", (combine("all", choice) for choice in choices))
