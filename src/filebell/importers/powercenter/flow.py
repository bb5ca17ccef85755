"""The instances and links of a workflow, with its worklets opened out."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from graphlib import CycleError, TopologicalSorter

from filebell.errors import UsageError
from filebell.importers import files
from filebell.importers.conditions import (
    ALWAYS,
    NEVER,
    Condition,
    Need,
    Outcome,
    combine,
    from_tokens,
)
from filebell.importers.drafts import Task, Workflow
from filebell.importers.powercenter.scope import Scope, is_yes, key
from filebell.importers.powercenter.tasks import Work
from filebell.importers.powercenter.worklets import Worklet
from filebell.importers.settings import Settings
from filebell.importers.xml_tree import Element

MOST_TASKS = 200_000  # With each use of a worklet counted as all that it holds.
DEEPEST_WORKLETS = 16
_TERM = re.compile(
    r"\s*(?:\$([^\s.()=]+)\s*\.\s*(STATUS|PREVTASKSTATUS)\s*(=|!=|<>|\^=)\s*(\w+)"
    r"|(AND\b|OR\b|TRUE\b|FALSE\b|[()]))\s*",
    re.IGNORECASE,
)
_COMMENT = re.compile(r"(?:--|//).*")


@dataclass
class _Node:
    ended: Callable[[Outcome], Condition]
    is_disabled: bool = False


class Builder:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._instances = settings, 0
        self._minor: set[Task] = set()  # Their failure does not fail their workflow.

    def build(self, scope: Scope, start: Condition = ALWAYS) -> set[Task]:
        """Adds the scope's tasks. Returns those whose failure is the scope's."""
        instances = {each.get("NAME").lower(): each for each in scope.element.all("TASKINSTANCE")}
        if len(instances) < len(scope.element.all("TASKINSTANCE")):
            scope.workflow.differs("two of its tasks have one name, and only the last is kept")
        links: dict[str, list[Element]] = defaultdict(list)
        for link in scope.element.all("WORKFLOWLINK"):
            links[link.get("TOTASK").lower()].append(link)
        for name in sorted(links.keys() - instances.keys()):
            scope.workflow.differs(
                f"a link leads to {links[name][0].get('TOTASK')}, which is no task"
            )
        nodes: dict[str, _Node] = {}
        vital: set[Task] = set()
        for name in _in_order(instances, links):
            instance = instances[name]
            if key(instance.get("TASKTYPE")) == "start":
                nodes[name] = _Node(lambda outcome: NEVER if outcome == "failed" else start)
                continue
            conditions = [_link(scope, link, nodes) for link in links[name]]
            is_and = is_yes(instance.get("TREAT_INPUTLINK_AS_AND", "YES"))
            condition = combine("all" if is_and and conditions else "any", conditions)
            nodes[name], fallible = self._add(scope, instance, condition)
            if is_yes(instance.get("FAIL_PARENT_IF_INSTANCE_FAILS", "YES")):
                vital |= fallible
            else:
                self._minor |= fallible
        return vital

    def _add(
        self, scope: Scope, instance: Element, condition: Condition
    ) -> tuple[_Node, set[Task]]:
        name, workflow = instance.get("NAME"), scope.workflow
        place = scope.place.below(name, instance.line)
        self._instances += 1
        if self._instances > MOST_TASKS or len(scope.worklets) > DEEPEST_WORKLETS:
            raise files.refusal(
                place.file, place.line,
                f"there are over {MOST_TASKS:,} tasks, or worklets over {DEEPEST_WORKLETS} deep",
                "Export it in parts, and check that no worklet holds itself.",
            )  # fmt: skip
        task = workflow.add(scope.full_name(name), place, condition)
        kind, is_shared = instance.get("TASKTYPE"), is_yes(instance.get("REUSABLE"))
        definition = scope.definition(kind, instance.get("TASKNAME", name), is_shared)
        task.description = instance.get("DESCRIPTION") or (definition or instance).get(
            "DESCRIPTION"
        )
        node = _Node(lambda outcome: Need(task, outcome))
        if condition is NEVER:
            task.remark("no link can lead to it, so it never runs")
        if is_yes(instance.get("FAIL_PARENT_IF_INSTANCE_DID_NOT_RUN")):
            task.remark("being skipped failed its parent; a run here fails only with a failed task")
        if not is_yes(instance.get("ISENABLED", "YES")):
            task.remark("it is disabled in PowerCenter, so it does nothing")
            node.is_disabled = True
        elif key(kind) == "worklet" and definition:
            if instance.all("VALUEPAIR") or instance.first("SESSIONCOMPONENT"):
                task.differs("it assigns variables, which has no equivalent")
            first = len(workflow.tasks)
            vital = self.build(scope.enter(definition, name, place), Need(task))
            return _Node(cache(Worklet(workflow, task, workflow.tasks[first:], vital).ended)), vital
        else:
            try:
                Work(task, scope, self._settings).carry_over(instance, definition)
            except UsageError as error:
                task.give_up(error.problem)
        can_fail = not task.body.keys() & {"sleep", "raise", "wait_event"}
        return node, {task} if can_fail and not task.allow_failure else set()

    def forgive(self, workflow: Workflow) -> None:
        """`allow_failure` would also make a link on the task's success true, so it may not fit."""
        tested = {
            needed
            for task in workflow.tasks
            for needed, outcome in task.needs.items()
            if outcome != "finished"
        }
        for task in workflow.tasks:
            if task in self._minor and task in tested:
                task.remark("its failure marks the run as failed, which it did not in PowerCenter")
            elif task in self._minor:
                task.allow_failure = True


