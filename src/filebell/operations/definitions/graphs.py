"""Checks the links between a workflow's tasks, and between workflows."""

from collections.abc import Collection, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from filebell.config.actions import ActionDefinition, Start
from filebell.config.problems import Fault, Place, label
from filebell.config.shapes import Json
from filebell.config.workflows import Task, Workflow

_MOST_SHOWN = 12


def check_graph(
    written: Mapping[str, Json],
    tasks: Mapping[str, Task],
    found_paths: Mapping[str, list[str]],
    place: Place,
) -> None:
    needs = {name: [need for need in task.needs if need in tasks] for name, task in tasks.items()}
    for name, task in tasks.items():
        for need in task.needs:
            if need not in tasks:
                (place / name / "needs").unknown("task", need, tasks.keys())
    try:
        order = list(TopologicalSorter(needs).static_order())
    except CycleError as error:
        cycle = error.args[1][::-1]
        problem = f"these tasks need each other in a cycle: {_chain(cycle)}; remove one link"
        (place / cycle[0] / "needs").refuse(problem)
        return
    for name, wait in _not_earlier(order, needs, found_paths, written):
        placeholder = f"{{{label(wait)}.path}}"
        if wait not in tasks:
            (place / name).unknown(f"task in {placeholder}:", wait, tasks.keys())
        elif "wait_file" not in written[wait]:
            (place / name).refuse(f"{placeholder} is not of a wait_file task; name one that is")
        else:
            (place / name).refuse(f"{placeholder} is of no earlier task; add that task to needs")


def _not_earlier(
    order: list[str],
    needs: Mapping[str, list[str]],
    found_paths: Mapping[str, list[str]],
    written: Mapping[str, Json],
) -> Iterator[tuple[str, str]]:
    """Each task carries a bit for each wait above it that some task names from afar."""
    afar = {w for name in order if found_paths[name] for w in {*found_paths[name]} - {*needs[name]}}
    numbers, passed_on = {wait: number for number, wait in enumerate(afar)}, dict[str, int]()
    for name in order:
        above = 0
        for need in needs[name]:
            above = above | passed_on[need] if above else passed_on[need]
        for wait in found_paths[name]:
            is_above = wait not in afar or above >> numbers[wait] & 1
            if not (is_above and "wait_file" in written[wait]):
                yield name, wait
        passed_on[name] = above | 1 << numbers[name] if name in afar else above


def started_by(workflow: Workflow) -> dict[str, str]:
    """The workflows that it starts, each with a task that does so."""
    return {
        task.work.settings.workflow: name
        for name, task in workflow.tasks.items()
        if isinstance(task.work, ActionDefinition) and isinstance(task.work.settings, Start)
    }


def endless_starts(starts: Mapping[str, Mapping[str, str]]) -> Iterator[Fault]:
    try:
        TopologicalSorter(starts).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        problem = f"the workflow would start itself: {_chain(cycle)}; remove one of these starts"
        for name, started in pairwise(cycle):
            yield Fault(("workflows", name, "tasks", starts[name][started]), problem)


def _chain(names: Collection[str]) -> str:
    shown = [label(name) for name in names]
    return " > ".join(shown if len(shown) <= _MOST_SHOWN else [*shown[:_MOST_SHOWN], "..."])