def _in_order(instances: dict[str, Element], links: dict[str, list[Element]]) -> list[str]:
    earlier = {
        name: [
            source for link in links[name] if (source := link.get("FROMTASK").lower()) in instances
        ]
        for name in instances
    }
    try:
        return list(TopologicalSorter(earlier).static_order())
    except CycleError:  # The link that closes the loop is then reported.
        return list(instances)


def _link(scope: Scope, link: Element, nodes: dict[str, _Node]) -> Condition:
    source, target, text = (link.get(name) for name in ("FROMTASK", "TOTASK", "CONDITION"))
    try:
        if not (node := nodes.get(source.lower())):
            raise UsageError(f"{source} is no task, or is in a loop")
        tested = from_tokens(_tokens(_COMMENT.sub("", text).strip(), nodes))
        known = (node.ended(outcome) for outcome in ("succeeded", "failed"))
        if text.strip() and tested in known:
            return tested
        return combine("all", (node.ended("finished"), tested))
    except UsageError as error:
        place = scope.place.below(f"{source} to {target}", link.line)
        after = node.ended("finished") if node else ALWAYS
        stop = scope.workflow.add(scope.full_name(f"{source} to {target}"), place, after)
        stop.give_up(f"the link {' '.join(text.split())!r} has no equivalent: {error.problem}")
        return Need(stop)


def _tokens(text: str, nodes: dict[str, _Node]) -> list[Condition | str]:
    tokens: list[Condition | str] = []
    position = 0
    while position < len(text):
        if not (found := _TERM.match(text, position)):
            raise UsageError("only a task's Status can be tested")
        position = found.end()
        if word := (found[5] or "").upper():
            tokens.append({"TRUE": ALWAYS, "FALSE": NEVER}.get(word, word))
        elif node := nodes.get(found[1].lower()):
            tokens.append(_status(node, found[2].upper(), found[3] == "=", found[4].upper()))
        else:
            raise UsageError(f"{found[1]} is no task before it")
    return tokens


def _status(node: _Node, variable: str, is_equal: bool, status: str) -> Condition:
    if node.is_disabled and variable != "STATUS":
        raise UsageError("it asks for the status before a disabled task")
    if status not in ("SUCCEEDED", "FAILED", "DISABLED"):
        raise UsageError(f"no task here ends as {status}")
    if node.is_disabled or status == "DISABLED":
        holds = node.is_disabled and status == "DISABLED"
        return node.ended("finished") if holds == is_equal else NEVER
    return node.ended("succeeded" if (status == "SUCCEEDED") == is_equal else "failed")
